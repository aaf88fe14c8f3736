// Runs a Krylov method until the true residual meets the tolerance, and explains a failure.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/linalg/matrices.h"
#include "solvers/linear/krylov.h"

namespace weir::solvers {
namespace {

using detail::Krylov;

/// The state omits the residual, which would be one more live array during each run.
struct Approximation {
  Array x, squared, steps, improved;
};

/// A problem whose b has a magnitude of about 1, so that nothing overflows or underflows.
struct ScaledSolve {
  const KrylovSettings& settings;
  const LinearProblem& problem;
  Array threshold;  ///< For the squared norm of the residual.
  std::int64_t max_steps;

  Array residual_at(const Array& x) const { return problem.b - problem.apply(x); }

  Iterate run_method(const KrylovRun& run) const {
    switch (settings.method) {
      case Krylov::cg: return conjugate_gradients(run);
      case Krylov::minres: return minimal_residuals(run);
      case Krylov::bicgstab: return stabilised_biconjugate_gradients(run);
      case Krylov::gmres: break;
    }
    return gmres_cycle(run, std::clamp<std::int64_t>(run.b.size(), 1, settings.restart));
  }

  /// A start that is worse than zero would leave rounding errors larger than the solution.
  Approximation first() const {
    Approximation zero{zeros_of(problem.b), squared_norm(problem.b), 0, true};
    if (!problem.start.has_value()) return zero;
    const Array squared = squared_norm(residual_at(problem.start));
    return either(squared < zero.squared, Approximation{problem.start, squared, 0, true}, zero);
  }

  /// Restarts for as long as that makes progress. A restart solves for a correction, so that its
  /// small steps are not each rounded away in x.
  Approximation iterate() const {
    const auto unfinished = [&](const Approximation& s) {
      return (s.squared > threshold) & (s.steps < max_steps) & s.improved;
    };
    const auto restart = [&](const Approximation& s) {
      const Iterate correction =
          run_method({problem.apply, problem.inverse, residual_at(s.x), s.squared,
                      where(s.steps == 0, threshold, threshold / 16), max_steps - s.steps});
      const Array x = s.x + correction.x, squared = squared_norm(residual_at(x));
      return Approximation{x, squared, s.steps + correction.steps, squared < s.squared};
    };
    return repeat_while(unfinished, restart, first());
  }

  const char* advice() const {
    switch (settings.method) {
      case Krylov::cg: return "Is the matrix symmetric and positive definite?";
      case Krylov::minres:
        return problem.inverse
                   ? "Is the matrix symmetric, and the preconditioner positive definite?"
                   : "Is the matrix symmetric?";
      case Krylov::bicgstab: return "Try a preconditioner, or gmres.";
      case Krylov::gmres: break;
    }
    return "Try a preconditioner, or a longer restart.";
  }

  /// For a singular matrix, x may grow until apply(x) is mere rounding noise, which can equal b by
  /// chance. Such a coincidence does not survive multiplying both sides by an arbitrary number.
  Array is_noise(const Array& x) const {
    const Array factor = literal(std::numbers::egamma);
    const Array again = scaled(factor, problem.b) - problem.apply(scaled(factor, x));
    return ~(squared_norm(again) <= maximum(threshold, 1e-4 * squared_norm(problem.b)));
  }

  Array judged(const Approximation& last) const {
    const Array passes = last.squared <= threshold;
    if (settings.on_failure == OnFailure::best_effort) return last.x;
    if (settings.on_failure == OnFailure::nan)
      return where(passes & isfinite(threshold) & ~is_noise(last.x), last.x, std::nan(""));

    // A NaN or an infinity in the matrix or in b gives NaN, so that a sampler can reject the point.
    const Array has_nan =
        ~isfinite(largest_magnitude(problem.b) + largest_magnitude(problem.apply(problem.b)));
    const Array is_excused = passes | has_nan;
    const char* const which = problem.is_derivative ? "in the solve for a derivative, " : "";
    check(is_excused | (last.steps < max_steps),
          core::cat(which, "the solver has not converged in ", max_steps, " steps. ", advice()));
    check(is_excused | isfinite(last.squared) | (last.steps >= max_steps),
          core::cat(which, "the iteration has broken down. The matrix is singular",
                    settings.method == Krylov::cg ? ", or is not positive definite."
                    : settings.method == Krylov::minres && problem.inverse
                        ? ", or the preconditioner is not positive definite."
                        : "."));
    const DType dtype = problem.b.dtype();
    check(
        is_excused | ~isfinite(last.squared) | (last.steps >= max_steps),
        core::cat(which,
                  "the residual has stopped falling above the tolerance. The matrix is singular, "
                  "or too ill-conditioned for ",
                  dtype,
                  is_double_precision(dtype) ? ". Raise rtol. " : ". Raise rtol, or solve in f64. ",
                  advice()));
    check(~passes | has_nan | ~is_noise(last.x),
          "the solution is rounding noise. The matrix is singular to working precision.");
    return where(has_nan, std::nan(""), last.x);
  }
};

}  // namespace

LinearAlgorithm krylov(const KrylovSettings& settings, DType dtype) {
  const double usual = is_double_precision(dtype) ? 1e-10 : 1e-5;
  const double own = settings.rtol.value_or(usual);
  const double of_derivatives = settings.derivative_rtol.value_or(own > 0 ? own : usual);
  const auto solve = [=](LinearProblem problem) {
    const Array largest = largest_magnitude(problem.b);
    const Array scale = where(largest == 0, 1, ops::power_of_two_below(largest));
    problem.b = divided(problem.b, scale);
    if (problem.start.has_value()) problem.start = divided(problem.start, scale);
    const double rtol = problem.is_derivative ? of_derivatives : own;
    Array threshold = rtol * rtol * squared_norm(problem.b);
    if (!problem.is_derivative) threshold = maximum(threshold, square(problem.atol / scale));
    const ScaledSolve scaled_solve{
        settings, problem, threshold,
        settings.max_steps.value_or(std::max<std::int64_t>(10 * problem.b.size(), 100))};
    return divided(scaled_solve.judged(scaled_solve.iterate()), 1 / scale);
  };
  if (settings.method != Krylov::cg && settings.method != Krylov::minres) return {solve};
  return {solve, std::max(settings.rtol.value_or(0), std::sqrt(epsilon_of(dtype)))};
}

}  // namespace weir::solvers
