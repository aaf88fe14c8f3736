// The Krylov methods that keep only a few vectors: CG, MINRES and BiCGSTAB.
#include "solvers/linear/krylov.h"

namespace weir::solvers {

Iterate conjugate_gradients(const KrylovRun& run) {
  struct State {
    Iterate at;
    Array residual, direction;
    Array squared;
    Array product;  ///< Of the last residual with its preconditioned form.
  };
  const auto step = [&](const State& s) {
    const Array z = run.preconditioned(s.residual);
    const Array product = run.preconditioner ? real_inner_product(s.residual, z) : s.squared;
    const Array direction = z + scaled(product / s.product, s.direction);
    const Array image = run.apply(direction);
    const Array length = product / real_inner_product(direction, image);
    const Array residual = s.residual - scaled(length, image);
    return State{{s.at.x + scaled(length, direction), s.at.steps + 1},
                 residual,
                 direction,
                 squared_norm(residual),
                 product};
  };
  const Array zero = zeros_of(run.b);
  return repeat_while([&](const State& s) { return run.goes_on(s.squared, s.at.steps); }, step,
                      State{{zero, 0}, run.b, zero, run.squared, 1.0})
      .at;
}

/// Paige and Saunders's method. The Lanczos process reduces the matrix to a tridiagonal one, with
/// alpha on its diagonal and beta beside it. One Givens rotation in each step extends its QR
/// factorisation, whose three diagonals give a recurrence for the directions.
Iterate minimal_residuals(const KrylovRun& run) {
  struct Rotation {
    Array cosine, sine;
  };
  struct State {
    Iterate at;
    Array previous, current;  ///< Lanczos vectors. The current one is not yet normalised.
    Array z;                  ///< The current one, preconditioned.
    Array beta;
    Array older_direction, direction;
    Rotation older, last;
    Array residual;  ///< Its norm, with a sign, in the metric of the preconditioner.
  };
  const auto step = [&](const State& s) {
    const Array v = divided(s.current, s.beta), z = run.preconditioner ? divided(s.z, s.beta) : v;
    const Array image = run.apply(z);
    const Array alpha = real_inner_product(z, image);
    const Array next = image - scaled(alpha, v) - scaled(s.beta, s.previous);
    const Array next_z = run.preconditioned(next);
    const Array beta = sqrt(real_inner_product(next, next_z));

    const Array turned = s.older.cosine * s.beta;
    const Array two_above = s.older.sine * s.beta;
    const Array above = s.last.cosine * turned + s.last.sine * alpha;
    const Array diagonal = s.last.cosine * alpha - s.last.sine * turned;
    const Array pivot = hypot(diagonal, beta);
    const Rotation rotation{diagonal / pivot, beta / pivot};
    const Array direction =
        divided(z - scaled(above, s.direction) - scaled(two_above, s.older_direction), pivot);
    return State{{s.at.x + scaled(rotation.cosine * s.residual, direction), s.at.steps + 1},
                 v,
                 next,
                 next_z,
                 beta,
                 s.direction,
                 direction,
                 s.last,
                 rotation,
                 -rotation.sine * s.residual};
  };
  const Array zero = zeros_of(run.b), z = run.preconditioned(run.b);
  const Array beta = sqrt(real_inner_product(run.b, z));
  const auto goes_on = [&](const State& s) {
    return run.goes_on(square(s.residual / beta) * run.squared, s.at.steps);
  };
  return repeat_while(
             goes_on, step,
             State{{zero, 0}, zero, run.b, z, beta, zero, zero, {1.0, 0.0}, {1.0, 0.0}, beta})
      .at;
}

/// Van der Vorst's method, preconditioned from the right. The usual shadow residual is b, which
/// breaks down at once for a matrix such as a rotation, so this takes an irregular one. At a
/// breakdown the run ends with its last good iterate.
Iterate stabilised_biconjugate_gradients(const KrylovRun& run) {
  struct State {
    Iterate at;
    Array residual, direction, squared;
    Array rho;  ///< The product of the shadow with the residual.
  };
  const Array shadow = irregular_like(run.b) - 1.5;
  const auto ratio = [](const Array& a, const Array& b) {
    return where(isfinite(a / b), a / b, 0);
  };
  const auto step = [&](const State& s) {
    const Array p = run.preconditioned(s.direction), v = run.apply(p);
    const Array alpha = ratio(s.rho, inner_product(shadow, v));
    const Array half = s.residual - scaled(alpha, v);
    const Array z = run.preconditioned(half), t = run.apply(z);
    const Array omega = ratio(inner_product(t, half), squared_norm(t));
    const Array residual = half - scaled(omega, t);
    const Array rho = inner_product(shadow, residual);
    const Array beta = ratio(rho * alpha, s.rho * omega);
    return State{{s.at.x + scaled(alpha, p) + scaled(omega, z), s.at.steps + 1},
                 residual,
                 residual + scaled(beta, s.direction - scaled(omega, v)),
                 where(beta == 0, 0, squared_norm(residual)),
                 rho};
  };
  return repeat_while(
             [&](const State& s) { return run.goes_on(s.squared, s.at.steps); }, step,
             State{{zeros_of(run.b), 0}, run.b, run.b, run.squared, inner_product(shadow, run.b)})
      .at;
}

}  // namespace weir::solvers
