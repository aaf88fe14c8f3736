// How the scratch of a call of cuBLAS, cuSOLVER, cuFFT or the radix sort is laid out. The scheduler
// takes the sizes from here, and the backend the offsets. All offsets are in bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "scheduler/plan.h"

namespace weir::scheduler::gpu {

/// A library's workspace starts at a multiple of this, so the scratch has this much to spare.
inline constexpr std::size_t workspace_alignment = 256;

/// With less workspace than this, cuBLAS may fail.
inline constexpr std::size_t least_blas_workspace = 16 * KiB;

/// How cuBLAS can read or write a batch of matrices where it lies. The distances are in elements.
struct BlasLayout {
  bool transposed;  ///< It is row-major.
  std::int64_t leading;
  std::int64_t stride = 0;  ///< From each matrix to the next.
};

/// Whether an operand's address changes from one step of a loop to the next.
using Moves = std::function<bool(const Ref&)>;

/// A CUDA graph has the addresses of a cuBLAS call built in, and cannot change them while it runs.
/// An operand that moves therefore goes through a copy in the scratch, as does an operand whose
/// type or strides cuBLAS cannot take.
struct BlasMemory {
  BlasMemory(const MatmulCall& call, const Moves& moves);
  BlasMemory(const LibraryCall& solve, const Moves& moves);

  struct Copy {
    std::size_t offset;
    core::Strides strides;
  };

  struct Operand {
    Ref ref;
    Shape shape;
    DType dtype;  ///< The type that cuBLAS sees.
    BlasLayout layout;
    std::optional<Copy> packed;  ///< Set if cuBLAS cannot use the operand where it lies.
  };

  std::vector<Operand> operands;  ///< The result is last.
  std::int64_t batch;

  /// cuBLAS has no strided batch of triangular solves. For many small ones, a kernel writes the
  /// address of each matrix here, first those of all the triangles and then those of the results.
  std::optional<std::size_t> pointers;

  std::size_t workspace = 0;  ///< It takes the rest of the scratch.

 private:
  void add(const Ref& ref, Shape shape, DType dtype, bool moves);
};

/// cuSOLVER works on column-major copies, in which the parts of a complex number are adjacent. Each
/// matrix of the batch has a record, and the workspace follows the last record.
struct SolverMemory {
  explicit SolverMemory(const LibraryCall& call);

  // The offsets in a record, which starts with the matrix.
  std::size_t values = 0;  ///< Eigenvalues, singular values, pivots or reflectors' factors.
  std::size_t left = 0, right = 0;  ///< Singular vectors.
  std::size_t info = 0;             ///< The i32 in which cuSOLVER reports the outcome.
  std::size_t not_finite = 0;       ///< An i32 that is 1 if the matrix is not finite.
  std::size_t record_bytes = 0;

  std::size_t workspace = 0;

  /// NVIDIA states no bound on the workspace, so this is an estimate, which the backend checks.
  std::size_t workspace_bytes = 0;
};

/// cuFFT works on contiguous lines, in which the parts of a complex number are adjacent. The
/// scratch starts with the input, which a complex transform overwrites with its output.
struct FourierMemory {
  explicit FourierMemory(const FftCall& call);

  std::size_t output = 0;
  std::size_t workspace = 0;
  std::size_t workspace_bytes = 0;  ///< The backend checks this against what cuFFT asks for.
};

/// The radix sort splits each row into parts, and gives each part a block of threads. The scratch
/// starts with up to two arrays of keys. The result serves as a second array of positions.
struct SortMemory {
  // These must match device/radix_sort.cuh.
  static constexpr std::int64_t digits = 256;
  static constexpr std::int64_t tile = 2048;

  explicit SortMemory(const LibraryCall& call);

  int passes;  ///< One for each byte of an element.
  DType key, position;
  std::int64_t parts = 0, part_length = 0;

  std::size_t positions = 0;
  std::size_t counts = 0;  ///< For each row and digit, a count for each part and then their total.
  std::size_t bytes = 0;
};

}  // namespace weir::scheduler::gpu
