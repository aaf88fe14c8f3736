// Cuts vectors into pieces that fit in registers. passes.h describes the result.
#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "backends/codegen/ir/passes.h"

namespace weir::codegen {
namespace {

DType mask_type(std::size_t bytes) { return bytes == 8 ? i64 : i32; }

class Splitter {
 public:
  Splitter(const Function& function, int register_bytes)
      : old_(function),
        register_bytes_(register_bytes),
        new_{{}, function.argument_count},
        parts_(function.size()) {}

  Function run() && {
    for (Value at = 0; at < old_.size(); ++at) visit(at, old_[at]);
    std::vector<Value> order(new_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Value value) { return turns_[value]; });
    return without_dead_code(rearranged(new_, order));
  }

 private:
  /// What a value has become: a scalar, or pieces of `each` lanes, of which the last may have
  /// fewer. A constant vector or a broadcast has no pieces, and is made where it is needed.
  struct Parts {
    std::vector<Value> pieces;
    DType type = i64;
    int each = 0;
  };

  /// When an instruction runs. A *run* is a stretch of code in which lanes may overtake one
  /// another.
  struct Turn {
    int run = 0;
    int lane = 0;

    friend auto operator<=>(const Turn&, const Turn&) = default;
  };

  /// The vectors that have been made on demand, by their instructions and patterns.
  using Made = std::map<std::tuple<Op, DType, Value, Value, std::int64_t, int, Pattern>, Value>;

  struct Region {
    Value opening;
    int run_before;
    bool is_rare;
    Made hoisted{};
  };

  int capacity(DType type) const { return register_bytes_ / static_cast<int>(size_of(type)); }
  Value scalar(Value value) const { return parts_[value].pieces[0]; }
  bool is_made_on_demand(Value value) const { return parts_[value].pieces.empty(); }

  /// The type that stands for a vector's, where `mask` is that for booleans of no particular size.
  DType type_of(Value value, DType mask = i64) const {
    if (old_[value].type != boolean) return old_[value].type;
    return is_made_on_demand(value) ? mask : parts_[value].type;
  }

  /// An instruction waits for its own lane's turn, and for its operands.
  Value emit(Instruction instruction, int lane = 0, Pattern pattern = {}) {
    Turn turn{run_, lane};
    for (int k = 0; k < operand_count(instruction.op); ++k)
      turn = std::max(turn, turns_[instruction.in[k]]);
    instruction.pattern = pattern.empty() ? no_pattern : static_cast<int>(new_.patterns.size());
    if (!pattern.empty()) new_.patterns.push_back(std::move(pattern));
    new_.instructions.push_back(instruction);
    turns_.push_back(turn);
    return new_.size() - 1;
  }

  Value emit_once(Made& made, const Instruction& instruction, int lane,
                  const Pattern& pattern = {}) {
    const auto [found, is_new] =
        made.try_emplace({instruction.op, instruction.type, instruction.in[0], instruction.in[1],
                          instruction.immediate, instruction.lanes, pattern});
    if (is_new) found->second = emit(instruction, lane, pattern);
    return found->second;
  }

  void start_run() {
    ++run_;
    made_.clear();
  }

  /// A constant or a broadcast goes just before the innermost loop if it can, so that it may have a
  /// register for that loop and no longer.
  Value make(Value value, int first, int count, DType type) {
    const Instruction& source = old_[value];
    const auto loop = std::find_if(open_.rbegin(), open_.rend(), [&](const Region& region) {
      return region.is_rare || old_[region.opening].op == Op::loop;
    });
    const bool hoists = loop != open_.rend() && !loop->is_rare && source.in[0] < loop->opening;
    Made& made = hoists ? loop->hoisted : made_;
    const int run = std::exchange(run_, hoists ? loop->run_before : run_);

    Instruction instruction{source.op, type, source.in, source.immediate};
    if (source.op == Op::broadcast) instruction.in[0] = scalar(source.in[0]);
    if (source.type == boolean && source.op == Op::constant) {
      instruction.immediate = -source.immediate;
    } else if (source.type == boolean) {
      const Value zero = emit_once(made, {Op::constant, type}, 0);
      const Value number = emit_once(made, {Op::convert, type, instruction.in}, 0);
      instruction.in[0] = emit_once(made, {Op::subtract, type, {zero, number, no_value}}, 0);
    }
    Pattern pattern;
    for (int i = 0; source.pattern != no_pattern && i < count; ++i)
      pattern.push_back(old_.entry(source, first + i));
    instruction.lanes = pattern.empty() ? capacity(type) : count;
    const Value result = emit_once(made, instruction, 0, pattern);
    run_ = run;
    return result;
  }

  /// A register and one of its lanes. The lane is -1 if they are all the same.
  using Lane = std::pair<Value, int>;

