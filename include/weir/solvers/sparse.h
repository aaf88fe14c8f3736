// Sparse matrices in compressed form, and their products with dense arrays.
#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <utility>

#include "weir/array.h"
#include "weir/creation.h"

namespace weir {

/// A matrix in compressed sparse row (CSR) or column (CSC) form. It is a struct of arrays, so it
/// can be passed to jit and grad. Make one with sparse(), csr(), csc() or borrow_sparse().
struct SparseMatrix {
  /// Row i has the entries from starts[i] up to starts[i + 1]. Any entries after the last row's are
  /// unused.
  Array starts;
  Array indices;  ///< Each entry's column.
  Array values;
  Shape shape;
  bool by_columns = false;  ///< If this is set, rows and columns exchange their parts above.

  /// matmul(*this, x), so that a solver can take the matrix in place of a function.
  [[nodiscard]] Array operator()(const Operand& x) const;
};

/// The places of a matrix's entries, sorted once so that it can be assembled from many sets of
/// values.
class SparsePattern {
 public:
  /// `rows` and `columns` are broadcast together. Their entries may be in any order, and may
  /// repeat. An index that is negative or too large throws IndexError.
  SparsePattern(const Operand& rows, const Operand& columns, const Shape& shape);

  /// The matrix with these values, which are broadcast like the indices. Values in the same place
  /// are added.
  [[nodiscard]] SparseMatrix assemble(const Operand& values) const;

  auto fields() { return std::tie(starts_, indices_, slots_, shape_); }

 private:
  Array starts_, indices_;
  Array slots_;  // The entry of the matrix that each given value is added to.
  Shape shape_;
};

/// SparsePattern(rows, columns, shape).assemble(values)
[[nodiscard]] SparseMatrix sparse(const Operand& rows, const Operand& columns,
                                  const Operand& values, const Shape& shape);

/// Checks the three vectors of a matrix in CSR or CSC form, and makes a matrix that shares them.
/// The indices count from 0. Within a row or column they may be in any order, and may repeat.
[[nodiscard]] SparseMatrix csr(const Operand& row_starts, const Operand& columns,
                               const Operand& values, const Shape& shape);
[[nodiscard]] SparseMatrix csc(const Operand& column_starts, const Operand& rows,
                               const Operand& values, const Shape& shape);

/// Reads an Eigen::SparseMatrix, or a Map of one, in place. Its memory must outlive the result.
template <class Matrix>
[[nodiscard]] SparseMatrix borrow_sparse(const Matrix& matrix, Site site = Site::here()) {
  if (!matrix.isCompressed())
    throw ValueError("borrow_sparse: the matrix has gaps. Call its makeCompressed() first.", site);
  const auto vector = [&](const auto* data, auto size) {
    return borrow(std::span(data, static_cast<std::size_t>(size)), site);
  };
  return (Matrix::IsRowMajor ? csr : csc)(
      {vector(matrix.outerIndexPtr(), matrix.outerSize() + 1), site},
      vector(matrix.innerIndexPtr(), matrix.nonZeros()),
      vector(matrix.valuePtr(), matrix.nonZeros()), {matrix.rows(), matrix.cols()});
}

template <class Matrix>
void borrow_sparse(const Matrix&& temporary) = delete;

/// The product with a vector or a dense matrix, on either side.
[[nodiscard]] Array matmul(const SparseMatrix& a, const Operand& x);
[[nodiscard]] Array matmul(const Operand& x, const SparseMatrix& a);

/// The transpose, which shares the matrix's arrays.
[[nodiscard]] SparseMatrix transpose(SparseMatrix a);

/// The main diagonal, as a dense vector.
[[nodiscard]] Array diagonal(const SparseMatrix& a, Site site = Site::here());

[[nodiscard]] Array to_dense(const SparseMatrix& a, Site site = Site::here());

}  // namespace weir
