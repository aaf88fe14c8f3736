// Where a candidate plan has left large temporaries, this computes them again wherever they are
// read, even at a cost in time.
#include <algorithm>
#include <utility>

#include "core/graph/nesting.h"
#include "scheduler/passes.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

class Rematerialiser {
 public:
  Rematerialiser(const Graph& graph, const std::vector<bool>& unwanted, const Strategy& strategy)
      : old_(graph), unwanted_(unwanted), strategy_(strategy), materialised_(graph.nodes.size()) {
    for (const NodeId output : graph.outputs) materialised_[output] = true;
  }

  Graph run(core::HashSet<NodeId>& moved_checks) && {
    const auto stops = [&](NodeId id) { return is_at_hand(id); };
    ReadMover mover(rewriter_, stops);
    rewriter_.rewrite_each([&](NodeId old_id, Node plain) {
      mover.origin = plain.origin;
      // The work for each element that one read may repeat.
      mover.allowance =
          (strategy_.prefer_speed ? 128 : 1024) * static_cast<double>(plain.type.shape.elements());
      const ReadMover::Made moved = rewrite(mover, old_id, plain);
      return moved ? *moved : rewriter_.add(std::move(plain));
    });
    for (const Node& node : old_.nodes) {
      if (mover.moved_checks.contains(node.origin)) moved_checks.insert(node.origin);
    }
    return std::move(rewriter_).finish();
  }

 private:
  bool is_large(NodeId id) const { return old_[id].type.bytes() > strategy_.tile_bytes; }
  bool is_unwanted(NodeId id) const { return is_large(id) && unwanted_[old_[id].origin]; }

  /// Whether reading a node as it is keeps nothing large that is not kept anyway.
  bool is_at_hand(NodeId id) const {
    while (old_[id].is<core::Reshape>() ||
           (old_[id].is<core::Map>() && is_folded_view(old_, old_[id]))) {
      id = old_[id].operands[0];
    }
    if (old_[id].is<core::View>()) return is_at_hand(old_[id].operands[0]);
    return materialised_[id] || !is_large(id) ||
           old_[id].is<core::Parameter, core::Literal, core::Iota>();
  }

  ReadMover::Made rewrite(ReadMover& mover, NodeId id, const Node& plain) {
    const Node& node = old_[id];
    if (!node.is<core::View, core::Gather>()) {
      const auto unwanted = [&](NodeId other) { return is_unwanted(other); };
      if (strategy_.prefer_speed || !is_window_write(old_, node) ||
          !(unwanted(id) || std::ranges::any_of(node.operands, unwanted))) {
        return {};
      }
      return mover.computed(id, Read::whole(node.type.shape));
    }
    NodeId table = node.operands[0];
    while (old_[table].is<core::View, core::Map>() && is_folded_view(old_, old_[table]))
      table = old_[table].operands[0];
    if (!is_unwanted(table) || materialised_[table]) return {};
    Read read{fixed_access(old_, node).value_or(core::Access()), {}, node.type.shape};
    if (!fixed_access(old_, node))
      read = {node.as<core::Gather>()->access,
              {plain.operands.begin() + 1, plain.operands.end()},
              node.type.shape};
    const ReadMover::Made moved = mover.at(node.operands[0], read);
    materialised_[table] = !moved;
    return moved;
  }

  const Graph& old_;
  const std::vector<bool>& unwanted_;
  const Strategy& strategy_;
  std::vector<bool> materialised_;
  core::Rewriter rewriter_{old_};
};

/// It leaves dead nodes, in the loops too.
Graph with_reads_moved(const Graph& graph, const std::vector<bool>& unwanted,
                       const Strategy& strategy, core::HashSet<NodeId>& moved_checks) {
  const Graph outer = with_bodies(graph, [&](const Graph& body) {
    return with_reads_moved(body, unwanted, strategy, moved_checks);
  });
  return Rematerialiser(outer, unwanted, strategy).run(moved_checks);
}

}  // namespace

Graph rematerialise(const Graph& graph, const std::vector<bool>& unwanted,
                    const Strategy& strategy) {
  core::HashSet<NodeId> moved_checks;
  const Graph moved = with_reads_moved(graph, unwanted, strategy, moved_checks);
  // A read may cover a part of a check, and all of that must still run.
  return prune(keep_effects(moved, moved_checks));
}

}  // namespace weir::scheduler
