#include "solvers/ode/adaptive.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/trace/compose.h"
#include "weir/manipulation.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

/// A step samples the rate at only a few times, so a long step may miss a pulse. By default the
/// range of the times is therefore covered by at least this many steps.
constexpr std::int64_t default_min_steps = 64;

Leaves stacked_like(const Leaves& y, std::int64_t count) {
  const auto blank = [&](const Array& leaf) {
    core::Type type = type_of(leaf);
    type.shape.insert(0, count);
    return ops::constant(0, type);
  };
  return tree_map(blank, y);
}

/// A vector with an element for each time, shaped to go with the stacked states y.
Array along_times(const Array& each, const Array& y) {
  Shape column = y.shape();
  for (int axis = each.ndim(); axis < y.ndim(); ++axis) column[axis] = 1;
  return ops::reshaped(each, column);
}

}  // namespace

AdaptiveSolver::AdaptiveSolver(const Model& model, const Array& times, const Array& breaks)
    : model_(model),
      events_(model),
      times_(ops::strong(times, f64)),
      direction_(where(times_[-1] < times_[0], literal(-1), literal(1))) {
  const OdeOptions& options = model.equation.options;
  const std::int64_t parts = std::clamp<std::int64_t>(options.max_steps / 4, 1, default_min_steps);
  longest_ = options.max_step_size ? literal(*options.max_step_size)
                                   : stop_gradient(max(times_) - min(times_)) / parts;
  if (breaks.has_value()) breaks_.emplace(breaks, direction_, times.dtype());
  if (breaks_ || !model.events.empty())
    check(~(direction_ * diff(times_) < 0), "with events or breaks, the times must be in order.");
}

Window AdaptiveSolver::window_of(const Course& course) const {
  return breaks_ && course.window ? breaks_->window(*course.window) : Window();
}

/// The root mean square of x, in units of the tolerance at the larger of a and b.
Array AdaptiveSolver::scaled_norm(const Leaves& x, const Leaves& a, const Leaves& b) const {
  const OdeOptions& options = model_.equation.options;
  const double atol = std::max(options.atol, std::numeric_limits<double>::min());
  Array total = literal(0);
  std::int64_t count = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    total = total + sum(square(x[k] / (atol + options.rtol * maximum(abs(a[k]), abs(b[k])))));
    count += x[k].size();
  }
  return sqrt(total / std::max<std::int64_t>(count, 1));
}

/// The first step would change y by about a hundredth of its magnitude.
Course AdaptiveSolver::start(const Leaves& y, Course course, bool keeps_nodes) const {
  const Leaves parameters = model_.parameters(window_of(course));
  const Array t = stop_gradient(times_[0]);
  course.at = without_derivatives([&] {
    const Leaves slope = model_.equation.rate(y, t, parameters);
    const Array state = scaled_norm(y, y, y), speed = scaled_norm(slope, y, y);
    const Array can_guess = (state > 1e-5) & (speed > 1e-5) & isfinite(speed);
    return Progress{{}, slope, t, where(can_guess, 0.01 * state / speed, 1e-6), 0, false, false};
  });
  course.at.y = shifted(model_.equation, y, times_[0], t, parameters);
  course.all_steps = 0;
  if (!model_.events.empty()) course.log = events_.first(y, t);
  if (keeps_nodes) {
    const std::int64_t count = model_.equation.options.max_steps + 1;
    course.kept.emplace(0, Nodes{ops::broadcast(direction_ * ops::infinity, {count}),
                                 stacked_like(y, count), ops::constant(0, {i64, {count}})});
  }
  return course;
}

Progress AdaptiveSolver::attempt(const Course& course, const Array& to,
                                 const Leaves& parameters) const {
  Progress at = course.at;
  at.size = where(longest_ < at.size, longest_, at.size);
  const auto step = [&](const Array& end) {
    const Trial trial = model_.equation.step(at.y, at.slope, at.t, end - at.t, parameters);
    const Array ratio = scaled_norm(trial.error, at.y, trial.y);
    if (!course.log) return RatedTrial{trial, ratio};
    // The rate may jump at an event, and the estimate understates the error of a step across a
    // jump.
    const Leaves values = events_.conditions(trial.y, end);
    Array strict = where(events_.any_crossed(*course.log, values), 100 * ratio, ratio);
    // A step that leaves a condition's domain may have passed its zero on the way.
    for (const Array& value : values) strict = where(isnan(value), value, strict);
    return RatedTrial{trial, strict};
  };
  return attempt_step(step, at, to, model_.equation.options, "the solver");
}

/// One attempt. A rejected step is a segment of length 0.
Course AdaptiveSolver::stepped(const Course& before, const Array& target) const {
  const Window window = window_of(before);
  const Leaves parameters = model_.parameters(window);
  Course course = before;
  Progress& at = course.at;
  at = without_derivatives([&] { return attempt(before, target, parameters); });
  const Array h = at.t - before.at.t;
  Array has_crossed;
  if (before.log && course.log) {
    const Leaves values = without_derivatives([&] { return events_.conditions(at.y, at.t); });
    has_crossed = (h != 0) & events_.any_crossed(*before.log, values);
    const Crossing end = without_derivatives([&] {
      return only_if(has_crossed, Crossing{at.y, at.t}, [&](const Crossing& /*tried*/) {
        return events_.locate(*before.log, before.at, at.t, values, parameters);
      });
    });
    at.y = end.y;
    at.t = end.t;
    const auto side = [&](const Array& value, const Array& old) {
      return where(has_crossed | (h == 0), old, sign(value));
    };
    course.log->sides = tree_map(side, values, before.log->sides);
  }
  at.y = with_derivatives(model_.equation, {before.at.y, at.y, before.at.t, at.t, parameters});
  if (course.log) {
    using Both = std::pair<Progress, EventLog>;
    std::tie(at, *course.log) = only_if(has_crossed, Both(at, *course.log), [&](const Both& now) {
      Both after = events_.fire(now.first, now.second, h, window);
      after.first.done = direction_ * (after.first.t - target) >= 0;
      return after;
    });
  }
  return course;
}

