// Norms of vectors and matrices. They are summed in f64, and integers give f64.
#pragma once

#include <cstdint>

#include "weir/array.h"
#include "weir/reduce.h"

namespace weir {

struct VectorNormOptions {
  /// The order of the norm. +inf and -inf give the largest and smallest magnitude, and 0 counts the
  /// nonzero elements.
  double ord = 2;
  bool keepdims = false;
};

/// The norm over the given axes, or by default over all elements. For orders above 1, its
/// derivative at zero is zero.
[[nodiscard]] Array vector_norm(const Operand& x, const Axes& axes = {},
                                const VectorNormOptions& options = {});

/// The kinds of matrix norm, each with NumPy's `ord` for it. The sums are of absolute values.
enum class MatrixNorm : std::uint8_t {
  frobenius,           ///< "fro"
  max_column_sum,      ///< 1
  min_column_sum,      ///< -1
  max_row_sum,         ///< inf
  min_row_sum,         ///< -inf
  spectral,            ///< 2, the largest singular value
  min_singular_value,  ///< -2
  nuclear,             ///< "nuc", the sum of the singular values
};

/// The norm of each matrix in the last two axes.
[[nodiscard]] Array matrix_norm(const Operand& x, MatrixNorm kind = MatrixNorm::frobenius,
                                KeepDims keep = KeepDims::no);

/// The Euclidean norm along some axes, which is NumPy's linalg.norm without an `ord`.
[[nodiscard]] Array norm(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);

}  // namespace weir
