#include "scheduler/tiling/fusion_group.h"

#include <algorithm>
#include <numeric>

namespace weir::scheduler {

using core::AxisMap;
using core::Node;
using core::NodeId;

Topology::Topology(const core::Graph& of) : graph(of), readers(of.nodes.size()) {
  maps.reserve(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto* result = node.as<core::Result>();
    if (node.is<core::Scan>()) {
      maps.push_back(loops.try_emplace(id, graph, id).first->second.map());
    } else if (result != nullptr && loops.contains(node.operands[0])) {
      maps.push_back(loops.at(node.operands[0]).result_map(result->index));
    } else {
      maps.push_back(axis_map(graph, node));
    }
    // A loop of tiles writes its part of a concatenation in place, which a split would undo.
    const auto is_tiled = [&](NodeId part) {
      return graph[part].is<core::Result>() && graph[graph[part].operands[0]].is<core::TiledLoop>();
    };
    if (node.is<core::Concat>() && std::ranges::any_of(node.operands, is_tiled))
      maps.back().non_tileable = ~0U;
    free.push_back(is_folded_view(graph, node));
    roots.push_back(free[id] && !node.operands.empty() ? roots[node.operands[0]] : id);
    for (int k = 0; k < std::ssize(node.operands) && !free[id]; ++k) {
      readers[roots[node.operands[k]]].emplace_back(id, k);
    }
  }
}

double large_points(const Strategy& strategy) {
  const double points = std::max(static_cast<double>(strategy.tile_bytes) / 128, 16.0);
  return strategy.gpu ? std::min(points, 4096.0) : points;
}

FusionGroup::FusionGroup(const Topology& topology, const Seed& seed, const Strategy& strategy)
    : topology_(topology),
      strategy_(strategy),
      units_(seed.units),
      loop_(topology.maps.size(), -1),
      stage_(loop_.size()),
      ready_(loop_.size()),
      materialised_(loop_.size()) {
  spread(seed);
  drop_small_ends();
  assign_stages();
  choose_materialised();
  keep_compared();
}

int FusionGroup::result_axis(NodeId id) const {
  return AxisMap::axis_of(topology_.maps[id].result, loop_[id]);
}

int FusionGroup::operand_axis(NodeId id, int loop, int operand) const {
  return AxisMap::axis_of(topology_.maps[id].operands[operand], loop);
}

bool FusionGroup::can_split(NodeId id, int loop) const {
  const AxisMap& map = topology_.maps[id];
  const bool runs_in_order = strategy_.coupled_tiles && map.is_ordered(loop) &&
                             reverse_.value_or(map.reverse) == map.reverse;
  if (!map.can_split(loop) && !runs_in_order) return false;
  std::int64_t common = std::gcd(units_, map.loops[loop]);
  for (int k = 0; k < operand_count(id); ++k) {
    const int axis = operand_axis(id, loop, k);
    const Shape& shape = topology_.graph[topology_.graph[id].operands[k]].type.shape;
    if (axis >= 0) common = std::gcd(common, shape[axis]);
  }
  if (common < units_) coarser_units_ = std::max(coarser_units_, common);
  return common == units_;
}

int FusionGroup::free_loop(NodeId id, int axis) const {
  return axis >= 0 && topology_.free[id] && can_split(id, axis) ? axis : -1;
}

int FusionGroup::root_axis(NodeId id, int loop, int operand) const {
  int axis = operand_axis(id, loop, operand);
  for (NodeId at = topology_.graph[id].operands[operand]; at != topology_.roots[at];
       at = topology_.graph[at].operands[0]) {
    axis = operand_axis(at, free_loop(at, axis), 0);
  }
  return axis;
}

bool FusionGroup::is_inner(NodeId id, int operand) const {
  if (!contains(id)) return false;
  if (topology_.graph[id].is<core::Result>()) return true;
  const int axis = result_axis(root(id, operand));
  return (axis >= 0 || is_replicated(root(id, operand))) &&
         axis == root_axis(id, loop_[id], operand);
}

bool FusionGroup::is_large(NodeId id) const {
  const Node& node = topology_.graph[id];
  if (node.is<core::Result>()) return is_large(node.operands[0]);
  const auto elements = static_cast<double>(node.type.shape.elements());
  const auto* scan = node.as<core::Scan>();
  const double steps = scan != nullptr && is_ordered(id) ? scan->expected() : 1;
  return std::max(elements, steps * std::max(points(topology_.graph, node), 1.0)) >=
         large_points(strategy_);
}

void FusionGroup::spread(const Seed& seed) {
  std::vector<NodeId> queue;
  const auto reach = [&](NodeId id, int by) {
    if (contains(id) || topology_.free[id] || !can_split(id, by)) return;
    if (topology_.graph[id].is<core::Result>()) id = root(id, 0);
    const std::size_t first = queue.size();
    queue.push_back(id);
    if (topology_.graph[id].is<core::Scan>()) {
      for (const auto& [result, k] : topology_.readers[id]) queue.push_back(result);
    }
    for (std::size_t i = first; i < queue.size(); ++i) loop_[queue[i]] = by;
    if (is_ordered(id)) reverse_ = topology_.maps[id].reverse;
  };
  const auto reach_readers = [&](NodeId id, int axis) {
    for (const auto& [reader, k] : topology_.readers[id]) {
      if (!contains(id) && !is_worth_sharing(id, reader)) continue;
      for (int by = 0; by < topology_.maps[reader].loops.rank(); ++by) {
        if (root_axis(reader, by, k) == axis && !is_cut(reader, k)) reach(reader, by);
      }
    }
  };
  std::map<NodeId, int> inputs;  // The large operands whose other readers are yet to be reached.
  std::vector<bool> is_listed(loop_.size());
  reach(seed.node, seed.loop);
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const NodeId id = queue[next];
    for (int k = 0; k < operand_count(id); ++k) {
      const NodeId operand = root(id, k);
      const Shape& result = topology_.maps[operand].result;
      const int axis = root_axis(id, loop_[id], k);
      if (axis >= 0 && axis < result.rank() && !is_cut(id, k))
        reach(operand, static_cast<int>(result[axis]));
      if (seed.takes_siblings && axis >= 0 && !contains(operand) && !topology_.free[operand] &&
          !is_listed[operand] && is_worth_sharing(operand, id)) {
        is_listed[operand] = true;
        inputs[operand] = axis;
      }
    }
    if (result_axis(id) >= 0) reach_readers(id, result_axis(id));
    if (next + 1 < queue.size()) continue;
    for (const auto& [input, axis] : std::exchange(inputs, {})) reach_readers(input, axis);
    has_siblings_ |= next + 1 < queue.size();
  }
}

