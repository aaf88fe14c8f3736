// The population analysis of gravitational-wave catalogues, as a library.
#pragma once

#include <vector>

#include "population/analysis/evidence.h"
#include "population/analysis/fit.h"
#include "population/analysis/sample.h"
#include "population/analysis/simulate.h"
#include "population/inputs/inputs.h"
#include "population/model/likelihood.h"
#include "population/parts/parts.h"
#include "population/settings/model_file.h"
#include "weir/weir.h"

namespace population {

/// The whole of weir-population, for a main() to call. Model files may name `own_parts` as well as
/// the usual ones. Returns the exit status.
int run_program(int argc, char** argv, const std::vector<Part>& own_parts = {});

}  // namespace population
