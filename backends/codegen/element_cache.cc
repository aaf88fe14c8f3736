#include "backends/codegen/element_cache.h"

#include <limits>
#include <ranges>
#include <utility>

#include "core/array/type.h"

namespace weir::codegen {
namespace {

auto elements_in(auto& elements, MemoryId memory) {
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  return std::ranges::subrange(elements.lower_bound({memory, least}),
                               elements.lower_bound({memory + 1, least}));
}

std::int64_t bytes_of(DType stored) { return static_cast<std::int64_t>(size_of(stored)); }

}  // namespace

MemoryId ElementCache::add(Value address) {
  memories_.push_back({address, 0, builder_.integer(0), 0});
  return static_cast<MemoryId>(memories_.size()) - 1;
}

MemoryId ElementCache::add_part(Location start, Value step, std::int64_t bytes_per_step) {
  const Memory whole = memories_[start.memory];
  const Value moved =
      builder_.apply(Op::multiply, whole.step, builder_.integer(whole.bytes_per_step));
  memories_.push_back({builder_.apply(Op::add, whole.base, moved), whole.bytes + start.byte, step,
                       bytes_per_step, bytes_per_step != 0 ? lanes_ : 0});
  return static_cast<MemoryId>(memories_.size()) - 1;
}

/// The step goes into the index, which all windows with the same stride then share.
Address ElementCache::address(Location at, DType stored, Value index) {
  const Memory& memory = memories_[at.memory];
  const Value stride = builder_.integer(memory.bytes_per_step / bytes_of(stored));
  return {memory.base, memory.bytes + at.byte,
          builder_.apply(Op::add, builder_.apply(Op::multiply, memory.step, stride), index),
          stored};
}

Pattern ElementCache::lane_offsets(MemoryId memory, DType stored) const {
  Pattern offsets = first_lanes(memories_[memory].lanes);
  for (std::int64_t& offset : offsets)
    offset *= memories_[memory].bytes_per_step / bytes_of(stored);
  return offsets;
}

Value ElementCache::load_from_memory(Location at, DType stored, Value index) {
  const Pattern offsets = lane_offsets(at.memory, stored);
  // The index of a lane that is not running may be out of range.
  if (builder_.lanes(index) > 0)
    index = builder_.apply(Op::select, active(), index, builder_.integer(0));
  if (builder_.lanes(index) == 0 || offsets.empty())
    return builder_.load(address(at, stored, index), offsets);
  return builder_.load(
      address(at, stored, builder_.apply(Op::add, index, builder_.integers(offsets))));
}

Value ElementCache::carry(std::size_t scope, Location at, DType stored) {
  const int lanes = scopes_[scope].uses->at(at.memory).is_shared ? 0 : lanes_;
  return builder_.carry(builder_.before_region(
      [&] { return builder_.broadcast(read(scope - 1, at, stored), lanes); }));
}

ElementCache::Treatment ElementCache::treatment(std::size_t scope, MemoryId memory) const {
  if (memory >= scopes_[scope].first_own) return Treatment::in_memory;
  const Use use = scopes_[scope].uses->at(memory);
  if (!use.writes) return Treatment::hoisted;
  return use.indexes ? Treatment::in_memory : Treatment::carried;
}

/// A buffer may take over the memory of one that has another type of the same size. If only one of
/// them is a boolean, the old value is dead.
Value ElementCache::reinterpreted(Value value, DType stored) {
  const DType type = core::compute_type(stored);
  return size_of(builder_.type(value)) == size_of(type) ? builder_.bitcast(value, type)
                                                        : builder_.constant(type, 0);
}

Value ElementCache::read_before(std::size_t scope, Location at, DType stored) {
  return builder_.before_region([&] { return read(scope - 1, at, stored); });
}

Value ElementCache::read(std::size_t scope, Location at, DType stored) {
  std::map<Location, Element>& elements = scopes_[scope].elements;
  if (const auto found = elements.find(at); found != elements.end())
    return reinterpreted(found->second.value, stored);
  Element element{no_value, stored};
  switch (treatment(scope, at.memory)) {
    case Treatment::hoisted: return read_before(scope, at, stored);
    case Treatment::carried: element.value = element.carry = carry(scope, at, stored); break;
    case Treatment::in_memory:
      element.value = load_from_memory(at, stored, builder_.integer(0));
      break;
  }
  elements.emplace(at, element);
  return element.value;
}

void ElementCache::write(Location at, DType stored, Value value) {
  Element& element = scopes_.back().elements[at];
  element = {value, stored, true, element.carry};
}

Value ElementCache::load(Location at, DType stored, Value index) {
  if (const std::optional<Word> fixed = builder_.known(index))
    return read(scopes_.size() - 1, at + std::int64_t(*fixed) * bytes_of(stored), stored);
  write_back(at.memory);
  return load_from_memory(at, stored, index);
}

void ElementCache::store(Location at, DType stored, Value index, Value value) {
  if (const std::optional<Word> fixed = builder_.known(index))
    return write(at + std::int64_t(*fixed) * bytes_of(stored), stored, value);
  write_back(at.memory);
  forget(at.memory);
  builder_.store(address(at, stored, index), value);
}

void ElementCache::write_back(MemoryId memory) {
  for (auto& [at, element] : elements_in(scopes_.back().elements, memory)) {
    if (std::exchange(element.is_changed, false))
      builder_.store(address(at, element.stored, builder_.integer(0)), element.value,
                     lane_offsets(memory, element.stored));
  }
}

void ElementCache::forget(MemoryId memory) {
  const auto [first, last] = elements_in(scopes_.back().elements, memory);
  scopes_.back().elements.erase(first, last);
}

void ElementCache::enter(const Uses& uses) {
  for (const auto& [memory, use] : uses) {
    if (use.indexes) write_back(memory);
    if (use.indexes && use.writes) forget(memory);
  }
  scopes_.push_back({&uses, static_cast<MemoryId>(memories_.size()), active()});
}

void ElementCache::leave(absl::FunctionRef<void()> close_region) {
  const std::size_t scope = scopes_.size() - 1;
  std::vector<std::pair<Location, Element>> carried;
  for (auto& [at, element] : scopes_.back().elements) {
    if (!element.is_changed) continue;
    if (treatment(scope, at.memory) == Treatment::in_memory) {
      write_back(at.memory);
      continue;
    }
    if (element.carry == no_value) element.carry = carry(scope, at, element.stored);
    carried.emplace_back(at, element);
  }
  for (const auto& [at, element] : carried) {
    const Value next = reinterpreted(element.value, builder_.type(element.carry));
    builder_.update(element.carry, builder_.lanes(element.carry) == 0
                                       ? next
                                       : builder_.apply(Op::select, active(), next, element.carry));
  }
  close_region();
  scopes_.pop_back();
  for (const auto& [at, element] : carried)
    write(at, element.stored, reinterpreted(element.carry, element.stored));
}

void ElementCache::branch(Value condition, const Uses& uses, absl::FunctionRef<void()> body) {
  if (const std::optional<Word> holds = builder_.known(condition)) {
    if (*holds != 0) body();
    return;
  }
  const Value takes = builder_.apply(Op::bit_and, condition, active());
  enter(uses);
  builder_.open_branch(builder_.any(takes));
  if (builder_.lanes(takes) > 0) scopes_.back().active = takes;
  body();
  leave([&] { builder_.close_branch(); });
}

void ElementCache::loop(const Uses& uses, absl::FunctionRef<Value()> body) {
  const Value starts = builder_.broadcast(active(), lanes_);
  enter(uses);
  builder_.open_loop();
  if (lanes_ > 0) scopes_.back().active = builder_.carry(starts);
  const Value repeats = builder_.apply(Op::bit_and, body(), active());
  if (lanes_ > 0) builder_.update(active(), repeats);
  leave([&, any = builder_.any(repeats)] { builder_.close_loop(any); });
}

void ElementCache::side_by_side(int lanes, absl::FunctionRef<void()> body) {
  lanes_ = lanes;
  body();
  lanes_ = 0;
  builder_.fence();
}

}  // namespace weir::codegen
