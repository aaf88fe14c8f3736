// Orders that are built on sort and argsort: by several keys, around a position, and the top k.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/sorting.h"

namespace weir {
namespace {

/// take_along_axis(), for positions that are in range and differ from x in shape only on that axis.
Array picked_along(const Array& x, const Array& positions, int axis) {
  core::Access access = core::identity_access(x.ndim());
  access[core::resolve_axis(axis, x.ndim())] = {.index = 0};
  return ops::gather(x, access, {positions}, positions.shape());
}

void check_pivots(const Array& x, const Shape& kth, int axis) {
  const std::int64_t size = x.shape()[core::resolve_axis(axis, x.ndim())];
  for (const std::int64_t k : kth) {
    if (size > 0 && (k < -size || k >= size))
      core::fail<IndexError>("kth is ", k, ", and out of range for an axis of size ", size, ".");
  }
}

Array first_in_descending_order(const Array& rows, std::int64_t k) {
  return ops::along(argsort(rows, -1, {.descending = true}), -1, {0, k});
}

/// The positions of the k greatest elements of each row. The row is cut into blocks, and those
/// elements all lie in the k blocks with the greatest maxima, so only these blocks are sorted.
Array top_positions(const Array& rows, std::int64_t k) {
  const std::int64_t size = rows.shape()[-1];
  const auto balanced = static_cast<std::uint64_t>(std::sqrt(size / std::max<std::int64_t>(k, 1)));
  const auto block = static_cast<std::int64_t>(std::bit_floor(balanced));
  if (block < 4) return first_in_descending_order(rows, k);
  const std::int64_t covered = size - size % block;
  const Shape batch = ops::without_last(rows.shape());
  const Array blocks = ops::reshaped(ops::along(rows, -1, {0, covered}),
                                     ops::joined_shapes({batch, {size / block, block}}));
  // The candidates stay in their original order, which decides ties.
  const Array starts = sort(top_positions(max(blocks, -1), k)) * block;
  Array candidates = ops::reshaped(expand_dims(starts, -1) + ops::positions({block}),
                                   ops::joined_shapes({batch, {k * block}}));
  if (covered < size) {
    const Shape rest = ops::joined_shapes({batch, {size - covered}});
    candidates = concatenate({candidates, covered + ops::positions_along(rest, -1)}, -1);
  }
  return picked_along(candidates, first_in_descending_order(picked_along(rows, candidates, -1), k),
                      -1);
}

}  // namespace

/// Sorting is stable, so each sort keeps the order of the earlier keys among its ties.
Array lexsort(const std::vector<Array>& keys, AxisIndex axis, Site site) {
  return ops::call({"lexsort", site}, [&] {
    if (keys.empty()) core::fail<ValueError>("there are no keys.");
    Array order = argsort(keys[0], axis);
    for (std::size_t k = 1; k < keys.size(); ++k) {
      if (keys[k].shape() != keys[0].shape()) {
        core::fail<ShapeError>("key ", k + 1, " has the shape ", keys[k].shape(),
                               ", where the first has ", keys[0].shape(), ".");
      }
      order = picked_along(order, argsort(picked_along(keys[k], order, axis), axis), axis);
    }
    return order;
  });
}

Array partition(const Operand& x, const Shape& kth, AxisIndex axis) {
  return ops::call("partition", x, [&] {
    check_pivots(*x, kth, axis);
    return sort(*x, axis);
  });
}

Array argpartition(const Operand& x, const Shape& kth, AxisIndex axis) {
  return ops::call("argpartition", x, [&] {
    check_pivots(*x, kth, axis);
    return argsort(*x, axis);
  });
}

TopK top_k(const Operand& x, std::int64_t k, AxisIndex axis) {
  const ops::Leaves made = ops::call_for_leaves({"top_k", x.site(), {&x}}, [&] {
    const int lane = core::resolve_axis(axis, x->ndim());
    if (k < 0 || k > x->shape()[lane]) {
      core::fail<ValueError>("k is ", k, ", and must be from 0 to the axis's size, ",
                             x->shape()[lane], ".");
    }
    const int last = x->ndim() - 1;
    const Array positions =
        ops::moved_axis(top_positions(ops::moved_axis(*x, lane, last), k), last, lane);
    return ops::Leaves{picked_along(*x, positions, lane), positions};
  });
  return {made[0], made[1]};
}

}  // namespace weir
