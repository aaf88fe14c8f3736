#include "core/graph/decomposition.h"

#include <algorithm>

namespace weir::core {

using Routine = Library::Routine;

Decomposition::Decomposition(const Library& op, const Shape& shape, std::size_t operands)
    : routine(op.routine),
      vectors(op.vectors),
      rows(shape[-2]),
      columns(shape[-1]),
      is_complex(operands == 2) {}

std::int64_t Decomposition::basis_size() const {
  return vectors == Library::Vectors::full ? rows : std::min(rows, columns);
}

std::vector<Decomposition::Result> Decomposition::results() const {
  const Result basis{{rows, basis_size()}, is_complex};
  const Result square{{columns, columns}, is_complex};
  std::vector<Result> all;
  switch (routine) {
    case Routine::lu: all = {{{rows, columns}, is_complex, true}, {{rows}, false}}; break;
    case Routine::qr: all = {{{basis_size(), columns}, is_complex}, basis}; break;
    case Routine::eigh: all = {{{columns}, false}, square}; break;
    case Routine::svd: all = {{{columns}, false}, basis, square}; break;
    default: all = {{{columns}, true}, {square.shape, true}};
  }
  if (routine != Routine::lu && !has_vectors()) all.erase(all.begin() + 1, all.end());
  for (std::size_t r = 1; r < all.size(); ++r)
    all[r].offset = all[r - 1].offset + all[r - 1].size();
  return all;
}

std::int64_t Decomposition::result_size() const {
  const Result last = results().back();
  return last.offset + last.size();
}

Decomposition::Method Decomposition::method() const {
  if (routine == Routine::lu && rows == columns && !is_complex) return Method::blocked;
  // Beyond these sizes, LAPACK is much faster on a single matrix.
  const std::int64_t longest = routine == Routine::eigh || routine == Routine::qr ? 64 : 32;
  const bool is_small =
      std::min(rows, columns) <= longest && rows * std::max(columns, basis_size()) <= 64 * 64;
  return is_small ? Method::small : Method::lapack;
}

std::int64_t Decomposition::small_workspace() const {
  const std::int64_t schur = routine == Routine::eig ? 6 * columns * columns : 0;
  return result_size() + rows * columns * (is_complex ? 2 : 1) + schur + 5 * columns;
}

Decomposition::LapackWorkspace Decomposition::lapack_workspace() const {
  const std::int64_t m = rows, n = columns;
  const std::int64_t square = has_vectors() ? n * n : 0;
  constexpr std::int64_t block = 64, block_reflector = (block + 1) * block;
  const std::int64_t blocks = block * std::max(n, basis_size()) + block_reflector;
  switch (routine) {
    case Routine::lu: return {m * n, 0, 0, n};
    case Routine::qr: return {(has_vectors() && m >= n ? 0 : m * n) + n, blocks, 0, 0};
    case Routine::eigh:
      if (is_complex)
        return {n * n - square, square + 2 * n + blocks, 2 * square + 5 * n + 1, 5 * n + 3};
      return {n * n - square, 2 * square + 6 * n + blocks, 0, 5 * n + 3};
    case Routine::svd: {
      // A matrix that is much taller than wide is first reduced to a square one.
      const std::int64_t work = m + 10 * n + blocks + block * std::min(m, 2 * n);
      if (!is_complex) return {m * n, 4 * square + work, 0, 8 * n};
      const std::int64_t reals = has_vectors() ? std::max(5 * square, 2 * m * n + 2 * square) : 0;
      return {m * n, square + work, reals + 7 * n, 8 * n};
    }
    default: return {n * n + (is_complex ? 0 : square), 3 * blocks, 2 * n, 0};
  }
}

std::size_t Decomposition::lapack_bytes(DType dtype) const {
  const LapackWorkspace space = lapack_workspace();
  const std::int64_t reals = (space.matrices + space.work) * (is_complex ? 2 : 1) + space.reals;
  return reals * size_of(dtype) + space.integers * sizeof(std::int32_t);
}

double Decomposition::multiplications() const {
  const auto k = static_cast<double>(std::min(rows, columns));
  const double cube = static_cast<double>(rows) * static_cast<double>(columns) * k;
  const double iterations = routine == Routine::eig ? 12 : routine == Routine::svd ? 6 : 4;
  const double factor = routine == Routine::lu ? 0.4 : routine == Routine::qr ? 1 : iterations;
  return cube * factor * (has_vectors() ? 2 : 1) * (is_complex ? 4 : 1);
}

}  // namespace weir::core
