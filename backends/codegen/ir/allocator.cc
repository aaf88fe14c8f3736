#include "backends/codegen/ir/allocator.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <span>
#include <utility>

namespace weir::codegen {
namespace {

/// The life of a value, from its definition to `end`.
struct Interval {
  Value end = no_value;
  double weight = 0;           ///< An estimate of how often the value is read or written.
  Value host = no_value;       ///< The carry whose home the value shares, if any.
  Value scope = no_value;      ///< The opening of the region in which the value can be used.
  Value own_end = no_value;    ///< For a carry, the end of its region.
  Value last_read = no_value;  ///< For a carry, its last use in its region.
  Value next_call = no_value;  ///< The first call after the definition that is not rare.
};

class Liveness {
 public:
  Liveness(const Function& function, const std::vector<bool>& is_folded)
      : function_(function),
        is_folded_(is_folded),
        ends_(region_ends(function)),
        intervals_(function.size()) {}

  std::vector<Interval> run() && {
    for (Value at = 0; at < function_.size(); ++at) visit(at);
    return std::move(intervals_);
  }

 private:
  struct Region {
    Value opening;
    double frequency;
    bool is_rare = false;
  };

  void visit(Value at) {
    const Instruction& instruction = function_[at];
    const Value closing = open_.size() > 1 ? ends_[open_.back().opening] : no_value;
    // A carry's first value is read on the way into its region, and the carry outlives the region.
    const bool is_carry = instruction.op == Op::carry;
    const std::size_t depth = open_.size() - (is_carry ? 2 : 1);
    if (instruction.op == Op::update) {
      use(instruction.in[1], closing, depth);
      intervals_[instruction.in[0]].weight += open_.back().frequency;
    } else if (!is_folded_[at]) {
      for (int k = 0; k < operand_count(instruction.op); ++k) use(instruction.in[k], at, depth);
    }
    intervals_[at] = {.end = is_carry ? closing : at,
                      .weight = open_[depth].frequency,
                      .scope = open_[depth].opening,
                      .own_end = is_carry ? closing : no_value};
    if (instruction.op == Op::call && !open_.back().is_rare) {
      for (; before_call_ < at; ++before_call_) intervals_[before_call_].next_call = at;
    } else if (opens_region(instruction.op)) {
      const double rare_or_not = instruction.immediate != 0 ? 1.0 / 1024 : 0.5;
      open_.push_back({at, open_.back().frequency * (instruction.op == Op::loop ? 8 : rare_or_not),
                       open_.back().is_rare || instruction.immediate != 0});
    } else if (closes_region(instruction.op)) {
      for (Value update = at - 1; function_[update].op == Op::update; --update)
        coalesce(function_[update].in[0], function_[update].in[1]);
      open_.pop_back();
    }
  }

  /// A value that is used in a loop but defined before it lives until the end of that loop.
  void use(Value value, Value at, std::size_t depth) {
    if (is_folded_[value]) {
      const Instruction& folded = function_[value];
      for (int k = 0; k < operand_count(folded.op); ++k) use(folded.in[k], at, depth);
      return;
    }
    Interval& interval = intervals_[value];
    interval.weight += open_[depth].frequency;
    for (; open_[depth].opening > value; --depth) {
      if (function_[open_[depth].opening].op == Op::loop) at = ends_[open_[depth].opening];
    }
    interval.end = std::max(interval.end, at);
    if (at <= interval.own_end) interval.last_read = std::max(interval.last_read, at);
  }

  /// Computes a carry's next value in the carry's own home, if the carry is not read after that.
  /// The same goes for the scalar carry of an inner region that the next value is made from.
  void coalesce(Value carry, Value next) {
    Interval& interval = intervals_[next];
    if (is_folded_[next] || interval.host != no_value || interval.scope != open_.back().opening ||
        intervals_[carry].last_read > next) {
      return;
    }
    interval.host = carry;
    intervals_[carry].weight += interval.weight;
    const Instruction& made = function_[next];
    if (made.is_vector() || operand_count(made.op) == 0) return;
    const Instruction& before = function_[made.in[0]];
    if (before.op == Op::carry && !before.is_vector() && before.type == made.type &&
        intervals_[made.in[0]].end <= next && intervals_[made.in[0]].own_end < next)
      coalesce(carry, made.in[0]);
  }

  const Function& function_;
  const std::vector<bool>& is_folded_;
  std::vector<Value> ends_;
  std::vector<Interval> intervals_;
  std::vector<Region> open_{{no_value, 1}};
  Value before_call_ = 0;  // The values from here on have no call after them yet.
};

class LinearScan {
 public:
  LinearScan(const Function& function, const std::vector<bool>& is_folded)
      : function_(function),
        is_folded_(is_folded),
        intervals_(Liveness(function, is_folded).run()),
        result_{std::vector<Home>(function.size()), function.argument_count} {}

