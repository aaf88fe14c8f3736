// Reading and updating elements by index: operator[], at, take, update and update_add.
#include "weir/indexing.h"

#include <algorithm>
#include <limits>

#include "ops/indexing/selection.h"
#include "ops/trace/compose.h"
#include "ops/transforms/tangents.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

using ops::fitted;
using ops::Selection;

Array fill_for(const Array& x, const Array& given) {
  if (given.has_value()) return fitted(given, x);
  using Limits = std::numeric_limits<double>;
  const DType dtype = x.dtype();
  const double extreme = is_unsigned(dtype) ? Limits::infinity() : -Limits::infinity();
  return ops::constant(is_inexact(dtype) ? Limits::quiet_NaN() : extreme, {dtype, {}});
}

/// As in NumPy, indexing with an array gives a new array, even with a mask that is all true.
bool has_array(const Indices& indices) {
  return std::ranges::any_of(indices.list(), [](const Index& index) {
    return std::holds_alternative<Array>(index.value);
  });
}

Array gathered(const Array& x, const Selection& from) {
  return ops::gather(x, from.access, from.spread_indices(), from.shape);
}

Array selected(const Array& x, const Indices& indices, const IndexOptions& options) {
  if (options.fill_value.has_value() && options.out_of_range != OutOfRange::fill) {
    core::fail<ValueError>("a fill_value needs .out_of_range = OutOfRange::fill.");
  }
  const Selection from = ops::select(ops::type_of(x), indices, options, false);
  if (!from.in_range.has_value()) return gathered(x, from);
  Array fill = ops::broadcast(fill_for(x, options.fill_value), from.shape);
  if (x.size() == 0) return fill;
  return where(from.spread(from.in_range), gathered(x, from), fill);
}

/// Makes out-of-range writes harmless, at a cost proportional to the values and not to x. Each
/// becomes a duplicate of the last write that is in range, which would win at its position anyway.
/// If no write is in range, they all write back the existing elements. Returns the new values, and
/// changes the indices in `to`.
Array redirect_dropped(const Array& x, Selection& to, const Array& values) {
  const Array kept = to.spread(to.in_range);
  const std::int64_t count = to.picked.elements();
  if (count == 1) return where(kept, values, gathered(x, to));
  const auto flat = [&](const Array& picks) {
    return ops::reshaped(ops::broadcast(picks, to.picked), {count});
  };
  const Array found = max(where(flat(to.in_range), ops::positions({count}), -1));
  const Array last = maximum(found, 0);
  for (Array& indices : to.indices) {
    indices = where(to.in_range, indices, ops::look_up(flat(indices), last));
  }
  Shape merged = to.shape;
  for (int axis = 1; axis < to.picked.rank(); ++axis) merged.erase(to.first_picked);
  merged[to.first_picked] = count;
  Shape one = to.shape;
  for (int axis = 0; axis < to.picked.rank(); ++axis) one[to.first_picked + axis] = 1;
  const Array winner = take(ops::reshaped(values, merged), last, to.first_picked);
  return where(kept, values, where(found >= 0, ops::reshaped(winner, one), gathered(x, to)));
}

Array updated(const char* name, const Operand& x, const Indices& indices, const Operand& value,
              const IndexOptions& options, bool add) {
  const bool eager = ops::Trace::current() == nullptr;
  return ops::call({name, x.site(), {&x, &value}}, [&] {
    const Array given = fitted(*value, *x, add);
    Selection to = ops::select(ops::type_of(*x), indices, options, eager);
    Array values = to.spread_values(given);
    if (to.in_range.has_value()) {
      if (x->size() == 0 || values.size() == 0) return *x;
      // Adding -0 changes nothing, not even the sign of a zero.
      values = add ? where(to.spread(to.in_range), values, ops::structural_zero({x->dtype(), {}}))
                   : redirect_dropped(*x, to, values);
    }
    return ops::scatter({to.access, add ? std::optional(core::Monoid::sum) : std::nullopt}, *x,
                        values, to.spread_indices());
  });
}

/// The indices that pick from each 1-D slice of x along an axis what `indices` names.
std::vector<Index> lane_indices(const Array& x, const Array& indices, int axis) {
  ops::check_indices(indices);
  if (indices.ndim() != x.ndim()) {
    core::fail<ShapeError>("the indices are ", ops::type_of(indices), ", and need as many axes as ",
                           ops::type_of(x), ".");
  }
  const int taken = core::resolve_axis(axis, x.ndim());
  std::vector<Index> list;
  for (int other = 0; other < x.ndim(); ++other) {
    Shape lane(std::vector<int>(x.ndim(), 1));
    lane[other] = x.shape()[other];
    list.emplace_back(other == taken ? indices : ops::positions(lane));
  }
  return list;
}

}  // namespace

Array Array::operator[](const Indices& indices) const {
  return ops::call({.name = "index",
                    .site = indices.site(),
                    .may_view = true,
                    .is_computed = has_array(indices)},
                   [&] { return selected(*this, indices, {}); });
}

Array at(const Operand& x, const Indices& indices, const IndexOptions& options) {
  // With a fill, the result may consist of the fill value alone, and must not be a view of it.
  const bool may_view = options.out_of_range != OutOfRange::fill;
  return ops::call({.name = "at",
                    .site = x.site(),
                    .operands = {&x},
                    .may_view = may_view,
                    .is_computed = has_array(indices)},
                   [&] { return selected(*x, indices, options); });
}

Array update(const Operand& x, const Indices& indices, const Operand& value,
             const IndexOptions& options) {
  return updated("update", x, indices, value, options, false);
}

Array update_add(const Operand& x, const Indices& indices, const Operand& value,
                 const IndexOptions& options) {
  return updated("update_add", x, indices, value, options, true);
}

Array take(const Operand& x, const Operand& indices, AxisIndex axis, const IndexOptions& options) {
  return ops::call({"take", x.site(), {&x, &indices}}, [&] {
    ops::check_indices(*indices);
    return selected(*x, ops::on_axis(*x, axis, *indices), options);
  });
}

Array take_along_axis(const Operand& x, const Operand& indices, AxisIndex axis,
                      const IndexOptions& options) {
  return ops::call({"take_along_axis", x.site(), {&x, &indices}},
                   [&] { return selected(*x, lane_indices(*x, *indices, axis), options); });
}

Array put_along_axis(const Operand& x, const Operand& indices, const Operand& values,
                     AxisIndex axis, const IndexOptions& options) {
  return ops::call({"put_along_axis", x.site(), {&x, &indices, &values}},
                   [&] { return update(*x, lane_indices(*x, *indices, axis), *values, options); });
}

}  // namespace weir
