// Writes a function in the IR, and optimises it on the way. It folds constants, computes a common
// subexpression once, hoists what is invariant out of loops, and drops dead code at the end.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <absl/functional/function_ref.h>

#include "backends/codegen/ir/ir.h"
#include "core/array/scalar.h"
#include "core/base/hash_map.h"

namespace weir::codegen {

/// The element at `base` + `bytes` + `index` * size_of(stored).
struct Address {
  Value base;
  std::int64_t bytes;
  Value index;
  DType stored;
};

class Builder {
 public:
  Builder();

  DType type(Value value) const { return pool_[value].type; }
  int lanes(Value value) const { return pool_[value].lanes; }

  /// The bits of a value, if it is a constant that is the same in every lane.
  std::optional<Word> known(Value value) const;
  std::optional<double> known_number(Value value) const;

  Value constant(DType type, Word bits, int lanes = 0);
  Value constant(const core::Scalar& scalar);
  Value integer(std::int64_t number, DType type = i64);
  Value integers(const Pattern& numbers);

  /// The function takes one more argument.
  Value add_argument();

  /// An operation whose result follows from its operands alone. A scalar is broadcast if another
  /// operand is a vector.
  Value apply(Op op, Value a, Value b = no_value, Value c = no_value);
  Value convert(Value x, DType to);
  Value bitcast(Value x, DType to);

  /// `broadcast` leaves a vector as it is, and `any` a scalar.
  Value broadcast(Value x, int lanes);
  Value any(Value x);
  Value shuffle(Value a, Value b, const Pattern& lanes);

  /// `offsets` has an entry for each lane. It is empty for a scalar, and if the index is a vector.
  Value load(const Address& from, const Pattern& offsets = {});
  void store(const Address& to, Value value, const Pattern& offsets = {});
  void fence();
  void call(int routine);
  void leave();

  /// Nothing is hoisted out of a branch, since it might then run needlessly.
  void open_branch(Value condition, bool is_rare = false);
  void close_branch();
  void open_loop();
  void close_loop(Value repeats);

  /// These belong to the innermost open region, and may be called at any time while it is open.
  Value carry(Value first);
  void update(Value carry, Value next);

  /// Calls `write` as if the innermost region had not been opened yet.
  Value before_region(absl::FunctionRef<Value()> write);

  /// A branch that is rarely taken, with the body that `write` gives it. It is taken if any lane
  /// of the condition is true.
  void rarely(Value condition, absl::FunctionRef<void()> write);

  /// `usual`, or `instead(usual)` in the rare case that the condition holds.
  Value unless_rarely(Value usual, Value condition, absl::FunctionRef<Value(Value)> instead);

  /// What `write` gives, or what it gave before under the same tag and operands if that is still in
  /// scope. Tags are negative.
  Value once(int tag, const std::array<Value, 3>& operands, absl::FunctionRef<Value()> write);

  Function finish() &&;

 private:
  struct Region {
    Value opening;
    int depth;
    int branch_depth;  ///< The depth of the innermost branch, which may be this region.
    std::vector<Value> carries{};
    std::vector<Value> body{};
    std::vector<Value> updates{};
  };

  /// A value that can be used again while the region is open.
  struct Available {
    Value value;
    int region;
  };

  Region& innermost() { return regions_[open_.back()]; }
  bool is_open(int region) const;
  Value create(const Instruction& instruction, int region);
  Value append(const Instruction& instruction, int region);
  Value pure(Instruction instruction);
  std::optional<Value> simplified(const Instruction& instruction);
  Value shared(const Instruction& instruction, int region);
  int number_of(const Pattern& pattern);
  Instruction access(Op op, Address address, const Pattern& offsets);
  void open(const Instruction& opening);
  void close(const Instruction& closing);

  std::vector<Instruction> pool_;  // In the order of creation. finish() numbers them anew.
  std::vector<int> region_of_;
  std::vector<Region> regions_;
  std::vector<int> open_;  // The open regions, from the function's own inwards.

  /// By operation or tag, type, operands, immediate, lanes and pattern.
  using Key = std::tuple<int, DType, std::array<Value, 3>, std::int64_t, int, int>;
  core::HashMap<Key, Available> computed_;

  std::vector<Pattern> patterns_;
  std::map<Pattern, int> pattern_numbers_;
  int argument_count_ = 0;
};

}  // namespace weir::codegen
