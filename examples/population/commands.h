// What the subcommands of weir-population do, once their flags are read.
#pragma once

#include <filesystem>

#include "fit.h"
#include "model.h"
#include "simulate.h"

namespace population {

/// What `evaluate` and `fit` both take.
struct Analysis {
  std::filesystem::path events, injections;
  Options options;
  bool json = false;
};

void run_evaluate(const Analysis& analysis, const Point& at, int repeat, bool with_plan);
void run_simulate(const SimulationOptions& options, const std::filesystem::path& folder);

/// Returns whether it converged.
bool run_fit(const Analysis& analysis, const Point& start);

}  // namespace population
