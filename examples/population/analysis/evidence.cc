// Bridge sampling needs a few thousand values of the likelihood, where weir::stats::evidence()
// needs about a million gradients. It relies on the chains having found the whole posterior.
//
// The first half of each chain fits a normal distribution g in the unconstrained space. With l the
// ratio of the unnormalised posterior to g, the optimal bridge (Meng and Wong, 1996) solves
//
//   mean over draws from g of l / (l + Z) = mean over draws from the posterior of Z / (l + Z)
//
// for as many draws of each kind. The squared relative errors of the two means add up to that of Z.
#include "population/analysis/evidence.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
using w::Array;

constexpr std::int64_t most_bridge_draws = 4000, fewest_draws_per_parameter = 10;

/// The draws as [chain, draw, parameter], in the unconstrained space.
Array unconstrained(const w::stats::Posterior& posterior, const w::stats::Values& draws) {
  w::stats::Values parameters;
  for (const auto& segment : posterior.segments())
    parameters.add(segment.name, draws[segment.name]);
  const auto one = [&](const w::stats::Values& draw) {
    return posterior.with(w::zeros({posterior.size()}), draw);
  };
  return w::jit(w::vmap(w::vmap(one)))(parameters);
}

/// log Z, from log l at the draws from the posterior and at those from g.
Array solve_bridge(const Array& at_draws, const Array& at_proposals) {
  const auto improve = [&](const Array&, const Array& log_z) {
    return log_z + log(mean(sigmoid(at_proposals - log_z)) / mean(sigmoid(log_z - at_draws)));
  };
  return w::fori_loop(0, 200, improve, median(at_draws));
}

}  // namespace

std::optional<Evidence> bridge_evidence(const w::stats::ModelFunction& model,
                                        const w::stats::Values& draws, const Array& key) {
  const w::stats::Posterior posterior(model);
  const Array free = unconstrained(posterior, draws);
  const std::int64_t chains = free.shape()[0], half = free.shape()[1] / 2, size = posterior.size();
  if (chains * half < fewest_draws_per_parameter * (size + 4) || half < 8) return std::nullopt;

  const Array fitted = reshape(free[{w::all, w::Slice{0, half}}], {-1, size});
  const Array centre = mean(fitted, 0), deviations = fitted - centre;
  const Array root = cholesky(matmul(transpose(deviations), deviations) / (chains * half - 1));
  const std::int64_t stride = std::min((chains * half - 1) / most_bridge_draws + 1, half / 8);
  const Array kept = free[{w::all, w::Slice{half, w::none, stride}}];
  const Array proposals = centre + matmul(w::random::normal(key, kept.shape()), transpose(root));

  const Array whitening = inv(root);
  const Array log_normaliser =
      sum(log(diagonal(root))) + static_cast<double>(size) * std::log(2 * std::numbers::pi) / 2;
  const auto log_ratio = [&](const Array& x) {
    return posterior.log_density(x) + sum(square(matmul(whitening, x - centre))) / 2 +
           log_normaliser;
  };
  const auto log_ratios = w::jit([&](const Array& points) {
    const auto step = [&](const Array& unused, const Array& x) {
      return std::pair(unused, log_ratio(x));
    };
    return w::scan(step, Array(0.0), reshape(points, {-1, size})).second;
  });
  const Array at_draws = log_ratios(kept), at_proposals = log_ratios(proposals);
  const Array log_z = w::jit(&solve_bridge)(at_draws, at_proposals);
  if (!isfinite(log_z)) return std::nullopt;

  // The summary's standard error allows for the correlation between a chain's draws.
  const auto relative_error = [&](const Array& terms) {
    const auto row = w::stats::summarise({{"terms", reshape(terms, {chains, -1})}}).rows[0];
    return row.mcse / row.mean;
  };
  return Evidence{log_z.item<double>(), std::hypot(relative_error(sigmoid(at_proposals - log_z)),
                                                   relative_error(sigmoid(log_z - at_draws)))};
}

}  // namespace population
