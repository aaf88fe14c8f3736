// Forward substitution with a small triangle, which is where a blocked solve ends.
#pragma once

#include <cstdint>

#include "backends/cpu/linalg/gemm.h"

namespace weir::cpu_backend {

/// Overwrites x[n, columns] with inverse(L) x, where L is the lower triangle of a. Both have the
/// same type, the rows of a are contiguous, and n is at most LibraryCall::unblocked.
void substitute(std::int64_t n, std::int64_t columns, Matrix a, Matrix x, bool unit_diagonal);

}  // namespace weir::cpu_backend
