// Vector and matrix norms that avoid overflow and underflow.
#include "weir/norms.h"

#include <cmath>
#include <limits>

#include "ops/complex/parts.h"
#include "ops/reductions/softmax.h"
#include "ops/trace/compose.h"
#include "ops/transforms/custom.h"
#include "weir/decompositions.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using ops::in_double_precision;
using ops::infinity;

Array sum_over(const Array& x, std::uint32_t axes) {
  return ops::reduce(core::Monoid::sum, x, axes);
}

/// The sum of the squares of x * scale, where the scale is a power of two for each row that keeps
/// that sum from overflowing or underflowing. It reads x once, and accumulates a sum for each of
/// three candidate scales.
struct ScaledSquares {
  ScaledSquares(const Array& x, std::uint32_t axes)
      : scale(ops::constant(1, {f64, {}})),
        inverse(scale),
        total(sum_over(square(ops::strong(x, f64)), axes)) {
    if (x.dtype() != f64) return;  // In f64 the squares of a narrower type are always in range.
    const Array is_huge = total == infinity;
    const Array is_tiny = total < 0x1p-900;
    scale = where(is_huge, 0x1p-600, where(is_tiny, 0x1p600, scale));
    inverse = where(is_huge, 0x1p600, where(is_tiny, 0x1p-600, inverse));
    // Beside a huge total the other elements count for nothing, and underflow would be slow.
    total = where(is_huge, sum_over(square(where(abs(x) > 0x1p400, x, 0) * 0x1p-600), axes),
                  where(is_tiny, sum_over(square(x * 0x1p600), axes), total));
  }

  /// x * scale.
  Array scaled(const Array& x, std::uint32_t axes) const {
    return ops::strong(x, f64) *
           ops::unreduce(ops::broadcast(scale, total.shape()), axes, x.shape());
  }

  Array scale;
  Array inverse;
  Array total;
};

/// x / norm(x) in f64. Where all of x is 0 it is 0, and its derivatives are NaN.
Array unit_vectors(const Array& x, std::uint32_t axes) {
  const auto value = [=](const ops::Leaves& at) {
    const ScaledSquares squares(at[0], axes);
    const Array length = where(squares.total == 0, 1, sqrt(squares.total));
    return squares.scaled(at[0], axes) / ops::unreduce(length, axes, at[0].shape());
  };
  const auto tangent = [=](const ops::Leaves& at, const ops::Leaves& tangents, const Array& unit) {
    const ScaledSquares squares(at[0], axes);
    const Array length = sqrt(squares.total) * squares.inverse;
    const Array across = ops::normalisation_tangent(ops::cast(tangents[0], f64), unit, unit, axes);
    return ops::div_zero_absorbing(across, ops::unreduce(length, axes, unit.shape()));
  };
  return ops::with_tangent({x}, {f64, x.shape()}, value, tangent);
}

Array power_norm(const Array& x, const Axes& axes, double ord, KeepDims keep) {
  if (std::isnan(ord)) core::fail<ValueError>("ord is NaN.");
  if (ord == 0) return ops::cast(sum(x != 0, axes, keep), f64);
  // The maximum magnitude of an empty array is 0, like the sum of its magnitudes.
  if (ord == 1 || (ord > 0 && x.size() == 0)) return sum(abs(x), axes, keep);
  const auto extreme = ord > 0 ? max : min;
  if (std::isinf(ord)) return extreme(abs(x), axes, keep);
  // Divide by the dominant magnitude, so that no power overflows and not all of them underflow.
  Array unit = 1.0;
  if (x.size() > 0) {
    const Array most = stop_gradient(extreme(abs(x), axes, keepdims));
    unit = where(isfinite(most) & (most > 0), most, 1);
  }
  const Array total = sum(pow(abs(x) / unit, ord), axes, keepdims);
  Array norms = pow(total, 1 / ord) * unit;
  // At zero, use the derivatives that the Euclidean norm has there.
  if (ord > 1) norms = where(total == 0, ops::root_of_squares(x, axes, keepdims, 1, f64), norms);
  return keep == keepdims ? norms : sum(norms, axes);
}

}  // namespace