  Allocation run(Registers registers) && {
    std::vector<Value> integers(registers.integers, no_value);
    std::vector<Value> vectors(registers.vectors, no_value);
    for (Value value = 0; value < function_.size(); ++value) {
      if (!needs_home(value)) continue;
      const Instruction& instruction = function_[value];
      const Interval& interval = intervals_[value];
      if (!is_floating(instruction.type) && !instruction.is_vector()) {
        assign_register(value, Home::Kind::integer_register, integers);
      } else if (interval.next_call == no_value || interval.next_call > interval.end) {
        const int count = instruction.is_vector() ? registers.vectors : registers.floats;
        assign_register(value, Home::Kind::float_register, std::span(vectors).first(count));
      }
    }
    for (Value value = 0; value < function_.size(); ++value) share_a_slot(value);
    assign_slots(registers);
    for (Value value = 0; value < function_.size(); ++value) {
      if (const Value host = intervals_[value].host; host != no_value)
        result_.homes[value] = result_.homes[host];
    }
    result_.spare = {Home::Kind::slot, take_slots(registers.vector_slots)};
    return std::move(result_);
  }

 private:
  bool needs_home(Value value) const {
    return has_result(function_[value].op) && !is_folded_[value] &&
           intervals_[value].host == no_value;
  }

  /// What a register saves for each instruction during which the value holds it.
  double density(Value value) const {
    return intervals_[value].weight / (intervals_[value].end - value + 1);
  }

  /// If no register is free, the value that gains least from one goes without for its whole life.
  void assign_register(Value value, Home::Kind kind, std::span<Value> holders) {
    if (holders.empty()) return;
    const auto is_free = [&](Value holder) {
      return holder == no_value || intervals_[holder].end <= value;
    };
    auto chosen = std::ranges::find_if(holders, is_free);
    // Taking over the register of an operand saves a move. The first operand suits best.
    for (int k = operand_count(function_[value].op) - 1; k >= 0; --k) {
      const Home operand = result_.homes[function_[value].in[k]];
      if (operand.kind == kind && operand.index < std::ssize(holders) &&
          is_free(holders[operand.index]))
        chosen = holders.begin() + operand.index;
    }
    if (chosen == holders.end()) {
      chosen = std::ranges::min_element(holders, {}, [&](Value holder) { return density(holder); });
      if (density(*chosen) >= density(value)) return;
      result_.homes[*chosen] = {};
    }
    *chosen = value;
    result_.homes[value] = {kind, static_cast<int>(chosen - holders.begin())};
  }

  /// A copy that has found no register uses its operand's place in memory, if that has one.
  void share_a_slot(Value copy) {
    if (function_[copy].op != Op::copy || !needs_home(copy) || result_.homes[copy].is_register())
      return;
    Value source = function_[copy].in[0];
    if (function_[source].op == Op::copy && !needs_home(source)) source = intervals_[source].host;
    // A carry's home may be given to its next value while the copy lives.
    if (!needs_home(source) || result_.homes[source].is_register() ||
        function_[source].op == Op::carry)
      return;
    intervals_[copy].host = source;
    intervals_[source].end = std::max(intervals_[source].end, intervals_[copy].end);
  }

  int take_slots(int count) {
    const int first = (result_.slot_count + count - 1) / count * count;
    result_.slot_count = first + count;
    return first;
  }

  void assign_slots(Registers registers) {
    using Held = std::pair<Value, int>;  // When a slot becomes free, and the slot.
    std::priority_queue<Held, std::vector<Held>, std::greater<>> for_scalars, for_vectors;
    for (Value value = 0; value < function_.size(); ++value) {
      if (!needs_home(value) || result_.homes[value].kind != Home::Kind::none) continue;
      // Machine code can read a constant from where it lies.
      if (function_[value].op == Op::constant && registers.vectors > 0) continue;
      const bool is_vector = function_[value].is_vector();
      auto& held = is_vector ? for_vectors : for_scalars;
      int slot = 0;
      if (function_[value].op == Op::argument) {
        slot = static_cast<int>(function_[value].immediate);
      } else if (!held.empty() && held.top().first <= value) {
        slot = held.top().second;
        held.pop();
      } else {
        slot = take_slots(is_vector ? registers.vector_slots : 1);
      }
      held.emplace(intervals_[value].end + (is_vector ? 1 : 0), slot);
      result_.homes[value] = {Home::Kind::slot, slot};
    }
  }

  const Function& function_;
  const std::vector<bool>& is_folded_;
  std::vector<Interval> intervals_;
  Allocation result_;
};

}  // namespace

Allocation allocate(const Function& function, Registers registers,
                    const std::vector<bool>& is_folded) {
  return LinearScan(function, is_folded).run(registers);
}

std::vector<Move> Allocation::updates_before(const Function& function, Value closing) const {
  std::map<Home, Move> pending;  // By destination.
  std::map<Home, int> readers;
  for (Value at = closing - 1; function[at].op == Op::update; --at) {
    const Value next = function[at].in[1];
    const Move move{homes[function[at].in[0]], homes[next], next};
    if (move.to == move.from) continue;
    pending.emplace(move.to, move);
    ++readers[move.from];
  }
  std::vector<Move> ordered;
  // A home may be written once no pending move reads it, which may in turn free the move's source.
  const auto write_chain = [&](Home to) {
    while (readers[to] == 0 && pending.contains(to)) {
      to = ordered.emplace_back(pending.extract(to).mapped()).from;
      --readers[to];
    }
  };
  for (Value at = closing - 1; function[at].op == Op::update; --at)
    write_chain(homes[function[at].in[0]]);
  // Only cycles are left. Setting one value aside opens its cycle.
  while (!pending.empty()) {
    Move& move = pending.begin()->second;
    const Home source = std::exchange(move.from, spare);
    ordered.push_back({spare, source, move.value});
    --readers[source];
    write_chain(source);
  }
  return ordered;
}

}  // namespace weir::codegen
