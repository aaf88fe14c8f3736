#include "backends/cuda/codegen/stage.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "backends/codegen/loop_nest.h"
#include "backends/cuda/codegen/point_printer.h"
#include "scheduler/gpu/division.h"

namespace weir::cuda_backend {
namespace {

using scheduler::Apply;
using scheduler::Kernel;
using scheduler::Load;
using scheduler::no_value;
using scheduler::Store;
using scheduler::ValueId;
using scheduler::gpu::Reduction;

Writing writing_of(const Shape& space, const Store& store) {
  const bool meets = Reduction(space, store).axes != 0;
  if (!store.monoid) return meets ? Writing::ordered : Writing::own;
  if (store.offset != no_value) return meets ? Writing::scattered : Writing::own;
  return meets || store.from_identity ? Writing::reduced : Writing::own;
}

/// Calls visit(id) for each other value that `value` refers to.
template <class Visit>
void for_each_operand(scheduler::Value& value, const Visit& visit) {
  if (auto* load = std::get_if<Load>(&value.definition); load && load->offset != no_value) {
    visit(load->offset);
  } else if (auto* apply = std::get_if<Apply>(&value.definition)) {
    for (int k = 0; k < info(apply->fn).arity; ++k) visit(apply->operands[k]);
  }
}

void drop_unused_values(Kernel& kernel) {
  std::vector<ValueId> renamed(kernel.values.size(), no_value);
  const auto for_each_root = [&](const auto& visit) {
    for (Store& store : kernel.stores) {
      visit(store.value);
      if (store.offset != no_value) visit(store.offset);
    }
  };
  const auto need = [&](ValueId id) { renamed[id] = 0; };
  for_each_root(need);
  for (std::size_t id = kernel.values.size(); id-- > 0;) {
    if (renamed[id] == 0) for_each_operand(kernel.values[id], need);
  }
  const auto rename = [&](ValueId& id) { id = renamed[id]; };
  std::vector<scheduler::Value> kept;
  for (std::size_t id = 0; id < kernel.values.size(); ++id) {
    if (renamed[id] == no_value) continue;
    renamed[id] = static_cast<ValueId>(kept.size());
    for_each_operand(kept.emplace_back(kernel.values[id]), rename);
  }
  for_each_root(rename);
  kernel.values = std::move(kept);
}

void tidy_axes(Kernel& kernel, bool may_reorder) {
  std::vector<int> order = codegen::long_axes(kernel.space);
  if (may_reorder && !order.empty()) {
    const auto densest = std::ranges::find(order, scheduler::gpu::densest_axis(kernel));
    std::rotate(densest, densest + 1, order.end());
  }
  codegen::merge_axes(kernel, order);
}

Stage stage_of(const Kernel& kernel, std::vector<Store> stores) {
  Stage stage{{kernel.space, kernel.values, std::move(stores)}, {}};
  for (const Store& store : stage.kernel.stores)
    stage.writings.push_back(writing_of(kernel.space, store));
  drop_unused_values(stage.kernel);
  tidy_axes(stage.kernel, !stage.has(Writing::ordered));
  if (stage.writings[0] == Writing::reduced) {
    stage.reduced_axes = Reduction(stage.kernel.space, stage.kernel.stores[0]).axes;
  }
  return stage;
}

}  // namespace

bool Stage::has(Writing writing) const { return std::ranges::count(writings, writing) > 0; }

std::vector<Stage> stages_of(const Kernel& kernel) {
  if (kernel.is_idle() || kernel.space.elements() == 0) return {};
  std::vector<Stage> stages;
  std::map<std::uint32_t, std::vector<Store>> groups;
  std::vector<Store> other_stores;
  for (const Store& store : kernel.stores) {
    const Writing writing = writing_of(kernel.space, store);
    if (writing == Writing::ordered || store.division.chunk > 0) {
      stages.push_back(stage_of(kernel, {store}));
    } else if (writing == Writing::reduced) {
      groups[Reduction(kernel.space, store).axes].push_back(store);
    } else {
      other_stores.push_back(store);
    }
  }
  if (!other_stores.empty()) {
    std::vector<Store>& last = groups.empty() ? groups[0] : groups.rbegin()->second;
    last.insert(last.end(), other_stores.begin(), other_stores.end());
  }
  for (auto& [axes, stores] : groups) stages.push_back(stage_of(kernel, std::move(stores)));
  return stages;
}

std::optional<Stage> split_into_parts(Stage& stage, Buffers& buffers) {
  const std::int64_t parts = stage.kernel.stores[0].division.parts;
  if (stage.writings[0] != Writing::reduced || parts == 1) return std::nullopt;
  const Shape& space = stage.kernel.space;
  const auto is_kept = [&](int axis) { return (stage.reduced_axes >> axis & 1U) == 0; };
  // The partial results have the parts as their first axis.
  const auto kept = [&](const Shape& sizes, std::int64_t first) {
    Shape rest{first};
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      if (is_kept(axis)) rest.push_back(sizes[axis]);
    }
    return rest;
  };
  Kernel join{kept(space, parts), {}, {}};
  const core::Strides dense = core::dense_strides(join.space);
  for (std::size_t k = 0; k < stage.kernel.stores.size(); ++k) {
    Store& store = stage.kernel.stores[k];
    if (stage.writings[k] != Writing::reduced || !store.monoid) continue;
    const DType wide = wide_type(store);
    const scheduler::BufferId buffer =
        buffers.add(stage.scratch.plus(static_cast<std::int64_t>(store.division.offset)));

    Store& joined = join.stores.emplace_back(store);
    joined.division = {};
    joined.value = static_cast<ValueId>(join.values.size());
    joined.to.layout.strides = kept(store.to.layout.strides, 0);
    join.values.push_back({Load{{buffer, {wide, dense}}}, wide});

    store.to = {buffer, {wide, store.to.layout.strides}};
    store.from_identity = true;
    for (int axis = 0, next = 1; axis < space.rank(); ++axis) {
      if (is_kept(axis)) store.to.layout.strides[axis] = dense[next++];
    }
  }
  stage.parts = parts;
  return stages_of(join).front();
}

std::vector<Stage> joins_of_tables(const Stage& stage, std::int64_t blocks, Buffers& buffers) {
  std::vector<Stage> joins;
  for (const Store& store : stage.kernel.stores) {
    const std::int64_t table = store.division.table;
    if (table == 0) continue;
    const DType wide = wide_type(store);
    const scheduler::Ref tables{
        buffers.add(stage.scratch.plus(static_cast<std::int64_t>(store.division.offset))),
        {wide, {table, 1}}};
    const scheduler::Ref whole{store.to.buffer, {store.to.layout.stored, {0, 1}}};
    joins.push_back(
        stages_of({{blocks, table}, {{Load{tables}, wide}}, {{0, whole, no_value, store.monoid}}})
            .front());
  }
  return joins;
}

}  // namespace weir::cuda_backend
