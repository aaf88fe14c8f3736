// The linear algebra of the stiff method: the mass matrix, the Jacobian and the constraints.
#pragma once

#include "solvers/linear/jacobian_solver.h"
#include "solvers/ode/steps.h"

namespace weir::solvers::ode {

/// Where a derivative of the rate is infinite, as that of a square root at 0 is, it counts as 0.
/// The step then loses its order, and is kept short.
inline Array where_finite(const Array& v) { return where(isfinite(v), v, 0); }

/// The rows of a mass matrix that are zero, as boolean arrays like the state y.
Leaves constraints_of(const FlatFunction& mass, const Leaves& y);

class Stiff {
 public:
  /// `mass` is empty for the identity.
  Stiff(const FlatFunction& mass, const MakePreconditioner& preconditioner, const Leaves& like,
        const OdeOptions& options, DType precision);

  Trial step(const Rate& rate, const Leaves& y, const Leaves& slope, const Array& t,
             const Array& h) const;

  /// Solves (M - weight J) x = b. The rows of the constraints have the weight 1 in any case, so the
  /// matrix is regular for a weight of 0 too.
  Leaves solve(const Rate& rate, const Leaves& y, const Leaves& b, const Array& t,
               const Array& weight) const;

  /// dy/dt, from the equations that have a mass and from the derivatives of the constraints.
  Leaves velocity(const Rate& rate, const Leaves& y, const Array& t) const;

  /// The state that satisfies the constraints, and has the same product with the mass as y.
  Leaves made_consistent(const Rate& rate, const Leaves& y, const Array& t) const;

 private:
  struct LocalRate;

  Array row_weights(const Array& weight) const;
  LinearMap matrix(const LocalRate& f, const Array& weight) const;

  Packing packing_;
  LinearMap mass_;
  Array is_constraint_;
  OdeOptions options_;
  DType precision_;
  JacobianSolver solver_;
};

}  // namespace weir::solvers::ode
