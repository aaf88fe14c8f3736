// GMRES, preconditioned from the right. Arnoldi's process, by modified Gram-Schmidt, builds an
// orthonormal basis in which the matrix is upper Hessenberg. Givens rotations keep that triangular,
// which gives the norm of the least residual at each step without forming x.
#include "solvers/linear/krylov.h"
#include "weir/indexing.h"

namespace weir::solvers {
namespace {

/// The rotation that takes (a, b) to (conj(cosine) a + sine b, cosine b - sine a).
struct Givens {
  Array cosine, sine;
};

struct Arnoldi {
  Array basis;
  Array next;      ///< The vector that joins the basis in the coming step.
  Array triangle;  ///< Its rows are the columns of the rotated Hessenberg matrix.
  Givens rotations;
  Array target;    ///< The rotated right-hand side.
  Array residual;  ///< The element of that which is left over.
  Array steps;
};

Arnoldi extended(const KrylovRun& run, Arnoldi s) {
  const Array k = s.steps;
  s.basis = update(s.basis, k, s.next);
  using Projection = std::pair<Array, Array>;
  const auto project_out = [&](const Array& j, const Projection& p) {
    const Array v = s.basis[j], length = inner_product(v, p.first);
    return Projection(p.first - scaled(length, v), update(p.second, j, length));
  };
  const Projection projected = repeat_for(
      k + 1, project_out, Projection(run.apply(run.preconditioned(s.next)), zeros_of(s.target)));
  const Array below = sqrt(squared_norm(projected.first));

  const auto rotate = [&](const Array& j, const Array& h) {
    const Array cosine = s.rotations.cosine[j], sine = s.rotations.sine[j], a = h[j], b = h[j + 1];
    return update(update(h, j, ops::conjugated(cosine) * a + sine * b), j + 1,
                  cosine * b - sine * a);
  };
  const Array column = repeat_for(k, rotate, projected.second);
  const Array pivot = hypot(abs(column[k]), below);
  const Givens last{column[k] / pivot, below / pivot};
  return {s.basis,
          scaled(1 / below, projected.first),
          update(s.triangle, k, update(column, k, pivot)),
          {update(s.rotations.cosine, k, last.cosine), update(s.rotations.sine, k, last.sine)},
          update(s.target, k, ops::conjugated(last.cosine) * s.residual),
          -last.sine * s.residual,
          k + 1};
}

/// Solves the triangular system from its last row up, and adds up the basis as it goes.
Array least_residual_point(const Arnoldi& s) {
  using Substitution = std::pair<Array, Array>;
  const auto substitute = [&](const Array& i, const Substitution& at) {
    const Array j = s.steps - 1 - i, column = s.triangle[j];
    const Array weight = at.second[j] / column[j];
    return Substitution(at.first + scaled(weight, s.basis[j]), at.second - weight * column);
  };
  return repeat_for(s.steps, substitute, Substitution(zeros_of(s.next), s.target)).first;
}

}  // namespace

Iterate gmres_cycle(const KrylovRun& run, std::int64_t length) {
  core::Type basis = type_of(run.b);
  basis.shape.insert(0, length);
  const DType wide = result_type(basis.dtype, f64);
  const Array norm = sqrt(run.squared), numbers = ops::constant(0, {wide, {length}});
  const Arnoldi first{ops::arbitrary(basis),
                      divided(run.b, norm),
                      ops::constant(0, {wide, {length, length}}),
                      {numbers, ops::constant(0, {f64, {length}})},
                      numbers,
                      norm,
                      0};
  const auto goes_on = [&](const Arnoldi& s) {
    return run.goes_on(square(s.residual), s.steps) & (s.steps < length);
  };
  const Arnoldi last = repeat_while(
      goes_on, [&](const Arnoldi& s) { return extended(run, s); }, first);
  return {run.preconditioned(least_residual_point(last)), last.steps};
}

}  // namespace weir::solvers
