// A population model: its three parts, and the priors of their parameters.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "population/model/part.h"

namespace population {

/// Functions that take a model's parameters as one f64 vector take them in the order of
/// `parameters`, which is that of the masses, the redshift and then the spins.
struct Model {
  /// Throws InputError if a part has the wrong role, or two parameters have one name.
  Model(Part mass_part, Part redshift_part, Part spin_part);

  Part mass, redshift, spin;
  std::vector<Parameter> parameters;  ///< Change the priors here.
  Range range{};
  Options options{};

  std::size_t size() const { return parameters.size(); }
  std::vector<std::string> names() const;

  /// The position of a parameter, or size() if there is none of this name.
  std::size_t position_of(std::string_view name) const;

  /// The names of the parts, such as "power_law_peak, power_law, uniform".
  std::string text() const;

  /// A phrase for each thing that decides the posterior, such as "beta uniform from -2 to 7".
  std::vector<std::string> settings() const;

  /// The point at which fits and chains start, and the default truth of a simulation.
  Point start() const;
  Point typical() const;

  /// The elements of a vector of parameters, by name. Throws InputError if its length is wrong.
  Parameters by_name(const Array& values) const;

  /// What a catalogue needs to know of the model.
  Preparation preparation() const { return {range, spin.spin_columns}; }
};

/// The bounds of a domain. They may be infinite.
std::pair<double, double> bounds_of(Domain domain, const Range& range);

/// Says why the prior of the parameter at this position does not suit the model, if it does not.
std::optional<std::string> fault_in_prior(const Model& model, std::size_t position);

/// Names the first parameter that lies outside its prior, if any does.
std::optional<std::string> outside_prior(const Model& model, const Point& point);

}  // namespace population
