// An adaptive solve is a scan over the times, with a loop of attempted steps between each two.
#pragma once

#include <optional>

#include "solvers/ode/events.h"

namespace weir::solvers::ode {

/// The start of each accepted step, for dense output. The times that are not used are infinite.
struct Nodes {
  Array times;
  Leaves states;
  Array windows;
};

/// All that a solve carries from step to step.
struct Course {
  Progress at;
  Array all_steps;
  std::optional<Array> window;  ///< Its position, if there are breaks.
  std::optional<EventLog> log;
  std::optional<std::pair<Array, Nodes>> kept;  ///< The number of nodes, and the nodes.
};

struct Trajectory {
  Leaves states;  ///< At each of the times.
  Leaves end;
  Array end_time;
  Course last;
};

class AdaptiveSolver {
 public:
  AdaptiveSolver(const Model& model, const Array& times, const Array& breaks);

  Trajectory solve(const Leaves& y0, bool keeps_nodes) const;

  const Array& direction() const { return direction_; }
  const std::optional<Breaks>& breaks() const { return breaks_; }

 private:
  Window window_of(const Course& course) const;
  Array scaled_norm(const Leaves& x, const Leaves& a, const Leaves& b) const;
  Course start(const Leaves& y, Course course, bool keeps_nodes) const;
  Progress attempt(const Course& course, const Array& to, const Leaves& parameters) const;
  Course stepped(const Course& before, const Array& target) const;
  Course past_break(Course course) const;
  Course advanced(Course course, const Array& to) const;

  const Model& model_;
  Events events_;
  Array times_, direction_, longest_;
  std::optional<Breaks> breaks_;
};

}  // namespace weir::solvers::ode
