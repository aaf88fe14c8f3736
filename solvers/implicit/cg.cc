// Linear solves by conjugate gradients. Derivatives come from further solves of the same system,
// so they do not depend on how the solution was found, and need no tape.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/caller.h"
#include "ops/complex/parts.h"
#include "ops/linalg/matrices.h"
#include "ops/primitives/rules.h"
#include "ops/trace/call.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/transforms.h"
#include "solvers/implicit/unknowns.h"
#include "weir/control.h"
#include "weir/loops.h"
#include "weir/reduce.h"
#include "weir/solvers.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::detail {
namespace {

using core::CustomRules;
using ops::joined;
using ops::slice;
using ops::Subroutine;

/// An approximate solution of A x = b.
struct Iterate {
  Leaves x, residual;
  Array squared;  ///< The squared norm of the residual.
  Array steps;
};

/// Conjugate gradients, until the squared norm of the residual is at most `threshold`. The residual
/// is updated and never computed from x, so rounding makes it drift from the true one.
Iterate conjugate_gradients(const FlatFunction& apply, const Iterate& first, const Array& threshold,
                            std::int64_t max_steps) {
  struct State {
    Iterate at;
    Leaves direction;
  };
  const core::Caller caller = core::current_caller();
  const auto unfinished = [&](const State& s) {
    const core::CallerScope scope(caller);
    return (s.at.squared > threshold) & (s.at.steps < max_steps);
  };
  const auto step = [&](const State& s) {
    const core::CallerScope scope(caller);
    const Leaves image = apply(s.direction);
    const Array length = s.at.squared / dot_in_f64(s.direction, image);
    const Leaves residual = add_scaled(s.at.residual, -length, image);
    const Array squared = dot_in_f64(residual, residual);
    return State{{add_scaled(s.at.x, length, s.direction), residual, squared, s.at.steps + 1},
                 add_scaled(residual, squared / s.at.squared, s.direction)};
  };
  return weir::while_loop(unfinished, step, State{first, first.residual}).at;
}

/// Returns an x whose true residual has a squared norm of at most `threshold`, or else throws a
/// CheckError. It restarts conjugate gradients from the true residual as long as that makes
/// progress.
Leaves solve_with_restarts(const FlatFunction& apply, const Leaves& b, const Leaves& start,
                           const Array& threshold, std::int64_t max_steps) {
  const core::Caller caller = core::current_caller();
  const auto residual_at = [&](const Leaves& x) { return add_scaled(b, -1.0, apply(x)); };
  const auto squared_residual_at = [&](const Leaves& x) {
    const Leaves residual = residual_at(x);
    return dot_in_f64(residual, residual);
  };
  // The state omits the residual, which would be one more live array during each restart.
  struct State {
    Leaves x;
    Array squared, steps, improved;
  };
  // A start that is worse than zero would leave rounding errors larger than the solution.
  const Array at_start = squared_residual_at(start), at_zero = dot_in_f64(b, b);
  const Array helps = at_start < at_zero;
  const State first{tree_map([&](const Array& x) { return where(helps, x, 0); }, start),
                    where(helps, at_start, at_zero), 0, true};
  const auto unfinished = [&](const State& s) {
    const core::CallerScope scope(caller);
    return (s.squared > threshold) & (s.steps < max_steps) & s.improved;
  };
  // A restart solves for a correction, so that its small steps are not each rounded away in x.
  const auto restart = [&](const State& s) {
    const core::CallerScope scope(caller);
    Iterate correction{s.x, residual_at(s.x), s.squared, s.steps};
    for (Array& leaf : correction.x) leaf = ops::constant(0, ops::type_of(leaf));
    const Array aim = where(s.steps == 0, threshold, threshold / 16);
    correction = conjugate_gradients(apply, correction, aim, max_steps);
    const Leaves x = add_scaled(s.x, 1.0, correction.x);
    const Array squared = squared_residual_at(x);
    return State{x, squared, correction.steps, squared < s.squared};
  };
  const State last = weir::while_loop(unfinished, restart, first);

  // A NaN or an infinity in the matrix or in b gives NaN, so that a sampler can reject the point.
  const Array has_nan = ~isfinite(largest_magnitude(joined(b, apply(b))));
  const Array passes = (last.squared <= threshold) | has_nan;
  check(passes | (last.steps < max_steps),
        core::cat("the solver has not converged in ", max_steps,
                  " steps. Is the matrix symmetric and positive definite?"));
  check(passes | isfinite(last.squared) | (last.steps >= max_steps),
        "the iteration has broken down. The matrix is singular, or is not positive definite.");
  check(passes | ~isfinite(last.squared) | (last.steps >= max_steps),
        core::cat("the residual has stopped falling above the tolerance. The matrix is singular, "
                  "or too ill-conditioned for ",
                  ops::common_type(b),
                  ops::common_type(b) == f64 ? ". Raise rtol." : ". Raise rtol, or solve in f64."));
  // For a singular matrix, x may grow until apply(x) is mere rounding noise, which can equal b by
  // chance. Such a coincidence does not survive multiplying both sides by an arbitrary number.
  const Array factor = std::numbers::egamma;
  const auto scaled = [&](const Array& x) { return ops::cast(factor, x.dtype()) * x; };
  const Leaves again = add_scaled(tree_map(scaled, b), -1.0, apply(tree_map(scaled, last.x)));
  check(~(last.squared <= threshold) | has_nan |
            (dot_in_f64(again, again) <= maximum(threshold, 1e-4 * dot_in_f64(b, b))),
        "the solution is rounding noise. The matrix is singular to working precision.");
  return tree_map([&](const Array& x) { return where(has_nan, std::nan(""), x); }, last.x);
}

/// A linear solve as a Custom node. Its operands are b, the start, and the captures of `apply`.
struct LinearSystem {
  Subroutine apply;
  std::vector<core::Type> types;
  CgOptions options;