Array ops::root_of_squares(const Array& x, const Axes& axes, KeepDims keep, double divisor,
                           DType dtype) {
  if (is_complex(x.dtype())) {
    Shape with_parts = axes.resolve(x.ndim());
    with_parts.push_back(x.ndim());
    const Array pairs = stack({real_part(x), imag_part(x)}, -1);
    return with_kept_axes(root_of_squares(pairs, with_parts, KeepDims{}, divisor, dtype), x.shape(),
                          axes, keep);
  }
  const std::uint32_t bits = axis_bits(axes, x.ndim());
  const auto result = [=, shape = x.shape()](const Array& of_rows) {
    return cast(with_kept_axes(of_rows, shape, axes, keep), dtype);
  };
  const auto value = [=](const Leaves& at) {
    const ScaledSquares squares(at[0], bits);
    return result(sqrt(squares.total / divisor) * squares.inverse);
  };
  const auto tangent = [=](const Leaves& at, const Leaves& tangents, const Array&) {
    if (is_differentiated())
      return result(div_zero_absorbing(
          sum_over(mul_zero_absorbing(tangents[0], unit_vectors(at[0], bits)), bits),
          std::sqrt(divisor)));
    // This form needs one division for each row, which a gradient can defer until the end.
    const ScaledSquares squares(at[0], bits);
    const Array root = where(squares.total == 0, 1, sqrt(squares.total)) * std::sqrt(divisor);
    return result(div_zero_absorbing(
        sum_over(mul_zero_absorbing(tangents[0], squares.scaled(at[0], bits)), bits), root));
  };
  const auto tangent_of_square = [=](const Leaves& at, const Leaves& tangents, const Array&) {
    return result(div_zero_absorbing(
        sum_over(mul_zero_absorbing(tangents[0], strong(at[0], f64)), bits), divisor / 2));
  };
  const core::Type type = type_of(result(sum_over(x, bits)));
  return with_tangent({x}, type, value, tangent, tangent_of_square);
}

Array vector_norm(const Operand& x, const Axes& axes, const VectorNormOptions& options) {
  return ops::call("vector_norm", x, [&] {
    const DType dtype = ops::magnitude_type(x->dtype());
    const KeepDims keep{options.keepdims};
    if (options.ord == 2)
      return ops::root_of_squares(ops::strong(*x, ops::floating(x->dtype())), axes, keep, 1, dtype);
    return ops::cast(power_norm(in_double_precision(*x), axes, options.ord, keep), dtype);
  });
}

Array matrix_norm(const Operand& x, MatrixNorm kind, KeepDims keep) {
  return ops::call("matrix_norm", x, [&] {
    ops::check_matrices(*x);
    if (kind == MatrixNorm::frobenius) return norm(*x, {-2, -1}, keep);
    if (kind == MatrixNorm::nuclear || kind == MatrixNorm::spectral ||
        kind == MatrixNorm::min_singular_value) {
      const double ord = kind == MatrixNorm::nuclear    ? 1
                         : kind == MatrixNorm::spectral ? infinity
                                                        : -infinity;
      return ops::with_kept_axes(power_norm(svdvals(*x), -1, ord, KeepDims{}), x->shape(), {-2, -1},
                                 keep);
    }
    const bool rows = kind == MatrixNorm::max_row_sum || kind == MatrixNorm::min_row_sum;
    const bool greatest = kind == MatrixNorm::max_row_sum || kind == MatrixNorm::max_column_sum;
    const Array sums = power_norm(in_double_precision(*x), rows ? -1 : -2, 1, keepdims);
    return ops::cast(power_norm(sums, {-2, -1}, greatest ? infinity : -infinity, keep),
                     ops::magnitude_type(x->dtype()));
  });
}

Array norm(const Operand& x, const Axes& axes, KeepDims keep) {
  const core::CallerScope scope("norm", x.site());
  return vector_norm(x, axes, {.keepdims = keep == keepdims});
}

}  // namespace weir
