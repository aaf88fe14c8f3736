// Helpers that make a function composed of others as accurate as a dedicated kernel.
#pragma once

#include "core/array/type.h"
#include "ops/complex/parts.h"
#include "ops/trace/builders.h"
#include "weir/elementwise.h"

namespace weir::ops {

/// The type of a function of floats on these operands, which must be real.
inline DType float_type(const Leaves& operands) {
  const DType dtype = common_type(operands);
  if (is_complex(dtype)) refuse_complex(dtype);
  return is_floating(dtype) ? dtype : f64;
}

/// formula(a, b), computed in a float type that is no narrower than `least`. A result that is a
/// float is then rounded once, to the operands' type.
template <class Formula>
Array in_floats(const Array& a, const Array& b, const Formula& formula, DType least = f32) {
  const DType dtype = float_type({a, b});
  const auto widened = [&](const Array& x) {
    return with_weakness(cast(cast(x, dtype), result_type(dtype, least)), false);
  };
  const Array y = formula(widened(a), widened(b));
  return with_weakness(is_floating(y.dtype()) ? cast(y, dtype) : y,
                       is_weak(a) && is_weak(b) && y.ndim() == 0);
}

template <class Formula>
Array in_floats(const Array& x, const Formula& formula, DType least = f32) {
  return in_floats(
      x, x, [&](const Array& wide, const Array&) { return formula(wide); }, least);
}

/// Like in_floats(), but first broadcasts the operands to one shape.
template <class Formula>
Array in_floats_alike(const Array& a, const Array& b, const Formula& formula) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  return in_floats(a, b, [&](const Array& x, const Array& y) {
    return formula(broadcast(x, shape), broadcast(y, shape));
  });
}

inline Array negated_where(const Array& condition, const Array& x) {
  return where(condition, -x, x);
}

/// log1p with a correction for the rounding of 1 + x, which halves its error.
inline Array precise_log1p(const Array& x) {
  const Array sum = 1 + x;
  const Array logarithm = log(sum);
  const Array lost = stop_gradient(where(isinf(logarithm), 0, (x - (sum - 1)) / sum));
  return lost - (0 - logarithm);  // A plain sum would turn -0 into 0.
}

}  // namespace weir::ops
