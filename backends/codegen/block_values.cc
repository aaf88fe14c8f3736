#include "backends/codegen/block_values.h"

#include <algorithm>
#include <utility>

namespace weir::codegen {
namespace {

using core::Fn;
using scheduler::ValueId;

/// Bounds the recursion through values that wait for their readers.
constexpr int longest_wait = 32;

bool is_bound(Fn fn) { return fn == Fn::wrap || fn == Fn::check_index; }

bool keeps_an_index(Fn fn) {
  return is_bound(fn) || fn == Fn::add || fn == Fn::subtract || fn == Fn::multiply ||
         fn == Fn::negate;
}

std::array<ValueId, 3> operands_of(const scheduler::Value& value) {
  if (const auto* apply = std::get_if<scheduler::Apply>(&value.definition)) return apply->operands;
  const auto* load = std::get_if<scheduler::Load>(&value.definition);
  return {load != nullptr ? load->offset : no_value, no_value, no_value};
}

}  // namespace

BlockValues::BlockValues(const scheduler::Kernel& kernel, const LoopNest& nest,
                         const StepWriter& writer)
    : box{std::vector<Index>(kernel.space.size()), kernel.space},
      kernel_(kernel),
      nest_(nest),
      writer_(writer),
      builder_(writer.builder),
      indices_(writer.builder, writer.expander),
      axes_(axes_of_values(kernel)),
      waits_(kernel.values.size()),
      computed_(kernel.values.size()) {
  AxisSet spanned = 0;
  for (const int axis : nest.lane_order) spanned |= only(axis);
  std::vector<int> readers(kernel.values.size()), chain(kernel.values.size());
  std::vector<bool> is_index(kernel.values.size());
  for (const scheduler::Value& value : kernel.values) {
    for (const ValueId operand : operands_of(value)) {
      if (operand != no_value) ++readers[operand];
    }
  }
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const scheduler::Value& value = kernel.values[id];
    const auto* apply = std::get_if<scheduler::Apply>(&value.definition);
    is_index[id] = apply != nullptr ? keeps_an_index(apply->fn)
                                    : std::holds_alternative<scheduler::Position>(value.definition);
    int longest = 0;
    for (const ValueId operand : operands_of(value)) {
      if (operand == no_value) continue;
      longest = std::max(longest, chain[operand]);
      is_index[id] = is_index[id] && is_index[operand];
    }
    if (is_index[id] && apply != nullptr && is_bound(apply->fn)) bounds_.push_back(id);
    if ((axes_[id] & spanned) == 0) is_index[id] = true;
    waits_[id] = longest < longest_wait && (apply == nullptr || readers[id] == 1);
    chain[id] = waits_[id] ? longest + 1 : 0;
  }
}

const BlockValues::Known& BlockValues::compute(ValueId id) {
  if (computed_[id].is_set()) return computed_[id];
  const scheduler::Value& value = kernel_.values[id];
  computed_[id] = std::visit([&](const auto& how) { return define(how, value); }, value.definition);
  return computed_[history_.emplace_back(id)];
}

Value BlockValues::value(ValueId id) {
  const Known& computed = compute(id);
  return computed.index ? indices_.value_of(*computed.index) : computed.value;
}

void BlockValues::compute_invariants(AxisSet varying) {
  for (ValueId id = 0; id < std::ssize(computed_); ++id) {
    if ((axes_[id] & varying) == 0) compute(id);
  }
}

void BlockValues::compute_all(absl::FunctionRef<void(ValueId)> visit) {
  // What a store will overwrite is read before anything else happens.
  for (ValueId id = 0; id < std::ssize(computed_); ++id) {
    const auto* load = std::get_if<scheduler::Load>(&kernel_.values[id].definition);
    if (load != nullptr && load->overwritten) compute(id);
  }
  for (ValueId id = 0; id < std::ssize(computed_); ++id) {
    if (!waits_[id]) compute(id);
    visit(id);
  }
}

Value BlockValues::assume_no_boundary() {
  Value irregular = builder_.constant(boolean, 0);
  irregular_ = &irregular;
  for (const ValueId id : bounds_) compute(id);
  irregular_ = nullptr;
  return irregular;
}

void BlockValues::in_scope(absl::FunctionRef<void()> write) {
  const std::size_t before = history_.size();
  write();
  for (; history_.size() > before; history_.pop_back()) computed_[history_.back()] = {};
}

BlockValues::Known BlockValues::define(const scheduler::Load& load,
                                       const scheduler::Value& /*value*/) {
  if (!is_one_element(load)) return {this->load(load.from, places(load.from, load.offset))};
  return {writer_.cache.load(writer_.locate(load.from.buffer), load.from.layout.stored,
                             builder_.integer(load.from.layout.offset))};
}

BlockValues::Known BlockValues::define(const core::Scalar& scalar,
                                       const scheduler::Value& /*value*/) {
  return {builder_.constant(scalar)};
}

BlockValues::Known BlockValues::define(const scheduler::Position& position,
                                       const scheduler::Value& /*value*/) {
  return {no_value, this->position(position.layout)};
}

