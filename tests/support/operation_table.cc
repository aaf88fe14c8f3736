// Every operation, under the name of its row in tools/operation_table.py.
#include "tests/support/operation_table.h"

#include <cmath>

#include "weir/weir.h"

namespace weir::test {
namespace {

std::vector<Array> rest(const std::vector<Array>& parts) {
  return {parts.begin() + 1, parts.end()};
}

}  // namespace

#define ROW(name, ...)                                                       \
  {                                                                          \
    #name,                                                                   \
        []([[maybe_unused]] const Array& a, [[maybe_unused]] const Array& b, \
           [[maybe_unused]] const Array& c) -> Array { return __VA_ARGS__; } \
  }

std::vector<Operation> operation_table() {
  // clang-format off
  return {
      // creation.h
      ROW(copy, copy(a)),
      ROW(astype_f32, astype(a, f32)),
      ROW(astype_i32, astype(a, i32)),
      ROW(astype_boolean, astype(a, boolean)),
      ROW(named, named(a, "a")),
      ROW(full, full(stack({a, a}).shape(), a)),
      ROW(full_like, full_like(a, b)),
      ROW(zeros_like, zeros_like(a)),
      ROW(ones_like, ones_like(a)),
      ROW(empty_like, empty_like(a)),
      ROW(zeros, zeros(a.shape(), a.dtype())),
      ROW(ones, ones(a.shape(), a.dtype())),
      ROW(empty, empty(a.shape(), a.dtype())),
      ROW(arange, arange(2, a.size(), 3)),
      ROW(linspace, linspace(a, b, 5, (a * 1.0).dtype())),
      ROW(linspace_open, linspace(1, 2, a.size(), {.endpoint = false})),
      ROW(eye, eye(a.size(), 5, -1, a.dtype())),
      ROW(meshgrid, stack(meshgrid({a, b, c}))),
      ROW(meshgrid_ij, stack(meshgrid({a, b}, {"ij"}))),
      ROW(meshgrid_sparse, meshgrid({a, b}, {.sparse = true})[1]),
      // elementwise.h
      ROW(add, a + b),
      ROW(subtract, a - b),
      ROW(multiply, a * b),
      ROW(divide, a / b),
      ROW(negative, -a),
      ROW(abs, abs(a)),
      ROW(sign, sign(a)),
      ROW(square, square(a)),
      ROW(pow, pow(a, b)),
      ROW(pow_whole, pow(a, 3)),
      ROW(maximum, maximum(a, b)),
      ROW(minimum, minimum(a, b)),
      ROW(clip, clip(a, b, c)),
      ROW(sqrt, sqrt(a)),
      ROW(exp, exp(a)),
      ROW(expm1, expm1(a)),
      ROW(log, log(a)),
      ROW(log1p, log1p(a)),
      ROW(sin, sin(a)),
      ROW(cos, cos(a)),
      ROW(tanh, tanh(a)),
      ROW(sigmoid, sigmoid(a)),
      ROW(erf, erf(a)),
      ROW(erfc, erfc(a)),
      ROW(erfinv, erfinv(a)),
      ROW(ndtr, ndtr(a)),
      ROW(floor, floor(a)),
      ROW(ceil, ceil(a)),
      ROW(logaddexp, logaddexp(a, b)),
      ROW(equal, a == b),
      ROW(not_equal, a != b),
      ROW(less, a < b),
      ROW(less_equal, a <= b),
      ROW(greater, a > b),
      ROW(greater_equal, a >= b),
      ROW(isnan, isnan(a)),
      ROW(isinf, isinf(a)),
      ROW(isfinite, isfinite(a)),
      ROW(logical_and, logical_and(a, b)),
      ROW(logical_or, logical_or(a, b)),
      ROW(logical_not, logical_not(a)),
      ROW(bitwise_and, a & b),
      ROW(bitwise_or, a | b),
      ROW(bitwise_xor, a ^ b),
      ROW(bitwise_not, ~a),
      ROW(left_shift, left_shift(a, b)),
      ROW(right_shift, right_shift(a, b)),
      ROW(where, where(a, b, c)),
      ROW(stop_gradient, stop_gradient(a)),
      // reduce.h
      ROW(sum, sum(a)),
      ROW(sum_axes, sum(a, {0, 2}, keepdims)),
      ROW(mean, mean(a, 1)),
      ROW(max, max(a, 1)),
      ROW(min, min(a)),
      ROW(logsumexp, logsumexp(a, 1)),
      ROW(logsumexp_mask, logsumexp(a, 1, {.where = b})),
      ROW(softmax, softmax(a, 1)),
      ROW(softmax_mask, softmax(a, {}, {.where = b})),
      ROW(log_softmax, log_softmax(a, 1)),
      ROW(any, any(a, 1)),
      ROW(all, all(a, 1)),
      ROW(cumsum, cumsum(a)),
      ROW(diff, diff(a)),
      ROW(diff_twice, diff(a, {.n = 2, .axis = 0})),
      ROW(diff_joined, diff(a, {.prepend = b, .append = c})),
      ROW(trapezoid, trapezoid(a, b)),
      ROW(trapezoid_spacing, trapezoid(a, 0.5, 0)),
      // statistics.h
      ROW(prod, prod(a, 1)),
      ROW(prod_axes, prod(a, {0, 1}, keepdims)),
      ROW(var, var(a)),
      ROW(var_ddof, var(a, 1, {.ddof = 1, .keepdims = true})),
      ROW(stddev, stddev(a, 1)),
      ROW(cumprod, cumprod(a)),
      ROW(cumulative_sum, cumulative_sum(a, 1, {true})),
      ROW(cumulative_prod, cumulative_prod(a, 1, {true})),
      // searching.h
      ROW(argmax, argmax(a, 1)),
      ROW(argmin, argmin(a, {}, keepdims)),
      ROW(count_nonzero, count_nonzero(a, 1)),
      ROW(nonzero, stack(nonzero(a))),
      ROW(nonzero_sized, nonzero(a, {20, -1}).back()),
      ROW(searchsorted, searchsorted(a, b)),
      ROW(searchsorted_right, searchsorted(a, b, Side::right)),
      ROW(isin, isin(a, b)),
      ROW(array_equal, array_equal(a, a)),
      ROW(allclose, allclose(a, b, {.rtol = 0.5, .atol = 3})),
      // manipulation.h
      ROW(reshape, reshape(a, {-1, 1})),
      ROW(broadcast_to, broadcast_to(a, {2, 3, 7})),
      ROW(broadcast_arrays, stack(broadcast_arrays({a, b}))),
      ROW(transpose, transpose(a)),
      ROW(permute_dims, permute_dims(a, {1, 2, 0})),
      ROW(moveaxis, moveaxis(a, 0, -1)),
      ROW(moveaxis_several, moveaxis(a, {0, 2}, {1, 0})),
      ROW(swapaxes, swapaxes(a, 0, -1)),
      ROW(matrix_transpose, matrix_transpose(a)),
      ROW(expand_dims, expand_dims(a, {0, -1})),
      ROW(squeeze, squeeze(a)),
      ROW(flip, flip(a)),
      ROW(concatenate, concatenate({a, b}, 1)),
      ROW(concat, concat({a, b})),
      ROW(stack, stack({a, b}, -1)),
      ROW(unstack, stack(unstack(a, 1))),
      ROW(split, stack(split(a, 3))),
      ROW(split_at, concat(rest(split(a, {2, -2, 9}, 1)), 1)),
      ROW(array_split, array_split(a, 4, 1)[2]),
      ROW(repeat, repeat(a, 2)),
      ROW(repeat_each, repeat(a, array({2, 0, 3}), 0)),
      ROW(tile, tile(a, {2, 1, 3})),
      // pad.h
      ROW(pad, pad(a, {1, 2})),
      ROW(pad_value, pad(a, 1, {.constant_value = b})),
      ROW(pad_edge, pad(a, {{0, 2}, {1, 0}}, {PadMode::edge})),
      ROW(pad_reflect, pad(a, {2, 7}, {PadMode::reflect})),
      ROW(pad_symmetric, pad(a, {7, 2}, {PadMode::symmetric})),
      ROW(pad_wrap, pad(a, {4, 7}, {PadMode::wrap})),
      // diagonals.h
      ROW(tril, tril(a, 1)),
      ROW(triu, triu(a, -1)),
      ROW(diagonal, diagonal(a, {-1, 2, 0})),
      ROW(trace, trace(a, {.offset = 1})),
      ROW(diag_of_matrix, diag(a, 5)),
      ROW(diag_of_vector, diag(a, -2)),
      // indexing.h
      ROW(slice, a[{Slice{none, none, -1}, newaxis, Slice{1, 6, 2}}]),
      ROW(index, a[{ellipsis, -1}]),
      ROW(index_arrays, a[{b & 1, all, b}]),
      ROW(index_mask, a[b]),
      ROW(index_mask_inside, a[{all, b}]),
      ROW(at_clamp, at(a, {all, b}, {OutOfRange::clamp, false})),
      ROW(at_fill, at(a, {all, b}, {OutOfRange::fill, true, c})),
      ROW(take, take(a, b, 1)),
      ROW(take_along_axis, take_along_axis(a, b, 1)),
      ROW(update_slice, update(a, {Slice{1}, Slice{0, none, 3}}, b)),
      ROW(update, update(a, {all, b}, c)),
      ROW(update_mask, update(a, b, c)),
      ROW(update_drop, update(a, {all, b}, c, {OutOfRange::drop})),
      ROW(update_add, update_add(a, {all, b}, c)),
      ROW(update_add_drop, update_add(a, {all, b}, c, {OutOfRange::drop})),
      // segments.h
      ROW(segment_sum, segment_sum(a, b, 4, OutOfRange::drop)),
      // interpolate.h
      ROW(interp, interp(a, b, c)),
      ROW(interp_ends, interp(a, b, c, {.left = -3, .right = 3})),
      // linalg.h
      ROW(matmul, matmul(a, b)),
      ROW(matmul_vector, matmul(a, b)),
      // products.h
      ROW(dot, dot(a, b)),
      ROW(dot_vectors, dot(a, b)),
      ROW(inner, inner(a, b)),
      ROW(outer, outer(a, b)),
      ROW(vecdot, vecdot(a, b, 0)),
      ROW(cross, cross(a, b, 0)),
      ROW(tensordot, tensordot(a, b)),
      ROW(tensordot_axes, tensordot(a, b, {2, 0}, {0, 1})),
      ROW(einsum_chain, einsum("ij,kl,jk", {a, b, c})),
      ROW(einsum_batch, einsum("...j,...jk->k...", {a, b})),
      ROW(einsum_diagonal, einsum("iji,k->ki", {a, b})),
      ROW(einsum_broadcast, einsum("ij,ij,j->i", {a, b, c})),
      ROW(einsum_implicit, einsum("bA...", {a})),
      // norms.h
      ROW(norm, norm(a)),
      ROW(vector_norm_0, vector_norm(a, 1, {0})),
      ROW(vector_norm_1, vector_norm(a, 0, {1, true})),
      ROW(vector_norm_3, vector_norm(a, 1, {3})),
      ROW(vector_norm_inf, vector_norm(a, 1, {HUGE_VAL})),
      ROW(vector_norm_least, vector_norm(a, 1, {-HUGE_VAL})),
      ROW(matrix_norm, matrix_norm(a)),
      ROW(matrix_norm_1, matrix_norm(a, MatrixNorm::max_column_sum)),
      ROW(matrix_norm_least, matrix_norm(a, MatrixNorm::min_row_sum)),
      // tree.h
      ROW(ravel, ravel(std::pair(a, b))),
      ROW(unravel, unravel(ravel(a), reshape(a, {-1}))),
      ROW(vdot, vdot(a, b)),
  };
  // clang-format on
}

}  // namespace weir::test
