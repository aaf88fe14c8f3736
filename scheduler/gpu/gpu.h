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

#include "scheduler/plan.h"

namespace weir::scheduler::gpu {

inline constexpr std::int64_t thread_width = 32;
inline constexpr std::int64_t block_width = 4096;

std::int64_t width(const Step& step);
std::int64_t width(const LoopStep& loop);  ///< The width of one tile.

/// Whether a kernel only uploads elements, which the host has to drive.
bool is_upload(const Kernel& kernel);

/// Whether a graph has an upload, host code or a product for cuBLAS, which no block of threads can
/// run.
bool needs_the_grid(const core::Graph& graph);

/// Whether a loop is one kernel, in which each worker takes whole tiles.
bool spreads(const LoopStep& loop);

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

/// How a store that combines points uses the axes of its kernel.
struct Reduction {
  Reduction(const Shape& space, const Store& store);

  std::uint32_t axes = 0;  ///< Those that are reduced, as a bit set.
  std::int64_t kept = 1;
  std::int64_t reduced = 1;

  /// With few results and many points, several blocks each give a part, and a second kernel joins
  /// those.
  std::int64_t parts() const;
  std::size_t scratch_bytes() const;
};

/// Whether the first element is known to be at a multiple of 16 bytes.
bool is_aligned(const Block& block, const Ref& ref);

/// The same for each window of a loop in the block.
bool is_aligned(const Block& block, const LoopStep& loop, const LoopStep::Binding& binding);

/// How cuBLAS can read or write a matrix where it lies.
struct BlasLayout {
  bool transposed;  ///< It is row-major.
  std::int64_t leading;
};

/// The scratch of a call of cuBLAS. It is all in the arena, and holds the operands' addresses, so
/// that a graph serves any arguments. cuBLAS cannot inspect those addresses, and may take them to
/// be multiples of 16 bytes, so it gets a copy of an operand with a matrix that starts elsewhere.
struct BlasMemory {
  /// Its matrices are row-major, and each is padded to a multiple of 16 bytes.
  struct Copy {
    std::size_t offset;
    core::Strides strides;
  };

  struct Operand {
    Ref ref;
    Shape shape;
    BlasLayout layout;
    std::optional<Copy> packed;  ///< Set if cuBLAS cannot use the operand where it lies.
  };

  std::vector<Operand> operands;  ///< The result is last.
  std::int64_t batch = 0;
  std::size_t addresses = 0;
  std::size_t workspace = 0;  ///< It takes the rest of the scratch.
};

/// Returns nothing for a call that is faster as one of weir's own kernels.
std::optional<BlasMemory> blas_memory(const Block& block, const MatmulCall& call);
std::optional<BlasMemory> blas_memory(const Block& block, const LibraryCall& call);

/// A product that does not go to cuBLAS, as a sum over a last axis.
Kernel product_kernel(const MatmulCall& call);

/// The operands and then the result of host code pass through scratch, at these offsets. The last
/// is the end.
std::vector<std::size_t> host_offsets(const HostStep& call);

/// A decomposition that LAPACK does on the host, as host code without its routine.
HostStep as_host_step(const LibraryCall& call);

/// The real numbers of scratch for each line of a transform: two complex lines of its whole length.
inline std::int64_t fft_workspace(const FftCall& call) {
  return (call.is_real() ? 8 : 4) * call.complex_length();
}

/// Gives the steps of a block, but not those of its loops, the scratch that they need on a GPU.
void reserve_scratch(Block& block, const Signature& signature, std::size_t limit);

}  // namespace weir::scheduler::gpu
