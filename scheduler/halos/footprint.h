// Footprints: which interval of each operand an interval of a node's result needs.
//
// An axis map says that an operand's axis *is* a loop's axis. A footprint also allows it to be
// shifted by a few positions, and to be a few positions longer or shorter. Slices, rolls, pads,
// concatenations and updates of windows all have one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/graph.h"

namespace weir::scheduler {

struct Footprint {
  /// Position p of the loop needs position p + shift of this axis. With -1 it needs no such axis.
  struct Operand {
    int axis = -1;
    std::int64_t shift = 0;
  };

  std::int64_t length;  ///< Of the loop.
  int result_axis;      ///< It is -1 if the node reduces along the loop.
  std::vector<Operand> operands;

  /// The operands without the axis are written to this many positions at its start and at its end.
  std::int64_t written_at_start = 0;
  std::int64_t written_at_end = 0;
};

/// The number of a node's loops. Those of a read or a write are the axes of its result.
int loop_count(const core::Graph& graph, const core::Node& node);

/// A node has no footprint along a loop if it works across it, or may fail.
std::optional<Footprint> footprint(const core::Graph& graph, const core::Node& node, int loop);

/// Whether a distance is short beside an axis of this length.
inline bool is_short(std::int64_t distance, std::int64_t length) {
  return 8 * std::abs(distance) <= length;
}

/// If a node reads only a few positions at one end of an axis of its first operand, how far in it
/// reads.
std::optional<std::int64_t> depth_of_edge_read(const core::Graph& graph, const core::Node& node,
                                               int axis);

}  // namespace weir::scheduler
