// The spins' magnitudes and tilt cosines, from whichever columns give them.
#pragma once

#include <string>
#include <vector>

#include "population/inputs/rows.h"

namespace population {

/// Reads and checks both spins.
ComponentSpins read_spins(const Rows& rows);

/// The same, but refuses spins that are zero or aligned with the orbit. Such samples have no
/// density in magnitude and tilt, so a model of those cannot reweight them.
ComponentSpins spins_for_model(const Rows& rows);

/// The plain names of the columns that read_spins() uses.
std::vector<std::string> spin_columns(const Sheet& sheet);

}  // namespace population
