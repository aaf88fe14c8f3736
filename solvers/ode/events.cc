#include "solvers/ode/events.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/trace/compose.h"
#include "solvers/roots/bracket.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/sorting.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::solvers::ode {
namespace {

Leaves signs_of(const Leaves& values) {
  return tree_map([](const Array& value) { return sign(stop_gradient(value)); }, values);
}

}  // namespace

Breaks::Breaks(const Array& times, const Array& direction, DType time_type)
    : direction_(direction), time_type_(time_type) {
  if (times.ndim() > 1)
    core::fail<ShapeError>("the breaks are ", type_of(times), ", not a vector.");
  const Array given = reshape(ops::strong(times, f64), {times.size()});
  check(~isnan(given), "a break is NaN.");
  const Array beyond = (direction * ops::infinity)[newaxis], order = argsort(direction * given);
  edges_ = concatenate({-beyond, given[order], beyond});
  order_ = concatenate({order, ops::constant(0, {i64, {1}})});
}

Array Breaks::first(const Array& start) const {
  return sum(direction_ * edges_[Slice{1}] < direction_ * start);
}

Window Breaks::window(const Array& position) const {
  return window_of(edges_, position, time_type_);
}

/// The margin covers the rounding errors of a test such as fmod(t, period) < width.
Window Breaks::window_of(const Array& edges, const Array& position, DType time_type) {
  const auto margin = [&](const Array& t) {
    return where(isfinite(t), 4 * finfo(time_type).eps * abs(t) + finfo(time_type).smallest_normal,
                 0);
  };
  const Array a = stop_gradient(edges[position]), b = stop_gradient(edges[position + 1]);
  const Array low = minimum(a, b), high = maximum(a, b);
  return {low + margin(low), high - margin(high)};
}

Leaves Breaks::crossed(const Model& model, const Leaves& y, const Array& t,
                       const Array& position) const {
  const Array given = end_of(position), moment = t + (given - stop_gradient(given));
  const Window always{literal(-ops::infinity), literal(ops::infinity)};
  const Leaves watched = at_break_time(model.equation, y, given, model.parameters(always));
  Leaves state = shifted(model.equation, watched, t, moment, model.parameters(window(position)));
  if (model.at_break) state = in_f64(model.at_break(joined(state, {order_[position]})));
  const Window next = window(position + 1);
  return shifted(model.equation, model.consistent(state, moment, next), moment, t,
                 model.parameters(next));
}

EventLog Events::first(const Leaves& y, const Array& t) const {
  const Shape listed{model_.equation.options.listed_events};
  return {signs_of(conditions(y, t)),
          literal(0, i64),
          ops::constant(std::nan(""), {f64, listed}),
          ops::constant(-1, {i64, listed}),
          stop_gradient(t),
          literal(-1, i64),
          literal(0, boolean)};
}

Leaves Events::conditions(const Leaves& y, const Array& t) const {
  Leaves values;
  for (const Model::Event& event : model_.events) {
    const Array value = event.condition(joined(y, {t}))[0];
    if (value.ndim() != 0 || !is_floating(value.dtype())) {
      core::fail<ShapeError>("an event's condition is ", type_of(value),
                             ", not a floating-point scalar that crosses zero.");
    }
    values.push_back(ops::strong(value, f64));
  }
  return values;
}

Array Events::is_armed(const EventLog& log, std::size_t k) const {
  const int direction = model_.events[k].direction;
  return direction == 0 ? log.sides[k] != 0 : log.sides[k] * direction < 0;
}

Array Events::any_crossed(const EventLog& log, const Leaves& values) const {
  Array crossed = literal(0, boolean);
  for (std::size_t k = 0; k < values.size(); ++k)
    crossed = crossed | (is_armed(log, k) & (log.sides[k] * values[k] <= 0));
  return crossed;
}

