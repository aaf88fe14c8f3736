#include "ops/primitives/addressing.h"

namespace weir::ops {

using core::Access;
using core::AxisMap;
using core::Coordinate;
using core::Instance;

bool stays_in_bounds(const Instance& node, const Access& access, const Shape& array,
                     const Shape& space, std::size_t first_index) {
  for (std::size_t k = first_index; k < node.arity(); ++k) {
    if (node.operand(k) != core::Type{i64, space}) return false;
  }
  if (access.size() != array.size()) return false;
  for (int axis = 0; axis < array.rank() && space.elements() > 0; ++axis) {
    const Coordinate& c = access[axis];
    if (!stays_within(c, array[axis], space)) return false;
    if (c.index >= static_cast<int>(node.arity() - first_index)) return false;
  }
  return true;
}

Shape loops_followed(const Access& access, const Shape& array, AxisMap& map) {
  Shape axes;
  for (const Coordinate& c : access) {
    // Every k-th position of a whole axis follows the loop too, with parts that are k times as
    // long.
    const bool follows = c.axis >= 0 && c.index < 0 && c.period == 0 && c.start < c.step &&
                         c.step * map.loops[c.axis] == array[axes.rank()] &&
                         AxisMap::axis_of(axes, c.axis) < 0;
    axes.push_back(follows ? c.axis : AxisMap::no_loop);
    if (!follows && c.axis >= 0) map.non_tileable |= 1U << c.axis;
  }
  return axes;
}

bool is_well_typed_read(const Instance& node, const Access& access) {
  return node.operand(0).dtype == node.type().dtype &&
         stays_in_bounds(node, access, node.operand(0).shape, node.shape(), 1);
}

AxisMap axis_map_of_read(const Instance& node, const Access& access) {
  AxisMap map = AxisMap::elementwise(node);
  map.operands[0] = loops_followed(access, node.operand(0).shape, map);
  return map;
}

/// If each index is one broadcast number or an iota, neighbouring points touch neighbouring
/// elements, and the access is vectorised.
double indexed_work(const Instance& node, std::size_t first_index) {
  for (std::size_t k = first_index; k < node.arity(); ++k) {
    const core::Node& index = node.operand_node(k);
    const bool is_one_number =
        index.is<core::View>() && node.graph[index.operands[0]].type.shape.elements() == 1;
    if (!is_one_number && !index.is<core::Iota>()) return core::scalar_work;
  }
  return 1;
}

Array added_into(const Backward& in, const Array& total, const Access& access, const Array& values,
                 const Leaves& indices) {
  const Array base = total.has_value() ? total : in.blank(in.node.operands[0]);
  return scatter({access, core::Monoid::sum}, base, cast(values, base.dtype()), indices);
}

}  // namespace weir::ops
