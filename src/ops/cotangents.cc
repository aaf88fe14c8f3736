#include "ops/cotangents.h"

#include <map>

#include "ops/replay.h"

namespace weir::ops {

using core::NodeId;

void Cotangents::add(NodeId id, const Array& term) {
  if (known_[id].has_value() || !term.has_value()) return;
  arrays_[id] = Backward::plus(total(id), term);
  scales_[id] = Array();
}

Array Cotangents::total(NodeId id) const {
  const Array& array = arrays_[id];
  if (!array.has_value() || !scales_[id].has_value()) return array;
  return map(core::Fn::times, {array, cast(scales_[id], array.dtype())});
}

Array Cotangents::take(NodeId id) {
  Array taken = total(id);
  arrays_[id] = scales_[id] = Array();
  return taken;
}

void Cotangents::pass_back(NodeId id) {
  const core::Node& node = graph_[id];
  if (!arrays_[id].has_value()) return;
  Array array = arrays_[id];
  Array scale = scales_[id];
  // A narrow type has too little range to do without its scale.
  const DType dtype = graph_[node.operands[0]].type.dtype;
  if (dtype == f16 || dtype == bf16) {
    array = total(id);
    scale = Array();
  } else if (node.is<core::Reduce>() && node.type.shape.empty()) {
    scale = total(id);
    array = constant(1, node.type);
  }
  std::map<NodeId, Array> unlike;  // What the operands already have under another scale.
  for (const NodeId operand : node.operands) {
    if (arrays_[operand].has_value() && !core::is_same_array(scales_[operand], scale)) {
      unlike[operand] = total(operand);
      arrays_[operand] = Array();
    }
    scales_[operand] = scale;
  }
  apply_rule(Backward{graph_, node, pick(known_, node.operands), array, arrays_});
  for (const auto& [operand, earlier] : unlike) {
    arrays_[operand] = Backward::plus(earlier, total(operand));
    scales_[operand] = Array();
  }
}

}  // namespace weir::ops
