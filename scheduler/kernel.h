// The one form of fused kernel that every backend runs: for each point of an iteration space,
// evaluate a list of scalar values, then store some of them.
#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "core/graph/graph.h"

namespace weir::scheduler {

using BufferId = int;
using ValueId = int;
inline constexpr ValueId no_value = -1;

/// Elements of a buffer. In a kernel the strides are along the axes of its iteration space.
struct Ref {
  BufferId buffer = -1;
  core::Layout layout;
};

struct Load {
  Ref from;
  ValueId offset = no_value;  ///< An i64 that is added to the position at run time.
  bool overwritten = false;   ///< A store of this kernel writes to the same memory.
};

/// The point's position under a layout, as an i64.
struct Position {
  core::Layout layout;
};

struct Apply {
  core::Fn fn;
  std::array<ValueId, 3> operands{no_value, no_value, no_value};
};

struct Value {
  std::variant<Load, core::Scalar, Position, Apply> definition;
  DType dtype;
  core::NodeId origin = -1;
};

/// How the blocks of a GPU share the writing of a store at which several points meet. By default
/// each result of a reduction has one block, and a scatter has one block in all.
struct Division {
  /// This many blocks each give a partial result, and a later kernel combines those.
  std::int64_t parts = 1;

  /// If not 0, each block scatters into a table of its own, which has this many elements.
  std::int64_t table = 0;

  /// If not 0, the points of a scatter meet in a hash table, this many at a time.
  std::int64_t chunk = 0;

  std::size_t offset = 0;  ///< Where the store's part of the kernel's scratch starts.
};

struct Store {
  ValueId value;
  Ref to;
  ValueId offset = no_value;

  /// Converts the value to the buffer's type and combines it with what is there.
  std::optional<core::Monoid> monoid{};

  /// The kernel first fills the destination with the monoid's identity.
  bool from_identity = false;

  Division division{};
};

/// Bounds a kernel's values, so that a backend can keep them in a fixed amount of local memory.
inline constexpr std::size_t max_kernel_values = 1024;

/// Bounds the operations in consecutive scalar steps, for the same reason.
inline constexpr std::size_t max_scalar_size = 4096;

struct Kernel {
  Shape space;
  std::vector<Value> values;
  std::vector<Store> stores;
  BufferId scratch = -1;  ///< On a GPU, for the stores that several blocks share.

  bool only_copies() const {
    const auto* load = std::get_if<Load>(&values.front().definition);
    return values.size() == 1 && load != nullptr && stores.size() == 1 && !stores[0].monoid;
  }

  /// Whether the kernel is a copy whose source and destination got the same memory.
  bool is_idle() const { return only_copies() && std::get<Load>(values[0].definition).overwritten; }
};

/// Pointers to the strides of each load, position and store, which are const if the kernel is.
template <class AnyKernel>
auto strides_of(AnyKernel& kernel) {
  std::vector<decltype(&kernel.stores[0].to.layout.strides)> all;
  for (auto& value : kernel.values) {
    if (auto* load = std::get_if<Load>(&value.definition)) {
      all.push_back(&load->from.layout.strides);
    } else if (auto* position = std::get_if<Position>(&value.definition)) {
      all.push_back(&position->layout.strides);
    }
  }
  for (auto& store : kernel.stores) all.push_back(&store.to.layout.strides);
  return all;
}

}  // namespace weir::scheduler
