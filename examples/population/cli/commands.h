// What the subcommands of weir-population do, once their flags are read.
#pragma once

#include <filesystem>
#include <vector>

#include "population/population.h"

namespace population {

/// What every analysis of a catalogue takes.
struct Analysis {
  Model model;
  Inputs inputs{};
  bool json = false;

  Loaded load() const { return load_inputs(inputs, model.preparation()); }
};

void run_evaluate(const Analysis& analysis, const Point& at, int repeat, bool with_plan);
void run_simulate(const Model& model, const SimulationOptions& options,
                  const std::filesystem::path& folder);

/// Lists the model's parameters in order, with their priors.
void run_describe(const Model& model);

/// Returns whether it converged.
bool run_fit(const Analysis& analysis, const Point& start);

/// Returns whether it finished, and was not interrupted. `compared` are the folders of other runs.
bool run_sample(const Analysis& analysis, weir::stats::NutsOptions options,
                const std::vector<std::filesystem::path>& compared);

}  // namespace population
