// The effective spins chi_eff and chi_p, and the distribution that isotropic spins give them.
#pragma once

#include "population/model/catalogue.h"

namespace population {

/// The mass-weighted mean of the spins' components along the orbit's axis.
Array chi_eff_of(const ComponentSpins& spins, const Array& q);

/// The larger of the spins' components in the orbit's plane, with the secondary's weighted.
Array chi_p_of(const ComponentSpins& spins, const Array& q);

// Densities at a given mass ratio, for spins of uniform magnitude and isotropic direction.
Array isotropic_density(const Array& chi_eff, const Array& q);
Array isotropic_density(const Array& chi_eff, const Array& chi_p, const Array& q);

}  // namespace population
