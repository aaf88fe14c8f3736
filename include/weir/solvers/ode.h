// Initial value problems for ordinary differential equations.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/solvers/linear.h"

namespace weir {

/// How a solve steps.
enum class OdeMethod : std::uint8_t {
  dormand_prince,  ///< Explicit, of order 5, with steps that adapt to the tolerances.
  rk4,             ///< The classical method of order 4, with equal steps.
  stiff,           ///< Rodas5P, an L-stable Rosenbrock method of order 5, with adaptive steps.
};

struct OdeOptions {
  OdeMethod method = OdeMethod::dormand_prince;

  /// An adaptive step's error is kept within atol + rtol |y|, as a root mean square. The steps that
  /// compute derivatives meet the same tolerances in every element.
  double rtol = 1e-6;
  double atol = 1e-9;

  /// The limit on adaptive steps between two consecutive times. Exceeding it throws a CheckError.
  std::int64_t max_steps = 4096;

  /// For rk4, the number of equal steps between two consecutive times.
  std::int64_t substeps = 1;

  /// If set, exceeding max_steps makes the solution NaN instead of throwing, so that a sampler or
  /// an optimiser can reject the point.
  bool nan_past_max_steps = false;

  /// The longest adaptive step. A pulse in the rate that lasts less than half of this may be
  /// missed. The default is the range of the times multiplied by the larger of 1/64 and 4 /
  /// max_steps.
  std::optional<double> max_step_size{};

  /// How the stiff method solves its systems with the Jacobian.
  LinearMethod jacobian = LinearMethod::automatic;

  /// How many events solve_ivp lists in its result. Later ones take effect too.
  std::int64_t listed_events = 8;
};

/// Something that happens when the scalar condition(y, t) crosses zero.
template <class Y>
struct OdeEvent {
  std::function<Array(const Y& y, const Array& t)> condition;

  /// The state after the event. Without this function, the event stops the solution.
  std::function<Y(const Y& y, const Array& t)> jump{};

  /// If positive, only a rising condition counts, and if negative only a falling one.
  int direction = 0;
};

/// mass(dy/dt) = rate(y, t), with its discontinuities.
template <class Y>
struct OdeSystem {
  std::function<Y(const Y& y, const Array& t)> rate;

  /// A constant linear function or a SparseMatrix, for the stiff method. A row of zeros makes its
  /// equation a constraint, which must determine an unknown that has no derivative (index 1).
  std::function<Y(const Y&)> mass{};

  std::vector<OdeEvent<Y>> events{};

  /// The times at which the rate may jump, in any order. No step crosses one.
  Array breaks{};

  /// The state after breaks[k], if the state jumps there too.
  std::function<Y(const Y& y, const Array& k)> at_break{};

  /// For the stiff method's matrix, which is the mass less a multiple of the Jacobian.
  MakePreconditioner preconditioner{};
};

template <class Y>
struct OdeResult {
  Y y;                ///< The state at each time, stacked. It is NaN after an event has stopped it.
  Y end;              ///< The state at `end_time`.
  Array end_time;     ///< The last of the times, or that of the event that stopped the solution.
  Array event_count;  ///< How many events happened.
  Array event_times;  ///< The times of the first `listed_events` of them, padded with NaN.
  Array event_indices;  ///< Their positions in the system's list of events, padded with -1.
  Array steps;          ///< How many steps were tried.
};

namespace detail {

/// The functions take y's leaves, and then the time or the break's index if they have one.
struct FlatOde {
  struct Event {
    FlatFunction condition, jump;
    int direction;
  };

