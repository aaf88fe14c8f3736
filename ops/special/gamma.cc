// The gamma and beta functions, and the zeta functions.
#include "ops/math/stirling.h"
#include "ops/special/coefficients.h"
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

/// gamma(x), or its reciprocal. With w = x or, below -1/2, w = -x, gamma(w) is top / bottom *
/// scale. The scale is applied last, so that nothing overflows unless the result does.
Array gamma_or_reciprocal(const Array& x, bool reciprocal) {
  constexpr int stirling_above = 23;  // 22! is the last factorial that f64 holds exactly.
  constexpr double out_of_range = 200;
  const Array reflected = x < -0.5;
  const Array w = minimum(where(reflected, -x, x), out_of_range), n = round(w);
  Array product = 1.0;
  for (int k = 1; k < stirling_above; ++k) product = where(n > k, product * (w - k), product);

  const Array large = n > stirling_above;
  const Array scale = where(large, pow(w, 0.5 * w - 0.25), 1);
  const Array stirling = scale * exp(-w) * (std::sqrt(2 * pi) * exp(stirling_remainder(w)));
  const Array top = where(large, stirling, product);
  const Array bottom = where(large, 1, polynomial(rgamma_series, w - n) * where(n == 0, w, 1));
  // gamma(x) gamma(-x) = -pi / (x sin(pi x)).
  const Array other = where(reflected, top * w * sin_pi(x) / pi, top);
  const Array grows = reciprocal ? reflected : ~reflected;
  return where(grows, other / bottom * scale, bottom / other / scale);
}

Array is_pole(const Array& x) { return (x < 0) & is_whole(x); }

Array gamma_value(const Array& x) {
  return gamma_or_reciprocal(x, false) * nan_unless(~is_pole(x));
}

Array gamma_sign(const Array& x) {
  return where(x < 0, parity(floor(x)), copysign(1.0, x)) * nan_unless(~is_pole(x) & ~isnan(x));
}

Array beta_value(const Leaves& at) {
  const Array p = minimum(at[0], at[1]), q = maximum(at[0], at[1]), sum = p + q;
  const Array direct = gamma(q) * rgamma(sum) * gamma(p);
  const Array logarithm = betaln(p, q);
  // betaln is finite at a pole of gamma(p) if a pole of gamma(p + q) cancels it.
  const Array at_pole = where(isfinite(logarithm), parity(q), 1);
  const Array sign = gamma_sign(p) * gamma_sign(q) * where(is_pole(sum), 1, gamma_sign(sum));
  return where((abs(p) < 170) & (q < 170) & (abs(sum) < 170) & isfinite(direct), direct,
               where(is_pole(p), at_pole, sign) * exp(logarithm));
}

/// The sum of (q + k)^-s. The first terms are added one by one, and the rest, from z on, by the
/// Euler-Maclaurin formula. That also continues the function below s = 1.
template <class Power>
Array hurwitz_sum(const Array& s, const Array& q, const Power& raise) {
  constexpr double lowest = -1e6;
  const Array count = where(q >= lowest, 12 - minimum(floor(q), 0), not_a_number);
  const auto add_term = [&](const Array& k, const Leaves& sum) {
    return Leaves{sum[0] + raise(q + (count - 1 - k), -s)};
  };
  const Array z = q + count, integral = raise(z, 1 - s), power = integral / z;
  Array rest = 0.5 * power, term = power * s / z;
  double factorial = 2;
  for (int k = 2; k <= 2 * std::ssize(bernoulli); k += 2) {
    rest = rest + bernoulli[k / 2 - 1] / factorial * term;
    term = term * ((s + (k - 1)) / z) * ((s + k) / z);
    factorial *= (k + 1) * (k + 2);
  }
  rest = where(s == infinity, 0, rest + integral / (s - 1));
  return repeat(count, {rest}, add_term)[0];
}

Array hurwitz_zeta(const Leaves& at) {
  const Array &s = at[0], &q = at[1];
  const Array has_pole = (s == 1) | ((q <= 0) & is_whole(q));
  const Array sum = hurwitz_sum(s, q, [](const Array& z, const Array& e) { return pow(z, e); });
  return where(has_pole, infinity, sum) * nan_unless((s >= 1) & ~isnan(q));
}

/// Below zero the terms of the sum would cancel, so the functional equation takes over.
Array riemann_zeta(const Leaves& at) {
  const Array& s = at[0];
  const Array reflected = s < -0.25;
  // This is faster than pow, and is less accurate only for terms that are far below the first.
  const auto raise = [](const Array& z, const Array& e) {
    return where(z == 1, 1, exp(e * log(z)));
  };
  const Array sum = hurwitz_sum(where(reflected, 1 - s, s), number(1), raise);
  return replace_if(reflected, {sum}, [&] {
    const Array zeros = rgamma(0.5 * s);
    const Array value = pow(pi, s) / std::sqrt(pi) * gamma(0.5 - 0.5 * s) * zeros * sum;
    const Array overflowed = where(zeros == 0, unknown_slope(s), zeros * infinity);
    return Leaves{where(s < -300, overflowed, value)};
  })[0];
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;
using ops::Leaves;

Array gamma(const Operand& x) {
  return evaluate("gamma", x, [](const Array& v) {
    return ops::with_derivative(v, gamma_value,
                                [](const Array& w, const Array& y) { return y * digamma(w); });
  });
}

Array rgamma(const Operand& x) {
  const Formula value = [](const Leaves& at) { return gamma_or_reciprocal(at[0], true); };
  // Where rgamma has zeros, digamma has poles.
  const auto slope = [=](std::size_t, const Leaves& at, const Array& y) {
    return where(at[0] > 1, -y * digamma(at[0]), partial(value, 0)(at));
  };
  return evaluate("rgamma", {&x}, [&](const Leaves& at) { return with_slopes(at, value, slope); });
}

Array gammasgn(const Operand& x) { return evaluate("gammasgn", x, gamma_sign); }

Array beta(const Operand& a, const Operand& b) {
  const auto slope = [](std::size_t k, const Leaves& at, const Array& y) {
    return y * partial([](const Leaves& v) { return betaln(v[0], v[1]); }, k)(at);
  };
  return evaluate("beta", {&a, &b},
                  [&](const Leaves& at) { return with_slopes(at, beta_value, slope); });
}

Array zeta(const Operand& x) {
  return evaluate("zeta", x, [](const Array& s) { return for_each_element({s}, riemann_zeta); });
}

Array zeta(const Operand& x, const Operand& q) {
  return evaluate("zeta", {&x, &q},
                  [](const Leaves& at) { return for_each_element(at, hurwitz_zeta); });
}

}  // namespace weir
