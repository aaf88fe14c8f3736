// The elementary functions that are composed of others. Each formula is arranged so that it does
// not cancel or overflow before the result does, and so is that of its derivative.
#include <numbers>

#include "ops/math/derivative_terms.h"
#include "ops/math/formula.h"
#include "ops/trace/call.h"
#include "ops/transforms/custom.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

using ops::negated_where;
using ops::precise_log1p;

/// Beyond this, x^2 + 1 rounds to x^2 in each type.
constexpr double huge = 0x1p28;

/// Beyond this, exp(-x) is negligible compared with exp(x), which has not yet overflowed.
constexpr double steep = 64;

/// The operation y = value(x), with dy/dx = derivative(x, y).
Array composed(const char* name, const Operand& x, Array (*value)(const Array&),
               Array (*derivative)(const Array&, const Array&)) {
  return ops::call(name, x, [&] {
    if (is_complex(x->dtype()))
      return ops::with_weakness(ops::complex_function(name, *x), ops::is_weak(*x));
    return ops::in_floats(
        *x, [&](const Array& v) { return ops::with_derivative(v, value, derivative); });
  });
}

Array one_less_square(const Array& x) { return where(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x)); }

/// exp(a) / 2, for a >= steep, where a - 1 is exact.
Array half_exp(const Array& a) { return exp(a - 1) * (std::numbers::e / 2); }

}  // namespace

Array exp2(const Operand& x) {
  return composed(
      "exp2", x, [](const Array& v) { return pow(2.0, v); },
      [](const Array&, const Array& y) { return y * std::numbers::ln2; });
}

Array tan(const Operand& x) {
  return composed(
      "tan", x, [](const Array& v) { return sin(v) / cos(v); },
      [](const Array&, const Array& y) { return 1 + y * y; });
}

Array asin(const Operand& x) {
  return composed(
      "asin", x, [](const Array& v) { return atan2(v, sqrt(one_less_square(v))); },
      [](const Array& v, const Array&) { return 1 / sqrt(one_less_square(v)); });
}

Array acos(const Operand& x) {
  return composed(
      "acos", x, [](const Array& v) { return atan2(sqrt(one_less_square(v)), v); },
      [](const Array& v, const Array&) { return -1 / sqrt(one_less_square(v)); });
}

Array atan(const Operand& x) {
  return composed(
      "atan", x, [](const Array& v) { return atan2(v, 1); },
      [](const Array& v, const Array&) { return square(1 / hypot(v, 1)); });
}

Array sinh(const Operand& x) {
  const auto value = [](const Array& v) {
    return where(abs(v) < steep, 0.5 * (expm1(v) - expm1(-v)),
                 negated_where(v < 0, half_exp(abs(v))));
  };
  return composed("sinh", x, value, [](const Array& v, const Array&) { return cosh(v); });
}

Array cosh(const Operand& x) {
  const auto value = [](const Array& v) {
    return where(abs(v) < steep, 1 - 0.5 * (expm1(v) * expm1(-v)), half_exp(abs(v)));
  };
  return composed("cosh", x, value, [](const Array& v, const Array&) { return sinh(v); });
}

Array asinh(const Operand& x) {
  const auto value = [](const Array& v) {
    const Array negative = signbit(v);
    const Array a = negated_where(negative, v);
    const Array moderate = precise_log1p(a + a * a / (1 + sqrt(1 + a * a)));
    return negated_where(negative, where(a < huge, moderate, log(a) + std::numbers::ln2));
  };
  return composed("asinh", x, value, [](const Array& v, const Array&) { return 1 / hypot(v, 1); });
}

Array acosh(const Operand& x) {
  const auto value = [](const Array& v) {
    const Array t = v - 1;
    // abs(t) keeps the result NaN below -1, where t * t + 2 * t would be positive again.
    const Array moderate = precise_log1p(t + sqrt(t * abs(t) + 2 * t));
    return where(v < huge, moderate, log(v) + std::numbers::ln2);
  };
  return composed("acosh", x, value,
                  [](const Array& v, const Array&) { return 1 / (sqrt(v - 1) * sqrt(v + 1)); });
}

Array atanh(const Operand& x) {
  return composed(
      "atanh", x, [](const Array& v) { return 0.5 * (log1p(v) - log1p(-v)); },
      [](const Array& v, const Array&) { return 1 / one_less_square(v); });
}

Array hypot(const Operand& a, const Operand& b) {
  return ops::call({"hypot", a.site(), {&a, &b}},
                   [&] { return ops::in_floats_alike(*a, *b, ops::hypotenuse); });
}

}  // namespace weir
