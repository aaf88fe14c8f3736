// `low` is the lowest trial with sufficient decrease, and the line falls from it towards `high`. So
// once there is a `high`, an acceptable step lies between the two, and each trial replaces one of
// them. Until then the step grows. A trial that is not finite becomes `high`.
#include "solvers/minimise/line_search.h"

namespace weir::solvers {
namespace {

constexpr double sufficient_decrease = 1e-4;
constexpr double sufficient_flattening = 0.9;
constexpr double growth = 4;
constexpr int max_trials = 40;

// Near a minimum the value changes by less than its own rounding error long before the slope
// does. Values this close, relatively, count as equal, which leaves the slope to decide.
constexpr double rounding = 1e-14;

struct LineTrial {
  Array step, value;
  Array slope;  ///< The directional derivative along the line.

  Array is_finite() const { return isfinite(value) & isfinite(slope); }
};

/// The minimum of the cubic through both trials, kept off the ends so that the interval shrinks.
Array step_between(const LineTrial& low, const LineTrial& high) {
  // On t in [0, 1], f(t) = f(0) + a t + b t^2 + c t^3. Its slope is zero, and rising, at
  // (sqrt(b^2 - 3 a c) - b) / 3c, which is written here so that c may be 0.
  const Array width = high.step - low.step, rise = high.value - low.value;
  const Array a = low.slope * width;
  const Array c = a + high.slope * width - 2 * rise;
  const Array b = rise - a - c;
  const Array t = -a / (b + sqrt(b * b - 3 * a * c));
  return low.step +
         width * where(high.is_finite(), where(isfinite(t), clip(t, 0.1, 0.9), 0.5), 1 / growth);
}

struct Interval {
  LineTrial low, high;  ///< The step of `high` is infinite until there is one.
  Array gradient;       ///< At `low`.
  Array is_accepted, trials;
};

}  // namespace

LineStep line_search(const Objective& objective, const Evaluation& origin, const Array& direction,
                     const Box& box) {
  const Array slope = inner_product(origin.gradient, direction),
              noise = rounding * abs(origin.value);
  const auto point_at = [&](const Array& step) { return box.clipped(origin.x + step * direction); };
  const auto try_step = [&](const Interval& s) {
    const Array step =
        where(isfinite(s.high.step), step_between(s.low, s.high), maximum(growth * s.low.step, 1));
    const Evaluation at = objective(point_at(step));
    const Array is_blocked = box.blocks(at.x, direction);
    const LineTrial trial{step, at.value,
                          inner_product(at.gradient, where(is_blocked, 0, direction))};
    const Array predicted = box.lower.has_value()
                                ? minimum(inner_product(origin.gradient, at.x - origin.x), 0)
                                : step * slope;
    const Array needed = minimum(origin.value + sufficient_decrease * predicted, s.low.value);
    const Array is_low = trial.is_finite() & (trial.value <= needed + noise);
    const Array has_passed = trial.slope * (step - s.low.step) > 0;
    // Where the line bends, its slope jumps, and may never be flat.
    const Array is_flat = (abs(trial.slope) <= -sufficient_flattening * slope) |
                          (any(is_blocked & (direction != 0)) & (trial.value < origin.value));
    return Interval{either(is_low, trial, s.low),
                    either(is_low, either(has_passed, s.low, s.high), trial),
                    where(is_low, at.gradient, s.gradient), is_low & is_flat, s.trials + 1};
  };
  const Array descends = isfinite(slope) & (slope < 0);
  const Interval last = repeat_while(
      [&](const Interval& s) { return descends & ~s.is_accepted & (s.trials < max_trials); },
      try_step,
      Interval{{0.0, origin.value, slope}, {ops::infinity, 0.0, 0.0}, origin.gradient, false, 0});
  const Array is_found = last.is_accepted | (last.low.value < origin.value - noise);
  const Evaluation lowest{point_at(last.low.step), last.low.value, last.gradient};
  return {either(is_found, lowest, origin), is_found, last.trials};
}

}  // namespace weir::solvers
