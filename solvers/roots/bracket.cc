#include "solvers/roots/bracket.h"

#include "ops/trace/compose.h"
#include "solvers/roots/implicit.h"
#include "weir/type_info.h"

namespace weir::solvers {
namespace {

/// Chandrupatla's choice of the next point, as a fraction of the way from a to b. `a` is the newest
/// point, and `c` the one that it replaced. The choice is by inverse quadratic interpolation where
/// the parabola through the three is monotonic between them, and otherwise by bisection.
Array next_fraction(const Sample& a, const Sample& b, const Sample& c) {
  const Array xi = (a.x - b.x) / (c.x - b.x), phi = (a.value - b.value) / (c.value - b.value);
  const Array interpolated =
      a.value / (b.value - a.value) * (c.value / (b.value - c.value)) +
      (c.x - a.x) / (b.x - a.x) * (a.value / (c.value - a.value)) * (b.value / (c.value - b.value));
  return where((square(phi) < xi) & (square(1 - phi) < 1 - xi), interpolated, 0.5);
}

/// Across a pole or a jump, the change in f does not shrink with the interval.
Array is_discontinuity(const ArrayFunction& f, const Bracket& first, const Bracket& last) {
  const Array margin = 16 * last.width();
  const Array low = minimum(first.a.x, first.b.x), high = maximum(first.a.x, first.b.x);
  const Array wider = abs(f(minimum(last.a.x + margin, high)) - f(maximum(last.a.x - margin, low)));
  const Array noise = std::pow(epsilon_of(low.dtype()), 0.25) * abs(first.best().value);
  return (abs(last.best().value) > noise) & (2 * margin < first.width()) &
         ~(abs(last.a.value - last.b.value) < 0.7 * wider);
}

Array bracketed_root(const ArrayFunction& f, const Array& low, const Array& high,
                     const SolverOptions& options) {
  // The last digits cost only a step or two. A root at zero has none, and needs the floor.
  const Tolerance tolerance({options.rtol.value_or(0), options.atol.value_or(0), options.max_steps},
                            low, 200);
  const Array floor = tolerance.epsilon() * tolerance.epsilon() * minimum(abs(high - low), 1) +
                      finfo(low.dtype()).smallest_normal;
  const ArrayFunction allowed = [&](const Array& x) { return tolerance.at(x) + floor; };
  const Bracket first{{low, f(low)}, {high, f(high)}};
  const Array is_valid = isfinite(first.width()) & (sign(first.a.value) * sign(first.b.value) <= 0);
  const Bracket last = narrowed(f, first, allowed, tolerance.max_steps());
  const Sample best = last.best();
  const Array has_nan = isnan(last.a.value);
  const Array is_open = (best.value != 0) & (last.width() > allowed(best.x));

  Verdict verdict(nan_if(options.nan_on_failure));
  verdict.fail_if(
      ~is_valid, "the two ends must be finite, and the function must have opposite signs at them.");
  verdict.fail_if(is_valid & has_nan, "the function is NaN at a point between the two ends.");
  verdict.fail_if(is_valid & ~has_nan & is_open,
                  core::cat("the solver has not converged in ", tolerance.max_steps(), " steps."));
  verdict.fail_if(is_valid & ~has_nan & ~is_open & is_discontinuity(f, first, last),
                  "the function changes its sign at a pole or a jump, which is no root.");
  const Array secant =
      best.x - best.value * ((last.b.x - last.a.x) / (last.b.value - last.a.value));
  return verdict.applied_to(where(isfinite(secant), secant, best.x));
}

}  // namespace

Bracket narrowed(const ArrayFunction& f, const Bracket& first, const ArrayFunction& tolerance,
                 std::int64_t max_steps) {
  struct State {
    Bracket ends;
    Array fraction, steps;
  };
  const auto is_open = [&](const State& s) {
    return (sign(s.ends.a.value) * sign(s.ends.b.value) < 0) & (s.steps < max_steps) &
           (s.ends.width() > tolerance(s.ends.best().x));
  };
  const auto narrow = [&](const State& s) {
    const Sample &a = s.ends.a, &b = s.ends.b;
    const Array least = tolerance(s.ends.best().x) / (2 * s.ends.width());
    const Array x = a.x + clip(s.fraction, least, 1 - least) * (b.x - a.x);
    const Sample next{x, f(x)};
    const Array replaces_a = (next.value > 0) == (a.value > 0);
    const Bracket ends{next, either(replaces_a, b, a)};
    return State{ends, next_fraction(ends.a, ends.b, either(replaces_a, a, b)), s.steps + 1};
  };
  return repeat_while(is_open, narrow, State{first, literal(0.5, first.a.x.dtype()), 0}).ends;
}

Array implicit_scalar_root(const ArrayFunction& f, const Array& root) {
  return implicit_root(on_one_leaf(f), {root}, [&](const FlatFunction& linear, const Leaves& y) {
    return Leaves{y[0] / linear({literal(1, root.dtype())})[0]};
  })[0];
}

}  // namespace weir::solvers

namespace weir {

Array find_root(const std::function<Array(const Array&)>& f, const Operand& low,
                const Operand& high, const SolverOptions& options) {
  using namespace solvers;
  return ops::call({"find_root", low.site()}, [&] {
    if (low->ndim() != 0 || high->ndim() != 0) {
      core::fail<ShapeError>("the ends are ", type_of(*low), " and ", type_of(*high),
                             ", and must be scalars. Use vmap to find many roots.");
    }
    const DType given = ops::floating(ops::common_type({*low, *high}));
    if (is_complex(given)) ops::refuse_complex(given);
    const DType dtype = core::compute_type(given);
    const auto checked = [&](const Array& x) {
      const Array value = as_users_code(f)(x);
      if (value.ndim() != 0)
        core::fail<ShapeError>("the function returns ", type_of(value), ", not a scalar.");
      return ops::strong(value, dtype);
    };
    const Array a = ops::strong(*low, dtype), b = ops::strong(*high, dtype);
    const ArrayFunction function = traced(checked, a);
    const Array root = without_derivatives([&] { return bracketed_root(function, a, b, options); });
    return cast(implicit_scalar_root(function, root), given);
  });
}

}  // namespace weir
