// Rounding, division with a remainder, and the parts of floats.
#include <cmath>
#include <limits>

#include "ops/math/formula.h"
#include "ops/trace/call.h"
#include "weir/elementwise.h"
#include "weir/type_info.h"

namespace weir {
namespace {

using core::Fn;
using ops::call;
using ops::in_floats;
using ops::map;

/// The bits of an f32 or an f64, as a signed integer.
Array bits_of(const Array& x) { return ops::bitcast(x, x.dtype() == f32 ? i32 : i64); }

/// Every float from `all_integers` upwards is an integer, so adding that value rounds to the
/// nearest integer.
Array nearest_integer(const Array& x) {
  const double all_integers = x.dtype() == f32 ? 0x1p23 : 0x1p52;
  return stop_gradient(
      where(abs(x) < all_integers, copysign((abs(x) + all_integers) - all_integers, x), x));
}

/// Whether the quotient that is rounded down lies below the one that is rounded towards zero.
Array differ_in_sign(const Array& rest, const Array& divisor) {
  return (rest != 0) & ((rest < 0) ^ (divisor < 0));
}

Array floored_remainder(const Array& a, const Array& b) {
  if (!is_floating(ops::common_type({a, b}))) {
    return where(b == 0, 0, a - map(Fn::quotient, {a, b}) * b);
  }
  return in_floats(a, b, [](const Array& x, const Array& y) {
    const Array rest = map(Fn::fmod, {x, y});
    // A zero remainder takes the sign of the divisor too. Adding signed zeros achieves that and
    // keeps the derivative.
    const Array zero = ops::constant(0, {x.dtype(), {}});
    const Array signed_rest = where(y < 0, -(zero - rest), rest + zero);
    return where(differ_in_sign(rest, y), rest + y, signed_rest);
  });
}

/// The next value of `dtype` after x, away from zero or towards it. x is held in its compute type.
/// The bits of a float, read as an integer, increase with its magnitude.
Array neighbour(const Array& x, const Array& outwards, DType dtype) {
  const int unit = dtype == f16 ? 1 << 13 : dtype == bf16 ? 1 << 16 : 1;
  const Array bits = bits_of(abs(x));
  Array size = ops::bitcast(where(outwards, bits + unit, bits - unit), x.dtype());
  if (dtype == f16) {  // f16 has a narrower exponent range than f32.
    const Array evenly = where(outwards, abs(x) + 0x1p-24, abs(x) - 0x1p-24);
    size = where(abs(x) <= 0x1p-14, evenly, where(isinf(x), finfo(f16).max, size));
  }
  return size;
}

}  // namespace

Array floor(const Operand& x) {
  return call("floor", x, [&] { return is_inexact(x->dtype()) ? map(Fn::floor, {*x}) : *x; });
}

Array ceil(const Operand& x) {
  return call("ceil", x, [&] { return is_inexact(x->dtype()) ? -floor(-*x) : *x; });
}

Array trunc(const Operand& x) {
  return call("trunc", x,
              [&] { return is_inexact(x->dtype()) ? where(*x < 0, ceil(*x), floor(*x)) : *x; });
}

Array round(const Operand& x, int decimals) {
  return call("round", x, [&] {
    if (is_complex(x->dtype()))
      return ops::on_each_part(*x, [&](const Array& part) { return round(part, decimals); });
    if (!is_floating(x->dtype()) && decimals >= 0) return *x;
    if (decimals == 0) return in_floats(*x, nearest_integer);
    const double scale = std::fmin(std::pow(10, std::fabs(decimals)), finfo(f64).max);
    const auto to_decimals = [&](const Array& v) {
      if (decimals < 0) return nearest_integer(v / scale) * scale;
      // A number that overflows when it is scaled has no such digits to lose.
      return where(isinf(v * scale), stop_gradient(v), nearest_integer(v * scale) / scale);
    };
    return ops::cast(in_floats(*x, to_decimals, f64), x->dtype());
  });
}

Array floor_divide(const Operand& a, const Operand& b) {
  return call({"floor_divide", a.site(), {&a, &b}}, [&] {
    if (!is_floating(ops::common_type({*a, *b}))) return map(Fn::quotient, {*a, *b});
    // floor(x / y) would be one too high where the division rounds up to an integer.
    const auto quotient = [](const Array& x, const Array& y) {
      const Array rest = map(Fn::fmod, {x, y});
      const Array truncated = nearest_integer((x - rest) / y);
      const Array floored = where(differ_in_sign(rest, y), truncated - 1, truncated);
      return stop_gradient(where(y == 0, x / y, copysign(floored, x / y)));
    };
    return in_floats(*a, *b, quotient, f64);
  });
}

Array remainder(const Operand& a, const Operand& b) {
  return call({"remainder", a.site(), {&a, &b}}, [&] { return floored_remainder(*a, *b); });
}

Array fmod(const Operand& a, const Operand& b) {
  return call({"fmod", a.site(), {&a, &b}}, [&] {
    if (is_floating(ops::common_type({*a, *b}))) return map(Fn::fmod, {*a, *b});
    const Array rest = floored_remainder(*a, *b);
    return where(differ_in_sign(rest, *a), rest - *b, rest);
  });
}

Array signbit(const Operand& x) {
  return call("signbit", x,
              [&] { return in_floats(*x, [](const Array& v) { return bits_of(v) < 0; }); });
}

Array copysign(const Operand& magnitude, const Operand& sign) {
  return call({"copysign", magnitude.site(), {&magnitude, &sign}}, [&] {
    return in_floats(*magnitude, *sign, [](const Array& x, const Array& y) {
      return ops::negated_where(signbit(x) ^ signbit(y), x);
    });
  });
}

Array nextafter(const Operand& from, const Operand& towards) {
  return call({"nextafter", from.site(), {&from, &towards}}, [&] {
    const DType dtype = ops::float_type({*from, *towards});
    return in_floats(*from, *towards, [&](const Array& x, const Array& y) {
      const Array outwards = (x == 0) | ((x < y) ^ (x < 0));
      const Array next = copysign(neighbour(x, outwards, dtype), where(x == 0, y, x));
      return stop_gradient(where(isnan(x) | isnan(y), x + y, where(x == y, y, next)));
    });
  });
}

Array nan_to_num(const Operand& x, const NanToNumOptions& options) {
  return call("nan_to_num", x, [&] {
    if (is_complex(x->dtype()))
      return ops::on_each_part(*x, [&](const Array& part) { return nan_to_num(part, options); });
    if (!is_floating(x->dtype())) return *x;
    const double most = finfo(x->dtype()).max;
    const Array bounded = where(isposinf(*x), options.posinf.value_or(most),
                                where(isneginf(*x), options.neginf.value_or(-most), *x));
    return where(isnan(*x), options.nan, bounded);
  });
}

}  // namespace weir
