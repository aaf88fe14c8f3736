// Bessel functions of the orders 0 and 1, from one polynomial for small x and one for large x.
// Their derivatives are made of the same functions.
#include "ops/special/coefficients.h"
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

using Fit = std::span<const double>;

/// The first terms of the Taylor series of J, if the sign is -1, or of I, if it is 1.
Array taylor_bessel(int n, const Array& x, double sign, int terms) {
  const auto ratio = [=](double k) { return 0.25 * sign / (k * (k + n)); };
  const Array sum = power_series(terms, ratio, x * x);
  return n == 0 ? sum : 0.5 * x * sum;
}

Array with_parity(int n, const Array& x, const Array& y) {
  return n == 0 ? y : y * copysign(1.0, x);
}

/// J or Y, for x >= 0. For large x, J + i Y = sqrt(2 / (pi x)) (P + i Q) exp(i w), with
/// w = x - (2 n + 1) pi / 4. Sums of sin(x) and cos(x) give exp(i w) without rounding w.
Array fixed_ordinary(int n, const Array& x, bool second_kind) {
  const Array w = x * x, inverse = 1 / x;
  Array near = n == 0 ? 1 - w * fitted(j0_near, w) : x * fitted(j1_near, w);
  if (second_kind) {
    near = n == 0 ? 2 / pi * log(x) * near + fitted(y0_near, w)
                  : 2 / pi * log(x) * near - 2 / pi / x + x * fitted(y1_near, w);
    near = where(x == 0, -infinity, near);
  }
  const Array p = fitted(n == 0 ? Fit(p0_far) : Fit(p1_far), inverse * inverse);
  const Array q = fitted(n == 0 ? Fit(q0_far) : Fit(q1_far), inverse * inverse) * inverse;
  const Array sum = sin(x) + cos(x), difference = sin(x) - cos(x);
  const Array cosine = n == 0 ? sum : difference, sine = n == 0 ? difference : -sum;
  const Array wave = second_kind ? p * sine + q * cosine : p * cosine - q * sine;
  return where(x <= 5, near,
               where(x == infinity, 0, wave * sqrt(inverse) * std::numbers::inv_sqrtpi));
}

/// I, or I exp(-x), for x >= 0.
Array fixed_i(int n, const Array& x, bool scaled) {
  const Array near = taylor_bessel(n, x, 1, 23);
  const Array far = fitted(n == 0 ? Fit(i0_far) : Fit(i1_far), 1 / x) / sqrt(x);
  return scaled ? where(x <= 8, near * exp(-x), far)
                : where(x <= 8, near, where(x == infinity, x, times_exp(far, x)));
}

/// K, or K exp(x).
Array fixed_k(int n, const Array& x, bool scaled) {
  const Array singular = log(x) * taylor_bessel(n, x, 1, 10);
  const Array near = n == 0
                         ? fitted(k0_near, x * x) - singular
                         : where(x == 0, infinity, 1 / x + singular + x * fitted(k1_near, x * x));
  const Array far = fitted(n == 0 ? Fit(k0_far) : Fit(k1_far), 1 / (x + 2)) / sqrt(x);
  return scaled ? where(x <= 1, near * exp(x), far) : where(x <= 1, near, far * exp(-x));
}

enum class Kind : std::uint8_t { j, y, i, k, scaled_i, scaled_k };

Array fixed_value(Kind kind, int n, const Array& x) {
  if (kind == Kind::j) return with_parity(n, x, fixed_ordinary(n, abs(x), false));
  if (kind == Kind::y) return fixed_ordinary(n, x, true);
  if (kind == Kind::k || kind == Kind::scaled_k) return fixed_k(n, x, kind != Kind::k);
  return with_parity(n, x, fixed_i(n, abs(x), kind != Kind::i));
}

Array fixed_bessel(Kind kind, int n, const Array& x);

/// The derivative of sqrt(pi / (2 x)) (1 + a1 z + a2 z^2 + ...), where
/// a_k = a_(k - 1) (4 n^2 - (2 k - 1)^2) / (8 k). With z = 1 / x that series is K exp(x), and with
/// z = -1 / x it is pi I exp(-x).
Array asymptotic_slope(int n, const Array& x, double sign) {
  const auto ratio = [=](double k) {
    return sign * (4 * n * n - (2 * k - 1) * (2 * k - 1)) / (8 * k) * (2 * k + 1) / (2 * k - 1);
  };
  return -0.5 * std::sqrt(pi / 2) * power_series(26, ratio, 1 / x) / sqrt(x) / x;
}

/// The derivative of the function whose value is y.
Array fixed_slope(Kind kind, int n, const Array& x, const Array& y) {
  const bool is_i = kind == Kind::i || kind == Kind::scaled_i;
  const bool is_k = kind == Kind::k || kind == Kind::scaled_k;
  const Array other = fixed_bessel(kind, 1 - n, x);
  Array slope = (is_k || (n == 0 && !is_i)) ? -other : other;
  if (n == 1) {
    Array quotient = y / x;
    if (is_i || kind == Kind::j) {
      // Near zero, the derivatives of that quotient would cancel.
      const auto ratio = [=](double k) { return (is_i ? 0.25 : -0.25) / (k * (k + 1)); };
      const Array series = 0.5 * power_series(16, ratio, x * x);
      quotient =
          where(abs(x) < 2, kind == Kind::scaled_i ? series * exp(-abs(x)) : series, quotient);
    }
    slope = slope - quotient;
  }
  // For large x, the derivative of the scale would cancel that of the function.
  if (kind == Kind::scaled_k) return where(x > 25, asymptotic_slope(n, x, 1), slope + y);
  if (kind != Kind::scaled_i) return slope;
  return where(abs(x) > 25, with_parity(1 - n, x, asymptotic_slope(n, abs(x), -1) / pi),
               slope - where(x < 0, -y, y));
}

Array fixed_bessel(Kind kind, int n, const Array& x) {
  return with_slopes(
      {x}, [=](const Leaves& at) { return fixed_value(kind, n, at[0]); },
      [=](std::size_t, const Leaves& at, const Array& y) {
        return fixed_slope(kind, n, at[0], y);
      });
}

Array fixed_order(const char* name, Kind kind, int n, const Operand& x) {
  return evaluate(name, {&x}, [=](const Leaves& at) { return fixed_bessel(kind, n, at[0]); });
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;

Array j0(const Operand& x) { return fixed_order("j0", Kind::j, 0, x); }
Array j1(const Operand& x) { return fixed_order("j1", Kind::j, 1, x); }
Array y0(const Operand& x) { return fixed_order("y0", Kind::y, 0, x); }
Array y1(const Operand& x) { return fixed_order("y1", Kind::y, 1, x); }
Array i0(const Operand& x) { return fixed_order("i0", Kind::i, 0, x); }
Array i1(const Operand& x) { return fixed_order("i1", Kind::i, 1, x); }
Array k0(const Operand& x) { return fixed_order("k0", Kind::k, 0, x); }
Array k1(const Operand& x) { return fixed_order("k1", Kind::k, 1, x); }
Array i0e(const Operand& x) { return fixed_order("i0e", Kind::scaled_i, 0, x); }
Array i1e(const Operand& x) { return fixed_order("i1e", Kind::scaled_i, 1, x); }
Array k0e(const Operand& x) { return fixed_order("k0e", Kind::scaled_k, 0, x); }
Array k1e(const Operand& x) { return fixed_order("k1e", Kind::scaled_k, 1, x); }

}  // namespace weir
