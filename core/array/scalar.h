// Single elements on the host: their C++ types, and the conversions that every backend follows.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "weir/dtype.h"

namespace weir::core {

/// Calls visit(T{}) with the C++ type of one element, which is not complex.
template <class Visit>
decltype(auto) with_element(DType dtype, Visit&& visit) {
  switch (dtype) {  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
    case boolean: return visit(bool{});
    case i8: return visit(std::int8_t{});
    case u8: return visit(std::uint8_t{});
    case i32: return visit(std::int32_t{});
    case u32: return visit(std::uint32_t{});
    case i64: return visit(std::int64_t{});
    case u64: return visit(std::uint64_t{});
    case f16: return visit(Float16{});
    case bf16: return visit(BFloat16{});
    case f32: return visit(float{});
    default: return visit(double{});
  }  // NOLINTEND(bugprone-branch-clone)
}

template <class T>
T read(const std::byte* at) {
  if constexpr (std::is_same_v<T, bool>) {
    return *at != std::byte{0};
  } else {
    T value;
    std::memcpy(&value, at, sizeof(T));
    return value;
  }
}

template <class T>
void write(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof(T));
}

float widen(Float16 x);
inline float widen(BFloat16 x) { return std::bit_cast<float>(std::uint32_t(x) << 16); }
Float16 round_to_f16(float x);
BFloat16 round_to_bf16(float x);

/// Rounds towards zero, and sets the lowest bit if the result is inexact. Rounding that result to a
/// type at least two bits narrower gives the same value as one direct rounding.
float round_to_odd(long double x);

/// Converts one element by the rules of astype().
template <class To, class From>
To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_enum_v<From>) {
    return convert<To>(widen(x));
  } else if constexpr (std::is_enum_v<To> && !std::is_same_v<From, float>) {
    return convert<To>(round_to_odd(static_cast<long double>(x)));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return round_to_f16(x);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return round_to_bf16(x);
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): i8 is a number
  }
}

/// A complex number converts to a real type as its real part, and is true if either part is.
void convert_elements(const void* in, DType from, void* out, DType to, std::size_t count);

/// One element of any type.
struct Scalar {
  DType dtype = f64;
  alignas(8) std::array<std::byte, 16> bytes{};

  template <Element T>
  static Scalar of(T value) {
    Scalar scalar{dtype_of<T>};
    write(scalar.bytes.data(), value);
    return scalar;
  }

  /// A complex number from two floats of one type.
  static Scalar of_parts(Scalar real, Scalar imag);

  /// The real (0) or the imaginary (1) part of a complex number.
  Scalar part(int which) const;

  Scalar as(DType to) const {
    Scalar scalar{to};
    convert_elements(bytes.data(), dtype, scalar.bytes.data(), to, 1);
    return scalar;
  }

  template <Element T>
  T get() const {
    return read<T>(as(dtype_of<T>).bytes.data());
  }

  friend bool operator==(const Scalar&, const Scalar&) = default;
};

}  // namespace weir::core
