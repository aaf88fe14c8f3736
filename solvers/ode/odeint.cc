// The entry points for differential equations.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "ops/trace/compose.h"
#include "solvers/ode/adaptive.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::solvers::ode {
namespace {

/// Checks the arguments, and returns the times in the type that the user's functions get them in.
Array checked_times(const Array& times, const OdeOptions& options) {
  if (times.ndim() != 1 || times.size() == 0) {
    core::fail<ShapeError>("the times are ", type_of(times),
                           ", not a vector that starts with that of y0.");
  }
  if (std::min(options.substeps, options.max_steps) < 1 ||
      std::max(options.substeps, options.max_steps) > max_elements / 2) {
    core::fail<ValueError>("substeps and max_steps are from 1 to 2^51.");
  }
  if (!(options.rtol >= 0 && options.atol >= 0 && options.rtol + options.atol > 0))
    core::fail<ValueError>("rtol and atol cannot be negative, or both 0.");
  if (!(options.max_step_size.value_or(1) > 0))
    core::fail<ValueError>("max_step_size must be positive.");
  if (options.listed_events < 0) core::fail<ValueError>("listed_events cannot be negative.");
  return is_floating(times.dtype()) ? ops::widened(times) : ops::strong(times, f64);
}

Leaves solve_with_rk4(const FlatFunction& given, const Leaves& y0, const Array& times,
                      std::int64_t substeps) {
  const StateTypes state(y0);
  const FlatFunction traced = state.traced(given, times[0], "rate");
  const Rate rate = [&](const Leaves& y, const Array& t) { return traced(joined(y, {t})); };
  const auto interval = [&](const Leaves& start, const std::pair<Array, Array>& ends) {
    const Array h = (ends.second - ends.first) / substeps;
    const auto step = [&](const Array& i, const Leaves& y) {
      return rk4_step(rate, y, ends.first + cast(i, h.dtype()) * h, h);
    };
    const Leaves next =
        substeps == 1 ? step(0, start) : fori_loop(0, substeps, for_caller(step), start);
    return std::pair(next, next);
  };
  const Leaves first = state.parts(y0);
  const Leaves later =
      weir::scan(for_caller(interval), first, std::pair(times[Slice{none, -1}], times[Slice{1}]))
          .second;
  return state.result(tree_map(
      [](const Array& y, const Array& rest) {
        return concatenate({y[newaxis], rest});
      },
      first, later));
}

/// The user's arrays. Refuses a solution that rounding to its type would take outside the
/// tolerance.
Leaves checked_result(const StateTypes& state, const Leaves& y, const OdeOptions& options) {
  for (std::size_t k = 0; k < y.size(); ++k) {
    const DType dtype = state.types()[k].dtype;
    const double rounding = finfo(dtype).eps / 2;
    if (options.rtol >= rounding) continue;
    check(~((rounding - options.rtol) * abs(y[k]) > options.atol),
          core::cat("the tolerance is finer than the precision of ", dtype,
                    ". Raise rtol to at least ", finfo(dtype).eps,
                    dtype == f64 ? "." : ", or convert the state to f64."));
  }
  return state.result(y);
}

OdeResult<Leaves> solve_adaptively(const detail::FlatOde& system, const Leaves& y0,
                                   const Array& times, const OdeOptions& options) {
  const StateTypes state(y0);
  const Model model(system, state, times[0], options);
  const Trajectory path =
      AdaptiveSolver(model, times, system.breaks).solve(in_f64(state.parts(y0)), false);
  const EventLog log = path.last.log ? *path.last.log : Events(model).first({}, times[0]);
  return {checked_result(state, path.states, options),
          state.result(path.end),
          cast(path.end_time, times.dtype()),
          log.count,
          cast(log.times, times.dtype()),
          log.indices,
          path.last.all_steps};
}

/// The arrays of a dense solution.
struct KeptSteps {
  Nodes nodes;
  Array start, end, direction;
  std::optional<Array> edges;
  Leaves captures;
};

/// The state at one time, by a step from the last node before it. That step is shorter than the one
/// that was accepted there.
Leaves state_between_nodes(const Equation& equation, const KeptSteps& kept, const Array& given,
                           DType time_type) {
  const Array is_inside =
      (kept.direction * (given - kept.start) >= 0) & (kept.direction * (given - kept.end) <= 0);
  const Array time = where(is_inside, given, kept.start), t = stop_gradient(time);
  const Array k =
      maximum(searchsorted(kept.direction * kept.nodes.times, kept.direction * t) - 1, 0);
  const Window window =
      kept.edges ? Breaks::window_of(*kept.edges, kept.nodes.windows[k], time_type) : Window();
  Segment s{tree_map([&](const Array& all) { return all[k]; }, kept.nodes.states),
            {},
            kept.nodes.times[k],
            t,
            joined(window, kept.captures)};
  s.y1 = without_derivatives([&] {
    return either(t == s.t0, s.y0, equation.step_from(s.y0, s.t0, t - s.t0, s.parameters).y);
  });
  const Leaves y = shifted(equation, with_derivatives(equation, s), t, time, s.parameters);
  return tree_map([&](const Array& x) { return where(is_inside, x, std::nan("")); }, y);
}

}  // namespace
}  // namespace weir::solvers::ode

