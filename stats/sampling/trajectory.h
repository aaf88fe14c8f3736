// One transition of the No-U-Turn sampler, for one chain.
#pragma once

#include <functional>

#include "stats/sampling/metric.h"
#include "weir/array.h"
#include "weir/stats/draws.h"

namespace weir::stats {

/// A log density as a function of an f64 vector.
using LogDensity = std::function<Array(const Array&)>;

struct Point {
  Array position, log_density, gradient;
};

Point evaluate(const LogDensity& log_density, const Array& position);

/// The leapfrog integrator's settings.
struct Tuning {
  Array step_size;
  Metric metric;
};

/// The most doublings of a trajectory: in this transition, and in any.
struct Depth {
  Array now;
  int ever;
};

struct Transition {
  Point point;
  Transitions statistics;  ///< Scalars.
};

Transition transition(const LogDensity& log_density, const Point& start, const Tuning& tuning,
                      const Depth& limit, const Array& key);

}  // namespace weir::stats
