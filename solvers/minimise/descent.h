// Limited-memory BFGS within bounds, as one traced loop.
#pragma once

#include <cstdint>

#include "solvers/minimise/line_search.h"
#include "weir/stats/lbfgs.h"

namespace weir::solvers {

struct DescentSettings {
  std::int64_t history;
  std::int64_t max_iterations;

  /// Takes x, the gradient without the elements that a bound holds back, and an estimate of the
  /// inverse of the curvature. That is infinite until there is one.
  std::function<Array(const Array& x, const Array& gradient, const Array& scale)> has_converged;

  /// For how many further iterations in a row that must hold.
  std::int64_t confirmations = 0;
};

struct Descent {
  Evaluation at;
  Array iterations, evaluations;
  Array status;  ///< An LbfgsStatus.

  Array has(stats::LbfgsStatus reason) const { return status == static_cast<int>(reason); }
};

/// The gradient without the elements that a bound holds back.
inline Array free_gradient(const Evaluation& at, const Box& box) {
  return where(box.blocks(at.x, -at.gradient), 0, at.gradient);
}

/// Minimises the scalar f of an f64 array. f must have been traced with its gradient pending.
Descent descend(const ArrayFunction& f, const Array& start, const Box& box,
                const DescentSettings& settings);

/// The bounds, broadcast like the start and packed. The run fails unless they are in order.
Box box_of(const Leaves& lower, const Leaves& upper, const Leaves& start,
           const std::function<Array(const Leaves&)>& pack);

}  // namespace weir::solvers
