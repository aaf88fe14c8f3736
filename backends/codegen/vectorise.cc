// Writes a kernel as loops over blocks of points. A loop's last block is smaller, and has code of
// its own. So have both ends of a row that wraps around, which leaves no test in between.
#include <algorithm>
#include <utility>

#include "backends/codegen/block_values.h"
#include "backends/codegen/reduction.h"
#include "backends/codegen/step_writer.h"

namespace weir::codegen {
namespace {

using scheduler::Kernel;
using scheduler::Store;

/// The type in which a store's terms are combined.
DType combined_type(const Store& store) {
  const DType stored = store.to.layout.stored;
  return stored == boolean ? i32 : core::compute_type(stored);
}

/// A kernel that sets what a store writes to the identity of its monoid.
Kernel filling(const Kernel& kernel, const Store& store, core::Monoid monoid) {
  const core::Scalar value = identity(monoid, store.to.layout.stored);
  Kernel fill{kernel.space, {{value, value.dtype}}, {{0, store.to}}};
  for (int axis = 0; axis < fill.space.rank(); ++axis) {
    if (store.to.layout.strides[axis] == 0 && fill.space[axis] > 1) fill.space[axis] = 1;
  }
  return fill;
}

/// Starting another thread and moving data to its cache can take ten microseconds.
constexpr double least_cycles_to_share = 80'000;

/// Whether points at different positions along an axis are in different places. That holds if each
/// stride passes over all that the smaller ones reach.
bool writes_apart(const core::Strides& strides, const Shape& space, int axis) {
  std::vector<std::pair<std::int64_t, std::int64_t>> moves;
  for (int k = 0; k < space.rank(); ++k) {
    if (strides[k] != 0) moves.emplace_back(std::abs(strides[k]), space[k]);
  }
  std::ranges::sort(moves);
  std::int64_t reach = 0;
  for (const auto& [stride, size] : moves) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return strides[axis] != 0;
}

class Vectoriser {
 public:
  Vectoriser(const Kernel& kernel, const StepWriter& writer)
      : kernel_(kernel),
        writer_(writer),
        builder_(writer.builder),
        nest_(choose_loops(kernel, writer.target)),
        values_(kernel, nest_, writer),
        outputs_(kernel.stores.size()),
        ready_after_(kernel.values.size()) {
    for (const int axis : nest_.lane_order) spanned_ |= only(axis);
    for (const scheduler::Value& value : kernel.values) {
      const auto* apply = std::get_if<scheduler::Apply>(&value.definition);
      if (apply != nullptr && apply->fn == core::Fn::wrap)
        wrapped_ |= values_.axes(apply->operands[0]);
    }
  }

  void run(const ShareSteps& share) && {
    // The cache may be read only outside the loops.
    values_.compute_invariants(~AxisSet{0});
    for (std::size_t k = 0; k < outputs_.size(); ++k) prepare(k);
    if (share && can_share()) {
      const auto [axis, step] = nest_.loops[0];
      const auto [first, end] = share((kernel_.space[axis] + step - 1) / step, nest_.cycles);
      own_ = {builder_.apply(Op::multiply, first, builder_.integer(step)),
              builder_.apply(Op::multiply, end, builder_.integer(step))};
    }
    write_level(0);
  }

 private:
  struct Output {
    /// A reduction's partial results stay in registers from this loop inwards.
    std::size_t level = 0;
    bool is_complete = false;  ///< Those loops cover all the terms, so memory is only written.
    std::optional<Reduction> reduction{};
  };

  void prepare(std::size_t k) {
    const Store& store = kernel_.stores[k];
    Output& output = outputs_[k];
    ready_after_[std::max(store.value, store.offset)].push_back(k);
    output.level = nest_.loops.size();
    if (!store.monoid) return;
    const AxisSet kept = axes_of(store.to.layout.strides) | values_.axes(store.offset);
    const auto reduces = [&](const LoopNest::Loop& loop) { return (kept & only(loop.axis)) == 0; };
    for (std::int64_t terms = 1; output.level > 0 && (values_.axes(store.offset) & spanned_) == 0;
         --output.level) {
      const LoopNest::Loop& loop = nest_.loops[output.level - 1];
      const bool is_part = output.level > 1 && nest_.loops[output.level - 2].axis == loop.axis;
      terms *=
          (is_part ? nest_.loops[output.level - 2].step : kernel_.space[loop.axis]) / loop.step;
      if (!reduces(loop) || (terms > 2 * most_terms_in_turn && output.level < nest_.loops.size()))
        break;
    }
    output.is_complete = store.from_identity &&
                         std::ranges::none_of(std::span(nest_.loops).first(output.level), reduces);
    if (store.from_identity && !output.is_complete)
      vectorise(filling(kernel_, store, *store.monoid), writer_);
  }

