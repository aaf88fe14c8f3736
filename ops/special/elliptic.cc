// Elliptic integrals. Carlson's forms come from his duplication theorem, and Legendre's from those.
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

/// RC(1, 1 + e), given both e and 1 + e.
Array rc_near_one(const Array& e, const Array& sum) {
  const auto ratio = [](double k) { return -(2 * k - 1) / (2 * k + 1); };
  const Array root = sqrt(abs(e));
  const Array closed = where(e > 0, atan(root), 0.5 * log1p(2 * root * (1 + root) / sum)) / root;
  return where(abs(e) < 0.1, power_series(20, ratio, e), closed);
}

/// Carlson's integrals RF(x, y, z) and RJ(x, y, z, p), for scalars that are not negative. Without a
/// fourth argument p is z, and RJ is RD.
///
/// A step adds l = sqrt(x y) + sqrt(y z) + sqrt(z x) to each argument and divides it by 4. That
/// keeps RF, and splits a known term off RJ. The arguments draw together, until a Taylor series of
/// degree 5 about their mean is exact. The least number of steps is for the sake of derivatives.
struct Carlson {
  explicit Carlson(const Leaves& at) {
    const bool has_p = at.size() == 4;
    const Array least = minimum(minimum(at[0], at[1]), minimum(at[2], at.back()));
    const Array diverges = (at[0] + at[1] == 0) | (at[1] + at[2] == 0) | (at[2] + at[0] == 0);
    const Array vanishes = maximum(maximum(at[0], at[1]), maximum(at[2], at.back())) == infinity;
    const auto goes_on = [&](const Array& k, const Leaves& s) {
      const Array spread = abs(s[0] - s[2]) + abs(s[1] - s[2]) + abs(s[3] - s[2]);
      return ((spread > 2e-3 * s[2]) | (k < 4)) & (least >= 0) & ~diverges & (k < 1100);
    };
    const Leaves s =
        repeat_while(goes_on, {at[0], at[1], at[2], at.back(), number(1), number(0)},
                     [=](const Array&, const Leaves& v) { return duplicate(v, has_p); });
    const Array valid = nan_unless(least >= 0);
    rf = where(diverges, infinity, where(vanishes, 0, series_of_rf(s[0], s[1], s[2]))) * valid;
    rj = s[5] + series_of_rj(s[0], s[1], s[2], s[3], s[4]);
    rj = where(diverges | (at.back() == 0), infinity, where(vanishes, 0, rj)) * valid;
  }

  /// The state is x, y, z, p, the weight of their RJ, and the sum of the terms that were split off.
  static Leaves duplicate(const Leaves& s, bool has_p) {
    const Array x = 0.5 * sqrt(s[0]), y = 0.5 * sqrt(s[1]), z = 0.5 * sqrt(s[2]);
    const Array shift = x * y + z * (x + y), next_z = 0.25 * s[2] + shift;
    const Array next_p = has_p ? 0.25 * s[3] + shift : next_z;
    Array term = 0.375 * s[4] / z / next_z;
    if (has_p) {
      const Array p = 0.5 * sqrt(s[3]), u = 1 / (p + x), v = 1 / (p + y), w = 1 / (p + z);
      const Array e = ((p - x) * u) * ((p - y) * v) * ((p - z) * w);
      term = 0.75 * s[4] * u * v * w * rc_near_one(e, 2 * (p * u) * (next_p * v * w));
    }
    return {0.25 * s[0] + shift, 0.25 * s[1] + shift, next_z, next_p, 0.25 * s[4], s[5] + term};
  }

  // The series are in the elementary symmetric functions of the relative deviations from the mean.

  static Array series_of_rf(const Array& x, const Array& y, const Array& z) {
    const Array mean = z + ((x - z) + (y - z)) / 3, a = 1 - x / mean, b = 1 - y / mean, c = -a - b;
    const Array e2 = a * b - c * c, e3 = a * b * c;
    return (1 + (e2 * (e2 / 24 - 0.1 - 3.0 / 44 * e3) + e3 / 14)) / sqrt(mean);
  }

