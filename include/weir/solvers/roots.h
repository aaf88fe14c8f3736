// Roots, fixed points and minima. Each is differentiated from the equation that it satisfies, so
// its derivatives do not depend on the start or the iterations, and need no tape.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/solvers/linear.h"

namespace weir {

struct SolverOptions {
  /// Each element is to be within atol + rtol |x| of the solution. The default rtol is 1.5e-8 in
  /// double precision, and otherwise 3.5e-4. The default atol is 1.8e-12 or 6.4e-6, times the size
  /// of the element's start if that is between 0 and 1. find_root finds every digit by default.
  std::optional<double> rtol{};
  std::optional<double> atol{};

  /// The limit on iterations. The default is 200 for newton and find_root, and 10,000 for
  /// fixed_point, least_squares and minimize.
  std::optional<std::int64_t> max_steps{};

  /// If set, a failure gives NaN instead of a CheckError, so that a sampler can reject the point.
  bool nan_on_failure = false;

  /// How the linear systems of the steps and of the derivatives are solved.
  LinearMethod jacobian = LinearMethod::automatic;
  MakePreconditioner preconditioner{};
};

struct RootOptions {
  /// The solver's result x is accepted as a root if f(x) is no larger than the change in f when x
  /// moves by about atol + rtol |x|. Otherwise custom_root throws a CheckError.
  double rtol = 1e-3;
  double atol = 1e-6;
};

namespace detail {

Leaves newton(const FlatFunction& f, const Leaves& start, const SolverOptions& options, Site site);
Leaves fixed_point(const FlatFunction& f, const Leaves& start, const SolverOptions& options,
                   Site site);
Leaves least_squares(const FlatFunction& residuals, const Leaves& start,
                     const SolverOptions& options, Site site);

/// Empty bounds mean that there are none.
Leaves minimize(const FlatFunction& f, const Leaves& start, const Leaves& lower,
                const Leaves& upper, const SolverOptions& options, Site site);

using TangentSolve = std::function<Leaves(const FlatFunction&, Leaves)>;
Leaves custom_root(const FlatFunction& f, const FlatFunction& solve,
                   const TangentSolve& tangent_solve, const Leaves& start,
                   const RootOptions& options, Site site);

/// Wraps f, which maps a struct like x to any array or struct, as a function on their leaves.
template <class X, class F>
FlatFunction from_leaves(const X& x, const F& f) {
  static_assert(!Number<X>, "The unknown is an array, not a C++ number. Write weir::Array(x).");
  return [&](Leaves leaves) { return flatten(f(rebuild(x, std::move(leaves)))); };
}

}  // namespace detail

/// The x near `start` for which f(x) = 0, by Newton's method with a line search. f returns arrays
/// like x.
template <class F, class X>
[[nodiscard]] X newton(const F& f, const X& start, const SolverOptions& options = {},
                       Site site = Site::here()) {
  return detail::rebuild(start, detail::newton(detail::on_leaves(start, f, "newton", site),
                                               detail::flatten(start), options, site));
}

/// A root of a scalar function between two points at which its signs differ, by Chandrupatla's
/// method. Use vmap to find many.
[[nodiscard]] Array find_root(const std::function<Array(const Array&)>& f, const Operand& low,
                              const Operand& high, const SolverOptions& options = {});

/// The x for which f(x) = x, by repeating x = f(x).
template <class F, class X>
[[nodiscard]] X fixed_point(const F& f, const X& start, const SolverOptions& options = {},
                            Site site = Site::here()) {
  return detail::rebuild(start,
                         detail::fixed_point(detail::on_leaves(start, f, "fixed_point", site),
                                             detail::flatten(start), options, site));
}

/// The x near `start` that minimises the sum of the squares of residuals(x), which is any array or
/// struct of arrays, by the method of Levenberg and Marquardt.
template <class F, class X>
[[nodiscard]] X least_squares(const F& residuals, const X& start, const SolverOptions& options = {},
                              Site site = Site::here()) {
  return detail::rebuild(start, detail::least_squares(detail::from_leaves(start, residuals),
                                                      detail::flatten(start), options, site));
}

/// The x near `start` that minimises the scalar f(x), by L-BFGS. stats::lbfgs runs the same search,
/// and reports where it stopped instead of throwing.
template <class F, class X>
[[nodiscard]] X minimize(const F& f, const X& start, const SolverOptions& options = {},
                         Site site = Site::here()) {
  return detail::rebuild(start, detail::minimize(detail::from_leaves(start, f),
                                                 detail::flatten(start), {}, {}, options, site));
}

/// The same within bounds, whose arrays are broadcast to those of x and may be infinite.
template <class F, class X>
[[nodiscard]] X minimize(const F& f, const X& start, const std::type_identity_t<X>& lower,
                         const std::type_identity_t<X>& upper, const SolverOptions& options = {},
                         Site site = Site::here()) {
  const detail::Pairing pairing{"minimize", "a bound", "the start", site};
  return detail::rebuild(
      start, detail::minimize(detail::from_leaves(start, f), detail::flatten(start),
                              detail::flatten_like(lower, start, pairing),
                              detail::flatten_like(upper, start, pairing), options, site));
}

/// Returns solve(f, start), which must be a root of f, and differentiates it implicitly from f(x) =
/// 0. tangent_solve(g, y) must return the x for which g(x) = y, where g is the linearisation of f
/// at the root. It must be linear in y, as `y / g(Array(1.0))` and `cg(g, y)` are.
template <class F, class X, class Solve, class TangentSolve>
[[nodiscard]] X custom_root(const F& f, const X& start, const Solve& solve,
                            const TangentSolve& tangent_solve, const RootOptions& options = {},
                            Site site = Site::here()) {
  const auto from = [&](X x) { return solve(f, std::move(x)); };
  const auto flat_tangent_solve = [&](const detail::FlatFunction& linear, detail::Leaves y) {
    const detail::Pairing pairing{"custom_root", "a struct from tangent_solve", "the start", site};
    const auto g = [&](const X& x) {
      return detail::rebuild(start, linear(detail::flatten_like(x, start, pairing)));
    };
    return detail::flatten_like(X(tangent_solve(g, detail::rebuild(start, std::move(y)))), start,
                                pairing);
  };
  return detail::rebuild(
      start, detail::custom_root(detail::on_leaves(start, f, "custom_root", site),
                                 detail::on_leaves(start, from, "custom_root", site),
                                 flat_tangent_solve, detail::flatten(start), options, site));
}

}  // namespace weir
