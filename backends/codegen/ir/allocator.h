// Register allocation, by linear scan. A value has one home for its whole life.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/codegen/ir/ir.h"

namespace weir::codegen {

struct Home {
  enum class Kind : std::uint8_t {
    none,  ///< The instruction has no result, is folded into its users, or is a spilled constant.
    integer_register,
    float_register,  ///< Vectors of every type use these too.
    slot,            ///< A Word in the function's frame. The arguments arrive in the first slots.
  };

  Kind kind = Kind::none;
  int index = 0;

  bool is_register() const {
    return kind == Kind::integer_register || kind == Kind::float_register;
  }

  friend auto operator<=>(const Home&, const Home&) = default;
};

/// What a machine has for values. A call keeps the integer registers. It keeps the others only if
/// it is in a branch that is rarely taken.
struct Registers {
  int integers = 0;
  int floats = 0;
  int vectors = 0;       ///< The first of these are the registers for floats.
  int vector_slots = 1;  ///< A vector takes this many slots, from a multiple of this number.
};

struct Move {
  Home to;
  Home from;
  Value value;  ///< What is moved, for its type, and for its bits if it is a folded constant.
};

struct Allocation {
  /// A result may have the home of an operand that is not used afterwards, unless that is a
  /// vector's slot. A carry's next value may have the carry's home in any case.
  std::vector<Home> homes;
  int slot_count = 0;

  /// Room for a vector that is no value's home. Updates use it to break their cycles.
  Home spare{};

  /// The moves that carry out the updates of the region that `closing` closes, in a safe order.
  std::vector<Move> updates_before(const Function& function, Value closing) const;
};

/// `is_folded` marks the values that the target computes anew in each of their users, such as a
/// constant that is an immediate operand. Those get no home.
Allocation allocate(const Function& function, Registers registers,
                    const std::vector<bool>& is_folded);

/// Splits the lives of the values that an allocation has left in memory. Each stretch of straight
/// code that uses such a value repeatedly gets a copy, for which a second allocation may find a
/// register. Gives nothing if no copy would help.
std::optional<Function> with_split_lives(const Function& function, const Allocation& allocation,
                                         const std::vector<bool>& is_folded);

}  // namespace weir::codegen
