// A user's system, traced once. Its states are lists of real arrays in f64.
#pragma once

#include <optional>
#include <vector>

#include "solvers/ode/equation.h"
#include "solvers/ode/stiff.h"

namespace weir::solvers::ode {

/// Converts between the user's state and the solver's.
class StateTypes {
 public:
  explicit StateTypes(const Leaves& y0);

  /// As real arrays in the types that the user's functions get.
  Leaves parts(const Leaves& y) const;

  /// The user's arrays from the parts, which may have further leading axes.
  Leaves result(const Leaves& parts) const;

  /// Traces the user's f(y, last), or f(y) if `last` has no value, as a function of parts in any
  /// precision. `what` names its result if that is a state.
  FlatFunction traced(const FlatFunction& f, const Array& last, const char* what,
                      ops::Pending more = {}) const;

  const std::vector<core::Type>& types() const { return parts_; }

 private:
  std::vector<core::Type> given_;
  ops::RealLeaves real_;
  std::vector<core::Type> parts_;
};

Leaves in_f64(const Leaves& x);

/// The times between two breaks. The rate gets no time outside them, so that a step which ends on a
/// break sees only its own side of it. It is empty if the system has no breaks.
using Window = Leaves;

class Model {
 public:
  /// `time` has the type in which the user's functions get the time.
  Model(const detail::FlatOde& system, const StateTypes& state, const Array& time,
        const OdeOptions& options);

  struct Event {
    FlatFunction condition, jump;
    int direction;
  };

  Leaves parameters(const Window& window) const { return joined(window, captures); }

  /// The state, moved onto the constraints if there are any.
  Leaves consistent(const Leaves& y, const Array& t, const Window& window) const;

  Equation equation;
  Leaves captures;  ///< The equation's parameters are a window and these.
  std::vector<Event> events;
  FlatFunction at_break;

 private:
  void trace_equation(const Leaves& y, const FlatFunction& mass, std::size_t window_size);
  Rate rate_in(const Window& window) const;

  FlatFunction rate_;
  std::optional<Stiff> stiff_;
};

}  // namespace weir::solvers::ode
