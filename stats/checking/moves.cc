#include "stats/checking/moves.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "weir/weir.h"

namespace weir::stats::checking {
namespace {

constexpr double target_acceptance = 0.75;
constexpr double longest_step = 1.5;

/// The length of a trajectory before its jitter, in standard deviations.
constexpr double trajectory_length = 2;

/// The weight of the diagonal in the estimate of a covariance. At 1 the mass matrix is diagonal.
double shrinkage(std::int64_t dimensions, std::int64_t particles) {
  return std::min(1.0, 4.0 * static_cast<double>(dimensions) / static_cast<double>(particles));
}

Array as_column(const Array& x) { return expand_dims(x, 1); }

/// The covariance is estimated in the coordinates that the previous factor whitens. Shrinking it
/// there towards its diagonal keeps the correlations that earlier stages have learnt.
Array refitted(const Array& pilot, const Array& factor) {
  const bool dense = factor.ndim() == 2;
  const Array offset = pilot - median(pilot, 0);
  Array white = dense ? transpose(solve_triangular(factor, transpose(offset), {.lower = true}))
                      : offset / factor;
  // Under a heavy-tailed prior, a few outliers would otherwise set the scale.
  const Array reach = 3 * quantile(abs(white), 0.9, 0);
  white = clip(white, -reach, reach);
  white = white - mean(white, 0);
  const Array variance = mean(square(white), 0);
  Array fitted = factor * sqrt(variance);
  if (dense) {
    const double weight = shrinkage(pilot.shape()[1], pilot.shape()[0]);
    const Array covariance = matmul(transpose(white), white) / pilot.shape()[0];
    fitted = matmul(factor, cholesky((1 - weight) * covariance + weight * diag(variance)));
  }
  return where(all(isfinite(fitted)) & all(variance > 0), fitted, factor);
}

Particles particles_at(const DensityPath& path, const Array& position) {
  const PathTerms terms = vmap(path)(position);
  return {position, terms.base, terms.tilt};
}

/// A point of a trajectory, in whitened coordinates whose origin is the trajectory's start.
struct Phase {
  Array offset, momentum;
};

Mover::Outcome moved(const DensityPath& path, std::int64_t pilot_size, const Mover::Walk& walk,
                     const Mover::Settings& settings, const Array& key) {
  const Particles& from = walk.particles;
  const Array& factor = settings.factor;
  const bool dense = factor.ndim() == 2;
  const auto position_at = [&](const Array& offset) {
    return from.position + (dense ? matmul(offset, transpose(factor)) : offset * factor);
  };
  const auto log_density = [&](const Array& position) {
    const PathTerms terms = path(position);
    return terms.base + settings.power * terms.tilt;
  };
  const auto keys = random::split<3>(key);
  const Shape& each = from.base.shape();

  // Most particles take nearly the full step, and some take as little as a thirtieth of it. The
  // short steps serve the particles in a narrow mode or in the neck of a funnel.
  const Array u = random::uniform(keys[0], each);
  const Array step = as_column(settings.step_size * exp(-std::log(30.0) * u * u * u));

  // Drifting first needs no gradient at the ends. Any force that depends only on the position gives
  // a valid move, so a gradient that is not finite is replaced by zero.
  const auto leapfrog = [&](const Array& /*index*/, const Phase& phase) {
    const Array middle = phase.offset + 0.5 * step * phase.momentum;
    const Array gradient = vmap(grad(log_density))(position_at(middle));
    const Array force = where(isfinite(gradient), gradient, 0.0);
    const Array kicked = phase.momentum + step * (dense ? matmul(force, factor) : force * factor);
    return Phase{middle + 0.5 * step * kicked, kicked};
  };
  const Array momentum = random::normal(keys[1], from.position.shape());
  const Phase end =
      fori_loop(Array(0), settings.steps, leapfrog, Phase{zeros_like(momentum), momentum});
  const Particles proposed = particles_at(path, position_at(end.offset));

  const Array gain = (proposed.base - from.base) + settings.power * (proposed.tilt - from.tilt) +
                     0.5 * sum(square(momentum) - square(end.momentum), 1);
  const Array acceptance = where(isfinite(gain), exp(minimum(gain, 0.0)), 0.0);
  const Array accepted = random::uniform(keys[2], each) < acceptance;
  const Array travelled = walk.travelled + where(as_column(accepted), end.offset, 0.0);
  const Array squared_distance = sum(square(travelled), 1);

  // A trajectory that diverges often ends in a NaN too, but far out in the tail of the base.
  const Array undefined = isnan(proposed.tilt) & (proposed.base > from.base - 10);
  const Slice pilot{0, pilot_size};
  return {{{where(as_column(accepted), proposed.position, from.position),
            where(accepted, proposed.base, from.base), where(accepted, proposed.tilt, from.tilt)},
           travelled},
          stack({mean(acceptance[pilot]), mean(squared_distance[pilot]),
                 mean(astype(squared_distance == 0, f64)), sum(astype(undefined, f64))})};
}

}  // namespace

Mover::Mover(const DensityPath& path, const EvidenceOptions& options, Site site)
    : pilot_size_(options.particles), max_moves_(options.max_moves), max_steps_(options.max_steps) {
  const std::int64_t pilot_size = pilot_size_;
  place_ = jit([path](const Array& position) { return particles_at(path, position); }, options.jit,
               site);
  refit_ = jit(
      [pilot_size](const Array& position, const Array& factor) {
        return refitted(position[Slice{0, pilot_size}], factor);
      },
      options.jit, site);
  move_ = jit(
      [path, pilot_size](const Walk& walk, const Settings& settings, const Array& key) {
        return moved(path, pilot_size, walk, settings, key);
      },
      options.jit, site);
}

Mover::Statistics Mover::advance(Walk& walk, double power, const Array& key) {
  const auto steps = static_cast<std::int64_t>(
      std::min(std::ceil(trajectory_length / step_size_), static_cast<double>(max_steps_)));
  Outcome outcome = move_(walk, {factor_, power, step_size_, steps}, key);
  walk = std::move(outcome.walk);
  const std::vector<double> numbers = outcome.statistics.to_vector<double>();
  const Statistics found{numbers[0], numbers[1], numbers[2], numbers[3]};
  record_.gradients += steps * walk.particles.base.size();
  record_.undefined += static_cast<std::int64_t>(found.undefined);
  return found;
}

Particles Mover::mix(const Particles& particles, double power, const Array& key) {
  if (!factor_.has_value()) {
    const std::int64_t dimensions = particles.position.shape()[1];
    factor_ = ones({dimensions}, f64, particles.position.device());
    if (shrinkage(dimensions, pilot_size_) < 1) factor_ = diag(factor_);
  }
  factor_ = refit_(particles.position, factor_);

  // The distance levels off once the particles have forgotten where in their mode they began. It
  // says little about a small, narrow mode, whose particles are the last to move at all.
  Walk walk{particles, zeros_like(particles.position)};
  Statistics last{};
  for (std::int64_t move = 0; move < max_moves_; ++move) {
    const Statistics before = std::exchange(last, advance(walk, power, random::fold_in(key, move)));
    step_size_ = std::clamp(step_size_ * std::exp(2 * (last.acceptance - target_acceptance)), 1e-12,
                            longest_step);
    const bool level = last.squared_distance < 1.05 * before.squared_distance;
    if (level && last.acceptance > 0.5 && last.stuck < 0.001) break;
  }
  record_.stuck = std::max(record_.stuck, last.stuck);
  return walk.particles;
}

Particles Mover::repeat_move(const Particles& particles, double power, int moves,
                             const Array& key) {
  Walk walk{particles, zeros_like(particles.position)};
  for (int move = 0; move < moves; ++move) advance(walk, power, random::fold_in(key, move));
  return walk.particles;
}

}  // namespace weir::stats::checking
