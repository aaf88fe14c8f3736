// A region: the nodes that footprints connect along one axis, and that can be computed together.
//
// A tile of a region is the same program on a shorter axis. It treats its own ends as those of the
// arrays, so its values are wrong near them, and each shift spreads that a little further:
//
//   y = sin(x);  z = y[1:] - y[:-1];  w = z + roll(z, 1)         w is wrong at one position
//
// Tiles therefore overlap by a *margin*. The true ends come from one more copy of the program,
// whose arrays have had their middle cut out.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/hash_map.h"
#include "core/graph/graph.h"
#include "scheduler/halos/reach.h"

namespace weir::scheduler {

struct Margins {
  /// The positions that are wrong at the start and at the end of a tile.
  std::int64_t before = 0;
  std::int64_t after = 0;

  /// A bound on the positions that are wrong on each side of a cut.
  std::int64_t depth = 0;

  void widen_to(const Margins& other);
};

/// The nodes of a Reach that some values need, as a graph of their own.
class Region {
 public:
  /// A node of the source, and its axis or -1.
  using Window = std::pair<core::NodeId, int>;

  /// With `is_closed` only parameters and iotas are inputs, and other nodes are copied in.
  Region(const Reach& reach, bool is_closed)
      : reach_(reach), source_(reach.graph()), is_closed_(is_closed) {}

  /// Copies the nodes in. Inputs that are to come first must have been added before.
  void add_nodes();

  /// Each of these gives the next parameter or output of the region's graph.
  void add_input(Window window) { (void)local(window); }
  void add_output(Window window);

  /// It is false if some output cannot be computed in tiles.
  bool is_valid() const { return is_valid_; }

  /// What each parameter of the graph stands for.
  const std::vector<Window>& inputs() const { return inputs_; }

  /// The margins of all the outputs that have the axis.
  const Margins& margins() const { return margins_; }

  bool is_edge_value(int output) const;
  std::int64_t shortest() const { return shortest_; }

  /// With fewer positions than this, what happens at one end of a tile would pass the other end.
  std::int64_t least_tile() const { return 2 * (longest_ - shortest_ + widest_step_) + 1; }

  /// The graph, with this many positions fewer along the axis.
  core::Graph shortened(std::int64_t by) const;

 private:
  struct Local {
    int axis = -1;
    int array_axis = -1;           // The coordinate of its access that is along the axis.
    bool counts_from_end = false;  // It is an iota that is compared with a position near the end.
    Margins margins{};
    std::optional<bool> interior{};  // The value that a test has, away from the ends.
  };

  core::NodeId local(Window window);
  core::NodeId add(core::Node node, const Local& local);
  core::NodeId input(Window window);
  core::NodeId without_axis(core::NodeId id);
  core::NodeId along(core::NodeId id, const Footprint& print);
  std::optional<core::NodeId> test_of_position(const core::Node& node, int axis);
  void use_tests(const core::Node& node, Local& own) const;

  const Reach& reach_;
  const core::Graph& source_;
  bool is_closed_;
  bool is_valid_ = true;
  core::Graph graph_;
  std::vector<Local> locals_;
  core::HashMap<Window, core::NodeId> known_;
  std::vector<Window> inputs_;
  Margins margins_;
  std::int64_t shortest_ = max_elements;
  std::int64_t longest_ = 0;
  std::int64_t widest_step_ = 0;
};

}  // namespace weir::scheduler
