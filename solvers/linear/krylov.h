// Krylov methods. Each iteration updates its residual and never computes it from x, so rounding
// makes it drift from the true one. krylov() therefore restarts them from the true residual.
#pragma once

#include <cstdint>
#include <optional>

#include "solvers/linear/linear_solver.h"

namespace weir::solvers {

struct KrylovSettings {
  detail::Krylov method;
  std::optional<double> rtol{};
  std::optional<double> derivative_rtol{};  ///< It is rtol by default.
  std::optional<std::int64_t> max_steps{};
  std::int64_t restart = GmresOptions().restart;
  OnFailure on_failure = OnFailure::error;
};

/// The algorithm whose result meets the tolerance by its true residual, or else fails.
LinearAlgorithm krylov(const KrylovSettings& settings, DType dtype);

/// One run of a method, which starts from zero.
struct KrylovRun {
  LinearMap apply;
  LinearMap preconditioner;  ///< It is empty if there is none.
  Array b;
  Array squared;    ///< The squared norm of b.
  Array threshold;  ///< The run ends when the squared norm of its residual is at most this.
  Array budget;     ///< The most steps that it may take.

  Array preconditioned(const Array& x) const { return preconditioner ? preconditioner(x) : x; }

  Array goes_on(const Array& squared_residual, const Array& steps) const {
    return (squared_residual > threshold) & (steps < budget);
  }
};

struct Iterate {
  Array x, steps;
};

Iterate conjugate_gradients(const KrylovRun& run);
Iterate minimal_residuals(const KrylovRun& run);
Iterate stabilised_biconjugate_gradients(const KrylovRun& run);

/// One cycle of GMRES, of up to `length` steps.
Iterate gmres_cycle(const KrylovRun& run, std::int64_t length);

}  // namespace weir::solvers
