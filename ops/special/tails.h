// The tails of the gamma and beta distributions, from which the incomplete gamma and beta functions
// and their inverses follow.
#pragma once

#include "ops/special/evaluate.h"

namespace weir::ops::special {

/// The probability on one side of a point, for scalars. It is the side whose probability is not
/// near 1, so that the other side follows by subtraction without loss.
struct Tail {
  Array is_upper;
  Array exponent;  ///< The next two fields are multiples of exp(exponent), which may underflow.
  Array mass;
  Array density;  ///< With respect to log(x) for gamma, and to log(x / (1 - x)) for beta.

  /// The probability above the point if `upper` is set, and otherwise below it.
  Array probability(bool upper) const;
};

/// These need positive, finite arguments. y is 1 - x, and the smaller of the two must be accurate.
Tail gamma_tail(const Array& a, const Array& x);
Tail beta_tail(const Array& a, const Array& b, const Array& x, const Array& y);

/// A density with respect to x, as factor exp(exponent).
struct Density {
  Array factor;
  Array exponent;
};

/// These take arrays, and any x in the support.
Density gamma_density(const Array& a, const Array& x);
Density beta_density(const Array& a, const Array& b, const Array& x);

}  // namespace weir::ops::special
