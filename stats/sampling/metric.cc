// The metric minimises the Fisher divergence between the whitened posterior and a standard normal
// as in nutpie (arXiv:2603.18845). With X and G the covariances of the
// positions and of their gradients, the best inverse mass S solves
//
//   S G S = X
//
// For a normal posterior this is exact from any points that span the space, whether or not they are
// good draws. So a few short trajectories suffice to learn it.
#include "stats/sampling/metric.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "weir/weir.h"

namespace weir::stats {
namespace {

/// Up to this many parameters, a dense metric costs little beside a gradient.
constexpr std::int64_t most_dense_parameters = 64;

/// A correction takes the memory of hundreds of positions, which only a moderate model can spare.
constexpr std::int64_t most_corrected_parameters = 1024;

/// The draws that a correction of low rank is learnt from, and the most directions that it has.
constexpr std::int64_t sample_count = 32, most_directions = 32;

/// A direction is corrected only if its variance is off by more than this factor.
constexpr double least_correction = 2;

/// Where the log density is nearly linear, the gradients hardly vary, and would ask for any scale.
constexpr double most_growth = 30;

Array times(const LowRank& matrix, const Array& v) {
  const auto corrected = [&](const Array& x) {
    return x + matmul(matrix.stretches * matmul(matrix.directions, x), matrix.directions);
  };
  return cond(any(matrix.stretches != 0), corrected, std::identity(), v);
}

Moments with_value(const Moments& m, const Array& count, const Array& x) {
  const Array before = x - m.mean, mean = m.mean + before / count, after = x - mean;
  return {mean, m.spread + (m.spread.ndim() == 1 ? before * after : outer(before, after))};
}

/// The solution of S G S = X in one dimension, as a scale. It stays `old` if nothing has moved.
Array best_scales(const Array& x, const Array& g, const Array& count, const Array& old) {
  const Array scales = where(g > 0, sqrt(sqrt(x) / sqrt(g)), sqrt(x / count));
  return where((scales > 0) & isfinite(scales), minimum(scales, most_growth * old), old);
}

/// a m a'
Array congruent(const Array& a, const Array& m) { return matmul(matmul(a, m), transpose(a)); }

/// A solution of S G S = X, as a factor M with S = M M', and the inverse of M.
struct Whitening {
  Array factor, inverse;
  Array spread;  ///< The trace of the whitened X, which is also that of the whitened G.
};

/// With G = R R' and R' X R = W, the factor is inverse(R') W^(1/4), or X R W^(-3/4). `ridge` is
/// first added to the diagonals of X and G, which keeps S near the identity where they have no
/// extent.
Whitening best_whitening(const Array& x, const Array& g, const Array& ridge) {
  const Array root = cholesky(g + diag(ridge)), moved = matmul(x + diag(ridge), root);
  const auto [values, vectors] = eigh(matmul(transpose(root), moved));
  const auto power = [&w = values, &v = vectors](double exponent) {
    return matmul(v * pow(w, exponent), transpose(v));
  };
  return {matmul(moved, power(-0.75)), matmul(power(-0.25), transpose(root)), sum(sqrt(values))};
}

/// Whether correlations are worth learning. The two misfits are sums over the axes of sd(x) sd(g) -
/// 1, which is zero only along a normal one, under the best dense and the best diagonal metric.
/// Where the correlations change from place to place, a dense metric takes steps that suit only the
/// middle, and diverges elsewhere. So it must remove most of the misfit. Early windows cannot tell.
Array is_worth_correlating(const Array& dense_misfit, const Array& diagonal_misfit,
                           const Array& count) {
  return (count < 100) | (dense_misfit < 4) | (square(dense_misfit) < diagonal_misfit);
}

/// The ridge, as a fraction of the variances. It is large while there are too few draws to tell
/// correlations from the accidents of a posterior that is not normal.
Array ridge_fraction(std::int64_t size, const Array& count) {
  return 1e-2 * square(minimum(size / count, 1));
}

/// It works in the coordinates that the old metric has whitened, so the ridge pulls towards that
/// metric, and each window can narrow a direction further.
LearntMetric learnt_dense(const Metric& old, const Window& window, bool may_decouple) {
  const Array &positions = window.positions.spread, &gradients = window.gradients.spread;
  const std::int64_t size = positions.shape()[0];
  const Array x = congruent(inv(old.scale), positions),
              g = congruent(transpose(old.scale), gradients);
  const Array scales = best_scales(diagonal(x), diagonal(g), window.count, 1.0);
  const Array both = outer(scales, scales);
  const Array ridge = ridge_fraction(size, window.count) * diagonal(x / both);
  const Whitening found = best_whitening(x / both, g * both, ridge);
  const Array is_found = all(isfinite(found.factor));
  const Array inverse = where(is_found, found.inverse, eye(size)) / scales;
  LearntMetric dense{{matmul(old.scale * scales, where(is_found, found.factor, eye(size)))},
                     sqrt(max(sum(square(inverse), 1)))};
  if (!may_decouple) return dense;

  const Array apart = best_scales(diagonal(positions), diagonal(gradients), window.count,
                                  sqrt(old.inverse_mass(false)));
  const Array misfit = sum(sqrt(diagonal(positions) * diagonal(gradients))) / window.count - size;
  const Array keeps =
      is_worth_correlating(found.spread / window.count - size, misfit, window.count);
  return {{where(keeps, dense.metric.scale, diag(apart))}, where(keeps, dense.step_factor, 1)};
}

/// The correction for rows of centred positions and gradients, which the diagonal has scaled. It is
/// the dense solution within the space that they span.
LowRank best_correction(const Array& x, const Array& g, std::int64_t rank) {
  const Array both = concatenate({x, g});
  const auto [sizes, mixtures] = eigh(matmul(both, transpose(both)));
  const Array is_spanned = sizes > 1e-10 * max(sizes);
  const Array basis = matmul(transpose(mixtures * where(is_spanned, 1 / sqrt(sizes), 0)), both);
  const auto spread = [&](const Array& rows) {
    const Array coordinates = matmul(basis, transpose(rows));
    return matmul(coordinates, transpose(coordinates));
  };
  const Array ridge = 1e-2 * sum(square(x)) / x.shape()[1] * ones_like(sizes);
  const Array factor = best_whitening(spread(x), spread(g), ridge).factor;
  const auto [variances, axes] = eigh(matmul(factor, transpose(factor)));
  const auto [errors, chosen] = top_k(nan_to_num(abs(log(variances))), rank);
  const Array is_used = errors > std::log(least_correction);
  return {where(is_used[{all, newaxis}], matmul(transpose(axes)[chosen], basis), 0),
          where(is_used, sqrt(variances[chosen]) - 1, 0)};
}

LearntMetric learnt_diagonal(const Metric& old, const Window& window) {
  const Array scales =
      best_scales(window.positions.spread, window.gradients.spread, window.count, old.scale);
  LearntMetric next{{scales}, max(old.scale / scales)};
  if (!old.correction || !window.samples) return next;
  const Array is_filled = (arange(sample_count) < window.count)[{all, newaxis}];
  const auto centred = [&](const Array& rows) {
    return where(is_filled, rows - sum(where(is_filled, rows, 0), 0) / sum(is_filled), 0);
  };
  const LowRank correction = best_correction(centred(window.samples->first) / next.metric.scale,
                                             centred(window.samples->second) * next.metric.scale,
                                             old.correction->stretches.size());
  next.metric.correction = correction;
  next.step_factor = next.step_factor * (1 + minimum(min(old.correction->stretches), 0)) /
                     (1 + minimum(min(correction.stretches), 0));
  return next;
}

}  // namespace

Array Metric::force(const Array& gradient) const {
  if (scale.ndim() == 2) return matmul(gradient, scale);
  return correction ? times(*correction, scale * gradient) : scale * gradient;
}

Array Metric::velocity(const Array& momentum) const {
  if (scale.ndim() == 2) return matmul(scale, momentum);
  return scale * (correction ? times(*correction, momentum) : momentum);
}

Array Metric::inverse_mass(bool is_whole) const {
  if (scale.ndim() == 2) return is_whole ? matmul(scale, transpose(scale)) : sum(square(scale), 1);
  if (!correction) return square(scale);
  const auto& [directions, stretches] = *correction;
  return square(scale) * (1 + matmul(stretches * (2 + stretches), square(directions)));
}

Mass form_of(Mass mass, std::int64_t size) {
  if (mass != Mass::automatic) return mass;
  if (size <= most_dense_parameters) return Mass::dense;
  return size <= most_corrected_parameters ? Mass::low_rank : Mass::diagonal;
}

Metric unit_metric(Mass form, std::int64_t size) {
  if (form == Mass::dense) return {eye(size)};
  if (form == Mass::diagonal) return {ones({size})};
  const std::int64_t rank = std::min(size, most_directions);
  return {ones({size}), LowRank{zeros({rank, size}), zeros({rank})}};
}

Window empty_window(const Metric& metric) {
  const std::int64_t size = metric.scale.shape()[0];
  const Moments nothing{zeros({size}), zeros_like(metric.scale)};
  Window window{0.0, nothing, nothing};
  if (metric.correction)
    window.samples.emplace(zeros({sample_count, size}), zeros({sample_count, size}));
  return window;
}

/// The samples are spread evenly over the window.
Window with_draw(Window window, const Array& length, const Array& position, const Array& gradient) {
  if (window.samples) {
    const Array row = astype(window.count * minimum(sample_count / length, 1), i64);
    const IndexOptions within{.out_of_range = OutOfRange::clamp};
    auto& [positions, gradients] = *window.samples;
    positions = update(positions, row, position, within);
    gradients = update(gradients, row, gradient, within);
  }
  window.count = window.count + 1;
  window.positions = with_value(window.positions, window.count, position);
  window.gradients = with_value(window.gradients, window.count, gradient);
  return window;
}

LearntMetric learnt_metric(const Metric& old, const Window& window, Mass asked) {
  return old.scale.ndim() == 2 ? learnt_dense(old, window, asked == Mass::automatic)
                               : learnt_diagonal(old, window);
}

}  // namespace weir::stats
