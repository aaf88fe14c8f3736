// Gives each reader a copy of the arithmetic on positions that it reads, such as a mask or an
// index. Computing that again costs less than loading it, and a value with one reader is never
// stored. Within a kernel the backends merge the copies again.
#include <algorithm>
#include <utility>

#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/fusion/fold_views.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// The cheap operations that give a node from iotas and single numbers, or more than `most`.
int steps_from_positions(const Graph& graph, const Node& node, int most) {
  const auto* view = node.as<core::View>();
  if (node.is<core::Literal, core::Iota>() || (view != nullptr && view->access.empty())) return 0;
  const auto* map = node.as<core::Map>();
  if (map == nullptr || info(map->fn).cost > info(core::Fn::wrap).cost ||
      map->fn == core::Fn::copy || is_floating(node.type.dtype)) {
    return most + 1;
  }
  int steps = 1;
  for (const NodeId operand : node.operands) {
    if (steps <= most) steps += steps_from_positions(graph, graph[operand], most - steps);
  }
  return steps;
}

}  // namespace

bool follows_from_positions(const Graph& graph, const Node& node) {
  constexpr int most_steps = 12;
  return node.is<core::Map>() && static_cast<double>(node.type.shape.elements()) > small_state &&
         steps_from_positions(graph, node, most_steps) <= most_steps;
}

Graph copy_positions(const Graph& source) {
  const Graph graph = with_bodies(source, copy_positions);
  core::Rewriter rewriter(graph);
  const auto copy = [&](const auto& self, NodeId id) -> NodeId {
    if (!graph[id].is<core::Map>()) return rewriter[id];
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = self(self, operand);
    return rewriter.add(std::move(node));
  };
  rewriter.rewrite_each([&](NodeId id, Node node) {
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const NodeId operand = graph[id].operands[k];
      if (reads_pointwise(node, k) && follows_from_positions(graph, graph[operand]) &&
          !follows_from_positions(graph, graph[id])) {
        node.operands[k] = copy(copy, operand);
      }
    }
    return rewriter.add(std::move(node));
  });
  return without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace weir::scheduler
