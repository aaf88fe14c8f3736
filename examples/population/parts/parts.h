// The usual parts of a population model. docs/population-models.md gives their formulas.
#pragma once

#include <vector>

#include "population/model/model.h"
#include "population/model/part.h"

namespace population {

// The primary mass. Each continuum takes 0, 1 or 2 Gaussian peaks.
Part power_law_masses(int peaks);
Part broken_power_law_masses(int peaks);

/// A power law times the exponential of a cubic spline, with knots evenly spaced in log mass.
Part spline_masses(int knots);
inline constexpr int default_knots = 12, fewest_knots = 4, most_knots = 100;

Part power_law_redshift();
Part madau_dickinson_redshift();

/// Uniform magnitudes and isotropic directions. A catalogue then needs no spins.
Part uniform_spins();

// Magnitudes that follow a beta distribution or a truncated normal, and directions that are a
// mixture of isotropic and nearly aligned ones.
Part default_spins();
Part gaussian_spins();

// A truncated normal in chi_eff alone, and one in chi_eff and chi_p.
Part chi_eff_spins();
Part effective_spins();

/// All of the above.
std::vector<Part> usual_parts(int knots = default_knots);

/// Power Law + Peak, with a power law in redshift and uniform spins. Its typical() point holds the
/// medians that the LIGO, Virgo and KAGRA Collaborations found for GWTC-3.
Model default_model(const Options& options = {});

}  // namespace population
