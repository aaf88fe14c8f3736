// The supports of distributions, and smooth maps onto them from unconstrained numbers. Arguments
// named `free` hold such unconstrained numbers.
#pragma once

#include <cstdint>
#include <string>

#include "weir/array.h"

namespace weir::stats {

/// The result of Support::constrain().
struct Constrained {
  Array value;
  Array log_jacobian;  ///< log |det d value / d free|, summed over everything: a scalar.
};

/// The result of Support::place(): a value, and its distances from the support's bounds. Far in a
/// tail the value rounds onto a bound, but the logarithms of the distances stay accurate.
struct Placement {
  Array value;
  Array log_jacobian;  ///< As in Constrained.

  // The bounds of each element, and log(value - low) and log(high - value). On a side without a
  // bound, both arrays have no value. The bounds of a simplex are 0 and 1.
  Array low{}, high{};
  Array log_above_low{}, log_below_high{};

  // For a support of symmetric matrices, their Cholesky factors. For those supports and the
  // supports of factors, the logarithms of the factors' diagonals. Otherwise they have no value.
  Array factor{}, log_diagonal{};

  // log(value - bound) and log(bound - value), which stay accurate near `bound` if it is the
  // support's own bound.
  [[nodiscard]] Array log_above(const Operand& bound) const;
  [[nodiscard]] Array log_below(const Operand& bound) const;
};

/// A set of numbers, of vectors along the last axis, or of matrices in the last two axes. Bounds
/// may be traced, and may be arrays that broadcast to the values. An infinite element of a bound
/// leaves that side open.
class Support {
 public:
  /// The same as real().
  Support() = default;

  // All numbers, and those on one side of a bound.
  static Support real();
  static Support positive();
  static Support greater_than(const Operand& low);
  static Support less_than(const Operand& high);

  /// Throws a ValueError if both bounds are untraced scalars and low is not below high.
  static Support interval(const Operand& low, const Operand& high);

  /// The integers from low to high, both included. No map from unconstrained numbers exists for
  /// them.
  static Support integers(const Operand& low, const Operand& high);

  /// All vectors.
  static Support real_vector();

  /// Increasing vectors. `low` has one bound for each vector, and so has no axis for the elements.
  static Support ordered();
  static Support ordered(const Operand& low);

  /// Vectors of non-negative numbers that sum to 1.
  static Support simplex();

  /// Vectors of non-negative integers, which sum to `total` if that is given. They are discrete.
  static Support counts();
  static Support counts(const Operand& total);

  /// All matrices.
  static Support real_matrix();

  // Symmetric positive definite matrices, and their Cholesky factors, which are lower triangular
  // with a positive diagonal. A matrix with n rows has a vector of n (n + 1) / 2 free numbers.
  static Support covariance();
  static Support covariance_cholesky();

  // The same for the matrices whose diagonal is 1, which have n (n - 1) / 2 free numbers.
  static Support correlation();
  static Support correlation_cholesky();

  /// One boolean for each number, vector or matrix. Finite bounds and ties count as inside.
  [[nodiscard]] Array contains(const Operand& x) const;

  /// The shape of the unconstrained numbers that map to a value of this shape.
  [[nodiscard]] Shape free_shape(const Shape& shape, Site site = Site::here()) const;

  /// Maps unconstrained numbers onto the support. Zeros map to the middle of an interval or a
  /// simplex, to the identity matrix, and otherwise to a distance of 1 from the bound or from the
  /// previous element.
  [[nodiscard]] Constrained constrain(const Operand& free) const;

  /// As constrain(), with the value's distances from the bounds.
  [[nodiscard]] Placement place(const Operand& free) const;

  /// The inverse of constrain(). It is infinite on the boundary, and not finite outside.
  [[nodiscard]] Array unconstrain(const Operand& x) const;

  bool is_discrete() const { return kind_ == Kind::integers || kind_ == Kind::counts; }
  bool is_simplex() const { return kind_ == Kind::simplex; }

  /// Whether two supports differ at most in their bounds.
  bool is_same_kind(const Support& other) const { return kind_ == other.kind_; }

  /// 0 for a set of numbers, 1 for a set of vectors, and 2 for a set of matrices.
  int event_rank() const {
    if (kind_ >= Kind::matrices) return 2;
    return kind_ >= Kind::vectors ? 1 : 0;
  }

  // A bound has no value if there is none, or if it is known to be an infinite scalar. The upper
  // bound of counts() is their total.
  const Array& low() const { return low_; }
  const Array& high() const { return high_; }

  /// A readable description, such as "the numbers from 0 to 1".
  std::string describe() const;

 private:
  enum class Kind : std::uint8_t {
    numbers,
    integers,
    vectors,
    ordered,
    simplex,
    counts,
    matrices,
    covariance,
    covariance_cholesky,
    correlation,
    correlation_cholesky
  };
  friend struct MatrixSet;

  explicit Support(Kind kind, const Array& low = {}, const Array& high = {});

  /// Throws unless values of this shape have a map from unconstrained numbers.
  void require_map(const char* operation, const Shape& shape, Site site) const;
  void require_axis(const char* operation, const Shape& shape, Site site) const;

  Kind kind_ = Kind::numbers;
  Array low_;
  Array high_;
};

}  // namespace weir::stats
