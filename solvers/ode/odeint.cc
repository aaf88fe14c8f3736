// odeint is a scan over the times, with a loop of Runge-Kutta steps between consecutive times.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/base/caller.h"
#include "ops/complex/parts.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/transforms.h"
#include "solvers/ode/ode_derivatives.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"
#include "weir/loops.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/solvers.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::ops::ode {
namespace {

/// A step samples the rate at only six times, so a long step may miss a pulse. By default the range
/// of the times is therefore covered by at least this many steps.
constexpr std::int64_t default_min_steps = 64;

/// Traces the user's rate, and checks that its result has the types of the state.
Function trace_rate(const detail::FlatFunction& rate, const Leaves& y0, const Array& t0) {
  const core::Caller caller = core::current_caller();
  const auto checked = [&](const Leaves& arguments) {
    Leaves slopes = rate(arguments);
    const core::CallerScope scope(caller);
    for (std::size_t k = 0; k < std::min(slopes.size(), y0.size()); ++k) {
      if (is_weak(slopes[k])) slopes[k] = broadcast(cast(slopes[k], y0[k].dtype()), y0[k].shape());
    }
    return matching(std::move(slopes), y0, "rate");
  };
  return trace_function(checked, joined(y0, {t0}));
}

/// The state at each time after the first, by equal steps.
Leaves solve_with_rk4(const Function& traced, const Leaves& y0, const Array& times,
                      std::int64_t substeps) {
  const core::Caller caller = core::current_caller();
  const Rate rate = [&](const Leaves& y, const Array& t) {
    return call_program(*traced.program, traced.inputs(joined(y, {t})));
  };
  const auto interval = [&](const Leaves& start, const std::pair<Array, Array>& ends) {
    const core::CallerScope scope(caller);
    const Array h = (ends.second - ends.first) / substeps;
    const auto step = [&](const Array& i, const Leaves& y) {
      const core::CallerScope step_scope(caller);
      return rk4_step(rate, y, ends.first + cast(i, h.dtype()) * h, h);
    };
    const Leaves next = substeps == 1 ? step(0, start) : fori_loop(0, substeps, step, start);
    return std::pair(next, next);
  };
  return weir::scan(interval, y0, std::pair(times[Slice{none, -1}], times[Slice{1}])).second;
}

Leaves in_f64(const Leaves& x) {
  return tree_map([](const Array& leaf) { return cast(leaf, f64); }, x);
}

/// The equation for a traced rate. The rate is called with the types of `arguments`, and the
/// equation's parameters are the rate's captures.
Equation equation_of(const Function& traced, const Leaves& arguments, const OdeOptions& options) {
  const auto rate = [program = traced.program, types = types_of(arguments)](
                        const Leaves& y, const Array& t, const Leaves& parameters) {
    Leaves inputs = joined(y, {t});
    for (std::size_t k = 0; k < inputs.size(); ++k) inputs[k] = cast(inputs[k], types[k].dtype);
    return in_f64(call_program(*program, joined(inputs, parameters)));
  };
  const auto is_f32 = [](const Array& leaf) { return leaf.dtype() == f32; };
  return {rate, options, std::any_of(arguments.begin(), arguments.end(), is_f32) ? f32 : f64};
}

/// Dormand and Prince's method, with steps that adapt to the error in the solution.
class AdaptiveSolver {
 public:
  AdaptiveSolver(const Function& traced, const Leaves& y0, const Array& times,
                 const OdeOptions& options)
      : equation_(equation_of(traced, joined(y0, {times[0]}), options)),
        parameters_(traced.captures),
        y0_(in_f64(y0)),
        times_(cast(times, f64)) {
    const std::int64_t parts =
        std::clamp<std::int64_t>(options.max_steps / 4, 1, default_min_steps);
    longest_ = options.max_step_size ? Array(*options.max_step_size)
                                     : stop_gradient(max(times_) - min(times_)) / parts;
  }

  /// The state at each time after the first.
  Leaves solve() const {
    const auto interval = [&](const Progress& at, const std::pair<Array, Array>& ends) {
      const core::CallerScope scope(caller_);
      const Progress next = advance(at, ends.first, ends.second);
      return std::pair(next, std::pair(next.y, next.failed));
    };
    const auto [states, failed] =
        weir::scan(interval, start(), std::pair(times_[Slice{none, -1}], times_[Slice{1}])).second;
    // A failure is a NaN that depends on the start and the parameters, so that its derivatives are
    // NaN too. The loops hold no NaN, so the states before a failure keep their derivatives.
    const auto marked = [&, &has_failed = failed](const Array& y, const Array& y0,
                                                  const Array& slope) {
      Shape column = y.shape();
      for (int axis = 1; axis < y.ndim(); ++axis) column[axis] = 1;
      return where(reshaped(has_failed, column), std::nan("") * (y0 + slope), y);
    };
    return tree_map(marked, states, y0_, equation_.rate(y0_, times_[0], parameters_));
  }

 private:
  /// The root mean square of x, in units of the tolerance at the larger of a and b.
  Array scaled_norm(const Leaves& x, const Leaves& a, const Leaves& b) const {
    const double atol = std::max(equation_.options.atol, std::numeric_limits<double>::min());
    Array total = constant(0, {f64, {}});
    std::int64_t count = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      const Array tolerance = atol + equation_.options.rtol * maximum(abs(a[k]), abs(b[k]));
      total = total + sum(square(x[k] / tolerance));
      count += x[k].size();
    }
    return sqrt(total / std::max<std::int64_t>(count, 1));
  }

