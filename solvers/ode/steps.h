// Single steps of the methods.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "solvers/support/unknowns.h"
#include "weir/solvers/ode.h"

namespace weir::solvers::ode {

/// The right-hand side, as a function of the state's leaves and the time.
using Rate = std::function<Leaves(const Leaves& y, const Array& t)>;

/// The end of a step, the rate there, and an estimate of the error that the step made. That
/// estimate is of order h^5 for both adaptive methods.
struct Trial {
  Leaves y, slope, error;

  /// The interpolant. At the fraction s of the step, the solution is about
  /// (1 - s) y0 + s (y1 + (1 - s) (curve[0] + s (curve[1] + s curve[2]))).
  std::array<Leaves, 3> curve{};
};

/// The sum of weights[i] * terms[i]. It is empty if there are no terms.
Leaves combination(const Leaves& weights, const std::vector<Leaves>& terms);
Leaves combination(const std::vector<double>& weights, const std::vector<Leaves>& terms);

/// The state after a step of length h by the classical method of order 4.
Leaves rk4_step(const Rate& rate, const Leaves& y, const Array& t, const Array& h);

/// `slope` is rate(y, t).
Trial dormand_prince_step(const Rate& rate, const Leaves& y, const Leaves& slope, const Array& t,
                          const Array& h);

inline constexpr double rodas_gamma = 0.21193756319429014;

/// The equation M dy/dt = rate(y, t) as a step of the stiff method sees it.
struct LinearlyImplicit {
  Rate rate;
  Leaves drift;  ///< The rate's derivative in the time, at the start.

  /// The k for which (M - gamma h J) k = gamma h force + M history, where J is the rate's Jacobian
  /// at the start. An empty history is zero.
  std::function<Leaves(const Leaves& force, const Leaves& history)> solve;

  /// Whether the estimate of the error covers the interpolant too.
  bool checks_curve = false;
};

Trial rodas_step(const LinearlyImplicit& equation, const Leaves& y, const Leaves& slope,
                 const Array& t, const Array& h);

}  // namespace weir::solvers::ode
