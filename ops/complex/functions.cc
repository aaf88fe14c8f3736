// The elementary functions of a complex number, with the branch cuts of C99 and NumPy. The inverse
// functions and tanh use the formulas of Kahan, "Branch cuts for complex elementary functions"
// (1987), which keep the sign of a zero and do not cancel.
#include <algorithm>
#include <array>
#include <numbers>

#include "ops/complex/parts.h"
#include "ops/transforms/custom.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

/// z = x + i y.
struct Point {
  Point(Array real, Array imag) : x(std::move(real)), y(std::move(imag)) {}
  Point(const Array& z) : Point(real_part(z), imag_part(z)) {}

  Array joined() const { return from_parts(x, y); }
  Point times_i() const { return {-y, x}; }
  Point over_i() const { return {y, -x}; }

  Array x;
  Array y;
};

/// a b, but zero where b is, even beside an infinite a.
Array unless_zero(const Array& a, const Array& b) {
  return where(b == 0, b * sign(a + 0.0), a * b);
}

Point exp_of(const Point& z) {
  const Array size = exp(z.x);
  const Array phase = where(size == 0, where(isfinite(z.y), z.y, 0), z.y);
  return {size * cos(phase), where(z.y == 0, z.y, size * sin(phase))};
}

Point expm1_of(const Point& z) {
  return {expm1(z.x) * cos(z.y) - 2 * square(sin(0.5 * z.y)), exp_of(z).y};
}

/// Near the unit circle, log|z| comes from |z|^2 - 1, whose larger square is formed without
/// rounding its leading digits away.
Point log_of(const Point& z) {
  const Array larger = maximum(abs(z.x), abs(z.y));
  const Array smaller = minimum(abs(z.x), abs(z.y));
  const Array near = 0.5 * log1p((larger - 1) * (larger + 1) + square(smaller));
  const Array is_huge = larger > 0x1p100;
  const Array scale = where(is_huge, 0.5, constant(1, {z.x.dtype(), {}}));
  const Array far = log(hypot(z.x * scale, z.y * scale));
  return {where((larger > 0.5) & (larger < 2), near, where(is_huge, far + std::numbers::ln2, far)),
          atan2(z.y, z.x)};
}

Point log1p_of(const Point& z) {
  const Point far = log_of({1 + z.x, z.y});
  const Array near = 0.5 * log1p(z.x * (2 + z.x) + square(z.y));
  return {where(abs(z.x) + abs(z.y) < 0.5, near, far.x), far.y};
}

Point sqrt_of(const Point& z) {
  // Scaling by a power of four keeps |x| + |z| from overflowing, and from being subnormal.
  const Array root = where(abs(z.x) + abs(z.y) > 1, 0.5, constant(0x1p30, {z.x.dtype(), {}}));
  const Array x = z.x * square(root);
  const Array larger = sqrt(0.5 * (abs(x) + hypot(x, z.y * square(root)))) / root;
  const Array smaller = where(larger == 0, 0, abs(z.y) / (2 * larger));
  const Array is_right = z.x >= 0;
  return {where(isinf(z.y), infinity, where(is_right, larger, smaller)),
          where(isinf(z.y), z.y, copysign(where(is_right, smaller, larger), z.y))};
}

Point sinh_of(const Point& z) {
  return {unless_zero(cos(z.y), sinh(z.x)), unless_zero(cosh(z.x), sin(z.y))};
}

Point cosh_of(const Point& z) { return {cosh(z.x) * cos(z.y), unless_zero(sinh(z.x), sin(z.y))}; }

Point tanh_of(const Point& z) {
  const Array slope = tan(z.y);
  const Array secant_squared = 1 + square(slope);
  const Array s = sinh(z.x);
  const Array divisor = 1 + secant_squared * square(s);
  const Array is_flat = abs(z.x) > 20;
  return {where(is_flat, sign(z.x), secant_squared * sqrt(1 + square(s)) * s / divisor),
          where(is_flat, 4 * slope / secant_squared * exp(-2 * abs(z.x)), slope / divisor)};
}

/// sqrt(1 - z) and sqrt(1 + z).
std::array<Point, 2> roots_about_one(const Point& z) {
  return {sqrt_of({1 - z.x, -z.y}), sqrt_of({1 + z.x, z.y})};
}

Point asin_of(const Point& z) {
  const auto [a, b] = roots_about_one(z);
  return {atan2(z.x, a.x * b.x - a.y * b.y), asinh(a.x * b.y - a.y * b.x)};
}

Point acos_of(const Point& z) {
  const auto [a, b] = roots_about_one(z);
  return {2 * atan2(a.x, b.x), asinh(b.x * a.y - b.y * a.x)};
}

Point acosh_of(const Point& z) {
  const Point turned = acos_of(z);
  return {abs(turned.y), copysign(turned.x, z.y)};
}

