// Matmul: products of stacks of matrices.
#include "ops/primitives/rules.h"
#include "ops/transforms/transforms.h"

namespace weir::core {

bool Matmul::is_well_typed(const Instance& node) const {
  Type a = node.type();
  Type b = node.type();
  a.shape[-1] = b.shape[-2] = node.operand(0).shape[-1];
  return node.operand(0) == a && node.operand(1) == b && (a.dtype == f32 || a.dtype == f64);
}

AxisMap Matmul::axis_map(const Instance& node) const {
  AxisMap map = AxisMap::elementwise(node);
  map.operands[0][-1] = map.operands[1][-2] = map.loops.rank();
  map.loops.push_back(node.operand(0).shape[-1]);
  map.monoid = Monoid::sum;
  return map;
}

double Matmul::points(const Instance& node) const {
  return static_cast<double>(node.operand(0).shape.elements()) *
         static_cast<double>(node.shape()[-1]);
}

/// A packed product keeps its operands in registers, so a point costs less than one addition does.
/// A shallow one is written out as products and sums.
double Matmul::work(const Instance& node) const {
  return (node.operand(0).shape[-1] < 8 ? 2 : 0.3) * points(node);
}

Linearity Matmul::linearity(const Instance& /*node*/, std::size_t /*operand*/) const {
  return Linearity::factor;
}

}  // namespace weir::core

namespace weir::ops {

Array jvp_rule(const core::Matmul& /*op*/, const Forward& in) {
  const Array& da = in.tangents[0];
  const Array& db = in.tangents[1];
  return with_structural_zeros(in.tangents, [&] {
    const Array first = da.has_value() ? product(da, in.primals[1]) : Array();
    return plus(first, db.has_value() ? product(in.primals[0], db) : Array());
  });
}

void transpose_rule(const core::Matmul& /*op*/, const Backward& in) {
  if (in.is_linear(0) && in.is_linear(1)) not_linear();
  in.add(in.is_linear(0) ? 0 : 1, with_structural_zeros({in.cotangent}, [&] {
           return in.is_linear(0) ? product(in.cotangent, swapped(in.known[1]))
                                  : product(swapped(in.known[0]), in.cotangent);
         }));
}

Array batch_rule(const core::Matmul& /*op*/, const Batch& in) {
  return product(in.operands[0], in.operands[1]);
}

}  // namespace weir::ops
