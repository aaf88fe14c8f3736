#include "scheduler/checkpoint/value_numbers.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/graph/contract.h"
#include "core/graph/key.h"
#include "scheduler/passes.h"

namespace weir::scheduler {

using core::cat;
using core::Node;
using core::NodeId;

int ValueNumbers::number(std::string key) {
  const auto [known, is_new] = known_.try_emplace(std::move(key), count_);
  return is_new ? count_++ : known->second;
}

std::vector<int> ValueNumbers::of(const core::Graph& graph, const std::vector<int>& parameters,
                                  int depth) {
  std::vector<int> numbers;
  core::HashMap<NodeId, std::vector<int>> results;
  for (Node node : graph.nodes) {
    const auto id = static_cast<NodeId>(numbers.size());
    for (NodeId& operand : node.operands) operand = numbers[operand];
    if (auto* map = std::get_if<core::Map>(&node.op)) map->fn = unchecked(map->fn);
    if (const auto* parameter = node.as<core::Parameter>()) {
      numbers.push_back(parameters[parameter->index]);
    } else if (const auto* result = node.as<core::Result>()) {
      numbers.push_back(results[graph[id].operands[0]][result->index]);
    } else if (node.applies(core::Fn::copy)) {
      numbers.push_back(node.operands[0]);
    } else if (node.is<core::Scan>() || effect_of(node) == core::Effect::once) {
      if (node.is<core::Scan>())
        results[id] = of_results(node, {node.operands.begin(), node.operands.end()}, depth + 1);
      numbers.push_back(fresh());
    } else {
      std::string key = "node ";
      append_key(key, node);
      numbers.push_back(number(std::move(key)));
    }
  }
  return numbers;
}

/// A result is known by its own formula, and by those of the carries that it needs.
std::vector<int> ValueNumbers::of_results(const Node& loop, const std::vector<int>& operands,
                                          int depth) {
  const auto& scan = *loop.as<core::Scan>();
  const core::Graph& body = scan.body->graph;
  std::vector<int> parameters = operands;
  for (int k = 0; k < scan.carries + scan.xs; ++k) {
    const auto earlier =
        scan.is_carry(k) ? std::count(operands.begin(), operands.begin() + k, operands[k]) : -1;
    parameters[k] = number(cat("parameter ", depth, ' ', operands[k], ' ', earlier));
  }
  const std::vector<int> inside = of(body, parameters, depth);
  std::vector<int> numbers;
  for (std::size_t r = 0; r < body.outputs.size(); ++r) {
    std::string key =
        cat("result ", scan.length, ' ', scan.reverse ? '-' : '+', static_cast<int>(scan.trips),
            ' ', scan.is_carry(r) ? parameters[r] : -1, ' ', inside[body.outputs[r]]);
    std::vector<bool> wanted(body.outputs.size());
    wanted[r] = true;
    const std::vector<bool> needed = needed_operands(loop, std::move(wanted));
    for (int k = 0; k < scan.carries; ++k) {
      if (needed[k]) key += cat(' ', parameters[k], '=', inside[body.outputs[k]]);
    }
    numbers.push_back(number(std::move(key)));
  }
  return numbers;
}

}  // namespace weir::scheduler