  static Array series_of_rj(const Array& x, const Array& y, const Array& z, const Array& p,
                            const Array& weight) {
    const Array mean = p + ((x - p) + (y - p) + (z - p)) / 5;
    const Array a = 1 - x / mean, b = 1 - y / mean, c = 1 - z / mean, d = -0.5 * (a + b + c);
    const Array product = a * b * c, e2 = a * b + c * (a + b) - 3 * d * d;
    const Array e3 = product + d * (2 * e2 + 4 * d * d);
    const Array e4 = d * (2 * product + d * (e2 + 3 * d * d)), e5 = product * d * d;
    const Array correction =
        e2 * (9.0 / 88 * e2 - 3.0 / 14 - 9.0 / 52 * e3) + e3 / 6 - 3.0 / 22 * e4 + 3.0 / 26 * e5;
    return weight / mean * (1 + correction) / sqrt(mean);
  }

  Array rf, rj;
};

/// The first three values in increasing order. Unlike `minimum`, `where` keeps tied values apart in
/// derivatives.
Leaves in_order(Leaves v) {
  for (const int k : {0, 1, 0}) {
    const Array swaps = v[k] > v[k + 1];
    const Array larger = where(swaps, v[k], v[k + 1]);
    v[k] = where(swaps, v[k + 1], v[k]);
    v[k + 1] = larger;
  }
  return v;
}

Array carlson_rf(const Leaves& at) { return Carlson(at).rf; }
Array carlson_rd(const Leaves& at) { return Carlson(at).rj; }

/// For y < 0 this is Cauchy's principal value.
Array carlson_rc(const Leaves& at) {
  const Array &x = at[0], &y = at[1];
  const Array shifted = where(y < 0, x - y, x);
  const Array factor = where((y < 0) & (shifted < infinity), sqrt(x) / sqrt(shifted), 1);
  return factor * carlson_rf({shifted, abs(y), abs(y)}) * nan_unless((x >= 0) & (y != 0));
}

/// For p < 0 this is Cauchy's principal value, which follows from RJ at a positive q with
/// (q - z) (z - p) = -(z - x) (z - y), where z is the largest argument.
Array carlson_rj(const Leaves& at) {
  const Leaves v = in_order(at);
  const Array &x = v[0], &y = v[1], &z = v[2], &p = v[3];
  const Array q = where(p < 0, (y - p + x * (1 - y / z)) * (z / (z - p)), p);
  const Carlson at_q({x, y, z, q});
  return replace_if(p < 0, {at_q.rj * nan_unless(p != 0)}, [&] {
    const Array base = x * (y / z), pole = -p * (q / z);
    const Array rc = sqrt(base) / sqrt(base + pole) * carlson_rf({base + pole, pole, pole});
    const Array value = ((q - z) * at_q.rj + 3 * (rc - at_q.rf)) / (z - p);
    return Leaves{where((z - p == infinity) & (x >= 0) & ~isnan(y), 0, value)};
  })[0];
}

/// With the middle argument last, no term is negative. The arguments are scaled to keep RD in
/// range.
Array carlson_rg(const Leaves& at) {
  const Leaves v = in_order(at);
  const Array& scale = v[2];
  const Array x = v[0] / scale, z = v[1] / scale, y = v[2] / scale;
  const Carlson parts({x, y, z});
  const Array sum = z * parts.rf + (z - x) * (y - z) * parts.rj / 3 + sqrt(x) * sqrt(y / z);
  return 0.5 * sqrt(scale) * where(z > 1e-300, sum, 1) *
         nan_unless((at[0] >= 0) & (at[1] >= 0) & (at[2] >= 0));
}

/// The derivative of RG in z is (x RD(y, z, x) + y RD(z, x, y)) / 12, which does not cancel.
Array carlson_rg_slope(std::size_t k, const Leaves& operands, const Array& /*value*/) {
  return for_each_element(operands, [k](const Leaves& at) {
    const auto term = [&](const Array& x, const Array& y) {
      return where((x == 0) & (y > 0) & (at[k] > 0), unknown_slope(x),
                   x * carlson_rd({y, at[k], x}));
    };
    const Array &x = at[(k + 1) % 3], &y = at[(k + 2) % 3];
    return (term(x, y) + term(y, x)) / 12;
  });
}

/// K(1 - p) is pi / 2 over the arithmetic-geometric mean of 1 and sqrt(p). Twelve steps reach it
/// from any p.
Array complete_first_kind(const Array& p) {
  Array a = 1.0, b = sqrt(p);
  for (int k = 0; k < 12; ++k) b = sqrt(std::exchange(a, 0.5 * (a + b)) * b);
  return where(p == 0, infinity + unknown_slope(p), pi / (a + b));
}

