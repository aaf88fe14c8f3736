// The constants of the dual averaging are Stan's.
#include "stats/sampling/warmup.h"

#include <algorithm>
#include <utility>

#include "weir/weir.h"

namespace weir::stats {
namespace {

Averaging restarted(const Array& step_size) {
  return {.count = 0.0,
          .shortfall = 0.0,
          .centre = log(10 * step_size),
          .mean_log_step = log(step_size)};
}

/// Divergences at the usual step size show a region that needs shorter steps than the mean
/// acceptance asks for. They cut the rate of rejections that is aimed at by up to a half.
Warmup with_step_size(Warmup warmup, const Array& acceptance, double asked) {
  const Array target = 1 - (1 - asked) / minimum(1 + warmup.late_divergences / 2, 2);
  constexpr double gamma = 0.05, delay = 10;
  Averaging& a = warmup.averaging;
  a.count = a.count + 1;
  a.shortfall = a.shortfall + (target - acceptance - a.shortfall) / (a.count + delay);
  const Array log_step = a.centre - a.shortfall * sqrt(a.count) / gamma;
  a.mean_log_step = a.mean_log_step + (log_step - a.mean_log_step) / sqrt(a.count * sqrt(a.count));
  warmup.tuning.step_size = exp(log_step);
  return warmup;
}

/// Ends a window. A chain that has not moved in it is still searching for a step size, and goes on.
Warmup with_new_metric(const Warmup& warmup, Mass asked) {
  const auto [metric, factor] = learnt_metric(warmup.tuning.metric, warmup.window, asked);
  const Array old_step = exp(warmup.averaging.mean_log_step);
  const Array step_size = minimum(old_step * factor, 1);
  const Array has_moved = any(warmup.window.positions.spread != 0);
  const auto pick = [&](const Array& moved, const Array& stuck) {
    return where(has_moved, moved, stuck);
  };
  return {{pick(step_size, warmup.tuning.step_size), metric},
          tree_map(pick, restarted(step_size), warmup.averaging),
          empty_window(metric),
          warmup.late_divergences};
}

}  // namespace

std::vector<std::int64_t> window_edges(std::int64_t warmup) {
  constexpr std::int64_t least = 20, first_window = 10;
  if (warmup < least) return {};
  const std::int64_t end = warmup - std::max(warmup / 12, least / 2);
  std::vector<std::int64_t> edges{0};
  for (std::int64_t length = first_window; edges.back() < end; length += 2 * length / 5) {
    const bool next_fits = edges.back() + 2 * length <= end;
    edges.push_back(next_fits ? edges.back() + length : end);
  }
  return edges;
}

Warmup first_warmup(Mass form, std::int64_t size, const NutsOptions& options) {
  const Metric metric = unit_metric(form, size);
  return {{options.step_size, metric}, restarted(options.step_size), empty_window(metric), 0.0};
}

Array depth_limit(const Array& iteration, const NutsOptions& options) {
  constexpr std::int64_t first = 4, levels = 30;
  if (window_edges(options.warmup).empty()) return options.max_depth;
  return minimum(first + astype(iteration * levels / options.warmup, i64), options.max_depth);
}

Warmup adapted(Warmup warmup, const Array& iteration, const Transition& transition,
               const NutsOptions& options) {
  // After a restart, the averaging first tries steps that are far too long.
  const Array is_usual = (warmup.averaging.count >= 25) &
                         (log(warmup.tuning.step_size) <= warmup.averaging.mean_log_step + 0.2);
  warmup.late_divergences = warmup.late_divergences + (transition.statistics.divergent & is_usual &
                                                       (2 * iteration >= options.warmup));
  warmup = with_step_size(std::move(warmup), transition.statistics.acceptance,
                          options.target_acceptance);
  if (const auto edges = window_edges(options.warmup); !edges.empty()) {
    Array ends = false, length = 1.0;
    for (std::size_t k = 1; k < edges.size(); ++k) {
      ends = ends | (iteration + 1 == edges[k]);
      length = where(iteration >= edges[k - 1], edges[k] - edges[k - 1], length);
    }
    warmup.window =
        with_draw(warmup.window, length, transition.point.position, transition.point.gradient);
    const auto end_window = [&](const Warmup& now) { return with_new_metric(now, options.mass); };
    warmup = cond(ends, end_window, std::identity(), warmup);
  }
  warmup.tuning.step_size = where(iteration + 1 == options.warmup,
                                  exp(warmup.averaging.mean_log_step), warmup.tuning.step_size);
  return warmup;
}

Array inverse_masses(const Metric& metrics, const NutsOptions& options) {
  return vmap([&](const Metric& one) { return one.inverse_mass(options.mass == Mass::dense); })(
      metrics);
}

}  // namespace weir::stats
