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

// Whether a long sort or a large factorisation runs instead as a series of kernels on the whole
// grid.

bool is_staged(const scheduler::LibraryCall& call);

/// The comparisons in each round of a bitonic sort: half the row's length, once that is rounded up
/// to a power of two.
std::int64_t sort_pairs(const scheduler::LibraryCall& call);

/// The kernel's arguments are the length of the runs being merged and the distance within a pair.
std::int64_t print_sort_stage(Code& code, const scheduler::LibraryCall& call,
                              const Buffers& buffers);

// These two kernels take the index of the column as their argument.
std::int64_t print_column(Code& code, const scheduler::LibraryCall& call, const Buffers& buffers);
std::int64_t print_elimination(Code& code, const scheduler::LibraryCall& call,
                               const Buffers& buffers);

}  // namespace weir::cuda_backend
