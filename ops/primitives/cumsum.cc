// Cumsum: running sums along an axis.
#include "ops/primitives/rules.h"

namespace weir::core {

bool Cumsum::is_well_typed(const Instance& node) const {
  return node.operand(0) == node.type() && axis < node.shape().rank();
}

AxisMap Cumsum::axis_map(const Instance& node) const {
  AxisMap map = AxisMap::elementwise(node);
  map.non_tileable = map.ordered = 1U << axis;
  map.reverse = reverse;
  return map;
}

double Cumsum::points(const Instance& node) const { return node.elements(); }

double Cumsum::work(const Instance& node) const { return scalar_work * points(node); }

Linearity Cumsum::linearity(const Instance& /*node*/, std::size_t /*operand*/) const {
  return Linearity::term;
}

}  // namespace weir::core

namespace weir::ops {

Array jvp_rule(const core::Cumsum& op, const Forward& in) {
  return emit(op, in.tangents, in.node.type);
}

void transpose_rule(const core::Cumsum& op, const Backward& in) {
  in.add(0, emit(core::Cumsum{op.axis, !op.reverse}, {in.cotangent}, in.node.type));
}

Array batch_rule(const core::Cumsum& op, const Batch& in) {
  return in.lifted(core::Cumsum{op.axis + 1, op.reverse});
}

}  // namespace weir::ops
