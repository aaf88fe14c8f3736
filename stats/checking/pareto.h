// Pareto smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).
#pragma once

#include <cstdint>
#include <span>

namespace weir::stats::checking {

/// With fewer draws than this, the tail is too short to fit.
inline constexpr std::int64_t fewest_pareto_draws = 25;

/// Fits a generalised Pareto distribution to the largest weights, replaces those by its quantiles,
/// and returns its shape k. The weights are not normalised. If ties leave too short a tail, nothing
/// is replaced and k is infinite: negative if the whole tail is tied, and otherwise positive.
double pareto_smooth(std::span<double> log_weights, double relative_efficiency);

}  // namespace weir::stats::checking
