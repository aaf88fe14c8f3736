// Bessel functions of any real order. Each is an integral along a path through a saddle point,
// where the integrand does not oscillate and the trapezoidal rule converges geometrically. Unlike
// the usual series, these integrals have no singularity at whole orders, so they can be
// differentiated in the order. The paths and the nodes are not differentiated.
//
// Every loop ends at once if an argument is NaN, and an element that does not need a loop is given
// such an argument.
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

/// A term whose logarithm is this far below that of the largest changes no derivative.
constexpr double negligible = 46;

/// The sum of (sign x^2 / 4)^k / (k! gamma(v + k + 1)), times (x / 2)^power, where it is wanted.
/// With v as the power that is J if the sign is -1, and I if it is 1. x must be below 25.
Array ascending_series(const Array& wanted, const Array& v, const Array& x, double sign,
                       const Array& power) {
  const Array z = 0.25 * sign * x * x, count = where(wanted, ceil(12 + 1.3 * x), 0);
  const Array sum = repeat(count, {number(1)}, [&](const Array& step, const Leaves& s) {
    const Array k = count - step;
    return Leaves{1 + s[0] * (z / (k * (v + k)))};
  })[0];
  return sum * where(v < 160, pow(0.5 * x, power) * rgamma(v + 1),
                     where(x == 0, 0, exp(power * log(0.5 * x) - lgamma(v + 1))));
}

/// weight * f, for a weight from the reflection of the order v. Where the weight is zero, so is the
/// product, even if f or one of its derivatives has overflowed.
Array reflected_term(const Array& weight, const Array& f, const Array& v) {
  return where((weight == 0) & (abs(f) > 1e100), unknown_slope(v), weight * f);
}

/// The factor that takes J or I from |x| to x. Only a whole order has one for x < 0.
Array sign_for_argument(const Array& v, const Array& x) {
  return where(x < 0, (parity(stop_gradient(v)) + unknown_slope(v)) * nan_unless(is_whole(v)), 1);
}

// The modified functions.

/// factor exp(exponent + shift), without the rounding error of that sum.
Array shifted_exp(const Array& factor, const Array& exponent, const Array& shift) {
  const Array sum = exponent + shift, part = sum - exponent;
  const Array lost = stop_gradient((exponent - (sum - part)) + (shift - part));
  return where(abs(sum) < 1500, times_exp(factor * (1 + lost), sum), exp(sum));
}

/// The saddle point t of the exponent v t - x (cosh(t) - 1), and a step for integrals through it.
struct Saddle {
  Saddle(const Array& order, const Array& argument) : v(order), x(argument) {
    const Array ratio = v / x;
    t = stop_gradient(where(ratio < 1e300, asinh(ratio), log(2 * v) - log(x)));
    step = stop_gradient(0.66 / sqrt(hypot(v, x) + 9));
    resolved = v * t < 1e13;
  }

  Array exponent(const Array& at) const {
    const Array e = expm1(0.5 * abs(at)), chord = e + e / (e + 1);  // 2 sinh(|at| / 2)
    return v * at - x * chord * (0.5 * chord);
  }

  Array v, x, t, step;
  Array resolved;  ///< Whether the exponent's rounding error is well below 1.
};

/// K exp(x + shift), for v >= 0. 2 K is the integral of exp(v t - x cosh(t)) over all t.
Array bessel_k(const Array& v, const Array& x, const Array& shift) {
  const Saddle saddle(v, x);
  const Array peak = stop_gradient(saddle.exponent(saddle.t));
  const auto term = [&](const Array& t) {
    const Array exponent = saddle.exponent(t) - peak;
    return where(exponent > -negligible, exp(exponent), 0);
  };
  const Array sum = repeat_while(
      [&](const Array&, const Leaves& s) {
        return saddle.resolved & (s[1] > 0) & (s[0] < infinity);
      },
      {term(saddle.t), number(1)},
      [&](const Array& k, const Leaves& s) {
        const Array offset = (k + 1) * saddle.step;
        const Array pair = term(saddle.t + offset) + term(saddle.t - offset);
        return Leaves{s[0] + pair, pair};
      })[0];
  const Array value =
      shifted_exp(0.5 * saddle.step * sum * nan_unless(saddle.resolved), peak, shift);
  return where(x == 0, infinity, where(x == infinity, 0, value)) *
         nan_unless((x >= 0) & isfinite(v));
}

/// I exp(shift - x), for v >= 0 and x >= 25. pi I is the real part of the integral of
/// exp(x cosh(w) - v w) along w = t + i a, for a from 0 to pi, with a relative error of exp(-2 x).
Array large_bessel_i(const Array& v, const Array& x, const Array& shift) {
  const Saddle saddle(v, x);
  const Array radius = x * cosh(saddle.t), height = x * sinh(saddle.t);
  const Array count = 2 * asin(sqrt(0.5 * negligible / radius)) / saddle.step;
  const auto add_node = [&](const Array& k, const Leaves& s) {
    const Array angle = (k + 1) * saddle.step, sine = sin(0.5 * angle);
    return Leaves{s[0] + exp(radius * sine * (-2 * sine)) * cos(height * sin(angle) - v * angle)};
  };
  const Array sum = repeat(where(saddle.resolved, count, 0), {number(0.5)}, add_node)[0];
  return shifted_exp(sum * saddle.step / pi * nan_unless(saddle.resolved),
                     -saddle.exponent(saddle.t), shift);
}

