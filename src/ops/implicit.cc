// Solvers whose derivatives come from the equation that they solve, so that they are right however
// the solution was found, and cost no tape.
#include <algorithm>
#include <cmath>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/custom.h"
#include "ops/rules.h"
#include "ops/transforms.h"
#include "weir/control.h"
#include "weir/loops.h"
#include "weir/reduce.h"
#include "weir/solvers.h"
#include "weir/tree.h"

namespace weir::detail {
namespace {

using core::CustomRules;
using ops::joined;
using ops::slice;
using ops::Subroutine;

/// Traces a function whose result has the types of its first arguments.
ops::Function trace_square(const FlatFunction& f, const Leaves& like, std::size_t count,
                           const char* what, ops::Pending more = {}) {
  const core::Caller caller = core::current_caller();
  const auto checked = [&](const Leaves& arguments) {
    const Leaves results = f(arguments);
    const core::CallerScope scope(caller);
    return ops::matching(results, slice(arguments, 0, count), what);
  };
  return ops::trace_function(checked, like, more);
}

Leaves floating_unknowns(Leaves x) {
  if (x.empty()) core::fail<ValueError>("there is no array to solve for.");
  for (Array& leaf : x) {
    if (!is_floating(leaf.dtype()))
      core::fail<TypeError>("it solves for floats, not for ", ops::type_of(leaf), ".");
    leaf = ops::with_weakness(leaf, false);
  }
  return x;
}

/// x + scale * direction
Leaves moved(const Leaves& x, const Array& scale, const Leaves& direction) {
  return tree_map(
      [&](const Array& a, const Array& b) { return a + ops::cast(scale, a.dtype()) * b; }, x,
      direction);
}

/// Its operands are b, the start, and what the matrix closes over.
struct LinearSystem {
  Subroutine apply;
  std::vector<core::Type> types;
  CgOptions options;

  std::size_t count() const { return types.size(); }

  /// It works on b over its largest element, so that nothing overflows or underflows on the way.
  Leaves iterate(const Leaves& operands) const {
    Array largest = ops::constant(0, {f64, {}});
    for (const Array& b : slice(operands, 0, count())) {
      if (b.size() > 0) largest = maximum(largest, max(abs(b)));
    }
    const Array scale = where(largest == 0, 1, largest);
    const auto scaled = [&](const Array& x) { return x / ops::cast(scale, x.dtype()); };
    const Leaves x = iterate(tree_map(scaled, slice(operands, 0, count())),
                             tree_map(scaled, slice(operands, count(), 2 * count())),
                             options.atol / scale, operands);
    return tree_map([&](const Array& leaf) { return leaf * ops::cast(scale, leaf.dtype()); }, x);
  }

  Leaves iterate(const Leaves& b, const Leaves& start, const Array& atol,
                 const Leaves& operands) const {
    struct State {
      Leaves x, residual, direction;
      Array squared, steps;
    };
    std::int64_t unknowns = 0;
    for (const Array& leaf : b) unknowns += leaf.size();
    const std::int64_t most =
        options.max_steps.value_or(std::max<std::int64_t>(10 * unknowns, 100));
    const auto dot = [](const Leaves& u, const Leaves& v) {
      return ops::cast(weir::vdot(u, v), f64);
    };
    const double rtol = options.rtol.value_or(ops::common_type(b) == f64 ? 1e-10 : 1e-5);
    const Array goal = maximum(rtol * rtol * dot(b, b), square(atol));
    const core::Caller caller = core::current_caller();
    const auto unfinished = [&](const State& s) {
      const core::CallerScope scope(caller);
      return (s.squared > goal) & (s.steps < most);
    };
    const auto step = [&](const State& s) {
      const core::CallerScope scope(caller);
      const Leaves image = apply(s.direction, operands);
      const Array length = s.squared / dot(s.direction, image);
      const Leaves residual = moved(s.residual, -length, image);
      const Array squared = dot(residual, residual);
      return State{moved(s.x, length, s.direction), residual,
                   moved(residual, squared / s.squared, s.direction), squared, s.steps + 1};
    };
    // A start that is worse than zero would leave rounding errors larger than the solution.
    const Leaves missed = moved(b, -1.0, apply(start, operands));
    const Array helps = dot(missed, missed) < dot(b, b);
    const Leaves first = tree_map([&](const Array& x) { return where(helps, x, 0); }, start);
    const Leaves residual =
        tree_map([&](const Array& r, const Array& all_of_b) { return where(helps, r, all_of_b); },
                 missed, b);
    const State last = weir::while_loop(
        unfinished, step, State{first, residual, residual, dot(residual, residual), 0});
    check(~(last.squared > goal),
          core::cat("it has not converged in ", most,
                    " steps. Is the matrix symmetric and positive definite?"));
    // A NaN in the matrix or in b ends the iteration, and must not leave a finite answer.
    return tree_map([&](const Array& x) { return where(isnan(last.squared), std::nan(""), x); },
                    last.x);
  }

