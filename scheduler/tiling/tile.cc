// Takes the largest node that is left, tries a split along each of its loops, and replaces the best
// fusion group with one tile loop for each stage. Bodies that are still too large are tiled in
// turn.
#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <optional>

#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/cost/target.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/halos/halos.h"
#include "scheduler/passes.h"
#include "scheduler/tiling/fusion_group.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

// In the units of core::work.
constexpr double grain = 1e6;          // Worth handing to another thread.
constexpr double tile_overhead = 3e3;  // Starting a tile.

constexpr std::size_t most_notes = 256;

struct StageSize {
  std::int64_t tile = 0;
  bool too_large = false;  ///< Even one unit outgrows the strategy.
  double time = 0;
  bool in_order = false;
};

struct Candidate {
  FusionGroup group;
  std::vector<StageSize> stages{};
  double cost = 0;

  bool splits() const {
    return std::ranges::any_of(stages,
                               [&](const StageSize& size) { return size.tile < group.units(); });
  }
};

/// Tiles of equal size, but for a shorter last one, and of whole vectors where they are long.
std::int64_t even_tile(std::int64_t units, double most) {
  if (most >= static_cast<double>(units)) return units;
  const auto limit = std::max<std::int64_t>(static_cast<std::int64_t>(most), 1);
  std::int64_t tiles = (units + limit - 1) / limit;
  // A few tiles are shared evenly only if the number of threads divides theirs.
  if (tiles < 16)
    tiles = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(tiles)));
  const std::int64_t tile = (units + tiles - 1) / tiles;
  return tile < 64 ? tile : (tile + 15) / 16 * 16;
}

/// Each step of a loop starts its kernels again, and packs its matrices again. These are the fewest
/// units whose steps outweigh that.
double least_units(const Topology& topology, const FusionGroup& group, const Strategy& strategy) {
  double least = 0;
  for (const auto& [id, axes] : topology.loops) {
    if (!group.contains(id) || axes.splits_steps(group.loop_of(id))) continue;
    const double shared = strategy.prefer_speed ? axes.shared_elements(group.loop_of(id)) : 0;
    const double enough = std::max(large_points(strategy), shared) / 4;
    const double points = widest(topology.graph[id].as<core::Scan>()->body->graph);
    least = std::max(least, static_cast<double>(group.units()) * enough / points);
  }
  return least;
}

/// Whether a reduction feeds back into wide work, as in a softmax.
bool feeds_back(const Graph& body) {
  std::vector<bool> after(body.nodes.size());
  const double wide = widest(body) / 2;
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    const bool follows = std::ranges::any_of(node.operands, [&](NodeId k) { return after[k]; });
    if (follows && !is_folded_view(body, node) && points(body, node) > wide) return true;
    after[id] = follows || node.is<core::Reduce>();
  }
  return false;
}

/// On a GPU, the units that one block of threads should take through a whole stage, or 0. That pays
/// where the stage would otherwise be many kernels: with a loop in it, or a reduction that feeds
/// back.
double block_units(const Topology& topology, const FusionGroup& group, int stage,
                   const FusionGroup::Body& all) {
  const bool loops = has_loops(all.graph);
  if (gpu::needs_the_grid(all.graph) || !(loops || feeds_back(all.graph))) return 0;
  const auto units = static_cast<double>(group.units());
  const double tile =
      std::clamp(std::floor(units * (loops ? 256 : 1024) / widest(all.graph)), 1.0, units);
  const bool many = units / tile >= gpu_target.cores;
  double width = widest(group.body(stage, static_cast<std::int64_t>(tile)).graph);
  for (const NodeId id : all.results) {
    if (group.result_axis(id) >= 0) continue;
    width = std::max(width, static_cast<double>(topology.graph[id].type.shape.elements()));
  }
  return (loops || many) && width <= (many ? 16 : 1) * gpu::block_width ? tile : 0;
}

/// Whether each point of each node has a place of its own. Threads can share such kernels as they
/// are, so tiles are needed only to keep temporaries small.
bool is_pointwise(const Graph& body) {
  return std::ranges::all_of(body.nodes, [&](const Node& node) {
    if (!node.is<core::Scatter>())
      return is_folded_view(body, node) ||
             node.is<core::Parameter, core::Map, core::Gather, core::Concat>();
    return std::all_of(node.operands.begin() + 2, node.operands.end(), [&](NodeId index) {
      return body[index].is<core::View>() && body[index].as<core::View>()->access.empty();
    });
  });
}

