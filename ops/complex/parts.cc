#include "ops/complex/parts.h"

#include <utility>

#include "core/base/caller.h"
#include "ops/math/derivative_terms.h"
#include "weir/complex.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Fn;

Array part_of(const Array& z, int which) {
  Trace& trace = Trace::active();
  const core::NodeId id = trace.node_for(z);
  const core::Node node = trace.graph()[id];
  const core::Type type{core::part_type(z.dtype()), z.shape()};
  if (node.applies(Fn::complex)) return trace.tracer(node.operands[which]);
  if (const auto* literal = node.as<core::Literal>())
    return emit(core::Literal{literal->value.part(which)}, {}, type);
  return emit(core::Map{which == 0 ? Fn::real : Fn::imag}, {trace.tracer(id)}, type);
}

/// An operand in the precision of a complex type. A real one has an imaginary part of +0.
struct Parts {
  Parts(const Array& x, DType dtype) : is_real(!is_complex(x.dtype())) {
    const DType part = core::part_type(dtype);
    real = with_weakness(cast(is_real ? x : real_part(x), part), false);
    imag = is_real ? constant(0, {part, {}}) : cast(imag_part(x), part);
  }

  bool is_real;
  Array real;
  Array imag;
};

/// The imaginary part of a real factor still decides the sign of a zero imaginary result, as it
/// does in NumPy, since that sign chooses the side of a branch cut.
Array times(const Parts& a, const Parts& b) {
  const Array real = a.real * b.real;
  return from_parts(a.is_real || b.is_real ? real : real - a.imag * b.imag,
                    a.real * b.imag + a.imag * b.real);
}

/// Smith's method: dividing through by the larger part of b keeps |b|^2 from overflowing.
Array quotient(const Parts& a, const Parts& b) {
  if (b.is_real) return from_parts(a.real / b.real, a.imag / b.real);
  const Array real_leads = abs(b.real) >= abs(b.imag);
  const Array larger = where(real_leads, b.real, b.imag);
  const Array smaller = where(real_leads, b.imag, b.real);
  const Array ratio = where(larger == 0, larger, smaller / larger);
  const Array divisor = larger + smaller * ratio;
  const Array one = constant(1, {ratio.dtype(), {}});
  const Array u = where(real_leads, one, ratio);
  const Array v = where(real_leads, ratio, one);
  return from_parts((a.real * u + a.imag * v) / divisor, (a.imag * u - a.real * v) / divisor);
}

/// A tangent times a factor, by one of the products that keep structural zeros.
Array scaled_tangent(Fn fn, const Parts& t, const Parts& factor) {
  const auto by = [&](const Array& a, const Array& b) { return map(fn, {a, b}); };
  if (factor.is_real) return from_parts(by(t.real, factor.real), by(t.imag, factor.real));
  if (t.is_real) return from_parts(by(t.real, factor.real), by(t.real, factor.imag));
  core::ensure(fn == Fn::mul_zero_absorbing, "a tangent is multiplied or divided by its parts");
  return from_parts(by(t.real, factor.real) + by(t.imag, -factor.imag),
                    by(t.real, factor.imag) + by(t.imag, factor.real));
}

}  // namespace

Array real_part(const Array& z) { return part_of(z, 0); }
Array imag_part(const Array& z) { return part_of(z, 1); }

Array from_parts(const Array& real, const Array& imag) {
  const Shape shape = broadcast_shapes(real.shape(), imag.shape());
  return emit(core::Map{Fn::complex}, {broadcast(real, shape), broadcast(imag, shape)},
              {core::complex_type(real.dtype()), shape});
}

Array conjugated(const Array& z) {
  return is_complex(z.dtype()) ? from_parts(real_part(z), -imag_part(z)) : z;
}

Array squared_magnitude(const Array& z) {
  return is_complex(z.dtype()) ? square(real_part(z)) + square(imag_part(z)) : square(z);
}

Array complex_map(Fn fn, const Leaves& operands, DType dtype) {
  const Parts a(operands[fn == Fn::select ? 1 : 0], dtype);
  const Parts b = operands.size() > 1 ? Parts(operands.back(), dtype) : a;
  switch (fn) {
    case Fn::copy:
    case Fn::stop_gradient:
    case Fn::negate:
    case Fn::seed: return from_parts(map(fn, {a.real}), map(fn, {a.imag}));
    case Fn::add:
    case Fn::subtract:
    case Fn::zeros_from: return from_parts(map(fn, {a.real, b.real}), map(fn, {a.imag, b.imag}));
    case Fn::select:
      return from_parts(map(fn, {operands[0], a.real, b.real}),
                        map(fn, {operands[0], a.imag, b.imag}));
    case Fn::multiply: return times(a, b);
    case Fn::divide: return quotient(a, b);
    case Fn::mul_zero_absorbing:
    case Fn::div_zero_absorbing:
    case Fn::mul_tangents: return scaled_tangent(fn, a, b);
    case Fn::equal: return (a.real == b.real) & (a.imag == b.imag);
    case Fn::not_equal: return (a.real != b.real) | (a.imag != b.imag);
    case Fn::abs: return hypotenuse(a.real, a.imag);
    case Fn::pow: {
      const Shape shape = broadcast_shapes(operands[0].shape(), operands[1].shape());
      return complex_power(broadcast(from_parts(a.real, a.imag), shape),
                           broadcast(from_parts(b.real, b.imag), shape));
    }
    default: return complex_function(info(fn).name, from_parts(a.real, a.imag));
  }
}

Array complex_cast(const Array& x, DType dtype) {
  if (dtype == boolean) return cast(real_part(x), boolean) | cast(imag_part(x), boolean);
  const Parts parts(x, dtype);
  return from_parts(parts.real, parts.imag);
}

Array complex_product(const Array& a, const Array& b) {
  if (!is_complex(b.dtype()))
    return on_each_part(a, [&](const Array& part) { return product(part, b); });
  if (!is_complex(a.dtype()))
    return on_each_part(b, [&](const Array& part) { return product(a, part); });
  const Parts left(a, a.dtype());
  const Parts right(b, b.dtype());
  return from_parts(product(left.real, right.real) - product(left.imag, right.imag),
                    product(left.real, right.imag) + product(left.imag, right.real));
}

RealLeaves::RealLeaves(const Leaves& like) {
  for (const Array& leaf : like) is_complex_.push_back(is_complex(leaf.dtype()));
}

Leaves RealLeaves::split(const Leaves& leaves) const {
  Leaves parts;
  for (std::size_t k = 0; k < leaves.size(); ++k) {
    const bool has_parts = k < is_complex_.size() && is_complex_[k];
    parts.push_back(has_parts ? real(leaves[k]) : leaves[k]);
    if (has_parts) parts.push_back(imag(leaves[k]));
  }
  return parts;
}

Leaves RealLeaves::joined(const Leaves& parts) const {
  Leaves leaves;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const bool has_parts = leaves.size() < is_complex_.size() && is_complex_[leaves.size()];
    leaves.push_back(has_parts ? make_complex(parts[k], parts[k + 1]) : parts[k]);
    k += has_parts ? 1 : 0;
  }
  return leaves;
}

detail::FlatFunction RealLeaves::on_parts(const detail::FlatFunction& f) const {
  return [*this, f](const Leaves& parts) { return split(f(joined(parts))); };
}

void refuse_complex(DType dtype) {
  core::fail<TypeError>("the operation takes real numbers, not ", dtype,
                        ". Take their real, imag or abs first.");
}

}  // namespace weir::ops
