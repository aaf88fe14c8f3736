// The basic operations, under the names of their rows in tools/operation_tables/basic.py.
#include <array>
#include <cmath>

#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {
namespace {

// These are borrowed as arrays, so that they follow the inputs to their device.
constexpr std::array times = {0.0, 0.25, 0.5};
constexpr std::array counts = {2, 0, 3};

std::vector<Array> rest(const std::vector<Array>& parts) {
  return {parts.begin() + 1, parts.end()};
}

Array assigned(const Array& a, const Array& b) {
  Array x = a;
  x += b;
  x *= 2;
  x -= a;
  x /= 4;
  return x %= 8;
}

// What follows mirrors tools/operation_references.py. A scalar is left for the operation to refuse.

Array dominant(const Array& x) {
  if (x.ndim() == 0) return x;
  const std::int64_t size = x.shape()[-1];
  return x + 6 * size * eye(size, x.dtype());
}

Array shuffled(const Array& x) { return x.ndim() == 0 ? x : flip(dominant(x), -2); }

Array scanned(const Array& xs, const Array& init, const ScanOptions& options) {
  const auto step = [](const Array& carry, const Array& x) {
    return std::pair(tanh(carry + x), carry * x);
  };
  const auto [last, ys] = scan(step, init * 1.0, xs, options);
  return concat({ys, last[newaxis]});
}

std::pair<Array, Array> squaring(const Array& carry, None /*unused*/) {
  return {square(carry), carry};
}

template <class Bound>
Array iterated(const Bound& start, const Bound& stop, const Array& x, const Array& weights) {
  const auto step = [&](const Array& i, const Array& carry) {
    return tanh(carry) * weights / 2 + astype(i % 2, carry.dtype());
  };
  return fori_loop(start, stop, step, x * 1.0);
}

Array halved(const Array& start, const WhileOptions& options) {
  struct State {
    Array x, total;
  };
  const auto is_large = [](const State& s) { return (abs(sum(s.x)) > 0.1) & isfinite(sum(s.x)); };
  const auto step = [](const State& s) { return State{s.x / 2, s.total + sin(s.x)}; };
  return while_loop(is_large, step, State{start * 1.0, zeros_like(start * 1.0)}, options).total;
}

/// True of the broadcast inputs and false of the plain ones, so that the batch elements of a vmap
/// take different branches.
Array is_mirrored(const Array& x) { return array_equal(x, flip(x, 0)); }

Array branched(const Array& predicate, const Array& a, const Array& b) {
  const auto first = [](const Array& x, const Array& y) { return sin(x) * y; };
  const auto second = [](const Array& x, const Array& y) { return exp(x) - y; };
  return cond(predicate, first, second, a, b);
}

Array sine(const Array& x) { return sin(x); }

std::pair<Array, Array> sine_rule(const Array& x, const Array& dx) { return {sin(x), cos(x) * dx}; }

Array integrated(const Array& start, const Array& weights) {
  const auto rate = [&](const Array& y, const Array& t) {
    return weights * sin(y) + astype(t, y.dtype());
  };
  return odeint(rate, start, borrow(std::span(times)), {.method = OdeMethod::rk4});
}

Array conjugate_gradients(const Array& a, const Array& b) {
  const auto apply = [&](const Array& x) { return (2 + abs(a * 1.0)) * x; };
  return cg(apply, b, {.rtol = finfo(b.dtype()).eps});
}

Array square_root(const Array& a) {
  const auto residual = [&](const Array& x) { return x * x - a; };
  const auto find = [&](const auto&, const Array&) { return stop_gradient(sqrt(a)); };
  const auto divide = [](const auto& g, const Array& y) { return y / g(ones_like(y)); };
  return custom_root(residual, ones_like(a), find, divide);
}

}  // namespace

