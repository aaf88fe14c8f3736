// The LU factorisation behind lu, solve, inv, slogdet and det. Matrices are the last two axes.
#pragma once

#include "ops/linalg/matrices.h"

namespace weir::ops {

/// The result of elimination with partial pivoting: L U is the matrix with its rows reordered.
struct Factors {
  static Factors of(const Array& a);

  // L has ones on its diagonal. Both are as small as the matrix allows.
  Array lower() const;
  Array upper() const;

  /// Takes the rows of b in the same order.
  Array reordered(const Array& b) const;

  /// Solves a x = b for a square a, where b is a stack of matrices.
  Array solve(const Array& b) const;

  Array both;  ///< L below the diagonal, and U from there on.
  Array rows;  ///< As i64.
};

/// For each row, a power of two near its largest magnitude. The scale is limited so that the row's
/// smallest element does not underflow when divided by it.
Array row_scales(const Array& a);

/// The factors of square matrices whose rows have first been scaled to a like size. Pivots are
/// then not chosen by the units of the equations, and elimination stays far from overflow.
class ScaledLu {
 public:
  explicit ScaledLu(const Array& a);

  /// Solves a x = b, where b is a stack of matrices.
  Array solve(const Array& b) const;

  /// The sign of each determinant, or the phase of a complex one.
  Array sign() const;

  /// The logarithm of the magnitude of each determinant.
  Array log_magnitude() const;

  /// Whether each matrix is singular to working precision: the rounding errors of elimination are
  /// as large as its distance from a singular matrix, so that a solve has no correct digit.
  Array is_singular() const;

 private:
  Array pivots() const;

  Array scales_;  ///< A column of powers of two, by which the rows were divided.
  Factors factors_;
};

/// The sign of each permutation of 0 to n - 1 along the last axis: 1 if it is even, and -1 if odd.
Array permutation_sign(const Array& order, DType dtype);

}  // namespace weir::ops
