// Explicit Runge-Kutta methods, as a scan over the times with a loop of steps between each two.
#include <algorithm>
#include <functional>
#include <vector>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "ops/transforms.h"
#include "weir/control.h"
#include "weir/custom.h"
#include "weir/indexing.h"
#include "weir/loops.h"
#include "weir/manipulation.h"
#include "weir/random.h"
#include "weir/reduce.h"
#include "weir/solvers.h"
#include "weir/tree.h"

namespace weir::detail {
namespace {

using ops::joined;
using ops::slice;
using Weights = std::vector<double>;
using Slopes = std::vector<Leaves>;

/// A row for each stage after the first. The weights of a row add up to its place in the step.
const std::vector<Weights>& rk4_stages() {
  static const std::vector<Weights> stages = {{0.5}, {0, 0.5}, {0, 0, 1}};
  return stages;
}

/// The last stage is at the solution, and so is the first of the next step.
const std::vector<Weights>& dormand_prince_stages() {
  static const std::vector<Weights> stages = {
      {1. / 5},
      {3. / 40, 9. / 40},
      {44. / 45, -56. / 15, 32. / 9},
      {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
      {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
      {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}};
  return stages;
}

/// h times the weighted sum of the slopes.
Leaves increment(const Array& h, const Weights& weights, const Slopes& slopes) {
  Leaves total(slopes[0].size());
  for (std::size_t k = 0; k < total.size(); ++k) {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] == 0) continue;
      const Array term =
          ops::map(core::Fn::multiply,
                   {ops::constant(weights[i], {slopes[i][k].dtype(), {}}), slopes[i][k]});
      total[k] = total[k].has_value() ? total[k] + term : term;
    }
    total[k] = ops::cast(h, total[k].dtype()) * total[k];
  }
  return total;
}

Leaves plus(const Leaves& a, const Leaves& b) { return tree_map(std::plus<>(), a, b); }

/// The right-hand side, as a function of the state's leaves and the time.
using Rate = std::function<Leaves(const Leaves&, const Array&)>;

Slopes stages(const Rate& rate, const std::vector<Weights>& rows, const Leaves& y,
              const Leaves& first, const Array& t, const Array& h) {
  Slopes slopes{first};
  for (const Weights& row : rows) {
    double place = 0;
    for (const double weight : row) place += weight;
    slopes.push_back(rate(plus(y, increment(h, row, slopes)), t + place * h));
  }
  return slopes;
}

Leaves held_fixed(const Leaves& x) {
  return tree_map([](const Array& leaf) { return stop_gradient(leaf); }, x);
}

/// The root mean square of x, in units of the tolerance at the larger of a and b.
Array scaled_norm(const Leaves& x, const Leaves& a, const Leaves& b, double rtol, double atol) {
  Array total = 0.0;
  std::int64_t count = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    const Array tolerance = atol + rtol * maximum(abs(a[k]), abs(b[k]));
    total = total + ops::cast(sum(square(ops::map(core::Fn::over, {x[k], tolerance}))), f64);
    count += x[k].size();
  }
  return sqrt(total / std::max<std::int64_t>(count, 1));
}

/// Steps that suit a solution need not suit its derivatives: at a steady state any step has no
/// error. So if it is differentiated, a *probe* goes along. That is a perturbation of the state,
/// which follows the linearised equation and whose error counts too.
class Integrator {
 public:
  Integrator(const FlatFunction& rate, const Leaves& y0, const Array& t0, const OdeOptions& options)
      : probes_(is_differentiated() && options.method == OdeMethod::dormand_prince),
        rate_(ops::trace_function(rate, joined(y0, {t0}), {.forward = probes_ ? 1 : 0})),
        count_(y0.size()),
        options_(options) {}

  Leaves fixed_steps(const Leaves& y0, const Array& from, const Array& to) const {
    const Array h = (to - from) / options_.substeps;
    const auto step = [&](const Array& i, const Leaves& y) {
      const core::CallerScope scope(caller_);
      const Array t = from + ops::cast(i, h.dtype()) * h;
      return plus(y, increment(h, {1. / 6, 1. / 3, 1. / 3, 1. / 6},
                               stages(rate(), rk4_stages(), y, rate()(y, t), t, h)));
    };
    return options_.substeps == 1 ? step(0, y0) : fori_loop(0, options_.substeps, step, y0);
  }

  struct Adaptive {
    Leaves y, slope;  ///< Each is followed by the probe's, if there is one.
    Array t;
    Array size;  ///< Of the next step to try.
  };

