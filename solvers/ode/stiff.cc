#include "solvers/ode/stiff.h"

#include <algorithm>
#include <cmath>

#include "solvers/roots/implicit.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

/// The finest relative residual that an iterative solve is asked for.
double finest_residual(DType precision) { return precision == f64 ? 1e-11 : 1e-4; }

}  // namespace

/// The rate on the packed state, and its derivatives at one point.
struct Stiff::LocalRate {
  const Rate& rate;
  const Packing& packing;
  Array x, t;

  Array operator()(const Array& state, const Array& time) const {
    return packing.pack(rate(packing.unpack(state), time));
  }

  Array jacobian_times(const Array& v) const {
    return where_finite(jacobian_at([&](const Array& state) { return (*this)(state, t); }, x)(v));
  }

  Array drift() const {
    return where_finite(
        jacobian_at([&](const Array& time) { return (*this)(x, time); }, t)(literal(1)));
  }
};

Leaves constraints_of(const FlatFunction& mass, const Leaves& y) {
  const Packing packing(y);
  return without_derivatives([&] {
    return tree_map([](const Array& row) { return row == 0; },
                    mass(packing.unpack(irregular_like(packing.pack(y)))));
  });
}

/// An iterative solve that fails gives NaN, so that the step is tried again with a shorter length.
Stiff::Stiff(const FlatFunction& mass, const MakePreconditioner& preconditioner, const Leaves& like,
             const OdeOptions& options, DType precision)
    : packing_(like),
      options_(options),
      precision_(precision),
      solver_{options.jacobian,
              preconditioner,
              {.method = detail::Krylov::bicgstab,
               .rtol = std::max(options.rtol / 100, finest_residual(precision)),
               .max_steps = 1000,
               .on_failure = OnFailure::nan}} {
  if (!mass) return;
  mass_ = [mass, packing = packing_](const Array& v) {
    return packing.pack(mass(packing.unpack(v)));
  };
  is_constraint_ =
      ops::reshaped(weir::ravel(constraints_of(mass, like)), packing_.pack(like).shape());
}

Array Stiff::row_weights(const Array& weight) const {
  return mass_ ? where(is_constraint_, 1, weight) : weight;
}

LinearMap Stiff::matrix(const LocalRate& f, const Array& weight) const {
  return [this, &f, weights = row_weights(weight)](const Array& v) {
    return (mass_ ? mass_(v) : v) - weights * f.jacobian_times(v);
  };
}

Trial Stiff::step(const Rate& rate, const Leaves& y, const Leaves& slope, const Array& t,
                  const Array& h) const {
  const LocalRate f{rate, packing_, packing_.pack(y), t};
  // An iterative solve of a stage may leave a hundredth of the finest tolerance of any element.
  JacobianSolver absolute = solver_;
  absolute.settings.derivative_rtol =
      std::exchange(absolute.settings.rtol, finest_residual(precision_));
  const Array finest = options_.atol + options_.rtol * (f.x.size() > 0 ? min(abs(f.x)) : t);
  const LinearSolver inverse = absolute.for_matrix(
      matrix(f, rodas_gamma * h), f.x, std::sqrt(static_cast<double>(f.x.size())) / 100 * finest);

  const ops::Pending pending = ops::Trace::active().pending();
  const Array weights = row_weights(rodas_gamma * h);
  const LinearlyImplicit equation{
      [&](const Leaves& x, const Array& time) { return Leaves{f(x[0], time)}; },
      {f.drift()},
      [&](const Leaves& force, const Leaves& history) {
        const Array side = weights * force[0];
        return Leaves{
            inverse(history.empty() ? side : side + (mass_ ? mass_(history[0]) : history[0]))};
      },
      pending.forward > 0 && pending.transposed > 0};
  Trial trial = rodas_step(equation, {f.x}, {packing_.pack(slope)}, t, h);
  for (Leaves* part :
       {&trial.y, &trial.slope, &trial.error, &trial.curve[0], &trial.curve[1], &trial.curve[2]})
    *part = packing_.unpack(part->front());
  return trial;
}

Leaves Stiff::solve(const Rate& rate, const Leaves& y, const Leaves& b, const Array& t,
                    const Array& weight) const {
  const LocalRate f{rate, packing_, packing_.pack(y), t};
  return packing_.unpack(solver_.for_matrix(matrix(f, weight), f.x)(packing_.pack(b)));
}

Leaves Stiff::velocity(const Rate& rate, const Leaves& y, const Array& t) const {
  const LocalRate f{rate, packing_, packing_.pack(y), t};
  return solve(rate, y, packing_.unpack(where(is_constraint_, f.drift(), f(f.x, t))), t,
               literal(0));
}

Leaves Stiff::made_consistent(const Rate& rate, const Leaves& y, const Array& t) const {
  if (!mass_) return y;
  const LocalRate f{rate, packing_, packing_.pack(y), t};
  const auto project = [&](const Array& given) {
    const auto residual = [&](const Array& x) {
      return where(is_constraint_, f(x, t), mass_(x - given));
    };
    const double accuracy = std::sqrt(epsilon_of(precision_));
    const Array x = newton_root(residual, given,
                                {.rtol = accuracy,
                                 .atol = std::max(options_.atol, accuracy * std::sqrt(accuracy)),
                                 .nan_on_failure = true,
                                 .jacobian = solver_.method,
                                 .preconditioner = solver_.preconditioner});
    if (!options_.nan_past_max_steps) {
      check(
          all(isfinite(x)) | ~all(isfinite(given)),
          "the constraints cannot be satisfied near the state at the start, or after a jump. They "
          "must determine the unknowns that have no derivative (index 1).");
    }
    return x;
  };
  return packing_.unpack(only_if(any(is_constraint_), f.x, project));
}

}  // namespace weir::solvers::ode
