// Turns the selects that guard against special values into branches that are rarely taken.
#include <cmath>

#include "backends/codegen/ir/passes.h"
#include "backends/codegen/ir/semantics.h"

namespace weir::codegen {
namespace {

/// Whether a condition holds only for a NaN, or for a number near the limits of f64.
bool is_rare(const Function& function, const Instruction& condition) {
  if (!is_comparison(condition.op) || !is_floating(function[condition.in[0]].type)) return false;
  const auto number = [&](int k) {
    const Instruction& operand = function[condition.in[k]];
    if (operand.op != Op::constant) return 1.0;
    return operand.type == f32 ? from_word<float>(operand.immediate)
                               : from_word<double>(operand.immediate);
  };
  constexpr double huge = 0x1p500;
  switch (condition.op) {
    case Op::not_equal: return condition.in[0] == condition.in[1];
    case Op::equal: return std::abs(number(1)) > huge;
    case Op::less: return number(0) > huge || (number(1) > 0 && number(1) < 1 / huge);
    default: return false;
  }
}

}  // namespace

Function with_rare_branches(const Function& function) {
  const auto is_guard = [&](Value at) {
    return function[at].op == Op::select && !function[at].is_vector() &&
           is_rare(function, function[function[at].in[0]]);
  };
  // For each value, the guard whose rare arm is all that needs it. Regions are counted to keep an
  // operation from sinking into a loop.
  constexpr Value unused = -2;
  std::vector<Value> arms(function.size(), unused);
  std::vector<int> depths(function.size());
  std::vector<std::vector<Value>> sunk(function.size());
  for (Value at = function.size() - 1, depth = 0; at >= 0; --at) {
    const Instruction& instruction = function[at];
    depths[at] = depth += closes_region(instruction.op) ? 1 : opens_region(instruction.op) ? -1 : 0;
    if (arms[at] < 0 || !is_pure(instruction.op) || depths[arms[at]] != depth) arms[at] = no_value;
    if (arms[at] != no_value) sunk[arms[at]].push_back(at);
    for (int k = 0; k < operand_count(instruction.op); ++k) {
      const Value needs = arms[at] == no_value && k == 1 && is_guard(at) ? at : arms[at];
      Value& arm = arms[instruction.in[k]];
      arm = arm == unused || arm == needs ? needs : no_value;
    }
  }

  Function result = function;
  std::vector<Value> order;
  const auto add = [&](const Instruction& instruction) {
    order.push_back(result.size());
    result.instructions.push_back(instruction);
  };
  for (Value at = 0; at < function.size(); ++at) {
    if (arms[at] != no_value) continue;
    const auto [condition, then, otherwise] = function[at].in;
    const bool guards = is_guard(at);
    if (guards) add({Op::branch, i64, {condition, no_value, no_value}, 1});
    order.push_back(at);
    if (!guards) continue;
    result.instructions[at] = {Op::carry, function[at].type, {otherwise, no_value, no_value}};
    order.insert(order.end(), sunk[at].rbegin(), sunk[at].rend());
    add({Op::update, i64, {at, then, no_value}});
    add({Op::end});
  }
  return rearranged(result, order);
}

}  // namespace weir::codegen
