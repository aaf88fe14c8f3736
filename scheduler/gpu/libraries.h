// Which steps of a plan leave a GPU's generated kernels for a library, and the memory that they
// take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/gpu/gpu.h"

namespace weir::scheduler::gpu {

/// The width of a call, which is `max_elements` if no block of threads can run it.
std::int64_t library_width(const LibraryCall& call);
std::int64_t library_width(const FftCall& call);

/// Whether a node will become a call that no block of threads can run.
bool calls_a_library(const core::Graph& graph, const core::Node& node);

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

/// Sizes the scratch of a product, a library call, a transform or host code. Other steps are
/// ignored.
void reserve_library_scratch(Block& block, const Step& step, std::size_t limit);

}  // namespace weir::scheduler::gpu
