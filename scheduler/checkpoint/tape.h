// A tape is the values that one loop stacks only so that a later loop can read them in the
// opposite order. Reverse mode turns each loop into such a pair of loops.
#pragma once

#include <vector>

#include "core/graph/graph.h"

namespace weir::scheduler {

struct Tape {
  core::NodeId forward;
  core::NodeId backward;

  /// For each operand of the backward loop, the forward loop's result that it is, or -1.
  std::vector<int> results;
};

/// The tapes between a graph's own loops, without those in nested bodies. A forward loop may have
/// several, as it does if a pullback is called twice. A backward loop has only that one.
std::vector<Tape> tapes_of(const core::Graph& graph);

}  // namespace weir::scheduler