/// A jump that carries a condition past zero is no event.
Course AdaptiveSolver::past_break(Course course) const {
  if (!breaks_ || !course.window) return course;
  Progress& at = course.at;
  const Leaves before = at.y;
  at.y = breaks_->crossed(model_, before, at.t, *course.window);
  course.window = *course.window + 1;
  const Leaves parameters = model_.parameters(window_of(course));
  at.slope = without_derivatives([&] { return model_.equation.rate(at.y, at.t, parameters); });
  at.done = false;
  if (course.log) {
    course.log->sides = without_derivatives([&] {
      return tree_map([](const Array& value) { return sign(value); },
                      events_.conditions(at.y, at.t));
    });
  }
  return course;
}

/// Steps to the time `to`. A break at that very time is left for the next call.
Course AdaptiveSolver::advanced(Course course, const Array& to) const {
  const auto has_ended = [](const Course& c) {
    return c.log ? c.at.failed | c.log->has_stopped : c.at.failed;
  };
  const auto step = [&](Course c) {
    Array target = to, is_break;
    if (breaks_ && c.window) {
      const Array next_break = stop_gradient(breaks_->end_of(*c.window));
      is_break = direction_ * next_break < direction_ * to;
      target = where(is_break, next_break, to);
    }
    // The moment after an event may lie beyond the target.
    if (c.log) target = where(direction_ * (target - c.at.t) < 0, c.at.t, target);
    if (c.kept) {
      auto& [count, nodes] = *c.kept;
      const auto put = [&, &k = count](const Array& all, const Array& x) {
        return update(all, k, x);
      };
      nodes = {put(nodes.times, c.at.t), tree_map(put, nodes.states, c.at.y),
               put(nodes.windows, c.window.value_or(0))};
      count = count + 1;
    }
    c = stepped(c, target);
    if (breaks_) {
      Course lean = c;
      lean.kept.reset();
      lean = only_if(is_break & c.at.done & ~has_ended(c), lean,
                     [&](const Course& now) { return past_break(now); });
      lean.kept = c.kept;
      c = lean;
    }
    c.at.done = c.at.done | has_ended(c);
    return c;
  };
  course.at.steps = 0;
  course.at.done = has_ended(course);
  course = repeat_while([](const Course& c) { return ~c.at.done; }, step, course,
                        {.max_steps = model_.equation.options.max_steps + 1});
  course.all_steps = course.all_steps + course.at.steps;
  return course;
}

Trajectory AdaptiveSolver::solve(const Leaves& y0, bool keeps_nodes) const {
  Course first;
  if (breaks_) first.window = breaks_->first(times_[0]);
  const Leaves initial = model_.consistent(y0, times_[0], window_of(first));
  first = start(initial, first, keeps_nodes);

  // At an event that stops the solution, the state has been shifted to the event's time already.
  const auto state_at = [&](const Course& c, const Array& t) {
    const Array moment = c.at.t + (t - stop_gradient(t));
    const Leaves y =
        shifted(model_.equation, c.at.y, c.at.t, moment, model_.parameters(window_of(c)));
    return c.log ? either(c.log->has_stopped, c.at.y, y) : y;
  };
  struct Output {
    Leaves y;
    Array has_failed, is_reached;
  };
  const auto interval = [&](const Course& before, const Array& to) {
    const Course c = advanced(before, stop_gradient(to));
    return std::pair(c, Output{state_at(c, to), c.at.failed, ~(direction_ * (c.at.t - to) < 0)});
  };
  const auto [last, outputs] = weir::scan(for_caller(interval), first, times_[Slice{1}]);

  // A failure is a NaN that depends on the start and the parameters, so that its derivatives are
  // NaN too. The loops hold no NaN, so the states before a failure keep their derivatives.
  const Leaves slope =
      model_.equation.rate(initial, times_[0], model_.parameters(window_of(first)));
  Trajectory trajectory{{}, state_at(last, times_[-1]), times_[-1], last};
  for (std::size_t k = 0; k < y0.size(); ++k) {
    const Array lost = std::nan("") * (initial[k] + slope[k]);
    Array y = outputs.y[k];
    if (last.log) y = where(along_times(outputs.is_reached, y), y, std::nan(""));
    y = where(along_times(outputs.has_failed, y), lost, y);
    trajectory.states.push_back(concatenate({initial[k][newaxis], y}));
    trajectory.end[k] = where(last.at.failed, lost, trajectory.end[k]);
  }
  if (last.log) trajectory.end_time = where(last.log->has_stopped, last.log->last_time, times_[-1]);
  trajectory.end_time = where(last.at.failed, std::nan(""), trajectory.end_time);
  return trajectory;
}

}  // namespace weir::solvers::ode
