// Minimisation by limited-memory BFGS.
#pragma once

#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/tree.h"

namespace weir::stats {

struct LbfgsOptions {
  /// The search has converged when no element of the gradient is larger than this. The test is
  /// absolute, so it depends on the objective's scale, and an f32 objective needs a looser one.
  double gradient_tolerance = 1e-6;
  int max_iterations = 1000;
  /// How many past steps are kept. Each takes two f64 vectors of the start's size.
  int history = 10;
};

/// Why the search stopped.
enum class LbfgsStatus {
  converged,         ///< The gradient is within the tolerance.
  stalled,           ///< No step lowers the value: a kink, a boundary, or rounding.
  iteration_limit,   ///< The value was still falling.
  start_not_finite,  ///< The value or the gradient at the start is infinite or NaN.
};

/// A readable description, such as "converged".
std::string_view describe(LbfgsStatus status);

/// Where the search stopped. X is the type of the start.
template <class X>
struct LbfgsResult {
  X minimum;  ///< The last point reached. It is a stationary point only if converged.
  double value = 0;
  /// The largest element of the gradient, in magnitude, among those that no bound holds back.
  double gradient_norm = 0;
  int iterations = 0;
  int evaluations = 0;  ///< Each evaluation computes both the value and the gradient.
  LbfgsStatus status = LbfgsStatus::converged;
};

namespace detail {

/// Empty bounds mean that there are none.
LbfgsResult<Array> run_lbfgs(const std::function<Array(const Array&)>& objective,
                             const std::vector<Array>& start, const std::vector<Array>& lower,
                             const std::vector<Array>& upper, const LbfgsOptions& options,
                             Site site);

template <class F, class X>
LbfgsResult<X> lbfgs_in(const F& objective, const X& start, const std::vector<Array>& lower,
                        const std::vector<Array>& upper, const LbfgsOptions& options, Site site) {
  static_assert(!Number<X>, "The start is an array, not a C++ number. Write weir::Array(x).");
  static_assert(std::invocable<const F&, X>,
                "The objective takes one argument, like the start. Capture the data in a lambda.");
  const auto of_flat = [&](const Array& flat) { return Array(objective(unravel(flat, start))); };
  const auto found = run_lbfgs(of_flat, tree_leaves(start), lower, upper, options, site);
  return {unravel(found.minimum, start),
          found.value,
          found.gradient_norm,
          found.iterations,
          found.evaluations,
          found.status};
}

}  // namespace detail

/// Minimises `objective`, which takes an array or a struct of them like `start`, and returns a
/// scalar. The objective is traced once. Where it is infinite or NaN, the line search backtracks.
/// Inside a traced function, use weir::minimize.
template <class F, class X>
[[nodiscard]] LbfgsResult<X> lbfgs(const F& objective, const X& start,
                                   const LbfgsOptions& options = {}, Site site = Site::here()) {
  return detail::lbfgs_in(objective, start, {}, {}, options, site);
}

/// The same within bounds, whose arrays are broadcast to those of the start and may be infinite.
/// The objective is never evaluated outside them.
template <class F, class X>
[[nodiscard]] LbfgsResult<X> lbfgs(const F& objective, const X& start,
                                   const std::type_identity_t<X>& lower,
                                   const std::type_identity_t<X>& upper,
                                   const LbfgsOptions& options = {}, Site site = Site::here()) {
  const weir::detail::Pairing pairing{"lbfgs", "a bound", "the start", site};
  return detail::lbfgs_in(objective, start, weir::detail::flatten_like(lower, start, pairing),
                          weir::detail::flatten_like(upper, start, pairing), options, site);
}

}  // namespace weir::stats
