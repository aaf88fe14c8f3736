// The events' priors that need no column: those that --event-prior names, and those that a Bilby or
// PESummary file states. Each is a density in source-frame (m1, q, z), with uniform, isotropic
// spins.
#pragma once

#include <string>

#include "population/inputs/meaning.h"

namespace population {

Array named_prior(const Table& table, EventPrior name);

/// The density of the priors that the file states. Refuses any that it cannot evaluate.
Array stated_prior(Sheet& sheet, const Table& table, Notes& notes);

/// Refuses a Bilby result that contradicts a named prior. PESummary keeps the sampler's priors when
/// it reweights the samples, so there a difference gets only a note.
void compare_with_stated_prior(const Sheet& sheet, const Table& table, EventPrior name,
                               Notes& notes);

/// For the end of a message that asks for --event-prior: the named prior that the file states, if
/// there is one.
std::string hint_from_stated_prior(const Sheet& sheet, const Table& table);

}  // namespace population
