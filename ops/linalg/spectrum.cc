#include "ops/linalg/spectrum.h"

#include <algorithm>
#include <cmath>

#include "ops/transforms/custom.h"
#include "weir/complex.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/searching.h"
#include "weir/type_info.h"

namespace weir::ops {
namespace {

using core::Library;

/// Element (i, j) is values[j] - values[i].
Array gaps_between(const Array& values) {
  return expand_dims(values, -2) - expand_dims(values, -1);
}

/// Moves repeated values apart, downwards, so that a value which was below a threshold stays below
/// it.
///
/// A function of a value w may vary on the scale of w, as a logarithm does, or on the scale of 1,
/// as an exponential does. A gap g changes the first one's derivative by about g / w, and gives the
/// second one's derivative of order k rounding errors of about eps / g^k. The gap balances the two,
/// but stays far below w. For values that are only rounding errors, the matrix's norm stands for w.
Array nudged(const Array& given, Library::Routine routine, int order) {
  const Array values = stop_gradient(given);
  const auto n = static_cast<double>(values.shape()[-1]);
  const double eps = finfo(values.dtype()).eps;
  const Array sizes = abs(values);
  const Array largest = max(sizes, -1, keepdims);
  const Array is_noise = sizes <= 4 * n * eps * largest;
  const Array scale = where(is_noise, where(largest > 0, largest, 1) / 16, sizes);
  const Array fraction = pow(eps / pow(minimum(scale, 1), order), 1.0 / (order + 1));
  const Array gap = scale * minimum(fraction, std::pow(eps, 0.5 / (order + 1))) / std::sqrt(n);
  const Array gaps = gaps_between(values);
  const bool descends = routine == Library::Routine::svd;
  const Array is_above = descends ? diagonal_offsets(gaps) < 0 : diagonal_offsets(gaps) > 0;
  const Array is_alike = expand_dims(is_noise, -1) == expand_dims(is_noise, -2);
  Array steps = sum(is_above & is_alike & (abs(gaps) < 0.5 * expand_dims(gap, -1)), -1);
  // The tangents of singular vectors also divide by the singular values themselves. A first
  // derivative can bear any divisor but zero, and so keeps the tiny values of a graded matrix.
  if (descends) steps = steps + (order > 1 ? is_noise : sizes <= eps * eps * largest);
  return given - gap * cast(steps, gap.dtype());
}

/// x[i, j] / (values[j] - values[i]), and zero on the diagonal.
Array over_gaps(const Array& x, const Array& values) {
  const Array gaps = gaps_between(values);
  const Array is_diagonal = diagonal_offsets(gaps) == 0;
  return x * where(is_diagonal, 0, 1 / where(is_diagonal, 1, gaps));
}

/// With A V = V W, inverse(V) dA V is dW + X W - W X, where X = inverse(V) dV.
Leaves eigen_tangents(const Leaves& results, const Array& da, bool is_hermitian) {
  const Array &values = results[0], &vectors = results[1];
  const Array moved = product(da, vectors);
  const Array both = is_hermitian ? product(adjoint(vectors), moved) : solve(vectors, moved);
  return {is_hermitian ? real(main_diagonal(both)) : main_diagonal(both),
          product(vectors, over_gaps(both, values))};
}

/// With A = U S V', U' dA V is dS + (X + Y) S - S (X - Y), where U' dU = X + Y and V' dV = X - Y.
/// Its Hermitian part gives X, and the rest gives Y. Columns that only complete U follow its span.
Leaves svd_tangents(const Leaves& results, const Array& da) {
  const Array &values = results[0], &vh = results[2];
  const std::int64_t n = values.shape()[-1];
  const Array u = block_of(results[1], {}, {0, n});
  const Array moved = product(da, adjoint(vh));
  const Array both = product(adjoint(u), moved);
  const Array row = expand_dims(values, -2);
  const Array x = over_gaps(both + adjoint(both), 2 * values);
  const Array y = (both - adjoint(both)) / (2 * (row + expand_dims(values, -1)));
  Array du = product(u, x + y);
  if (da.shape()[-2] > n) du = du + (moved - product(u, both)) / row;
  if (results[1].shape()[-1] > n)
    du = concatenate({du, -product(u, product(adjoint(du), block_of(results[1], {}, {n})))}, -1);
  return {real(main_diagonal(both)), du, product(y - x, vh)};
}

/// `order` is the number of derivatives that will be taken in all.
Leaves decomposed(const Library& op, const Array& a, int order, bool is_nudged) {
  const auto value = [=](const Leaves& at) {
    Leaves results = decompose(op, at[0]);
    if (is_nudged) results[0] = nudged(results[0], op.routine, order);
    return results;
  };
  const auto forward = [=](const Leaves& at, const Leaves& tangents) {
    // The values alone need the vectors for their tangent, but not the vectors' tangents.
    const bool has_vectors = op.vectors != Library::Vectors::none;
    if (has_vectors) ++Trace::active().outermost().nudges;
    const Leaves results = has_vectors ? decomposed(op, at[0], order, true)
                                       : decomposed({op.routine, Library::Vectors::reduced}, at[0],
                                                    std::max(order - 1, 1), false);
    const Leaves changes =
        op.routine == Library::Routine::svd
            ? svd_tangents(results, tangents[0])
            : eigen_tangents(results, tangents[0], op.routine == Library::Routine::eigh);
    return has_vectors ? joined(results, changes) : Leaves{results[0], changes[0]};
  };
  return with_forward_rule({a}, value, forward);
}

}  // namespace

Leaves spectral_decomposition(const Library& op, const Array& a) {
  return decomposed(op, a, std::max(Trace::active().pending().forward, 1), false);
}

Array phases_of_columns(const Array& vectors) {
  if (vectors.size() == 0) return constant(1, {vectors.dtype(), {}});
  const Array largest = argmax(abs(stop_gradient(vectors)), -2, keepdims);
  return conj(sign(take_along_axis(vectors, largest, -2)));
}

}  // namespace weir::ops
