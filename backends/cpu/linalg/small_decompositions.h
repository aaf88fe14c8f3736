// Runs the routines of backends/linalg/small on a batch of matrices.
#pragma once

#include <cstddef>
#include <span>

#include "backends/linalg/matrix.h"
#include "core/graph/decomposition.h"

namespace weir::cpu_backend {

/// One matrix of a batch, and where its results go. `imag` is read only if the matrix is complex.
struct BatchItem {
  backend::Matrix real, imag;
  std::byte* results;
};

/// The matrices of a group differ only in their addresses. Each takes one lane of the vectors, so
/// `scratch` must hold the workspace of LibraryCall::lanes matrices.
void decompose_small(const core::Decomposition& decomposition, std::int64_t result_size,
                     std::span<const BatchItem> group, std::byte* scratch);

}  // namespace weir::cpu_backend
