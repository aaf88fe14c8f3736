// Finds the large values that are read at shifted positions, and replaces the region around each
// with overlapping tiles.
#include <algorithm>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/rewriter.h"
#include "scheduler/cost/target.h"
#include "scheduler/halos/halos.h"
#include "scheduler/halos/overlapped_tiles.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;
using Kind = Reach::Kind;

/// For each large intermediate, one bit for each axis along which some reader shifts it.
std::vector<std::uint32_t> shifted_axes(const Graph& graph, const Strategy& strategy) {
  std::vector<std::uint32_t> axes(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (!node.is<core::View, core::Gather, core::Scatter, core::Concat>() ||
        node.type.bytes() <= strategy.tile_bytes)
      continue;
    for (int loop = 0; loop < node.type.shape.rank(); ++loop) {
      const std::optional<Footprint> print = footprint(graph, node, loop);
      for (std::size_t k = 0; print && k < print->operands.size(); ++k) {
        const auto [axis, shift] = print->operands[k];
        const Node& operand = graph[node.operands[k]];
        if (axis < 0 || (shift == 0 && operand.type.shape[axis] == print->length)) continue;
        if (!is_folded_view(graph, operand) && !operand.is<core::Parameter, core::Result>())
          axes[node.operands[k]] |= 1U << axis;
      }
    }
  }
  for (const NodeId output : graph.outputs) axes[output] = 0;
  return axes;
}

/// The nodes of a region whose values are needed outside it.
std::vector<NodeId> exits_of(const Reach& reach) {
  const Graph& graph = reach.graph();
  std::vector<bool> is_exit(graph.nodes.size());
  const auto note_read = [&](NodeId id) {
    while (reach.kind(id) != Kind::outside && is_folded_view(graph, graph[id]) &&
           (reach.kind(id) == Kind::along || reach.kind(graph[id].operands[0]) == Kind::edge)) {
      id = graph[id].operands[0];
    }
    if (reach.kind(id) != Kind::outside) is_exit[id] = true;
  };
  std::ranges::for_each(graph.outputs, note_read);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (reach.kind(id) == Kind::outside) std::ranges::for_each(graph[id].operands, note_read);
  }
  std::vector<NodeId> exits;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_exit[id]) exits.push_back(id);
  }
  return exits;
}

/// Adds what an exit is computed from to the outputs of the region, of which there are `count`.
OverlappedTiles::Result result_for(const Reach& reach, Region& region, NodeId id, int& count) {
  const Node& node = reach.graph()[id];
  if (reach.kind(id) == Kind::edge || reach.axis_of(id) >= 0) {
    region.add_output({id, reach.axis_of(id)});
    return OverlappedTiles::Result::copy_of(node, count++, reach.axis_of(id));
  }
  OverlappedTiles::Result result{node, {}, -1, axis_map(reach.graph(), node).monoid};
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    region.add_output(
        {node.operands[k], result.axes.emplace_back(reach.footprint_of(id).operands[k].axis)});
    result.node.operands[k] = count++;
  }
  return result;
}

std::optional<Graph> with_region_tiled(const Reach& reach, const Strategy& strategy,
                                       std::vector<Note>& notes) {
  const Graph& graph = reach.graph();
  Region region(reach, false);
  region.add_nodes();
  OverlappedTiles tiles;
  const std::vector<NodeId> exits = exits_of(reach);
  int count = 0;
  for (const NodeId id : exits) tiles.results.push_back(result_for(reach, region, id, count));
  const auto is_tiled = [](const OverlappedTiles::Result& result) {
    return result.axis >= 0 || result.monoid;
  };
  if (!region.is_valid() || std::ranges::none_of(tiles.results, is_tiled)) return {};
  tiles.shortened = [&](std::int64_t by) { return region.shortened(by); };
  tiles.margins = region.margins();
  tiles.shortest = region.shortest();

  // The nodes that do not depend on the region come before it, and the others after it.
  Builder outer;
  Values copies = outer.parameters_of(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Values operands = pick(copies, graph[id].operands);
    if (!copies[id] && reach.kind(id) == Kind::outside &&
        std::ranges::all_of(operands, &Builder::Value::owner))
      copies[id] = outer.clone(graph[id], operands);
  }
  for (const auto& [id, axis] : region.inputs()) {
    tiles.inputs.push_back(copies[id]);
    tiles.input_axes.push_back(axis);
  }
  const std::int64_t all = tiles.interior();
  if (all < 2 * region.least_tile()) return {};
  const auto bytes = static_cast<double>(temporary_bytes(simplify(tiles.body(all)), strategy));
  const std::int64_t halo = tiles.margins.before + tiles.margins.after;
  const auto fitting = static_cast<std::int64_t>(
      static_cast<double>(all) *
      std::min(static_cast<double>(strategy.tile_bytes) / (bytes + 1), 1.0));
  const std::int64_t tile = tiles.even_tile(
      std::max({fitting - halo, (strategy.prefer_speed ? 8 : 2) * halo, 2 * region.least_tile()}));
  if (tile < region.least_tile() || !tiles.is_worthwhile(tile)) return {};

  outer.origin = graph[exits.front()].origin;
  const Values made = tiles.add_to(outer, tile, strategy, notes);
  for (std::size_t r = 0; r < exits.size(); ++r) copies[exits[r]] = made[r];
  return without_dead_nodes(outer.finish(outer.call(graph, {}, {}, copies)));
}

}  // namespace

Graph tile_with_halos(Graph graph, Strategy strategy, std::vector<Note>& notes) {
  // Stencils stream as fast from the last cache, and larger tiles repeat less.
  if (strategy.prefer_speed)
    strategy.tile_bytes = std::max(strategy.tile_bytes, shared_cache_bytes);
  // By origin, which outlasts a rewrite. Each node is tried once along each axis.
  core::HashMap<NodeId, std::uint32_t> tried;
  std::vector<std::uint32_t> shifted = shifted_axes(graph, strategy);
  for (int axis = 0; axis < max_rank; ++axis) {
    for (NodeId seed = 0; seed < graph.size(); ++seed) {
      if (((shifted[seed] & ~tried[graph[seed].origin]) >> axis & 1U) == 0) continue;
      tried[graph[seed].origin] |= 1U << axis;
      const Reach reach(graph, seed, axis);
      for (NodeId id = 0; id < graph.size(); ++id) {
        if (reach.kind(id) == Kind::along && reach.axis_of(id) >= 0)
          tried[graph[id].origin] |= 1U << reach.axis_of(id);
      }
      std::optional<Graph> tiled = with_region_tiled(reach, strategy, notes);
      if (!tiled) continue;
      graph = std::move(*tiled);
      shifted = shifted_axes(graph, strategy);
      seed = -1;
    }
  }
  return graph;
}

}  // namespace weir::scheduler