Array complete_second_kind(const Array& m) {
  const auto value = [](const Leaves& at) {
    return 2 * carlson_rg({number(0), 1 - at[0], number(1)});
  };
  const auto slope = [](const Leaves& at) {
    return carlson_rd({number(0), 1 - at[0], number(1)}) / -6;
  };
  return with_slopes(
      {m}, [=](const Leaves& at) { return for_each_element(at, value); },
      [=](std::size_t, const Leaves& at, const Array&) { return for_each_element(at, slope); });
}

/// F or E, or its derivative in m. With phi = n pi + r and |r| <= pi / 2, each is its value at r
/// plus 2 n times its value at pi / 2.
Array legendre_integral(const Leaves& at, bool second_kind, bool slope) {
  const Array &phi = at[0], &m = at[1];
  const auto reduced = [&](const Array& s, const Array& c) {
    const Array cc = c * c, delta = cc + (1 - m) * s * s, one = number(1);
    if (slope && !second_kind) return s * s * s / 6 * carlson_rd({cc, one, delta});
    const Carlson parts({cc, delta, one});
    if (slope) return s * s * s / -6 * parts.rj;
    return second_kind ? s * (parts.rf - m * s * s / 3 * parts.rj) : s * parts.rf;
  };
  // The sign of the cosine decides on which side of pi / 2 the angle lies, as a quotient could not.
  const Array s = where(cos(phi) < 0, -sin(phi), sin(phi)), c = abs(cos(phi));
  const Array n = round((phi - atan2(s, c)) / pi);
  const Array part = where(isinf(phi) | (m == -infinity), 0, reduced(s, c));
  const Array value = replace_if((n != 0) & (m > -infinity), {part}, [&] {
    const Array whole = second_kind && !slope ? 2 * carlson_rg({number(0), 1 - m, number(1)})
                                              : reduced(number(1), number(0));
    return Leaves{part + 2 * where(isinf(phi), phi, n) * whole};
  })[0];
  const Array limit = second_kind && !slope ? where(phi == 0, phi, phi * infinity) : 0 * phi;
  return where(m == -infinity, limit, value) * nan_unless(m <= 1);
}

Formula incomplete_elliptic(bool second_kind) {
  const auto integral = [=](const Leaves& operands, bool slope) {
    return for_each_element(
        operands, [=](const Leaves& at) { return legendre_integral(at, second_kind, slope); });
  };
  const auto slope = [=](std::size_t k, const Leaves& at, const Array&) {
    if (k == 1) return integral(at, true);
    const Array &phi = at[0], &m = at[1];
    const Array root = sqrt(where(m < 0.5, 1 - m * square(sin(phi)), 1 - m + m * square(cos(phi))));
    return (second_kind ? root : 1 / root) * nan_unless(m <= 1);
  };
  return [=](const Leaves& operands) {
    return with_slopes(
        operands, [=](const Leaves& at) { return integral(at, false); }, slope);
  };
}

Formula on_elements(const Formula& element) {
  return [=](const Leaves& at) { return for_each_element(at, element); };
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;

Array ellipk(const Operand& m) {
  return evaluate("ellipk", m, [](const Array& v) { return complete_first_kind(1 - v); });
}

Array ellipkm1(const Operand& p) { return evaluate("ellipkm1", p, complete_first_kind); }
Array ellipe(const Operand& m) { return evaluate("ellipe", m, complete_second_kind); }

Array ellipkinc(const Operand& phi, const Operand& m) {
  return evaluate("ellipkinc", {&phi, &m}, incomplete_elliptic(false));
}

Array ellipeinc(const Operand& phi, const Operand& m) {
  return evaluate("ellipeinc", {&phi, &m}, incomplete_elliptic(true));
}

Array elliprc(const Operand& x, const Operand& y) {
  return evaluate("elliprc", {&x, &y}, on_elements(carlson_rc));
}

Array elliprd(const Operand& x, const Operand& y, const Operand& z) {
  return evaluate("elliprd", {&x, &y, &z}, on_elements(carlson_rd));
}

Array elliprf(const Operand& x, const Operand& y, const Operand& z) {
  return evaluate("elliprf", {&x, &y, &z}, on_elements(carlson_rf));
}

Array elliprg(const Operand& x, const Operand& y, const Operand& z) {
  return evaluate("elliprg", {&x, &y, &z}, [](const ops::Leaves& at) {
    return with_slopes(at, on_elements(carlson_rg), carlson_rg_slope);
  });
}

Array elliprj(const Operand& x, const Operand& y, const Operand& z, const Operand& p) {
  return evaluate("elliprj", {&x, &y, &z, &p}, on_elements(carlson_rj));
}

}  // namespace weir
