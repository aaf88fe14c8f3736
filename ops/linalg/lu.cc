#include "ops/linalg/lu.h"

#include <algorithm>
#include <cmath>

#include "weir/creation.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/statistics.h"
#include "weir/type_info.h"

namespace weir::ops {
namespace {

/// With P A = L U for a square A, inverse(L) P dA inverse(U) is inverse(L) dL below the diagonal,
/// and dU inverse(U) from there on. Further rows or columns follow from the product rule.
Array factors_tangent(const Factors& factors, const Array& da) {
  const std::int64_t k = std::min(da.shape()[-2], da.shape()[-1]);
  const Slice head{0, k}, tail{k};
  const Array moved = factors.reordered(da);
  const Factors square{block_of(factors.both, head, head), {}};
  const auto over_lower = [&](const Array& x) {
    return solve_triangle(square.both, x, {.unit_diagonal = true});
  };
  const auto over_upper = [&](const Array& x) {
    return swapped(solve_triangle(swapped(square.both), swapped(x), {}));
  };
  const Array both = over_upper(over_lower(block_of(moved, head, head)));
  const Array is_below = diagonal_offsets(both) < 0;
  const Array lower = product(square.lower(), where(is_below, both, 0));
  const Array upper = product(where(is_below, 0, both), square.upper());
  if (da.shape()[-2] > k) {
    const Array rest =
        block_of(moved, tail, head) - product(block_of(factors.both, tail, head), upper);
    return concatenate({lower + upper, over_upper(rest)}, -2);
  }
  if (da.shape()[-1] == k) return lower + upper;
  const Array rest =
      block_of(moved, head, tail) - product(lower, block_of(factors.both, head, tail));
  return concatenate({lower + upper, over_lower(rest)}, -1);
}

}  // namespace

Factors Factors::of(const Array& a) {
  const auto value = [](const Leaves& at) {
    const Leaves results = decompose({core::Library::Routine::lu}, at[0]);
    return Leaves{results[0], cast(results[1], i64)};
  };
  const auto forward = [](const Leaves& at, const Leaves& tangents) {
    const Factors factors = of(at[0]);
    return Leaves{factors.both, factors.rows, factors_tangent(factors, tangents[0]), Array()};
  };
  const Leaves results = with_forward_rule({a}, value, forward);
  return {results[0], results[1]};
}

Array Factors::lower() const {
  const Array columns = block_of(both, {}, {0, both.shape()[-2]});
  return where(diagonal_offsets(columns) < 0, columns, identity_like(columns));
}

Array Factors::upper() const { return triu(block_of(both, {0, both.shape()[-1]}, {})); }

Array Factors::reordered(const Array& b) const {
  Shape column = rows.shape();
  column.push_back(1);
  const Shape shape = broadcast_shapes(column, b.shape());
  core::Access access = core::identity_access(shape.rank());
  access[shape.rank() - 2] = core::Coordinate{.index = 0};
  return gather(broadcast(b, shape), access, {broadcast(reshaped(rows, column), shape)}, shape);
}

Array Factors::solve(const Array& b) const {
  return solve_triangle(both, solve_triangle(both, reordered(b), {.unit_diagonal = true}),
                        {.lower = false});
}

Array row_scales(const Array& a) {
  if (a.shape()[-1] == 0) return 1 + sum(abs(stop_gradient(a)), -1, keepdims);
  const FloatInfo limits = finfo(a.dtype());
  const Array sizes = abs(stop_gradient(a));
  const Array largest = max(sizes, -1, keepdims);
  const Array least = min(where(sizes > 0, sizes, infinity), -1, keepdims);
  const Array limit = maximum(least * (limits.eps / limits.smallest_normal), 1);
  return where((largest > 0) & isfinite(largest), power_of_two_below(minimum(largest, limit)), 1);
}

ScaledLu::ScaledLu(const Array& a) : scales_(row_scales(a)), factors_(Factors::of(a / scales_)) {}

Array ScaledLu::solve(const Array& b) const { return factors_.solve(b / scales_); }

Array ScaledLu::pivots() const { return main_diagonal(factors_.both); }

Array ScaledLu::sign() const {
  const Array values = stop_gradient(pivots());
  const Array flips = is_complex(values.dtype())
                          ? prod(weir::sign(pivots()), -1)
                          : cast(1 - 2 * (sum(values < 0, -1) & 1), values.dtype());
  const Array sign = flips * permutation_sign(factors_.rows, values.dtype());
  return where(isnan(log_magnitude()), std::nan(""), where(any(values == 0, -1), 0, sign));
}

Array ScaledLu::log_magnitude() const {
  // The exponents of the scales are whole numbers, whose sum is exact however much of it cancels.
  const Array exponent = sum(round(log2(scales_)), {-2, -1});
  return sum(log(abs(pivots())), -1) + std::log(2.0) * exponent;
}

/// Elimination gives the exact factors of A + E, where each element of E is a sum of rounding
/// errors in the products L_ik U_kj. One step of inverse iteration finds the vectors v and w that L
/// U comes nearest to annihilating from the right and from the left. The matrix counts as singular
/// if w' L U v is within a few standard deviations of w' E v. The test does not depend on how rows
/// and columns are scaled, unlike a test of the condition number.
Array ScaledLu::is_singular() const {
  const Array both = stop_gradient(factors_.both);
  Array has_zero_pivot = any(pivots() == 0, -1);
  const std::int64_t n = both.shape()[-1];
  if (n < 2) return has_zero_pivot;
  const DType dtype = both.dtype();
  const Array irregular = expand_dims(cast(1 + fmod(std::sqrt(0.5) * arange(n), 1), dtype), 1);
  const Array v = solve_triangle(both, irregular, {.lower = false});
  const Array total = sum(abs(v), -2, keepdims);
  const Array half = solve_triangle(adjoint(both), weir::sign(v), {});
  const Array w = solve_triangle(adjoint(both), half, {.lower = false, .unit_diagonal = true});

  // With v scaled to a sum of magnitudes of 1, w' L U v = sign(v)' v = 1.
  const Array offsets = diagonal_offsets(both);
  const Array right = sum(where(offsets < 0, 0, squared_magnitude(both * swapped(v / total))), -1);
  const Array left = sum(where(offsets < 0, squared_magnitude(both * w), 0), -2) +
                     squared_magnitude(squeeze(w, -1));
  const Array variance = sum(left * right, -1);
  const double terms = std::max(4.0, static_cast<double>(n));
  return has_zero_pivot | (isfinite(variance) & (finfo(dtype).eps * sqrt(terms * variance) >= 1));
}

/// A permutation is odd if the number of pairs that it puts out of order is.
Array permutation_sign(const Array& order, DType dtype) {
  const Array descends = expand_dims(order, -1) > expand_dims(order, -2);
  const Array pairs = sum(descends & (diagonal_offsets(descends) > 0), {-2, -1});
  return cast(1 - 2 * (pairs & 1), dtype);
}

}  // namespace weir::ops
