// Changing shapes, and joining arrays. Eagerly, all but the joins are views where they can be.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/array.h"

namespace weir {

/// One size may be -1, for whatever is left.
[[nodiscard]] Array reshape(const Operand& x, const Shape& shape);
[[nodiscard]] Array broadcast_to(const Operand& x, const Shape& shape);

/// Permutes the axes, or by default reverses them.
[[nodiscard]] Array transpose(const Operand& x, const Axes& order = {});
[[nodiscard]] Array moveaxis(const Operand& x, int source, int destination);

/// Inserts axes of size 1 at these positions of the result.
[[nodiscard]] Array expand_dims(const Operand& x, const Axes& axes);

/// Removes these axes of size 1, or by default all such.
[[nodiscard]] Array squeeze(const Operand& x, const Axes& axes = {});
[[nodiscard]] Array flip(const Operand& x, const Axes& axes = {});

/// Shifts the elements around along an axis, or by default in row-major order.
[[nodiscard]] Array roll(const Operand& x, std::int64_t shift, std::optional<int> axis = {});

/// Shifts along several axes, each by its own amount.
[[nodiscard]] Array roll(const Operand& x, const Shape& shifts, const Shape& axes);

[[nodiscard]] Array concatenate(const std::vector<Array>& parts, int axis = 0,
                                Site site = Site::here());
[[nodiscard]] Array stack(const std::vector<Array>& parts, int axis = 0, Site site = Site::here());

}  // namespace weir
