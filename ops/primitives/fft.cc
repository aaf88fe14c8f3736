// Fft: discrete Fourier transforms along an axis.
#include <cmath>

#include "ops/primitives/rules.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"

namespace weir::core {

const char* Fft::name_of(Kind kind) {
  return kind == Kind::forward     ? "forward"
         : kind == Kind::backward  ? "backward"
         : kind == Kind::from_real ? "from_real"
                                   : "to_real";
}

Shape Fft::result_shape(Shape operand) const {
  if (kind == Kind::from_real) operand[axis] = operand[axis] / 2 + 1;
  if (kind == Kind::to_real) operand[axis] = 2 * (operand[axis] - 1);
  return operand;
}

bool Fft::is_well_typed(const Instance& node) const {
  const Type& x = node.operand(0);
  const DType part = part_type(x.dtype);
  Type result{kind == Kind::to_real || parts_axis >= 0 ? part : complex_type(part),
              result_shape(x.shape)};
  if (parts_axis >= 0) result.shape.insert(parts_axis, 2);
  const std::size_t parts = is_complex(x.dtype) ? 2 : node.arity();
  return node.type() == result && node.operand(node.arity() - 1) == x &&
         (part == f32 || part == f64) && parts == (kind == Kind::from_real ? 1 : 2) &&
         (parts == 2 || x.shape[axis] % 2 == 0);
}

AxisMap Fft::axis_map(const Instance& node) const {
  AxisMap map = AxisMap::elementwise(node);
  map.non_tileable = 1U << (parts_axis == 0 ? axis + 1 : axis);
  if (parts_axis >= 0) map.non_tileable |= 1U << parts_axis;
  for (Shape& axes : map.operands) {
    if (parts_axis >= 0) axes.erase(parts_axis);
    axes[axis] = AxisMap::no_loop;
  }
  return map;
}

double Fft::points(const Instance& node) const { return node.elements(); }

double Fft::work(const Instance& node) const {
  return (8 + 2 * std::log2(static_cast<double>(node.operand(0).shape[axis]) + 1)) * points(node);
}

Linearity Fft::linearity(const Instance& /*node*/, std::size_t /*operand*/) const {
  return Linearity::term;
}

}  // namespace weir::core

namespace weir::ops {
namespace {

/// Multiplies each frequency of a real line's spectrum that also stands for its negative, which all
/// but the first and the last do.
Array with_inner_frequencies_scaled(const Array& spectrum, int axis, double factor) {
  const Array k = positions_along(spectrum.shape(), axis);
  const Array is_inner = (k > 0) & (k < spectrum.shape()[axis] - 1);
  const Array one = constant(1, {core::part_type(spectrum.dtype()), {}});
  return mul_zero_absorbing(spectrum, where(is_inner, factor, one));
}

Array transformed_tangent(core::Fft op, core::Fft::Kind kind, const Array& x,
                          const core::Type& type) {
  op.kind = kind;
  return with_structural_zeros({x}, [&] { return emit(op, {x}, type); });
}

}  // namespace

Array jvp_rule(const core::Fft& op, const Forward& in) {
  return transformed_tangent(op, op.kind, in.tangents[0], in.node.type);
}

/// As a map of real pairs, the transpose of a complex matrix is its conjugate transpose.
void transpose_rule(const core::Fft& op, const Backward& in) {
  using Kind = core::Fft::Kind;
  const auto by = [&](Kind kind, const Array& x) {
    return transformed_tangent(op, kind, x, in.type(0));
  };
  const Array& t = in.cotangent;
  switch (op.kind) {
    case Kind::forward: return in.add(0, by(Kind::backward, t));
    case Kind::backward: return in.add(0, by(Kind::forward, t));
    case Kind::from_real:
      return in.add(0, by(Kind::to_real, with_inner_frequencies_scaled(t, op.axis, 0.5)));
    case Kind::to_real:
      return in.add(0, with_inner_frequencies_scaled(by(Kind::from_real, t), op.axis, 2));
  }
}

Array batch_rule(const core::Fft& op, const Batch& in) {
  return in.lifted(core::Fft{op.kind, op.axis + 1, op.scale});
}

}  // namespace weir::ops
