#include "stats/distributions/families_stirling.h"

namespace weir::stats::sited {
namespace {

/// Below this, the textbook formulas lose less than 1e-12 to cancellation.
constexpr double large_count = 256;

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2). From `large_count` up, the first term that
/// is left out is below 8e-16.
Sited stirling_error(In x) {
  const Sited inverse = 1 / x;
  return inverse * (1.0 / 12 - (1.0 / 360) * square(inverse));
}

}  // namespace

Sited is_near_mode(In count, In excess) {
  return (count >= large_count) & (abs(excess) < 0.2 * count);
}

// With v = excess / (2 count + excess), the logarithm is 2 atanh(v) = 2 (v + v^3 / 3 + ...), whose
// first term cancels analytically. As |v| <= 1/9, the terms left out are below 3e-16 of the result.
Sited deviance(In count, In excess) {
  const Sited v = 0.5 * excess / (count + 0.5 * excess);
  const Sited v2 = square(v);
  Sited series = 2.0 / 13 + (2.0 / 15) * v2;
  for (int power = 11; power >= 3; power -= 2) series = 2.0 / power + v2 * series;
  return v * (excess - count * v2 * series);
}

Sited poisson_saddle_point(In count, In excess) {
  return -(stirling_error(count) + log_root_two_pi) - deviance(count, excess);
}

Sited binomial_saddle_point(In successes, In failures, In excess) {
  return poisson_saddle_point(successes, excess) + poisson_saddle_point(failures, -excess) +
         (stirling_error(successes + failures) + log_root_two_pi);
}

Sited log_binomial_spread(In a, In b) { return -0.5 * log(1 / a + 1 / b); }

Sited log_rising_factorial(In a, In b) {
  const Sited total = a + b;
  const Sited log_growth = log1p(b / a);
  // Shifting the arguments by 1 takes out the pole at 0, whose derivatives would cancel.
  const Sited textbook = lgamma(total + 1) - lgamma(a + 1) - log_growth;
  const Sited stirling =
      (a - 0.5) * log_growth + b * (log(total) - 1) + (stirling_error(total) - stirling_error(a));
  return where(a < large_count, textbook, stirling);
}

Sited log_gamma_density(const Variate& x, In shape, In rate) {
  const Sited scaled = rate * x.value();
  const Sited excess = scaled - shape;
  const Sited textbook = x.log_power(shape - 1) - scaled + (shape * log(rate) - lgamma(shape));
  const Sited near = poisson_saddle_point(shape, excess) + 0.5 * log(shape) - x.logarithm();
  return where(is_near_mode(shape, excess), near, textbook);
}

Sited log_gamma_kernel(In a, In x, In log_x) {
  const Sited excess = x - a;
  return where(is_near_mode(a, excess), poisson_saddle_point(a, excess) + 0.5 * log(a),
               a * log_x - x - lgamma(a));
}

Sited log_beta_kernel(In a, In b, const Outcome& x, const Outcome& y) {
  const Sited smaller = where(a < b, a, b);
  const Sited larger = where(a < b, b, a);
  const Sited textbook = a * x.log_chance + b * y.log_chance +
                         (log_rising_factorial(larger, smaller) - lgamma(smaller));
  const Sited excess = b * x.chance - a * y.chance;
  return where(is_near_mode(smaller, excess),
               binomial_saddle_point(a, b, excess) + log_binomial_spread(a, b), textbook);
}

Sited count_times_log(In count, In logarithm) { return where(count == 0, 0, count * logarithm); }

Sited corrected_near_mode(In is_near, In near, In textbook) {
  return where(is_near, stop_gradient(near) + (textbook - stop_gradient(textbook)), textbook);
}

Sited log_poisson_probability(In k, In mean, In log_mean) {
  const Sited textbook = count_times_log(k, log_mean) - mean - lgamma(k + 1);
  const Sited excess = mean - k;
  // The deviance already holds log(mean / k), which saves a logarithm.
  const Sited log_k = log_mean - (excess - deviance(k, excess)) * (1 / k);
  const Sited near = poisson_saddle_point(k, excess) - 0.5 * log_k;
  return corrected_near_mode(is_near_mode(k, excess), near, textbook);
}

}  // namespace weir::stats::sited
