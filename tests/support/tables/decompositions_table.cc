// Decompositions, under the names of their rows in tools/operation_tables/decompositions.py.
#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {
namespace {

Array joined(const std::vector<Array>& parts) { return ravel(parts); }

Array lu_parts(const Array& a) {
  const auto [p, l, u] = lu(a);
  return joined({p, l, u});
}

Array qr_parts(const Array& a, QrMode mode) {
  const auto [q, r] = qr(a, mode);
  return joined({q, r});
}

/// The vectors are compared without their phases.
Array eigh_parts(const Array& a, const EighOptions& options) {
  const auto [values, vectors] = eigh(a, options);
  return joined({values, real(vectors * conj(vectors))});
}

Array svd_parts(const Array& a) {
  const auto [u, s, vh] = svd(a, {.full_matrices = false});
  return joined({s, matmul(u, vh), u * conj(u)});
}

/// The projection onto the columns that complete u.
Array left_null_space(const Array& a) {
  const Array rest = svd(a).u[{ellipsis, Slice{a.shape()[-1]}}];
  return matmul(rest, conj(matrix_transpose(rest)));
}

/// Sums over the eigenvalues, which do not depend on their order.
Array eig_parts(const Array& a) {
  const auto [values, vectors] = eig(a);
  return sum(vectors * conj(vectors) * expand_dims(sin(values / 4), -2), -1);
}

Array lstsq_parts(const Array& a, const Array& b) {
  const auto [x, residuals, rank, s] = lstsq(a, b);
  return joined({x, residuals, astype(rank, s.dtype()), s});
}

}  // namespace

std::vector<Operation> decompositions_table() {
  // clang-format off
  return {
      ROW(lu, lu_parts(a)),
      ROW(lu_wide, lu_parts(a)),
      ROW(lu_solve, lu_solve(lu_factor(a + 9 * eye(3, a.dtype())), b)),
      ROW(qr, qr_parts(a, QrMode::reduced)),
      ROW(qr_wide, qr_parts(a, QrMode::reduced)),
      ROW(eigh, eigh_parts(a, {})),
      ROW(eigh_lower, eigh_parts(a, {.symmetrize_input = false})),
      ROW(eigvalsh, eigvalsh(a, {.symmetrize_input = false, .upper = true})),
      ROW(eig, eig_parts(a)),
      ROW(eigvals, sum(sin(eigvals(a) / 4), -1)),
      ROW(svd, svd_parts(a)),
      ROW(svd_wide, svd_parts(a)),
      ROW(svd_full, left_null_space(a)),
      ROW(svdvals, svdvals(a)),
      ROW(matrix_norm_spectral, matrix_norm(a, MatrixNorm::spectral)),
      ROW(matrix_norm_nuclear, matrix_norm(a, MatrixNorm::nuclear, keepdims)),
      ROW(pinv, pinv(a)),
      ROW(matrix_rank, matrix_rank(a)),
      ROW(lstsq, lstsq_parts(a, b)),
      ROW(expm, expm(a)),
      ROW(tridiagonal_solve, tridiagonal_solve(a[0], a[1], a[2], b)),
      ROW(qr_complete, qr_parts(a, QrMode::complete)),
  };
  // clang-format on
}

}  // namespace weir::test
