// Data simulated from a model's prior or posterior, and checks of the real data against them.
#pragma once

#include <cstdint>
#include <functional>

#include "weir/array.h"
#include "weir/jit.h"
#include "weir/stats/draws.h"
#include "weir/stats/model.h"

namespace weir::stats {

struct PriorOptions {
  std::int64_t draws = 1000;
  std::uint64_t seed = 0;
  JitOptions jit{};  ///< Limits for the programs.
};

/// The parameters and derived values of draws from a model's prior, as evidence() defines it, with
/// the leading axes [1, draw]. Observations and factors are ignored, and generators do not run.
/// Throws a ValueError if the prior is improper.
[[nodiscard]] Values prior_draws(const ModelFunction& model, const PriorOptions& options = {},
                                 Site site = Site::here());

/// New data for each observe() of the model, with the leading axes [1, draw]. They belong to the
/// parameters that prior_draws() gives for the same options.
[[nodiscard]] Values prior_predictive(const ModelFunction& model, const PriorOptions& options = {},
                                      Site site = Site::here());

struct PredictiveOptions {
  std::uint64_t seed = 0;
  JitOptions jit{};  ///< Limits for the program.
};

/// New data for each observe() of the model, with the leading axes [chain, draw]. `draws` holds the
/// model's parameters, as a Fit's draws do.
[[nodiscard]] Values posterior_predictive(const ModelFunction& model, const Values& draws,
                                          const PredictiveOptions& options = {},
                                          Site site = Site::here());

/// A statistic of the data beside its predictive distribution. All the arrays are f64.
struct PredictiveCheck {
  Array observed;    ///< The statistic of the data.
  Array replicated;  ///< The statistic of each prediction, with the leading axes [chain, draw].

  /// The fraction of `replicated` that exceeds `observed`, with ties counted as half. A value near
  /// 0 or 1 means that the model does not reproduce this statistic.
  Array p_value;
};

/// Applies `statistic` to the data and to each of the predictions, which have the shape [chain,
/// draw] followed by that of the data. The statistic is traced with f64 values, and may return an
/// array of any shape.
[[nodiscard]] PredictiveCheck predictive_check(const Array& data, const Array& predictions,
                                               const std::function<Array(const Array&)>& statistic,
                                               Site site = Site::here());

}  // namespace weir::stats