/// Whether a graph has independent steps that each run a loop, as under vmap of a while_loop.
bool has_batch_of_loops(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    const auto* scan = node.as<core::Scan>();
    return scan != nullptr && (scan->carries == 0 ? has_loops(scan->body->graph)
                                                  : has_batch_of_loops(scan->body->graph));
  });
}

/// How many units a tile should be a multiple of. Small decompositions, short transforms and small
/// loops take several items side by side, and as long for a part of such a group as for all of it.
std::int64_t group_size(const Graph& body) {
  const auto works_in_groups = [&](const Node& node) {
    if (const auto* op = node.as<core::Fft>())
      return body[node.operands[0]].type.shape[op->axis] <= FftCall::longest_whole_line;
    const auto* op = node.as<core::Library>();
    return op != nullptr && op->decomposes() &&
           core::Decomposition(*op, body[node.operands[0]].type.shape, node.operands.size())
                   .method() == core::Decomposition::Method::small;
  };
  return std::ranges::any_of(body.nodes, works_in_groups) || has_batch_of_loops(body)
             ? LibraryCall::lanes
             : 1;
}

StageSize size_stage(const Topology& topology, const FusionGroup& group, int stage,
                     const Strategy& strategy) {
  const Graph& graph = topology.graph;
  const FusionGroup::Body body = group.body(stage, group.units());
  // Windows pass through memory once. Each tile combines its partial results, and packs the
  // whole operands of its products, again.
  const auto is_product = [](const Node& node) { return node.is<core::Matmul>(); };
  const bool packs = std::any_of(body.graph.nodes.begin(), body.graph.nodes.end(), is_product);
  double window_bytes = 0;
  double repeated_bytes = 0;
  for (std::size_t i = 0; i < body.inputs.size(); ++i) {
    const auto bytes = static_cast<double>(graph[body.inputs[i]].type.bytes());
    if (body.ports[i].axis >= 0) window_bytes += bytes;
    if (body.ports[i].axis < 0 && packs) repeated_bytes += bytes;
  }
  for (const NodeId id : body.results) {
    if (id < 0) continue;
    const auto bytes = static_cast<double>(graph[id].type.bytes());
    (group.result_axis(id) >= 0 ? window_bytes : repeated_bytes) += 2 * bytes;
  }
  const double work = core::work(body.graph) + window_bytes * moving_a_byte;
  const double overhead = tile_overhead + repeated_bytes * moving_a_byte;
  const auto units = static_cast<double>(group.units());
  const auto aim = static_cast<double>(strategy.tile_bytes);
  const double room = aim + (strategy.prefer_speed ? std::min(repeated_bytes, 4 * aim) : 0);
  const double by_memory =
      units * room / static_cast<double>(temporary_bytes(body.graph, strategy) + 1);
  if (!body.carries.empty()) {
    // Threads can only share the work within such a tile, so it may as well be large.
    const std::int64_t tile = even_tile(group.units(), by_memory * (strategy.prefer_speed ? 4 : 1));
    return {tile, by_memory < 1, 2 * work + units / static_cast<double>(tile) * overhead, true};
  }
  if (strategy.gpu) {
    const double own = block_units(topology, group, stage, body);
    const std::int64_t tile =
        even_tile(group.units(), own > 0 ? std::min(own, by_memory) : by_memory);
    return {tile, by_memory < 1,
            work + (own > 0 ? 0 : units / static_cast<double>(tile) * overhead)};
  }
  if (by_memory >= units && is_pointwise(body.graph)) return {group.units(), false, work};
  const double by_work = units * std::max(grain, 32 * overhead) / work;
  const double least = has_loops(body.graph) ? least_units(topology, group, strategy) : 0;
  const double fast = std::max(by_work, 8 * least);
  std::int64_t tile = even_tile(group.units(), std::max(std::min(by_memory, fast), least));
  // Rounding up must not make a tile much too large, as it would if one unit held many items.
  const std::int64_t multiple = group_size(body.graph);
  if (tile < group.units() && (tile > multiple || (strategy.prefer_speed &&
                                                   4 * by_memory >= static_cast<double>(multiple) &&
                                                   group.units() >= 2 * multiple)))
    tile = std::max(tile - tile % multiple, multiple);
  const double tiles = std::ceil(units / static_cast<double>(tile));
  const bool too_large = std::max(by_memory, least) < 1 || fast < 0.25;
  const double idle =
      too_large ? 1 : std::max(std::min(work / grain, double{cpu_target.cores}) / tiles, 1.0);
  return {tile, too_large, (work + tiles * overhead) * idle};
}

