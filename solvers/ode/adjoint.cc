// With F = rate(y, t, p) - M(p) dy/dt, the adjoint state a and the parameters' cotangents g obey
//
//   M' da/dt = -F_y' a      dg/dt = -F_p' a
//
// and the cotangent of y is M' a. They are solved backwards by the equation's own method. The
// solution y(t) comes from the step's interpolant, since retracing it backwards would be unstable.
#include "solvers/ode/adjoint.h"

#include "ops/trace/compose.h"
#include "solvers/ode/stiff.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

class Adjoint {
 public:
  Adjoint(const Equation& equation, const Varied& varied, const Segment& segment)
      : equation_(equation),
        varied_(varied),
        segment_(segment),
        count_(segment.y0.size()),
        curve_(
            equation.step_from(segment.y0, segment.t0, segment.t1 - segment.t0, segment.parameters)
                .curve) {
    if (equation.mass) is_constraint_ = constraints_of(mass(), segment.y0);
  }

  /// `given` holds the cotangents of y1, and zeros for the parameters.
  Leaves solve(const Leaves& given) const {
    const Leaves first = equation_.mass ? consistent_start(given) : given;
    const auto attempt = [&](const Progress& at) {
      const auto step = [&](const Array& end) { return rated_step(at, end - at.t); };
      return attempt_step(step, at, segment_.t0, equation_.options, "the derivative");
    };
    const Leaves last = solved_across(equation_, first, rate(first, segment_.t1), segment_.t1,
                                      segment_.t0, attempt);
    return joined(times_transposed_mass(slice(last, 0, count_)), slice(last, count_));
  }

 private:
  FlatFunction mass() const {
    return [this](const Leaves& v) { return equation_.mass(v, segment_.parameters); };
  }

  Leaves zero_state() const { return tree_map(zeros_of, segment_.y0); }

  Leaves times_transposed_mass(const Leaves& a) const {
    return equation_.mass ? Linearisation(mass(), zero_state()).pull_back(a) : a;
  }

  /// The interpolant may overshoot y0 by about the tolerance, and so leave the rate's domain, as a
  /// concentration that starts at 0 does. Such a value is moved back onto y0. The very start is
  /// avoided too, since the rate may have an infinite derivative there.
  Leaves state_at(const Array& t) const {
    const Array s = maximum((t - segment_.t0) / (segment_.t1 - segment_.t0), 1e-12);
    const auto interpolate = [&](const Array& y0, const Array& y1, const Array& a, const Array& b,
                                 const Array& c) {
      const Array change = s * (y1 - y0 + (1 - s) * (a + s * (b + s * c)));
      const Array is_slight =
          abs(change) < equation_.options.atol + 30 * equation_.options.rtol * abs(y1 - y0);
      return y0 +
             where(is_slight & (change * (y1 - y0) < 0), change - stop_gradient(change), change);
    };
    return tree_map(interpolate, segment_.y0, segment_.y1, curve_[0], curve_[1], curve_[2]);
  }

  /// F in the state and the varied parameters.
  Linearisation force_at(const Array& t) const {
    const auto of_time = [&](const Leaves& time) { return state_at(time[0]); };
    const Leaves path = equation_.mass ? with_tangents(of_time, {t}, {literal(1)}) : state_at(t);
    const auto force = [&](const Leaves& inputs) {
      const Leaves p = varied_.put_into(segment_.parameters, slice(inputs, count_));
      const Leaves f = equation_.rate(slice(inputs, 0, count_), t, p);
      return equation_.mass ? tree_map(std::minus<>(), f, equation_.mass(slice(path, count_), p))
                            : f;
    };
    return {force, joined(slice(path, 0, count_), varied_.of(segment_.parameters))};
  }

  Leaves rate_by(const Linearisation& force, const Leaves& state) const {
    return tree_map([](const Array& term) { return -ops::in_double_precision(term); },
                    force.pull_back(ops::seeded(slice(state, 0, count_))));
  }

