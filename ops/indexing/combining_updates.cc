// Updates that combine the values with what is there by a product, a minimum or a maximum.
#include "ops/control/associative_scan.h"
#include "ops/indexing/selection.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/sorting.h"

namespace weir {
namespace {

/// Records write(selection, values). Values whose index is dropped are replaced by `neutral`, which
/// is converted to x's type and must change nothing.
template <class Write>
Array combined_into(const char* name, const Operand& x, const Indices& indices,
                    const Operand& value, const IndexOptions& options, double neutral,
                    const Write& write) {
  const bool eager = ops::Trace::current() == nullptr;
  return ops::call(name, x, value, [&] {
    const Array given = ops::fitted(*value, *x);
    ops::Selection to = ops::select(ops::type_of(*x), indices, options, eager);
    Array values = to.spread_values(given);
    if (x->size() == 0 || values.size() == 0) return *x;
    if (to.in_range.has_value())
      values = where(to.spread(to.in_range), values, ops::constant(neutral, {x->dtype(), {}}));
    return write(to, values);
  });
}

Array extreme_into(const char* name, core::Monoid monoid, const Operand& x, const Indices& indices,
                   const Operand& value, const IndexOptions& options) {
  const core::CallerScope scope(name, x.site());
  const double lowest = x->dtype() == boolean ? 0 : -ops::infinity;
  const double neutral = monoid == core::Monoid::max ? lowest : ops::infinity;
  const auto write = [&](const ops::Selection& to, const Array& values) {
    const DType wide = accumulator_type(monoid, x->dtype());
    return ops::cast(ops::scatter({to.access, monoid}, ops::cast(*x, wide), ops::cast(values, wide),
                                  to.spread_indices()),
                     x->dtype());
  };
  return combined_into(name, x, indices, value, options, neutral, write);
}

/// Sorts the writes by their target, and returns the running product of the factors for each
/// target. The last write to a target, which is the one that counts, then holds all of its factors.
Array products_by_target(const Shape& array, ops::Selection& to, const Array& factors) {
  const std::int64_t count = to.picked.elements();
  const auto flat = [&](const Array& picks) {
    return ops::reshaped(ops::broadcast(picks, to.picked), {count});
  };
  Array targets = ops::constant(0, {i64, {count}});
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (const int k = to.access[axis].index; k >= 0)
      targets = targets * array[axis] + flat(to.indices[k]);
  }
  const Array order = argsort(targets);
  for (Array& picks : to.indices)
    picks = ops::reshaped(ops::look_up(flat(picks), order), to.picked);
  Shape merged = to.shape;
  for (int axis = 1; axis < to.picked.rank(); ++axis) merged.erase(to.first_picked);
  merged[to.first_picked] = count;
  Shape lane(std::vector<int>(merged.size(), 1));
  lane[to.first_picked] = count;
  const auto within_target = [](const ops::Leaves& a, const ops::Leaves& b) {
    return ops::Leaves{b[0], where(a[0] == b[0], a[1] * b[1], b[1])};
  };
  const ops::Leaves sorted{
      ops::reshaped(ops::look_up(targets, order), lane),
      take(ops::reshaped(factors, merged), order, to.first_picked, {OutOfRange::clamp, false})};
  return ops::reshaped(ops::running_totals(within_target, sorted, to.first_picked)[1], to.shape);
}

}  // namespace

Array update_multiply(const Operand& x, const Indices& indices, const Operand& value,
                      const IndexOptions& options) {
  const auto write = [&](ops::Selection& to, const Array& values) {
    const DType wide = accumulator_type(core::Monoid::sum, x->dtype());
    Array factors = ops::strong(values, wide);
    if (to.picked.elements() > 1) factors = products_by_target(x->shape(), to, factors);
    const Array old = ops::gather(*x, to.access, to.spread_indices(), to.shape);
    return ops::scatter({to.access}, *x, ops::cast(ops::cast(old, wide) * factors, x->dtype()),
                        to.spread_indices());
  };
  return combined_into("update_multiply", x, indices, value, options, 1, write);
}

Array update_min(const Operand& x, const Indices& indices, const Operand& value,
                 const IndexOptions& options) {
  return extreme_into("update_min", core::Monoid::min, x, indices, value, options);
}

Array update_max(const Operand& x, const Indices& indices, const Operand& value,
                 const IndexOptions& options) {
  return extreme_into("update_max", core::Monoid::max, x, indices, value, options);
}

}  // namespace weir