  /// The first step would move y by about a hundredth of its size.
  Adaptive start(const Leaves& y, const Array& t) const {
    const Leaves first = rate()(y, t);
    const Array state = scaled_norm(y, y, y, options_.rtol, options_.atol);
    const Array speed = scaled_norm(first, y, y, options_.rtol, options_.atol);
    const Array size = stop_gradient(
        ops::cast(where((state < 1e-5) | (speed < 1e-5), 1e-6, 0.01 * state / speed), t.dtype()));
    if (!probes_) return {y, first, t, size};
    Leaves both = y;
    for (std::size_t k = 0; k < count_; ++k)
      both.push_back(random::normal(random::key(k), y[k].shape(), y[k].dtype()));
    return {both, joined(first, slice(trial_rate()(both, t), count_)), t, size};
  }

  /// The last step is cut short to end on `to`, and is the one whose length has a derivative.
  Adaptive adaptive_steps(const Adaptive& first, const Array& to) const {
    struct State {
      Adaptive at;
      Array steps, done;
    };
    const auto attempt = [&](const State& state) {
      const core::CallerScope scope(caller_);
      const Array may_step = state.steps < options_.max_steps;
      if (!options_.nan_past_max_steps) {
        check(may_step, core::cat("it needs more than max_steps = ", options_.max_steps,
                                  " between two times. The equation may be stiff, or blow up."));
      }
      const auto& [y, slope, t, size] = state.at;
      const Array left = to - t;
      const Array is_last = ~(abs(left) > size);
      Array h = where(is_last, left, sign(left) * size);
      if (options_.nan_past_max_steps) h = where(may_step, h, std::nan(""));
      const Trial trial =
          tried(held_fixed(y), held_fixed(slope), stop_gradient(t), stop_gradient(h));
      const Array factor =
          where(isnan(trial.error), 0.2, clip(0.9 * pow(trial.error, -0.2), 0.2, 10));
      const Array proposal = stop_gradient(abs(h) * ops::cast(factor, h.dtype()));
      // A NaN that no shorter step avoids is the answer, so that a sampler can reject the point.
      const Leaves own = slice(slope, 0, count_);
      const Array hopeless =
          isnan(trial.error) & ((t + 0.2 * h == t) | isnan(h + weir::vdot(own, own)));
      const Array accepted = (trial.error <= 1) | hopeless;
      const Array done = (accepted & is_last) | hopeless;
      Adaptive next = after(state.at, trial, accepted, h);
      next.t = where(done, to, where(accepted, t + h, t));
      next.size = where(done, maximum(size, proposal), proposal);
      return State{next, state.steps + 1, done};
    };
    const auto unfinished = [&](const State& state) {
      return logical_not({state.done, caller_.site});
    };
    return weir::while_loop(unfinished, attempt, State{first, 0, false},
                            {.max_steps = options_.max_steps + 1})
        .at;
  }

 private:
  struct Trial {
    Leaves y, slope;
    Array error;
  };

  Leaves checked(Leaves slopes, const Leaves& y) const {
    for (std::size_t k = 0; k < std::min(slopes.size(), y.size()); ++k) {
      if (rate_.weak[k])
        slopes[k] = ops::broadcast(ops::cast(slopes[k], y[k].dtype()), y[k].shape());
    }
    return ops::matching(std::move(slopes), y, "rate");
  }

  Rate rate() const {
    return [this](const Leaves& y, const Array& t) {
      return checked(ops::call_program(*rate_.program, rate_.inputs(joined(y, {t}))), y);
    };
  }

  /// That of the state and the probe, with no derivatives.
  Rate trial_rate() const {
    return [this](const Leaves& both, const Array& t) {
      const Leaves y = slice(both, 0, count_);
      const Leaves all = ops::push_forward(*rate_.program, held_fixed(rate_.inputs(joined(y, {t}))),
                                           slice(both, count_));
      Leaves slopes = checked(slice(all, 0, count_), y);
      for (std::size_t k = 0; k < count_ && probes_; ++k) {
        const Array slope = ops::broadcast(
            ops::cast(ops::or_zeros(all[count_ + k], ops::type_of(y[k])), y[k].dtype()),
            y[k].shape());
        slopes.push_back(where(isfinite(slope), slope, 0));
      }
      return slopes;
    };
  }

