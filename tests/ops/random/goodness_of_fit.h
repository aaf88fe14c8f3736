// Goodness-of-fit tests with fixed seeds. A correct sampler meets each bound about 999 times in
// 1000.
#pragma once

#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {

inline constexpr std::int64_t count = 20'000;

inline Array key_for(double parameter) {
  return random::key(static_cast<std::uint64_t>(1000 * std::fabs(parameter)));
}

/// The Kolmogorov-Smirnov test that the values are uniform on [0, 1].
inline testing::AssertionResult are_uniform(const Array& probabilities) {
  const Array sorted = sort(probabilities);
  const double distance =
      max(abs(sorted - (arange(count) + 0.5) / count)).item<double>() * std::sqrt(count);
  return distance < 1.95 ? testing::AssertionSuccess()
                         : testing::AssertionFailure() << "distance " << distance;
}

/// Pearson's chi-squared test of non-negative integers, with the rare values pooled in one class.
inline testing::AssertionResult have_chances(const Array& draws, const Array& chances) {
  const Array seen = segment_sum(ones({draws.size()}), draws, chances.size());
  const Array expected = chances * draws.size();
  const Array common = expected >= 10;
  const Array rare = sum(where(common, 0, expected));
  const auto statistic = (sum(where(common, square(seen - expected) / expected, 0)) +
                          square(sum(where(common, 0, seen)) - rare) / maximum(rare, 1))
                             .item<double>();
  const auto classes = sum(common).item<double>();
  const double z =
      (std::cbrt(statistic / classes) - 1 + 2 / (9 * classes)) / std::sqrt(2 / (9 * classes));
  return z < 3.1 ? testing::AssertionSuccess()
                 : testing::AssertionFailure() << statistic << " for " << classes;
}

/// The gamma distribution function, by its series.
inline Array gamma_cdf(const Array& a, const Array& log_x) {
  const Array n = arange(400)[{all, newaxis}];
  return sum(exp((a + n) * log_x - exp(log_x) - lgamma(a + n + 1)), 0);
}

}  // namespace weir::test
