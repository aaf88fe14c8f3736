// Cutting and joining shapes.
#pragma once

#include <initializer_list>

#include "ops/trace/builders.h"

namespace weir::ops {

inline Shape joined_shapes(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) {
    for (const std::int64_t size : part) shape.push_back(size);
  }
  return shape;
}

/// The sizes of the axes from `first` on.
inline Shape axes_from(Shape shape, int first) {
  for (int axis = 0; axis < first; ++axis) shape.erase(0);
  return shape;
}

/// The shape without its last `count` axes.
inline Shape without_last(Shape shape, int count = 1) {
  for (int axis = 0; axis < count; ++axis) shape.erase(-1);
  return shape;
}

/// x with axes of size 1 after its own, so that it is broadcast from the front of `rank` axes.
inline Array with_trailing_axes(const Array& x, int rank) {
  Shape shape = x.shape();
  while (shape.rank() < rank) shape.push_back(1);
  return reshaped(x, shape);
}

}  // namespace weir::ops
