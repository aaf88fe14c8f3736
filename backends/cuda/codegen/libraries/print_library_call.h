// Generates calls to the functions in device/library.cuh.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backends/cuda/codegen/stage.h"

namespace weir::cuda_backend {

/// Most library functions work in place on their result. This returns the kernel that initialises
/// it.
std::optional<scheduler::Kernel> initial_kernel(const scheduler::LibraryCall& call);

// These return the number of blocks for the grid. Each vector or matrix gets a thread or a block.
std::int64_t print_library_call(Code& code, const scheduler::LibraryCall& call,
                                const Buffers& buffers, ExecutionScope scope);
std::int64_t print_library_call(Code& code, const scheduler::FftCall& call, const Buffers& buffers,
                                ExecutionScope scope);

/// The number of blocks for a grid whose threads share this many jobs in a grid-stride loop.
std::int64_t blocks_for(std::int64_t jobs);

/// The shape of the first operand, with size 1 along the axes that the routine works on.
Shape batch_of(const scheduler::LibraryCall& call);

/// The first result. Those of a decomposition lie along one axis, and LU's starts with its factors.
scheduler::Ref first_result(const scheduler::LibraryCall& call);

// These give the vector or matrix at the coordinates i0, i1 and so on, as an address, a Vector or a
// Matrix. `batch` has size 1 along the axes of that vector or matrix.
std::string batch_element_of(const scheduler::Ref& ref, const Shape& batch, const Buffers& buffers);
std::string vector_of(const scheduler::Ref& ref, int axis, const Shape& batch,
                      const Buffers& buffers);
std::string matrix_of(const scheduler::Ref& ref, const Shape& batch, const Buffers& buffers);

}  // namespace weir::cuda_backend
