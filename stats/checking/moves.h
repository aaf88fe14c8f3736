// Hamiltonian Monte Carlo moves for a whole population of particles at once.
//
// The particles lie along one axis, in groups of options.particles. The first group is the pilot.
// The moves are tuned on the pilot alone, because moves that are tuned on a group's own particles
// bias its estimate of a normalising constant.
#pragma once

#include <cstdint>
#include <functional>

#include "weir/stats/evidence.h"

namespace weir::stats::checking {

/// The log density at a power t of the path is base + t * tilt.
struct PathTerms {
  Array base, tilt;
};

/// A path between two densities over f64 vectors.
using DensityPath = std::function<PathTerms(const Array& position)>;

struct Particles {
  Array position;    ///< [particle, n].
  Array base, tilt;  ///< [particle].
};

/// What all the moves so far have cost, and what went wrong in them.
struct MoveRecord {
  std::int64_t gradients = 0;
  std::int64_t undefined = 0;  ///< Proposals with a NaN tilt, although their base was plausible.
  double stuck = 0;  ///< The largest fraction of the particles that a mix() left in place.
};

class Mover {
 public:
  Mover(const DensityPath& path, const EvidenceOptions& options, Site site);

  /// Particles at these positions.
  Particles place(const Array& position) const { return place_(position); }

  /// Fits the mass matrix to the pilot, and then moves the particles until the pilot stops getting
  /// farther from where it began and nearly every particle has moved.
  Particles mix(const Particles& particles, double power, const Array& key);

  /// Repeats one kind of move, with the settings that the last mix() left. Unlike mix(), the whole
  /// is reversible.
  Particles repeat_move(const Particles& particles, double power, int moves, const Array& key);

  const MoveRecord& record() const { return record_; }

  /// The particles, and how far they have moved in whitened coordinates.
  struct Walk {
    Particles particles;
    Array travelled;
  };

  struct Settings {
    Array factor;  ///< A square root of the inverse mass: lower triangular, or only its diagonal.
    Array power, step_size, steps;
  };

  struct Outcome {
    Walk walk;
    Array statistics;  ///< The four numbers of a Statistics.
  };

 private:
  struct Statistics {
    double acceptance, squared_distance;  ///< Means over the pilot.
    double stuck, undefined;              ///< As in MoveRecord.
  };

  Statistics advance(Walk& walk, double power, const Array& key);

  std::int64_t pilot_size_, max_moves_, max_steps_;
  Array factor_;
  double step_size_ = 0.7;
  MoveRecord record_;

  // Compiled programs.
  std::function<Particles(const Array& position)> place_;
  std::function<Array(const Array& position, const Array& factor)> refit_;
  std::function<Outcome(const Walk&, const Settings&, const Array& key)> move_;
};

}  // namespace weir::stats::checking
