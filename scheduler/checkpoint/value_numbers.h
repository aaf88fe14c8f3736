// Value numbering across graphs: nodes get the same number only if they have the same value. Checks
// make no difference to a number, and neither does what was hoisted out of a loop or pruned from
// it.
#pragma once

#include <string>
#include <vector>

#include "core/base/hash_map.h"
#include "core/graph/graph.h"

namespace weir::scheduler {

class ValueNumbers {
 public:
  /// A number that no other value has.
  int fresh() { return count_++; }

  /// The number of each node of a graph, given those of its parameters.
  std::vector<int> of(const core::Graph& graph, const std::vector<int>& parameters) {
    return of(graph, parameters, 0);
  }

 private:
  std::vector<int> of(const core::Graph& graph, const std::vector<int>& parameters, int depth);
  std::vector<int> of_results(const core::Node& loop, const std::vector<int>& operands, int depth);
  int number(std::string key);

  core::HashMap<std::string, int> known_;
  int count_ = 0;
};

}  // namespace weir::scheduler
