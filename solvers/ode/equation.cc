#include "solvers/ode/equation.h"

#include <cmath>
#include <limits>

#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

Leaves first_half(const Leaves& x) { return slice(x, 0, x.size() / 2); }
Leaves second_half(const Leaves& x) { return slice(x, x.size() / 2); }

/// Applies f(states, parameters) to states and parameters that are each followed by their tangents.
/// Each list of arrays in its result is followed by its tangents too.
template <class F>
std::vector<Leaves> with_their_tangents(const F& f, const std::vector<Leaves>& states,
                                        const Leaves& both, const Varied& varied) {
  const Leaves parameters = slice(both, 0, both.size() - varied.positions().size());
  std::vector<Leaves> arguments, results;
  Leaves tangents;
  for (const Leaves& state : states) {
    arguments.push_back(first_half(state));
    tangents = joined(tangents, second_half(state));
  }
  const auto of_inputs = [&, count = tangents.size()](const Leaves& inputs) {
    results =
        f(detail::rebuild(arguments, inputs), varied.put_into(parameters, slice(inputs, count)));
    return detail::flatten(results);
  };
  const Leaves all =
      with_tangents(of_inputs, joined(detail::flatten(arguments), varied.of(parameters)),
                    ops::seeded(joined(tangents, slice(both, parameters.size()))));
  const std::vector<Leaves> derivatives = detail::rebuild(results, ops::settled(second_half(all)));
  results = detail::rebuild(results, all);
  for (std::size_t k = 0; k < results.size(); ++k) results[k] = joined(results[k], derivatives[k]);
  return results;
}

}  // namespace

Leaves Equation::euler_step(const Leaves& y, const Array& t, const Array& h,
                            const Leaves& parameters) const {
  const Leaves change = combination(Leaves{h}, {rate(y, t, parameters)});
  return tree_map(std::plus<>(), y, solve ? solve(y, change, t, h, parameters) : change);
}

Varied::Varied(const Leaves& tangents) {
  for (std::size_t k = 0; k < tangents.size(); ++k) {
    if (tangents[k].has_value()) positions_.push_back(k);
  }
}

Leaves Varied::of(const Leaves& parameters) const {
  Leaves chosen;
  for (const std::size_t k : positions_) chosen.push_back(parameters[k]);
  return chosen;
}

Leaves Varied::put_into(Leaves parameters, const Leaves& values) const {
  for (std::size_t i = 0; i < positions_.size(); ++i) parameters[positions_[i]] = values[i];
  return parameters;
}

Equation linearised(const Equation& equation, const Varied& varied) {
  using States = std::vector<Leaves>;
  Equation linear{{}, {}, {}, {}, {}, equation.options, equation.precision};
  linear.rate = [=](const Leaves& y, const Array& t, const Leaves& both) {
    const auto f = [&](const States& x, const Leaves& p) {
      return States{equation.rate(x[0], t, p)};
    };
    return with_their_tangents(f, {y}, both, varied)[0];
  };
  linear.step = [=](const Leaves& y, const Leaves& slope, const Array& t, const Array& h,
                    const Leaves& both) {
    const auto f = [&](const States& x, const Leaves& p) {
      const Trial trial = equation.step(x[0], x[1], t, h, p);
      return States{trial.y,        trial.slope,    trial.error,
                    trial.curve[0], trial.curve[1], trial.curve[2]};
    };
    const States parts = with_their_tangents(f, {y, slope}, both, varied);
    return Trial{parts[0], parts[1], parts[2], {parts[3], parts[4], parts[5]}};
  };
  if (equation.mass) {
    linear.mass = [=](const Leaves& v, const Leaves& both) {
      const auto f = [&](const States& x, const Leaves& p) {
        return States{equation.mass(x[0], p)};
      };
      return with_their_tangents(f, {v}, both, varied)[0];
    };
  }
  if (equation.solve) {
    linear.solve = [=](const Leaves& y, const Leaves& b, const Array& t, const Array& weight,
                       const Leaves& both) {
      const auto f = [&](const States& x, const Leaves& p) {
        return States{equation.solve(x[0], x[1], t, weight, p)};
      };
      return with_their_tangents(f, {y, b}, both, varied)[0];
    };
  }
  return linear;
}

/// A root mean square would let one parameter's derivative hide among many others. No tolerance is
/// finer than the rounding errors of the element's array and of the time, because no step could
/// meet it.
Array largest_error_ratio(const Equation& equation, const Progress& at, const Trial& trial) {
  using Limits = std::numeric_limits<double>;
  Array largest = literal(0);
  for (std::size_t k = 0; k < at.y.size(); ++k) {
    const Array size = maximum(abs(at.y[k]), abs(trial.y[k]));
    Array rounding = epsilon_of(equation.precision) * largest_magnitude(size) + Limits::min();
    if (!equation.mass)
      rounding =
          rounding + Limits::epsilon() * abs(at.t) * maximum(abs(at.slope[k]), abs(trial.slope[k]));
    const Array tolerance = equation.options.atol + equation.options.rtol * size + rounding;
    largest = maximum(largest, largest_magnitude(abs(trial.error[k]) / tolerance));
  }
  return largest;
}

Leaves solved_across(const Equation& equation, const Leaves& y, const Leaves& slope,
                     const Array& from, const Array& to,
                     const std::function<Progress(const Progress&)>& attempt) {
  const Progress last = repeat_while([](const Progress& at) { return ~at.done; }, attempt,
                                     Progress{y, slope, from, abs(to - from), 0, from == to, false},
                                     {.max_steps = equation.options.max_steps + 1});
  return tree_map([&](const Array& x) { return where(last.failed, std::nan(""), x); }, last.y);
}

}  // namespace weir::solvers::ode
