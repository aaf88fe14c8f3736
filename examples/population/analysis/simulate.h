// Catalogues with a known truth.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "population/inputs/inputs.h"
#include "population/model/catalogue.h"
#include "population/model/model.h"

namespace population {

/// The population that a catalogue was drawn from.
struct Truth {
  Point parameters{};
  double edge = 1;
  std::optional<double> rate{};  ///< Mergers per Gpc^3 and year at z = 0.
};

struct SimulationOptions {
  std::optional<Point> truth{};  ///< By default, the model's typical point.
  std::optional<double> rate = 17;
  std::uint64_t seed = 0;
  std::int64_t events = 200;
  std::int64_t samples = 1000;       ///< For each event.
  std::int64_t generated = 600'000;  ///< Injections, of which about a quarter are found.
};

struct Simulation {
  SimulationOptions options;
  std::string model;  ///< The names of its parts.
  Truth truth;
  Table events, injections;
  /// The years in which the true rate is expected to give this many events.
  std::optional<double> analysis_time;
};

Simulation simulate(const Model& model, const SimulationOptions& options);

/// Writes events.npz and injections.npz, making the folder if need be.
void save(const Simulation& simulation, const std::filesystem::path& folder);

/// The truth of the events, if they are one file that was simulated from the same parts.
std::optional<Truth> load_truth(const Model& model, const Inputs& inputs);

}  // namespace population
