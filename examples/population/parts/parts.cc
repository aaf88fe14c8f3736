#include "population/parts/parts.h"

namespace population {

std::vector<Part> usual_parts(int knots) {
  return {power_law_masses(0),
          power_law_masses(1),
          power_law_masses(2),
          broken_power_law_masses(0),
          broken_power_law_masses(1),
          broken_power_law_masses(2),
          spline_masses(knots),
          power_law_redshift(),
          madau_dickinson_redshift(),
          uniform_spins(),
          default_spins(),
          gaussian_spins(),
          chi_eff_spins(),
          effective_spins()};
}

Model default_model(const Options& options) {
  Model model(power_law_masses(1), power_law_redshift(), uniform_spins());
  model.options = options;
  return model;
}

}  // namespace population
