// What the nonlinear solvers share: their tolerance, the test of a result, and its derivatives. The
// derivatives of a root come from the equation f(x) = 0, and not from the iterations.
#pragma once

#include <cstdint>

#include "solvers/linear/jacobian_solver.h"
#include "weir/solvers/roots.h"

namespace weir::solvers {

/// SolverOptions, checked and with their defaults filled in. Each element is judged in its own
/// units, so a large unknown does not loosen the tolerance of a small one.
class Tolerance {
 public:
  Tolerance(const SolverOptions& options, const Array& start, std::int64_t usual_max_steps);

  /// How far each element of x may be from the solution.
  Array at(const Array& x) const { return cast(atol_, x.dtype()) + rtol_ * abs(x); }

  Array allows(const Array& step, const Array& x) const { return all(abs(step) <= at(x)); }

  /// Whether a step might be only the rounding errors that the largest element passes on to those
  /// near zero.
  Array may_be_noise(const Array& step, const Array& x) const;

  /// Whether each element of f(x) is no larger than its change when x moves by a small multiple of
  /// the tolerance, or by `fraction` of itself. This needs no derivative, and no scale for f.
  Array is_root(const ArrayFunction& f, const Array& x) const;
  Array is_root_within(const ArrayFunction& f, const Array& x, double fraction) const;

  double epsilon() const { return epsilon_of(dtype_); }
  double rtol() const { return rtol_; }
  std::int64_t max_steps() const { return max_steps_; }

 private:
  DType dtype_;
  double rtol_;
  Array atol_;
  std::int64_t max_steps_;
};

/// The root, with the derivatives that f(root) = 0 implies.
Leaves implicit_root(const FlatFunction& f, const Leaves& root,
                     const detail::TangentSolve& tangent_solve);

/// The same, with the linear solver that the options choose. `usual` is the iterative method that
/// suits the Jacobian of f.
Array implicit_root(const ArrayFunction& f, const Array& root, const SolverOptions& options,
                    detail::Krylov usual);

/// newton() on a packed array. f must have been traced with a forward derivative pending.
Array newton_root(const ArrayFunction& f, const Array& start, const SolverOptions& options);

}  // namespace weir::solvers
