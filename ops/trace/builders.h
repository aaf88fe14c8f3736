// Thin builders of primitives, for operations and for derivative and batching rules. They record in
// the active trace, and expect operands that already have the right types.
//
// A *weak* array is one that came from a C++ number, such as the 2 in `x * 2`. It takes the type of
// the array that it is combined with. All other arrays are *strong*.
#pragma once

#include <initializer_list>
#include <limits>

#include "ops/trace/trace.h"

namespace weir::ops {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline const core::Type& type_of(const Array& x) { return core::state_of(x).type; }
inline bool is_weak(const Array& x) { return core::state_of(x).weak; }

/// The value of `x` if it is a C++ number that has not been traced, and otherwise nothing.
std::optional<core::Scalar> number_in(const Array& x);

Array constant(double value, const core::Type& type);

/// An array whose values do not matter, and that takes no time to make.
inline Array arbitrary(const core::Type& type) {
  return emit(core::Literal{{type.dtype}, true}, {}, type);
}

/// Each element's position in row-major order.
Array positions(const Shape& shape);

/// The type that the operands promote to. Weak operands take the type of the strong ones.
DType common_type(const Leaves& operands);

/// Converts `x`, and keeps it weak if it is weak. Throws a ValueError if `x` is a weak integer that
/// does not fit in `dtype`. If `x` is traced, that error is thrown when the program runs.
Array cast(const Array& x, DType dtype);

/// Like cast(), but checks the range of strong integer scalars too.
Array checked_cast(const Array& x, DType dtype);

struct IntegerRange {
  std::int64_t least;
  std::uint64_t greatest;
};

IntegerRange range_of(DType dtype);

/// Records a check that throws a ValueError with this message unless the integer scalar `x` is in
/// range.
void check_in_range(const Array& x, IntegerRange range, const std::string& message);

/// Whether a weak array may take a type. A float may not become an integer, nor a complex number a
/// real one.
bool adapts(DType weak, DType to);

/// Converts a weak `x` to `dtype` if it may take that type. Returns any other `x` unchanged.
inline Array adapted(const Array& x, DType dtype) {
  return is_weak(x) && adapts(x.dtype(), dtype) ? cast(x, dtype) : x;
}

/// The same array, marked as weak or as strong.
Array with_weakness(const Array& x, bool weak);

/// `x` as a strong array in the type that arithmetic on it uses, such as f32 for f16.
inline Array widened(const Array& x) {
  return with_weakness(cast(x, core::compute_type(x.dtype())), false);
}

Shape broadcast_shapes(const Shape& a, const Shape& b);
Array broadcast(const Array& x, const Shape& shape);
Array view(const Array& x, core::Access access, const Shape& shape);
Array reshaped(const Array& x, const Shape& shape);

/// Axis i of the result is axis order[i] of x.
Array permuted(const Array& x, const Shape& order);
Array moved_axis(const Array& x, int source, int destination);

/// Promotes and broadcasts the operands, and applies an elementwise function to them.
Array map(core::Fn fn, Leaves operands);

/// where(condition, a, b). If one side is an update of the other, the condition is applied to the
/// updated values only, so that the update stays in place and does not touch the whole array.
Array select(const Array& condition, const Array& a, const Array& b);

/// Reduces over the axes in the bit set `axes`. The result has the accumulator type.
Array reduce(core::Monoid monoid, const Array& x, std::uint32_t axes);

/// Undoes the change of shape that a reduction made, by broadcasting.
Array unreduce(const Array& x, std::uint32_t axes, const Shape& shape);

Array gather(const Array& x, const core::Access& access, const Leaves& indices, const Shape& shape);
Array scatter(const core::Scatter& op, const Array& base, const Array& values,
              const Leaves& indices);

/// A scatter that changes nothing unless the scalar `condition` holds.
Array scatter_if(const Array& condition, const core::Scatter& op, const Array& base,
                 const Array& values, const Leaves& indices);

/// A product of stacks of matrices whose leading axes are broadcast. They have one precision, but
/// one may be real and the other complex.
Array product(const Array& a, const Array& b);

/// Reinterprets the bits of `x` as another type of the same size.
inline Array bitcast(const Array& x, DType dtype) {
  return emit(core::Map{core::Fn::bitcast}, {x}, {dtype, x.shape()});
}

/// Swaps the last two axes.
inline Array swapped(const Array& x) { return moved_axis(x, x.ndim() - 1, x.ndim() - 2); }

}  // namespace weir::ops
