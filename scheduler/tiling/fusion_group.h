// A fusion group: the nodes that one split reaches, and the stages in which their tiles can be
// computed.
//
// Starting from one loop of one node, the split spreads along the axis maps. Each node that it
// reaches is *split*, if its result has the axis, or else *partial*. A node that needs all of
// another, as any reader of a partial does, belongs to a later stage. That stage computes the split
// values that it needs again, unless they are materialised. A loop is one node here, whose Results
// are split, partial, or *replicated* in each tile.
//
//   y = exp(x);  s = sum(y);  z = y / s         stage 0:  s += sum(exp(x[tile]))
//                                               stage 1:  z[tile] = exp(x[tile]) / s
//
// With coupled tiles, a split also passes along a running sum and along the steps of a scan. The
// tiles of such a stage run in order, and each passes its carries on to the next:
//
//   m = max(cumsum(exp(x)))                       stage 0:  y = c + cumsum(exp(x[tile]))
//                                                           c = y[-1];  m = max(m, max(y))
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>
#include "core/graph/contract.h"
#include "core/graph/graph.h"
#include "scheduler/plan.h"
#include "scheduler/tiling/loop_axes.h"

namespace weir::scheduler {

/// What all the fusion groups of one graph share. Folded views are looked through, and belong to
/// none.
struct Topology {
  explicit Topology(const core::Graph& of);

  const core::Graph& graph;
  std::vector<core::AxisMap> maps;
  std::vector<bool> free;
  std::map<core::NodeId, LoopAxes> loops;

  /// The node that each one is a view of, or itself.
  std::vector<core::NodeId> roots;

  /// The nodes that read each root, with the number of the operand.
  std::vector<std::vector<std::pair<core::NodeId, int>>> readers;
};

/// Nodes with fewer points than this are not worth splitting.
double large_points(const Strategy& strategy);

/// tiled(graph), or if the graph is very deep, the same for each segment of it.
core::Graph by_segments(core::Graph graph, const Strategy& strategy,
                        absl::FunctionRef<core::Graph(core::Graph)> tiled);

class FusionGroup {
 public:
  struct Seed {
    core::NodeId node;
    int loop;
    std::int64_t units;  ///< It divides the length of the loop.

    /// The split also spreads to the other readers of a large input, so that it is fetched once.
    bool takes_siblings;
  };

  FusionGroup(const Topology& topology, const Seed& seed, const Strategy& strategy);

  /// Whether some node is in the group only as a sibling of another.
  bool has_siblings() const { return has_siblings_; }

  /// Fewer and larger units that would pass a reshape at which this split stopped, or else 1.
  std::int64_t coarser_units() const { return coarser_units_; }

  std::int64_t units() const { return units_; }
  int stage_count() const { return stage_count_; }
  bool contains(core::NodeId id) const { return loop_[id] >= 0; }

  /// The loop of a node's axis map that is split.
  int loop_of(core::NodeId id) const { return loop_[id]; }

  /// Whether a node's tiles must run in order. All such nodes of a group run in one direction.
  bool is_ordered(core::NodeId id) const { return topology_.maps[id].is_ordered(loop_[id]); }
  bool runs_in_reverse() const { return reverse_.value_or(false); }

  /// The axis along which a node's result is split, or -1 if it is partial or outside.
  int result_axis(core::NodeId id) const;

  /// The first stage that can compute a node, and the first that can read all of it.
  int stage(core::NodeId id) const { return stage_[id]; }
  int ready(core::NodeId id) const { return ready_[id]; }

  /// Whether the node's stage leaves all of it in memory.
  bool is_materialised(core::NodeId id) const { return materialised_[id]; }

  /// The bytes of the large intermediates that must be materialised for this fusion group to run.
  double kept_bytes() const { return kept_bytes_; }
  const std::vector<Note>& notes() const { return notes_; }

  /// The nodes that a stage must compute for its materialised ones, in order.
  std::vector<core::NodeId> members(int stage) const;

  /// A body for tiles of this many units, and what it reads from the enclosing graph. Its
  /// parameters are the carries, the inputs and the first unit. Its outputs start with the carries.
  struct Body {
    /// It starts as a node of the enclosing graph, or if that is -1 as the monoid's identity.
    struct Carry {
      core::NodeId initial;
      core::Monoid monoid = core::Monoid::sum;
    };

    core::Graph graph;
    std::vector<Carry> carries;
    core::Operands inputs;
    std::vector<core::Tiling::Port> ports;

    /// The node that each output is a part of, or -1 for a carry that only the tiles need.
    std::vector<core::NodeId> results;
  };
  Body body(int stage, std::int64_t tile) const;

 private:
  friend class BodyBuilder;

  bool can_split(core::NodeId id, int loop) const;
  int operand_axis(core::NodeId id, int loop, int operand) const;

  /// The loop of a folded view that a split along its result's axis would follow, or -1.
  int free_loop(core::NodeId id, int axis) const;

  /// The axis of an operand's root that a loop follows, or -1 if it needs all of the root.
  int root_axis(core::NodeId id, int loop, int operand) const;

  /// Whether each tile computes all of a node, as it does a loop's counter.
  bool is_replicated(core::NodeId id) const {
    return contains(id) && (topology_.maps[id].replicated >> loop_[id] & 1U) != 0;
  }

  /// Whether a tile of the node needs only the same tile of an operand that is in the fusion group.
  bool is_inner(core::NodeId id, int operand) const;

  core::NodeId root(core::NodeId id, int operand) const {
    return topology_.roots[topology_.graph[id].operands[operand]];
  }
  int operand_count(core::NodeId id) const {
    return static_cast<int>(topology_.graph[id].operands.size());
  }
  bool is_large(core::NodeId id) const;
  bool is_cut(core::NodeId id, int operand) const;
  bool is_worth_sharing(core::NodeId input, core::NodeId reader) const;
  bool is_reduced(core::NodeId id) const;

  void spread(const Seed& seed);
  void drop_small_ends();
  void assign_stages();
  void choose_materialised();
  std::vector<bool> unrepeatable_extremes() const;
  void keep_compared();
  void keep(core::NodeId id, Note::Kind why, core::NodeId reader);

  const Topology& topology_;
  Strategy strategy_;
  std::int64_t units_;
  mutable std::int64_t coarser_units_ = 1;
  std::optional<bool> reverse_;
  bool has_siblings_ = false;
  int stage_count_ = 0;
  double kept_bytes_ = 0;
  std::vector<int> loop_;
  std::vector<int> stage_;
  std::vector<int> ready_;
  std::vector<bool> materialised_;
  std::vector<Note> notes_;
};

}  // namespace weir::scheduler
