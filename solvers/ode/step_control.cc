#include "solvers/ode/step_control.h"

#include <limits>

namespace weir::solvers::ode {
namespace {

/// x^exponent to within 8%, from the bits of x, which are nearly linear in its logarithm. For a
/// small system, pow would take a fifth of the time.
Array rough_power(const Array& x, double exponent) {
  constexpr double bits_of_one = 1023 * 0x1p52;
  return ops::bitcast(
      cast(bits_of_one * (1 - exponent) + exponent * cast(ops::bitcast(x, i64), f64), i64), f64);
}

}  // namespace

Progress attempt_step(Stepper step, const Progress& at, const Array& to, const OdeOptions& options,
                      const char* subject) {
  const Array may_step = at.steps < options.max_steps;
  if (!options.nan_past_max_steps) {
    check(may_step,
          core::cat(subject, " needs more than max_steps = ", options.max_steps,
                    " between two times. ",
                    options.method == OdeMethod::stiff
                        ? "Raise max_steps, unless the solution blows up."
                        : "If the equation is stiff, pass {.method = OdeMethod::stiff}. Otherwise "
                          "raise max_steps, unless the solution blows up.",
                    options.max_step_size ? " A short max_step_size takes more steps too." : ""));
  }
  using Limits = std::numeric_limits<double>;
  const Array shortest = maximum(Limits::epsilon() * abs(at.t), Limits::min());
  const Array size = maximum(at.size, shortest);
  const Array left = to - at.t;
  const Array is_last = ~(abs(left) > size);
  const Array end = where(is_last, to, at.t + copysign(size, left));
  const Array h = end - at.t;  // After rounding, so that the state moves as far as the time does.
  const RatedTrial tried = step(end);
  const Array ratio = where(h == 0, 0, tried.ratio);

  // If no shorter step can avoid a NaN, the solution is NaN, so that a sampler can reject the
  // point.
  Array can_shorten = isfinite(h) & (size > shortest);
  for (const Array& slope : at.slope) can_shorten = can_shorten & all(isfinite(slope));
  const Array failed = ~may_step | (isnan(ratio) & ~can_shorten);
  const Array accepted = (ratio <= 1) & may_step, moves = accepted & (h != 0);
  const Array done = (accepted & is_last) | failed;

  const Array factor = where(isnan(ratio), 0.2, clip(0.87 * rough_power(ratio, -0.2), 0.2, 10));
  const Array proposal = abs(h) * factor;
  return {.y = either(moves, tried.trial.y, at.y),
          .slope = either(moves, tried.trial.slope, at.slope),
          .t = where(accepted, end, at.t),
          // A last step was shortened to end on time, so it must not shrink the next step.
          .size = where(done, maximum(size, proposal), proposal),
          .steps = at.steps + 1,
          .done = done,
          .failed = failed};
}

}  // namespace weir::solvers::ode
