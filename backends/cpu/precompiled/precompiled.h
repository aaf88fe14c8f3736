// Finds the loops that are compiled ahead of time, in the best instruction set that is allowed. The
// interpreter runs vectors of the IR with them, and generated code calls them for long functions.
#pragma once

#include <cstddef>

#include "backends/codegen/ir/ir.h"
#include "core/graph/function.h"

namespace weir::cpu_backend {

/// Computes `count` results from the elements of up to three operands. It may go on to the next
/// multiple of `precompiled_lanes`. The results may overwrite an operand of their own size.
using PrecompiledKernel = void (*)(std::byte* out, const std::byte* a, const std::byte* b,
                                   const std::byte* c, std::size_t count);

inline constexpr std::size_t precompiled_lanes = 16;

/// The size of the kernels' vectors. On x86-64 it is 64 with AVX-512, and 32 with AVX2.
int precompiled_vector_bytes();

/// For an operation on vectors whose operands have this type. Conversions are not among them.
PrecompiledKernel operation_kernel(codegen::Op op, DType type);

/// For a scalar function that has no expansion. It is null if the function is not vectorised.
PrecompiledKernel function_kernel(core::Fn fn, DType type);

}  // namespace weir::cpu_backend
