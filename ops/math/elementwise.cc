// Arithmetic, comparisons and the other functions that apply to each element.
#include "weir/elementwise.h"

#include <cmath>
#include <limits>

#include "core/base/caller.h"
#include "ops/math/derivative_terms.h"
#include "ops/math/formula.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "ops/transforms/custom.h"
#include "weir/complex.h"
#include "weir/special.h"

namespace weir {
namespace {

using core::Fn;
using ops::call;
using ops::map;

using ops::infinity;

Array apply(const char* name, Fn fn, const Operand& x) {
  return ops::call_by_types(name, {&x}, [&] { return map(fn, {*x}); });
}

Array apply(const char* name, Fn fn, const Operand& a, const Operand& b) {
  return ops::call_by_types(name, {&a, &b}, [&] { return map(fn, {*a, *b}); });
}

Array truth(const Operand& x) { return ops::cast(*x, boolean); }

/// x^n by squaring, for n >= 1.
Array whole_power(const Array& x, std::uint64_t n) {
  if (n == 1) return x;
  const Array even = square(whole_power(x, n / 2));
  return n % 2 == 0 ? even : even * x;
}

/// x^n, for a known n.
Array known_power(const Array& x, std::uint64_t n) {
  if (n > 0) return whole_power(x, n);
  return ops::with_weakness(ops::constant(1, ops::type_of(x)), ops::is_weak(x));
}

/// x^n for a small n that is a multiple of a half, from products, a root and a quotient.
Array half_integer_power(const Array& x, double n) {
  const auto value = [n](const ops::Leaves& at) {
    const auto whole = static_cast<std::uint64_t>(std::abs(n));
    if (n == std::floor(n)) return known_power(1 / at[0], whole);
    // A power of -0 or of minus infinity is that of its magnitude.
    const Array base = where(at[0] == -infinity, infinity, at[0] + 0.0);
    if (n == -0.5) return 1 / sqrt(base);
    const Array factor = n < 0 ? 1 / base : base;
    return known_power(factor, whole) * sqrt(factor);
  };
  const auto tangent = [n](const ops::Leaves& at, const ops::Leaves& tangents, const Array& /*y*/) {
    return ops::mul_zero_absorbing(tangents[0], n * pow(at[0], n - 1));
  };
  return ops::with_tangent({x}, ops::type_of(x), value, tangent);
}

/// Integers to the power of an Array that was made from a whole number. The type cannot depend on
/// its sign, which a compiled function does not know, so a negative one is refused.
Array integer_power(const Array& x, const Array& n) {
  const std::string refusal =
      "integers cannot be raised to a negative power that is an Array. Convert them with astype.";
  if (const std::optional<core::Scalar> known = ops::number_in(n)) {
    if (known->get<double>() < 0) core::fail<ValueError>(refusal);
    return known_power(x, known->get<std::uint64_t>());
  }
  if (is_integer(n.dtype())) ops::check_in_range(n, ops::range_of(u64), refusal);
  const Array bits = ops::cast(ops::with_weakness(n, false), u64);
  Array result = known_power(x, 0);
  for (int bit = 63; bit >= 0; --bit) {
    result = square(result);
    result = where(((bits >> bit) & 1) != 0, result * x, result);
  }
  return result;
}

}  // namespace

#define WEIR_ELEMENTARY(name, ...) \
  Array name(const Operand& x) { return apply(#name, Fn::name, x); }
#include "core/graph/elementary_functions.inc"

Array negative(const Operand& x) { return apply("negative", Fn::negate, x); }
Array abs(const Operand& x) { return apply("abs", Fn::abs, x); }
Array sqrt(const Operand& x) { return apply("sqrt", Fn::sqrt, x); }
Array sigmoid(const Operand& x) { return apply("sigmoid", Fn::sigmoid, x); }
Array stop_gradient(const Operand& x) { return apply("stop_gradient", Fn::stop_gradient, x); }

Array add(const Operand& a, const Operand& b) { return apply("add", Fn::add, a, b); }
Array subtract(const Operand& a, const Operand& b) { return apply("subtract", Fn::subtract, a, b); }
Array multiply(const Operand& a, const Operand& b) { return apply("multiply", Fn::multiply, a, b); }
Array divide(const Operand& a, const Operand& b) { return apply("divide", Fn::divide, a, b); }
Array maximum(const Operand& a, const Operand& b) { return apply("maximum", Fn::maximum, a, b); }
Array minimum(const Operand& a, const Operand& b) { return apply("minimum", Fn::minimum, a, b); }
Array logaddexp(const Operand& a, const Operand& b) {
  return apply("logaddexp", Fn::logaddexp, a, b);
}
Array atan2(const Operand& y, const Operand& x) { return apply("atan2", Fn::atan2, y, x); }
Array equal(const Operand& a, const Operand& b) { return apply("equal", Fn::equal, a, b); }
Array not_equal(const Operand& a, const Operand& b) {
  return apply("not_equal", Fn::not_equal, a, b);
}
Array less(const Operand& a, const Operand& b) { return apply("less", Fn::less, a, b); }
Array less_equal(const Operand& a, const Operand& b) {
  return apply("less_equal", Fn::less_equal, a, b);
}
Array greater(const Operand& a, const Operand& b) { return apply("greater", Fn::less, b, a); }
Array greater_equal(const Operand& a, const Operand& b) {
  return apply("greater_equal", Fn::less_equal, b, a);
}
Array bitwise_and(const Operand& a, const Operand& b) {
  return apply("bitwise_and", Fn::bit_and, a, b);
}
Array bitwise_or(const Operand& a, const Operand& b) {
  return apply("bitwise_or", Fn::bit_or, a, b);
}
Array bitwise_xor(const Operand& a, const Operand& b) {
  return apply("bitwise_xor", Fn::bit_xor, a, b);
}
Array left_shift(const Operand& a, const Operand& b) {
  return apply("left_shift", Fn::shift_left, a, b);
}
Array right_shift(const Operand& a, const Operand& b) {
  return apply("right_shift", Fn::shift_right, a, b);
}

Array square(const Operand& x) {
  return ops::call_by_types("square", {&x}, [&] { return *x * *x; });
}

Array positive(const Operand& x) {
  return call("positive", x, [&] {
    if (x->dtype() == boolean)
      core::fail<TypeError>("it takes numbers, not booleans. Convert them with astype.");
    return *x;
  });
}

Array reciprocal(const Operand& x) {
  return call("reciprocal", x, [&] { return 1 / *x; });
}

Array sign(const Operand& x) {
  return call("sign", x, [&] {
    if (is_complex(x->dtype())) {
      const Array re = ops::real_part(*x), im = ops::imag_part(*x);
      return ops::from_parts(ops::direction_cosine(re, im), ops::direction_cosine(im, re));
    }
    return stop_gradient(where(*x > 0, 1, is_unsigned(x->dtype()) ? *x : where(*x < 0, -1, *x)));
  });
}

Array pow(const Operand& a, const Operand& b) {
  return ops::call("pow", a, b, [&] {
    const DType dtype = ops::common_type({*a, *b});
    // A compiled function does not know the value of an Array, so only a C++ number may choose
    // between formulas that round differently.
    const std::optional<core::Scalar> exponent = ops::number_in(*b);
    if (!exponent || !b.is_number() || is_complex(b->dtype())) {
      if (is_integer(dtype) && ops::is_weak(*b)) return integer_power(ops::cast(*a, dtype), *b);
      return map(Fn::pow, {*a, *b});
    }
    const auto n = exponent->get<double>();
    // Each multiplication adds an error, but integers are exact, and a complex logarithm adds more.
    const double most = is_floating(dtype) ? 4 : is_complex(dtype) ? 100 : 0x1p62;
    if (is_complex(dtype) && n == 0.5) return sqrt(*a);
    if (is_complex(dtype) && n < 0 && n >= -most && n == std::floor(n)) return 1 / pow(*a, -n);
    if (n >= 0 && n <= most && n == std::floor(n))
      return known_power(ops::cast(*a, dtype), exponent->get<std::uint64_t>());
    const bool by_root =
        (dtype == f32 || dtype == f64) && n >= -3 && n < most && 2 * n == std::floor(2 * n);
    return by_root ? half_integer_power(ops::cast(*a, dtype), n) : map(Fn::pow, {*a, *b});
  });
}

Array clip(const Operand& x, const Operand& low, const Operand& high) {
  return call({"clip", x.site(), {&x, &low, &high}},
              [&] { return minimum(maximum(*x, *low), *high); });
}

Array isnan(const Operand& x) {
  return call("isnan", x, [&] { return map(Fn::not_equal, {*x, *x}); });
}

Array isinf(const Operand& x) {
  return call("isinf", x, [&] {
    return is_complex(x->dtype()) ? isinf(real(*x)) | isinf(imag(*x)) : abs(*x * 1.0) == infinity;
  });
}

Array isfinite(const Operand& x) {
  return call("isfinite", x, [&] {
    return is_complex(x->dtype()) ? isfinite(real(*x)) & isfinite(imag(*x))
                                  : abs(*x * 1.0) < infinity;
  });
}

Array isposinf(const Operand& x) {
  return call("isposinf", x, [&] { return *x >= infinity; });
}

Array isneginf(const Operand& x) {
  return call("isneginf", x, [&] { return *x <= -infinity; });
}

Array isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return ops::call("isclose", a, b, [&] {
    const auto are_close = [&](const Array& x, const Array& y) {
      const Array within = abs(x - y) <= options.atol + options.rtol * abs(y);
      const Array close = (within & isfinite(x) & isfinite(y)) | (x == y);
      return options.equal_nan ? close | (isnan(x) & isnan(y)) : close;
    };
    return is_complex(ops::common_type({*a, *b})) ? are_close(*a, *b)
                                                  : ops::in_floats(*a, *b, are_close);
  });
}

Array logical_and(const Operand& a, const Operand& b) {
  return ops::call("logical_and", a, b, [&] { return truth(a) & truth(b); });
}

Array logical_or(const Operand& a, const Operand& b) {
  return ops::call("logical_or", a, b, [&] { return truth(a) | truth(b); });
}

Array logical_xor(const Operand& a, const Operand& b) {
  return ops::call("logical_xor", a, b, [&] { return truth(a) ^ truth(b); });
}

Array logical_not(const Operand& x) {
  return call("logical_not", x, [&] { return truth(x) ^ true; });
}

Array bitwise_not(const Operand& x) {
  return call("bitwise_not", x, [&] {
    const core::Literal ones{core::Scalar::of(std::int64_t{-1}).as(x->dtype())};
    return map(Fn::bit_xor, {*x, ops::emit(ones, {}, {x->dtype(), {}})});
  });
}

Array where(const Operand& condition, const Operand& a, const Operand& b) {
  return ops::call_by_types("where", {&condition, &a, &b},
                            [&] { return ops::select(*condition, *a, *b); });
}

Array& operator+=(Array& a, const Operand& b) { return a = add({std::move(a), b.site()}, b); }
Array& operator-=(Array& a, const Operand& b) { return a = subtract({std::move(a), b.site()}, b); }
Array& operator*=(Array& a, const Operand& b) { return a = multiply({std::move(a), b.site()}, b); }
Array& operator/=(Array& a, const Operand& b) { return a = divide({std::move(a), b.site()}, b); }
Array& operator%=(Array& a, const Operand& b) { return a = remainder({std::move(a), b.site()}, b); }

}  // namespace weir
