#include "ops/transforms/cotangents.h"

#include <map>

#include "ops/transforms/replay.h"

namespace weir::ops {

using core::NodeId;

void Cotangents::add(NodeId id, const Array& term) {
  if (known_[id].has_value() || !term.has_value()) return;
  expect_term(id);
  arrays_[id] = plus(unrounded(id), term);
  scales_[id] = Array();
}

void Cotangents::expect_term(NodeId id) {
  Array& array = arrays_[id];
  if (!array.has_value()) return;
  const DType needed = core::type_of_sum(graph_[id].type.dtype, ++terms_[id]);
  array = cast(array, result_type(array.dtype(), needed));
}

Array Cotangents::unrounded(NodeId id) const {
  const Array& array = arrays_[id];
  if (!array.has_value() || !scales_[id].has_value()) return array;
  return mul_tangents(array, cast(scales_[id], core::part_type(array.dtype())));
}

Array Cotangents::total(NodeId id, DType dtype) const {
  return arrays_[id].has_value() ? cast(unrounded(id), dtype) : Array();
}

Array Cotangents::initial_zeros(NodeId id) const {
  const bool is_final = zeros_ == Zeros::any && graph_[id].is<core::Parameter>();
  return is_final ? constant(0, graph_[id].type) : structural_zero(graph_[id].type);
}

Array Cotangents::take(NodeId id) {
  Array taken = arrays_[id].has_value() ? unrounded(id) : initial_zeros(id);
  arrays_[id] = scales_[id] = Array();
  return taken;
}

void Cotangents::pass_back(NodeId id) {
  const core::Node& node = graph_[id];
  if (!arrays_[id].has_value()) return;
  Array array = cast(arrays_[id], node.type.dtype);
  Array scale = scales_[id];
  // f16 and bf16 have too little range to hold the unscaled array, so apply the scale now.
  const DType dtype = graph_[node.operands[0]].type.dtype;
  // A few values are scaled too if they join a total, which would otherwise be done for all of it.
  const NodeId first = node.operands[0];
  const bool joins_total = node.is<core::View, core::Gather>() && arrays_[first].has_value() &&
                           !scales_[first].has_value() &&
                           4 * node.type.shape.elements() <= graph_[first].type.shape.elements();
  if (dtype == f16 || dtype == bf16 || joins_total) {
    array = total(id, node.type.dtype);
    scale = Array();
  } else if (node.is<core::Reduce>() && node.type.shape.empty()) {
    scale = total(id, node.type.dtype);
    array = constant(1, node.type);
  }
  // Set aside the cotangents that operands already have under a different scale. The map is
  // ordered because its order decides the order of the new nodes.
  std::map<NodeId, Array> set_aside;
  for (const NodeId operand : node.operands) {
    expect_term(operand);
    if (arrays_[operand].has_value() && !core::is_same_array(scales_[operand], scale)) {
      set_aside[operand] = unrounded(operand);
      arrays_[operand] = Array();
    }
    scales_[operand] = scale;
  }
  apply_rule(Backward{graph_, node, pick(known_, node.operands), array, arrays_,
                      [this](NodeId operand) { return initial_zeros(operand); }});
  for (const auto& [operand, earlier] : set_aside) {
    arrays_[operand] = plus(earlier, unrounded(operand));
    scales_[operand] = Array();
  }
}

}  // namespace weir::ops
