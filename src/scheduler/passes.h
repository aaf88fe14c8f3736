// The scheduler's passes, in the order in which they run. Each has a file of its own.
#pragma once

#include <cstddef>
#include <vector>

#include "core/graph.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

/// Merges equal nodes, drops dead ones, and applies algebra that changes no rounding.
core::Graph simplify(const core::Graph& graph);

/// Drops what the outputs do not need, carries and stacked outputs of loops included.
core::Graph prune(core::Graph graph);

/// Computes large values again where they are read, instead of keeping them. `unwanted` marks those
/// by their origins. The result is to be simplified.
core::Graph rematerialise(const core::Graph& graph, const std::vector<bool>& unwanted,
                          const Strategy& strategy);

/// Replaces the work on large arrays with loops over chunks of them, and scans with loops of steps.
core::Graph stream(core::Graph graph, const Strategy& strategy, std::vector<Note>& notes);

/// Groups nodes into kernels and gives buffers to the values that pass between them. `staged`
/// results are computed in temporaries and handed over at the end.
Block fuse(const core::Graph& graph, const Signature& signature, const std::vector<bool>& staged,
           std::size_t scratch_limit);

/// Orders the steps so that little is live at once, and sets the buffers' lifetimes.
void order(Block& block);

/// Lets buffers take over the memory of those that die. Returns the results that would overwrite
/// an input too early, and so must be staged; if there are any, the block is of no use.
std::vector<int> reuse(Block& block, const Signature& signature);

/// The three passes above, on a graph and on the loops in it.
Block lower(const core::Graph& graph, const Signature& signature, std::size_t scratch_limit);

/// Shares the workers among the loops, and packs the buffers into arenas.
void place(Block& block, int workers);

}  // namespace weir::scheduler