  /// Whether the steps of the outermost loop write different elements, and nothing comes before.
  bool can_share() const {
    if (nest_.loops.empty() || nest_.cycles < least_cycles_to_share) return false;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      const Store& store = kernel_.stores[k];
      if (values_.axes(store.offset) != 0 || (store.from_identity && !outputs_[k].is_complete) ||
          !writes_apart(store.to.layout.strides, kernel_.space, nest_.loops[0].axis)) {
        return false;
      }
    }
    return true;
  }

  void write_level(std::size_t level) {
    AxisSet varying = spanned_;
    Shape extents = values_.box.extents;  // Those of the first block.
    for (const auto [axis, step] : std::span(nest_.loops).subspan(level)) {
      varying |= only(axis);
      extents[axis] = std::min(extents[axis], step);
    }
    values_.in_scope([&] {
      values_.compute_invariants(varying);
      if (level == nest_.loops.size()) return write_block();
      for_each_reduction(level, [&](const Store& store, Output& output, core::Monoid monoid) {
        output.reduction
            .emplace(builder_, writer_.expander, monoid, combined_type(store),
                     values_.distances(store.to.layout.strides, extents))
            .prepare_for_loop(nest_.partial_results, term_type(store));
      });
      write_axis(level);
      for_each_reduction(level, [&](const Store& store, Output& output, core::Monoid /*monoid*/) {
        const Shape whole = std::exchange(values_.box.extents, extents);
        finish(store, output, values_.places(store.to, store.offset).index);
        values_.box.extents = whole;
      });
      builder_.fence();
    });
  }

  void for_each_reduction(std::size_t level, const auto& visit) {
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      const Store& store = kernel_.stores[k];
      if (store.monoid && outputs_[k].level == level) visit(store, outputs_[k], *store.monoid);
    }
  }

  void write_axis(std::size_t level) {
    const auto [axis, step] = nest_.loops[level];
    const std::int64_t size = values_.box.extents[axis];
    const bool peels = axis == nest_.lane_axis && (wrapped_ & only(axis)) != 0 &&
                       step == nest_.block[axis] && size >= 2 * step;
    const std::int64_t first = peels ? step : 0;
    const std::int64_t last = size % step + (peels && size % step < (step + 1) / 2 ? step : 0);
    write_steps(level, 0, first, first);
    write_steps(level, first, size - last, step);
    write_steps(level, size - last, size, last);
  }

  void write_steps(std::size_t level, std::int64_t start, std::int64_t end, std::int64_t step) {
    if (start == end) return;
    const int axis = nest_.loops[level].axis;
    const BlockValues::Box outer = values_.box;
    values_.box.extents[axis] = step;
    Value first = builder_.integer(start);
    Value limit = builder_.integer(end);
    const bool is_shared = level == 0 && own_;
    if (is_shared) {
      first = writer_.expander.apply(core::Fn::maximum, first, own_->first);
      limit = writer_.expander.apply(core::Fn::minimum,
                                     start + step == end ? builder_.integer(start + 1) : limit,
                                     own_->second);
      builder_.open_branch(builder_.apply(Op::less, first, limit));
    }
    values_.in_scope([&] {
      if (start + step == end) {
        values_.box.origin[axis].add({{}, {start}});
        return write_level(level + 1);
      }
      if (level + 1 == nest_.loops.size()) values_.compute_invariants(only(axis));
      builder_.open_loop();
      const Value counter = values_.box.innermost_counter = builder_.carry(first);
      values_.box.origin[axis].add(values_.indices().of_counter(counter, start, end - step));
      carrying_reductions([&] { write_level(level + 1); });
      const Value next = builder_.apply(Op::add, counter, builder_.integer(step));
      builder_.update(counter, next);
      builder_.close_loop(builder_.apply(Op::less, next, limit));
    });
    if (is_shared) builder_.close_branch();
    values_.box = outer;
  }

  /// Writes the body of a region that has just been opened.
  void carrying_reductions(absl::FunctionRef<void()> write) {
    std::vector<std::pair<Value*, Value>> carried;
    for (Output& output : outputs_) {
      if (!output.reduction) continue;
      for (Value& part : output.reduction->state())
        carried.emplace_back(&part, part = builder_.carry(part));
    }
    write();
    for (const auto& [part, carry] : carried) builder_.update(carry, std::exchange(*part, carry));
  }