namespace weir::detail {

using namespace solvers::ode;

Leaves odeint(const FlatFunction& rate, const Leaves& y0, const Array& times,
              const OdeOptions& options, Site site) {
  return ops::call_for_leaves({"odeint", site}, [&] {
    const Array t = checked_times(times, options);
    return options.method == OdeMethod::rk4 ? solve_with_rk4(rate, y0, t, options.substeps)
                                            : solve_adaptively({rate}, y0, t, options).y;
  });
}

Leaves solve_ivp(const FlatOde& system, const Leaves& y0, const Array& times,
                 const OdeOptions& options, Site site) {
  return ops::call_for_leaves({"solve_ivp", site}, [&] {
    return flatten(solve_adaptively(system, y0, checked_times(times, options), options));
  });
}

FlatSolution dense_solution(const FlatOde& system, const Leaves& y0, const Array& start,
                            const Array& end, const OdeOptions& options, Site site) {
  static std::atomic<std::uint64_t> solutions = 0;
  FlatSolution solution{{}, nullptr, ++solutions};
  solution.arrays = ops::call_for_leaves({"dense_solution", site}, [&] {
    const Array times = checked_times(stack({start, end}), options);
    const StateTypes state(y0);
    const Model model(system, state, times[0], options);
    const AdaptiveSolver solver(model, times, system.breaks);
    const Trajectory path = solver.solve(in_f64(state.parts(y0)), true);
    const KeptSteps kept{path.last.kept.value().second,
                         ops::cast(times[0], f64),
                         path.end_time,
                         solver.direction(),
                         solver.breaks() ? std::optional(solver.breaks()->edges()) : std::nullopt,
                         model.captures};
    const auto evaluate = [state, equation = model.equation, layout = rebuild(kept, {}),
                           time_type = times.dtype()](const Leaves& arrays, const Operand& at) {
      return ops::call_for_leaves({"dense_solution", at.site()}, [&] {
        const auto at_one = [&](const Leaves& t) {
          return state_between_nodes(equation, rebuild(layout, arrays), t[0], time_type);
        };
        Leaves y =
            ops::for_batch(solvers::for_caller(at_one),
                           {reshape(ops::strong(*at, f64), {at->size()})}, {true}, at->size());
        for (Array& leaf : y) {
          Shape shape = at->shape();
          for (int axis = 1; axis < leaf.ndim(); ++axis) shape.push_back(leaf.shape()[axis]);
          leaf = ops::reshaped(leaf, shape);
        }
        return checked_result(state, y, equation.options);
      });
    };
    solution.evaluate =
        std::make_shared<const std::function<Leaves(const Leaves&, const Operand&)>>(evaluate);
    return flatten(kept);
  });
  return solution;
}

}  // namespace weir::detail
