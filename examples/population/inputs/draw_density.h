// The injections' density in the O4 releases. Each column lnpdraw_<variables>, or
// lnpdraw_<variables>_GIVEN_<variables>, holds the logarithm of one factor of that density.
#pragma once

#include <string_view>

#include "population/inputs/rows.h"

namespace population {

/// Whether the column is a factor in any of the masses, the redshift and the spins.
bool is_draw_factor(std::string_view plain);

/// The product of the factors, as a density in (m1, q, z, a1, a2, cos_tilt_1, cos_tilt_2).
Array from_draw_factors(const Rows& rows, const Table& table, const Inputs& inputs);

}  // namespace population
