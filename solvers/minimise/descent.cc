// Each iteration holds the elements that lie on a bound and are pressed against it, takes the
// quasi-Newton direction in the others, and searches along its projection into the box.
#include "solvers/minimise/descent.h"

#include "weir/indexing.h"

namespace weir::solvers {
namespace {

using stats::LbfgsStatus;

constexpr int still_running = -1;

/// An estimate of the inverse Hessian, from a ring of the latest steps s and changes of gradient y.
struct InverseHessian {
  Array steps, changes;
  Array count;  ///< Of the pairs that have been added since the estimate was cleared.
  Array scale;  ///< s.y / y.y for the latest pair.

  std::int64_t capacity() const { return steps.shape()[0]; }

  /// Only a pair with positive curvature keeps the estimate positive definite.
  InverseHessian with(const Array& s, const Array& y, const Array& is_held) const {
    const Array free_y = where(is_held, 0, y),
                ratio = inner_product(s, free_y) / squared_norm(free_y);
    return only_if(isfinite(ratio) & (ratio > 0), *this, [&](const InverseHessian& h) {
      const Array slot = h.count % capacity();
      return InverseHessian{update(h.steps, slot, s), update(h.changes, slot, y), h.count + 1,
                            ratio};
    });
  }

  /// Multiplies v by the estimate H for the elements that are not held, by the two-loop recursion.
  /// Each pair turns H into V' H V + s s' / s.y, with V = I - y s' / s.y. The first loop applies
  /// every V, and the second every V' and the last term. Innermost is the scalar `scale`.
  Array times(const Array& v, const Array& is_held) const {
    const Array used = minimum(count, capacity());
    const auto pair_at = [&](const Array& age) {
      const Array slot = (count - 1 - age) % capacity();
      return std::pair(where(is_held, 0, steps[slot]), where(is_held, 0, changes[slot]));
    };
    struct Pass {
      Array v, weights, along;
    };
    const auto inwards = [&](const Array& age, const Pass& p) {
      const auto [s, y] = pair_at(age);
      const Array curvature = inner_product(s, y), weight = where(curvature > 0, 1 / curvature, 0);
      const Array along = weight * inner_product(s, p.v);
      return Pass{p.v - along * y, update(p.weights, age, weight), update(p.along, age, along)};
    };
    const Array blank = ops::constant(0, {f64, {capacity()}});
    const Pass inner = repeat_for(used, inwards, Pass{v, blank, blank});
    const auto outwards = [&](const Array& i, const Array& u) {
      const Array age = used - 1 - i;
      const auto [s, y] = pair_at(age);
      return u + (inner.along[age] - inner.weights[age] * inner_product(y, u)) * s;
    };
    // Without a curvature to scale the step, no element moves by more than 1 in the first trial.
    return repeat_for(used, outwards,
                      inner.v * where(count > 0, scale, 1 / maximum(largest_magnitude(v), 1)));
  }
};

struct DescentState {
  Descent so_far;
  InverseHessian estimate;
  Array streak;  ///< How many of the latest points have seemed converged.
};

}  // namespace

Descent descend(const ArrayFunction& f, const Array& start, const Box& box,
                const DescentSettings& settings) {
  const Objective objective = [&](const Array& x) {
    const FlatFunction flat = on_one_leaf(f);
    const Leaves both = detail::gradient(for_caller(flat), {x}, true, core::current_caller().site);
    return Evaluation{x, cast(both[0], f64), both[1]};
  };
  const auto streak_at = [&](const Evaluation& at, const Array& scale, const Array& before) {
    return where(settings.has_converged(at.x, free_gradient(at, box), scale), before + 1, 0);
  };
  const auto status_of = [&](const Array& streak, const Array& iterations) {
    return where(streak > settings.confirmations, static_cast<int>(LbfgsStatus::converged),
                 where(iterations < settings.max_iterations, still_running,
                       static_cast<int>(LbfgsStatus::iteration_limit)));
  };
  const auto iterate = [&](const DescentState& s) {
    const Evaluation& here = s.so_far.at;
    const Array is_held = box.blocks(here.x, -here.gradient);
    const Array direction = -s.estimate.times(free_gradient(here, box), is_held);
    const LineStep step =
        line_search(objective, here, where(box.blocks(here.x, direction), 0, direction), box);
    InverseHessian estimate =
        s.estimate.with(step.end.x - here.x, step.end.gradient - here.gradient, is_held);
    // After a failed search the estimate is cleared, and steepest descent gets one try.
    estimate.count = where(step.is_found, estimate.count, 0);
    const Array iterations = s.so_far.iterations + step.is_found;
    const Array streak = streak_at(step.end, estimate.scale, s.streak);
    const Array status =
        where(step.is_found | (s.estimate.count > 0), status_of(streak, iterations),
              static_cast<int>(LbfgsStatus::stalled));
    return DescentState{
        {step.end, iterations, s.so_far.evaluations + step.evaluations, status}, estimate, streak};
  };
  const Evaluation first = objective(box.clipped(start));
  const Array is_finite = isfinite(first.value) & all(isfinite(free_gradient(first, box)));
  const Array streak = streak_at(first, ops::infinity, literal(0, i64));
  const Array status =
      where(is_finite, status_of(streak, 0), static_cast<int>(LbfgsStatus::start_not_finite));
  core::Type ring = type_of(start);
  ring.shape.insert(0, settings.history);
  return repeat_while([](const DescentState& s) { return s.so_far.status == still_running; },
                      iterate,
                      DescentState{{first, 0, 1, status},
                                   {ops::arbitrary(ring), ops::arbitrary(ring), 0, ops::infinity},
                                   streak})
      .so_far;
}

Box box_of(const Leaves& lower, const Leaves& upper, const Leaves& start,
           const std::function<Array(const Leaves&)>& pack) {
  if (lower.empty()) return {};
  const auto packed = [&](Leaves bounds) {
    for (std::size_t k = 0; k < bounds.size(); ++k) {
      if (is_complex(start[k].dtype())) ops::refuse_complex(start[k].dtype());
      bounds[k] = ops::with_weakness(ops::broadcast(cast(bounds[k], f64), start[k].shape()), false);
    }
    return pack(bounds);
  };
  Box box{packed(lower), packed(upper)};
  check(box.lower <= box.upper, "a lower bound is above its upper bound, or one is NaN.");
  return box;
}

}  // namespace weir::solvers