/// A few values that are spread over a large array are better stored than the array is. They often
/// lie between a loop and its gradient, which run in opposite directions and so cannot share a
/// group.
bool FusionGroup::is_cut(NodeId id, int operand) const {
  const Node& node = topology_.graph[id];
  return strategy_.coupled_tiles && node.is<core::Scatter>() && operand == 1 &&
         4 * topology_.graph[node.operands[1]].type.bytes() <= node.type.bytes();
}

/// Whether fetching an input is a notable part of a reader's time, or very many nodes read it. One
/// group for each of those would take long to plan.
bool FusionGroup::is_worth_sharing(NodeId input, NodeId reader) const {
  constexpr std::size_t many = 16;
  const core::Graph& graph = topology_.graph;
  const auto bytes = static_cast<double>(graph[input].type.bytes());
  // A copy may turn out to cost nothing, unless it is in a tile.
  if (graph[reader].is<core::Scan>() || graph[reader].applies(core::Fn::copy) ||
      work(graph, graph[reader]) > 2 * bytes * moving_a_byte)
    return false;
  return bytes > 8 * cache_bytes || (topology_.readers[input].size() > many && is_large(input));
}

/// A small node stays only if it lies between large ones, where leaving it out would end a stage.
void FusionGroup::drop_small_ends() {
  const NodeId count = topology_.graph.size();
  std::vector<bool> after_large(count);
  std::vector<bool> before_large(count);
  for (NodeId id = 0; id < count; ++id) {
    if (!contains(id)) continue;
    after_large[id] = before_large[id] = is_large(id);
    for (int k = 0; k < operand_count(id); ++k) {
      if (is_inner(id, k) && after_large[root(id, k)]) after_large[id] = true;
    }
  }
  for (NodeId id = count - 1; id >= 0; --id) {
    // A loop with small steps is left out in any case, and its Results with it.
    const bool is_loop = topology_.graph[id].is<core::Scan, core::Result>();
    if (!after_large[id] || !before_large[id] || (is_loop && !is_large(id))) loop_[id] = -1;
    for (int k = 0; k < operand_count(id); ++k) {
      if (is_inner(id, k)) before_large[root(id, k)] = true;
    }
  }
}

void FusionGroup::assign_stages() {
  for (NodeId id = 0; id < topology_.graph.size(); ++id) {
    for (int k = 0; k < operand_count(id); ++k) {
      const NodeId operand = root(id, k);
      stage_[id] = std::max(stage_[id], is_inner(id, k) ? stage_[operand] : ready_[operand]);
    }
    ready_[id] = stage_[id] + (contains(id) ? 1 : 0);
    stage_count_ = std::max(stage_count_, ready_[id]);
  }
}

void FusionGroup::keep(NodeId id, Note::Kind why, NodeId reader) {
  const core::Graph& graph = topology_.graph;
  if (materialised_[id] || topology_.free[id] || graph[id].is<core::Parameter, core::Scan>() ||
      (graph[id].is<core::Result>() && !contains(id))) {
    return;
  }
  materialised_[id] = true;
  if (static_cast<double>(graph[id].type.shape.elements()) < large_points(strategy_)) return;
  kept_bytes_ += static_cast<double>(graph[id].type.bytes());
  // A loop has notes of its own.
  if (result_axis(id) >= 0 && !graph[reader].is<core::Scan>())
    notes_.push_back({why, graph[id].origin, graph[reader].origin, units_, result_axis(id)});
}

