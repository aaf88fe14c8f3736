// Sorting, and the operations built on it: quantile, median and unique.
#include "weir/sorting.h"

#include <algorithm>

#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "ops/transforms/custom.h"
#include "weir/control.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/searching.h"

namespace weir {
namespace {

/// x[positions] along an axis, for positions that have x's shape and are in range.
Array permuted_along(const Array& x, const Array& positions, int axis) {
  core::Access access = core::identity_access(x.ndim());
  access[core::resolve_axis(axis, x.ndim())] = {.index = 0};
  return ops::gather(x, access, {positions}, x.shape());
}

/// Sorts along an axis, with either routine.
Array sorted_along(core::Library::Routine routine, const Array& x, int axis, DType dtype) {
  if (is_complex(x.dtype())) ops::refuse_complex(x.dtype());
  const Array rows = ops::moved_axis(x, axis, x.ndim() - 1);
  return ops::moved_axis(ops::emit(core::Library{routine}, {rows}, {dtype, rows.shape()}),
                         x.ndim() - 1, axis);
}

}  // namespace

Array argsort(const Operand& x, AxisIndex axis, const SortOptions& options) {
  return ops::call("argsort", x, [&] {
    const int along = core::resolve_axis(axis, x->ndim());
    // Sorting the reversed array and reversing the result keeps ties in their order.
    if (options.descending)
      return x->shape()[along] - 1 - flip(argsort(flip(*x, along), along), along);
    return sorted_along(core::Library::Routine::argsort, *x, along, i64);
  });
}

Array sort(const Operand& x, AxisIndex axis, const SortOptions& options) {
  return ops::call("sort", x, [&] {
    const int along = core::resolve_axis(axis, x->ndim());
    if (options.descending) return flip(sort(flip(*x, along), along), along);
    // The derivative needs the positions, which then give the values too.
    if (ops::is_differentiated()) return permuted_along(*x, argsort(*x, along), along);
    return sorted_along(core::Library::Routine::sort, *x, along, x->dtype());
  });
}

Array quantile(const Operand& x, const Operand& q, std::optional<AxisIndex> axis) {
  return ops::call("quantile", x, q, [&] {
    const DType dtype = ops::floating(x->dtype());
    const ops::Lanes lanes = ops::lanes_of(ops::strong(*x, dtype), axis);
    if (lanes.size() == 0) core::fail<ShapeError>("the axis must have one element or more.");
    check((*q >= 0) & (*q <= 1), "a quantile is from 0 to 1");
    const Array sorted = sort(ops::moved_axis(lanes.array, lanes.axis, 0), 0);
    const Array position = ops::strong(*q, f64) * (lanes.size() - 1);
    const auto at_position = [&](const Array& whole) {
      const IndexOptions nearest{.out_of_range = OutOfRange::clamp};
      return ops::cast(take(sorted, ops::cast(whole, i64), 0, nearest), f64);
    };
    const Array cell = clip(floor(position), 0, std::max<std::int64_t>(lanes.size() - 2, 0));
    const Array below = at_position(cell);
    Shape spread = position.shape();
    while (spread.rank() < below.ndim()) spread.push_back(1);
    const Array fraction = ops::reshaped(position - cell, spread);
    const Array between = ops::blend(below, at_position(cell + 1), fraction);
    const Array last = sorted[-1];
    return where(isnan(last), last, ops::cast(between, dtype));
  });
}

Array median(const Operand& x, std::optional<AxisIndex> axis) {
  return ops::call("median", x, [&] { return quantile(*x, 0.5, axis); });
}

Unique unique_all(const Operand& x) {
  const core::CallerScope scope("unique", x.site());
  ops::check_known(*x, "the number of distinct values", "Sort the array, and compare neighbours.");
  const ops::PauseTracing now;
  const Array flat = reshape(*x, {x->size()});
  const Array order = argsort(flat);
  const Array sorted = flat[order];
  const Array is_first = (arange(x->size()) == 0) | (sorted != roll(sorted, 1));
  const Array starts = nonzero(is_first)[0];
  const Array inverse = update(zeros({x->size()}, i64), order, cumsum(is_first) - 1);
  return {sorted[starts], order[starts], reshape(inverse, x->shape()),
          diff(starts, {.append = full({1}, x->size())})};
}

UniqueCounts unique_counts(const Operand& x) {
  const Unique found = unique_all(x);
  return {found.values, found.counts};
}

UniqueInverse unique_inverse(const Operand& x) {
  const Unique found = unique_all(x);
  return {found.values, found.inverse_indices};
}

Array unique_values(const Operand& x) { return unique_all(x).values; }

}  // namespace weir
