// The work of a graph, apart from how its addressing is spelled.
#pragma once

#include "core/graph/graph.h"

namespace weir::scheduler {

/// core::work() without copies, reads at known positions, and tests of positions. Moving a read or
/// turning a write into one changes those, but computes nothing again.
double arithmetic(const core::Graph& graph);

}  // namespace weir::scheduler
