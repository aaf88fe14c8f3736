// The sampler's metric, and learning it from draws and their gradients.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "weir/array.h"
#include "weir/stats/nuts.h"

namespace weir::stats {

/// The matrix I + U' diag(stretches) U, where the rows of U are orthonormal or zero.
struct LowRank {
  Array directions, stretches;
};

/// A factor L of the inverse mass matrix L L'. It is `scale`, which is a matrix or only a diagonal,
/// times `correction` if there is one.
struct Metric {
  Array scale;
  std::optional<LowRank> correction{};

  /// L' gradient
  Array force(const Array& gradient) const;

  /// L momentum
  Array velocity(const Array& momentum) const;

  /// L L', or only its diagonal.
  Array inverse_mass(bool is_whole) const;
};

/// Welford's running sums, of squares or of outer products.
struct Moments {
  Array mean, spread;
};

/// What a window of warm-up has seen.
struct Window {
  Array count;
  Moments positions, gradients;

  /// For a correction of low rank, some of the positions and their gradients, as rows.
  std::optional<std::pair<Array, Array>> samples{};
};

/// The form that `mass` stands for with this many parameters. It is never automatic.
Mass form_of(Mass mass, std::int64_t size);

Metric unit_metric(Mass form, std::int64_t size);
Window empty_window(const Metric& metric);

/// Adds a draw to a window that will hold `length` of them.
Window with_draw(Window window, const Array& length, const Array& position, const Array& gradient);

struct LearntMetric {
  Metric metric;
  Array step_factor;  ///< About how much longer a step can be than under the old metric.
};

/// The metric that fits a window best. It stays like the old one in what the window has not seen.
LearntMetric learnt_metric(const Metric& old, const Window& window, Mass asked);

}  // namespace weir::stats
