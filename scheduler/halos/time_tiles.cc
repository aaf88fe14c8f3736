// Time tiling. A scan of a stencil sweeps its whole state at each step, which is slow once that is
// larger than the cache. Each step only widens the margins, so a tile can take several steps alone:
//
//   for each block of steps:  for each tile:  for each step of the block:  u[tile] = f(u[tile])
#include <algorithm>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/cost/target.h"
#include "scheduler/halos/halos.h"
#include "scheduler/halos/overlapped_tiles.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// A body in which each carry has a parameter, at the position of its index.
Graph with_all_carries(const core::Scan& scan, const Graph& graph, const Node& loop) {
  Builder b;
  b.origin = loop.origin;
  Values parameters;
  for (const NodeId operand : loop.operands) {
    core::Type type = graph[operand].type;
    if (scan.is_x(parameters.size())) type.shape.erase(0);
    parameters.push_back(b.parameter(type));
  }
  return b.finish(b.call(scan.body->graph, parameters));
}

class TimeTiler {
 public:
  TimeTiler(const Node& loop, const Graph& step, NodeId seed, int axis)
      : loop_(loop),
        scan_(*loop.as<core::Scan>()),
        step_(step),
        reach_(step, seed, axis, &scan_),
        region_(reach_, true) {
    for (int k = 0; k < scan_.carries; ++k) region_.add_input({k, reach_.axis_of(k)});
    for (int k = scan_.carries; scan_.is_x(k); ++k) region_.add_input({k, -1});
    region_.add_nodes();
    for (int k = 0; k < scan_.carries; ++k)
      region_.add_output({step.outputs[k], reach_.axis_of(k)});
  }

  bool is_valid() const {
    for (int k = 0; k < scan_.carries; ++k) {
      if (region_.is_edge_value(k)) return false;
    }
    // An x that has the axis would be fetched at each step in any case.
    const auto is_x = [&](const Region::Window& input) {
      return input.second >= 0 && scan_.is_x(input.first);
    };
    return region_.is_valid() && region_.margins().depth > 0 &&
           std::ranges::none_of(region_.inputs(), is_x);
  }

  const Region& region() const { return region_; }

  /// The bytes that a step reads or writes, with those of its temporaries.
  double working_set(const Strategy& strategy) const {
    std::size_t bytes = temporary_bytes(step_, strategy);
    for (const auto& [id, axis] : region_.inputs()) {
      if (axis >= 0 && !step_[id].is<core::Iota>())
        bytes += (scan_.is_carry(id) ? 2 : 1) * step_[id].type.bytes();
    }
    return static_cast<double>(bytes);
  }

  /// Adds the parameters of a block of steps to a builder, and describes the tiles of that block.
  OverlappedTiles block(Builder& b, std::int64_t steps) const {
    b.origin = loop_.origin;
    Values operands;
    for (NodeId k = 0; k < std::ssize(loop_.operands); ++k) {
      core::Type type = step_[k].type;
      if (scan_.is_x(k)) type.shape.insert(0, steps);
      operands.push_back(b.parameter(type));
    }
    OverlappedTiles tiles;
    for (const auto& [id, axis] : region_.inputs()) {
      tiles.inputs.push_back(step_[id].is<core::Iota>() ? b.clone(step_[id], {}) : operands[id]);
      tiles.input_axes.push_back(axis);
    }
    for (int k = 0; k < scan_.carries; ++k)
      tiles.results.push_back(
          OverlappedTiles::Result::copy_of(step_[step_.outputs[k]], k, reach_.axis_of(k)));
    const Margins& each = region_.margins();
    tiles.margins = {steps * each.before, steps * each.after, steps * each.depth};
    tiles.shortest = region_.shortest();
    tiles.shortened = [this, steps](std::int64_t by) { return shortened(steps, by); };
    return tiles;
  }

 private:
  Graph shortened(std::int64_t steps, std::int64_t by) const {
    Builder b;
    b.origin = loop_.origin;
    Values operands;
    for (const auto& [id, axis] : region_.inputs()) {
      core::Type type = step_[id].type;
      if (axis >= 0) type.shape[axis] -= by;
      if (scan_.is_x(operands.size())) type.shape.insert(0, steps);
      operands.push_back(b.parameter(type));
    }
    core::Scan block = with_body(scan_, region_.shortened(by));
    block.length = steps;
    return b.finish(b.loop(block, operands));
  }

  const Node& loop_;
  const core::Scan& scan_;
  const Graph& step_;
  Reach reach_;
  Region region_;
};

struct Sizes {
  std::int64_t steps;
  std::int64_t tile;
};

/// The most steps for which a tile that fits in a cache is still much wider than its halo.
std::optional<Sizes> choose_sizes(const TimeTiler& tiler, std::int64_t all_steps,
                                  std::int64_t length, const Strategy& strategy) {
  const double bytes = tiler.working_set(strategy);
  if (bytes <= cpu_target.levels[2].bytes) return {};
  for (const std::size_t room : {cache_bytes * 3 / 4, shared_cache_bytes * 3 / 2}) {
    const auto fitting =
        static_cast<std::int64_t>(static_cast<double>(length) * static_cast<double>(room) / bytes);
    for (std::int64_t steps = std::min<std::int64_t>(all_steps, 32);
         steps >= (room < cache_bytes ? 16 : 4); steps = steps * 3 / 4) {
      Builder unused;
      const OverlappedTiles tiles = tiler.block(unused, steps);
      const std::int64_t halo = tiles.margins.before + tiles.margins.after;
      if (fitting < 6 * halo) continue;
      const std::int64_t tile = tiles.even_tile(fitting - halo);
      if (tile >= tiler.region().least_tile() && tiles.is_worthwhile(tile))
        return Sizes{steps, tile};
    }
  }
  return {};
}

}  // namespace

std::optional<core::Tiling> tile_in_time(const Graph& graph, const Node& node,
                                         const Strategy& strategy, std::vector<Note>& notes) {
  const auto& scan = *node.as<core::Scan>();
  const Graph& body = scan.body->graph;
  const auto is_opaque = [](const Node& inner) { return inner.is<core::Scan, core::Host>(); };
  if (!strategy.coupled_tiles || !strategy.prefer_speed || strategy.gpu || !scan.is_fixed() ||
      scan.length < 4 || scan.carries != std::ssize(body.outputs) ||
      std::ranges::any_of(body.nodes, is_opaque)) {
    return {};
  }
  const Graph step = with_all_carries(scan, graph, node);
  NodeId largest = 0;
  for (NodeId k = 0; k < scan.carries; ++k) {
    if (step[k].type.bytes() > step[largest].type.bytes()) largest = k;
  }
  for (int axis = 0; axis < step[largest].type.shape.rank(); ++axis) {
    const TimeTiler tiler(node, step, largest, axis);
    if (!tiler.is_valid()) continue;
    const std::optional<Sizes> sizes =
        choose_sizes(tiler, scan.length, step[largest].type.shape[axis], strategy);
    if (!sizes) continue;
    const std::int64_t steps = sizes->steps;
    const auto body_of = [&](std::int64_t count) {
      Builder b;
      const OverlappedTiles tiles = tiler.block(b, count);
      const Graph block = b.finish(tiles.add_to(b, sizes->tile, {max_elements, 0}, notes));
      return tile_graph(block, {0, 0}, notes);
    };
    core::Tiling loop = steps_of(graph, node, {0, 0});
    loop.steps.reset();
    loop.tile = steps;
    loop.body = body_of(steps);
    if (scan.length % steps > 0) loop.remainder = body_of(scan.length % steps);
    return loop;
  }
  return {};
}

}  // namespace weir::scheduler
