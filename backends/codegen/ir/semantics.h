// What the IR's operations compute. Constant folding and the interpreter both use these.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/codegen/ir/ir.h"

namespace weir::codegen {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// The C++ type of a value that is stored as T.
template <class T>
using Computed = std::conditional_t<std::is_enum_v<T>, float,
                                    std::conditional_t<sizeof(T) == 1, std::int32_t, T>>;

template <class T>
T from_word(Word word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}

template <class T>
Word to_word(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

inline Word to_word(bool value) { return value ? 1 : 0; }

template <class To, class From>
To converted(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To least = std::numeric_limits<To>::min();
    if (!(std::fabs(x) < -static_cast<From>(least))) return least;
  }
  return static_cast<To>(x);
}

/// Calls `function` with a zero of the C++ type that holds a compute type. A boolean is a u32.
auto with_type(DType type, const auto& function) {
  switch (type) {
    case f32: return function(float{});
    case f64: return function(double{});
    case i32: return function(std::int32_t{});
    case i64: return function(std::int64_t{});
    case u64: return function(std::uint64_t{});
    default: return function(std::uint32_t{});
  }
}

/// Gives an operation's result from its operands. It ignores those that the operation lacks.
using Evaluator = Word (*)(Word, Word, Word);

/// `operand` is the type of the first operand. The result is null for an operation whose result
/// does not follow from its operands alone, such as a load.
Evaluator evaluator(Op op, DType operand, DType result);

}  // namespace weir::codegen
