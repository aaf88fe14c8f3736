// The program that takes all chains through a block of iterations.
#pragma once

#include <vector>

#include "stats/target.h"
#include "stats/warmup.h"

namespace weir::stats {

/// All that a chain's future depends on.
struct Chain {
  Point point;
  Warmup warmup;
  Array key;
  Array iteration, steps, divergences;
};

/// What is kept of draws.
struct Record {
  Values values;
  Transitions transitions;
};

/// Arrays with the chain in front, and in the record also the draw.
struct Run {
  Chain chains;
  Record record;
};

/// The chains at these points, and room for their draws.
Run first_run(const Target& target, const std::vector<Point>& starts, const Array& key,
              const NutsOptions& options);

/// Takes the chains up to iteration `stop`, which is at most a block ahead, and not past the end of
/// warm-up unless they start there or later.
Run advance(const Target& target, const Run& run, const Array& stop, const NutsOptions& options);

}  // namespace weir::stats