  Lane find(Value value, int lane, DType type) {
    if (!is_made_on_demand(value))
      return {parts_[value].pieces[lane / parts_[value].each], lane % parts_[value].each};
    if (old_[value].pattern == no_pattern) return {make(value, 0, 0, type), -1};
    const int first = lane - lane % capacity(type);
    return {make(value, first, std::min(capacity(type), old_[value].lanes - first), type),
            lane - first};
  }

  /// Brings lanes together in one register, with a shuffle for each register after the first.
  Value collect(const std::vector<Lane>& lanes, DType type, int turn) {
    const auto count = static_cast<int>(lanes.size());
    Pattern pattern(count, -1);
    const auto take = [&](Value source, int numbered_from) {
      for (int i = 0; i < count; ++i) {
        if (lanes[i].first == source)
          pattern[i] = numbered_from + (lanes[i].second < 0 ? i : lanes[i].second);
      }
    };
    Value result = lanes[0].first;
    take(result, 0);
    while (!counts_up(pattern)) {
      const auto missing = std::ranges::find(pattern, -1);
      const Value other =
          missing == pattern.end() ? result : lanes[missing - pattern.begin()].first;
      if (other != result) take(other, capacity(type));
      result = emit_once(made_, {Op::shuffle, type, {result, other, no_value}, 0, i64, count}, turn,
                         pattern);
      for (int i = 0; i < count; ++i) pattern[i] = pattern[i] < 0 ? -1 : i;
    }
    return result;
  }

  /// Some adjacent lanes of a vector, in a register. `type` gives the size of a boolean's lanes.
  Value piece(Value value, int first, int count, DType type) {
    if (!old_[value].is_vector()) return scalar(value);
    if (is_made_on_demand(value)) return make(value, first, count, type_of(value, type));
    const auto& [pieces, held, each] = parts_[value];
    if (old_[value].type != boolean) type = held;
    const auto resized = [&, from = held](Value mask, int lanes) {
      if (size_of(from) == size_of(type)) return mask;
      return emit_once(made_, {Op::convert, type, {mask, no_value, no_value}, 0, from, lanes},
                       first);
    };
    if (first % each == 0 && count <= each) return resized(pieces[first / each], count);
    // Masks are narrowed before they are brought together, and widened after that.
    const bool narrows = size_of(type) < size_of(held);
    std::vector<Lane> lanes(count);
    for (int i = 0; i < count; ++i) {
      lanes[i] = find(value, first + i, held);
      if (narrows) lanes[i].first = resized(lanes[i].first, each);
    }
    return narrows ? collect(lanes, type, first) : resized(collect(lanes, held, first), count);
  }

  /// Gives a vector its pieces, from make_piece(first lane, count).
  void define(Value at, DType type, int each, const auto& make_piece) {
    Parts parts{{}, type, each};
    for (int first = 0; first < old_[at].lanes; first += each)
      parts.pieces.push_back(make_piece(first, std::min(each, old_[at].lanes - first)));
    parts_[at] = std::move(parts);
  }

  void visit(Value at, const Instruction& instruction) {
    const Op op = instruction.op;
    if (opens_region(op)) return open(at);
    if (op == Op::carry) return;
    if (op == Op::update) return updates_.push_back(at);
    if (closes_region(op)) return close(at);
    if (op == Op::fence) return start_run();
    if (op == Op::any) return split_any(at, instruction.in[0]);
    if (!instruction.is_vector()) {
      if (op > Op::fence) start_run();
      parts_[at].pieces = {emit(translated(instruction))};
      if (op > Op::fence) start_run();
    } else if (op == Op::shuffle) {
      split_shuffle(at, instruction);
    } else if (op == Op::load || op == Op::store) {
      split_access(at, instruction);
    } else if (op != Op::constant && op != Op::broadcast) {
      split_lanewise(at, instruction);
    }
  }

  Instruction translated(Instruction instruction) const {
    for (int k = 0; k < operand_count(instruction.op); ++k)
      instruction.in[k] = scalar(instruction.in[k]);
    return instruction;
  }

  void split_lanewise(Value at, const Instruction& instruction) {
    const Op op = instruction.op;
    const int count = operand_count(op);
    // The type that is worked on. Booleans have the size of the other operands.
    DType from = instruction.type == boolean ? i64 : mask_type(size_of(instruction.type));
    const DType mask = from;
    for (int k = 0; k < count; ++k) from = type_of(instruction.in[k], from);
    const bool is_to_number = old_[instruction.in[0]].type == boolean && op == Op::convert;
    if (is_to_number) from = mask;
    const DType type = instruction.type == boolean ? mask_type(size_of(from)) : instruction.type;
    const bool only_renames =
        op == Op::bitcast || (op == Op::convert && is_integer(from) && is_integer(type) &&
                              size_of(from) == size_of(type));
    define(at, type, std::min(capacity(from), capacity(type)), [&](int first, int lanes) {
      Instruction part{op, type, instruction.in, 0, from, lanes};
      for (int k = 0; k < count; ++k)
        part.in[k] = piece(instruction.in[k], first, lanes, mask_type(size_of(from)));
      if (is_to_number) {
        part.op = Op::bit_and;
        part.in[1] = emit_once(
            made_, {.op = Op::constant, .type = type, .immediate = 1, .lanes = capacity(type)}, 0);
      }
      return only_renames && !is_to_number ? part.in[0] : emit(part, first);
    });
  }

