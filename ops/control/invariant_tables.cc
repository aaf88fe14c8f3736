// A step that reads a few elements of a table does only that much work in the gradient too, since
// it adds to the table's cotangent in place. If the step computes the table, as in exp(p)[i], its
// gradient would pass the whole table back to p at each step. So such a table is computed before
// the loop, while that is traced and so before any derivative is taken.
#include "ops/control/invariant_tables.h"

#include <algorithm>
#include <memory>

#include "core/graph/nesting.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"

namespace weir::ops {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// Marks the nodes of which a Gather reads a small part, in this graph or in a loop of it.
std::vector<bool> tables_of(const Graph& graph) {
  std::vector<bool> is_table(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.is<core::Gather>() && 16 * node.type.bytes() <= graph[node.operands[0]].type.bytes())
      is_table[node.operands[0]] = true;
    const auto* scan = node.as<core::Scan>();
    if (scan == nullptr) continue;
    const Graph& body = scan->body->graph;
    const std::vector<bool> inner = tables_of(body);
    for (NodeId id = 0; id < body.size(); ++id) {
      const auto* parameter = body[id].as<core::Parameter>();
      if (inner[id] && parameter != nullptr && parameter->index >= scan->carries + scan->xs)
        is_table[node.operands[parameter->index]] = true;
    }
  }
  return is_table;
}

}  // namespace

void hoist_tables(Function& body, std::size_t varying_count) {
  const Graph& graph = body.graph();
  std::vector<bool> varying(varying_count, true);
  varying.resize(varying_count + body.captures.size());
  const std::vector<bool> varies = dependents(graph, varying);
  const std::vector<bool> is_table = tables_of(graph);
  // A larger table may be one that the step was meant to compute only a part of.
  std::size_t most_bytes = 0;
  for (const Array& capture : body.captures)
    most_bytes = std::max(most_bytes, type_of(capture).bytes());
  std::vector<NodeId> tables;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const core::Type& type = graph[id].type;
    if (is_table[id] && !varies[id] && !graph[id].operands.empty() && is_inexact(type.dtype) &&
        type.bytes() <= 4 * most_bytes)
      tables.push_back(id);
  }
  if (tables.empty()) return;

  // The step keeps the nodes that it no longer reads, and with them their checks.
  Leaves outside;
  as_recomputation([&] {
    replay(*body.program, body.inputs(Leaves(varying_count)), outside,
           [&](NodeId id, const Node& node) {
             Leaves operands = pick(outside, node.operands);
             for (Array& operand : operands) {
               if (!operand.has_value() || node.is<core::Scan, core::Host>()) return Array();
               operand = with_weakness(operand, false);
             }
             if (!node.is<core::Custom>()) return emit(node.op, operands, node.type);
             const auto& custom = *node.as<core::Custom>();
             if (custom.rules->is_formula)
               std::ranges::copy(call_custom(custom, operands), outside.begin() + id + 1);
             return Array();
           });
    return 0;
  });
  auto program = std::make_shared<core::Program>(*body.program);
  for (const NodeId id : tables) {
    if (!outside[id].has_value()) continue;
    program->graph.nodes[id].op =
        core::Parameter{static_cast<int>(varying_count + body.captures.size())};
    program->graph.nodes[id].operands.clear();
    body.captures.push_back(outside[id]);
  }
  body.program = std::move(program);
}

}  // namespace weir::ops
