// The type of an array, and how its elements lie in memory.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>

#include "weir/dtype.h"
#include "weir/shape.h"

namespace weir::core {

struct Type {
  DType dtype = f64;
  Shape shape;

  std::size_t bytes() const { return static_cast<std::size_t>(shape.elements()) * size_of(dtype); }
  friend bool operator==(const Type&, const Type&) = default;
};

/// Writes "f32[11,2000]".
std::ostream& operator<<(std::ostream& out, const Type& type);

/// Whether `to` can represent every value of `from` exactly.
bool is_widening(DType from, DType to);

/// Throws a TypeError if a conversion would drop an imaginary part.
void check_convertible(DType from, DType to);

/// The type of each part of a complex type. For any other type it is that type.
constexpr DType part_type(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }

/// The complex type that an array of `dtype` is computed in. For integers it is c128.
constexpr DType complex_type(DType dtype) {
  return is_inexact(dtype) && size_of(part_type(dtype)) <= 4 ? c64 : c128;
}

/// The type in which arithmetic on `dtype` is done. Types narrower than 32 bits are only for
/// storage.
DType compute_type(DType dtype);

/// Maps a possibly negative axis into [0, rank). Throws ShapeError if the axis is out of range.
int resolve_axis(std::int64_t axis, int rank);

/// The distance between neighbours along each axis, in elements. It is 0 along an axis of size 1,
/// so that equal layouts have equal strides.
using Strides = Shape;

Strides zero_strides(int rank);
Strides dense_strides(const Shape& shape);
Strides normalised(Strides strides, const Shape& shape);

/// The strides that visit the same elements in the same order under a new shape, or nothing if the
/// reshape needs a copy.
std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides, const Shape& to);

/// Where the elements of an array are, relative to a base address.
struct Layout {
  DType stored = f64;  ///< The type in memory: the array's type, or one that widens to it.
  Strides strides;
  std::int64_t offset = 0;

  static Layout dense(const Type& type) { return {type.dtype, dense_strides(type.shape)}; }

  /// The same memory as real numbers. A complex array gets a last axis for its two parts.
  Layout as_real() const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

}  // namespace weir::core
