// Leave-one-out cross-validation by Pareto smoothed importance sampling (PSIS-LOO), after Vehtari,
// Gelman and Gabry (2017), and the comparison of models by it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "weir/array.h"
#include "weir/jit.h"
#include "weir/stats/draws.h"
#include "weir/stats/model.h"

namespace weir::stats {

/// For each observe() of the model, the log probability of each event in its data, as f64 with the
/// leading axes [chain, draw]. `draws` holds the model's parameters, as a Fit's draws do.
[[nodiscard]] Values log_likelihood(const ModelFunction& model, const Values& draws,
                                    const JitOptions& options = {}, Site site = Site::here());

struct LooOptions {
  /// The observations to predict. By default, all of them.
  std::vector<std::string> names{};

  /// The effective sample size over the number of draws. A lower value smooths a longer tail.
  double relative_efficiency = 1;

  JitOptions jit{};  ///< Limits for the program that computes the log-likelihoods.
};

/// How well a model predicts each observation from the others.
struct Loo {
  double elpd = 0;            ///< The expected log predictive density: the sum of `pointwise`.
  double standard_error = 0;  ///< Of elpd, from the spread of `pointwise`.
  double p_loo = 0;           ///< The effective number of parameters.

  Values pointwise;  ///< The elpd of each observation.
  Values pareto_k;   ///< The shape of the tail of each observation's importance weights.

  double k_limit = 0;           ///< The highest Pareto k that this many draws can be trusted with.
  std::int64_t unreliable = 0;  ///< The number of observations whose k is above that limit.
  std::vector<std::string> warnings;
};

/// Prints the estimates on one line, and then a line for each warning.
std::ostream& operator<<(std::ostream& out, const Loo& result);

/// Cross-validates a model from its posterior draws. The log-likelihoods are computed in blocks of
/// observations, so they need not fit in the memory budget all at once.
[[nodiscard]] Loo loo(const ModelFunction& model, const Values& draws,
                      const LooOptions& options = {}, Site site = Site::here());

/// The same, from pointwise log-likelihoods with the leading axes [chain, draw].
[[nodiscard]] Loo loo(const Values& log_likelihoods, const LooOptions& options = {},
                      Site site = Site::here());

struct NamedLoo {
  std::string name;
  Loo loo;
};

/// Models in order of elpd, with the best first.
struct Comparison {
  struct Row {
    std::string name;
    double elpd = 0, standard_error = 0, p_loo = 0;
    double difference = 0;        ///< This model's elpd minus the best model's.
    double difference_error = 0;  ///< Its standard error, from the pointwise differences.
  };

  std::vector<Row> rows;
  std::vector<std::string> warnings;
};

/// Prints an aligned table, and then a line for each warning.
std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

/// Compares models of the same data. Their observations must have the same names and shapes.
[[nodiscard]] Comparison compare(const std::vector<NamedLoo>& models, Site site = Site::here());

}  // namespace weir::stats
