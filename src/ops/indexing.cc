#include "weir/indexing.h"

#include <algorithm>
#include <limits>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

using core::Coordinate;
using ops::Leaves;

/// What a list of indices selects: the access that a gather or a scatter makes.
struct Selection {
  Shape shape;
  core::Access access;
  Leaves indices;
};

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index.value);
}

/// The list with whole slices for its ellipsis, or for the axes that it leaves out.
std::vector<Index> spelled_out(std::vector<Index> list, const core::Type& type) {
  const auto dots = std::count_if(list.begin(), list.end(), is<Ellipsis>);
  const auto given = std::ssize(list) - dots - std::count_if(list.begin(), list.end(), is<NewAxis>);
  if (dots > 1) core::fail<IndexError>("there is more than one ellipsis.");
  if (given > type.shape.rank())
    core::fail<IndexError>(given, " indices are too many for ", type, ".");
  // An ellipsis stays in the list, since even an empty one separates index arrays.
  list.insert(std::find_if(list.begin(), list.end(), is<Ellipsis>), type.shape.rank() - given, all);
  return list;
}

std::int64_t checked(std::int64_t position, std::int64_t size) {
  if (position < -size || position >= size) {
    core::fail<IndexError>("index ", position, " is out of range for an axis of size ", size, ".");
  }
  return position < 0 ? position + size : position;
}

Array checked(const Array& positions, std::int64_t size) {
  if (!is_integer(positions.dtype())) {
    core::fail<TypeError>("indices are integers, not ", positions.dtype(),
                          positions.dtype() == boolean ? ". For a mask, use weir::where." : ".");
  }
  if (size == 0 && positions.size() > 0)
    core::fail<IndexError>("an axis of size 0 has no elements.");
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  const Array wide =
      ops::cast(positions.dtype() == u64 ? minimum(positions, largest) : positions, i64);
  const core::Type type{i64, positions.shape()};
  return ops::emit(core::Map{core::Fn::check_index},
                   {wide, ops::constant(static_cast<double>(size), type)}, type);
}

/// Adds the axis that a slice leaves.
Coordinate sliced(const Slice& slice, std::int64_t size, Shape& shape) {
  if (slice.step == 0) core::fail<ValueError>("a slice's step is 0.");
  const std::int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  const std::int64_t low = step < 0 ? -1 : 0;
  const auto end = [&](const Bound& bound, bool at_front) {
    if (!bound.value) return at_front ? low : size + low;
    return std::clamp(*bound.value < 0 ? *bound.value + size : *bound.value, low, size + low);
  };
  const std::int64_t start = end(slice.start, step > 0);
  const std::int64_t span = end(slice.stop, step < 0) - start;
  shape.push_back(std::max<std::int64_t>((span + step + (step > 0 ? -1 : 1)) / step, 0));
  return {shape.rank() - 1, shape[-1] > 0 ? start : 0, step};
}

/// `run_time` makes integers arguments of the program, so that one plan serves all of them.
Selection select(const core::Type& type, const Indices& given, bool run_time) {
  const std::vector<Index> list = spelled_out(given.list(), type);
  // As in NumPy, index arrays are broadcast together. Their axes go where the arrays stand if
  // nothing separates those, and otherwise first.
  const auto picks = [](const Index& index) { return is<Array>(index) || is<std::int64_t>(index); };
  const auto first = std::find_if(list.begin(), list.end(), picks);
  const bool together = std::none_of(std::find_if_not(first, list.end(), picks), list.end(), picks);
  Shape picked;
  for (const Index& index : list) {
    if (is<Array>(index))
      picked = ops::broadcast_shapes(picked, std::get<Array>(index.value).shape());
  }
  Selection selection;
  int picked_end = 0;
  for (auto index = list.begin(); index != list.end(); ++index) {
    if (index == (together ? first : list.begin())) {
      for (const std::int64_t size : picked) selection.shape.push_back(size);
      picked_end = selection.shape.rank();
    }
    if (is<NewAxis>(*index)) selection.shape.push_back(1);
    if (is<NewAxis>(*index) || is<Ellipsis>(*index)) continue;
    const std::int64_t size = type.shape[selection.access.size()];
    const auto* position = std::get_if<std::int64_t>(&index->value);
    if (const auto* slice = std::get_if<Slice>(&index->value)) {
      selection.access.push_back(sliced(*slice, size, selection.shape));
    } else if (position != nullptr && !run_time) {
      selection.access.push_back({.start = checked(*position, size)});
    } else {
      selection.access.push_back({.index = static_cast<int>(selection.indices.size())});
      selection.indices.push_back(position != nullptr
                                      ? Array(checked(*position, size))
                                      : checked(std::get<Array>(index->value), size));
    }
  }
  for (Array& indices : selection.indices) {
    Shape padded = indices.shape();
    for (int axis = picked_end; axis < selection.shape.rank(); ++axis) padded.push_back(1);
    indices = ops::broadcast(ops::reshaped(indices, padded), selection.shape);
  }
  return selection;
}

Array updated(const char* name, const Operand& x, const Indices& indices, const Operand& value,
              bool add) {
  const bool eager = ops::Trace::current() == nullptr;
  return ops::call({name, x.site(), {&x, &value}}, [&] {
    const DType dtype = x->dtype();
    if (ops::common_type({ops::with_weakness(*x, false), *value}) != dtype ||
        (add && dtype == boolean)) {
      core::fail<TypeError>("a value of ", value->dtype(), " cannot ",
                            add ? "be added to" : "go into", " an array of ", dtype,
                            ". Convert one with astype.");
    }
    const Selection to = select(ops::type_of(*x), indices, eager);
    Shape shape = value->shape();
    while (shape.rank() > to.shape.rank() && shape[0] == 1) shape.erase(0);
    const Array values = ops::broadcast(ops::reshaped(ops::cast(*value, dtype), shape), to.shape);
    return ops::scatter({to.access, add ? std::optional(core::Monoid::sum) : std::nullopt}, *x,
                        values, to.indices);
  });
}

}  // namespace

Array Array::operator[](const Indices& indices) const {
  return ops::call({.name = "index", .site = indices.site(), .may_view = true}, [&] {
    const Selection from = select(ops::type_of(*this), indices, false);
    return ops::gather(*this, from.access, from.indices, from.shape);
  });
}

Array update(const Operand& x, const Indices& indices, const Operand& value) {
  return updated("update", x, indices, value, false);
}

Array update_add(const Operand& x, const Indices& indices, const Operand& value) {
  return updated("update_add", x, indices, value, true);
}

Array take(const Operand& x, const Operand& indices, int axis) {
  return ops::call({"take", x.site(), {&x, &indices}}, [&] {
    std::vector<Index> list(core::resolve_axis(axis, x->ndim()), all);
    list.emplace_back(*indices);
    return (*x)[list];
  });
}

}  // namespace weir
