// The entries of a sparse matrix one by one, for the operations that do not go row by row.
#pragma once

#include "solvers/support/control.h"
#include "weir/solvers/sparse.h"

namespace weir::solvers {

/// Checks the types and the sizes of the matrix's arrays, but not their values.
void check_layout(const SparseMatrix& a);

/// The rows of a matrix in CSR form, or the columns of one in CSC form.
inline std::int64_t line_count(const SparseMatrix& a) { return a.shape[a.by_columns ? 1 : 0]; }

/// Each entry's line. Unused entries get the last line.
struct Lines {
  Lines(const Array& starts, std::int64_t entries);

  Array numbers;
  Array is_used;
};

}  // namespace weir::solvers