/// The loop nest that a split goes through, and its axis. For a Scan, the first operand that it
/// splits.
std::pair<Shape, int> iteration_space(const Topology& topology, NodeId seed, int loop) {
  const Node& node = topology.graph[seed];
  for (std::size_t k = 0; k < node.operands.size() && node.is<core::Scan>(); ++k) {
    const int axis = core::AxisMap::axis_of(topology.maps[seed].operands[k], loop);
    if (axis >= 0) return {topology.graph[node.operands[k]].type.shape, axis};
  }
  return {topology.maps[seed].loops, loop};
}

Candidate evaluate(const Topology& topology, const FusionGroup::Seed& seed,
                   const Strategy& strategy) {
  Candidate candidate{FusionGroup(topology, seed, strategy)};
  const auto [loops, axis] = iteration_space(topology, seed.node, seed.loop);
  double before = 1;
  double after = static_cast<double>(loops[axis]) / static_cast<double>(seed.units);
  for (int i = 0; i < loops.rank(); ++i) {
    if (i != axis) (i < axis ? before : after) *= static_cast<double>(loops[i]);
  }
  for (int stage = 0; stage < candidate.group.stage_count(); ++stage) {
    const StageSize size = size_stage(topology, candidate.group, stage, strategy);
    // A split along an inner axis leaves short runs of neighbouring elements.
    const double run = static_cast<double>(size.tile) * after;
    candidate.cost += size.time * (before > 1 ? 1.01 + 128 / run : 1) * (size.too_large ? 1.2 : 1);
    candidate.stages.push_back(size);
  }
  // Fusion groups differ in extent, so time is measured against the work that each gets done. Of
  // two that are about as fast the smaller wins, and when memory is short it wins in any case.
  double useful = 1;
  for (NodeId id = 0; id < topology.graph.size(); ++id) {
    if (candidate.group.contains(id)) useful += work(topology.graph, topology.graph[id]);
  }
  const double kept = candidate.group.kept_bytes();
  candidate.cost = (candidate.cost + kept * 16 * moving_a_byte) / useful;
  if (kept > static_cast<double>(strategy.tile_bytes)) candidate.cost *= 1.5;
  if (!strategy.prefer_speed) candidate.cost += kept;
  return candidate;
}

/// Tiles the bodies of a graph's scans, which become loops of steps.
Graph tile_loops(Graph graph, const Strategy& strategy, std::vector<Note>& notes) {
  for (Node& node : graph.nodes) {
    if (!node.is<core::Scan>()) continue;
    std::optional<core::Tiling> blocks = tile_in_time(graph, node, strategy, notes);
    if (blocks) {
      node.op = core::TiledLoop{std::make_shared<const core::Tiling>(std::move(*blocks))};
      continue;
    }
    core::Tiling loop = steps_of(graph, node, strategy);
    const auto finish = loop.steps ? tile_graph : tile_loops;
    loop.body = finish(std::move(loop.body), strategy, notes);
    if (loop.remainder) loop.remainder = finish(std::move(*loop.remainder), strategy, notes);
    node.op = core::TiledLoop{std::make_shared<const core::Tiling>(std::move(loop))};
  }
  return graph;
}

class Tiler {
 public:
  Tiler(Graph graph, const Strategy& strategy, std::vector<Note>& notes)
      : graph_(std::move(graph)),
        settled_(graph_.nodes.size()),
        strategy_(strategy),
        notes_(notes) {}

  Graph run() && {
    std::optional<Topology> topology;
    for (NodeId seed = largest(); seed >= 0; seed = largest()) {
      settled_[seed] = true;
      if (!topology) topology.emplace(graph_);
      const std::optional<Candidate> best = best_split(*topology, seed);
      if (best && best->splits()) {
        rewrite(*topology, *best);
        topology.reset();
        continue;
      }
      if (graph_[seed].is<core::Scan>()) add_notes(topology->loops.at(seed).notes());
      if (best) add_notes(best->group.notes(), true);
      for (NodeId id = 0; id < graph_.size() && best; ++id) {
        if (best->group.contains(id)) settled_[id] = true;
      }
    }
    return without_dead_nodes(std::move(graph_));
  }

