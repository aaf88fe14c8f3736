// The code generator's intermediate representation (IR): typed values in static single assignment
// form, in nested loops and branches. Nothing here assumes a processor.
//
// A function is a flat list of instructions, and a value is the number of the instruction that
// defines it. A loop or a branch is a *region*, which lies between two markers:
//
//   loop                  branch %condition
//     %c = carry %first     %c = carry %otherwise
//     ...                   ...
//     update %c, %next      update %c, %then
//   repeat %condition     end
//
// A loop runs at least once, and a branch at most once. A region's carries come first in it, and
// are its only values that can be used after it. Its updates come last. They happen all at once,
// and after the condition of `repeat` has been read.
//
// A value is a scalar, or a vector with any number of *lanes*. An operation's operands have as many
// lanes as its result, unless its description says otherwise. A lane of a vector access may
// overtake the other lanes of earlier accesses, but never crosses a fence, a call or a marker.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "weir/dtype.h"

namespace weir::codegen {

using Value = int;
inline constexpr Value no_value = -1;

/// The bits of a value, extended with zeros. A boolean is 0 or 1, and an address is an i64.
using Word = std::uint64_t;

/// A number for each lane of a vector.
using Pattern = std::vector<std::int64_t>;
inline constexpr int no_pattern = -1;

// A row gives an operation's name and its number of operands. Values have compute types only.
//
//   constant      The immediate in every lane, or else the pattern.
//   argument      The function's argument whose number is the immediate.
//   divide        Integers round towards zero. They are scalars, and the divisor is not 0 or -1.
//   round_f16     The f32 that is nearest among those that an f16 can hold.
//   lesser        a < b ? a : b, for floats. Likewise `greater`.
//   bit_and       The bitwise operations also apply to floats.
//   shift_left    The count is taken modulo the width. A right shift keeps a signed type's sign.
//   outside       (index, size): whether index >= size, with both taken as unsigned.
//   any           Whether some lane of a vector is true, as a scalar.
//   convert       Between floats, between integers, or between a float and an i32 or a scalar i64.
//                 A float that is out of range gives the least integer.
//   broadcast     A scalar in every lane.
//   shuffle       (a, b): the lanes that the pattern lists, where b's are numbered after a's.
//   copy          The operand. The register allocator adds these, to give a value a second home.
//   load          (base, index): the element at base + index * size_of(stored) + immediate. If the
//                 index is a scalar, each lane adds its entry in the pattern to it, or else its own
//                 number. A vector does not have boolean as its stored type.
//   store         (base, index, value), where the value is already rounded to the stored type. The
//                 index is a scalar, and the lanes are written in order.
//   call          Runs the routine whose number is the immediate. It may read and write memory.
//   leave         Returns from the function.
//   branch        The immediate is 1 if the branch is rarely taken.
#define WEIR_IR_OPS(X) \
  X(constant, 0)       \
  X(argument, 0)       \
  X(add, 2)            \
  X(subtract, 2)       \
  X(multiply, 2)       \
  X(divide, 2)         \
  X(sqrt, 1)           \
  X(floor, 1)          \
  X(round_f16, 1)      \
  X(lesser, 2)         \
  X(greater, 2)        \
  X(bit_and, 2)        \
  X(bit_or, 2)         \
  X(bit_xor, 2)        \
  X(shift_left, 2)     \
  X(shift_right, 2)    \
  X(equal, 2)          \
  X(not_equal, 2)      \
  X(less, 2)           \
  X(less_equal, 2)     \
  X(outside, 2)        \
  X(equal_or_nan, 2)   \
  X(any, 1)            \
  X(select, 3)         \
  X(convert, 1)        \
  X(broadcast, 1)      \
  X(shuffle, 2)        \
  X(bitcast, 1)        \
  X(copy, 1)           \
  X(load, 2)           \
  X(carry, 1)          \
  X(store, 3)          \
  X(fence, 0)          \
  X(call, 0)           \
  X(leave, 0)          \
  X(update, 2)         \
  X(loop, 0)           \
  X(branch, 1)         \
  X(repeat, 1)         \
  X(end, 0)

enum class Op : std::uint8_t {
#define WEIR_ENUMERATOR(name, ...) name,
  WEIR_IR_OPS(WEIR_ENUMERATOR)
#undef WEIR_ENUMERATOR
};

const char* name_of(Op op);
int operand_count(Op op);

constexpr bool has_result(Op op) { return op <= Op::carry; }

/// Whether an operation has operands, and its result follows from them alone.
constexpr bool is_pure(Op op) { return op >= Op::add && op <= Op::bitcast; }

constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::equal_or_nan; }
constexpr bool opens_region(Op op) { return op == Op::loop || op == Op::branch; }
constexpr bool closes_region(Op op) { return op == Op::repeat || op == Op::end; }

/// Whether the operands may be swapped. That can only change which NaN the result is.
constexpr bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::bit_and || op == Op::bit_or ||
         op == Op::bit_xor || op == Op::equal || op == Op::not_equal;
}

/// Whether an operation's first operand decides between two values or two paths.
constexpr bool takes_condition(Op op) {
  return op == Op::select || op == Op::branch || op == Op::repeat;
}

struct Instruction {
  Op op;
  DType type = i64;  ///< The type of the result.
  std::array<Value, 3> in{no_value, no_value, no_value};
  std::int64_t immediate = 0;
  DType stored = i64;        ///< The type in memory, for a load or a store.
  int lanes = 0;             ///< Of the result or of the stored value. A scalar has none.
  int pattern = no_pattern;  ///< The number of one of the function's patterns.

  bool is_vector() const { return lanes > 0; }
};

/// Bounds the bytes in a load's or a store's immediate, and those in its pattern, so that their sum
/// fits in 32 bits.
inline constexpr std::int64_t max_displacement = (std::int64_t{1} << 30) - 4096;

struct Function {
  std::vector<Instruction> instructions;
  int argument_count = 0;
  std::vector<Pattern> patterns{};

  const Instruction& operator[](Value value) const { return instructions[value]; }
  Value size() const { return static_cast<Value>(instructions.size()); }

  /// A lane's entry in the instruction's pattern, or its own number if there is no pattern.
  std::int64_t entry(const Instruction& instruction, int lane) const {
    return instruction.pattern == no_pattern ? lane : patterns[instruction.pattern][lane];
  }
};

/// The pattern 0, 1, 2 and so on, and the test for it.
Pattern first_lanes(int count);
bool counts_up(const Pattern& pattern);

/// For each instruction that opens a region, the one that closes it. The rest get no_value.
std::vector<Value> region_ends(const Function& function);

/// Checks the nesting, the scopes and the types. A fault is a bug in weir.
void verify(const Function& function);

std::string to_text(const Function& function);

}  // namespace weir::codegen
