// The evidence, or marginal likelihood, by tempered sequential Monte Carlo with Hamiltonian moves.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/jit.h"
#include "weir/random.h"
#include "weir/stats/draws.h"
#include "weir/stats/model.h"
#include "weir/tree.h"

namespace weir::stats {

struct EvidenceOptions {
  std::int64_t particles = 500;  ///< In each replicate.
  std::int64_t replicates = 16;  ///< Independent runs, whose spread gives the standard error.
  std::uint64_t seed = 0;

  /// The effective sample size that each stage keeps, as a fraction of the particles. A higher
  /// value gives more stages.
  double target_ess = 0.7;

  std::int64_t max_stages = 1000;  ///< A run that needs more throws a ValueError.
  std::int64_t max_moves = 20;     ///< The most Hamiltonian moves in one stage.
  std::int64_t max_steps = 16;     ///< The most leapfrog steps in one move.

  /// Takes the density to be zero wherever it is NaN. If this is not set, a NaN at a draw from the
  /// prior throws a ValueError.
  bool nan_is_impossible = false;

  /// Called after each stage with the power of the likelihood, which rises to 1.
  std::function<void(double power)> progress{};

  JitOptions jit{};  ///< Limits for the sampler's programs.
};

/// The part of an Evidence that does not depend on the type of the draws.
struct EvidenceEstimate {
  double log_evidence = 0;    ///< The natural logarithm of the mean of the replicates' evidences.
  double standard_error = 0;  ///< The standard error of log_evidence.

  std::vector<double> replicates;     ///< Each replicate's own log evidence.
  std::vector<double> powers;         ///< The power of the likelihood at each stage.
  std::int64_t gradients = 0;         ///< How many gradients of the likelihood were computed.
  std::vector<std::string> warnings;  ///< Each says what is wrong and what to do.
};

/// Prints the estimate and its error on one line, and then a line for each warning.
std::ostream& operator<<(std::ostream& out, const EvidenceEstimate& estimate);

/// The result of evidence(). X is the type of a draw from the prior, or Values for a model.
template <class X>
struct Evidence : EvidenceEstimate {
  X draws;  ///< Draws from the posterior, with the leading axes [replicate, particle].
};

/// The mean of a model's likelihood over its prior. The likelihood is the product of the
/// observations and the factors. The prior is the product of the parameters' priors on their
/// supports, normalised as a whole. Throws a ValueError if the prior is improper. Generators do not
/// run.
[[nodiscard]] Evidence<Values> evidence(const ModelFunction& model,
                                        const EvidenceOptions& options = {},
                                        Site site = Site::here());

namespace detail {
/// A prior and a likelihood over the leaves of a struct.
struct FlatProblem {
  std::vector<Array> like;
  std::function<std::vector<Array>(const Array& key)> draw_prior;
  std::function<Array(std::vector<Array>)> log_prior, log_likelihood;
};
Evidence<std::vector<Array>> evidence(const FlatProblem& problem, const EvidenceOptions& options,
                                      Site site);
}  // namespace detail

/// The mean of a likelihood over a prior of your own. `draw_prior(key)` returns one draw, which is
/// an array or a struct of them, and the other two functions map such a draw to a scalar.
/// `log_prior` need not be normalised, and is -inf where the prior has no draws. Throws a
/// ValueError if a test finds that the draws do not follow `log_prior`.
template <class Draw, class LogPrior, class LogLikelihood,
          class X = std::decay_t<std::invoke_result_t<const Draw&, const Array&>>>
  requires std::invocable<const LogPrior&, X> && std::invocable<const LogLikelihood&, X>
[[nodiscard]] Evidence<X> evidence(const Draw& draw_prior, const LogPrior& log_prior,
                                   const LogLikelihood& log_likelihood,
                                   const EvidenceOptions& options = {}, Site site = Site::here()) {
  static_assert(!Number<X>, "A draw is an array, not a C++ number. Make it from the key.");
  const X like = draw_prior(random::key(options.seed));
  const auto of_leaves = [&like](const auto& f) {
    return [&like, &f](std::vector<Array> leaves) {
      return Array(f(weir::detail::rebuild(like, std::move(leaves))));
    };
  };
  const auto draw_leaves = [&](const Array& key) { return tree_leaves(draw_prior(key)); };
  const Evidence<std::vector<Array>> flat = detail::evidence(
      {tree_leaves(like), draw_leaves, of_leaves(log_prior), of_leaves(log_likelihood)}, options,
      site);
  return {static_cast<const EvidenceEstimate&>(flat), weir::detail::rebuild(like, flat.draws)};
}

}  // namespace weir::stats
