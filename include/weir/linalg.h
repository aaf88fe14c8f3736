// Linear algebra. The last two axes hold the matrices, and the other axes are broadcast. f16 and
// bf16 are computed in f32. Integers give f64, except in matmul and in non-negative matrix powers.
#pragma once

#include <cstdint>
#include <utility>

#include "weir/array.h"

namespace weir {

/// NumPy's matmul: a vector is a row on the left and a column on the right.
[[nodiscard]] Array matmul(const Operand& a, const Operand& b);

struct CholeskyOptions {
  bool upper = false;  ///< Gives the conjugate transpose of the lower factor.
};

/// The lower triangular L for which L L' is the symmetric or Hermitian part of a. If that matrix is
/// not positive definite, the triangle is filled with NaN, so that a sampler can reject the point.
[[nodiscard]] Array cholesky(const Operand& a, const CholeskyOptions& options = {});

struct TriangleOptions {
  bool lower = false;          ///< Which triangle of the matrix to read. The other is ignored.
  bool transpose = false;      ///< Solves with the transpose of that triangle.
  bool unit_diagonal = false;  ///< Assumes that the diagonal is all ones.
};

// These solve a x = b for x. b is a vector if it has one axis, and otherwise a batch of matrices. A
// singular matrix gives infinities or NaN. solve() also gives them if rounding errors would leave
// no correct digit.
[[nodiscard]] Array solve_triangular(const Operand& a, const Operand& b,
                                     const TriangleOptions& options = {});
[[nodiscard]] Array solve(const Operand& a, const Operand& b);

/// Solves a x = b, where `factor` is cholesky(a, options).
[[nodiscard]] Array cho_solve(const Operand& factor, const Operand& b,
                              const CholeskyOptions& options = {});

/// Solves a tridiagonal system, with partial pivoting. Row i of the matrix holds lower[i],
/// diagonal[i] and upper[i], so the first of `lower` and the last of `upper` are ignored. b is a
/// batch of vectors, or of matrices if it has more axes than `diagonal`.
[[nodiscard]] Array tridiagonal_solve(const Operand& lower, const Operand& diagonal,
                                      const Operand& upper, const Operand& b);

/// The matrix exponential. It is NaN if the matrix is not finite.
[[nodiscard]] Array expm(const Operand& a);

/// The inverse. To apply it, solve() is faster and more accurate.
[[nodiscard]] Array inv(const Operand& a);

/// a to the power n, by repeated squaring. A negative n gives a power of the inverse.
[[nodiscard]] Array matrix_power(const Operand& a, std::int64_t n);

/// The determinant's sign, and the logarithm of its magnitude: 0 and -inf for a matrix that is
/// singular to working precision.
[[nodiscard]] std::pair<Array, Array> slogdet(const Operand& a);

/// The determinant. It has derivatives of every order, at real singular matrices too.
[[nodiscard]] Array det(const Operand& a);

}  // namespace weir
