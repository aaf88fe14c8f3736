// Events and breaks: the moments at which a solution is interrupted.
//
// A loop's time has no derivative. A moment that has one is handled where it falls: the state is
// shifted to it, changed, and shifted back along the equation that holds afterwards.
#pragma once

#include "solvers/ode/derivatives.h"
#include "solvers/ode/model.h"

namespace weir::solvers::ode {

/// The breaks in the order in which the solve meets them. A window is named by the position of the
/// break that ends it.
class Breaks {
 public:
  /// `direction` is 1 or -1.
  Breaks(const Array& times, const Array& direction, DType time_type);

  /// The window that holds the first time. A break at that time is still to come.
  Array first(const Array& start) const;

  /// The time at which a window ends, which is infinite for the last.
  Array end_of(const Array& position) const { return edges_[position + 1]; }

  Window window(const Array& position) const;

  /// The state after the break that ends a window, which is reached with the state y at the time t.
  Leaves crossed(const Model& model, const Leaves& y, const Array& t, const Array& position) const;

  /// Its arrays, for a solution that outlives the solve.
  Array edges() const { return edges_; }
  static Window window_of(const Array& edges, const Array& position, DType time_type);

 private:
  Array direction_, order_;
  Array edges_;  // The sorted breaks, between two infinities.
  DType time_type_;
};

/// What a solve knows of its events.
struct EventLog {
  Leaves sides;  ///< The sign of each condition.
  Array count, times, indices;
  Array last_time, last_index;
  Array has_stopped;
};

/// Where a step that crossed an event ends instead.
struct Crossing {
  Leaves y;
  Array t;
};

class Events {
 public:
  explicit Events(const Model& model) : model_(model) {}

  EventLog first(const Leaves& y, const Array& t) const;

  /// The value of each condition.
  Leaves conditions(const Leaves& y, const Array& t) const;

  /// Whether any event lies between the log's last point and one with these conditions.
  Array any_crossed(const EventLog& log, const Leaves& values) const;

  /// The last point before the first event of a step from `from` to the time `end`.
  Crossing locate(const EventLog& log, const Progress& from, const Array& end, const Leaves& values,
                  const Leaves& parameters) const;

  /// Applies the events at the point `at`, which a step of length h has located. Unless one stops
  /// the solution, the result lies a little after them, so that each condition is clearly on one
  /// side.
  std::pair<Progress, EventLog> fire(Progress at, EventLog log, const Array& h,
                                     const Window& window) const;

 private:
  /// Whether an event can happen from the side that its condition is on.
  Array is_armed(const EventLog& log, std::size_t k) const;

  const Model& model_;
};

}  // namespace weir::solvers::ode
