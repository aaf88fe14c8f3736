#include "scheduler/halos/reach.h"

#include <algorithm>
#include <utility>

#include "core/graph/contract.h"

namespace weir::scheduler {

using core::Node;
using core::NodeId;

Reach::Reach(const core::Graph& graph, NodeId seed, int axis, const core::Scan* scan)
    : graph_(graph),
      kind_(graph.nodes.size()),
      stage_(graph.nodes.size()),
      carries_(scan != nullptr ? scan->carries : 0) {
  spread(seed, axis);
  assign_stages(graph[seed].type.shape.elements());
  seed_stage_ = stage_[seed];
}

void Reach::add(NodeId id, const Footprint& print) {
  kind_[id] = Kind::along;
  prints_.try_emplace(id, print);
  queue_.push_back(id);
}

/// Folded views are looked through. They join once the node that they are views of has.
void Reach::add_producer(NodeId id, int axis) {
  while (axis >= 0 && kind_[id] == Kind::outside) {
    const Node& node = graph_[id];
    if (const auto* parameter = node.as<core::Parameter>();
        parameter != nullptr && parameter->index < carries_)
      add(id, {node.type.shape[axis], axis, {}});
    if (node.operands.empty()) return;
    std::optional<Footprint> print;
    for (int loop = loop_count(graph_, node) - 1;
         loop >= 0 && !(print && print->result_axis == axis); --loop)
      print = footprint(graph_, node, loop);
    if (!print || print->result_axis != axis) return;
    if (!is_folded_view(graph_, node)) return add(id, *print);
    id = node.operands[0];
    axis = print->operands[0].axis;
  }
}

void Reach::add_reader(NodeId id, std::size_t operand, int axis) {
  for (int loop = 0; kind_[id] == Kind::outside && loop < loop_count(graph_, graph_[id]); ++loop) {
    const std::optional<Footprint> print = footprint(graph_, graph_[id], loop);
    if (print && operand < print->operands.size() && print->operands[operand].axis == axis)
      add(id, *print);
  }
}

void Reach::spread(NodeId seed, int axis) {
  std::vector<std::vector<std::pair<NodeId, std::size_t>>> readers(graph_.nodes.size());
  std::vector<std::vector<NodeId>> twins(graph_.nodes.size());  // A carry and its next value.
  for (NodeId id = 0; id < graph_.size(); ++id) {
    for (std::size_t k = 0; k < graph_[id].operands.size(); ++k)
      readers[graph_[id].operands[k]].emplace_back(id, k);
    const auto* parameter = graph_[id].as<core::Parameter>();
    if (parameter == nullptr || parameter->index >= carries_) continue;
    twins[id].push_back(graph_.outputs[parameter->index]);
    twins[graph_.outputs[parameter->index]].push_back(id);
  }
  add_producer(seed, axis);
  for (std::size_t next = 0; next < queue_.size(); ++next) {
    const NodeId id = queue_[next];
    const Footprint print = footprint_of(id);
    for (std::size_t k = 0; k < print.operands.size(); ++k)
      add_producer(graph_[id].operands[k], print.operands[k].axis);
    if (print.result_axis < 0) continue;
    for (const auto& [reader, k] : readers[id]) add_reader(reader, k, print.result_axis);
    for (const NodeId twin : twins[id]) add_producer(twin, print.result_axis);
  }
}

/// A node that needs all of one that has the axis belongs to a later stage.
void Reach::assign_stages(std::int64_t seed_elements) {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    const bool is_along = kind_[id] == Kind::along;
    const bool may_be_edge =
        !is_along && effect_of(node) == core::Effect::pure &&
        !node.is<core::Scan, core::TiledLoop, core::Result, core::Host>() &&
        (is_folded_view(graph_, node) || is_short(node.type.shape.elements(), seed_elements));
    int edge_stage = -1;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const NodeId operand = node.operands[k];
      const int axis = axis_of(operand);
      const bool is_edge = kind_[operand] == Kind::edge || (k == 0 && axis >= 0 && may_be_edge &&
                                                            depth_of_edge_read(graph_, node, axis));
      const bool follows = is_along && axis >= 0 && k < footprint_of(id).operands.size() &&
                           footprint_of(id).operands[k].axis == axis;
      const bool is_inner = follows || (is_edge && (is_along || may_be_edge));
      stage_[id] = std::max(
          stage_[id], stage_[operand] + (is_inner || kind_[operand] == Kind::outside ? 0 : 1));
      if (is_edge) edge_stage = std::max(edge_stage, stage_[operand]);
    }
    if (may_be_edge && edge_stage == stage_[id]) kind_[id] = Kind::edge;
  }
}

}  // namespace weir::scheduler