/// The root of the least of the conditions that have crossed, each signed so that it starts
/// positive. Each trial point takes a step of the method, so it is as accurate as the solution.
Crossing Events::locate(const EventLog& log, const Progress& from, const Array& end,
                        const Leaves& values, const Leaves& parameters) const {
  const auto least_of = [&](const Leaves& now) {
    Array least = literal(ops::infinity);
    for (std::size_t k = 0; k < now.size(); ++k) {
      const Array counts = is_armed(log, k) & (log.sides[k] * values[k] <= 0);
      least = minimum(least, where(counts, log.sides[k] * now[k], ops::infinity));
    }
    return least;
  };
  const auto state_at = [&](const Array& t) {
    return model_.equation.step(from.y, from.slope, from.t, t - from.t, parameters).y;
  };
  using Limits = std::numeric_limits<double>;
  const Array first = maximum(least_of(conditions(from.y, from.t)), Limits::min());
  Array resolution = 4 * Limits::epsilon() * maximum(abs(from.t), abs(end));
  const Bracket last =
      narrowed([&](const Array& t) { return least_of(conditions(state_at(t), t)); },
               {{from.t, first}, {end, least_of(values)}},
               [&](const Array& /*t*/) { return resolution; }, 200);
  const Array t =
      where(last.best().value == 0, last.best().x, where(last.a.value > 0, last.a.x, last.b.x));
  return {either(t == from.t, from.y, state_at(t)), t};
}

std::pair<Progress, EventLog> Events::fire(Progress at, EventLog log, const Array& h,
                                           const Window& window) const {
  const Equation& equation = model_.equation;
  const Leaves parameters = model_.parameters(window);
  const double eps = finfo(equation.precision).eps;
  const Array least = copysign(std::sqrt(eps) * abs(h) + 16 * eps * abs(at.t), h);

  // The nearest event sets the time. A jump in the rate may have kept the located point further
  // from it than rounding would, so the moment lasts long enough to pass it. All events within it
  // fire.
  const Leaves delays = without_derivatives([&] {
    const Leaves now = conditions(at.y, at.t);
    const Leaves ahead =
        conditions(equation.euler_step(at.y, at.t, least, parameters), at.t + least);
    Leaves each;
    for (std::size_t k = 0; k < now.size(); ++k) {
      const Array delay = where(now[k] == 0, 0, now[k] / (now[k] - ahead[k]));
      each.push_back(where(is_armed(log, k) & (delay >= 0), delay, ops::infinity));
    }
    return each;
  });
  const Array leader = argmin(stack(delays));
  const Array lengths = clip(2 * min(stack(delays)), 1, maximum(h / least, 1)),
              moment = lengths * least;
  const auto leading_condition = [&](const Array& t) {
    const Leaves values = conditions(shifted(equation, at.y, at.t, t, parameters), t);
    Array value = values[0];
    for (std::size_t k = 1; k < values.size(); ++k) value = where(leader == k, values[k], value);
    return value;
  };
  const Array time = implicit_scalar_root(leading_condition, at.t);

  const Array repeats = (leader == log.last_index) & (abs(at.t - log.last_time) < 100 * abs(least));
  if (!equation.options.nan_past_max_steps) {
    check(~repeats,
          "an event repeats without end, as the bounces of a ball that comes to rest do. Stop the "
          "solution with another event before that, or let the jump switch to another mode.");
  }
  Leaves y = shifted(equation, at.y, at.t, time, parameters);
  for (std::size_t k = 0; k < model_.events.size(); ++k) {
    const Array happens = (delays[k] <= lengths) | (leader == k);
    const Array is_listed = happens & (ops::positions(log.times.shape()) == log.count);
    log.times = where(is_listed, time, log.times);
    log.indices = where(is_listed, static_cast<std::int64_t>(k), log.indices);
    log.count = log.count + happens;
    if (const FlatFunction& jump = model_.events[k].jump) {
      y = only_if(happens, y, [&](const Leaves& x) { return in_f64(jump(joined(x, {time}))); });
    } else {
      log.has_stopped = log.has_stopped | happens;
    }
  }
  log.last_time = time;
  log.last_index = leader;
  at.failed = at.failed | repeats;
  at.y = y;
  const auto has_jump = [](const Model::Event& event) { return static_cast<bool>(event.jump); };
  if (std::ranges::none_of(model_.events, has_jump)) return {at, log};

  using Restart = std::pair<Progress, Leaves>;
  const auto restart = [&](Restart next) {
    Progress& p = next.first;
    const Leaves later =
        equation.euler_step(model_.consistent(p.y, time, window), time, moment, parameters);
    p.t = at.t + moment;
    p.y = shifted(equation, later, time + moment, p.t, parameters);
    p.slope = without_derivatives([&] { return equation.rate(p.y, p.t, parameters); });
    return Restart(p, signs_of(conditions(p.y, p.t)));
  };
  std::tie(at, log.sides) = only_if(~log.has_stopped, Restart(at, log.sides), restart);
  return {at, log};
}

}  // namespace weir::solvers::ode
