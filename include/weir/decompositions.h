// Matrix decompositions, and what follows from them. The last two axes hold the matrices, which may
// be complex. Several results unpack with structured bindings, as in `auto [q, r] = qr(a)`.
//
// All results for a matrix are NaN if it is not finite, or if an iteration does not converge. Large
// matrices go to LAPACK, which is loaded when one first does.
#pragma once

#include <cstdint>
#include <optional>

#include "weir/array.h"

namespace weir {

/// a = p l u, where p is a permutation matrix and l has ones on its diagonal.
struct Lu {
  Array p, l, u;
};
[[nodiscard]] Lu lu(const Operand& a);

/// The same factors in a compact form, for solving with one matrix many times.
struct LuFactors {
  Array lu;    ///< l below the diagonal, and u from there on.
  Array rows;  ///< l u = a[rows]
};
[[nodiscard]] LuFactors lu_factor(const Operand& a);
[[nodiscard]] Array lu_solve(const LuFactors& factors, const Operand& b);

enum class QrMode : std::uint8_t {
  reduced,   ///< q has as many columns as the shorter side of a.
  complete,  ///< q is square.
};

/// a = q r, where the columns of q are orthonormal and r is upper triangular. The signs are
/// LAPACK's.
struct Qr {
  Array q, r;
};
[[nodiscard]] Qr qr(const Operand& a, QrMode mode = QrMode::reduced);

/// Column k of `eigenvectors` belongs to eigenvalue k, and has length 1. In a complex vector, the
/// element of the largest magnitude is real and positive.
struct Eigensystem {
  Array eigenvalues, eigenvectors;
};

struct EighOptions {
  /// Uses the symmetric or Hermitian part of the matrix. Otherwise only one triangle is read.
  bool symmetrize_input = true;
  bool upper = false;  ///< Which triangle that is.
};

// For symmetric and Hermitian matrices. The eigenvalues are real, and ascend.
[[nodiscard]] Eigensystem eigh(const Operand& a, const EighOptions& options = {});
[[nodiscard]] Array eigvalsh(const Operand& a, const EighOptions& options = {});

// For any square matrix. The results are always complex, and in no particular order.
[[nodiscard]] Eigensystem eig(const Operand& a);
[[nodiscard]] Array eigvals(const Operand& a);

struct SvdOptions {
  bool full_matrices = true;  ///< Completes u and vh to square matrices.
};

/// a = u diag(s) vh, where the singular values s descend.
struct Svd {
  Array u, s, vh;
};
[[nodiscard]] Svd svd(const Operand& a, const SvdOptions& options = {});
[[nodiscard]] Array svdvals(const Operand& a);

/// A singular value counts as zero if it is at most atol + rtol times the largest one.
struct RankOptions {
  /// By default the type's precision times the longer side of the matrix, or 0 if atol is given.
  std::optional<double> rtol{};
  double atol = 0;
};

/// The pseudo-inverse. Its derivative is that among the matrices of the same rank.
[[nodiscard]] Array pinv(const Operand& a, const RankOptions& options = {});

/// The rank, as i64. Throws CheckError if a matrix is not finite.
[[nodiscard]] Array matrix_rank(const Operand& a, const RankOptions& options = {});

struct LeastSquares {
  Array x;          ///< Of the x that minimise |a x - b|, the one of the least norm.
  Array residuals;  ///< |a x - b|^2 for each column of b, whatever the shape and the rank of a.
  Array rank;       ///< As i64. It is -1 if the matrix is not finite.
  Array s;          ///< The singular values of a.
};

/// b is a vector if it has one axis, and otherwise a batch of matrices.
[[nodiscard]] LeastSquares lstsq(const Operand& a, const Operand& b,
                                 const RankOptions& options = {});

}  // namespace weir
