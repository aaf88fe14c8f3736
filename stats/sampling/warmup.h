// Adapting the step size and the mass matrix of one chain.
#pragma once

#include <cstdint>
#include <vector>

#include "stats/sampling/trajectory.h"
#include "weir/stats/nuts.h"

namespace weir::stats {

/// Nesterov's dual averaging of the log step size, towards a mean acceptance.
struct Averaging {
  Array count, shortfall, centre, mean_log_step;
};

struct Warmup {
  Tuning tuning;
  Averaging averaging;
  Window window;
  Array late_divergences;  ///< Those in the second half of warm-up that no overlong step explains.
};

/// The edges of the windows from which the metric is learnt. They grow from the very start, and
/// leave iterations after them to settle the step size.
std::vector<std::int64_t> window_edges(std::int64_t warmup);

Warmup first_warmup(Mass form, std::int64_t size, const NutsOptions& options);

/// The most doublings of the trajectory in the iteration with this number. Under a metric that is
/// still poor, many short trajectories teach more than a few long ones.
Array depth_limit(const Array& iteration, const NutsOptions& options);

/// Learns from the transition with this number, counted from 0.
Warmup adapted(Warmup warmup, const Array& iteration, const Transition& transition,
               const NutsOptions& options);

/// What a Fit reports of the metric of each chain.
Array inverse_masses(const Metric& metrics, const NutsOptions& options);

}  // namespace weir::stats
