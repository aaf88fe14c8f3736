// Tiling through shifts. The pass "tile" calls both of these under a strategy with coupled tiles.
#pragma once

#include <optional>
#include <vector>

#include "core/graph/graph.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

/// Computes each chain of stencils in overlapping tiles, if it would otherwise store a large
/// intermediate. It leaves loops as they are.
core::Graph tile_with_halos(core::Graph graph, Strategy strategy, std::vector<Note>& notes);

/// A scan of a stencil as a loop over blocks of steps, in which each tile takes all the steps of
/// the block while it is in the cache. It gives nothing unless that is faster.
std::optional<core::Tiling> tile_in_time(const core::Graph& graph, const core::Node& node,
                                         const Strategy& strategy, std::vector<Note>& notes);

}  // namespace weir::scheduler
