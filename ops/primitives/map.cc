// Map: a scalar function applied elementwise. Each derivative is written so that it does not lose
// digits to cancellation in the tails.
#include <algorithm>
#include <array>
#include <numbers>

#include "core/base/caller.h"
#include "ops/complex/parts.h"
#include "ops/math/derivative_terms.h"
#include "ops/primitives/rules.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"
#include "weir/type_info.h"

namespace weir::core {

bool Map::is_well_typed(const Instance& node) const {
  if (std::cmp_not_equal(node.arity(), info(fn).arity)) return false;
  const DType dtype = node.operand(node.arity() - 1).dtype;
  for (std::size_t k = 0; k < node.arity(); ++k) {
    const bool is_condition = fn == Fn::select && k == 0;
    if (node.operand(k) != Type{is_condition ? boolean : dtype, node.shape()}) return false;
  }
  if (fn == Fn::convert || fn == Fn::upload) return true;
  if (fn == Fn::real || fn == Fn::imag)
    return is_complex(dtype) && node.type().dtype == part_type(dtype);
  if (fn == Fn::complex)
    return node.type().dtype == complex_type(dtype) && dtype == part_type(node.type().dtype);
  if (fn == Fn::bitcast) return size_of(dtype) == size_of(node.type().dtype);
  return in_domain(dtype, info(fn).domain) &&
         node.type().dtype == (is_comparison(fn) ? boolean : dtype);
}

AxisMap Map::axis_map(const Instance& node) const { return AxisMap::elementwise(node); }

double Map::points(const Instance& node) const { return node.elements(); }

double Map::work(const Instance& node) const {
  return is_folded_view(node.graph, node.node) ? 0 : info(fn).cost * points(node);
}

Linearity Map::linearity(const Instance& node, std::size_t operand) const {
  switch (fn) {
    case Fn::copy:
    case Fn::negate:
    case Fn::add:
    case Fn::subtract: return Linearity::term;
    case Fn::select: return only_if(operand > 0, Linearity::term);
    case Fn::convert:
      return only_if(is_floating(node.type().dtype) && is_floating(node.operand(0).dtype),
                     Linearity::term);
    case Fn::multiply:
    case Fn::mul_zero_absorbing: return Linearity::factor;
    case Fn::divide:
    case Fn::div_zero_absorbing: return only_if(operand == 0, Linearity::factor);
    default: return Linearity::none;
  }
}

}  // namespace weir::core

