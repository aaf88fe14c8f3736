#include "solvers/ode/derivatives.h"

#include <cmath>
#include <utility>

#include "solvers/ode/adjoint.h"
#include "solvers/ode/switches.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::solvers::ode {
namespace {

/// The arrays, in the types of `like`, with zeros for those that have no value.
Leaves filled(Leaves arrays, const Leaves& like) {
  for (std::size_t k = 0; k < like.size(); ++k)
    arrays[k] = cast(ops::or_zeros(arrays[k], type_of(like[k])), like[k].dtype());
  return arrays;
}

/// A segment, and which of its parameters vary. A Custom node about it has the segment's leaves as
/// its first operands.
struct Variation {
  Equation equation;
  Segment layout;
  Varied varied;

  Variation(Equation of, const Segment& segment, Varied chosen)
      : equation(std::move(of)), layout(detail::rebuild(segment, {})), varied(std::move(chosen)) {}

  std::size_t state_count() const { return layout.y0.size(); }
  std::size_t leaf_count() const { return 2 * state_count() + 2 + layout.parameters.size(); }
  Segment segment_in(const Leaves& operands) const { return detail::rebuild(layout, operands); }

  Leaves inputs_of(const Segment& s) const { return joined(s.y0, varied.of(s.parameters)); }

  Segment with_inputs(Segment s, const Leaves& inputs) const {
    s.y0 = slice(inputs, 0, state_count());
    s.parameters = varied.put_into(s.parameters, slice(inputs, state_count()));
    return s;
  }

  /// What a backward rule returns, if the node is linear in the operands after the first `known`.
  static Leaves after(std::size_t known, const Leaves& terms) {
    return joined(Leaves(known), terms);
  }
};

/// Solves a linearised equation across a segment, which has no y1 yet.
Leaves solve_linearised(const Equation& equation, const Segment& s) {
  const auto attempt = [&](const Progress& at) {
    const auto step = [&](const Array& end) {
      const Trial trial = equation.step(at.y, at.slope, at.t, end - at.t, s.parameters);
      return RatedTrial{trial, largest_error_ratio(equation, at, trial)};
    };
    Progress next = without_derivatives(
        [&] { return attempt_step(step, at, s.t1, equation.options, "the derivative"); });
    next.y = with_derivatives(equation, {at.y, next.y, at.t, next.t, s.parameters});
    return next;
  };
  const Leaves slope = without_derivatives([&] { return equation.rate(s.y0, s.t0, s.parameters); });
  return solved_across(equation, s.y0, slope, s.t0, s.t1, attempt);
}

/// Calls solve(seeds), which is linear. Seeds that are all below 1 are scaled up for it. Otherwise
/// atol would accept any error in the gradient of a small loss.
Leaves with_scaled_seeds(const Leaves& seeds, DType precision, const FlatFunction& solve) {
  Array largest = literal(0);
  for (const Array& seed : held_fixed(seeds)) largest = maximum(largest, largest_magnitude(seed));
  // The lower limit keeps the scaled derivatives of the seeds from overflowing.
  const double least = std::sqrt(finfo(precision).smallest_normal);
  const Array scale = where(largest > 0, clip(largest, least, 1), 1);
  return tree_map([&](const Array& x) { return scaled(scale, x); },
                  solve(tree_map([&](const Array& x) { return divided(x, scale); }, seeds)));
}

Leaves pulled_back(const Variation& v, const Segment& segment, const Leaves& cotangents);

/// The linear map from the tangents of a segment's inputs to the tangent of y1.
Leaves pushed_forward(const Variation& v, const Segment& segment, const Leaves& tangents) {
  core::CustomRules rules{{}, ops::types_of(segment.y0), {}};
  rules.body = [v](const Leaves& operands) {
    const Segment s = v.segment_in(operands);
    const std::size_t count = v.state_count();
    const auto solve = [&](const Leaves& seeds) {
      const Segment both{joined(s.y0, slice(seeds, 0, count)),
                         {},
                         s.t0,
                         s.t1,
                         joined(s.parameters, slice(seeds, count))};
      return slice(solve_linearised(linearised(v.equation, v.varied), both), count);
    };
    return with_scaled_seeds(slice(operands, v.leaf_count()), v.equation.precision, solve);
  };
  rules.backward = [v](const Leaves& operands, const Leaves& cotangents) {
    return v.after(v.leaf_count(), pulled_back(v, v.segment_in(operands), cotangents));
  };
  return ops::call_custom(std::move(rules),
                          joined(detail::flatten(segment), filled(tangents, v.inputs_of(segment))));
}

/// The gradient in the inputs of `across` of the product of the cotangents with the tangent of y1,
/// for these tangents of the inputs of `along`. Second derivatives are symmetric, so its transpose
/// is the same with the two exchanged.
Leaves curvature(const Variation& across, const Variation& along, const Segment& segment,
                 const Leaves& cotangents, const Leaves& tangents) {
  const std::size_t known = across.leaf_count() + across.state_count();
  core::CustomRules rules{{}, ops::types_of(across.inputs_of(segment)), {}};
  rules.body = [=](const Leaves& operands) {
    const Segment s = across.segment_in(operands);
    const auto tangent_at = [&](const Leaves& inputs) {
      return pushed_forward(along, across.with_inputs(s, inputs), slice(operands, known));
    };
    return Linearisation(tangent_at, across.inputs_of(s), Linearisation::Checks::kept)
        .pull_back(slice(operands, across.leaf_count(), known));
  };
  rules.backward = [=](const Leaves& operands, const Leaves& seeds) {
    return across.after(known, curvature(along, across, across.segment_in(operands),
                                         slice(operands, across.leaf_count(), known), seeds));
  };
  return ops::call_custom(std::move(rules), joined(joined(detail::flatten(segment), cotangents),
                                                   filled(tangents, along.inputs_of(segment))));
}

/// The transpose of pushed_forward().
Leaves pulled_back(const Variation& v, const Segment& segment, const Leaves& cotangents) {
  core::CustomRules rules{{}, ops::types_of(v.inputs_of(segment)), {}};
  rules.body = [v](const Leaves& operands) {
    const Segment s = v.segment_in(operands);
    const auto solve = [&](const Leaves& seeds) {
      return solve_adjoint(v.equation, v.varied, s, seeds);
    };
    return filled(with_scaled_seeds(slice(operands, v.leaf_count()), v.equation.precision, solve),
                  v.inputs_of(s));
  };
  rules.forward = [v](const Leaves& operands, const Leaves& tangents) {
    const Segment s = v.segment_in(operands), ds = v.segment_in(tangents);
    const Leaves given = slice(operands, v.leaf_count());
    const Variation along(v.equation, s, Varied(ds.parameters));
    return joined(pulled_back(v, s, given),
                  tree_map(ops::plus, pulled_back(v, s, slice(tangents, v.leaf_count())),
                           curvature(v, along, s, given, along.inputs_of(ds))));
  };
  rules.backward = [v](const Leaves& operands, const Leaves& seeds) {
    return v.after(v.leaf_count(), pushed_forward(v, v.segment_in(operands), seeds));
  };
  return ops::call_custom(std::move(rules),
                          joined(detail::flatten(segment), filled(cotangents, segment.y0)));
}

}  // namespace

