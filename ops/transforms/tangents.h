// Arithmetic on tangents and cotangents, which tells two kinds of zero apart.
//
// A *structural* zero says that an element takes no part in a derivative: it is a constant, or is
// not read, or lies in the arm of a `where` that was not taken. It stays zero when multiplied by
// any derivative, even an infinite or NaN one. A *computed* zero, such as the derivative of cos at
// 0, is an ordinary number. Multiplied by an infinite derivative it gives NaN, since the limit of
// the product could be anything.
//
// A structural zero is held as -0, and a computed one as +0. In IEEE arithmetic a sum is -0 only if
// all of its terms are, so additions, sums and primitives that only move elements keep the
// distinction. A product or a negation would lose it, so rules use the functions here for those.
// The two parts of a complex tangent are two real tangents.
#pragma once

#include <absl/functional/function_ref.h>

#include "ops/trace/builders.h"

namespace weir::ops {

inline Array structural_zero(const core::Type& type) {
  return emit(core::Literal{identity(core::Monoid::sum, type.dtype)}, {}, type);
}

/// The tangent, or structural zeros if it has no value.
inline Array or_zeros(const Array& tangent, const core::Type& type) {
  return tangent.has_value() ? tangent : structural_zero(type);
}

/// a + b, where an array without a value is zero.
Array plus(const Array& a, const Array& b);

inline Array mul_zero_absorbing(const Array& tangent, const Array& derivative) {
  return map(core::Fn::mul_zero_absorbing, {tangent, derivative});
}

inline Array div_zero_absorbing(const Array& tangent, const Array& divisor) {
  return map(core::Fn::div_zero_absorbing, {tangent, divisor});
}

inline Array negated(const Array& tangent) {
  return mul_zero_absorbing(tangent, constant(-1, {core::part_type(tangent.dtype()), {}}));
}

/// A product in which both factors are tangents, as in a second derivative.
inline Array mul_tangents(const Array& a, const Array& b) {
  return map(core::Fn::mul_tangents, {a, b});
}

/// The sum of tangents[k] * derivatives[k], where a tangent without a value is zero.
Array weighted_sum(const Leaves& tangents, const Leaves& derivatives);

/// The tangent where the condition holds, and structural zeros elsewhere.
inline Array only_where(const Array& condition, const Array& tangent) {
  return map(core::Fn::select, {condition, tangent, structural_zero({tangent.dtype(), {}})});
}

/// Converts the user's tangents to this representation. Their zeros become structural.
Leaves seeded(Leaves directions);

/// Converts tangents back for the user: every zero becomes +0.
Leaves settled(Leaves tangents);

/// Calls `rule`, which computes tangents from the given ones in ordinary arithmetic, as a matrix
/// product or a user's rule does. A zero in its results becomes structural if everything that it
/// depends on is a structural zero, and is a computed zero otherwise. Any of these arrays may have
/// no value.
Leaves with_structural_zeros(const Leaves& tangents, absl::FunctionRef<Leaves()> rule);
Array with_structural_zeros(const Leaves& tangents, absl::FunctionRef<Array()> rule);

}  // namespace weir::ops
