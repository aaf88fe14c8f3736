// Simplifies the arithmetic on tangents, in which -0 is the structural zero
// (ops/transforms/tangents.h). Each rule keeps the sign of each zero. Below, p stands for a value
// that is never -0.
//
//   mul_zero_absorbing(t, 2)         ->  t * 2
//   mul_zero_absorbing(p, -2)        ->  0 - p * 2
//   p + mul_zero_absorbing(t, -2)    ->  p - t * 2
//   p + 0                            ->  p
#include <cmath>
#include <limits>

#include "scheduler/simplify/rules.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::NodeId;

class TangentArithmetic {
 public:
  TangentArithmetic(const Rewriting& out, const core::Type& type) : out_(out), type_(type) {}

  Rewrite rewrite(Fn fn, NodeId a, NodeId b) const {
    switch (fn) {
      case Fn::mul_zero_absorbing:
      case Fn::div_zero_absorbing: return scaled(fn, a, b);
      case Fn::mul_tangents: return product_of_tangents(a, b);
      case Fn::seed: return seeded(a);
      case Fn::zeros_from:
        if (is_present(b)) return map(Fn::add, {a, literal(0)});
        return map(Fn::subtract, {b, map(Fn::subtract, {literal(0), a})});
      case Fn::add: {
        const Rewrite simpler = sum(a, b);
        return simpler ? simpler : sum(b, a);
      }
      case Fn::equal: return is_never_structural(a, b) ? Rewrite(literal(0)) : Rewrite();
      default: return {};
    }
  }

 private:
  NodeId map(Fn fn, core::Operands operands) const {
    return out_.add(core::Map{fn}, std::move(operands), type_);
  }
  NodeId literal(double value) const { return out_.literal(value, type_); }
  NodeId operand(NodeId id, int k) const { return out_.graph[id].operands[k]; }
  bool applies(NodeId id, Fn fn) const { return out_.graph[id].applies(fn); }
  bool is_present(NodeId id) const { return out_.zeros.excludes_negative_zero(id); }

  std::optional<double> constant(NodeId id) const {
    const auto* op = out_.graph[id].as<core::Literal>();
    if (op == nullptr || op->arbitrary || !std::isfinite(op->value.get<double>())) return {};
    return op->value.get<double>();
  }

  bool is_zero(NodeId id, bool negative) const {
    const std::optional<double> value = constant(id);
    return value == 0 && std::signbit(*value) == negative;
  }

  /// A literal, or a choice between two.
  bool is_positive_constant(NodeId id) const {
    if (!applies(id, Fn::select)) return constant(id) > 0;
    return constant(operand(id, 1)) > 0 && constant(operand(id, 2)) > 0;
  }

  Rewrite scaled(Fn fn, NodeId tangent, NodeId derivative) const {
    const Fn plain = fn == Fn::mul_zero_absorbing ? Fn::multiply : Fn::divide;
    if (is_zero(tangent, true)) return tangent;
    if (applies(tangent, Fn::mul_zero_absorbing) && constant(operand(tangent, 1)) == -1)
      return map(fn, {operand(tangent, 0), map(Fn::negate, {derivative})});
    if (applies(tangent, Fn::mul_zero_absorbing) && constant(derivative) == -1 &&
        !out_.shares_first_operand)
      return map(Fn::mul_zero_absorbing,
                 {operand(tangent, 0), map(Fn::negate, {operand(tangent, 1)})});
    const double factor = constant(derivative).value_or(0);
    if (const std::optional<double> t = constant(tangent); t && factor != 0)
      return literal((fn == Fn::mul_zero_absorbing ? *t * factor : *t / factor) + 0);
    if (is_positive_constant(derivative)) return map(plain, {tangent, derivative});
    if (!is_present(tangent)) return {};
    if (factor < 0) return map(Fn::subtract, {literal(0), map(plain, {tangent, literal(-factor)})});
    if (fn == Fn::mul_zero_absorbing && constant(tangent) == 1 && is_present(derivative))
      return derivative;
    return {};
  }

  Rewrite sum(NodeId a, NodeId b) const {
    if (!is_floating(type_.dtype)) return {};
    if (is_zero(b, true)) return a;
    if (!is_present(a)) return {};
    if (is_zero(b, false)) return a;
    if (applies(b, Fn::subtract) && is_zero(operand(b, 0), false))
      return map(Fn::subtract, {a, operand(b, 1)});
    const double factor =
        applies(b, Fn::mul_zero_absorbing) ? constant(operand(b, 1)).value_or(0) : 0;
    if (factor >= 0) return {};
    return map(Fn::subtract, {a, map(Fn::multiply, {operand(b, 0), literal(-factor)})});
  }

  NodeId seeded(NodeId x) const {
    if (const std::optional<double> value = constant(x)) return *value == 0 ? literal(-0.0) : x;
    if (applies(x, Fn::select) && constant(operand(x, 1)) && constant(operand(x, 2))) {
      const NodeId if_true = seeded(operand(x, 1));
      const NodeId if_false = seeded(operand(x, 2));
      return map(Fn::select, {operand(x, 0), if_true, if_false});
    }
    return map(Fn::negate, {map(Fn::subtract, {literal(0), x})});
  }

  NodeId product_of_tangents(NodeId a, NodeId b) const {
    if (is_present(a) && (constant(a) || !is_present(b))) std::swap(a, b);
    const NodeId product = map(Fn::mul_zero_absorbing, {a, b});
    if (is_present(b)) return product;
    const core::Type wide{core::compute_type(type_.dtype), type_.shape};
    const core::Type whole{wide.dtype == f32 ? i32 : i64, type_.shape};
    const NodeId bits = out_.add(core::Map{Fn::bitcast}, {out_.converted(b, wide.dtype)}, whole);
    const NodeId sign = out_.literal(-std::numeric_limits<double>::infinity(), whole);
    const NodeId is_structural =
        out_.add(core::Map{Fn::equal}, {bits, sign}, {boolean, type_.shape});
    return map(Fn::select, {is_structural, literal(-0.0), product});
  }

  /// Whether `bits == pattern` compares a float that is never -0 with the bits of -0, which are
  /// those of the least integer.
  bool is_never_structural(NodeId bits, NodeId pattern) const {
    if (!applies(bits, Fn::bitcast)) return false;
    const NodeId x = operand(bits, 0);
    const DType dtype = out_.graph[x].type.dtype;
    return is_floating(dtype) && is_present(x) &&
           constant(pattern) == (dtype == f32 ? -0x1p31 : -0x1p63);
  }

  const Rewriting& out_;
  core::Type type_;
};

}  // namespace

Rewrite simplify_tangent_arithmetic(const Rewriting& out, const core::Node& node) {
  return TangentArithmetic(out, node.type)
      .rewrite(node.as<core::Map>()->fn, node.operands.front(), node.operands.back());
}

}  // namespace weir::scheduler
