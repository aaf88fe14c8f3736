// Sequential Monte Carlo along a path of densities (Del Moral, Doucet and Jasra, 2006). Each stage
// raises the power, weights the particles, resamples each group of them, and moves them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stats/checking/moves.h"

namespace weir::stats::checking {

struct Tempering {
  DensityPath path;

  // For messages: the public function, and the density that the path brings in.
  const char* operation;
  const char* subject;

  /// The terms of that density at a position, by name, if they have names.
  std::function<Values(const Array& position)> terms{};

  Array kept{};         ///< Which of the starting points count. By default, all of them.
  int extra_mixes = 0;  ///< How many more times to move the particles at the end of the path.
};

struct Tempered {
  Array position;  ///< [particle, n], with the pilot first.

  /// For each group after the pilot, the log of the ratio of the normalising constants at the two
  /// ends of the path.
  std::vector<double> log_ratios;

  std::vector<double> powers;
  MoveRecord moves;
};

/// Takes draws from the start of the path, in groups as Mover describes, to draws from its end.
Tempered temper(const Tempering& tempering, const Array& position, const Array& key,
                const EvidenceOptions& options, Site site);

/// The positions after the pilot's, as [replicate, particle, n].
Array without_pilot(const Array& position, const EvidenceOptions& options);

}  // namespace weir::stats::checking
