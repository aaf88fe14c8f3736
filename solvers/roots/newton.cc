// Newton's method with a line search, and fixed-point iteration.
#include "ops/trace/compose.h"
#include "solvers/roots/implicit.h"

namespace weir::solvers {
namespace {

struct NewtonPoint {
  Array x, residual;
};

struct NewtonSearch {
  NewtonPoint at;
  Array steps;
  Array is_close;     ///< The last step was within the tolerance, or was only rounding error.
  Array has_stalled;  ///< No fraction of the last step was an improvement.
};

/// Halves the step until the residual has fallen enough (Armijo's rule), as `measure` weighs it.
NewtonSearch after_line_search(const ArrayFunction& f, const NewtonSearch& s, const Array& step,
                               const LinearMap& measure, const Tolerance& tolerance) {
  const Array is_close = tolerance.allows(step, s.at.x),
              may_be_noise = tolerance.may_be_noise(step, s.at.x);
  const Array least_fraction = where(may_be_noise, 1e-3, 1e-10);
  const Array measured = measure(s.at.residual), scale = largest_magnitude(measured);
  const Array before = squared_norm(divided(measured, scale));
  struct Attempt {
    NewtonPoint at;
    Array fraction, is_accepted;
  };
  const auto halve = [&](const Attempt& last) {
    const Array fraction = last.fraction / 2, x = s.at.x - scaled(fraction, step), residual = f(x);
    const Array has_fallen =
        squared_norm(divided(measure(residual), scale)) <= (1 - 1e-4 * fraction) * before;
    return Attempt{{x, residual}, fraction, (has_fallen | is_close) & all(isfinite(residual))};
  };
  const Attempt last =
      repeat_while([&](const Attempt& a) { return ~a.is_accepted & (a.fraction > least_fraction); },
                   halve, Attempt{s.at, 2.0, false});
  const NewtonPoint at = either(last.is_accepted, last.at, s.at);
  const Array is_done = only_if(may_be_noise & ~is_close, is_close, [&](const Array& /*no*/) {
    return ~last.is_accepted | tolerance.is_root_within(f, at.x, std::pow(tolerance.rtol(), 1.5));
  });
  return {at, s.steps + 1, is_done, ~last.is_accepted};
}

Array newton_iteration(const ArrayFunction& f, const Array& start, const SolverOptions& options) {
  const Tolerance tolerance(options, start, 200);
  const JacobianSolver solver{
      options.jacobian,
      options.preconditioner,
      {.method = detail::Krylov::gmres, .rtol = 1e-4, .on_failure = OnFailure::best_effort}};
  const auto iterate = [&](const NewtonSearch& s) {
    const LinearSolver solve = solver.for_matrix(jacobian_at(f, s.at.x), s.at.x);
    const Array step = where(all(s.at.residual == 0), 0, solve(s.at.residual));
    // With the Jacobian's factors at hand, a residual is measured by the step that it would cause.
    // That does not depend on the units of the equations (Deuflhard's natural level function).
    const LinearMap measure = [&](const Array& r) {
      return solver.is_dense(r) ? solve(r) / maximum(abs(s.at.x), 1) : r;
    };
    return after_line_search(f, s, step, measure, tolerance);
  };
  const Array residual = f(start), can_start = all(isfinite(residual));
  const NewtonSearch last = repeat_while(
      [&](const NewtonSearch& s) {
        return ~s.is_close & ~s.has_stalled & (s.steps < tolerance.max_steps());
      },
      iterate, NewtonSearch{{start, residual}, 0, false, ~can_start});

  const Array has_converged = last.is_close & tolerance.is_root(f, last.at.x);
  Verdict verdict(nan_if(options.nan_on_failure));
  verdict.fail_if(~can_start, "the function is not finite at the start.");
  verdict.fail_if(can_start & ~last.is_close & ~last.has_stalled,
                  core::cat("the solver has not converged in ", tolerance.max_steps(),
                            " steps. Give it a better start, or raise max_steps."));
  verdict.fail_if(
      can_start & (last.is_close | last.has_stalled) & ~has_converged,
      core::cat(
          "the residual has stopped falling before a root. The Jacobian may be singular there, "
          "or the tolerance too fine. Try another start",
          solver.is_dense(start) ? "." : ", or a preconditioner."));
  return verdict.applied_to(last.at.x);
}

/// A slow iteration takes short steps while it is still far off. But what is left to go is about
/// what was covered while the steps halved, so that is what must be within the tolerance.
Array repeated_application(const ArrayFunction& f, const Array& start,
                           const SolverOptions& options) {
  const Tolerance tolerance(options, start, 10'000);
  struct State {
    Array x, length;              ///< The last step, in tolerances.
    Array anchor, anchor_length;  ///< The same two, when the steps last halved.
    Array setbacks;  ///< The steps since then that were no shorter than the one before.
    Array steps, is_close, is_finite;
  };
  const auto apply = [&](const State& s) {
    const Array x = f(s.x), step = x - s.x;
    const Array length = largest_magnitude(where(step == 0, 0, step / tolerance.at(x)));
    const Array has_halved = length <= s.anchor_length / 2;
    const Array setbacks = where(has_halved, 0, s.setbacks + (length >= s.length));
    const Array rounding = where(setbacks < 8, 4 * tolerance.epsilon() * abs(x),
                                 16 * tolerance.epsilon() * largest_magnitude(x));
    const Array is_close = (has_halved & (s.steps > 0) & tolerance.allows(x - s.anchor, x)) |
                           all(abs(step) <= rounding);
    return State{x,
                 length,
                 where(has_halved, x, s.anchor),
                 where(has_halved, length, s.anchor_length),
                 setbacks,
                 s.steps + 1,
                 is_close,
                 all(isfinite(x))};
  };
  const State last = repeat_while(
      [&](const State& s) { return ~s.is_close & s.is_finite & (s.steps < tolerance.max_steps()); },
      apply, State{start, ops::infinity, start, ops::infinity, 0, 0, false, true});
  Verdict verdict(nan_if(options.nan_on_failure));
  verdict.fail_if(~last.is_finite,
                  "the iteration has reached a value that is not finite. If the function is no "
                  "contraction, solve f(x) - x = 0 with newton.");
  verdict.fail_if(last.is_finite & ~last.is_close,
                  core::cat("the iteration has not converged in ", tolerance.max_steps(),
                            " steps. Raise max_steps, or solve f(x) - x = 0 with newton."));
  return verdict.applied_to(last.x);
}

}  // namespace

Array newton_root(const ArrayFunction& f, const Array& start, const SolverOptions& options) {
  const Array root = without_derivatives([&] { return newton_iteration(f, start, options); });
  return implicit_root(f, root, options, detail::Krylov::gmres);
}

}  // namespace weir::solvers

namespace weir {

detail::Leaves detail::newton(const FlatFunction& f, const Leaves& start,
                              const SolverOptions& options, Site site) {
  return ops::call_for_leaves({"newton", site}, [&] {
    const solvers::Packing packing(start);
    const Array x = packing.pack(start);
    return packing.result(
        solvers::newton_root(solvers::traced(packing.packed(f), x, {.forward = 1}), x, options));
  });
}

detail::Leaves detail::fixed_point(const FlatFunction& f, const Leaves& start,
                                   const SolverOptions& options, Site site) {
  using namespace solvers;
  return ops::call_for_leaves({"fixed_point", site}, [&] {
    const Packing packing(start);
    const Array first = packing.pack(start);
    const ArrayFunction next = traced(packing.packed(f), first);
    const Array point =
        without_derivatives([&] { return repeated_application(next, first, options); });
    return packing.result(
        implicit_root([&](const Array& x) { return x - next(x); }, point, options, Krylov::gmres));
  });
}

}  // namespace weir
