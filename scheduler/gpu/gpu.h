// How a plan's steps map onto a GPU's threads, and the memory that this takes.
//
// A step's *width* is the most points that a kernel in it has. A narrow step runs on one thread and
// a medium one on one thread block, together with any loops in it, so consecutive such steps become
// a single kernel. Only wide steps are kernels of their own. The workers of a loop are blocks or
// threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/cost/target.h"
#include "scheduler/plan.h"

namespace weir::scheduler::gpu {

inline constexpr int block_threads = 256;  // Must match the device code.
inline constexpr std::int64_t thread_width = 32;
inline constexpr std::int64_t block_width = 4096;

/// The widest tile that a loop gives to a single block.
inline constexpr std::int64_t widest_tile = 64 * block_width;

/// A product of widths, which saturates at `max_elements`.
std::int64_t product(std::int64_t a, std::int64_t b);

/// a / b, rounded up.
inline std::int64_t ceiling(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::int64_t width(const Step& step);
std::int64_t width(const LoopStep& loop);  ///< The width of one tile.

/// Whether a kernel only uploads elements, which the host has to drive.
bool is_upload(const Kernel& kernel);

/// Whether a graph has an upload, host code or a product for cuBLAS, which no block of threads can
/// run.
bool needs_the_grid(const core::Graph& graph);

/// Whether a loop is one kernel, in which each worker takes whole tiles.
bool spreads(const LoopStep& loop);

/// For a loop that does not spread: whether its tiles can run side by side, with each kernel of the
/// body launched for all of them at once. That pays for tiles that hold loops, such as chains.
bool may_run_side_by_side(const LoopStep& loop);

/// How many of them are worth it.
std::int64_t tiles_side_by_side(const LoopStep& loop);

std::size_t arena_bytes(const LoopStep& loop);

/// Whether a tile's temporaries fit its thread's registers or its block's shared memory.
bool fits_on_chip(const LoopStep& loop);

/// One worker's part of the scratch of a loop that spreads: its arena, unless that is on the chip,
/// and an accumulator of its own for each partial result. Those are combined at the end.
struct WorkerMemory {
  explicit WorkerMemory(const LoopStep& loop);

  std::vector<std::optional<std::size_t>> accumulators;  ///< Where each result's first element is.
  std::size_t bytes = 0;
};

}  // namespace weir::scheduler::gpu
