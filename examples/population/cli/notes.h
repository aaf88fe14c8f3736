// Notes and warnings that are printed with a result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "population/inputs/inputs.h"
#include "population/model/model.h"

namespace population {

/// Why the log-likelihood or its gradient is not finite at this point.
std::string why_not_finite(const Model& model, const Point& point, const Loaded& loaded);

/// What limits the meaning of any result with this model and this Monte Carlo variance.
std::vector<std::string> caveats(const Model& model, double variance);

/// The name of the parameter at which the masses are cut off, if there is one.
std::optional<std::string> cutoff_of(const Model& model);

}  // namespace population
