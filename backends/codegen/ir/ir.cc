#include "backends/codegen/ir/ir.h"

#include <algorithm>
#include <numeric>

namespace weir::codegen {

const char* name_of(Op op) {
#define WEIR_NAME(name, operands) #name,
  static constexpr std::array names = {WEIR_IR_OPS(WEIR_NAME)};
#undef WEIR_NAME
  return names[static_cast<int>(op)];
}

int operand_count(Op op) {
#define WEIR_COUNT(name, operands) operands,
  static constexpr std::array counts = {WEIR_IR_OPS(WEIR_COUNT)};
#undef WEIR_COUNT
  return counts[static_cast<int>(op)];
}

Pattern first_lanes(int count) {
  Pattern pattern(count);
  std::iota(pattern.begin(), pattern.end(), 0);
  return pattern;
}

bool counts_up(const Pattern& pattern) {
  return std::ranges::all_of(pattern, [lane = 0](auto entry) mutable { return entry == lane++; });
}

std::vector<Value> region_ends(const Function& function) {
  std::vector<Value> ends(function.size(), no_value);
  std::vector<Value> open;
  for (Value at = 0; at < function.size(); ++at) {
    if (opens_region(function[at].op)) open.push_back(at);
    if (!closes_region(function[at].op)) continue;
    ends[open.back()] = at;
    open.pop_back();
  }
  return ends;
}

}  // namespace weir::codegen
