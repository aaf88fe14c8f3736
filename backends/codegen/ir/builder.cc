#include "backends/codegen/ir/builder.h"

#include <algorithm>
#include <span>
#include <utility>

#include "backends/codegen/ir/passes.h"
#include "backends/codegen/ir/semantics.h"
#include "core/array/type.h"

namespace weir::codegen {

Builder::Builder() : regions_{{no_value, 0, 0}}, open_{0} {}

std::optional<Word> Builder::known(Value value) const {
  if (value == no_value || pool_[value].op != Op::constant || pool_[value].pattern != no_pattern)
    return std::nullopt;
  return pool_[value].immediate;
}

std::optional<double> Builder::known_number(Value value) const {
  const std::optional<Word> bits = known(value);
  if (!bits) return std::nullopt;
  return with_type(type(value),
                   [&]<class T>(T) { return static_cast<double>(from_word<T>(*bits)); });
}

bool Builder::is_open(int region) const {
  const int depth = regions_[region].depth;
  return depth < std::ssize(open_) && open_[depth] == region;
}

Value Builder::create(const Instruction& instruction, int region) {
  pool_.push_back(instruction);
  region_of_.push_back(region);
  return static_cast<Value>(pool_.size()) - 1;
}

Value Builder::append(const Instruction& instruction, int region) {
  return regions_[region].body.emplace_back(create(instruction, region));
}

/// The same instruction if it is still in scope, or else a new one in the region.
Value Builder::shared(const Instruction& instruction, int region) {
  const auto [found, is_new] =
      computed_.try_emplace({int(instruction.op), instruction.type, instruction.in,
                             instruction.immediate, instruction.lanes, instruction.pattern});
  if (is_new || !is_open(found->second.region))
    found->second = {append(instruction, region), region};
  return found->second.value;
}

int Builder::number_of(const Pattern& pattern) {
  const auto [found, is_new] = pattern_numbers_.try_emplace(pattern, patterns_.size());
  if (is_new) patterns_.push_back(pattern);
  return found->second;
}

Value Builder::constant(DType type, Word bits, int lanes) {
  return shared({.op = Op::constant,
                 .type = type,
                 .immediate = static_cast<std::int64_t>(bits),
                 .lanes = lanes},
                0);
}

Value Builder::integers(const Pattern& numbers) {
  return shared({.op = Op::constant, .lanes = int(numbers.size()), .pattern = number_of(numbers)},
                0);
}

Value Builder::constant(const core::Scalar& scalar) {
  const DType type = core::compute_type(scalar.dtype);
  return constant(type, core::read<Word>(scalar.as(type).bytes.data()));
}

Value Builder::integer(std::int64_t number, DType type) {
  return constant(
      type, size_of(type) == 8 ? static_cast<Word>(number) : static_cast<std::uint32_t>(number));
}

Value Builder::add_argument() {
  return append({.op = Op::argument, .immediate = argument_count_++}, 0);
}

Value Builder::apply(Op op, Value a, Value b, Value c) {
  if (commutes(op) && known(a)) std::swap(a, b);
  Instruction instruction{
      op, is_comparison(op) ? boolean : type(op == Op::select ? b : a), {a, b, c}};
  const std::span operands(instruction.in.data(), operand_count(op));
  for (const Value operand : operands)
    instruction.lanes = std::max(instruction.lanes, lanes(operand));
  for (Value& operand : operands) operand = broadcast(operand, instruction.lanes);
  return pure(instruction);
}

Value Builder::convert(Value x, DType to) {
  if (type(x) == to) return x;
  return pure({.op = Op::convert, .type = to, .in = {x, no_value, no_value}, .lanes = lanes(x)});
}

Value Builder::bitcast(Value x, DType to) {
  if (type(x) == to) return x;
  return pure({.op = Op::bitcast, .type = to, .in = {x, no_value, no_value}, .lanes = lanes(x)});
}

Value Builder::broadcast(Value x, int lanes) {
  if (lanes == 0 || pool_[x].is_vector()) return x;
  return pure(
      {.op = Op::broadcast, .type = type(x), .in = {x, no_value, no_value}, .lanes = lanes});
}

Value Builder::any(Value x) {
  return lanes(x) == 0 ? x : pure({Op::any, boolean, {x, no_value, no_value}});
}

Value Builder::shuffle(Value a, Value b, const Pattern& lanes) {
  const auto count = static_cast<int>(lanes.size());
  if (count == pool_[a].lanes && counts_up(lanes)) return a;
  return pure({Op::shuffle, type(a), {a, b, no_value}, 0, i64, count, number_of(lanes)});
}

/// Identities that index arithmetic, tangents and the conditions of loops often meet.
std::optional<Value> Builder::simplified(const Instruction& instruction) {
  const auto [a, b, c] = instruction.in;
  const Op op = instruction.op;
  if (op == Op::shuffle) return std::nullopt;
  if (op == Op::select) {
    if (known(a) || b == c) return known(a) == 0U ? c : b;
    const Instruction condition = pool_[a];
    if (condition.op == Op::bit_xor && known(condition.in[1]) == 1U)
      return apply(Op::select, condition.in[0], c, b);
  }
  if (op == Op::less && known(a) == 0U && pool_[b].op == Op::convert && is_integer(type(b)) &&
      type(pool_[b].in[0]) == boolean) {
    return pool_[b].in[0];
  }
  if ((op == Op::multiply || op == Op::divide) && known_number(b) == 1) return a;
  if (is_floating(instruction.type)) {
    const bool adds_negative_zero = op == Op::add && known_number(b) == 0 && known(b) != 0U;
    return adds_negative_zero ? std::optional(a) : std::nullopt;
  }
  if (known(b) == 0U) {
    if (op == Op::add || op == Op::subtract || op == Op::bit_or || op == Op::bit_xor) return a;
    if (op == Op::multiply || op == Op::bit_and) return b;
  }
  if (op == Op::bit_and && type(a) == boolean && known(b) == 1U) return a;
  return std::nullopt;
}

Value Builder::pure(Instruction instruction) {
  if (const std::optional<Value> simpler = simplified(instruction)) return *simpler;
  const auto [a, b, c] = instruction.in;
  int depth = innermost().branch_depth;
  bool is_constant = instruction.op != Op::shuffle;
  for (int k = 0; k < operand_count(instruction.op); ++k) {
    depth = std::max(depth, regions_[region_of_[instruction.in[k]]].depth);
    is_constant = is_constant && known(instruction.in[k]);
  }
  if (is_constant) {
    const Evaluator evaluate = evaluator(instruction.op, type(a), instruction.type);
    return constant(instruction.type,
                    evaluate(*known(a), known(b).value_or(0), known(c).value_or(0)),
                    instruction.lanes);
  }
  return shared(instruction, open_[depth]);
}

Value Builder::once(int tag, const std::array<Value, 3>& operands,
                    absl::FunctionRef<Value()> write) {
  const auto found = computed_.find({tag, i64, operands, 0, 0, 0});
  if (found != computed_.end() && is_open(found->second.region)) return found->second.value;
  const Value result = write();
  computed_[{tag, i64, operands, 0, 0, 0}] = {result, open_.back()};
  return result;
}

Instruction Builder::access(Op op, Address address, const Pattern& offsets) {
  if (const std::optional<Word> index = known(address.index)) {
    address.bytes = static_cast<std::int64_t>(address.bytes + *index * size_of(address.stored));
    address.index = constant(i64, 0, lanes(address.index));
  }
  if (address.bytes < -max_displacement || address.bytes > max_displacement)
    address.base = apply(Op::add, address.base, integer(std::exchange(address.bytes, 0)));
  return {op,
          core::compute_type(address.stored),
          {address.base, address.index, no_value},
          address.bytes,
          address.stored,
          std::max(lanes(address.index), static_cast<int>(offsets.size())),
          counts_up(offsets) ? no_pattern : number_of(offsets)};
}

Value Builder::load(const Address& from, const Pattern& offsets) {
  if (from.stored == boolean && (!offsets.empty() || lanes(from.index) > 0)) {
    const Value bytes = load({from.base, from.bytes, from.index, u8}, offsets);
    return apply(Op::not_equal, bytes, integer(0, i32));
  }
  return append(access(Op::load, from, offsets), open_.back());
}

void Builder::store(const Address& to, Value value, const Pattern& offsets) {
  if (to.stored == boolean && !offsets.empty())
    return store({to.base, to.bytes, to.index, u8}, convert(value, i32), offsets);
  Instruction instruction = access(Op::store, to, offsets);
  instruction.in[2] = broadcast(value, instruction.lanes);
  append(instruction, open_.back());
}

void Builder::fence() { append({Op::fence}, open_.back()); }
void Builder::call(int routine) { append({.op = Op::call, .immediate = routine}, open_.back()); }
void Builder::leave() { append({Op::leave}, open_.back()); }

void Builder::open(const Instruction& opening) {
  const auto depth = static_cast<int>(open_.size());
  const int branch_depth = opening.op == Op::branch ? depth : innermost().branch_depth;
  regions_.push_back({create(opening, open_.back()), depth, branch_depth});
  open_.push_back(static_cast<int>(regions_.size()) - 1);
}

/// A region joins its parent only now, so whatever was hoisted out of it comes first.
void Builder::close(const Instruction& closing) {
  Region& region = innermost();
  open_.pop_back();
  std::vector<Value>& body = innermost().body;
  for (const Value carry : region.carries) region_of_[carry] = open_.back();
  body.push_back(region.opening);
  for (std::vector<Value>* part : {&region.carries, &region.body, &region.updates}) {
    body.insert(body.end(), part->begin(), part->end());
    *part = std::vector<Value>();
  }
  append(closing, open_.back());
}

void Builder::open_branch(Value condition, bool is_rare) {
  open({Op::branch, i64, {condition, no_value, no_value}, is_rare ? 1 : 0});
}

void Builder::close_branch() { close({Op::end}); }
void Builder::open_loop() { open({Op::loop}); }
void Builder::close_loop(Value repeats) { close({Op::repeat, i64, {repeats, no_value, no_value}}); }

Value Builder::carry(Value first) {
  return innermost().carries.emplace_back(create(
      {Op::carry, type(first), {first, no_value, no_value}, 0, i64, lanes(first)}, open_.back()));
}

void Builder::update(Value carry, Value next) {
  if (next == carry) return;
  next = broadcast(next, lanes(carry));
  innermost().updates.push_back(create({Op::update, i64, {carry, next, no_value}}, open_.back()));
}

Value Builder::before_region(absl::FunctionRef<Value()> write) {
  const int region = open_.back();
  open_.pop_back();
  const Value result = write();
  open_.push_back(region);
  return result;
}

void Builder::rarely(Value condition, absl::FunctionRef<void()> write) {
  if (known(condition) == 0U) return;
  open_branch(any(condition), true);
  write();
  close_branch();
}

Value Builder::unless_rarely(Value usual, Value condition,
                             absl::FunctionRef<Value(Value)> instead) {
  if (known(condition)) return known(condition) == 0U ? usual : instead(usual);
  usual = broadcast(usual, lanes(condition));
  open_branch(any(condition), true);
  const Value result = carry(usual);
  update(result, instead(result));
  close_branch();
  return result;
}

Function Builder::finish() && {
  const Function written =
      rearranged({std::move(pool_), argument_count_, std::move(patterns_)}, regions_[0].body);
  Function function = with_rare_branches(with_short_lives(without_dead_code(written)));
  verify(function);
  return function;
}

}  // namespace weir::codegen
