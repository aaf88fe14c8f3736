#include "stats/checking/pareto.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "stats/checking/sums.h"

namespace weir::stats::checking {
namespace {

struct ParetoFit {
  double shape, scale;

  double quantile_at(double p) const {
    const double log_rest = std::log1p(-p);
    return scale * (shape == 0 ? -log_rest : std::expm1(-shape * log_rest) / shape);
  }
};

/// The estimator of Zhang and Stephens (2009), for positive numbers in ascending order. Given
/// theta = -shape / scale, the most likely shape has a closed form. The estimate of theta is the
/// mean of a grid of values, weighted by that profile likelihood.
ParetoFit fit_pareto(const std::vector<double>& x) {
  const auto n = static_cast<double>(x.size());
  const auto shape_given = [&](double theta) {
    double total = 0;
    for (const double value : x) total += std::log1p(-theta * value);
    return total / n;
  };
  const int points = 30 + static_cast<int>(std::sqrt(n));
  const double quartile = x[(x.size() + 2) / 4 - 1];
  std::vector<double> thetas(points), profile(points);
  for (int j = 0; j < points; ++j) {
    thetas[j] = 1 / x.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile);
    const double shape = shape_given(thetas[j]);
    profile[j] = shape == 0 ? -infinity : n * (std::log(-thetas[j] / shape) - shape - 1);
  }
  const double log_mean = log_mean_exp(profile);
  double theta = 0;
  for (int j = 0; j < points; ++j) theta += thetas[j] * std::exp(profile[j] - log_mean) / points;
  const double shape = shape_given(theta);
  // A weak prior, worth ten draws, pulls the shape towards one half.
  return {(n * shape + 5) / (n + 10), -shape / theta};
}

}  // namespace

double pareto_smooth(std::span<double> log_weights, double relative_efficiency) {
  const auto draws = static_cast<double>(log_weights.size());
  const auto longest = static_cast<std::int64_t>(
      std::ceil(std::min(draws / 5, 3 * std::sqrt(draws / relative_efficiency))));
  const double largest = std::ranges::max(log_weights);
  for (double& log_weight : log_weights) log_weight -= largest;

  std::vector<double> ranked(log_weights.begin(), log_weights.end());
  std::ranges::nth_element(ranked, ranked.begin() + longest, std::greater());
  const double cutoff = std::max(ranked[longest], std::log(std::numeric_limits<double>::min()));
  std::vector<double*> tail;
  for (double& log_weight : log_weights) {
    if (log_weight > cutoff) tail.push_back(&log_weight);
  }
  if (tail.size() < 5) return tail.empty() ? -infinity : infinity;
  std::ranges::sort(
      tail, [](const double* a, const double* b) { return *a < *b || (*a == *b && a < b); });

  const double threshold = std::exp(cutoff);
  std::vector<double> excesses(tail.size());
  std::ranges::transform(tail, excesses.begin(), [&](const double* log_weight) {
    return -std::exp(*log_weight) * std::expm1(cutoff - *log_weight);
  });
  const ParetoFit fit = fit_pareto(excesses);
  if (!std::isfinite(fit.shape) || !(fit.scale > 0)) return infinity;
  for (std::size_t i = 0; i < tail.size(); ++i) {
    const double p = (static_cast<double>(i) + 0.5) / static_cast<double>(tail.size());
    *tail[i] = std::min(std::log(threshold + fit.quantile_at(p)), 0.0);
  }
  return fit.shape;
}

}  // namespace weir::stats::checking
