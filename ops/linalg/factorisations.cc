// The LU and QR factorisations.
#include <algorithm>
#include <cmath>

#include "ops/linalg/lu.h"
#include "ops/trace/compose.h"
#include "weir/complex.h"
#include "weir/creation.h"
#include "weir/decompositions.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"

namespace weir {
namespace ops {
namespace {

/// For each matrix, 1 if it is finite and NaN if not. Unlike a selection, multiplying by it makes
/// the derivatives NaN too.
Array nan_unless_finite(const Array& a) {
  return where(all(isfinite(a), {-2, -1}, keepdims), constant(1, {magnitude_type(a.dtype()), {}}),
               std::nan(""));
}

/// The tangent of Q's first columns, and that of R, for a matrix that is not wide. dA inverse(R) is
/// dQ + Q dR inverse(R), in which Q' dQ is skew-Hermitian and dR inverse(R) is upper triangular
/// with a real diagonal.
Leaves narrow_qr_tangents(const Array& q, const Array& r, const Array& da) {
  const Array scaled = swapped(solve_triangle(swapped(r), swapped(da), {}));
  const Array both = product(adjoint(q), scaled);
  const Array below = tril(both, -1);
  const Array upper =
      where(diagonal_offsets(both) == 0, real(both), triu(both, 1) + adjoint(below));
  return {scaled - product(q, upper), product(upper, r)};
}

/// The tangent of the columns Q2 that complete Q1 to a square Q. Orthogonality gives Q1' dQ2. How
/// Q2 turns within its own span follows from Q's being a product of as many reflectors as Q1 has
/// columns: then Q2 = E2 + (E1 - Q1) K Q21', where [E1 E2] = I and K = inverse(I - Q11').
Array completion_tangent(const Array& q, const Array& dq) {
  const Slice head{0, dq.shape()[-1]}, tail{dq.shape()[-1]};
  const Array q2 = block_of(q, {}, tail), q11 = block_of(q, head, head);
  // K does not exist where a column needed no reflector, and there Q2 jumps. Its span does not.
  const Array inverse = inv(identity_like(q11) - adjoint(q11));
  const Array k = where(isnan(inverse), 0, inverse);
  const Array z = product(k, adjoint(block_of(q, tail, head)));
  const Array across = product(adjoint(q2), dq);
  const Array moved = adjoint(block_of(dq, tail, {})) + product(adjoint(block_of(dq, head, {})), z);
  return product(product(q2, product(adjoint(block_of(q, head, tail)), k)), moved) -
         product(product(q2, across), z) - product(block_of(q, {}, head), adjoint(across));
}

/// Q and R.
Leaves factorise_qr(const Array& a, core::Library::Vectors vectors) {
  const auto value = [=](const Leaves& at) {
    const Leaves results = decompose({core::Library::Routine::qr, vectors}, at[0]);
    return Leaves{results[1], results[0]};
  };
  const auto forward = [=](const Leaves& at, const Leaves& tangents) {
    const Array &matrix = at[0], &da = tangents[0];
    const Leaves results = factorise_qr(matrix, vectors);
    const Array &q = results[0], &r = results[1];
    const std::int64_t k = std::min(da.shape()[-2], da.shape()[-1]);
    const Slice head{0, k}, tail{k};
    Leaves changes =
        narrow_qr_tangents(block_of(q, {}, head), block_of(r, head, head), block_of(da, {}, head));
    Array &dq = changes[0], &dr = changes[1];
    if (da.shape()[-1] > k) {
      const Array rest = product(adjoint(dq), block_of(matrix, {}, tail)) +
                         product(adjoint(q), block_of(da, {}, tail));
      dr = concatenate({dr, rest}, -1);
    } else if (q.shape()[-1] > k) {
      dq = concatenate({dq, completion_tangent(q, dq)}, -1);
      dr = concatenate({dr, zeros_like(block_of(r, tail, {}))}, -2);
    }
    return joined(results, changes);
  };
  return with_forward_rule({a}, value, forward);
}

}  // namespace
}  // namespace ops

LuFactors lu_factor(const Operand& a) {
  const ops::Leaves results = ops::call_for_leaves({"lu_factor", a.site(), {&a}}, [&] {
    const Array matrices = ops::checked_matrices(*a);
    const auto factors = ops::Factors::of(matrices);
    return ops::Leaves{
        ops::in_precision_of(factors.both * ops::nan_unless_finite(matrices), a->dtype()),
        factors.rows};
  });
  return {results[0], results[1]};
}

Lu lu(const Operand& a) {
  const ops::Leaves results = ops::call_for_leaves({"lu", a.site(), {&a}}, [&] {
    const Array matrices = ops::checked_matrices(*a);
    const auto factors = ops::Factors::of(matrices);
    const Array is_moved = expand_dims(factors.rows, -2) == expand_dims(arange(a->shape()[-2]), 1);
    ops::Leaves parts{is_moved, factors.lower(), factors.upper()};
    for (Array& part : parts)
      part = ops::in_precision_of(part * ops::nan_unless_finite(matrices), a->dtype());
    return parts;
  });
  return {results[0], results[1], results[2]};
}

Array lu_solve(const LuFactors& factors, const Operand& b) {
  return ops::call("lu_solve", b, [&] {
    const Array& rows = factors.rows;
    if (b->ndim() == 0 || rows.ndim() == 0 ||
        rows.shape()[-1] != b->shape()[b->ndim() == 1 ? 0 : -2])
      core::fail<ShapeError>("the rows of ", ops::type_of(*b), " do not match those of ",
                             ops::type_of(factors.lu), ".");
    const Array columns = b->ndim() == 1 ? expand_dims(*b, 1) : *b;
    const std::vector<Array> alike = broadcast_arrays({columns, expand_dims(rows, -1)});
    const Array half = solve_triangular(factors.lu, take_along_axis(alike[0], alike[1], -2),
                                        {.lower = true, .unit_diagonal = true});
    const Array x = solve_triangular(factors.lu, half);
    return b->ndim() == 1 ? squeeze(x, -1) : x;
  });
}

Qr qr(const Operand& a, QrMode mode) {
  const ops::Leaves results = ops::call_for_leaves({"qr", a.site(), {&a}}, [&] {
    using Vectors = core::Library::Vectors;
    ops::Leaves parts = ops::factorise_qr(
        ops::checked_matrices(*a), mode == QrMode::complete ? Vectors::full : Vectors::reduced);
    for (Array& part : parts) part = ops::in_precision_of(part, a->dtype());
    return parts;
  });
  return {results[0], results[1]};
}

}  // namespace weir
