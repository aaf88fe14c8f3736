// Splits the lives of spilled values. allocator.h describes the result.
#include <algorithm>
#include <numeric>

#include "backends/codegen/ir/allocator.h"
#include "backends/codegen/ir/passes.h"

namespace weir::codegen {
namespace {

/// Uses that are further apart than this many instructions are not worth one register.
constexpr int longest_gap = 64;

struct Use {
  Value user;
  int operand;
  int stretch;  ///< Of straight code without a call. It is -1 where no copy should be read.
};

/// A rare branch does not end a stretch, and its own uses are left as they are.
std::vector<int> stretches_of(const Function& function) {
  std::vector<int> stretches(function.size());
  const std::vector<Value> ends = region_ends(function);
  for (Value at = 0, stretch = 0, rare_end = no_value; at < function.size(); ++at) {
    const Op op = function[at].op;
    if (at > rare_end && op == Op::branch && function[at].immediate != 0) rare_end = ends[at];
    const bool is_marker = op == Op::carry || op >= Op::call;
    if (at > rare_end && is_marker) ++stretch;
    stretches[at] = at <= rare_end || is_marker ? -1 : stretch;
  }
  return stretches;
}

}  // namespace

std::optional<Function> with_split_lives(const Function& function, const Allocation& allocation,
                                         const std::vector<bool>& is_folded) {
  const std::vector<int> stretches = stretches_of(function);
  std::vector<std::vector<Use>> uses(function.size());
  for (Value at = 0; at < function.size(); ++at) {
    const Op op = function[at].op;
    for (int k = op == Op::update ? 1 : 0; k < operand_count(op); ++k) {
      const Value value = function[at].in[k];
      if (!is_folded[value] && !allocation.homes[value].is_register())
        uses[value].push_back({at, k, stretches[at]});
    }
  }

  Function result = function;
  std::vector<int> places(function.size());  // A copy goes between two of these.
  for (Value at = 0; at < function.size(); ++at) places[at] = 3 * at;
  const auto add_copy = [&](Value source, int place) {
    const Instruction like = result[source];
    result.instructions.push_back(
        {Op::copy, like.type, {source, no_value, no_value}, 0, i64, like.lanes});
    places.push_back(place);
    return result.size() - 1;
  };
  const auto redirect = [&](auto first, auto last, Value to) {
    for (; first != last; ++first) result.instructions[first->user].in[first->operand] = to;
  };
  for (Value value = 0; value < function.size(); ++value) {
    const auto end = uses[value].end();
    const auto end_of_group = [&](auto use, Value previous, int stretch) {
      for (; use != end && stretch >= 0 && use->stretch == stretch &&
             use->user - previous <= longest_gap;
           ++use)
        previous = use->user;
      return use;
    };
    auto use = uses[value].begin();
    Value kept = value;
    // The first uses read the value as it was computed, and a copy goes to memory for the others.
    const bool is_computed = function[value].op > Op::argument;
    if (const auto later = end_of_group(use, value, stretches[value]);
        is_computed && later != use) {
      if (later != end) kept = add_copy(value, 3 * value + 1);
      redirect(use = later, end, kept);
    }
    while (use != end) {
      const auto next = end_of_group(use + 1, use->user, use->stretch);
      if (next - use > 1) redirect(use, next, add_copy(kept, 3 * use->user - 1));
      use = next;
    }
  }
  if (result.size() == function.size()) return std::nullopt;
  std::vector<Value> order(result.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Value value) { return places[value]; });
  return rearranged(result, order);
}

}  // namespace weir::codegen
