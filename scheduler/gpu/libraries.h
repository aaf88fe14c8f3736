// Which steps of a plan leave a GPU's generated kernels for a library, and the scratch for that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "scheduler/gpu/gpu.h"

namespace weir::scheduler::gpu {

/// What runs a call that has the whole GPU to itself.
enum class Implementation : std::uint8_t {
  kernel,  ///< Each vector or matrix gets a thread or a block.
  radix_sort,
  cublas,
  cusolver,
  cufft,
  lapack,  ///< On the host.
};

Implementation implementation_of(const MatmulCall& call);
Implementation implementation_of(const LibraryCall& call);
Implementation implementation_of(const FftCall& call);

/// The width of a call, which is `max_elements` if no block of threads can run it.
std::int64_t library_width(const LibraryCall& call);
std::int64_t library_width(const FftCall& call);

/// Whether a node will become a call that no block of threads can run.
bool calls_a_library(const core::Graph& graph, const core::Node& node);

/// A product that does not go to cuBLAS, as a sum over a last axis.
Kernel product_kernel(const MatmulCall& call);

/// The operands and then the result of host code pass through scratch, at these offsets. The last
/// is the end.
std::vector<std::size_t> host_offsets(const HostStep& call);

/// A decomposition that LAPACK does on the host, as host code without its routine.
HostStep as_host_step(const LibraryCall& call);

/// The real numbers of scratch for each line that a kernel transforms: two complex lines of its
/// whole length.
inline std::int64_t fft_workspace(const FftCall& call) {
  return (call.is_real() ? 8 : 4) * call.complex_length();
}

/// Sizes the scratch of all the products, library calls, transforms and host code in a plan, those
/// in loops included. A library that is faster with more workspace gets up to `limit`.
void reserve_library_scratch(Block& main, std::size_t limit);

}  // namespace weir::scheduler::gpu