std::vector<Operation> basic_table() {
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
      ROW(positive, +a),
      ROW(reciprocal, reciprocal(a)),
      ROW(floor_divide, floor_divide(a, b)),
      ROW(remainder, a % b),
      ROW(fmod, fmod(a, b)),
      ROW(assignments, assigned(a * 1.0, b)),
      ROW(trunc, trunc(a)),
      ROW(round, round(a)),
      ROW(round_tenths, round(a, 1)),
      ROW(round_tens, round(a * 4, -1)),
      ROW(signbit, signbit(a)),
      ROW(copysign, copysign(a, b)),
      ROW(nextafter, astype(nextafter(astype(a, f32), astype(b, f32)), f64)),
      ROW(nextafter_side, sign(nextafter(a, b) - a)),
      ROW(nan_to_num, astype(nan_to_num(a), f64)),
      ROW(nan_to_num_given, nan_to_num(a, {1, 2, -3})),
      ROW(exp2, exp2(a)),
      ROW(log2, log2(a)),
      ROW(log10, log10(a)),
      ROW(tan, tan(a)),
      ROW(atan, atan(a)),
      ROW(sinh, sinh(a)),
      ROW(cosh, cosh(a)),
      ROW(asinh, asinh(a)),
      ROW(asin, asin(a)),
      ROW(acos, acos(a)),
      ROW(atanh, atanh(a)),
      ROW(acosh, acosh(a + 1)),
      ROW(hypot, hypot(a, b)),
      ROW(atan2, atan2(a, b)),
      ROW(logical_xor, logical_xor(a, b)),
      ROW(isposinf, isposinf(a)),
      ROW(isneginf, isneginf(a)),
      ROW(isclose, isclose(a, b, {.rtol = 0.5, .atol = 0.25})),
      ROW(isclose_nan, isclose(a, a, {.equal_nan = true})),
      ROW(shift_operators, (a << b) >> 1),
      ROW(absolute, absolute(a)),
      ROW(rint, rint(a)),
      ROW(arcsin, arcsin(a)),
      ROW(arccos, arccos(a)),
      ROW(arctanh, arctanh(a)),
      ROW(arctan, arctan(a)),
      ROW(arcsinh, arcsinh(a)),
      ROW(invert, invert(a)),
      ROW(bitwise_invert, bitwise_invert(a)),
      ROW(arccosh, arccosh(a + 1)),
      ROW(arctan2, arctan2(a, b)),
      ROW(power, power(a, b)),
      ROW(mod, mod(a, b)),
      ROW(bitwise_left_shift, bitwise_left_shift(a, b)),
      ROW(bitwise_right_shift, bitwise_right_shift(a, b)),
      // special.h
      ROW(softplus, softplus(a)),
      ROW(log_sigmoid, log_sigmoid(a)),
      ROW(logit, logit(abs(a * 1.0))),
      ROW(xlogy, xlogy(a, b)),
      ROW(xlog1py, xlog1py(a, b)),
      ROW(lgamma, lgamma(a)),
      ROW(digamma, digamma(a)),
      ROW(polygamma, polygamma(2, a)),
      ROW(betaln, betaln(a, b)),
      ROW(betaln_poles, betaln(a, b)),
      ROW(log_ndtr, log_ndtr(a)),
      ROW(ndtri, ndtri(abs(a * 1.0))),
      ROW(expit, expit(a)),
      ROW(gammaln, gammaln(a)),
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
      // sorting.h
      ROW(sort, sort(a)),
      ROW(sort_descending, sort(a, 0, {.descending = true})),
      ROW(argsort, argsort(a, 0)),
      ROW(argsort_descending, argsort(a, 1, {.descending = true})),
      ROW(unique, unique(a)),
      ROW(unique_values, unique_values(a)),
      ROW(unique_all_values, unique_all(a).values),
      ROW(unique_all_indices, unique_all(a).indices),
      ROW(unique_all_inverse, unique_all(a).inverse_indices),
      ROW(unique_all_counts, unique_all(a).counts),
      ROW(unique_counts_values, unique_counts(a).values),
      ROW(unique_counts_counts, unique_counts(a).counts),
      ROW(unique_inverse_values, unique_inverse(a).values),
      ROW(unique_inverse_inverse, unique_inverse(a).inverse_indices),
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
      ROW(repeat_each, repeat(a, borrow(std::span(counts)), 0)),
      ROW(tile, tile(a, {2, 1, 3})),
      ROW(roll, roll(a, 9)),
      ROW(roll_axis, roll(a, -9, -1)),
      ROW(roll_axes, roll(a, {1, -2, 4}, {0, 2, -1})),
      ROW(broadcast_shapes, ones(broadcast_shapes({a.shape(), {2, 1, 1}}), i8)),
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
      ROW(segment_max, segment_max(a, b, 4, OutOfRange::drop)),
      ROW(segment_max_full, segment_max(a, b & 1, 2)),
      ROW(segment_min, segment_min(a, b, 4, OutOfRange::drop)),
      ROW(segment_min_clamp, segment_min(a, b, 2, OutOfRange::clamp)),
      ROW(segment_logsumexp, segment_logsumexp(a, b, 4, OutOfRange::drop)),
      ROW(segment_logsumexp_full, segment_logsumexp(a, b % 3, 2, OutOfRange::drop)),
      // interpolate.h
      ROW(interp, interp(a, b, c)),
      ROW(interp_ends, interp(a, b, c, {.left = -3, .right = 3})),
      ROW(interp_period, interp(a, b, c, {.period = 385.0 / 256})),
      ROW(interp_period_whole, interp(a, arange(7, u8), b, {.period = -6.5})),
      // linalg.h
      ROW(matmul, matmul(a, b)),
      ROW(matmul_vector, matmul(a, b)),
      ROW(cholesky, cholesky(dominant(a))),
      ROW(cholesky_upper, cholesky(dominant(a), {.upper = true})),
      ROW(solve_upper, solve_triangular(dominant(a), b)),
      ROW(solve_lower, solve_triangular(dominant(a), b, {.lower = true})),
      ROW(solve_upper_transposed, solve_triangular(dominant(a), b, {.transpose = true})),
      ROW(solve_lower_transposed, solve_triangular(dominant(a), b, {true, true})),
      ROW(solve_unit, solve_triangular(dominant(a), b, {.unit_diagonal = true})),
      ROW(solve, solve(shuffled(a), b)),
      ROW(solve_vector, solve(shuffled(a), b)),
      ROW(solve_broadcast, solve(shuffled(a), b)),
      ROW(cho_solve, cho_solve(dominant(a), b)),
      ROW(cho_solve_upper, cho_solve(dominant(a), b, {.upper = true})),
      ROW(inv, inv(shuffled(a))),
      ROW(slogdet_sign, slogdet(shuffled(a)).first),
      ROW(slogdet, slogdet(shuffled(a)).second),
      ROW(det, det(shuffled(a) / 16)),
      ROW(matrix_power, matrix_power(a, 5)),
      ROW(matrix_power_0, matrix_power(a, 0)),
      ROW(matrix_power_negative, matrix_power(shuffled(a) / 16, -2)),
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
      ROW(kron, kron(a, b)),
      ROW(kron_vector, kron(a, b)),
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
      // loops.h and control.h
      ROW(scan, scanned(a, b, {})),
      ROW(scan_reverse, scanned(a, b, {.reverse = true})),
      ROW(scan_length, scan(squaring, a * 1.0, none, {.length = 3}).second),
      ROW(fori_loop, iterated(2, 5, a, b)),
      ROW(fori_loop_traced, iterated(Array(1), count_nonzero(a > 1), a, b)),
      ROW(while_loop, halved(a, {})),
      ROW(while_loop_bounded, halved(a, {.max_steps = 20})),
      ROW(cond, branched(is_mirrored(a), a, b)),
      ROW(cond_negated, branched(~is_mirrored(a), a, b)),
      // custom.h and solvers.h
      ROW(custom_jvp, custom_jvp(sine, sine_rule)(a)),
      ROW(odeint, integrated(a * 1.0, b)),
      ROW(cg, conjugate_gradients(a, b * 1.0)),
      ROW(custom_root, square_root(a * 1.0)),
      // tree.h
      ROW(ravel, ravel(std::pair(a, b))),
      ROW(unravel, unravel(ravel(a), reshape(a, {-1}))),
      ROW(vdot, vdot(a, b)),
  };
  // clang-format on
}

}  // namespace weir::test
