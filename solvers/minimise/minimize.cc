// minimize(): L-BFGS inside a traced function, with the derivatives of its minimum.
#include "ops/trace/call.h"
#include "solvers/minimise/descent.h"
#include "solvers/roots/implicit.h"

namespace weir::solvers {
namespace {

using stats::LbfgsStatus;

/// A function whose root is the minimum. Each element on a bound equals it, and the gradient in the
/// others is zero. Its Jacobian is symmetric and positive definite.
ArrayFunction optimality(const ArrayFunction& f, const Array& minimum, const Box& box) {
  ArrayFunction gradient = gradient_of(f);
  if (!box.lower.has_value()) return gradient;
  const Array is_held =
      without_derivatives([&] { return box.blocks(minimum, -gradient(minimum)); });
  const Array bound = where(minimum <= box.lower, box.lower, box.upper);
  return
      [=](const Array& x) { return where(is_held, x - bound, gradient(where(is_held, bound, x))); };
}

Array checked_minimum(const ArrayFunction& f, const Array& start, const Box& box,
                      const Tolerance& tolerance, OnFailure on_failure) {
  const auto has_converged = [&](const Array& x, const Array& gradient, const Array& scale) {
    // The scale follows the largest curvature, so the step along the smallest may be much longer.
    return all(gradient == 0) | tolerance.allows(100 * scale * gradient, x);
  };
  // A flat valley shows only once the steps have settled on its floor, so one short step proves
  // nothing.
  constexpr std::int64_t confirmations = 8;
  const Descent last =
      descend(f, start, box,
              {stats::LbfgsOptions().history, tolerance.max_steps(), has_converged, confirmations});
  const Array can_start = ~last.has(LbfgsStatus::start_not_finite);
  const Array is_cut_short = last.has(LbfgsStatus::iteration_limit);
  Verdict verdict(on_failure);
  verdict.fail_if(~can_start, "the function or its gradient is not finite at the start.");
  verdict.fail_if(is_cut_short,
                  core::cat("the solver has not converged in ", tolerance.max_steps(),
                            " steps. Raise max_steps, or scale the unknowns more alike."));
  verdict.fail_if(
      can_start & ~is_cut_short & ~tolerance.is_root(optimality(f, last.at.x, box), last.at.x),
      "the function has stopped falling where its gradient is not zero. It may have a kink there, "
      "or no minimum. stats::lbfgs returns such a point.");
  return verdict.applied_to(last.at.x);
}

}  // namespace
}  // namespace weir::solvers

namespace weir {

detail::Leaves detail::minimize(const FlatFunction& f, const Leaves& start, const Leaves& lower,
                                const Leaves& upper, const SolverOptions& options, Site site) {
  using namespace solvers;
  return ops::call_for_leaves({"minimize", site}, [&] {
    const Packing packing(start);
    const Array given = packing.pack(start), first = cast(given, f64);
    const auto scalar = [&](const Array& x) {
      const Leaves value = as_users_code(f)(packing.unpack(x));
      if (value.size() != 1 || value[0].ndim() != 0 || !is_floating(value[0].dtype()))
        core::fail<ShapeError>("the function must return one floating-point scalar.");
      return value[0];
    };
    const ArrayFunction objective = traced(scalar, first, {.forward = 1, .transposed = 1});
    const Box box = box_of(lower, upper, start, [&](const Leaves& x) { return packing.pack(x); });
    const Tolerance tolerance(options, given, 10'000);
    const Array minimum = without_derivatives([&] {
      return checked_minimum(objective, first, box, tolerance, nan_if(options.nan_on_failure));
    });
    if (!ops::is_differentiated()) return packing.result(minimum);
    const ArrayFunction condition = optimality(objective, minimum, box);
    const auto equation = [&](const Array& x) { return cast(condition(cast(x, f64)), x.dtype()); };
    return packing.result(
        implicit_root(equation, cast(minimum, given.dtype()), options, Krylov::cg));
  });
}

}  // namespace weir
