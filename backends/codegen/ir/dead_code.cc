// Dead code elimination.
#include "backends/codegen/ir/passes.h"

namespace weir::codegen {
namespace {

/// An instruction needs its operands and the region that it is in. A region needs its closing
/// marker, and a carry needs its update.
std::vector<bool> live_instructions(const Function& function) {
  std::vector<Value> region(function.size(), no_value);
  std::vector<Value> partner = region_ends(function);
  std::vector<Value> pending;
  for (Value at = 0, open = no_value; at < function.size(); ++at) {
    const Op op = function[at].op;
    region[at] = open;
    if (opens_region(op)) open = at;
    if (closes_region(op)) open = region[open];
    if (op == Op::update) partner[function[at].in[0]] = at;
    if (op >= Op::store && op <= Op::leave) pending.push_back(at);
  }
  std::vector<bool> is_live(function.size());
  while (!pending.empty()) {
    const Value at = pending.back();
    pending.pop_back();
    if (at == no_value || is_live[at]) continue;
    is_live[at] = true;
    const auto [a, b, c] = function[at].in;
    pending.insert(pending.end(), {a, b, c, region[at], partner[at]});
  }
  return is_live;
}

}  // namespace

Function without_dead_code(const Function& function) {
  const std::vector<bool> is_live = live_instructions(function);
  std::vector<Value> live;
  for (Value at = 0; at < function.size(); ++at) {
    if (is_live[at]) live.push_back(at);
  }
  return rearranged(function, live);
}

}  // namespace weir::codegen