BlockValues::Known BlockValues::define(const scheduler::Apply& apply,
                                       const scheduler::Value& value) {
  if (value.dtype == i64 && keeps_an_index(apply.fn)) {
    if (std::optional<Index> index = as_index(apply)) return {no_value, std::move(index)};
  }
  if (is_comparison(apply.fn) && kernel_.values[apply.operands[0]].dtype == i64) {
    const std::optional<Index> a = as_index(apply.operands[0]), b = as_index(apply.operands[1]);
    if (const std::optional<bool> holds =
            a && b ? indices_.outcome(apply.fn, *a, *b) : std::nullopt)
      return {builder_.constant(boolean, *holds ? 1 : 0)};
  }
  std::vector<Points> operands;
  for (const ValueId id : std::span(apply.operands).first(info(apply.fn).arity))
    operands.push_back({kernel_.values[id].dtype, {this->value(id)}});
  return {writer_.expander.apply(apply.fn, operands, value.dtype, value.origin).values[0]};
}

std::optional<Index> BlockValues::as_index(ValueId id) {
  if (id == no_value) return Index{};
  const Known& computed = compute(id);
  if (computed.index || builder_.lanes(computed.value) > 0) return computed.index;
  return indices_.of(computed.value);
}

std::optional<Index> BlockValues::as_index(const scheduler::Apply& apply) {
  std::optional<Index> a = as_index(apply.operands[0]);
  const std::optional<Index> b = as_index(apply.operands[1]);
  if (!a || !b) return std::nullopt;
  const std::optional<std::int64_t> first = a->constant(), second = b->constant();
  switch (apply.fn) {
    case Fn::add: return a->add(*b);
    case Fn::subtract: return a->add(*b, -1);
    case Fn::negate: return Index{}.add(*a, -1);
    case Fn::multiply:
      if (first) return Index{}.add(*b, *first);
      return second ? std::optional(Index{}.add(*a, *second)) : std::nullopt;
    default:
      if (!second || *second <= 0) return std::nullopt;
      return indices_.bounded(apply.fn, *std::move(a), *second, irregular_);
  }
}

Pattern BlockValues::distances(const core::Strides& strides, const Shape& extents) const {
  Pattern all{0};
  for (const int axis : nest_.lane_order) {
    const std::int64_t extent = extents[axis];
    const auto stride = static_cast<Word>(strides[axis]);
    Pattern finer;
    finer.reserve(all.size() * extent);
    for (const std::int64_t outer : all) {
      for (std::int64_t i = 0; i < extent; ++i)
        finer.push_back(static_cast<std::int64_t>(outer + i * stride));
    }
    all = std::move(finer);
  }
  return all;
}

Index BlockValues::position(const core::Layout& layout) const {
  Index index{{}, {layout.offset}};
  for (int axis = 0; axis < kernel_.space.rank(); ++axis)
    index.add(box.origin[axis], layout.strides[axis]);
  const auto moves = [&](int axis) { return layout.strides[axis] != 0 && box.extents[axis] > 1; };
  if (std::ranges::any_of(nest_.lane_order, moves))
    index.add({{}, distances(layout.strides, box.extents)});
  return index;
}

BlockValues::Places BlockValues::places(const scheduler::Ref& ref, ValueId offset) {
  Index index = position(ref.layout);
  const std::optional<Index> more = as_index(offset);
  if (!more) return {std::move(index), value(offset)};
  return {std::move(index.add(*more))};
}

/// Moves what is uniform into the address, and leaves the distances from it in `places`: all in the
/// vector if there is one, or if they are too far for an instruction to hold.
Address BlockValues::address(const scheduler::Ref& ref, Places& places) {
  const DType stored = ref.layout.stored;
  const Address start =
      writer_.cache.address(writer_.locate(ref.buffer), stored, builder_.integer(0));
  Address address = indices_.address(start, places.index, box.innermost_counter);
  Index& distances = places.index;
  distances = Index{{}, distances.offsets}.add({{}, {distances.offsets[0]}}, -1);
  const auto is_far = [](std::int64_t distance) {
    return std::abs(distance) > max_displacement / 8;
  };
  if (places.vector == no_value && std::ranges::none_of(distances.offsets, is_far)) return address;
  const Value known = indices_.value_of(distances);
  places.vector = places.vector == no_value ? known : builder_.apply(Op::add, places.vector, known);
  const Value size = builder_.integer(static_cast<std::int64_t>(size_of(stored)));
  address.base =
      builder_.apply(Op::add, address.base, builder_.apply(Op::multiply, address.index, size));
  address.index = places.vector;
  return address;
}

Value BlockValues::load(const scheduler::Ref& ref, Places from) {
  const Address at = address(ref, from);
  return builder_.load(
      at, from.vector != no_value || from.index.is_uniform() ? Pattern{} : from.index.offsets);
}

void BlockValues::store(const scheduler::Ref& ref, Places to, Value value,
                        std::optional<core::Monoid> monoid) {
  const Address at = address(ref, to);
  if (to.vector != no_value) {
    return writer_.routines.scatter(builder_.apply(Op::add, at.base, builder_.integer(at.bytes)),
                                    at.stored, monoid, to.vector, value);
  }
  if (to.index.is_uniform() && builder_.lanes(value) == 0) return builder_.store(at, value);
  if (to.index.is_uniform()) to.index.offsets.resize(builder_.lanes(value));
  builder_.store(at, value, to.index.offsets);
}

}  // namespace weir::codegen
