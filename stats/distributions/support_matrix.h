// The four supports of covariance matrices, correlation matrices and their Cholesky factors.
//
// The free numbers fill the lower triangle of a matrix row by row, without the diagonal for a
// correlation matrix. They are mapped to a Cholesky factor, and from that to the matrix.
#pragma once

#include "stats/distributions/distribution_sited.h"
#include "weir/stats/support.h"

namespace weir::stats {

struct MatrixSet {
  bool is_correlation;
  bool is_factor;  ///< Whether the values are the Cholesky factors.

  /// The set that a support stands for, if it is one of the four.
  static std::optional<MatrixSet> of(const Support& support);

  // These implement the functions of Support, for floats whose shape has been checked.
  sited::Sited contains(sited::In x) const;
  std::int64_t free_count(std::int64_t rows) const;
  Placement place(sited::In free) const;
  sited::Sited unconstrain(sited::In x) const;
  std::string describe() const;

  /// The Cholesky factor of each value, or the identity matrix where `inside` does not hold. The
  /// replacement keeps NaNs out of the derivatives of the linear algebra.
  sited::Sited factor_of(sited::In x, sited::In inside) const;

  /// The value that has this Cholesky factor.
  sited::Sited value_of(sited::In factor) const;

  /// log |det d matrix / d factor| for each matrix, from the logarithm of its factor's diagonal.
  sited::Sited log_product_jacobian(sited::In log_diagonal) const;
};

namespace sited {

/// The identity matrix of the size and type of the matrices in x.
inline Sited identity_like(In x) { return {eye(x.shape()[-1], x.array.dtype(), x.site), x.site}; }

/// 0, 1, 2 and so on, for the last axis of x and in its type.
inline Sited positions_along(In x) {
  return {arange({x.shape()[-1], x.site}, x.array.dtype()), x.site};
}

inline Sited cholesky_of(In x) { return {cholesky(x), x.site}; }

}  // namespace sited
}  // namespace weir::stats
