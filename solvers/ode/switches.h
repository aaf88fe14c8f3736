// Detects jumps in the rate of a differential equation whose time depends on the variables that are
// being differentiated.
#pragma once

#include <cstddef>
#include <vector>

#include "solvers/ode/equation.h"

namespace weir::solvers::ode {

/// If the rate jumps where the state or a parameter crosses a threshold, the solution's derivative
/// has a term for the shift of that moment, which the linearised equation lacks. This records a
/// check that the segment holds no such jump. `varied` lists the parameters that have tangents. A
/// switch that leaves the rate continuous passes, and so does one that depends on the time alone.
void refuse_moving_jump(const Equation& equation, const Segment& segment,
                        const std::vector<std::size_t>& varied);

}  // namespace weir::solvers::ode