namespace weir::ops {
namespace {

using core::Fn;

/// The operands a and b, the result y, and the tangent t of one operand.
struct At {
  const Array& a;
  const Array& b;
  const Array& y;
  const Array& t;
};
using Term = Array (*)(At);

/// The tangent times a derivative that may have been computed in a wider type.
Array scaled(At p, const Array& derivative) {
  return mul_zero_absorbing(p.t, cast(derivative, p.t.dtype()));
}

/// The node that x is a view of, or else its own.
core::Node source_of(const Array& x) {
  Trace& trace = Trace::active();
  core::NodeId id = trace.node_for(x);
  while (trace.graph()[id].is<core::View>()) id = trace.graph()[id].operands[0];
  return trace.graph()[id];
}

/// The tangent of y = a / b is (da - y db) / b. A division takes as long as the rest of a typical
/// derivative, so it is avoided where 1 / b is at hand, or is computed once for a whole broadcast.
Array quotient_tangent(const Array& a, const Array& b, const Array& y, const Array& da,
                       const Array& db) {
  const Array change = db.has_value() ? plus(da, mul_zero_absorbing(db, -y)) : da;
  if (is_literal(source_of(a), 1)) return mul_zero_absorbing(change, y);
  // The reciprocal has too little range in a narrow type, and its own derivative has too.
  const bool inverts = size_of(b.dtype()) >= 4 && !is_differentiated() &&
                       source_of(b).type.shape.elements() <= b.size() / 16;
  return inverts ? mul_zero_absorbing(change, 1 / b) : div_zero_absorbing(change, b);
}

/// x with -0 made +0. A root or a logarithm rises from either zero.
Array from_above(const Array& x) { return x + constant(0, {x.dtype(), {}}); }

/// The share of an operand in a maximum or a minimum, where it `wins` or ties.
Array if_chosen(At p, const Array& wins) {
  return only_where(wins, mul_zero_absorbing(p.t, where(p.a == p.b, constant(0.5, type_of(p.t)),
                                                        constant(1, type_of(p.t)))));
}

/// The share of one operand in logaddexp(a, b). Neither has any if both are -inf.
Array in_logaddexp(At p, Array Logistic::*share) {
  const Array gap = where(isinf(p.a) & (p.a == p.b), 0, widened(p.a) - widened(p.b));
  return scaled(p, where(p.y == -infinity, 0, Logistic(gap).*share));
}

/// factor * a^exponent, as the derivative of a power is in its base. It is 0 where the factor is,
/// even if a is 0 too. Its derivatives apply the factor last, so that they overflow only if they
/// must.
Array scaled_power(const Array& factor, const Array& a, const Array& exponent);

/// The derivative of y = factor * a^exponent in the exponent. Where it is 0 times an infinite
/// logarithm, it vanishes as a slightly lower power does, which also gives it the right derivatives
/// in a.
Array derivative_in_exponent(const Array& factor, const Array& a, const Array& exponent,
                             const Array& y) {
  const Array logarithm = log(a);
  const double slightly = 1 - finfo(a.dtype()).eps;
  const Array vanishing = is_differentiated() ? -factor * pow(a, exponent * slightly) : y;
  return where((y == 0) & isinf(logarithm), vanishing, y * logarithm);
}

Array scaled_power(const Array& factor, const Array& a, const Array& exponent) {
  const auto value = [](const Leaves& at) {
    return where(at[0] == 0, 0, at[0] * pow(at[1], at[2]));
  };
  const auto tangent = [](const Leaves& at, const Leaves& tangents, const Array& y) {
    return weighted_sum(tangents, {pow(at[1], at[2]), scaled_power(at[0] * at[2], at[1], at[2] - 1),
                                   derivative_in_exponent(at[0], at[1], at[2], y)});
  };
  return with_tangent({factor, a, exponent}, type_of(a), value, tangent);
}

/// x / (x^2 + y^2), which does not overflow on the way.
Array over_squares(const Array& x, const Array& y) {
  return direction_cosine(widened(x), widened(y)) / hypotenuse(widened(x), widened(y));
}

using std::numbers::log10e;
using std::numbers::log2e;
constexpr double erf_scale = 2 * std::numbers::inv_sqrtpi;
constexpr double normal_peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// What the tangent of each operand adds to that of the result. A few functions have a case in
/// jvp_rule instead.
struct Row {
  Fn fn;
  Term first;
  Term second = nullptr;
};

/// The tangent times a partial derivative, or divided by the reciprocal of one.
Array mul(At p, const Array& factor) { return mul_zero_absorbing(p.t, factor); }
Array div(At p, const Array& divisor) { return div_zero_absorbing(p.t, divisor); }

// clang-format off
constexpr std::array derivatives = {
#define WEIR_ELEMENTARY(name, cost, tangent, ...)   \
    Row{Fn::name, [](At p) {                        \
      [[maybe_unused]] const auto& [x, b, y, t] = p; \
      return tangent;                               \
    }},
#include "core/graph/elementary_functions.inc"
    Row{Fn::copy,         [](At p) { return p.t; }},
    Row{Fn::convert,      [](At p) { return cast(p.t, p.y.dtype()); }},
    Row{Fn::real,         [](At p) { return real_part(p.t); }},
    Row{Fn::imag,         [](At p) { return imag_part(p.t); }},
    Row{Fn::negate,       [](At p) { return negated(p.t); }},
    Row{Fn::abs,          [](At p) { return mul(p, where(p.a >= 0, constant(1, type_of(p.t)), -1)); }},
    Row{Fn::sqrt,         [](At p) { return div(p, 2 * from_above(p.y)); }},
    Row{Fn::sigmoid_tail, [](At p) { return mul(p, p.y * where(p.a < 0, 1 - p.y, p.y - 1)); }},
    Row{Fn::zeros_from,   [](At p) { return p.t; }},
    Row{Fn::add,          [](At p) { return p.t; },
                          [](At p) { return p.t; }},
    Row{Fn::subtract,     [](At p) { return p.t; },
                          [](At p) { return negated(p.t); }},
    Row{Fn::multiply,     [](At p) { return mul(p, p.b); },
                          [](At p) { return mul(p, p.a); }},
    Row{Fn::mul_zero_absorbing,
                          [](At p) { return mul(p, p.b); },
                          [](At p) { return mul_tangents(p.t, p.a); }},
    Row{Fn::mul_tangents, [](At p) { return mul_tangents(p.t, p.b); },
                          [](At p) { return mul_tangents(p.t, p.a); }},
    Row{Fn::maximum,      [](At p) { return if_chosen(p, p.a >= p.b); },
                          [](At p) { return if_chosen(p, p.b >= p.a); }},
    Row{Fn::minimum,      [](At p) { return if_chosen(p, p.a <= p.b); },
                          [](At p) { return if_chosen(p, p.b <= p.a); }},
    Row{Fn::logaddexp,    [](At p) { return in_logaddexp(p, &Logistic::value); },
                          [](At p) { return in_logaddexp(p, &Logistic::complement); }},
    Row{Fn::pow,          [](At p) { return mul(p, scaled_power(p.b, p.a, p.b - 1)); },
                          [](At p) { return mul(p, derivative_in_exponent(1.0, p.a, p.b, p.y)); }},
    Row{Fn::atan2,        [](At p) { return scaled(p, over_squares(p.b, p.a)); },
                          [](At p) { return scaled(p, -over_squares(p.a, p.b)); }},
    Row{Fn::fmod,         [](At p) { return p.t; },
                          [](At p) { return mul(p, round((p.y - p.a) / p.b)); }},
    Row{Fn::zeta,         [](At) { return Array(); },
                          [](At p) { return mul(p, -p.a * map(Fn::zeta, {p.a + 1, p.b})); }},
};
// clang-format on

}  // namespace

Array jvp_rule(const core::Map& op, const Forward& in) {
  const Array& a = in.primals.front();
  const Array& b = in.primals.back();
  const Array& da = in.tangents.front();
  const Array& db = in.tangents.back();
  if (op.fn == Fn::select) return map(Fn::select, {a, in.tangent(1), in.tangent(2)});
  if (op.fn == Fn::complex) return from_parts(in.tangent(0), in.tangent(1));
  if (op.fn == Fn::divide) return quotient_tangent(a, b, in.result, da, db);
  if (op.fn == Fn::div_zero_absorbing)
    return div_zero_absorbing(db.has_value() ? plus(da, mul_tangents(db, negated(in.result))) : da,
                              b);
  if (op.fn == Fn::sigmoid) {  // The value is taken from the exponential that the derivative needs.
    const Logistic logistic(widened(a));
    in.result = cast(logistic.value, a.dtype());
    return mul_zero_absorbing(da, cast(logistic.density, a.dtype()));
  }
  if (op.fn == Fn::seed) {  // A zero that varies takes part after all.
    in.result = settled({a}).front();
    return da;
  }
  const auto* row = std::find_if(derivatives.begin(), derivatives.end(),
                                 [&](const Row& r) { return r.fn == op.fn; });
  if (row == derivatives.end()) {
    const bool is_constant = op.fn == Fn::floor || op.fn == Fn::stop_gradient ||
                             op.fn == Fn::bitcast || !is_floating(in.node.type.dtype);
    core::ensure(is_constant, "each function of floats has a derivative");
    return {};
  }
  Array first = da.has_value() ? row->first({a, b, in.result, da}) : Array();
  if (row->second == nullptr || !db.has_value()) return first;
  return plus(first, row->second({a, b, in.result, db}));
}

void transpose_rule(const core::Map& op, const Backward& in) {
  const Array& t = in.cotangent;
  for (std::size_t k = 0; k < in.known.size(); ++k) {
    if (!in.is_linear(k)) continue;
    switch (op.fn) {
      case Fn::copy:
      case Fn::seed:
      case Fn::add: in.add(k, t); break;
      case Fn::zeros_from: return in.add(0, in.is_linear(0) ? t : Array());
      case Fn::subtract: in.add(k, k == 0 ? t : negated(t)); break;
      case Fn::real: in.add(k, from_parts(t, structural_zero(type_of(t)))); break;
      case Fn::imag: in.add(k, from_parts(structural_zero(type_of(t)), t)); break;
      case Fn::complex: in.add(k, k == 0 ? real_part(t) : imag_part(t)); break;
      case Fn::negate: in.add(k, negated(t)); break;
      case Fn::convert: in.add(k, cast(t, in.type(k).dtype)); break;
      case Fn::multiply:
      case Fn::mul_zero_absorbing:
      case Fn::mul_tangents: {
        if (in.is_linear(1 - k)) not_linear();
        const bool is_derivative =
            op.fn == Fn::multiply || (op.fn == Fn::mul_zero_absorbing && k == 0);
        in.add(k, (is_derivative ? mul_zero_absorbing : mul_tangents)(t, in.known[1 - k]));
        break;
      }
      case Fn::divide:
      case Fn::div_zero_absorbing:
        if (in.is_linear(1)) not_linear();
        in.add(k, div_zero_absorbing(t, in.known[1]));
        break;
      case Fn::select: {
        if (in.is_linear(0)) not_linear();
        const Array zero = structural_zero(type_of(t));
        in.add(k, map(Fn::select, {in.known[0], k == 1 ? t : zero, k == 1 ? zero : t}));
        break;
      }
      default: not_linear();
    }
  }
}

Array batch_rule(const core::Map& op, const Batch& in) { return in.lifted(op); }

}  // namespace weir::ops
