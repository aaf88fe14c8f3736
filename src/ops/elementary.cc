// The elementary functions that are composed of others. Each formula is arranged so that neither
// it nor its derivative cancels or overflows before the result does.
#include <limits>
#include <numbers>

#include "ops/call.h"
#include "ops/formula.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

using ops::negated_where;
using ops::precise_log1p;

/// Beyond this, x^2 + 1 rounds to x^2 in each type.
constexpr double huge = 0x1p28;

/// Beyond this, exp(-x) is nothing beside exp(x), which has not yet overflowed.
constexpr double steep = 64;

template <class Formula>
Array composed(const char* name, const Operand& x, const Formula& formula) {
  return ops::call(name, x, [&] { return ops::in_floats(*x, formula); });
}

/// sqrt(1 - x^2).
Array other_leg(const Array& x) { return sqrt(where(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))); }

/// exp(a) / 2, for a >= steep, where a - 1 is exact.
Array half_exp(const Array& a) { return exp(a - 1) * (std::numbers::e / 2); }

}  // namespace

Array exp2(const Operand& x) {
  return composed("exp2", x, [](const Array& v) { return pow(2.0, v); });
}

Array tan(const Operand& x) {
  return composed("tan", x, [](const Array& v) { return sin(v) / cos(v); });
}

Array asin(const Operand& x) {
  return composed("asin", x, [](const Array& v) { return atan2(v, other_leg(v)); });
}

Array acos(const Operand& x) {
  return composed("acos", x, [](const Array& v) { return atan2(other_leg(v), v); });
}

Array atan(const Operand& x) {
  return composed("atan", x, [](const Array& v) { return atan2(v, 1); });
}

Array sinh(const Operand& x) {
  return composed("sinh", x, [](const Array& v) {
    return where(abs(v) < steep, 0.5 * (expm1(v) - expm1(-v)),
                 negated_where(v < 0, half_exp(abs(v))));
  });
}

Array cosh(const Operand& x) {
  return composed("cosh", x, [](const Array& v) {
    return where(abs(v) < steep, 1 - 0.5 * (expm1(v) * expm1(-v)), half_exp(abs(v)));
  });
}

Array asinh(const Operand& x) {
  return composed("asinh", x, [](const Array& v) {
    const Array negative = signbit(v);
    const Array a = negated_where(negative, v);
    const Array moderate = precise_log1p(a + a * a / (1 + sqrt(1 + a * a)));
    return negated_where(negative, where(a < huge, moderate, log(a) + std::numbers::ln2));
  });
}

Array acosh(const Operand& x) {
  return composed("acosh", x, [](const Array& v) {
    const Array t = v - 1;
    // Below -1 the root would be real again.
    const Array moderate = precise_log1p(t + sqrt(t * abs(t) + 2 * t));
    return where(v < huge, moderate, log(v) + std::numbers::ln2);
  });
}

Array atanh(const Operand& x) {
  return composed("atanh", x, [](const Array& v) { return 0.5 * (log1p(v) - log1p(-v)); });
}

Array hypot(const Operand& a, const Operand& b) {
  return ops::call({"hypot", a.site(), {&a, &b}}, [&] {
    return ops::in_floats(*a, *b, [](const Array& x, const Array& y) {
      // A power of two brings the larger side to where its square is a normal number.
      const double limit = x.dtype() == f32 ? 0x1p40 : 0x1p400;
      const double factor = x.dtype() == f32 ? 0x1p90 : 0x1p600;
      const Array larger = maximum(abs(x), abs(y));
      const Array one = ops::constant(1, {x.dtype(), {}});
      const Array scale = where(larger > limit, 1 / factor, where(larger < 1 / limit, factor, one));
      const Array length = sqrt(square(x * scale) + square(y * scale)) / scale;
      return where(isinf(x) | isinf(y), std::numeric_limits<double>::infinity(), length);
    });
  });
}

}  // namespace weir