 private:
  void add_notes(const std::vector<Note>& notes, bool only_on_stored_values = false) {
    for (const Note& note : notes) {
      if (only_on_stored_values && note.kind != Note::Kind::needed_whole) continue;
      if (notes_.size() < most_notes &&
          std::find(notes_.begin(), notes_.end(), note) == notes_.end())
        notes_.push_back(note);
    }
  }

  NodeId largest() const {
    NodeId best = -1;
    double most = large_points(strategy_) - 1;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (settled_[id] || node.is<core::Parameter, core::Result>() || is_folded_view(graph_, node))
        continue;
      // A loop goes first, since a split through it serves all of its steps. A branch has but one.
      const auto* scan = node.as<core::Scan>();
      if (scan != nullptr && scan->length == 1) continue;
      double size = points(graph_, node);
      const bool goes_first = scan != nullptr && size >= large_points(strategy_);
      if (scan != nullptr && strategy_.coupled_tiles && scan->xs > 0)
        size = std::max(size, scan->expected());
      if (const double weight = goes_first ? size * max_elements : size; weight > most) {
        best = id;
        most = weight;
      }
    }
    return best;
  }

  std::optional<Candidate> best_split(const Topology& topology, NodeId seed) const {
    const core::AxisMap& map = topology.maps[seed];
    std::optional<Candidate> best;
    const auto consider = [&](Candidate candidate, bool in_order) {
      if (in_order && !candidate.splits()) return;
      if (!best || candidate.cost < best->cost) best.emplace(std::move(candidate));
    };
    for (int loop = 0; loop < map.loops.rank(); ++loop) {
      const bool in_order = strategy_.coupled_tiles && map.is_ordered(loop);
      for (std::int64_t units = map.loops[loop]; units > 1 && (in_order || map.can_split(loop));) {
        Candidate candidate = evaluate(topology, {seed, loop, units, true}, strategy_);
        const std::int64_t coarser = candidate.group.coarser_units();
        if (candidate.group.has_siblings()) {
          Candidate alone = evaluate(topology, {seed, loop, units, false}, strategy_);
          if (1.1 * alone.cost < candidate.cost) consider(std::move(alone), in_order);
          candidate.cost /= 1.1;
        }
        consider(std::move(candidate), in_order);
        units = coarser;
      }
    }
    return best;
  }

  /// Emits each stage after the nodes outside the fusion group that are ready by then.
  void rewrite(const Topology& topology, const Candidate& candidate) {
    const FusionGroup& group = candidate.group;
    add_notes(group.notes());
    core::Rewriter rewriter(graph_);
    for (int stage = 0; stage <= group.stage_count(); ++stage) {
      for (NodeId id = 0; id < graph_.size(); ++id) {
        const NodeId root = topology.roots[id];
        const bool exists = !group.contains(root) || (root != id && group.is_materialised(root));
        if (exists && group.ready(id) == stage) rewriter.copy(id);
      }
      if (stage == group.stage_count()) break;
      const StageSize& size = candidate.stages[stage];
      if (size.tile < group.units() || size.in_order || strategy_.gpu) {
        add_loop(topology, candidate, stage, rewriter);
      } else {
        add_whole(group.body(stage, size.tile), rewriter);
      }
    }
    std::vector<bool> settled(rewriter.target().nodes.size(), true);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (rewriter[id] >= 0 && !group.contains(id)) settled[rewriter[id]] = settled_[id];
    }
    graph_ = std::move(rewriter).finish();
    settled_ = std::move(settled);
  }

  /// A stage of one tile needs no loop.
  void add_whole(const FusionGroup::Body& body, core::Rewriter& rewriter) const {
    std::vector<NodeId> copies;
    for (Node node : body.graph.nodes) {
      if (const auto* parameter = node.as<core::Parameter>()) {
        const bool is_input = parameter->index < std::ssize(body.inputs);
        copies.push_back(
            is_input
                ? rewriter[body.inputs[parameter->index]]
                : rewriter.add(
                      {core::Literal{{i64}}, {}, node.type, graph_[body.results.front()].origin}));
        continue;
      }
      for (NodeId& operand : node.operands) operand = copies[operand];
      copies.push_back(rewriter.add(std::move(node)));
    }
    for (std::size_t r = 0; r < body.results.size(); ++r)
      rewriter.replace(body.results[r], copies[body.graph.outputs[r]]);
  }

  void add_loop(const Topology& topology, const Candidate& candidate, int stage,
                core::Rewriter& rewriter) {
    const FusionGroup& group = candidate.group;
    const StageSize& size = candidate.stages[stage];
    FusionGroup::Body body = group.body(stage, size.tile);
    const auto loop = std::make_shared<core::Tiling>();
    loop->units = group.units();
    loop->tile = size.tile;
    loop->carries = static_cast<int>(body.carries.size());
    loop->reverse = size.in_order && group.runs_in_reverse();
    loop->inputs.resize(loop->carries);
    loop->inputs.insert(loop->inputs.end(), body.ports.begin(), body.ports.end());
    const NodeId origin =
        graph_[*std::ranges::find_if(body.results, [](NodeId id) { return id >= 0; })].origin;
    core::Operands operands;
    for (const auto& [initial, monoid] : body.carries) {
      const core::Type& type = body.graph[body.graph.outputs[operands.size()]].type;
      operands.push_back(
          initial >= 0
              ? rewriter[initial]
              : rewriter.add({core::Literal{identity(monoid, type.dtype)}, {}, type, origin}));
      loop->results.emplace_back();
      loop->result_types.push_back(type);
    }
    for (const NodeId input : body.inputs) operands.push_back(rewriter[input]);
    const auto finished = [&](Graph graph) {
      Strategy inner = strategy_;
      inner.coupled_tiles = inner.coupled_tiles && !size.in_order;
      return (size.too_large || size.in_order ? tile_graph : tile_loops)(std::move(graph), inner,
                                                                         notes_);
    };
    loop->body = finished(std::move(body.graph));
    if (const std::int64_t rest = loop->units % loop->tile; rest > 0) {
      loop->remainder = finished(group.body(stage, rest).graph);
    }
    const NodeId loop_id = rewriter.add({core::TiledLoop{loop}, operands, {}, origin});
    for (int r = 0; r < std::ssize(body.results); ++r) {
      const NodeId id = body.results[r];
      if (id < 0) continue;
      const Node& node = graph_[id];
      if (r >= loop->carries) {
        core::Tiling::Port& port =
            loop->results.emplace_back(core::Tiling::Port{group.result_axis(id)});
        if (port.axis < 0) port.monoid = topology.maps[id].monoid;
        loop->result_types.push_back(
            {port.monoid ? accumulator_type(*port.monoid, node.type.dtype) : node.type.dtype,
             node.type.shape});
      }
      const core::Type type = loop->result_types[r];
      NodeId value = rewriter.add({core::Result{r}, {loop_id}, type, node.origin});
      if (type != node.type) {
        value = rewriter.add({core::Map{core::Fn::convert}, {value}, node.type, node.origin});
      }
      rewriter.replace(id, value);
    }
  }

  Graph graph_;
  std::vector<bool> settled_;  // It is not to be a seed.
  Strategy strategy_;
  std::vector<Note>& notes_;
};

}  // namespace

