// Element types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace weir {

/// An array's element type. Its values are also in the namespace, as in weir::f32.
enum class DType : std::uint8_t {
  boolean,
  i8,
  u8,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128
};

inline constexpr DType boolean = DType::boolean;
inline constexpr DType i8 = DType::i8;
inline constexpr DType u8 = DType::u8;
inline constexpr DType i32 = DType::i32;
inline constexpr DType u32 = DType::u32;
inline constexpr DType i64 = DType::i64;
inline constexpr DType u64 = DType::u64;
inline constexpr DType f16 = DType::f16;
inline constexpr DType bf16 = DType::bf16;
inline constexpr DType f32 = DType::f32;
inline constexpr DType f64 = DType::f64;

// Complex numbers: a real and an imaginary part side by side, each an f32 or an f64.
inline constexpr DType c64 = DType::c64;
inline constexpr DType c128 = DType::c128;

/// The bit patterns of the 16-bit floats, for importing and exporting them unconverted.
enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

namespace detail {

struct DTypeTraits {
  std::string_view name;
  std::size_t size;
  char kind;  ///< NumPy's letter for the category.
};

/// In the order of DType.
inline constexpr std::array<DTypeTraits, 13> dtype_traits = {{{"boolean", 1, 'b'},
                                                              {"i8", 1, 'i'},
                                                              {"u8", 1, 'u'},
                                                              {"i32", 4, 'i'},
                                                              {"u32", 4, 'u'},
                                                              {"i64", 8, 'i'},
                                                              {"u64", 8, 'u'},
                                                              {"f16", 2, 'f'},
                                                              {"bf16", 2, 'f'},
                                                              {"f32", 4, 'f'},
                                                              {"f64", 8, 'f'},
                                                              {"c64", 8, 'c'},
                                                              {"c128", 16, 'c'}}};

constexpr const DTypeTraits& traits_of(DType dtype) {
  return dtype_traits[static_cast<std::size_t>(dtype)];
}

}  // namespace detail

/// The size of one element in bytes.
constexpr std::size_t size_of(DType dtype) { return detail::traits_of(dtype).size; }

// The categories of types. `boolean` belongs to none of them, and a complex type is not floating.
constexpr bool is_floating(DType dtype) { return detail::traits_of(dtype).kind == 'f'; }
constexpr bool is_complex(DType dtype) { return detail::traits_of(dtype).kind == 'c'; }
constexpr bool is_unsigned(DType dtype) { return detail::traits_of(dtype).kind == 'u'; }
constexpr bool is_integer(DType dtype) {
  return detail::traits_of(dtype).kind == 'i' || is_unsigned(dtype);
}

/// Whether a type is floating or complex. Only such arrays have derivatives.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The result type of an operation on arrays of these two types. It can represent the values of
/// both, where such a type exists. i64 or u64 with a float gives f64, and u64 with a signed integer
/// throws TypeError.
DType result_type(DType a, DType b);

// The name of a type, such as "f32".
std::string_view name_of(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// std::complex of float or double, or a type like it, such as thrust::complex.
template <class T>
concept ComplexNumber =
    requires(const T& z) { z.imag(); } && std::is_floating_point_v<typename T::value_type> &&
    sizeof(T) == 2 * sizeof(typename T::value_type) && sizeof(T) <= 16;

/// A C++ type whose objects are laid out as the elements of some DType.
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) != 2 && sizeof(T) <= 8) ||
                  std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> || ComplexNumber<T>;

/// The DType whose elements are laid out as T.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_same_v<T, Float16>) return f16;
  if (std::is_same_v<T, BFloat16>) return bf16;
  if (ComplexNumber<T>) return sizeof(T) == 8 ? c64 : c128;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
  return std::is_signed_v<T> ? i64 : u64;
}();

}  // namespace weir
