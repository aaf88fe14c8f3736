// Dead code, through loops. A carry lives if its last value is read, or if the body reads it on the
// way to something that lives. Stacked outputs that nobody reads are never stacked.
#include <algorithm>
#include <utility>

#include "core/nesting.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// Each marked item's position among the marked ones.
std::vector<int> ranks(const std::vector<bool>& marked) {
  std::vector<int> positions(marked.size() + 1);
  for (std::size_t i = 0; i < marked.size(); ++i)
    positions[i + 1] = positions[i] + (marked[i] ? 1 : 0);
  return positions;
}

/// Cuts a loop down to what these results need, and adds to them the carries that it must keep.
void trim(Node& node, std::vector<bool>& results) {
  core::Scan scan = *node.as<core::Scan>();
  const Graph& full = scan.body->graph;
  std::vector<bool> inputs(node.operands.size());
  Graph body;
  for (std::vector<bool> before; before != results;) {
    before = results;
    body = {full.nodes, {}};
    for (std::size_t r = 0; r < results.size(); ++r) {
      if (results[r]) body.outputs.push_back(full.outputs[r]);
    }
    body = prune(std::move(body));
    for (const Node& inner : body.nodes) {
      if (const auto* parameter = inner.as<core::Parameter>()) inputs[parameter->index] = true;
    }
    for (int k = 0; k < scan.carries; ++k) results[k] = inputs[k] = inputs[k] || results[k];
  }
  const std::vector<int> position = ranks(inputs);
  for (Node& inner : body.nodes) {
    if (auto* parameter = std::get_if<core::Parameter>(&inner.op)) {
      parameter->index = position[parameter->index];
    }
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k]) node.operands[position[k]] = node.operands[k];
  }
  node.operands.resize(position.back());
  scan.xs = position[scan.carries + scan.xs] - position[scan.carries];
  scan.carries = position[scan.carries];
  node.op = with_body(scan, std::move(body));
}

}  // namespace

Graph prune(Graph graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const NodeId output : graph.outputs) live[output] = true;
  std::vector<std::vector<NodeId>> readers(graph.nodes.size());  // The live Results of each loop.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    Node& node = graph.nodes[id];
    if (node.is<core::Result>()) readers[node.operands[0]].push_back(id);
    if (const auto* scan = node.as<core::Scan>()) {
      const auto index = [&](NodeId r) -> int& {
        return std::get<core::Result>(graph.nodes[r].op).index;
      };
      std::vector<bool> results(scan->body->graph.outputs.size());
      for (const NodeId reader : readers[id]) results[index(reader)] = true;
      trim(node, results);
      const std::vector<int> position = ranks(results);
      for (const NodeId reader : readers[id]) index(reader) = position[index(reader)];
    }
    for (const NodeId operand : node.operands) live[operand] = true;
  }
  return without_dead_nodes(std::move(graph));
}

}  // namespace weir::scheduler
