// A differential equation in the form that derivative rules can keep.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "solvers/ode/step_control.h"

namespace weir::solvers::ode {

/// M dy/dt = rate(y, t) and its method, where y and t are f64. The functions hold traced programs
/// only, and read no array except their arguments. Each takes the equation's parameters last.
struct Equation {
  using Field = std::function<Leaves(const Leaves& y, const Array& t, const Leaves&)>;

  Field rate;
  Field velocity;  ///< dy/dt, which is the rate unless there is a mass matrix.
  std::function<Trial(const Leaves& y, const Leaves& slope, const Array& t, const Array& h,
                      const Leaves&)>
      step;

  /// The product with M. It is empty for the identity.
  std::function<Leaves(const Leaves& v, const Leaves&)> mass;

  /// Stiff::solve(). It is empty for an explicit method.
  std::function<Leaves(const Leaves& y, const Leaves& b, const Array& t, const Array& weight,
                       const Leaves&)>
      solve;

  OdeOptions options;
  DType precision;  ///< The narrowest type that the rate is computed in.

  Trial step_from(const Leaves& y, const Array& t, const Array& h, const Leaves& parameters) const {
    return step(y, rate(y, t, parameters), t, h, parameters);
  }

  /// The state after a step of Euler's method, which is linearly implicit for a stiff equation.
  Leaves euler_step(const Leaves& y, const Array& t, const Array& h,
                    const Leaves& parameters) const;
};

/// A solution that goes from y0 at t0 to y1 at t1, in one step that meets the tolerances.
struct Segment {
  Leaves y0, y1;
  Array t0, t1;
  Leaves parameters;
};

/// The parameters that have tangents. They and the state are the *inputs* of a derivative.
class Varied {
 public:
  explicit Varied(const Leaves& tangents);

  const std::vector<std::size_t>& positions() const { return positions_; }
  Leaves of(const Leaves& parameters) const;
  Leaves put_into(Leaves parameters, const Leaves& values) const;

 private:
  std::vector<std::size_t> positions_;
};

/// The equation of the state and its tangent. The tangents of the varied parameters are further
/// parameters. A step of it is the derivative of a step of the equation.
Equation linearised(const Equation& equation, const Varied& varied);

/// The largest ratio of an element's error to its tolerance, in a derivative's step from `at`.
Array largest_error_ratio(const Equation& equation, const Progress& at, const Trial& trial);

/// Runs a derivative's solve from y at the time `from` to the time `to`, first trying a single
/// step.
Leaves solved_across(const Equation& equation, const Leaves& y, const Leaves& slope,
                     const Array& from, const Array& to,
                     const std::function<Progress(const Progress&)>& attempt);

}  // namespace weir::solvers::ode