  std::size_t count() const { return types.size(); }

  /// Solves the system, with b scaled to a magnitude of about 1 so that nothing overflows or
  /// underflows.
  Leaves iterate(const Leaves& operands) const {
    const Leaves given = slice(operands, 0, count());
    const Array largest = largest_magnitude(given);
    const Array scale = where(largest == 0, 1, ops::power_of_two_below(largest));
    const Leaves b = divided(given, scale);
    std::int64_t unknowns = 0;
    for (const Array& leaf : b) unknowns += leaf.size();
    const double rtol = options.rtol.value_or(ops::common_type(b) == f64 ? 1e-10 : 1e-5);
    const Leaves x =
        solve_with_restarts([&](const Leaves& v) { return apply(v, operands); }, b,
                            divided(slice(operands, count(), 2 * count()), scale),
                            maximum(rtol * rtol * dot_in_f64(b, b), square(options.atol / scale)),
                            options.max_steps.value_or(std::max<std::int64_t>(10 * unknowns, 100)));
    return divided(x, 1 / scale);
  }

  /// Conjugate gradients may well converge for a matrix that is not symmetric, and reverse mode
  /// would then be wrong. So this compares u' A v with v' A u.
  Array is_asymmetric(const Leaves& x, const Leaves& operands) const {
    const Leaves u = divided(x, largest_magnitude(x));
    const Leaves v = tree_map([](const Array& leaf) { return leaf - 1.5; }, irregular_like(x));
    const Leaves of_u = apply(u, operands), of_v = apply(v, operands);
    const Array size = sqrt(dot_in_f64(u, u) * dot_in_f64(of_v, of_v)) +
                       sqrt(dot_in_f64(v, v) * dot_in_f64(of_u, of_u));
    const double tolerance =
        std::max(options.rtol.value_or(0), std::sqrt(finfo(ops::common_type(x)).eps));
    return abs(dot_in_f64(u, of_v) - dot_in_f64(v, of_u)) > tolerance * size;
  }

  /// The comparison is put in a branch, so that it takes its memory only after x has been found.
  void check_symmetric(const Leaves& x, const Leaves& operands) const {
    const auto compare = [&](const Leaves& /*unused*/) {
      return Leaves{is_asymmetric(x, operands)};
    };
    check(~ops::when(largest_magnitude(x) > 0, {ops::constant(0, {boolean, {}})}, compare)[0],
          "the matrix is not symmetric, so reverse mode would give a wrong derivative.");
  }

  /// Solves the same system for another right-hand side, starting from zero.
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
        b[k] = ops::plus(tangents[k], b[k].has_value() ? -b[k] : Array());
      return joined(x, solve_again(b, all));
    };
    rules.backward = [*this](const Leaves& all, const Leaves& cotangents) {
      const Leaves x = solve_again(cotangents, all);
      check_symmetric(x, all);
      return joined(x, Leaves(all.size() - count()));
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
    // A Hermitian positive definite matrix is a symmetric one on the parts.
    if (const ops::RealLeaves real(b); real.has_complex())
      return real.joined(cg(real.on_parts(apply), real.split(b), real.split(start), options, site));
    const Leaves given = tree_map(ops::widened, floating_unknowns(b));
    Leaves operands = joined(
        given,
        start.empty()
            ? tree_map([](const Array& x) { return ops::constant(0, ops::type_of(x)); }, given)
            : tree_map(ops::widened, ops::matching(start, b, "start")));
    const Subroutine traced(trace_same_types(apply, given, given.size(), "function's result"),
                            operands);
    const Leaves x = LinearSystem{traced, ops::types_of(given), options}.solve(operands);
    return tree_map(
        [](const Array& leaf, const Array& like) { return ops::cast(leaf, like.dtype()); }, x, b);
  });
}

}  // namespace weir::detail
