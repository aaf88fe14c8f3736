// What a decomposition declares: its results, and the workspace that it needs. The operations, the
// scheduler and both backends all work from this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/graph/primitives.h"

namespace weir::core {

/// The decomposition of one matrix a with m rows and n columns, where k = min(m, n). With full
/// vectors, k' is m, and otherwise it is k. The results in brackets exist only with vectors.
///
///   lu    factors[m, n], rows[m]     L below the diagonal and U from there on; L U = a[rows]
///   qr    r[k', n], (q[m, k'])
///   eigh  values[n], (vectors[n, n]) It reads the lower triangle. The values ascend.
///   svd   s[n], (u[m, k'], vh[n, n]) It needs m >= n. The values descend.
///   eig   values[n], (vectors[n, n]) Both are complex, and the vectors are not normalised.
///
/// Except for lu, all results are NaN if a is not finite or the iteration does not converge.
struct Decomposition {
  /// Its size and offset count real numbers, of which a complex element has two.
  struct Result {
    Shape shape;
    bool is_complex;
    bool is_row_major = false;
    std::int64_t offset = 0;

    std::int64_t size() const { return shape.elements() * (is_complex ? 2 : 1); }
  };

  /// What LAPACK needs, from the least sizes in its documentation and room for blocks of 64
  /// columns.
  struct LapackWorkspace {
    std::int64_t matrices;  ///< Elements for a copy of a, which LAPACK overwrites, and the like.
    std::int64_t work;      ///< Elements.
    std::int64_t reals;
    std::int64_t integers;
  };

  enum class Method : std::uint8_t {
    blocked,  ///< weir's own LU of a real square matrix, of any size.
    small,    ///< weir's own routines in backends/linalg/small, which compute in f64.
    lapack,
  };

  /// `shape` is that of the node's first operand.
  Decomposition(const Library& op, const Shape& shape, std::size_t operands);

  std::vector<Result> results() const;

  /// The size of all the results, which is the length of the node's last axis.
  std::int64_t result_size() const;

  /// It depends on the size of one matrix alone, so that tiling a batch changes no result.
  Method method() const;

  /// The f64 numbers in which a small routine holds the results, then a, and then its temporaries.
  std::int64_t small_workspace() const;

  LapackWorkspace lapack_workspace() const;
  std::size_t lapack_bytes(DType dtype) const;

  /// An estimate of the real multiplications.
  double multiplications() const;

  bool has_vectors() const { return vectors != Library::Vectors::none; }

  /// k' above.
  std::int64_t basis_size() const;

  Library::Routine routine;
  Library::Vectors vectors;
  std::int64_t rows;
  std::int64_t columns;
  bool is_complex;
};

}  // namespace weir::core
