// What math_test.cc compares with: long double references, and arguments from the whole domain.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <ostream>
#include <random>
#include <vector>

namespace weir::cpu_backend::math_reference {

using Real = long double;

inline Real ErfInv(Real x, Real) {
  const Real a = std::abs(x);
  if (!(a < 1)) return a == 1 ? x * HUGE_VALL : NAN;
  // Newton's method: on erf near zero, and further out on log erfc, which is nearly quadratic.
  Real y = a < 0.5L ? a : std::sqrt(-std::log(1 - a));
  for (int step = 0; step < 6; ++step) {
    const Real slope = 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-y * y);
    const Real tail = a < 0.5L ? 0 : std::erfc(y);
    y += (a < 0.5L ? a - std::erf(y) : std::log(tail / (1 - a)) * tail) / slope;
  }
  return std::copysign(y, x);
}

inline Real Maximum(Real x, Real y) {
  if (std::isunordered(x, y)) return NAN;
  return x > y || (x == y && std::signbit(y)) ? x : y;
}

inline Real LogAddExp(Real x, Real y) {
  return Maximum(x, y) + std::log1p(x == y ? 1 : std::exp(-std::abs(x - y)));
}

struct Function {
  const char* name;
  Real (*reference)(Real x, Real y);
  double max_ulp;
  bool binary = false;
  // The result is the larger operand plus a term that may cancel it.
  bool cancels = false;

  friend void PrintTo(const Function& function, std::ostream* out) { *out << function.name; }
};

inline constexpr Function functions[] = {
    {"Exp", [](Real x, Real) { return std::exp(x); }, 1.5},
    {"Expm1", [](Real x, Real) { return std::expm1(x); }, 2.5},
    {"Log", [](Real x, Real) { return std::log(x); }, 2},
    {"Log1p", [](Real x, Real) { return std::log1p(x); }, 3},
    {"Tanh", [](Real x, Real) { return std::tanh(x); }, 3},
    {"Sigmoid", [](Real x, Real) { return 1 / (1 + std::exp(-x)); }, 3},
    {"Sin", [](Real x, Real) { return std::sin(x); }, 3},
    {"Cos", [](Real x, Real) { return std::cos(x); }, 3},
    {"Erf", [](Real x, Real) { return std::erf(x); }, 2},
    {"Erfc", [](Real x, Real) { return std::erfc(x); }, 4},
    {"ErfInv", ErfInv, 4},
    {"Pow", [](Real x, Real y) { return std::pow(x, y); }, 3, true},
    {"LogAddExp", LogAddExp, 4, true, true},
};

// The error in units of T's spacing at `exact`, or at `scale` if that is larger. A wrong NaN,
// infinity or sign of zero is an infinite error.
template <class T>
double UlpError(T got, Real exact, Real scale) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(exact)) {
    return std::isnan(got) && std::isnan(exact) ? 0 : HUGE_VAL;
  }
  if (got == 0 && scale == 0 && std::signbit(got) != std::signbit(exact)) return HUGE_VAL;
  if (std::isinf(got)) return got == static_cast<T>(exact) ? 0 : HUGE_VAL;
  if (std::isinf(exact)) return HUGE_VAL;
  const Real size = std::max({std::abs(exact), std::abs(scale), Real{Limits::min()}});
  return static_cast<double>(
      std::ldexp(std::abs(got - exact), Limits::digits - 1 - std::ilogb(size)));
}

template <class T>
struct Arguments {
  std::vector<T> x;
  std::vector<T> y;

  void Add(T first, T second) {
    x.push_back(first);
    y.push_back(second);
  }
};

// The ends of T's range, and the points where a result or an algorithm changes character, each with
// its two neighbours and both signs.
template <class T>
std::vector<T> Edges() {
  using Limits = std::numeric_limits<T>;
  const Real largest = Limits::max(), normal = Limits::min(), least = Limits::denorm_min();
  const Real integers = 1 / Real{Limits::epsilon()};
  std::vector<T> edges = {Limits::quiet_NaN(), -Limits::quiet_NaN(), Limits::signaling_NaN()};
  for (const Real edge :
       {0.0L, normal, 0.25L, 0.5L, 0.75L, 1.0L, 1.5L, 2.0L, 3.0L, 0x1p17L, 0x1p40L, integers,
        2 * integers, largest, std::log(largest), std::log(normal), std::log(least / 2)}) {
    const T x = static_cast<T>(edge);
    for (const T near : {std::nextafter(x, T{0}), x, std::nextafter(x, Limits::infinity())}) {
      edges.insert(edges.end(), {near, -near});
    }
  }
  return edges;
}

// A draw from a mixture that covers every exponent, and is dense where the functions are hard.
template <class T>
T Draw(std::mt19937_64& random) {
  using Limits = std::numeric_limits<T>;
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const Real u = std::uniform_real_distribution<Real>()(random);
  const Real magnitude = [&]() -> Real {
    switch (between(0, 7)) {
      case 0:
        return std::ldexp(u, between(Limits::min_exponent - Limits::digits, Limits::max_exponent));
      case 1: return std::ldexp(u, between(-30, 44));
      case 2: return 1 + std::ldexp(u - 0.5L, -between(0, Limits::digits));
      case 3: return std::round(std::ldexp(u, between(1, 42))) * std::numbers::pi_v<Real> / 2;
      case 4: return u * Limits::max_exponent * 0.85L;
      case 5: return u * 28;
      case 6: return u * 4;
      default: return u;
    }
  }();
  return static_cast<T>(between(0, 1) ? magnitude : -magnitude);
}

template <class T>
Arguments<T> Sample(const Function& function, size_t count) {
  Arguments<T> arguments;
  const std::vector<T> edges = Edges<T>();
  for (const T x : edges) {
    for (const T y : function.binary ? edges : std::vector<T>{0}) arguments.Add(x, y);
  }
  std::mt19937_64 random;
  for (size_t i = 0; i < count; ++i) {
    const T x = Draw<T>(random);
    const T y = function.binary ? Draw<T>(random) : 0;
    // Independent operands would seldom give a finite power, or one of a negative base.
    switch (i % 4) {
      case 0: arguments.Add(std::abs(x), y / std::log(std::abs(x))); break;
      case 1: arguments.Add(x, std::round(y)); break;
      default: arguments.Add(x, y);
    }
  }
  return arguments;
}

// A 16-bit IEEE format, decoded from the definition.
struct NarrowFormat {
  const char* name;
  int mantissa_bits;

  uint32_t Infinity() const { return 0x7FFFu >> mantissa_bits << mantissa_bits; }

  // Reads the largest exponent as an ordinary one.
  double Magnitude(uint32_t bits) const {
    const int field = static_cast<int>(bits >> mantissa_bits);
    const int bias = (1 << (14 - mantissa_bits)) - 1;
    const uint32_t one = 1u << mantissa_bits;
    return std::ldexp(bits % one + (field > 0 ? one : 0),
                      std::max(field, 1) - bias - mantissa_bits);
  }

  float Value(uint32_t bits) const {
    const uint32_t rest = bits & 0x7FFF;
    if (rest > Infinity()) return NAN;
    const float magnitude = rest == Infinity() ? HUGE_VALF : static_cast<float>(Magnitude(rest));
    return bits == rest ? magnitude : -magnitude;
  }

  friend void PrintTo(const NarrowFormat& format, std::ostream* out) { *out << format.name; }
};

}  // namespace weir::cpu_backend::math_reference