/// The function is odd, so it is computed in the right half plane, where nothing cancels.
Point atanh_of(const Point& z) {
  const Array x = abs(z.x);
  const Array distance = hypot(1 - x, z.y);
  const Array excess = 4 * (x / distance) / distance;
  const Array real =
      where(isinf(excess), 0.5 * (std::numbers::ln2 - log(distance)), 0.25 * log1p(excess));
  return {copysign(real, z.x), 0.5 * (atan2(z.y, 1 + x) + atan2(z.y, 1 - x))};
}

/// 1 / sqrt(1 - z^2), on the branch that asin has.
Array asin_slope(const Array& z) {
  const auto [a, b] = roots_about_one(z);
  return 1 / (a.joined() * b.joined());
}

Array times_i(const Array& z) { return Point(z).times_i().joined(); }

Array scaled_parts(const Array& z, double factor) {
  return on_each_part(z, [&](const Array& part) { return part * factor; });
}

struct Holomorphic {
  std::string_view name;
  Point (*value)(const Point& z);
  Array (*derivative)(const Array& z, const Array& value);
};

using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;
using P = const Point&;
using Z = const Array&;

// clang-format off
constexpr std::array holomorphic_functions = {
    Holomorphic{"exp",   exp_of,   [](Z, Z w) { return w; }},
    Holomorphic{"expm1", expm1_of, [](Z z, Z) { return exp(z); }},
    Holomorphic{"log",   log_of,   [](Z z, Z) { return 1 / z; }},
    Holomorphic{"log1p", log1p_of, [](Z z, Z) { return 1 / (1 + z); }},
    Holomorphic{"sqrt",  sqrt_of,  [](Z, Z w) { return 0.5 / w; }},
    Holomorphic{"sinh",  sinh_of,  [](Z z, Z) { return cosh(z); }},
    Holomorphic{"cosh",  cosh_of,  [](Z z, Z) { return sinh(z); }},
    Holomorphic{"tanh",  tanh_of,  [](Z z, Z) { return where(abs(real_part(z)) > 80, 0, square(1 / cosh(z))); }},
    Holomorphic{"asin",  asin_of,  [](Z z, Z) { return asin_slope(z); }},
    Holomorphic{"acos",  acos_of,  [](Z z, Z) { return -asin_slope(z); }},
    Holomorphic{"atanh", atanh_of, [](Z z, Z) { return 1 / ((1 - z) * (1 + z)); }},
    Holomorphic{"acosh", acosh_of, [](Z z, Z) { return 1 / (sqrt(z - 1) * sqrt(z + 1)); }},
    Holomorphic{"exp2",  [](P z) { return exp_of({z.x * ln2, z.y * ln2}); },
                         [](Z, Z w) { return scaled_parts(w, ln2); }},
    Holomorphic{"log2",  [](P z) { return Point(scaled_parts(log_of(z).joined(), log2e)); },
                         [](Z z, Z) { return log2e / z; }},
    Holomorphic{"log10", [](P z) { return Point(scaled_parts(log_of(z).joined(), log10e)); },
                         [](Z z, Z) { return log10e / z; }},
    Holomorphic{"sin",   [](P z) { return sinh_of(z.times_i()).over_i(); },
                         [](Z z, Z) { return cos(z); }},
    Holomorphic{"cos",   [](P z) { return cosh_of(z.times_i()); },
                         [](Z z, Z) { return -sin(z); }},
    Holomorphic{"tan",   [](P z) { return tanh_of(z.times_i()).over_i(); },
                         [](Z z, Z) { return where(abs(imag_part(z)) > 80, 0, square(1 / cos(z))); }},
    Holomorphic{"asinh", [](P z) { return asin_of(z.times_i()).over_i(); },
                         [](Z z, Z) { return asin_slope(times_i(z)); }},
    Holomorphic{"atan",  [](P z) { return atanh_of(z.times_i()).over_i(); },
                         [](Z z, Z) { return 1 / ((1 - times_i(z)) * (1 + times_i(z))); }},
};
// clang-format on

}  // namespace

Array complex_function(std::string_view name, const Array& z) {
  const auto* row = std::ranges::find(holomorphic_functions, name, &Holomorphic::name);
  if (row == holomorphic_functions.end()) refuse_complex(z.dtype());
  const auto value = [row](const Leaves& at) { return row->value(at[0]).joined(); };
  const auto tangent = [row](const Leaves& at, const Leaves& tangents, const Array& w) {
    return mul_zero_absorbing(tangents[0], row->derivative(at[0], w));
  };
  return with_tangent({z}, type_of(z), value, tangent);
}

Array complex_power(const Array& a, const Array& b) {
  const auto value = [](const Leaves& at) {
    const Array of_zero = where(real_part(at[1]) > 0, at[0], at[0] / at[0]);
    return where(at[1] == 0, 1, where(at[0] == 0, of_zero, exp(at[1] * log(at[0]))));
  };
  const auto tangent = [](const Leaves& at, const Leaves& tangents, const Array& w) {
    return weighted_sum(tangents, {where(at[1] == 0, 0, at[1] * complex_power(at[0], at[1] - 1)),
                                   where(w == 0, 0, w * log(at[0]))});
  };
  return with_tangent({a, b}, type_of(a), value, tangent);
}

}  // namespace weir::ops
