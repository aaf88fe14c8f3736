// If a loss reads a scan's ys, the gradient's loop reads a function of them at each step, and so
// they would all be stored. This moves that function into the step, and has it read a copy of the
// ys that is on the tape, which checkpoints can then replace:
//
//   ys = scan(...);  c = 2 * (ys - data);  for t in reverse:  use c[t]
//
//   ys, tape = scan(...);                  for t in reverse:  use 2 * (tape[t] - data[t])
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::AxisMap;
using core::Graph;
using core::Node;
using core::NodeId;

/// The nodes between the ys of one loop and the xs of a later one that runs the other way.
struct Bridge {
  NodeId forward = -1;
  std::vector<NodeId> ys{};
  std::vector<NodeId> nodes{};  ///< In order.
  std::vector<int> axes{};      ///< For each node of the graph, its axis of steps or -1.
};

/// Follows the axis of steps from the ys of a loop, through the nodes that take each step alone.
std::vector<int> axes_of_steps(const Graph& graph, NodeId loop) {
  const auto& scan = *graph[loop].as<core::Scan>();
  std::vector<int> axes(graph.nodes.size(), -1);
  for (NodeId id = loop + 1; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* result = node.as<core::Result>()) {
      const bool is_y = node.operands[0] == loop && !scan.is_carry(result->index);
      if (is_y && std::ranges::count(graph.outputs, id) == 0) axes[id] = 0;
      continue;
    }
    const auto first =
        std::ranges::find_if(node.operands, [&](NodeId operand) { return axes[operand] >= 0; });
    if (first == node.operands.end() || node.is<core::Scan, core::Host>()) continue;
    const AxisMap map = axis_map(graph, node);
    const auto along = static_cast<int>(map.operands[first - node.operands.begin()][axes[*first]]);
    bool fits = map.can_split(along) && map.loops[along] == scan.length;
    for (std::size_t k = 0; k < node.operands.size() && fits; ++k) {
      const NodeId operand = node.operands[k];
      const int axis = AxisMap::axis_of(map.operands[k], along);
      fits = (axes[operand] < 0 || axes[operand] == axis) &&
             (axis < 0 || graph[operand].type.shape[axis] == scan.length);
    }
    if (fits) axes[id] = AxisMap::axis_of(map.result, along);
  }
  return axes;
}

std::optional<Bridge> bridge_to(const Graph& graph, NodeId backward) {
  const auto& scan = *graph[backward].as<core::Scan>();
  for (NodeId forward = backward - 1; forward >= 0 && scan.is_fixed() && scan.xs > 0; --forward) {
    const auto* other = graph[forward].as<core::Scan>();
    if (other == nullptr || !other->is_fixed() || other->length != scan.length ||
        other->reverse == scan.reverse || other->carries == 0)
      continue;
    Bridge bridge{.forward = forward, .axes = axes_of_steps(graph, forward)};
    std::vector<bool> needed(graph.nodes.size());
    for (int k = scan.carries; scan.is_x(k); ++k) {
      const NodeId x = graph[backward].operands[k];
      needed[x] = bridge.axes[x] == 0 && !graph[x].is<core::Result>();
    }
    std::size_t bytes = 0;
    for (NodeId id = backward; id > forward; --id) {
      if (!needed[id] || bridge.axes[id] < 0) continue;
      (graph[id].is<core::Result>() ? bridge.ys : bridge.nodes).push_back(id);
      if (graph[id].is<core::Result>()) bytes += graph[id].type.bytes();
      for (const NodeId operand : graph[id].operands) needed[operand] = true;
    }
    std::ranges::reverse(bridge.nodes);
    // The gradient has to take one more step to get a y again, which is not worth a few snapshots.
    std::size_t state = 1 * KiB;
    for (int k = 0; k < other->carries; ++k) state += other->result_type(k).bytes();
    if (bytes >= 4 * state) return bridge;
  }
  return {};
}

/// A value with one of its axes first.
Builder::Value steps_first(Builder& b, Builder::Value value, int axis) {
  core::Type type = value.type();
  core::Access access = core::identity_access(type.shape.rank());
  std::rotate(access.begin(), access.begin() + 1, access.begin() + axis + 1);
  const std::int64_t steps = type.shape[axis];
  type.shape.erase(axis);
  type.shape.insert(0, steps);
  return axis == 0 ? value : b.add(core::View{access}, {value}, type);
}

