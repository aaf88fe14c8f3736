// The adjoint equation across one step.
#pragma once

#include "solvers/ode/equation.h"

namespace weir::solvers::ode {

/// The cotangents of y0 and of the varied parameters, in double precision, from those of y1. The
/// result has no derivatives.
Leaves solve_adjoint(const Equation& equation, const Varied& varied, const Segment& segment,
                     const Leaves& cotangents);

}  // namespace weir::solvers::ode