  /// The initial state. Its step size would change y by about a hundredth of its magnitude.
  Progress start() const {
    const Leaves y = held_fixed(y0_);
    const Array t = stop_gradient(times_[0]);
    const Leaves slope = equation_.rate(y, t, held_fixed(parameters_));
    const Array state = scaled_norm(y, y, y);
    const Array speed = scaled_norm(slope, y, y);
    const Array can_guess = (state > 1e-5) & (speed > 1e-5) & isfinite(speed);
    return {y0_, slope, t, where(can_guess, 0.01 * state / speed, 1e-6), 0, false, false};
  }

  /// Attempts one step, with all derivatives stopped.
  Progress attempt(Progress at, const Array& to) const {
    at = detail::rebuild(at, held_fixed(tree_leaves(at)));
    at.size = where(longest_ < at.size, longest_, at.size);
    const Leaves parameters = held_fixed(parameters_);
    const auto error_ratio = [&](const Trial& trial, const Array& h) {
      const Array ratio = scaled_norm(trial.error, at.y, trial.y);
      return in_reverse_mode_ ? maximum(ratio, instability(equation_, parameters, at.y, at.t, h))
                              : ratio;
    };
    return attempt_step(equation_.given(parameters), at, stop_gradient(to), error_ratio,
                        equation_.options, "the solver");
  }

  /// Steps from one time to the next. Only those two times are differentiated. The times of the
  /// steps between them are held fixed. A rejected step is a segment of length 0.
  Progress advance(Progress first, const Array& from, const Array& to) const {
    const auto unfinished = [&](const Progress& at) {
      return logical_not({at.done, caller_.site});
    };
    const auto step = [&](const Progress& at) {
      const core::CallerScope scope(caller_);
      Progress next = attempt(at, to);
      const Array t0 = where(at.steps == 0, from, stop_gradient(at.t));
      const Array t1 = where(next.done & ~next.failed, to, next.t);
      next.y = with_derivatives(equation_, {at.y, next.y, t0, t1, parameters_});
      return next;
    };
    first.steps = 0;
    first.done = first.failed;
    return weir::while_loop(unfinished, step, first,
                            {.max_steps = equation_.options.max_steps + 1});
  }

  Equation equation_;
  Leaves parameters_;
  Leaves y0_;
  Array times_;
  Array longest_;
  bool in_reverse_mode_ = Trace::active().pending().forward > 0 &&
                          Trace::active().pending().transposed > 0;
  core::Caller caller_ = core::current_caller();
};

/// Refuses a solution that rounding to its type would take outside the tolerance.
void check_representable(const Array& y, DType dtype, const OdeOptions& options) {
  const double rounding = finfo(dtype).eps / 2;
  if (options.rtol >= rounding) return;
  check(
      ~((rounding - options.rtol) * abs(y) > options.atol),
      core::cat("the tolerance is finer than the precision of ", dtype, ". Raise rtol to at least ",
                finfo(dtype).eps, dtype == f64 ? "." : ", or convert the state to f64."));
}

void check_arguments(const Leaves& y0, const Array& times, const OdeOptions& options) {
  if (times.ndim() != 1 || times.size() == 0) {
    core::fail<ShapeError>("the times are ", type_of(times),
                           ", not a vector that starts with that of y0.");
  }
  for (const Array& leaf : y0) {
    if (!is_floating(leaf.dtype()))
      core::fail<TypeError>("the state holds ", type_of(leaf),
                            ". Convert it to a float with astype.");
  }
  if (std::min(options.substeps, options.max_steps) < 1 ||
      std::max(options.substeps, options.max_steps) > max_elements / 2) {
    core::fail<ValueError>("substeps and max_steps are from 1 to 2^51.");
  }
  if (!(options.rtol >= 0 && options.atol >= 0 && options.rtol + options.atol > 0)) {
    core::fail<ValueError>("rtol and atol cannot be negative, or both 0.");
  }
  if (!(options.max_step_size.value_or(1) > 0))
    core::fail<ValueError>("max_step_size must be positive.");
}

Leaves solution(const detail::FlatFunction& rate, const Leaves& y0, const Array& times,
                const OdeOptions& options) {
  if (const RealLeaves real(y0); real.has_complex())
    return real.joined(solution(real.on_parts(rate), real.split(y0), times, options));
  check_arguments(y0, times, options);
  const Leaves start = tree_map(widened, y0);
  const Array t = is_floating(times.dtype()) ? widened(times) : cast(times, f64);
  const Function traced = trace_rate(rate, start, t[0]);
  const bool adapts = options.method == OdeMethod::dormand_prince;
  Leaves states = adapts ? AdaptiveSolver(traced, start, t, options).solve()
                         : solve_with_rk4(traced, start, t, options.substeps);
  for (std::size_t k = 0; k < states.size(); ++k) {
    if (adapts) check_representable(states[k], start[k].dtype(), options);
    states[k] = concatenate({with_weakness(y0[k], false)[newaxis], cast(states[k], y0[k].dtype())});
  }
  return states;
}

}  // namespace
}  // namespace weir::ops::ode

namespace weir::detail {

Leaves odeint(const FlatFunction& rate, const Leaves& y0, const Array& times,
              const OdeOptions& options, Site site) {
  return ops::call_for_leaves({"odeint", site},
                              [&] { return ops::ode::solution(rate, y0, times, options); });
}

}  // namespace weir::detail
