// Helpers for operations that are composed of other operations. Like the builders of primitives,
// they record in the active trace.
#pragma once

#include <optional>

#include "core/base/caller.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "weir/indexing.h"
#include "weir/reduce.h"

namespace weir::ops {

/// The type of a mean of `dtype`.
inline DType floating(DType dtype) { return is_inexact(dtype) ? dtype : f64; }

/// The type of a norm of `dtype`.
inline DType magnitude_type(DType dtype) { return core::part_type(floating(dtype)); }

/// The type of a sum or a product of `dtype`.
inline DType sum_type(DType dtype) {
  return is_inexact(dtype) ? dtype : accumulator_type(core::Monoid::sum, dtype);
}

/// `x` as a strong array of this type.
inline Array strong(const Array& x, DType dtype) { return with_weakness(cast(x, dtype), false); }

/// `x` as a strong array of f64, or of c128 if it is complex.
inline Array in_double_precision(const Array& x) { return strong(x, result_type(x.dtype(), f64)); }

/// The list of indices that applies `index` to one axis and selects all of the other axes.
std::vector<Index> on_axis(const Array& x, int axis, const Index& index);

inline Array along(const Array& x, int axis, Slice slice) { return x[on_axis(x, axis, slice)]; }

/// Each element's position along one axis.
Array positions_along(const Shape& shape, int axis);

/// The number of elements that a reduction over `axes` combines into each result.
std::int64_t reduced_count(const Shape& shape, const Axes& axes);

/// The axes as a bit set, as a Reduce takes them.
std::uint32_t axis_bits(const Axes& axes, int rank);

/// `result`, which is a reduction of an array of this shape, with the reduced axes restored at size
/// 1 if `keep` asks for that.
Array with_kept_axes(const Array& result, Shape shape, const Axes& axes, KeepDims keep);

/// An array and the axis that an operation works along, as a non-negative number.
struct Lanes {
  Array array;
  int axis;

  std::int64_t size() const { return array.shape()[axis]; }
};

/// `x` and the given axis, or the flattened `x` and axis 0 if no axis is given.
Lanes lanes_of(const Array& x, std::optional<int> axis);

/// Throws a ShapeError unless `x` has two axes or more.
void check_matrices(const Array& x);

/// Broadcasts `mask` to the shape. Throws a TypeError unless it is boolean.
Array mask_for(const Array& mask, const Shape& shape);

/// Converts `value` to the type of `x`, to be written or added into `x`. Throws a TypeError if that
/// would narrow the value, or if `add` is set and `x` is boolean.
Array fitted(const Array& value, const Array& x, bool add = false);

/// Throws a TraceError if `x` is traced. For operations whose result's shape depends on its values.
void check_known(const Array& x, const char* what, const char* remedy);

/// sqrt(sum(|x|^2) / divisor) in `dtype`, which overflows or underflows only if the result does.
/// Where all of x is 0 its derivative is 0, and its higher derivatives are NaN.
Array root_of_squares(const Array& x, const Axes& axes, KeepDims keep, double divisor, DType dtype);

/// Interpolates linearly from a at t = 0 to b at t = 1. The result is exact at both ends and where
/// a equals b. If an end is infinite, as in a table of logarithms, so is the result wherever that
/// end's weight is not zero.
Array blend(const Array& a, const Array& b, const Array& t);

/// vector[indices], for i64 indices that are known to be in range.
inline Array look_up(const Array& vector, const Array& indices) {
  return gather(vector, {{.index = 0}}, {indices}, indices.shape());
}

}  // namespace weir::ops
