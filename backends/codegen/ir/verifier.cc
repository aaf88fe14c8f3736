// Checks the rules that ir.h states.
#include <algorithm>
#include <cstdlib>

#include "backends/codegen/ir/ir.h"
#include "core/array/type.h"
#include "core/base/caller.h"

namespace weir::codegen {
namespace {

bool has_conversion(DType from, DType to, bool is_vector) {
  if (is_floating(from) == is_floating(to)) return to != boolean;
  const DType integer = is_floating(from) ? to : from;
  return integer == i32 || (integer == i64 && !is_vector);
}

bool is_well_typed(const Function& function, const Instruction& instruction) {
  const auto operand = [&](int k) { return function[instruction.in[k]].type; };
  const DType type = instruction.type;
  const auto is_closed = [&] {
    return operand(0) == type && operand(operand_count(instruction.op) - 1) == type;
  };
  const auto is_allowed = [&](DType held) { return held != boolean || !instruction.is_vector(); };
  const auto is_test = [&] {
    return type == boolean && operand(0) == operand(1) && is_allowed(operand(0));
  };
  const auto is_access = [&](DType value) {
    return operand(0) == i64 && operand(1) == i64 &&
           value == core::compute_type(instruction.stored) && is_allowed(value) &&
           std::abs(instruction.immediate) <= max_displacement;
  };
  switch (instruction.op) {
    case Op::constant: return type == core::compute_type(type);
    case Op::argument: return type == i64 && instruction.immediate < function.argument_count;
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::shuffle: return is_closed() && type != boolean;
    case Op::divide:
      return is_closed() && (is_floating(type) || (is_integer(type) && !instruction.is_vector()));
    case Op::round_f16: return is_closed() && type == f32;
    case Op::any: return is_closed() && type == boolean;
    case Op::sqrt:
    case Op::floor:
    case Op::lesser:
    case Op::greater: return is_closed() && is_floating(type);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::broadcast:
    case Op::copy:
    case Op::carry: return is_closed();
    case Op::shift_left:
    case Op::shift_right: return is_closed() && is_integer(type);
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return is_test();
    case Op::outside: return is_test() && is_integer(operand(0));
    case Op::equal_or_nan: return is_test() && is_floating(operand(0));
    case Op::select: return operand(0) == boolean && operand(1) == type && operand(2) == type;
    case Op::convert: return has_conversion(operand(0), type, instruction.is_vector());
    case Op::bitcast: return size_of(operand(0)) == size_of(type);
    case Op::load: return is_access(type);
    case Op::store: return is_access(operand(2));
    case Op::update: return operand(0) == operand(1);
    case Op::branch:
    case Op::repeat: return operand(0) == boolean;
    case Op::fence:
    case Op::call:
    case Op::leave:
    case Op::loop:
    case Op::end: break;
  }
  return true;
}

bool has_right_lanes(const Function& function, const Instruction& instruction) {
  const auto lanes = [&](int k) { return function[instruction.in[k]].lanes; };
  const int own = instruction.lanes;
  if (instruction.pattern != no_pattern &&
      std::ssize(function.patterns[instruction.pattern]) != own)
    return false;
  switch (instruction.op) {
    case Op::any: return own == 0 && lanes(0) > 0;
    case Op::broadcast: return own > 0 && lanes(0) == 0;
    case Op::shuffle:
      return own > 0 && lanes(0) > 0 && lanes(1) > 0 && instruction.pattern != no_pattern &&
             std::ranges::all_of(function.patterns[instruction.pattern], [&](std::int64_t lane) {
               return lane >= 0 && lane < lanes(0) + lanes(1);
             });
    case Op::load:
      return lanes(0) == 0 &&
             (lanes(1) == 0 || (lanes(1) == own && instruction.pattern == no_pattern));
    case Op::store: return lanes(0) == 0 && lanes(1) == 0 && lanes(2) == own;
    case Op::update: return lanes(0) == lanes(1);
    default:
      return std::all_of(instruction.in.begin(),
                         instruction.in.begin() + operand_count(instruction.op),
                         [&](Value operand) { return function[operand].lanes == own; });
  }
}

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), is_visible_(function.size()) {}

  void run() && {
    for (Value at = 0; at < function_.size(); ++at) {
      const Instruction& instruction = function_[at];
      for (int k = 0; k < operand_count(instruction.op); ++k) {
        const Value operand = instruction.in[k];
        core::ensure(operand >= 0 && operand < at && is_visible_[operand],
                     "an operand is a value that is in scope");
      }
      core::ensure(is_well_typed(function_, instruction), "an instruction is well typed");
      core::ensure(has_right_lanes(function_, instruction), "operands have the right lanes");
      check_place(at);
      is_visible_[at] = has_result(instruction.op);
      if (opens_region(instruction.op)) open_.push_back(at);
      if (closes_region(instruction.op)) close(at);
    }
    core::ensure(open_.empty(), "each region is closed");
  }

 private:
  /// The end of the carries of the innermost open region.
  Value body_start() const {
    Value at = open_.back() + 1;
    while (function_[at].op == Op::carry) ++at;
    return at;
  }

  void check_place(Value at) const {
    const Instruction& instruction = function_[at];
    const Op before = at > 0 ? function_[at - 1].op : Op::constant;
    if (instruction.op == Op::carry) {
      core::ensure(opens_region(before) || before == Op::carry, "carries start their region");
      core::ensure(instruction.in[0] < open_.back(), "a carry starts from outside its region");
    }
    if (before == Op::update) {
      core::ensure(instruction.op == Op::update || closes_region(instruction.op),
                   "updates end their region");
    }
    if (instruction.op == Op::update) {
      core::ensure(
          !open_.empty() && instruction.in[0] > open_.back() && instruction.in[0] < body_start(),
          "a region updates only its own carries");
    }
  }

  void close(Value at) {
    core::ensure(!open_.empty() &&
                     (function_[open_.back()].op == Op::loop) == (function_[at].op == Op::repeat),
                 "a region is closed as what it was opened as");
    std::fill(is_visible_.begin() + body_start(), is_visible_.begin() + at, false);
    open_.pop_back();
  }

  const Function& function_;
  std::vector<bool> is_visible_;
  std::vector<Value> open_;
};

}  // namespace

void verify(const Function& function) { Verifier(function).run(); }

}  // namespace weir::codegen
