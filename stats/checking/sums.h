// Sums of numbers on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace weir::stats::checking {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// log(mean(exp(x))). x must not be empty.
inline double log_mean_exp(std::span<const double> x) {
  const double largest = std::ranges::max(x);
  if (!std::isfinite(largest)) return largest;
  double total = 0;
  for (const double value : x) total += std::exp(value - largest);
  return largest + std::log(total / static_cast<double>(x.size()));
}

/// The standard error of the sum of independent terms, from their spread. As in ArviZ, the variance
/// has the number of terms as its divisor.
inline double error_of_sum(std::span<const double> terms) {
  double centre = 0, squares = 0;
  for (const double term : terms) centre += term / static_cast<double>(terms.size());
  for (const double term : terms) squares += (term - centre) * (term - centre);
  return std::sqrt(squares);
}

}  // namespace weir::stats::checking
