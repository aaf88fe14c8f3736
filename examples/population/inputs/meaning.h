// What the columns of a sheet mean: their frame, and the density that they were drawn from.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "population/inputs/inputs.h"
#include "population/tables/sheet.h"

namespace population {

/// Notes on the assumptions that were made in reading the files, without duplicates.
using Notes = std::set<std::string>;

struct Injections {
  Table found;
  double generated;
  std::optional<double> analysis_time;
};

/// One event, or from a .npz file several, as [event, sample].
Table events_in(Sheet& sheet, const Inputs& inputs, bool with_spins, Notes& notes);

Injections injections_in(Sheet& sheet, const Inputs& inputs, bool with_spins, Notes& notes);

}  // namespace population
