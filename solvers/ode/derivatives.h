// The derivatives of the solution of a differential equation.
//
// Steps that suit a solution need not suit its derivatives: a system at rest makes no error in any
// step, however quickly a perturbation of it varies. So each step gets its derivatives from a solve
// with steps of its own, which adapt to the actual tangent or cotangent. Forward mode solves the
// linearised equation across the step, and reverse mode the adjoint equation along the step's
// interpolant. Second derivatives are first derivatives of the linearised equation, so every order
// is under error control.
#pragma once

#include "solvers/ode/equation.h"

namespace weir::solvers::ode {

/// segment.y1, with the derivatives with respect to y0 and the parameters that the equation
/// implies. The times are held fixed.
Leaves with_derivatives(const Equation& equation, const Segment& segment);

/// The state at the time `to`, from the state y at the time `from`. The two times have the same
/// value, so the result has the value of y. Only their derivatives differ.
Leaves shifted(const Equation& equation, const Leaves& y, const Array& from, const Array& to,
               const Leaves& parameters);

/// Returns y, the state at a break. No step looks across a break, so a derivative does that here.
/// It fails if the rate has a jump there that moves while the break does not.
Leaves at_break_time(const Equation& equation, const Leaves& y, const Array& time,
                     const Leaves& parameters);

}  // namespace weir::solvers::ode
