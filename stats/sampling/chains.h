// The programs that take all chains through a block of iterations.
#pragma once

#include <utility>
#include <vector>

#include "stats/sampling/target.h"
#include "stats/sampling/warmup.h"

namespace weir::stats {

/// The complete state of a chain.
struct Chain {
  Point point;
  Warmup warmup;
  Array key;
  Array iteration, steps, divergences;
};

/// The values and the sampler's statistics that are recorded for each draw.
struct Record {
  Values values;
  Transitions transitions;
};

/// All chains and their record. Every array has a leading chain axis, and in the record a draw
/// axis.
struct Run {
  Chain chains;
  Record record;
};

/// The draws that the chains made in one block, with the chain in front.
struct Block {
  Array first_draw, count;  ///< The same for each chain. In warm-up the count is 0.

  // These have a row for each draw that a block can hold.
  Array positions, keys;
  Transitions transitions;
};

/// A Spec for each value of one draw. The values are traced and not computed, since a check in a
/// generator may fail at any one point.
Values specs_of_values(const Target& target, const Array& position, const Array& key, Site site);

/// The chains at these points, and room for draws whose values are like `specs`.
Run first_run(const Values& specs, const std::vector<Point>& starts, const Array& key, Mass form,
              const NutsOptions& options);

/// Advances the chains to iteration `stop`, which is at most one block ahead. One call must not
/// span the end of warm-up.
std::pair<Chain, Block> advance(const Target& target, const Chain& chains, const Array& stop,
                                const NutsOptions& options);

/// The values of a block's draws, with as many rows as the block has.
Values values_of(const Target& target, const Block& block, const Values& specs);

/// The record, with a block's draws put in their places.
Record with_block(const Record& record, const Block& block, const Values& values);

}  // namespace weir::stats
