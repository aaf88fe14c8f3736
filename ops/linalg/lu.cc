#include "ops/linalg/lu.h"

#include <algorithm>
#include <cmath>

#include "weir/creation.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/type_info.h"

namespace weir::ops {
namespace {

Factors factorise(const Array& a) {
  core::Type packed = type_of(a);
  ++packed.shape[-1];
  return Factors(emit(core::Library{core::Library::Routine::lu}, {a}, packed));
}

}  // namespace

Array row_scales(const Array& a) {
  if (a.shape()[-1] == 0) return 1 + sum(stop_gradient(a), -1, keepdims);
  const FloatInfo limits = finfo(a.dtype());
  const Array sizes = abs(stop_gradient(a));
  const Array largest = max(sizes, -1, keepdims);
  const Array least = min(where(sizes > 0, sizes, infinity), -1, keepdims);
  const Array limit = maximum(least * (limits.eps / limits.smallest_normal), 1);
  return where((largest > 0) & isfinite(largest), power_of_two_below(minimum(largest, limit)), 1);
}

ScaledLu::ScaledLu(const Array& a) : scales_(row_scales(a)), factors_(factorise(a / scales_)) {}

Array ScaledLu::solve(const Array& b) const {
  const Array sides = factors_.reordered(b / scales_);
  const Array half = solve_triangle(factors_.both, sides, {.unit_diagonal = true});
  return solve_triangle(factors_.both, half, {.lower = false});
}

Array ScaledLu::pivots() const { return diagonal(factors_.both, {.axis1 = -2, .axis2 = -1}); }

Array ScaledLu::sign() const {
  const Array values = stop_gradient(pivots());
  const Array flips = cast(1 - 2 * (sum(values < 0, -1) & 1), values.dtype());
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
  const Array half = solve_triangle(swapped(both), weir::sign(v), {});
  const Array w = solve_triangle(swapped(both), half, {.lower = false, .unit_diagonal = true});

  // With v scaled to a sum of magnitudes of 1, w' L U v = sign(v)' v = 1.
  const Array offsets = diagonal_offsets(both);
  const Array right = sum(where(offsets < 0, 0, square(both * swapped(v / total))), -1);
  const Array left = sum(where(offsets < 0, square(both * w), 0), -2) + square(squeeze(w, -1));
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
