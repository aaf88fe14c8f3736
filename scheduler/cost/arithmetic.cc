#include "scheduler/cost/arithmetic.h"

#include "core/graph/contract.h"
#include "scheduler/passes.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;

bool only_addresses(const Graph& graph, const Node& node) {
  if (node.applies(core::Fn::select)) return follows_from_positions(graph, graph[node.operands[0]]);
  return node.applies(core::Fn::copy) || node.is<core::Concat>() || fixed_access(graph, node) ||
         follows_from_positions(graph, node);
}

double arithmetic(const core::Tiling& tiling) {
  const double each = scheduler::arithmetic(tiling.body);
  if (tiling.steps) return tiling.steps->expected() * each;
  const std::int64_t tiles = tiling.units / tiling.tile;
  return static_cast<double>(tiles) * each +
         (tiling.remainder ? scheduler::arithmetic(*tiling.remainder) : 0);
}

}  // namespace

double arithmetic(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes) {
    if (const auto* scan = node.as<core::Scan>()) {
      total += scan->expected() * arithmetic(scan->body->graph);
    } else if (const auto* loop = node.as<core::TiledLoop>()) {
      total += arithmetic(*loop->tiling);
    } else if (!only_addresses(graph, node)) {
      total += work(graph, node);
    }
  }
  return total;
}

}  // namespace weir::scheduler