/// Stages may have different tiles, and a sum's last bits depend on them. That matters where a
/// value is compared with its own maximum, as in the gradient of one.
std::vector<bool> FusionGroup::unrepeatable_extremes() const {
  const core::Graph& graph = topology_.graph;
  std::vector<bool> inexact(graph.nodes.size());
  std::vector<bool> marked(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!contains(id)) continue;
    const auto* reduce = graph[id].as<core::Reduce>();
    const bool is_extreme = reduce != nullptr && is_exact(reduce->monoid);
    inexact[id] = !is_extreme && is_floating(graph[id].type.dtype) &&
                  graph[id].is<core::Reduce, core::Matmul, core::Scatter, core::Result>();
    for (int k = 0; k < operand_count(id); ++k) {
      if (!is_inner(id, k) || !inexact[root(id, k)]) continue;
      inexact[id] = true;
      if (is_extreme) marked[root(id, k)] = true;
    }
  }
  return marked;
}

/// Whether it is reduced to one number. Such a value is worth keeping: it ends a chain of work, and
/// a later stage that only weighs it against that number then needs none of the chain.
bool FusionGroup::is_reduced(NodeId id) const {
  return std::ranges::any_of(topology_.readers[id], [&](const std::pair<NodeId, int>& read) {
    const Node& reader = topology_.graph[read.first];
    return reader.is<core::Reduce>() && reader.type.shape.elements() == 1 &&
           stage_[read.first] == stage_[id];
  });
}

void FusionGroup::choose_materialised() {
  const core::Graph& graph = topology_.graph;
  for (const NodeId output : graph.outputs) materialised_[topology_.roots[output]] = true;
  // How many stages a tile of each node reaches back through, by way of values not kept.
  std::vector<int> repeats(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (topology_.free[id]) continue;
    for (int k = 0; k < operand_count(id); ++k) {
      const NodeId operand = root(id, k);
      if (!is_inner(id, k)) {
        // A part costs nothing, as it is written straight into its concatenation.
        if (graph[id].is<core::Concat>()) materialised_[operand] = true;
        if (contains(id) || contains(operand)) keep(operand, Note::Kind::needed_whole, id);
        continue;
      }
      const bool later = stage_[operand] < stage_[id];
      const bool stays_in_cache = strategy_.prefer_speed && !strategy_.gpu && is_reduced(operand) &&
                                  4 * graph[operand].type.bytes() <= strategy_.tile_bytes;
      if (later &&
          (repeats[operand] >= strategy_.max_repeats || !is_large(operand) || stays_in_cache)) {
        keep(operand, Note::Kind::costly, id);
      }
      if (!later || !materialised_[operand]) {
        repeats[id] = std::max(repeats[id], repeats[operand] + (later ? 1 : 0));
      }
    }
    // A deep product takes longer to repeat than to fetch, and so does all that follows from it.
    constexpr std::int64_t deep = 64;
    if (strategy_.prefer_speed && graph[id].is<core::Matmul>() &&
        topology_.maps[id].loops[-1] >= deep) {
      repeats[id] = strategy_.max_repeats;
    }
    if (contains(id) && result_axis(id) < 0 && ready_[id] < stage_count_ && !is_replicated(id) &&
        !graph[id].is<core::Scan>()) {
      notes_.push_back({Note::Kind::feeds_back, graph[id].origin, -1, units_});
    }
  }
}

/// A comparison with an extreme is made only once if the stage of the extreme can make it, and
/// otherwise on the very values that the extreme was taken of.
void FusionGroup::keep_compared() {
  const std::vector<bool> unrepeatable = unrepeatable_extremes();
  std::vector<int> last_stage = stage_;
  for (NodeId id = topology_.graph.size() - 1; id >= 0; --id) {
    const auto* map = topology_.graph[id].as<core::Map>();
    for (int k = 0; k < operand_count(id) && map != nullptr && is_comparison(map->fn); ++k) {
      const NodeId operand = root(id, k);
      if (!is_inner(id, k) || !unrepeatable[operand] || materialised_[operand]) continue;
      if (stage_[id] > stage_[operand]) {
        keep(operand, Note::Kind::compared, id);
      } else if (last_stage[id] > stage_[id]) {
        keep(id, Note::Kind::compared, id);
      }
    }
    for (int k = 0; k < operand_count(id); ++k) {
      int& last = last_stage[root(id, k)];
      if (is_inner(id, k)) last = std::max(last, materialised_[id] ? stage_[id] : last_stage[id]);
    }
  }
}

std::vector<NodeId> FusionGroup::members(int stage) const {
  std::vector<bool> needed(loop_.size());
  std::vector<NodeId> members;
  for (NodeId id = topology_.graph.size() - 1; id >= 0; --id) {
    if (!contains(id) || !(materialised_[id] ? stage_[id] == stage : needed[id])) continue;
    members.push_back(id);
    for (int k = 0; k < operand_count(id); ++k) {
      if (is_inner(id, k)) needed[root(id, k)] = true;
    }
  }
  std::reverse(members.begin(), members.end());
  return members;
}

}  // namespace weir::scheduler
