// Splits a kernel into stages. A kernel's stores may need different mappings of points to threads.
// Each mapping becomes a stage, which iterates over the points and computes only the values that
// its own stores need.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/codegen/code.h"

namespace weir::cuda_backend {

/// How the points of a kernel map to the elements that a store writes.
enum class Writing : std::uint8_t {
  own,        ///< Each point writes a different element.
  reduced,    ///< The points along some axes are combined first.
  scattered,  ///< Indices may send several points to one element, which combines them.
  ordered,    ///< Several points may write one element, and the last write wins.
};

/// Whether threads that know nothing of each other may want to write the same element.
inline bool collides(Writing writing) { return writing >= Writing::scattered; }

struct Stage {
  /// The kernel, with axes merged wherever the strides allow, and the densest axis last.
  scheduler::Kernel kernel;
  std::vector<Writing> writings;  ///< One for each store.
  std::uint32_t reduced_axes = 0;

  /// If more than 1, each reduced store writes this many whole arrays of partial results.
  std::int64_t parts = 1;

  Address scratch{};  ///< What the Division of a store refers to.

  /// If the stage's only store goes to a hash table, an expression for the chunk's first point.
  std::optional<std::string> chunk{};

  bool has(Writing writing) const;
  bool has_collisions() const { return has(Writing::scattered) || has(Writing::ordered); }
};

/// The stages are ordered so that only the last overwrites memory that the kernel loads from.
std::vector<Stage> stages_of(const scheduler::Kernel& kernel);

/// If several blocks share each result of a stage, makes it write partial results to its scratch,
/// and returns the stage that combines them.
std::optional<Stage> split_into_parts(Stage& stage, Buffers& buffers);

/// The stages that combine the tables into which the blocks of a stage have scattered.
std::vector<Stage> joins_of_tables(const Stage& stage, std::int64_t blocks, Buffers& buffers);

/// The names in device code of a store's hash table, which device/scatter.cuh describes.
struct HashTable {
  HashTable(const scheduler::Store& store, const Address& scratch);

  int bits;
  std::string rule, slots, records;
};

/// The threads that run a piece of code together. On the grid, the code finds the index of its
/// block in `block`, and their number in `blocks`.
enum class ExecutionScope : std::uint8_t { thread, block, grid };

Geometry print_stage(Code& code, const Stage& stage, const Buffers& buffers, ExecutionScope scope);

}  // namespace weir::cuda_backend