  /// If a boundary's place is not known until the code runs, the block has two versions.
  void write_block() {
    const auto write_version = [&](Value condition, bool is_rare) {
      builder_.open_branch(condition, is_rare);
      carrying_reductions([&] { write_points(); });
      builder_.close_branch();
    };
    Value irregular = no_value;
    values_.in_scope([&] {
      irregular = values_.assume_no_boundary();
      if (builder_.known(irregular) == 0U) return write_points();
      write_version(builder_.apply(Op::equal, irregular, builder_.constant(boolean, 0)), false);
    });
    if (builder_.known(irregular) != 0U) write_version(irregular, true);
  }

  void write_points() {
    values_.compute_all([&](scheduler::ValueId id) {
      for (const std::size_t k : ready_after_[id]) write_store(kernel_.stores[k], outputs_[k]);
    });
    builder_.fence();
  }

  /// A logsumexp of many f32 terms takes their exponentials in f32, since the errors average out.
  DType term_type(const Store& store) const {
    constexpr std::int64_t many = 64;
    std::int64_t terms = 1;
    for (int axis = 0; axis < kernel_.space.rank(); ++axis)
      terms *= store.to.layout.strides[axis] == 0 ? kernel_.space[axis] : 1;
    const bool is_single = core::compute_type(kernel_.values[store.value].dtype) == f32;
    return store.monoid == core::Monoid::logsumexp && is_single && terms >= many
               ? f32
               : combined_type(store);
  }

  void write_store(const Store& store, Output& output) {
    Expander& expander = writer_.expander;
    const Points points{kernel_.values[store.value].dtype, {values_.value(store.value)}};
    const Value rounded = expander.convert(points, store.to.layout.stored).values[0];
    const auto terms = [&] {
      return term_type(store) != combined_type(store) ? points.values[0]
                                                      : expander.convert(rounded, term_type(store));
    };
    const Pattern distances = values_.distances(store.to.layout.strides, values_.box.extents);
    if (output.reduction) return output.reduction->take(terms(), distances);
    BlockValues::Places places = values_.places(store.to, store.offset);
    if (!store.monoid || places.vector != no_value)
      return values_.store(store.to, std::move(places), rounded, store.monoid);

    Pattern each = places.index.offsets;
    each.resize(distances.size(), each[0]);
    for (const std::int64_t first = each[0]; std::int64_t & place : each) place -= first;
    output.reduction.emplace(builder_, expander, *store.monoid, combined_type(store), each)
        .take(terms(), each);
    finish(store, output, places.index);
  }

  /// `first_block` is where the lanes of the reduction's first block go.
  void finish(const Store& store, Output& output, const Index& first_block) {
    if (!output.reduction || !store.monoid) return;
    Expander& expander = writer_.expander;
    Index places{first_block.terms, {first_block.offsets[0]}};
    places.add({{}, output.reduction->places()});
    Value result = output.reduction->finish();
    output.reduction.reset();
    if (!output.is_complete) {
      const Value before = expander.convert(values_.load(store.to, {places}), combined_type(store));
      result = expander.apply(combiner(*store.monoid), before, result);
    }
    values_.store(store.to, {places}, expander.convert(result, store.to.layout.stored));
  }

  const Kernel& kernel_;
  const StepWriter& writer_;
  Builder& builder_;
  LoopNest nest_;
  BlockValues values_;
  std::optional<std::pair<Value, Value>> own_;  // The part of the outermost axis that a call takes.
  AxisSet spanned_ = 0;
  AxisSet wrapped_ = 0;
  std::vector<Output> outputs_;  // For each store.
  std::vector<std::vector<std::size_t>>
      ready_after_;  // For each value, the stores that need it last.
};

}  // namespace

void vectorise(Kernel kernel, const StepWriter& writer, const ShareSteps& share) {
  if (kernel.is_idle() || kernel.space.elements() == 0) return;
  for (const scheduler::Value& value : kernel.values) {
    const auto* load = std::get_if<scheduler::Load>(&value.definition);
    if (load != nullptr && !is_one_element(*load))
      writer.cache.write_back(writer.locate(load->from.buffer).memory);
  }
  for (const Store& store : kernel.stores) {
    const MemoryId memory = writer.locate(store.to.buffer).memory;
    writer.cache.write_back(memory);
    writer.cache.forget(memory);
  }
  // A single point is a row of one.
  std::vector<int> axes = long_axes(kernel.space);
  if (axes.empty()) axes = {0};
  merge_axes(kernel, axes);
  Vectoriser(kernel, writer).run(share);
}

}  // namespace weir::codegen
