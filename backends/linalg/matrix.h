// A matrix in the host's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "weir/dtype.h"

namespace weir::backend {

// Strides are in elements, and may have any sign or be zero.
struct Matrix {
  std::byte* data;
  DType dtype;
  std::int64_t row_stride, column_stride;
};

inline Matrix transposed(const Matrix& x) {
  return {x.data, x.dtype, x.column_stride, x.row_stride};
}

// The submatrix that starts at this row and column.
inline Matrix from(Matrix m, std::int64_t row, std::int64_t column) {
  m.data +=
      (row * m.row_stride + column * m.column_stride) * static_cast<std::int64_t>(size_of(m.dtype));
  return m;
}

}  // namespace weir::backend
