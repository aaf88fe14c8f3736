// Keeps elements of memory in values of the IR, which compilers call scalar replacement. Kernels
// then pass their results to one another in registers, and a loop's small state becomes carries.
//
// Within a region, a piece of memory from outside it is treated in one of three ways:
//   - If the region does not write it, its elements are loaded before the region.
//   - If the region writes it, but only at fixed places, those elements are carries.
//   - Otherwise it stays in memory. Each pass through the region caches the elements that are at
//     fixed places, and writes them back at its end.
//
// Several steps of a loop can run side by side, one in each lane of the values. A region in them
// then runs while any lane needs it, and changes its carries only in the lanes that do.
#pragma once

#include <map>
#include <vector>

#include "backends/codegen/ir/builder.h"

namespace weir::codegen {

/// A piece of memory that is taken not to overlap any other.
using MemoryId = int;

struct Location {
  MemoryId memory;
  std::int64_t byte = 0;

  Location operator+(std::int64_t bytes) const { return {memory, byte + bytes}; }
  friend auto operator<=>(const Location&, const Location&) = default;
};

/// What a region does with a piece of memory.
struct Use {
  bool writes = false;
  bool indexes = false;    ///< It reads or writes at a place that is not known until it runs.
  bool is_shared = false;  ///< It is the same for steps that run side by side.

  Use& operator|=(Use other) {
    return *this = {writes || other.writes, indexes || other.indexes, is_shared || other.is_shared};
  }
};

using Uses = std::map<MemoryId, Use>;

class ElementCache {
 public:
  explicit ElementCache(Builder& builder) : builder_(builder) {
    scopes_[0].active = builder.constant(boolean, 1);
  }

  // New memory belongs to the innermost region.
  MemoryId add(Value address);

  /// Memory that starts `step` * `bytes_per_step` after `start`.
  MemoryId add_part(Location start, Value step, std::int64_t bytes_per_step);

  /// `index` counts elements from `at`.
  Value load(Location at, DType stored, Value index);
  void store(Location at, DType stored, Value index, Value value);

  /// For an access that goes past the cache. Write the memory back first, and forget it if the
  /// access is a store.
  Address address(Location at, DType stored, Value index);
  void write_back(MemoryId memory);
  void forget(MemoryId memory);

  /// These write a region, in which the body may only do what `uses` says. A loop's body returns
  /// whether to repeat it.
  void branch(Value condition, const Uses& uses, absl::FunctionRef<void()> body);
  void loop(const Uses& uses, absl::FunctionRef<Value()> body);

  /// Writes this many steps side by side. A part that is added meanwhile starts one step further on
  /// in each lane. No other memory may be written except through the cache.
  void side_by_side(int lanes, absl::FunctionRef<void()> body);
  int lanes() const { return lanes_; }

  /// The lanes that run the innermost region.
  Value active() const { return scopes_.back().active; }

 private:
  struct Memory {
    Value base;
    std::int64_t bytes;
    Value step;
    std::int64_t bytes_per_step;
    int lanes = 0;
  };

  struct Element {
    Value value;
    DType stored;
    bool is_changed = false;
    Value carry = no_value;
  };

  struct Scope {
    const Uses* uses = nullptr;
    MemoryId first_own = 0;  ///< Memory from this one on belongs to the region.
    Value active = no_value;
    std::map<Location, Element> elements{};
  };

  enum class Treatment : std::uint8_t { hoisted, carried, in_memory };

  Treatment treatment(std::size_t scope, MemoryId memory) const;
  Pattern lane_offsets(MemoryId memory, DType stored) const;
  Value load_from_memory(Location at, DType stored, Value index);
  Value carry(std::size_t scope, Location at, DType stored);
  Value reinterpreted(Value value, DType stored);
  Value read(std::size_t scope, Location at, DType stored);
  Value read_before(std::size_t scope, Location at, DType stored);
  void write(Location at, DType stored, Value value);
  void enter(const Uses& uses);
  void leave(absl::FunctionRef<void()> close_region);

  Builder& builder_;
  std::vector<Memory> memories_;
  std::vector<Scope> scopes_{1};
  int lanes_ = 0;
};

}  // namespace weir::codegen
