// The search along one direction for a step that satisfies the strong Wolfe conditions.
#pragma once

#include <functional>

#include "solvers/support/unknowns.h"

namespace weir::solvers {

/// A point, with the objective and its gradient there. All are f64.
struct Evaluation {
  Array x, value, gradient;
};

using Objective = std::function<Evaluation(const Array& x)>;

/// Bounds on each element. They have no value if there are none.
struct Box {
  Array lower, upper;

  Array clipped(const Array& x) const { return lower.has_value() ? clip(x, lower, upper) : x; }

  /// Whether a bound keeps each element of x from moving in the direction.
  Array blocks(const Array& x, const Array& direction) const {
    if (!lower.has_value()) return literal(0, boolean);
    return ((x <= lower) & (direction < 0)) | ((x >= upper) & (direction > 0));
  }
};

struct LineStep {
  Evaluation end;  ///< It is the origin unless a step was found.
  Array is_found, evaluations;
};

/// Looks for a point at which the value is sufficiently lower and the slope flatter, along a line
/// that bends to stay in the box. Failing that, it gives the lowest trial, if that is lower than
/// the origin.
LineStep line_search(const Objective& objective, const Evaluation& origin, const Array& direction,
                     const Box& box);

}  // namespace weir::solvers