  Trial tried(const Leaves& y, const Leaves& slope, const Array& t, const Array& h) const {
    const Slopes slopes = stages(trial_rate(), dormand_prince_stages(), y, slope, t, h);
    const Leaves next = plus(y, increment(h, dormand_prince_stages().back(), slopes));
    const Leaves errors = increment(
        h, {71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40},
        slopes);
    const Array error =
        scaled_norm(slice(errors, 0, count_), y, next, options_.rtol, options_.atol);
    if (!probes_) return {next, slopes.back(), error};
    // The probe starts with a size of 1, so its tolerances are the same.
    const double tolerance = std::max(options_.rtol, options_.atol);
    const Array probe = scaled_norm(slice(errors, count_), slice(y, count_), slice(next, count_),
                                    tolerance, tolerance);
    return {next, slopes.back(), where(isfinite(probe), maximum(error, probe), error)};
  }

  /// For its derivatives, a step is taken again, with a length of 0 if it is rejected. So they
  /// never see a trial that has gone astray.
  Adaptive after(Adaptive at, const Trial& trial, const Array& accepted, const Array& h) const {
    const Leaves y = slice(at.y, 0, count_);
    const Leaves slope = slice(at.slope, 0, count_);
    const auto kept = [&](const Array& a, const Array& b) { return where(accepted, a, b); };
    at.y = tree_map(kept, trial.y, at.y);
    at.slope = tree_map(kept, trial.slope, at.slope);
    if (!probes_) return at;
    const Array taken = where(accepted, h, 0);
    const Slopes slopes = stages(rate(), dormand_prince_stages(), y, slope, at.t, taken);
    at.y = joined(plus(y, increment(taken, dormand_prince_stages().back(), slopes)),
                  slice(at.y, count_));
    at.slope = joined(slopes.back(), slice(at.slope, count_));
    return at;
  }

  bool probes_;
  ops::Function rate_;
  std::size_t count_;
  OdeOptions options_;
  core::Caller caller_ = core::current_caller();
};

void check_arguments(const Leaves& y0, const Array& times, const OdeOptions& options) {
  if (times.ndim() != 1 || times.size() == 0) {
    core::fail<ShapeError>("the times are ", ops::type_of(times),
                           ", not a vector that starts with that of y0.");
  }
  for (const Array& leaf : y0) {
    if (!is_floating(leaf.dtype()))
      core::fail<TypeError>("the state holds ", ops::type_of(leaf),
                            ". Convert it to a float with astype.");
  }
  if (std::min(options.substeps, options.max_steps) < 1 ||
      std::max(options.substeps, options.max_steps) > max_elements / 2) {
    core::fail<ValueError>("substeps and max_steps are from 1 to 2^51.");
  }
  if (!(options.rtol >= 0 && options.atol >= 0 && options.rtol + options.atol > 0)) {
    core::fail<ValueError>("rtol and atol cannot be negative, or both 0.");
  }
}

}  // namespace

Leaves odeint(const FlatFunction& rate, const Leaves& y0, const Array& times,
              const OdeOptions& options, Site site) {
  return ops::call_for_leaves({"odeint", site}, [&] {
    check_arguments(y0, times, options);
    const Leaves start = tree_map(ops::widened, y0);
    const Array t = is_floating(times.dtype()) ? ops::widened(times) : ops::cast(times, f64);
    const Integrator integrator(rate, start, t[0], options);
    const core::Caller caller = core::current_caller();
    const Array ends = t[Slice{1}];
    Leaves later;
    if (options.method == OdeMethod::rk4) {
      const auto interval = [&](const Leaves& y, const std::pair<Array, Array>& span) {
        const core::CallerScope scope(caller);
        const Leaves next = integrator.fixed_steps(y, span.first, span.second);
        return std::pair(next, next);
      };
      later = weir::scan(interval, start, std::pair(t[Slice{none, -1}], ends)).second;
    } else {
      const auto interval = [&](const Integrator::Adaptive& at, const Array& to) {
        const core::CallerScope scope(caller);
        const Integrator::Adaptive next = integrator.adaptive_steps(at, to);
        return std::pair(next, slice(next.y, 0, start.size()));
      };
      later = weir::scan(interval, integrator.start(start, t[0]), ends).second;
    }
    return tree_map(
        [](const Array& y, const Array& rest) {
          return concatenate({ops::with_weakness(y, false)[newaxis], ops::cast(rest, y.dtype())});
        },
        y0, later);
  });
}

}  // namespace weir::detail
