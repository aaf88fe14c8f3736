#include "solvers/roots/implicit.h"

#include <algorithm>
#include <cmath>

#include "ops/trace/call.h"
#include "weir/tree.h"

namespace weir::solvers {
namespace {

using ops::Subroutine;

/// A root as a Custom node. Its operands are the root, and the captures of f and `tangent_solve`.
struct Root {
  Subroutine f;
  Subroutine tangent_solve;  ///< (y, the root) -> x
  std::vector<core::Type> types;

  /// f(x) = 0 gives f_x dx = -df, where df is the tangent of f with respect to its captures.
  Leaves attach(const Leaves& operands) const {
    const std::size_t count = types.size();
    core::CustomRules rules{{}, types, [=](const Leaves& all) { return slice(all, 0, count); }};
    rules.forward = [*this, count](const Leaves& all, const Leaves& tangents) {
      const Leaves x = attach(all);
      Leaves y = ops::as_recomputation(
          [&] { return f.tangents(f.inputs(x, all), f.inputs(Leaves(count), tangents)); });
      for (std::size_t k = 0; k < count; ++k) y[k] = -ops::or_zeros(y[k], types[k]);
      return joined(x, tangent_solve(joined(y, x), all));
    };
    return ops::call_custom(std::move(rules), operands);
  }
};

/// Whether f(x) is larger than the change in f when each element moves by about its `distance`.
Array exceeds_change(const FlatFunction& f, const Leaves& x, const Leaves& distances) {
  const auto nudged = [](const Array& leaf, const Array& distance) {
    return leaf + irregular_like(leaf) * distance;
  };
  const Array residual = weir::ravel(f(x));
  const Array nearby =
      ops::as_recomputation([&] { return weir::ravel(f(tree_map(nudged, x, distances))); });
  return largest_magnitude(residual) > largest_magnitude(nearby - residual);
}

/// Whether no element of f(x) is larger than its own change when x moves by about `distance`. The
/// lesser change of the two sides counts, so that a jump is no root. One move may leave an element
/// unchanged by chance, so there are two.
Array is_within_change(const ArrayFunction& f, const Array& x, const Array& distance) {
  const Array residual = f(x);
  struct Changes {
    Array last, most;
  };
  const auto probe = [&](const Array& k, const Changes& so_far) {
    const Array weights = irregular_like(x),
                move = where(k < 2, weights, square(weights)) * distance;
    const Array change = abs(f(where(k % 2 == 0, x + move, x - move)) - residual);
    const Array lesser = where(isnan(change) | (so_far.last < change), so_far.last, change);
    return Changes{change, where((k % 2 == 1) & (lesser > so_far.most), lesser, so_far.most)};
  };
  const Array most =
      repeat_for(literal(4, i64), probe, Changes{zeros_of(residual), zeros_of(residual)}).most;
  return all(abs(residual) <= most) & all(isfinite(x));
}

}  // namespace

/// An unknown that starts small may be in small units, so the default atol is then as much smaller.
Tolerance::Tolerance(const SolverOptions& options, const Array& start, std::int64_t usual_max_steps)
    : dtype_(start.dtype()),
      rtol_(options.rtol.value_or(std::sqrt(epsilon()))),
      max_steps_(options.max_steps.value_or(usual_max_steps)) {
  if (!(rtol_ >= 0 && options.atol.value_or(0) >= 0 && max_steps_ >= 0))
    core::fail<ValueError>("rtol, atol and max_steps cannot be negative.");
  rtol_ = std::max(rtol_, 4 * epsilon());
  const Array size = abs(stop_gradient(start));
  atol_ = options.atol ? literal(*options.atol)
                       : std::pow(epsilon(), 0.75) * where((size > 0) & (size < 1), size, 1);
}

Array Tolerance::may_be_noise(const Array& step, const Array& x) const {
  return all(abs(step) <= at(x) + std::pow(epsilon(), 0.75) * largest_magnitude(x));
}

Array Tolerance::is_root(const ArrayFunction& f, const Array& x) const {
  return is_within_change(f, x, 30 * (at(x) + epsilon()));
}

Array Tolerance::is_root_within(const ArrayFunction& f, const Array& x, double fraction) const {
  return is_within_change(f, x, cast(atol_, x.dtype()) + fraction * abs(x));
}

Leaves implicit_root(const FlatFunction& f, const Leaves& root,
                     const detail::TangentSolve& tangent_solve) {
  if (!ops::is_differentiated()) return root;
  const std::size_t count = root.size();
  const auto solve_at = [&](const Leaves& both) {
    const auto linear = [&](const Leaves& dx) {
      const Leaves at = slice(both, count);
      return ops::as_recomputation(
          [&] { return slice(with_tangents(f, at, ops::matching(dx, at, "tangent")), count); });
    };
    return tangent_solve(for_caller(linear), both);
  };
  Leaves operands = root;
  const Subroutine equation(ops::trace_for_caller(f, root), operands);
  const Subroutine linear_solver(
      ops::trace_for_caller(keeping_types(solve_at, count, "tangent solver's result"),
                            joined(root, root), {.forward = -1}),
      operands);
  return Root{equation, linear_solver, ops::types_of(root)}.attach(operands);
}

Array implicit_root(const ArrayFunction& f, const Array& root, const SolverOptions& options,
                    detail::Krylov usual) {
  const double accuracy = std::sqrt(epsilon_of(root.dtype()));
  const JacobianSolver solver{options.jacobian,
                              options.preconditioner,
                              {.method = usual,
                               .rtol = std::max(options.rtol.value_or(accuracy), accuracy / 100),
                               .on_failure = nan_if(options.nan_on_failure)},
                              is_double_precision(root.dtype()) ? 1e-3 : 1e-1};
  const auto tangent_solve = [&](const FlatFunction& linear, const Leaves& y_and_root) {
    const LinearMap jacobian = [&](const Array& v) { return linear({v})[0]; };
    return Leaves{solver.for_matrix(jacobian, y_and_root[1])(y_and_root[0])};
  };
  return implicit_root(on_one_leaf(f), {root}, tangent_solve)[0];
}

}  // namespace weir::solvers

namespace weir {

detail::Leaves detail::custom_root(const FlatFunction& f, const FlatFunction& solve,
                                   const TangentSolve& tangent_solve, const Leaves& start,
                                   const RootOptions& options, Site site) {
  using namespace solvers;
  return ops::call_for_leaves({"custom_root", site}, [&] {
    if (!(options.rtol >= 0 && options.atol >= 0))
      core::fail<ValueError>("rtol and atol cannot be negative.");
    check_unknowns(start);
    const std::size_t count = start.size();
    const Leaves first =
        tree_map([](const Array& x) { return ops::with_weakness(x, false); }, start);
    const Leaves root = without_derivatives(
        [&] { return keeping_types(as_users_code(solve), count, "solver's result")(first); });
    const FlatFunction function =
        traced_on_leaves(keeping_types(as_users_code(f), count, "function's result"), first);
    const auto distance = [&](const Array& x) {
      return options.atol + std::max(options.rtol, 4 * epsilon_of(x.dtype())) * abs(x);
    };
    check(
        ~without_derivatives(
            [&] { return exceeds_change(function, root, tree_map(distance, root)); }),
        "the solver's result is not a root of the function. Give the solver more steps or a better "
        "start, or raise rtol or atol.");
    return implicit_root(function, root, [&](const FlatFunction& linear, const Leaves& y_and_root) {
      return as_users_code(tangent_solve)(linear, slice(y_and_root, 0, count));
    });
  });
}

}  // namespace weir