  Leaves rate(const Leaves& state, const Array& t) const { return rate_by(force_at(t), state); }

  /// Its pullback solves with the transpose of M - weight J.
  Linearisation inverse_at(const Array& t, const Array& weight) const {
    const Leaves y = state_at(t);
    return {[&](const Leaves& b) { return equation_.solve(y, b, t, weight, segment_.parameters); },
            zero_state()};
  }

  Leaves of_constraints(const Leaves& a, const Leaves& others) const {
    return tree_map([](const Array& is, const Array& x, const Array& y) { return where(is, x, y); },
                    is_constraint_, a, others);
  }

  /// The constraints tie a change of y1 to that of the parameters, so a part of its cotangent goes
  /// straight to them. The constraints' own part of a then follows from those of the adjoint
  /// equation.
  Leaves consistent_start(const Leaves& given) const {
    const Linearisation inverse = inverse_at(segment_.t1, literal(0)),
                        force = force_at(segment_.t1);
    const Leaves whole = inverse.pull_back(slice(given, 0, count_));
    const Leaves free = of_constraints(zero_state(), whole);
    const Leaves direct = slice(force.pull_back(of_constraints(whole, zero_state())), count_);
    const Leaves bound = inverse.pull_back(slice(force.pull_back(free), 0, count_));
    return joined(of_constraints(bound, free), tree_map(ops::in_double_precision, direct));
  }

  /// The rate does not depend on g, so a stage solves only for a, and then computes g from it.
  Trial stiff_step(const Progress& at, const Array& h, const Rate& whole_rate) const {
    const Array weight = rodas_gamma * h;
    const Linearisation inverse = inverse_at(at.t, -weight), here = force_at(at.t);
    const auto solve = [&](const Leaves& force, const Leaves& history) {
      Leaves side = combination(Leaves{weight}, {force});
      if (!history.empty())
        side = tree_map(
            std::plus<>(), side,
            joined(times_transposed_mass(slice(history, 0, count_)), slice(history, count_)));
      Leaves a = inverse.pull_back(slice(side, 0, count_));
      if (equation_.mass) a = of_constraints(combination(Leaves{-1 / weight}, {a}), a);
      const Leaves coupled =
          tree_map(std::plus<>(), side, combination(Leaves{weight}, {rate_by(here, a)}));
      return joined(a, slice(coupled, count_));
    };
    const auto of_time = [&](const Leaves& t) { return rate(at.y, t[0]); };
    const Leaves drift =
        tree_map(where_finite, slice(with_tangents(of_time, {at.t}, {literal(1)}), at.y.size()));
    return rodas_step({whole_rate, drift, solve}, at.y, at.slope, at.t, h);
  }

  RatedTrial rated_step(const Progress& at, const Array& h) const {
    const Rate whole_rate = [this](const Leaves& state, const Array& t) { return rate(state, t); };
    const Trial trial = equation_.solve ? stiff_step(at, h, whole_rate)
                                        : dormand_prince_step(whole_rate, at.y, at.slope, at.t, h);
    return {trial, largest_error_ratio(equation_, at, trial)};
  }

  const Equation& equation_;
  const Varied& varied_;
  const Segment& segment_;
  std::size_t count_;
  std::array<Leaves, 3> curve_;
  Leaves is_constraint_;
};

}  // namespace

Leaves solve_adjoint(const Equation& equation, const Varied& varied, const Segment& segment,
                     const Leaves& cotangents) {
  return without_derivatives([&] {
    Leaves unchanged = cotangents;
    for (const Array& p : varied.of(segment.parameters))
      unchanged.push_back(ops::constant(0, {result_type(p.dtype(), f64), p.shape()}));
    return only_if(segment.t0 != segment.t1, unchanged, [&](const Leaves& given) {
      return Adjoint(equation, varied, segment).solve(given);
    });
  });
}

}  // namespace weir::solvers::ode
