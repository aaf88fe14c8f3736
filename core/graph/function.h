// The scalar functions that a Map applies, and the monoids that reductions use.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/array/scalar.h"

namespace weir::core {

/// What a function's operands may be. They all have one type, but for the condition of `select`.
enum class Domain : std::uint8_t { any, numbers, floats, integers, bits };

// The scalar functions other than the elementary ones, which are in elementary_functions.inc. A row
// gives the name, the number of operands, their domain, and the time for one element in additions.
//
//   copy                The operand, in storage of its own.
//   mul_zero_absorbing  (tangent, factor): their product. It is -0, the structural zero, exactly if
//                       the tangent is, even beside an infinite or NaN factor. The reason is in
//                       ops/transforms/tangents.h.
//   div_zero_absorbing  (tangent, divisor): their quotient, with the same rule for zeros.
//   sigmoid_tail        sigmoid(-|x|), from which sigmoid and its derivative follow without
//                       cancellation.
//   zeta                (s, x): the Hurwitz zeta function for a whole s from 2 to 16, and otherwise
//                       NaN. The derivatives of digamma are multiples of it.
//   quotient            Rounds down. It is 0 for a divisor of 0, and wraps for a divisor of -1.
//   check_index         (index, size): counts a negative index from the end. If it is still out of
//                       range, the run fails and the result is 0.
//   threefry            (key, counter): 64 random bits.
//   check               The operand. The run fails if it is false.
//   wrap                (index, size): the index modulo the size, which is never negative.
//   revolve             (states, slots): how far to advance before the next snapshot. See
//                       revolve.h.
//   upload              Brings an input from the host's memory to a GPU, and converts it.
//
// The simplifier writes these three in terms of the others, so no backend implements them.
//
//   mul_tangents        A product that is a structural zero if either factor is.
//   seed                The operand, with each zero made structural.
//   zeros_from          (value, zeros): the value, with each zero taken from `zeros`.
//
// These three are the only functions that take or give complex numbers, apart from `convert`. The
// scheduler's first pass removes them.
//
//   real, imag          One part of a complex number.
//   complex             (real, imag): the complex number with these parts.
#define WEIR_FUNCTIONS(X)             \
  X(copy, 1, any, 1)                  \
  X(convert, 1, any, 1)               \
  X(bitcast, 1, numbers, 1)           \
  X(stop_gradient, 1, any, 0)         \
  X(negate, 1, numbers, 1)            \
  X(abs, 1, numbers, 1)               \
  X(floor, 1, floats, 1)              \
  X(sqrt, 1, floats, 6)               \
  X(sigmoid, 1, floats, 12)           \
  X(sigmoid_tail, 1, floats, 12)      \
  X(add, 2, numbers, 1)               \
  X(subtract, 2, numbers, 1)          \
  X(multiply, 2, numbers, 1)          \
  X(divide, 2, floats, 4)             \
  X(mul_zero_absorbing, 2, floats, 1) \
  X(div_zero_absorbing, 2, floats, 4) \
  X(pow, 2, floats, 50)               \
  X(logaddexp, 2, floats, 24)         \
  X(atan2, 2, floats, 20)             \
  X(zeta, 2, floats, 100)             \
  X(fmod, 2, floats, 10)              \
  X(quotient, 2, integers, 20)        \
  X(maximum, 2, numbers, 1)           \
  X(minimum, 2, numbers, 1)           \
  X(equal, 2, numbers, 1)             \
  X(not_equal, 2, numbers, 1)         \
  X(less, 2, numbers, 1)              \
  X(less_equal, 2, numbers, 1)        \
  X(bit_and, 2, bits, 1)              \
  X(bit_or, 2, bits, 1)               \
  X(bit_xor, 2, bits, 1)              \
  X(shift_left, 2, integers, 1)       \
  X(shift_right, 2, integers, 1)      \
  X(select, 3, any, 1)                \
  X(check_index, 2, integers, 2)      \
  X(threefry, 2, integers, 20)        \
  X(check, 1, bits, 1)                \
  X(wrap, 2, integers, 2)             \
  X(revolve, 2, integers, 20)         \
  X(upload, 1, any, 20)               \
  X(mul_tangents, 2, floats, 1)       \
  X(seed, 1, floats, 1)               \
  X(zeros_from, 2, floats, 1)         \
  X(real, 1, any, 0)                  \
  X(imag, 1, any, 0)                  \
  X(complex, 2, floats, 0)

enum class Fn : std::uint8_t {
#define WEIR_ENUMERATOR(name, ...) name,
  WEIR_FUNCTIONS(WEIR_ENUMERATOR)
#undef WEIR_ENUMERATOR
#define WEIR_ELEMENTARY(name, ...) name,
#include "core/graph/elementary_functions.inc"
};

inline constexpr std::array elementary_functions = {
#define WEIR_ELEMENTARY(name, ...) Fn::name,
#include "core/graph/elementary_functions.inc"
};

struct FunctionInfo {
  const char* name;
  int arity;
  Domain domain;
  int cost;
};

const FunctionInfo& info(Fn fn);
bool in_domain(DType dtype, Domain domain);
/// Added to a negative index that may not count from the end, so that its check fails.
inline constexpr std::int64_t refused_index_offset = -(std::int64_t{1} << 62);

constexpr bool can_fail(Fn fn) { return fn == Fn::check_index || fn == Fn::check; }

/// A function that cannot fail, and gives what this one does where that does not.
constexpr Fn unchecked(Fn fn) {
  return fn == Fn::check_index ? Fn::wrap : fn == Fn::check ? Fn::copy : fn;
}

constexpr bool is_comparison(Fn fn) {
  return fn == Fn::equal || fn == Fn::not_equal || fn == Fn::less || fn == Fn::less_equal;
}

/// Each is the function that combines two partial results.
enum class Monoid : std::uint8_t {
  sum = static_cast<std::uint8_t>(Fn::add),
  max = static_cast<std::uint8_t>(Fn::maximum),
  min = static_cast<std::uint8_t>(Fn::minimum),
  logsumexp = static_cast<std::uint8_t>(Fn::logaddexp),
};

constexpr Fn combiner(Monoid monoid) { return static_cast<Fn>(monoid); }
constexpr bool is_exact(Monoid monoid) { return monoid == Monoid::max || monoid == Monoid::min; }
std::string_view name_of(Monoid monoid);

/// The value that changes nothing that it is combined with. For a sum of floats that is -0.
Scalar identity(Monoid monoid, DType dtype);

/// The type in which a monoid accumulates values of `dtype`.
DType accumulator_type(Monoid monoid, DType dtype);

/// The narrowest type in which this many floats of `dtype` can be added to a total one at a time,
/// and keep their precision.
DType type_of_sum(DType dtype, std::int64_t terms);

}  // namespace weir::core
