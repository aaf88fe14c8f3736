// Nonlinear least squares by the method of Levenberg and Marquardt. Each step solves
//
//   (J' J + damping D) step = J' r
//
// where D is the diagonal of J' J, which makes the steps independent of the unknowns' units. The
// damping follows Nielsen's rule. Derivatives come from the condition that the gradient is zero.
#include "ops/linalg/matrices.h"
#include "ops/trace/compose.h"
#include "solvers/roots/implicit.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/tree.h"

namespace weir::solvers {
namespace {

constexpr double least_damping = 1e-12;

/// The linear model of the residuals at one point.
struct NormalEquations {
  Array gradient;     ///< J' r
  LinearMap product;  ///< With J' J.
  Array diagonal;     ///< Without the matrix, it is a typical eigenvalue throughout.

  static NormalEquations at(const ArrayFunction& f, const Array& x, const Array& r, bool is_dense) {
    const LinearMap jacobian = jacobian_at(f, x);
    if (is_dense) {
      const Array columns = images_of_basis(jacobian, x),
                  matrix = matmul(columns, ops::swapped(columns));
      const auto product = [=](const Array& v) {
        return reshape(matmul(matrix, reshape(v, {v.size()})), v.shape());
      };
      return {reshape(matmul(columns, r), x.shape()), product,
              reshape(ops::main_diagonal(matrix), x.shape())};
    }
    const LinearMap back = transposed(jacobian, type_of(x));
    const Array probe = irregular_like(x) - 1.5;
    return {back(r), [=](const Array& v) { return back(jacobian(v)); },
            ops::broadcast(squared_norm(jacobian(probe)) / squared_norm(probe), x.shape())};
  }
};

struct Fit {
  Array x, residuals;
  Array scales;  ///< D. It falls only gradually, so that an unknown whose effect fades cannot run
                 ///< off.
  Array damping, growth;
  Array cosine;  ///< The largest between the residuals and a column of J, before the last step.
  Array steps, has_ended;
};

/// Whether the sum of squares turns upwards, in the direction of steepest descent, before it has
/// fallen by more than its rounding errors. No step could then be seen to improve it.
Array is_within_rounding(const ArrayFunction& gradient, const Fit& fit, double epsilon) {
  const Array slope = gradient(fit.x), direction = slope / where(fit.scales > 0, fit.scales, 1);
  const Array length =
      100 * epsilon * squared_norm(fit.residuals) / inner_product(slope, direction);
  return inner_product(gradient(fit.x - length * direction), direction) <= 0;
}

Array levenberg_marquardt(const ArrayFunction& f, const ArrayFunction& gradient, const Array& start,
                          const Tolerance& tolerance, const SolverOptions& options) {
  const JacobianSolver solver{
      options.jacobian,
      options.preconditioner,
      {.method = detail::Krylov::cg, .rtol = 1e-6, .on_failure = OnFailure::best_effort}};
  const auto iterate = [&](const Fit& s) {
    const auto model = NormalEquations::at(f, s.x, s.residuals, solver.is_dense(s.x));
    const Array scales = maximum(model.diagonal, s.scales / 4);
    const Array added = s.damping * where(scales > 0, scales, 1);
    const LinearMap damped = [&](const Array& v) { return model.product(v) + added * v; };
    const Array step = solver.for_matrix(damped, s.x)(model.gradient);
    const Array x = s.x - step, residuals = f(x);
    const Array gain = inner_product(s.residuals - residuals, s.residuals + residuals) /
                       inner_product(step, model.gradient + added * step);
    const Array is_accepted = gain > 0;
    const Array factor = where(is_accepted, maximum(1 - pow(2 * gain - 1, 3), 0.1), s.growth);
    const Array cosines = model.gradient / sqrt(model.diagonal * squared_norm(s.residuals));
    // A short step proves nothing while the damping holds it back and is still falling.
    const Array is_close =
        tolerance.allows(step, s.x) & (~is_accepted | (s.damping <= least_damping));
    return Fit{where(is_accepted, x, s.x),
               where(is_accepted, residuals, s.residuals),
               scales,
               maximum(s.damping * factor, least_damping),
               where(is_accepted, 2, 2 * s.growth),
               largest_magnitude(where(model.gradient == 0, 0, cosines)),
               s.steps + 1,
               is_close | ~all(isfinite(model.gradient))};
  };
  const Array residuals = f(start), can_start = isfinite(squared_norm(residuals));
  const Fit last =
      repeat_while([&](const Fit& s) { return ~s.has_ended & (s.steps < tolerance.max_steps()); },
                   iterate, Fit{start, residuals, zeros_of(start), 1e-3, 2.0, 1.0, 0, ~can_start});

  const Array is_minimum =
      isfinite(last.cosine) &
      ((last.cosine <= 30 * tolerance.rtol()) | tolerance.is_root(gradient, last.x) |
       is_within_rounding(gradient, last, tolerance.epsilon()));
  Verdict verdict(nan_if(options.nan_on_failure));
  verdict.fail_if(~can_start, "the residuals are not finite at the start.");
  verdict.fail_if(~last.has_ended,
                  core::cat("the solver has not converged in ", tolerance.max_steps(),
                            " steps. Give it a better start, or raise max_steps."));
  verdict.fail_if(can_start & last.has_ended & ~is_minimum,
                  "the sum of squares has stopped falling where its gradient is not zero. The "
                  "residuals may have a kink there, or end their domain.");
  return verdict.applied_to(last.x);
}

}  // namespace
}  // namespace weir::solvers

namespace weir {

/// The normal equations square the condition number, so they are solved in f64 for any unknowns.
detail::Leaves detail::least_squares(const FlatFunction& residuals, const Leaves& start,
                                     const SolverOptions& options, Site site) {
  using namespace solvers;
  return ops::call_for_leaves({"least_squares", site}, [&] {
    const Packing packing(start);
    const Array given = packing.pack(start), first = cast(given, f64);
    const auto as_vector = [&](const Array& x) {
      const Leaves results = as_users_code(residuals)(packing.unpack(x));
      return cast(weir::ravel(ops::RealLeaves(results).split(results)), f64);
    };
    const ArrayFunction f =
        traced([&](const Array& x) { return as_vector(cast(x, given.dtype())); }, first,
               {.forward = 1, .transposed = 1});
    const ArrayFunction slope = gradient_of([&](const Array& x) { return squared_norm(f(x)) / 2; });
    const Tolerance tolerance(options, given, 10'000);
    const Array minimum = without_derivatives([&] {
      return cast(levenberg_marquardt(f, slope, first, tolerance, options), given.dtype());
    });
    const auto equation = [&](const Array& x) { return cast(slope(cast(x, f64)), x.dtype()); };
    return packing.result(implicit_root(equation, minimum, options, Krylov::cg));
  });
}

}  // namespace weir
