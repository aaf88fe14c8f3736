// Which files hold the events.
#pragma once

#include <filesystem>
#include <vector>

#include "population/inputs/meaning.h"

namespace population {

/// The files of `inputs.events`, with each folder replaced by its tables. Refuses a list in which
/// an event seems to be missing or repeated.
std::vector<std::filesystem::path> event_files(const Inputs& inputs, Notes& notes);

}  // namespace population
