// The decompositions of large matrices, by the system's LAPACK.
#pragma once

#include <cstddef>

#include "backends/linalg/matrix.h"
#include "core/graph/decomposition.h"

namespace weir::backend {

/// Loads LAPACK unless it is loaded already. Throws a DeviceError if it cannot be found.
void load_lapack();

/// Decomposes one matrix, after load_lapack(). `imag` is read only if the matrix is complex, and
/// `scratch` holds decomposition.lapack_bytes().
void decompose_with_lapack(const core::Decomposition& decomposition, const Matrix& real,
                           const Matrix& imag, std::byte* results, std::byte* scratch);

}  // namespace weir::backend