/// In the body, each node of the bridge keeps its axis of steps, with a size of one.
Values backward_loop(Builder& outer, const Graph& graph, NodeId loop, const Values& operands,
                     const Bridge& bridge, const Values& tape) {
  const auto& scan = *graph[loop].as<core::Scan>();
  const auto operand_axis = [&](NodeId id, std::size_t k) {
    const AxisMap map = axis_map(graph, graph[id]);
    return AxisMap::axis_of(map.operands[k], static_cast<int>(map.result[bridge.axes[id]]));
  };
  const auto one_step = [&](NodeId id, int axis) {
    core::Type type = graph[id].type;
    type.shape[axis] = 1;
    return type;
  };
  Builder::Parts parts = Builder::Parts::of(scan, operands);
  std::map<std::pair<NodeId, int>, std::size_t> new_xs;
  for (std::size_t r = 0; r < tape.size(); ++r) new_xs[{bridge.ys[r], 0}] = parts.xs.size() + r;
  parts.xs = joined(parts.xs, tape);
  for (const NodeId id : bridge.nodes) {
    for (std::size_t k = 0; k < graph[id].operands.size(); ++k) {
      const NodeId operand = graph[id].operands[k];
      const int axis = operand_axis(id, k);
      if (axis < 0 || bridge.axes[operand] >= 0 ||
          !new_xs.try_emplace({operand, axis}, parts.xs.size()).second)
        continue;
      parts.xs.push_back(steps_first(outer, outer.copy_of(operand), axis));
    }
  }
  return outer.loop(scan, parts, [&](Builder& inner, Builder::Parts step) {
    std::map<std::pair<NodeId, int>, Builder::Value> items;
    for (const auto& [window, k] : new_xs)
      items[window] =
          inner.add(core::Reshape{}, {step.xs[k]}, one_step(window.first, window.second));
    for (const NodeId id : bridge.nodes) {
      Values given;
      for (const NodeId operand : graph[id].operands) {
        const int axis = operand_axis(id, given.size());
        given.push_back(axis >= 0 ? items.at({operand, axis}) : outer.copy_of(operand));
      }
      Node node = graph[id];
      node.type = one_step(id, bridge.axes[id]);
      items[{id, bridge.axes[id]}] = inner.clone(node, given);
    }
    step.xs.resize(scan.xs);
    for (int k = 0; k < scan.xs; ++k) {
      const NodeId x = graph[loop].operands[scan.carries + k];
      if (bridge.axes[x] == 0 && items.contains({x, 0}))
        step.xs[k] = inner.add(core::Reshape{}, {items[{x, 0}]}, step.xs[k].type());
    }
    return inner.call(scan.body->graph, step.all());
  });
}

/// If a loss reads only a window of the ys, its gradient writes to that window. As a masked read of
/// all the ys, it takes each step alone.
Graph with_windows_as_masks(const Graph& graph) {
  std::vector<bool> is_window(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const auto* scan = node.as<core::Scan>();
    for (int k = scan != nullptr ? scan->carries : 0; scan != nullptr && scan->is_x(k); ++k) {
      const Node& x = graph[node.operands[k]];
      is_window[node.operands[k]] =
          x.is<core::Scatter>() && is_window_write(graph, x) &&
          4 * points(graph, x) > static_cast<double>(x.type.shape.elements());
    }
  }
  if (std::ranges::count(is_window, true) == 0) return graph;
  core::Rewriter rewriter(graph);
  const auto is_at_hand = [&](NodeId id) {
    return !graph[id].is<core::Map, core::View>() || graph[id].type.shape.empty() ||
           effect_of(graph[id]) != core::Effect::pure;
  };
  ReadMover mover(rewriter, is_at_hand);
  rewriter.rewrite_each([&](NodeId id, Node node) {
    mover.origin = node.origin;
    mover.allowance = 256 * static_cast<double>(node.type.shape.elements());
    const ReadMover::Made made =
        is_window[id] ? mover.computed(id, Read::whole(node.type.shape)) : std::nullopt;
    return made ? *made : rewriter.add(std::move(node));
  });
  return simplify(std::move(rewriter).finish());
}

}  // namespace

Graph put_outputs_on_tape(const Graph& source) {
  const Graph graph = with_windows_as_masks(with_bodies(source, put_outputs_on_tape));
  std::map<NodeId, Bridge> bridges;  // By the backward loop.
  std::map<NodeId, NodeId> readers;  // The backward loop of each forward one.
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::optional<Bridge> bridge = graph[id].is<core::Scan>() ? bridge_to(graph, id) : std::nullopt;
    if (bridge && !bridges.contains(bridge->forward) &&
        readers.try_emplace(bridge->forward, id).second)
      bridges[id] = std::move(*bridge);
  }
  std::map<NodeId, Values> tapes;
  return Builder::rewritten(graph, [&](Builder& outer, NodeId id, const Values& operands) {
    if (bridges.contains(id))
      return backward_loop(outer, graph, id, operands, bridges[id], tapes[id]);
    const auto& scan = *graph[id].as<core::Scan>();
    if (!readers.contains(id)) return outer.loop(scan, operands);
    Graph body = scan.body->graph;
    const std::vector<NodeId>& ys = bridges[readers[id]].ys;
    for (const NodeId y : ys)
      body.outputs.push_back(scan.body->graph.outputs[graph[y].as<core::Result>()->index]);
    Values results = outer.loop(with_body(scan, std::move(body)), operands);
    tapes[readers[id]] = slice(results, results.size() - ys.size());
    return results;
  });
}

}  // namespace weir::scheduler