  FlatFunction rate, mass{};
  std::vector<Event> events{};
  Array breaks{};
  FlatFunction at_break{};
  MakePreconditioner preconditioner{};
};

Leaves odeint(const FlatFunction& rate, const Leaves& y0, const Array& times,
              const OdeOptions& options, Site site);

/// Returns the leaves of an OdeResult.
Leaves solve_ivp(const FlatOde& system, const Leaves& y0, const Array& times,
                 const OdeOptions& options, Site site);

/// The steps of a solve, and a function of those arrays and some times that gives the states.
struct FlatSolution {
  Leaves arrays;
  std::shared_ptr<const std::function<Leaves(const Leaves&, const Operand&)>> evaluate;
  std::uint64_t identity = 0;  ///< It differs between functions, for the keys of compiled calls.
};
FlatSolution dense_solution(const FlatOde& system, const Leaves& y0, const Array& start,
                            const Array& end, const OdeOptions& options, Site site);

/// Wraps f(y, scalar), which returns a state, as a function on leaves.
template <class Y, class F>
FlatFunction on_state(const Y& y0, const F& f, const Pairing& pairing) {
  static_assert(!Number<Y>, "The state is an array, not a C++ number. Write weir::Array(x).");
  return [&, pairing](Leaves leaves) {
    const Array last = leaves.back();
    return flatten_like(Y(f(rebuild(y0, std::move(leaves)), last)), y0, pairing);
  };
}

template <class Y>
FlatOde flat_system(const OdeSystem<Y>& system, const Y& y0, const char* name, Site site) {
  const auto flat = [&](const auto& f, const char* what) {
    return f ? on_state(y0, f, {name, what, "the state", site}) : FlatFunction();
  };
  FlatOde ode{.rate = flat(system.rate, "the rate"),
              .mass = system.mass ? on_leaves(y0, system.mass, name, site) : FlatFunction(),
              .breaks = system.breaks,
              .at_break = flat(system.at_break, "the state after a break"),
              .preconditioner = system.preconditioner};
  for (const OdeEvent<Y>& event : system.events) {
    const auto condition = [&](Leaves leaves) {
      const Array time = leaves.back();
      return Leaves{event.condition(rebuild(y0, std::move(leaves)), time)};
    };
    ode.events.push_back({event.condition ? condition : FlatFunction(),
                          flat(event.jump, "the state after an event"), event.direction});
  }
  return ode;
}

}  // namespace detail

/// Solves dy/dt = rate(y, t) with y = y0 at the first of the `times`, which must be in order.
/// Returns the solution at each time, stacked along a new first axis. An adaptive method keeps the
/// errors of derivatives within its tolerances too. rk4 differentiates the arithmetic of its steps.
template <class Rate, class Y>
[[nodiscard]] Y odeint(const Rate& rate, const Y& y0, const Array& times,
                       const OdeOptions& options = {}, Site site = Site::here()) {
  static_assert(std::invocable<const Rate&, Y, const Array&>,
                "odeint's rate takes (y, t), where t is an Array, and returns dy/dt.");
  const detail::Pairing pairing{"odeint", "the rate", "the state", site};
  return detail::rebuild(y0, detail::odeint(detail::on_state(y0, rate, pairing),
                                            detail::flatten(y0), times, options, site));
}

/// odeint() for a system with a mass matrix, events or breaks, by an adaptive method.
template <class Y>
[[nodiscard]] OdeResult<Y> solve_ivp(const std::type_identity_t<OdeSystem<Y>>& system, const Y& y0,
                                     const Array& times, const OdeOptions& options = {},
                                     Site site = Site::here()) {
  return detail::rebuild(OdeResult<Y>{y0, y0, {}, {}, {}, {}, {}},
                         detail::solve_ivp(detail::flat_system(system, y0, "solve_ivp", site),
                                           detail::flatten(y0), times, options, site));
}

/// A solution as a function of time. It is a struct of arrays, with room for max_steps states.
template <class Y>
class DenseSolution {
 public:
  DenseSolution(const Y& y0, detail::FlatSolution flat)
      : skeleton_(detail::rebuild(y0, {})), flat_(std::move(flat)) {}

  /// The state at each of the times, whose axes come first. It is as accurate as a step, and is NaN
  /// outside the range that was solved.
  [[nodiscard]] Y operator()(const Operand& times) const {
    return detail::rebuild(skeleton_, (*flat_.evaluate)(flat_.arrays, times));
  }

  auto fields() { return std::tie(flat_.arrays, flat_.identity); }

 private:
  Y skeleton_;
  detail::FlatSolution flat_;
};

/// Solves the system from y0 at the time `start` to the time `end`, and keeps every step.
template <class Y>
[[nodiscard]] DenseSolution<Y> dense_solution(const std::type_identity_t<OdeSystem<Y>>& system,
                                              const Y& y0, const Array& start, const Array& end,
                                              const OdeOptions& options = {},
                                              Site site = Site::here()) {
  return {y0, detail::dense_solution(detail::flat_system(system, y0, "dense_solution", site),
                                     detail::flatten(y0), start, end, options, site)};
}

}  // namespace weir
