// Reorders a function's instructions so that fewer values are live at once.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/codegen/ir/passes.h"

namespace weir::codegen {

Function rearranged(const Function& function, const std::vector<Value>& order) {
  Function result{{}, function.argument_count, function.patterns};
  result.instructions.reserve(order.size());
  std::vector<Value> number(function.size(), no_value);
  for (const Value value : order) {
    number[value] = result.size();
    Instruction& instruction = result.instructions.emplace_back(function[value]);
    for (int k = 0; k < operand_count(instruction.op); ++k)
      instruction.in[k] = number[instruction.in[k]];
  }
  return result;
}

Function with_short_lives(const Function& function) {
  std::vector<int> uses(function.size());
  for (const Instruction& instruction : function.instructions) {
    for (int k = 0; k < operand_count(instruction.op); ++k) ++uses[instruction.in[k]];
    if (instruction.op == Op::update) uses[instruction.in[0]] = 0;  // Only later uses count.
  }
  const std::vector<Value> ends = region_ends(function);
  // Each instruction goes after its anchor, which is itself unless it moves. Constants come first.
  std::vector<Value> anchors(function.size());
  std::vector<Value> regions(function.size());
  for (Value at = 0, open = no_value; at < function.size(); ++at) {
    const Instruction& instruction = function[at];
    anchors[at] = instruction.op == Op::constant ? no_value : at;
    regions[at] = open;
    if (opens_region(instruction.op)) open = at;
    if (closes_region(instruction.op)) open = regions[open];
    if (!is_pure(instruction.op) || instruction.is_vector()) continue;

    // The carry of a region that has ended is ready at that end.
    const auto has_ended = [&](Value value) {
      return function[value].op == Op::carry && ends[regions[value]] < at;
    };
    const auto ready_at = [&](Value value) {
      return std::pair(has_ended(value) ? ends[regions[value]] : anchors[value], value);
    };
    const Value last = *std::ranges::max_element(
        instruction.in.begin(), instruction.in.begin() + operand_count(instruction.op), {},
        ready_at);
    const bool is_beside = has_ended(last)
                               ? regions[regions[last]] == open
                               : regions[last] == open && function[last].op != Op::carry;
    if (is_beside && uses[last] == 1) anchors[at] = ready_at(last).first;
  }
  std::vector<Value> order(function.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Value value) { return anchors[value]; });
  return rearranged(function, order);
}

}  // namespace weir::codegen
