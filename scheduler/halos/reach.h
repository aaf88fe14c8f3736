// How far one axis reaches through a graph, by way of footprints.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/hash_map.h"
#include "core/graph/graph.h"
#include "scheduler/halos/footprint.h"

namespace weir::scheduler {

/// Which nodes of a graph have the axis of a seed, and which can be computed along with it.
class Reach {
 public:
  enum class Kind : std::uint8_t {
    outside,
    along,  ///< It has the axis, or reduces along it.
    edge,   ///< It follows from a few positions at the ends of the axis, as a boundary value does.
  };

  /// With `scan`, the graph is its body, and the axis passes from each carry to the next.
  Reach(const core::Graph& graph, core::NodeId seed, int axis, const core::Scan* scan = nullptr);

  const core::Graph& graph() const { return graph_; }

  /// A node is outside unless it can be computed in the same pass as the seed.
  Kind kind(core::NodeId id) const { return stage_[id] == seed_stage_ ? kind_[id] : Kind::outside; }

  /// The footprint of a node that is along the axis.
  const Footprint& footprint_of(core::NodeId id) const { return prints_.at(id); }

  /// The axis of a node's result, or -1.
  int axis_of(core::NodeId id) const {
    return kind_[id] == Kind::along ? footprint_of(id).result_axis : -1;
  }

 private:
  void spread(core::NodeId seed, int axis);
  void add(core::NodeId id, const Footprint& print);
  void add_producer(core::NodeId id, int axis);
  void add_reader(core::NodeId id, std::size_t operand, int axis);
  void assign_stages(std::int64_t seed_elements);

  const core::Graph& graph_;
  std::vector<Kind> kind_;
  std::vector<int> stage_;
  int seed_stage_ = 0;
  int carries_ = 0;
  core::HashMap<core::NodeId, Footprint> prints_;
  std::vector<core::NodeId> queue_;
};

}  // namespace weir::scheduler
