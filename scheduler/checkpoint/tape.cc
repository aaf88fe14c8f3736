#include "scheduler/checkpoint/tape.h"

#include <algorithm>

namespace weir::scheduler {

using core::NodeId;

std::vector<Tape> tapes_of(const core::Graph& graph) {
  // A value is on a tape if only loops that run the other way read it, and each as one of its xs.
  std::vector<int> other_uses = use_counts(graph);
  for (const core::Node& node : graph.nodes) {
    const auto* backward = node.as<core::Scan>();
    for (int k = backward != nullptr ? backward->carries : 0;
         backward != nullptr && backward->is_x(k); ++k) {
      const core::Node& x = graph[node.operands[k]];
      const auto* forward = x.is<core::Result>() ? graph[x.operands[0]].as<core::Scan>() : nullptr;
      if (forward != nullptr && forward->reverse != backward->reverse &&
          forward->trips == backward->trips)
        --other_uses[node.operands[k]];
    }
  }
  std::vector<bool> is_backward(graph.nodes.size());
  std::vector<Tape> tapes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* backward = graph[id].as<core::Scan>();
    if (backward == nullptr || backward->length == 1) continue;
    const core::Operands& operands = graph[id].operands;
    Tape tape{-1, id, std::vector(operands.size(), -1)};
    for (int k = backward->carries; backward->is_x(k); ++k) {
      const auto* result = graph[operands[k]].as<core::Result>();
      if (result == nullptr) continue;
      const NodeId loop = graph[operands[k]].operands[0];
      const auto& forward = *graph[loop].as<core::Scan>();
      if (is_backward[loop] || (tape.forward >= 0 && loop != tape.forward) ||
          forward.is_carry(result->index) || other_uses[operands[k]] > 0) {
        continue;
      }
      tape.forward = loop;
      tape.results[k] = result->index;
    }
    if (tape.forward < 0) continue;
    is_backward[id] = true;
    tapes.push_back(std::move(tape));
  }
  return tapes;
}

}  // namespace weir::scheduler