std::size_t temporary_bytes(const Graph& graph, const Strategy& strategy) {
  Signature signature;
  for (const NodeId output : graph.outputs)
    signature.outputs.push_back({core::dense_strides(graph[output].type.shape)});
  for (const Node& node : graph.nodes) {
    const auto* parameter = node.as<core::Parameter>();
    if (parameter == nullptr) continue;
    if (parameter->index >= std::ssize(signature.inputs))
      signature.inputs.resize(parameter->index + 1);
    signature.inputs[parameter->index].layout = core::Layout::dense(node.type);
  }
  std::vector<Note> unused;
  Block block = lower_block(tile_graph(graph, {0, 0}, unused), signature, {strategy.tile_bytes, 0});
  assign_buffers(block, 1);
  return block.arena_bytes;
}

Graph tile_graph(Graph graph, const Strategy& strategy, std::vector<Note>& notes) {
  const auto tiled = [&](Graph part) { return Tiler(std::move(part), strategy, notes).run(); };
  if (strategy.coupled_tiles) graph = tile_with_halos(std::move(graph), strategy, notes);
  if (strategy.tile_bytes > 0) graph = by_segments(std::move(graph), strategy, tiled);
  return tile_loops(std::move(graph), strategy, notes);
}

}  // namespace weir::scheduler
