// The JSON files that choose a model's parts and priors. docs/population-models.md describes them.
#pragma once

#include <filesystem>
#include <vector>

#include "population/model/model.h"

namespace population {

/// Reads a file such as {"mass": "broken_power_law", "priors": {"alpha_1": [0, 8]}}. A part of
/// `own_parts` takes the place of a usual one that has its name and role. Throws InputError.
Model read_model(const std::filesystem::path& path, const std::vector<Part>& own_parts = {});

/// The model with the priors of a file such as {"alpha": [0, 8], "mmax": 87}. Throws InputError.
Model with_priors(Model model, const std::filesystem::path& path);

}  // namespace population