  void split_shuffle(Value at, const Instruction& shuffle) {
    const int in_first = old_[shuffle.in[0]].lanes;
    define(at, shuffle.type, capacity(shuffle.type), [&](int first, int count) {
      std::vector<Lane> lanes(count);
      for (int i = 0; i < count; ++i) {
        const auto lane = static_cast<int>(old_.entry(shuffle, first + i));
        lanes[i] = lane < in_first ? find(shuffle.in[0], lane, shuffle.type)
                                   : find(shuffle.in[1], lane - in_first, shuffle.type);
      }
      return collect(lanes, shuffle.type, first);
    });
  }

  void split_access(Value at, const Instruction& access) {
    const bool gathers = old_[access.in[1]].is_vector();
    int turn = 0;
    define(at, access.type, capacity(gathers ? i64 : access.type), [&](int first, int count) {
      Instruction part = access;
      part.lanes = count;
      for (int k = 0; k < operand_count(access.op); ++k)
        part.in[k] = piece(access.in[k], first, count, i64);
      if (gathers) return emit(part, first);
      const std::int64_t start = old_.entry(access, first);
      part.immediate += start * static_cast<std::int64_t>(size_of(access.stored));
      Pattern pattern;
      for (int i = 0; access.pattern != no_pattern && i < count; ++i)
        pattern.push_back(old_.entry(access, first + i) - start);
      if (counts_up(pattern)) pattern.clear();
      const Value made = emit(part, std::max(turn, first), std::move(pattern));
      turn = turns_[made].lane;
      return made;
    });
  }

  void split_any(Value at, Value mask) {
    const DType type = type_of(mask);
    const int lanes = old_[mask].lanes;
    const int each = std::min(capacity(type), lanes);
    const auto any = [&](Value part, int count) {
      return emit({Op::any, boolean, {part, no_value, no_value}, count, type});
    };
    Value whole = piece(mask, 0, each, type);
    int first = each;
    for (; first + each <= lanes; first += each)
      whole = emit(
          {Op::bit_or, type, {whole, piece(mask, first, each, type), no_value}, 0, type, each});
    Value result = any(whole, each);
    if (const int rest = lanes - first; rest > 0)
      result = emit(
          {Op::bit_or, boolean, {result, any(piece(mask, first, rest, type), rest), no_value}});
    parts_[at].pieces = {result};
  }

  /// The first values of the carries are made before the region opens.
  void open(Value opening) {
    std::vector<Instruction> carries;
    Value at = opening + 1;
    for (; old_[at].op == Op::carry; ++at) {
      const Value start = old_[at].in[0];
      const DType type = old_[at].is_vector() ? type_of(start) : old_[at].type;
      const auto carry = [&](int first, int lanes) {
        carries.push_back({Op::carry,
                           type,
                           {piece(start, first, lanes, type), no_value, no_value},
                           0,
                           i64,
                           lanes});
        return no_value;
      };
      if (old_[at].is_vector()) {
        define(at, type, capacity(type), carry);
      } else {
        parts_[at].pieces = {carry(0, 0)};
      }
    }
    start_run();
    open_.push_back({opening, run_, old_[opening].immediate != 0});
    start_run();
    emit(translated(old_[opening]));
    auto next = carries.begin();
    for (Value carry = opening + 1; carry < at; ++carry) {
      for (Value& part : parts_[carry].pieces) part = emit(*next++);
    }
    start_run();
  }

  void close(Value closing) {
    std::vector<Instruction> updates;
    for (const Value at : std::exchange(updates_, {})) {
      const auto [carry, next, unused] = old_[at].in;
      int first = 0;
      for (const Value part : parts_[carry].pieces) {
        const Instruction own = new_[part];
        updates.push_back(
            {Op::update, i64, {part, piece(next, first, own.lanes, own.type), no_value}});
        first += own.lanes;
      }
    }
    start_run();
    for (const Instruction& update : updates) emit(update);
    emit(translated(old_[closing]));
    open_.pop_back();
    start_run();
  }

  const Function& old_;
  int register_bytes_;
  Function new_;
  std::vector<Parts> parts_;
  std::vector<Turn> turns_;  // For each new instruction.
  int run_ = 0;
  Made made_;  // In this run.
  std::vector<Region> open_;
  std::vector<Value> updates_;  // Those of the innermost region.
};

}  // namespace

Function split_vectors(const Function& function, int register_bytes) {
  if (std::ranges::none_of(function.instructions, &Instruction::is_vector)) return function;
  return Splitter(function, register_bytes).run();
}

}  // namespace weir::codegen
