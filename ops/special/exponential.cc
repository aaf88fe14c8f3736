// The exponential integrals, erfcx and sinc.
#include "ops/special/coefficients.h"
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

Array e1_value(const Array& x) {
  const Array w = 1 / (x + 4);
  return where(x <= 1, fitted(e1_near, x) - log(x), fitted(e1_far, w) * w * exp(-x));
}

/// Near its zero, Ei is a sum of two terms that both vanish there.
Array ei_value(const Array& x) {
  const Array offset = (x - ei_root[0]) - ei_root[1], root = exp(0.5 * x), w = 1 / x;
  const Array logarithm = where(x > 0.2, log1p(offset / ei_root[0]), log(x) - std::log(ei_root[0]));
  const Array near = logarithm + offset * root * fitted(ei_near, x);
  const Array far = where(x < 32, fitted(ei_middle, w), fitted(ei_far, w)) * w * root * root;
  return where(x < 0, -e1_value(-x), where(x <= 8, near, where(x == infinity, x, far)));
}

/// E_n(x) is exp(-x) times the integral of exp(-(n - 1) u - x (exp(u) - 1)) over u > 0. For small n
/// and x that falls too slowly, but there the recurrence from E_1 is stable.
Array en_element(const Leaves& at) {
  const Array &n = at[0], &x = at[1];
  const Array decay = exp(-x), recurs = (x < 1) & (n < 13);
  const auto raise = [&](const Array& k, const Leaves& e) {
    return Leaves{(decay - where(x == 0, 0, x * e[0])) / (k + 1)};
  };
  const Array raised = repeat(where(recurs, n - 1, 0), {e1_value(x)}, raise)[0];
  const auto bend = [&](const Array& u) { return x * exp_excess(u); };
  const Array integral = where(n + x == infinity, 0, decay * falling_integral(n - 1 + x, x, bend));
  return where(n == 0, decay / abs(x), where(recurs, raised, integral)) *
         nan_unless((n >= 0) & (x >= 0));
}

Array exponential_integral(const Leaves& operands) {
  return with_slopes(
      operands, [](const Leaves& at) { return for_each_element(at, en_element); },
      [](std::size_t k, const Leaves& at, const Array& y) {
        if (k == 0) return 0 * y;  // The order has been rounded.
        return where(at[0] == 0, -y * (1 + 1 / at[1]), -exponential_integral({at[0] - 1, at[1]}));
      });
}

/// erfcx(x) = 2 exp(x^2) - erfcx(-x). The square of the leading bits of x is exact.
Array erfcx_value(const Array& x) {
  const Array z = abs(x), fit = fitted(erfcx_positive, 1 / (z + 4));
  const Array positive = 0.5 / (0.5 + 0.5 * z * fit);
  const Array head = floor(z * 0x1p20) * 0x1p-20;
  const Array growth = exp(head * head) * exp((z - head) * (z + head));
  return where(x < 0, where(z > 27, infinity, 2 * growth - positive), positive);
}

/// For large x the two terms would cancel, so the asymptotic series is used.
Array erfcx_slope(const Array& x, const Array& y) {
  const Array w = square(1 / x);
  const auto ratio = [](double k) { return -(k + 0.5); };
  return where(x > 7, -std::numbers::inv_sqrtpi * w * power_series(36, ratio, w),
               2 * (x * y - std::numbers::inv_sqrtpi));
}

/// Near zero the derivatives of the quotient would cancel.
Array sinc_value(const Array& x) {
  const auto ratio = [](double k) { return -pi * pi / (2 * k * (2 * k + 1)); };
  return where(abs(x) < 0.5, power_series(14, ratio, x * x),
               where(isinf(x), 0, sin_pi(x) / pi / x));
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;
using ops::Leaves;

Array expi(const Operand& x) {
  return evaluate("expi", x, [](const Array& v) {
    return ops::with_derivative(v, ei_value, [](const Array& w, const Array&) {
      const Array root = exp(0.5 * w);
      return root * (root / w);
    });
  });
}

Array exp1(const Operand& x) {
  return evaluate("exp1", x, [](const Array& v) {
    return ops::with_derivative(v, e1_value, [](const Array& w, const Array&) {
      return -exp(-w) / w * nan_unless(w >= 0);
    });
  });
}

Array expn(const Operand& n, const Operand& x) {
  return evaluate("expn", {&n, &x}, [](const Leaves& at) {
    return exponential_integral({trunc(at[0]), at[1]});
  });
}

Array erfcx(const Operand& x) {
  return evaluate("erfcx", x,
                  [](const Array& v) { return ops::with_derivative(v, erfcx_value, erfcx_slope); });
}

Array sinc(const Operand& x) { return evaluate("sinc", x, sinc_value); }

}  // namespace weir
