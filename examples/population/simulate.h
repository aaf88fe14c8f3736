// Catalogues with a known truth.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "catalogue.h"
#include "model.h"

namespace population {

/// The population that a catalogue was drawn from.
struct Truth {
  Point parameters = published;
  double edge = 1;
};

struct SimulationOptions {
  Truth truth{};
  std::uint64_t seed = 0;
  std::int64_t events = 200;
  std::int64_t samples = 1000;       ///< For each event.
  std::int64_t generated = 600'000;  ///< Injections, of which about a quarter are found.
};

struct Simulation {
  SimulationOptions options;
  Table events, injections;
};

Simulation simulate(const SimulationOptions& options);

/// Writes events.npz and injections.npz, making the folder if need be.
void save(const Simulation& simulation, const std::filesystem::path& folder);

/// The truth in a file of events, if it was simulated.
std::optional<Truth> load_truth(const std::filesystem::path& events);

}  // namespace population
