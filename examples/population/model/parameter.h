// The parameters of a population model, and their priors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/stats/distributions.h"
#include "weir/stats/draws.h"

namespace population {

/// A prior between two finite bounds. If they are equal, the parameter is fixed.
struct Prior {
  enum class Shape : std::uint8_t { uniform, log_uniform, normal };

  double low = 0, high = 1;
  Shape shape = Shape::uniform;
  double mean = 0, sd = 1;  ///< Of a normal prior, before it is truncated to the bounds.

  bool is_fixed() const { return low == high; }
  weir::stats::Distribution distribution() const;

  /// The logarithm of the density between the bounds, up to a constant. It is 0 if uniform.
  weir::Array log_shape(const weir::Array& x) const;

  /// Such as "uniform from 2 to 10".
  std::string text() const;
};

inline Prior uniform(double low, double high) { return {low, high}; }
inline Prior fixed(double value) { return {value, value}; }
inline Prior log_uniform(double low, double high) { return {low, high, Prior::Shape::log_uniform}; }

/// Truncated at ten standard deviations.
inline Prior normal(double mean, double sd) {
  return {mean - 10 * sd, mean + 10 * sd, Prior::Shape::normal, mean, sd};
}

/// The values for which a part is defined. A prior must stay within them.
enum class Domain : std::uint8_t {
  real,
  positive,     ///< A prior may reach 0, but the parameter cannot be fixed there.
  fraction,     ///< From 0 to 1.
  correlation,  ///< From -1 to 1, but not fixed at either.
  mass,         ///< Within the model's range of masses.
  mass_width,   ///< As `positive`, in solar masses.
  cutoff,       ///< A mass above mmin, at which the density drops to zero by Masses::below().
};

struct Parameter {
  std::string name;
  Prior prior;
  Domain domain = Domain::real;

  /// For plots, where it may have subscripts and superscripts: "m_{min}". By default, the name.
  std::string symbol{};

  /// Where fits and chains start. Choose a broad population, in which every event has some weight.
  /// By default, and if it lies outside the prior, they start near the middle of the prior.
  std::optional<double> start{};

  /// The truth of a simulated catalogue, unless another is given. By default, the start.
  std::optional<double> typical{};

  bool is_a_mass() const { return domain >= Domain::mass; }
};

/// The parameters' values by name, as in p["alpha"]. Each is an f64 scalar, and may be traced.
using Parameters = weir::stats::Values;

/// One value for each parameter of a model, in the model's order.
using Point = std::vector<double>;

}  // namespace population
