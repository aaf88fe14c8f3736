// Stirling's series for the logarithm of the gamma function.
#pragma once

#include <array>

#include "weir/elementwise.h"

namespace weir::ops {

/// From here up, the first term that `stirling_remainder` leaves out is below 2e-18.
inline constexpr double stirling_from = 10;

/// The Bernoulli numbers B(2), B(4) and so on.
inline constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                         5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2): the sum over even k of
/// B(k) / (k (k - 1) x^(k - 1)).
inline Array stirling_remainder(const Array& x) {
  const Array inverse = 1 / x;
  const Array step = square(inverse);
  Array sum;
  for (int k = 2 * static_cast<int>(bernoulli.size()); k > 0; k -= 2) {
    const double term = bernoulli[k / 2 - 1] / (k * (k - 1));
    sum = sum.has_value() ? sum * step + term : Array(term);
  }
  return sum * inverse;
}

}  // namespace weir::ops
