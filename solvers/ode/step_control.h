// The control of an adaptive step's size.
#pragma once

#include <absl/functional/function_ref.h>

#include "solvers/ode/steps.h"

namespace weir::solvers::ode {

/// How far an adaptive solve has come. The state and the time are f64 whatever the user's types,
/// so that many short steps lose nothing to rounding.
struct Progress {
  Leaves y, slope;
  Array t;
  Array size;    ///< The length of the next step to try.
  Array steps;   ///< The attempts so far towards the next time.
  Array done;    ///< Whether the solve has reached that time, or has failed.
  Array failed;  ///< Whether the solution is NaN from here on. `y` is then its last good value.
};

/// A trial step, and its error as a multiple of the tolerance.
struct RatedTrial {
  Trial trial;
  Array ratio;
};

/// Takes the step that ends at the given time.
using Stepper = absl::FunctionRef<RatedTrial(const Array& end)>;

/// Tries one step towards the time `to`, and keeps it if its error ratio is at most 1. The message
/// for exceeding max_steps starts with `subject`.
Progress attempt_step(Stepper step, const Progress& at, const Array& to, const OdeOptions& options,
                      const char* subject);

}  // namespace weir::solvers::ode
