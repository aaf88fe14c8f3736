// The maximum of the likelihood within the bounds of the priors.
#pragma once

#include <vector>

#include "population/model/likelihood.h"
#include "weir/stats.h"

namespace population {

struct Fit {
  Point estimate{};
  std::vector<bool> at_bound{};

  /// Computed from the Hessian. It is NaN for parameters that are fixed or at a bound, and for a
  /// sharp cutoff. It is NaN for all if the objective does not curve down in every remaining
  /// direction.
  Point standard_error{};

  double log_likelihood = 0;
  int iterations = 0;
  int evaluations = 0;
  weir::stats::LbfgsStatus status{};
};

/// Maximises the likelihood times the priors, which for uniform priors is the likelihood alone.
/// `start` lies within their bounds.
Fit fit(const Model& model, const Catalogue& catalogue, const Point& start);

}  // namespace population
