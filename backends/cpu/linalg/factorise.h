// Factorisations and triangular solves, on one thread and in memory that the caller provides.
//
// Each algorithm splits its matrix in half recursively until the pieces are small, so nearly all of
// the work is matrix products. `out` is f32 or f64, and overlaps no other argument. The operands
// may have narrower types. For more than LibraryCall::unblocked rows, `scratch` must hold at least
// 64 x 64 elements.
#pragma once

#include "backends/cpu/linalg/gemm.h"

namespace weir::cpu_backend {

// These implement the routines of core::Library.
void cholesky(std::int64_t n, Matrix a, Matrix out, std::span<std::byte> scratch);
void lu(std::int64_t n, Matrix a, std::byte* results, std::span<std::byte> scratch);
void solve_lower(std::int64_t n, std::int64_t columns, Matrix a, Matrix b, Matrix out,
                 bool unit_diagonal, std::span<std::byte> scratch);

}  // namespace weir::cpu_backend
