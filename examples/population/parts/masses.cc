// The usual distributions of the primary mass.
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "population/parts/parts.h"
#include "population/words.h"
#include "weir/weir.h"

namespace population {
namespace {

using Shape = std::function<Array(const Parameters&, const Masses&)>;

/// The slopes of a continuum, and then the parameters that every continuum has.
std::vector<Parameter> with_limits(std::vector<Parameter> slopes) {
  slopes.insert(slopes.end(), {beta_parameter(),
                               mmin_parameter(),
                               delta_m_parameter(),
                               {"mmax", uniform(30, 100), Domain::cutoff, "m_{max}", 90, 86.9}});
  return slopes;
}

Parameter alpha_parameter() { return {"alpha", uniform(-4, 12), Domain::real, "α", 2, 3.4}; }

/// Normalised from mmin to mmax, as a continuum must be for `lam` to be the share of the peaks.
Array power_law(const Parameters& p, const Masses& m) {
  const Array norm = power_integral(-p["alpha"], p["mmin"], p["mmax"]);
  return exp(-p["alpha"] * m.log_value) / norm * m.below(p["mmax"]);
}

Array broken_power_law(const Parameters& p, const Masses& m) {
  const Array at_break = p["mmin"] + p["break_fraction"] * (p["mmax"] - p["mmin"]);
  const Array norm = at_break * (power_integral(-p["alpha_1"], p["mmin"] / at_break, 1.0) +
                                 power_integral(-p["alpha_2"], 1.0, p["mmax"] / at_break));
  const Array slope = where(m.value < at_break, p["alpha_1"], p["alpha_2"]);
  return exp(-slope * (m.log_value - log(at_break))) / norm * m.below(p["mmax"]);
}

Array peak(const Parameters& p, const Masses& m, const std::string& suffix) {
  return truncated_normal(m.value, p["mu" + suffix], p["sigma" + suffix], p["mmin"],
                          m.range.highest_mass);
}

Part with_peaks(const std::string& name, std::vector<Parameter> parameters, Shape continuum,
                int peaks) {
  if (peaks < 0 || peaks > 2) throw InputError(join(name, " takes 0 to 2 peaks, not ", peaks));
  if (peaks == 0) return mass_part(name, std::move(parameters), std::move(continuum));
  parameters.push_back({"lam", uniform(0, 1), Domain::fraction, "λ_{peak}", 0.1, 0.039});
  if (peaks == 1) {
    parameters.insert(parameters.end(),
                      {{"mu", uniform(20, 50), Domain::mass, "μ_{m}", 35, 33.7},
                       {"sigma", uniform(1, 10), Domain::mass_width, "σ_{m}", 5, 3.6}});
  } else {
    parameters.back().typical = 0.4;
    parameters.insert(parameters.end(),
                      {{"lam_1", uniform(0, 1), Domain::fraction, "λ_{1}", 0.5, 0.9},
                       {"mu_1", uniform(5, 20), Domain::mass, "μ_{1}", 10, 10},
                       {"sigma_1", uniform(0.5, 5), Domain::mass_width, "σ_{1}", 3, 1.5},
                       {"mu_2", uniform(20, 50), Domain::mass, "μ_{2}", 35, 33.7},
                       {"sigma_2", uniform(1, 10), Domain::mass_width, "σ_{2}", 5, 3.6}});
  }
  const auto density = [peaks, rest = std::move(continuum)](const Parameters& p, const Masses& m) {
    const Array in_peaks =
        peaks == 1 ? peak(p, m, "")
                   : p["lam_1"] * peak(p, m, "_1") + (1 - p["lam_1"]) * peak(p, m, "_2");
    return (1 - p["lam"]) * rest(p, m) + p["lam"] * in_peaks;
  };
  return mass_part(name + (peaks == 1 ? "_peak" : "_two_peaks"), std::move(parameters), density);
}

}  // namespace

Part power_law_masses(int peaks) {
  return with_peaks("power_law", with_limits({alpha_parameter()}), power_law, peaks);
}

Part broken_power_law_masses(int peaks) {
  return with_peaks(
      "broken_power_law",
      with_limits({{"alpha_1", uniform(-4, 12), Domain::real, "α_{1}", 2, 1.6},
                   {"alpha_2", uniform(-4, 12), Domain::real, "α_{2}", 3, 5.6},
                   {"break_fraction", uniform(0, 1), Domain::fraction, "b", 0.5, 0.43}}),
      broken_power_law, peaks);
}

Part spline_masses(int knots) {
  if (knots < fewest_knots || knots > most_knots) {
    throw InputError(join("a spline takes ", fewest_knots, " to ", most_knots, " knots"));
  }
  // The spline is 0 at both ends, since a constant or a slope would repeat the power law's.
  std::vector<Parameter> parameters = with_limits({alpha_parameter()});
  for (int k = 1; k + 1 < knots; ++k) {
    parameters.push_back({join("f_", k), normal(0, 1), Domain::real, join("f_{", k, "}"), 0, 0});
  }
  const auto density = [knots](const Parameters& p, const Masses& m) {
    std::vector<Array> heights(knots, 0.0);
    for (int k = 1; k + 1 < knots; ++k) heights[k] = p[join("f_", k)];
    const double first = std::log(m.range.lowest_mass), last = std::log(m.range.highest_mass);
    const weir::CubicSpline spline =
        cubic_spline(weir::linspace(first, last, knots), weir::stack(heights));
    return power_law(p, m) * exp(spline(clip(m.log_value, first, last)));
  };
  return mass_part("spline", std::move(parameters), density);
}

}  // namespace population
