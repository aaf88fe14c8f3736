// How the blocks of a grid divide a reduction, a scatter or a cumulative sum among themselves, and
// the scratch that this takes. Their partial results are always combined in a fixed order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "scheduler/plan.h"

namespace weir::scheduler::gpu {

/// How a store that combines points uses the axes of its kernel.
struct Reduction {
  Reduction(const Shape& space, const Store& store);

  std::uint32_t axes = 0;  ///< Those that are reduced, as a bit set.
  std::int64_t kept = 1;
  std::int64_t reduced = 1;
};

/// Whether a kernel has so few values that memory, and not arithmetic, limits its speed.
inline bool is_light(const Kernel& kernel) { return kernel.values.size() <= 64; }

/// The blocks that a kernel's points are worth: two for each multiprocessor if every thread then
/// has some work, and up to as many as the card runs at once.
std::int64_t wanted_blocks(const Kernel& kernel);

/// The axis along which the most loads and stores are dense, or -1 if the kernel has one point.
int densest_axis(const Kernel& kernel);

/// Sets the Division of each store that reduces. Returns the bytes of scratch.
std::size_t divide_reductions(Kernel& kernel);

/// Whether each line of a cumulative sum gets a thread, and not a block.
bool sums_a_line_per_thread(const CumsumCall& call);

/// Divides the kernels and cumulative sums of a block, but not those of its loops, and gives them
/// their scratch. Scatters take up to about `limit` bytes, and run on one block if that is too
/// little.
void divide(Block& block, const Signature& signature, std::size_t limit);

/// Undoes divide() throughout a block that a single block of threads will run.
void undivide(Block& block);

}  // namespace weir::scheduler::gpu