  /// The solution for another right-hand side, from zero.
  Leaves solve_again(const Leaves& b, Leaves operands) const {
    for (std::size_t k = 0; k < count(); ++k) {
      operands[k] = ops::or_zeros(b[k], types[k]);
      operands[count() + k] = ops::constant(0, types[k]);
    }
    // A derivative has a scale of its own, to which atol does not apply.
    const CgOptions relative{options.rtol == 0 ? std::nullopt : options.rtol, 0, options.max_steps};
    return LinearSystem{apply, types, relative}.solve(operands);
  }

  /// A x = b gives A dx = db - dA x, and as A is symmetric, its inverse is its own transpose.
  Leaves solve(const Leaves& operands) const {
    CustomRules rules{{}, types, [*this](const Leaves& all) { return iterate(all); }};
    rules.forward = [*this](const Leaves& all, const Leaves& tangents) {
      const Leaves x = solve(all);
      Leaves b = apply.tangents(apply.inputs(x, all), apply.inputs(Leaves(count()), tangents));
      for (std::size_t k = 0; k < count(); ++k)
        b[k] = ops::Backward::plus(tangents[k], b[k].has_value() ? -b[k] : Array());
      return joined(x, solve_again(b, all));
    };
    rules.backward = [*this](const Leaves& all, const Leaves& cotangents) {
      return joined(solve_again(cotangents, all), Leaves(all.size() - count()));
    };
    return ops::call_custom(std::move(rules), operands);
  }
};

/// Its operands are the root, and what f and the tangent solver close over.
struct Root {
  Subroutine f;
  Subroutine tangent_solve;  ///< (y, the root) -> x
  std::vector<core::Type> types;

  /// f(x) = 0 gives f_x dx = -df, where df is how f moves with what it closes over.
  Leaves attach(const Leaves& operands) const {
    const std::size_t count = types.size();
    CustomRules rules{{}, types, [=](const Leaves& all) { return slice(all, 0, count); }};
    rules.forward = [*this, count](const Leaves& all, const Leaves& tangents) {
      const Leaves x = attach(all);
      Leaves y = f.tangents(f.inputs(x, all), f.inputs(Leaves(count), tangents));
      for (std::size_t k = 0; k < count; ++k) y[k] = -ops::or_zeros(y[k], types[k]);
      return joined(x, tangent_solve(joined(y, x), all));
    };
    return ops::call_custom(std::move(rules), operands);
  }
};

}  // namespace

Leaves cg(const FlatFunction& apply, const Leaves& b, const Leaves& start, const CgOptions& options,
          Site site) {
  return ops::call_for_leaves({"cg", site}, [&] {
    if (!(options.rtol.value_or(0) >= 0 && options.atol >= 0 &&
          options.max_steps.value_or(0) >= 0)) {
      core::fail<ValueError>("rtol, atol and max_steps cannot be negative.");
    }
    const Leaves given = tree_map(ops::widened, floating_unknowns(b));
    Leaves operands = joined(
        given,
        start.empty()
            ? tree_map([](const Array& x) { return ops::constant(0, ops::type_of(x)); }, given)
            : tree_map(ops::widened, ops::matching(start, b, "start")));
    const Subroutine traced(trace_square(apply, given, given.size(), "function's result"),
                            operands);
    const Leaves x = LinearSystem{traced, ops::types_of(given), options}.solve(operands);
    return tree_map(
        [](const Array& leaf, const Array& like) { return ops::cast(leaf, like.dtype()); }, x, b);
  });
}

Leaves custom_root(const FlatFunction& f, const FlatFunction& solve,
                   const TangentSolve& tangent_solve, const Leaves& start, Site site) {
  return ops::call_for_leaves({"custom_root", site}, [&] {
    const Leaves first = floating_unknowns(start);
    const std::size_t count = first.size();
    const ops::Function solver = trace_square(solve, first, count, "solver's result");
    Leaves inputs = solver.inputs(first);
    for (Array& input : inputs) input = stop_gradient(input);
    Leaves operands = ops::call_program(*solver.program, inputs);
    if (ops::Trace::active().pending().forward == 0) return operands;

    const ops::Function function = trace_square(f, first, count, "function's result");
    const core::Caller caller = core::current_caller();
    const auto solve_at = [&](const Leaves& both) {
      const auto linear = [&](const Leaves& dx) {
        const core::CallerScope scope(caller);
        const Leaves at = slice(both, count);
        Leaves dy = slice(ops::push_forward(*function.program, function.inputs(at),
                                            ops::matching(dx, at, "tangent")),
                          count);
        for (std::size_t k = 0; k < count; ++k) dy[k] = ops::or_zeros(dy[k], ops::type_of(at[k]));
        return dy;
      };
      return tangent_solve(linear, slice(both, 0, count));
    };
    const Subroutine equation(function, operands);
    const Subroutine linear_solver(trace_square(solve_at, joined(first, first), count,
                                                "tangent solver's result", {.forward = -1}),
                                   operands);
    return Root{equation, linear_solver, ops::types_of(first)}.attach(operands);
  });
}

}  // namespace weir::detail