Leaves with_derivatives(const Equation& equation, const Segment& segment) {
  const Segment layout = detail::rebuild(segment, {});
  core::CustomRules rules{{}, ops::types_of(segment.y1), {}};
  rules.body = [=](const Leaves& leaves) { return detail::rebuild(layout, leaves).y1; };
  rules.forward = [=](const Leaves& primals, const Leaves& tangents) {
    const Segment at = detail::rebuild(layout, primals),
                  tangent = detail::rebuild(layout, tangents);
    const Variation v(equation, at, Varied(tangent.parameters));
    refuse_moving_jump(equation, at, v.varied.positions());
    return joined(with_derivatives(equation, at), pushed_forward(v, at, v.inputs_of(tangent)));
  };
  Segment fixed = segment;
  fixed.t0 = stop_gradient(segment.t0);
  fixed.t1 = stop_gradient(segment.t1);
  return ops::call_custom(std::move(rules), detail::flatten(fixed));
}

Leaves at_break_time(const Equation& equation, const Leaves& y, const Array& time,
                     const Leaves& parameters) {
  const Segment segment{y, {}, time, time, parameters}, layout = detail::rebuild(segment, {});
  core::CustomRules rules{{}, ops::types_of(y), {}};
  rules.keeps_zeros = true;
  rules.body = [=](const Leaves& leaves) { return detail::rebuild(layout, leaves).y0; };
  rules.forward = [=](const Leaves& primals, const Leaves& tangents) {
    const Segment at = detail::rebuild(layout, primals), d = detail::rebuild(layout, tangents);
    if (!d.t0.has_value()) {
      const Array margin =
          std::sqrt(finfo(equation.precision).eps) * abs(at.t0) + finfo(f32).smallest_normal;
      refuse_moving_jump(equation, {at.y0, at.y0, at.t0 - margin, at.t0 + margin, at.parameters},
                         Varied(d.parameters).positions());
    }
    return joined(at_break_time(equation, at.y0, at.t0, at.parameters), filled(d.y0, at.y0));
  };
  return ops::call_custom(std::move(rules), detail::flatten(segment));
}

/// A step of the classical method has the right derivatives in its length up to the fourth.
Leaves shifted(const Equation& equation, const Leaves& y, const Array& from, const Array& to,
               const Leaves& parameters) {
  const Segment segment{y, {}, from, to, parameters}, layout = detail::rebuild(segment, {});
  core::CustomRules rules{{}, ops::types_of(y), {}};
  rules.keeps_zeros = true;
  rules.body = [=](const Leaves& leaves) { return detail::rebuild(layout, leaves).y0; };
  rules.forward = [=](const Leaves& primals, const Leaves& tangents) {
    const Segment at = detail::rebuild(layout, primals), d = detail::rebuild(layout, tangents);
    const Leaves value = shifted(equation, at.y0, at.t0, at.t1, at.parameters);
    const int further_orders = ops::Trace::active().pending().forward;
    if (further_orders > 3) core::fail<ValueError>("derivatives go up to the fourth order.");
    if (further_orders > 0) {
      const auto step = [&](const Leaves& leaves) {
        const Segment s = detail::rebuild(layout, leaves);
        const Rate velocity = [&](const Leaves& x, const Array& t) {
          return equation.velocity(x, t, s.parameters);
        };
        return rk4_step(velocity, s.y0, s.t0, s.t1 - s.t0);
      };
      return joined(value, slice(with_tangents(step, primals, tangents), value.size()));
    }
    const Array dt = ops::plus(d.t1, d.t0.has_value() ? ops::negated(d.t0) : Array());
    if (!dt.has_value()) return joined(value, filled(d.y0, at.y0));
    const auto moved = [&](const Array& dy, const Array& velocity) {
      return ops::plus(dy, ops::mul_zero_absorbing(dt, velocity));
    };
    return joined(value, tree_map(moved, d.y0, equation.velocity(at.y0, at.t0, at.parameters)));
  };
  return ops::call_custom(std::move(rules), detail::flatten(segment));
}

}  // namespace weir::solvers::ode
