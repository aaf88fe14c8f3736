#include "core/graph/graph.h"

#include <algorithm>

namespace weir::core {
double Steps::expected() const {
  constexpr std::int64_t guess = 64;
  if (is_fixed()) return static_cast<double>(length);
  return mean >= 0 ? mean : static_cast<double>(std::min(length, guess));
}

Type Scan::result_type(int index) const {
  Type type = body->graph[body->graph.outputs[index]].type;
  if (index >= carries) type.shape.insert(0, length);
  return type;
}

bool Tiling::is_unlimited() const {
  const auto moves = [](const Port& port) { return port.axis >= 0; };
  return steps && steps->trips == Trips::unbounded && std::ranges::none_of(inputs, moves) &&
         std::ranges::none_of(results, moves);
}

bool is_folded_view(const Graph& graph, const Node& node) {
  if (node.is<Literal, Iota, View, Reshape>()) return true;
  return node.applies(Fn::convert) &&
         is_widening(graph[node.operands[0]].type.dtype, node.type.dtype);
}

bool only_relabels(const Graph& graph, const Node& node) {
  const auto* view = node.as<View>();
  if (view == nullptr) return node.is<Reshape>();
  const Type& source = graph[node.operands[0]].type;
  return source.bytes() == node.type.bytes() &&
         through(Layout::dense(source), view->access, node.type.shape.rank()) ==
             Layout::dense(node.type);
}

bool is_literal(const Node& node, double value) {
  return node.is<Literal>() && !is_complex(node.type.dtype) &&
         node.as<Literal>()->value.get<double>() == value;
}

std::vector<int> use_counts(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const NodeId output : graph.outputs) ++uses[output];
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  return uses;
}

}  // namespace weir::core
