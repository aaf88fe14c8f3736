// A call of one of NVIDIA's libraries, as a node of a program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "backends/cuda/codegen/code.h"
#include "scheduler/gpu/library_memory.h"

namespace weir::cuda_backend {

/// Products C = A B, or in-place solves on C with the lower triangle of A. The operands are A, B
/// if there is one, and C.
struct BlasCall {
  enum class Kind : std::uint8_t { product, solve, unit_solve };

  Kind kind;
  DType dtype;  ///< The type of A and B. If that has 16 bits, C is f32.
  std::int64_t rows, columns, depth, batch;
  std::vector<scheduler::gpu::BlasLayout> layouts;  ///< One for each operand.

  /// Each operand of a solve is an array on the device, with the address of each of its matrices.
  bool has_pointers = false;
};

/// A routine of cuSOLVER, on each of a batch of dense column-major matrices.
struct SolverCall {
  enum class Routine : std::uint8_t { potrf, getrf, geqrf, orgqr, syevd, gesvd };

  /// The operands, which gpu::SolverMemory describes.
  enum Operand : std::uint8_t { matrix, values, left, right, info };

  Routine routine;
  DType dtype;  ///< The type of a real number, or of a part of a complex one.
  bool is_complex;
  std::int64_t rows, columns;
  std::int64_t basis;  ///< The number of orthogonal columns to compute, which may be 0.
  std::int64_t batch;
  std::size_t record_bytes;  ///< The distance from each operand to that of the next matrix.
};

/// Unscaled transforms of contiguous lines. The operands are the input and the output.
struct FourierCall {
  core::Fft::Kind kind;
  DType dtype;          ///< The type of a real number, or of a part of a complex one.
  std::int64_t length;  ///< For a real transform, the length of the real line.
  std::int64_t lines;
};

/// None of its addresses moves while a loop runs.
struct LibraryNode {
  using Call = std::variant<BlasCall, SolverCall, FourierCall>;

  Call call;
  std::vector<HostAddress> operands;
  HostAddress workspace;
  std::size_t workspace_bytes;  ///< What is left once the workspace has been aligned.
};

}  // namespace weir::cuda_backend
