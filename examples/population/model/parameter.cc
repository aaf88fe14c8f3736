#include "population/model/parameter.h"

#include "population/words.h"
#include "weir/weir.h"

namespace population {

weir::stats::Distribution Prior::distribution() const {
  if (shape == Shape::normal) return weir::stats::truncated_normal(mean, sd, low, high);
  if (shape == Shape::log_uniform) return weir::stats::power_law(-1.0, low, high);
  return weir::stats::uniform(low, high);
}

Array Prior::log_shape(const Array& x) const {
  if (shape == Shape::normal) return -square((x - mean) / sd) / 2;
  return shape == Shape::log_uniform ? -log(x) : Array(0.0);
}

std::string Prior::text() const {
  if (is_fixed()) return join("fixed at ", low);
  const std::string bounds = join(" from ", low, " to ", high);
  if (shape == Shape::normal) return join("normal(", mean, ", ", sd, ")", bounds);
  return (shape == Shape::log_uniform ? "log-uniform" : "uniform") + bounds;
}

}  // namespace population