Array bessel_i(const Array& order, const Array& argument, bool scaled) {
  const Array v = abs(order), x = abs(argument);
  const Array shift = scaled ? number(0) : x;
  const Array series = ascending_series(x < 25, v, x, 1, v);

  const Array large = large_bessel_i(v, x * nan_unless(x >= 25), shift);
  const Array value = where(x < 25, scaled ? series * exp(-x) : series,
                            where(x == infinity, scaled ? 0 : infinity, large));
  const Array k = bessel_k(v, x * nan_unless(order < 0), scaled ? -2 * x : -x);
  return where(order < 0, value + reflected_term(2 / pi * sin_pi(v), k, v), value) *
         sign_for_argument(order, argument) * nan_unless(isfinite(v) & ~isnan(x));
}

// The ordinary functions, which are the two parts of Hankel's function H = J + i Y.

struct Phasor {
  Array re, im;

  Phasor operator*(const Phasor& z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
};

/// J and Y of the orders m - 1 and m, for 0 <= m < 1. H is -2 i exp(-i pi m / 2) / pi times the
/// integral of exp(i x cosh(t)) cosh(m t) from t = 0. On the path t = u + i a with
/// cos(a) = sech(u), cosh(t) is 1 + i sinh(u) tanh(u), and dt is (1 + i sech(u)) du.
Leaves starting_orders(const Array& m, const Array& x) {
  const Array h = stop_gradient(0.48 / sqrt(x + 7));
  const auto add_node = [&](const Array& k, const Leaves& s) {
    const Array u = (k + 1) * h, root = exp(-0.5 * u), e = expm1(-2 * u), scale = 1 / (2 + e);
    const Array sine = -e * scale, cosine = 2 * root * root * scale;
    const Array fall = x * sine / root * (-0.5 * e / root), weight = 0.5 * exp(-fall);
    const auto term = [&](const Array& order, const Phasor& turn) {
      const Array up = exp(order * u), down = 1 / up;
      return Phasor{weight, weight * cosine} * Phasor{(up + down) * turn.re, (up - down) * turn.im};
    };
    const Array angle = m * atan2(sine, cosine);
    const Phasor turn{cos(angle), sin(angle)};
    const Phasor below = term(1 - m, Phasor{cosine, sine} * Phasor{turn.re, -turn.im});
    const Phasor here = term(m, turn);
    return Leaves{s[0] + below.re, s[1] + below.im, s[2] + here.re, s[3] + here.im, fall};
  };
  const Array half = number(0.5);
  const Leaves sums = repeat_while(
      [&](const Array&, const Leaves& s) { return (s[4] < negligible) & (x > 0) & (x < infinity); },
      {half, half, half, half, number(0)}, add_node);
  const Phasor phase =
      Phasor{cos(x), sin(x)} * Phasor{2 / pi * h * cos(pi / 2 * m), -2 / pi * h * sin(pi / 2 * m)};
  const Phasor below = phase * Phasor{sums[0], sums[1]}, here = phase * Phasor{sums[2], sums[3]};
  return {below.re, below.im, here.im, -here.re};
}

/// J and Y of the order v >= 0, by recurrence from their values at the orders m - 1 and m. J is
/// not accurate for x <= 2.
Leaves raised_to_order(const Array& v, const Array& x, const Array& m, const Leaves& start) {
  constexpr double most_steps = 1e7;
  const Array steps = v - m, reachable = steps <= most_steps;
  const Leaves s = repeat_while(
      [&](const Array& k, const Leaves& h) { return reachable & (k < steps) & isfinite(h[3]); },
      start,
      [&](const Array& k, const Leaves& h) {
        const Array factor = 2 * (m + k) / x;
        return Leaves{h[2], h[3], factor * h[2] - h[0], factor * h[3] - h[1]};
      });
  const Array overflows = (x == 0) | where(reachable, ~isfinite(s[3]), v > 1.01 * x);
  // For v > x the recurrence loses J, which falls as Y grows. Run backward from far enough above,
  // it gives J(v - 1) / J(v), and the Wronskian J(v) Y(v - 1) - J(v - 1) Y(v) = 2 / (pi x) gives J.
  const Array falls = (v > x) & (x > 2) & reachable & ~overflows;
  const Array count = where(falls, ceil(12 + 9 * exp(log(x) / 3)), 0);
  const Array ratio = repeat(count, {2 * (v + count) / x}, [&](const Array& k, const Leaves& r) {
    return Leaves{2 * (v + (count - 1 - k)) / x - 1 / r[0]};
  })[0];
  const Array j = where(falls, 2 / (pi * x) / (s[1] / s[3] - ratio) / s[3], s[2]);
  const Array vanishes = x == infinity;
  const Array valid = nan_unless((reachable | overflows | vanishes) & (x >= 0) & isfinite(v));
  return {where(vanishes | overflows, 0, j) * valid,
          where(vanishes, 0, where(overflows, -infinity, s[3])) * valid};
}

/// J and Y of the order v >= 0. Y is left out if it is not needed.
Leaves ordinary_pair(const Array& v, const Array& x, const Array& needs_y) {
  const Array small = x <= 2, m = v - floor(v);
  const Leaves pair =
      raised_to_order(v, x, m, starting_orders(m, x * nan_unless(needs_y | ~small)));
  const Array series = ascending_series(small & (x >= 0), v, x, -1, v);
  return {where(small & (x >= 0), series, pair[0]), pair[1]};
}

// A negative order follows from H(-v) = exp(i pi v) H(v).

Array bessel_j(const Leaves& at) {
  const Array v = abs(at[0]), negative = at[0] < 0;
  const Leaves h = ordinary_pair(v, abs(at[1]), negative);
  return where(negative, cos_pi(v) * h[0] - reflected_term(sin_pi(v), h[1], v), h[0]) *
         sign_for_argument(at[0], at[1]) * nan_unless(isfinite(v));
}

Array bessel_y(const Leaves& at) {
  const Array v = abs(at[0]);
  const Leaves h = ordinary_pair(v, at[1], at[1] >= 0);
  return where(at[0] < 0, sin_pi(v) * h[0] + reflected_term(cos_pi(v), h[1], v), h[1]);
}

/// The spherical functions are sqrt(pi / (2 x)) times those of the order n + 1/2. The orders
/// -1/2 and 1/2 are sines and cosines.
Array spherical_bessel(const Leaves& at, bool second_kind) {
  const Array n = trunc(at[0]), x = abs(at[1]), v = n + 0.5;
  const Array sine = sin(x), cosine = cos(x);
  const Array scale = std::sqrt(2 / pi) / sqrt(x);
  const Leaves h = raised_to_order(v, x, number(0.5),
                                   {scale * cosine, scale * sine, scale * sine, -scale * cosine});
  Array value = h[second_kind ? 1 : 0] * (pi / 2 * scale);
  if (!second_kind)
    value = where(x <= 2, std::sqrt(pi) / 2 * ascending_series(x <= 2, v, x, -1, n), value);
  return value * where(at[1] < 0, parity(second_kind ? n + 1 : n), 1) *
         nan_unless((n >= 0) & (n < infinity));
}

Array bessel_of(const char* name, const Operand& v, const Operand& x, const Formula& element) {
  return evaluate(name, {&v, &x}, [&](const Leaves& at) { return for_each_element(at, element); });
}

Array plain_k(const Leaves& at) { return bessel_k(abs(at[0]), at[1], -at[1]); }

Array spherical(const char* name, const Operand& n, const Operand& x, bool second_kind,
                bool derivative) {
  const Formula element = [=](const Leaves& at) { return spherical_bessel(at, second_kind); };
  return bessel_of(name, n, x, derivative ? partial(element, 1) : element);
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;
using ops::Leaves;

Array jv(const Operand& v, const Operand& x) { return bessel_of("jv", v, x, bessel_j); }
Array yv(const Operand& v, const Operand& x) { return bessel_of("yv", v, x, bessel_y); }
Array kv(const Operand& v, const Operand& x) { return bessel_of("kv", v, x, plain_k); }

Array iv(const Operand& v, const Operand& x) {
  return bessel_of("iv", v, x, [](const Leaves& at) { return bessel_i(at[0], at[1], false); });
}

Array ive(const Operand& v, const Operand& x) {
  return bessel_of("ive", v, x, [](const Leaves& at) { return bessel_i(at[0], at[1], true); });
}

Array kve(const Operand& v, const Operand& x) {
  return bessel_of("kve", v, x,
                   [](const Leaves& at) { return bessel_k(abs(at[0]), at[1], number(0)); });
}

Array yn(const Operand& n, const Operand& x) {
  return bessel_of("yn", n, x, [](const Leaves& at) { return bessel_y({trunc(at[0]), at[1]}); });
}

Array kn(const Operand& n, const Operand& x) {
  return bessel_of("kn", n, x, [](const Leaves& at) { return plain_k({trunc(at[0]), at[1]}); });
}

// Traces are cached by name, so a derivative has a name of its own.

Array spherical_jn(const Operand& n, const Operand& x, bool derivative) {
  return spherical(derivative ? "spherical_jn'" : "spherical_jn", n, x, false, derivative);
}

Array spherical_yn(const Operand& n, const Operand& x, bool derivative) {
  return spherical(derivative ? "spherical_yn'" : "spherical_yn", n, x, true, derivative);
}

}  // namespace weir
