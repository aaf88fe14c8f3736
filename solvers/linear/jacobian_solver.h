// The linear systems inside the nonlinear solvers, which are dense or iterative as the user chose.
#pragma once

#include "solvers/linear/krylov.h"

namespace weir::solvers {

/// The matrix of a linear function of arrays like this, transposed: row j is the image of element
/// j.
Array images_of_basis(const LinearMap& apply, const Array& like);

/// Factorises the matrix of `apply`, and returns the product with its inverse. That has no
/// derivative in the matrix. A singular matrix gives huge, infinite or NaN results.
LinearMap dense_inverse(const LinearMap& apply, const Array& like);

struct JacobianSolver {
  LinearMethod method;
  MakePreconditioner preconditioner;

  /// For an iterative method. Its `method` is the one that is chosen automatically.
  KrylovSettings settings;

  /// If this is set, a dense solve fails unless its relative residual is within it.
  std::optional<double> dense_rtol{};

  bool is_dense(const Array& like) const;

  /// The solver for a matrix that belongs to the point x.
  LinearSolver for_matrix(const LinearMap& apply, const Array& x,
                          const Array& atol = literal(0)) const;
};

}  // namespace weir::solvers
