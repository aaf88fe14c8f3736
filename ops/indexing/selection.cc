#include "ops/indexing/selection.h"

#include <algorithm>
#include <limits>

#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/searching.h"

namespace weir::ops {
namespace {

using core::Coordinate;

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index.value);
}

const Array* mask_in(const Index& index) {
  const auto* array = std::get_if<Array>(&index.value);
  return array != nullptr && array->dtype() == boolean ? array : nullptr;
}

/// How many of the array's axes an index applies to.
int axes_of(const Index& index) {
  if (const Array* mask = mask_in(index)) return mask->ndim();
  return is<NewAxis>(index) || is<Ellipsis>(index) ? 0 : 1;
}

/// The list with full slices added for its ellipsis, or for the trailing axes that it leaves out.
std::vector<Index> spelled_out(std::vector<Index> list, const core::Type& type) {
  int given = 0;
  for (const Index& index : list) given += axes_of(index);
  if (std::count_if(list.begin(), list.end(), is<Ellipsis>) > 1)
    core::fail<IndexError>("there is more than one ellipsis.");
  if (given > type.shape.rank())
    core::fail<IndexError>(given, " indices are too many for ", type, ".");
  // An ellipsis stays in the list, since even an empty one separates index arrays.
  list.insert(std::find_if(list.begin(), list.end(), is<Ellipsis>), type.shape.rank() - given, all);
  return list;
}

/// The list with index arrays in place of each mask that has axes.
std::vector<Index> without_masks(const std::vector<Index>& list, const core::Type& type) {
  std::vector<Index> plain;
  int axis = 0;
  for (const Index& index : list) {
    const Array* mask = mask_in(index);
    if (mask != nullptr) {
      check_known(*mask, "the mask",
                  "Keep the shape with weir::where, or give weir::nonzero a size.");
    }
    if (mask == nullptr || mask->ndim() == 0) {
      plain.push_back(index);
    } else if (std::equal(mask->shape().begin(), mask->shape().end(), type.shape.begin() + axis)) {
      for (const Array& indices : nonzero(*mask)) plain.emplace_back(indices);
    } else {
      core::fail<IndexError>("a mask of the shape ", mask->shape(), " does not match ", type,
                             " from axis ", axis, ".");
    }
    axis += axes_of(index);
  }
  return plain;
}

/// The coordinate that a slice reads. Appends the length of the slice to `shape`.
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

/// Brings the indices of one axis into range, as the options say.
struct Bounds {
  std::int64_t size;
  const IndexOptions& options;
  Array& in_range;

  void note(const Array& holds) const {
    in_range = in_range.has_value() ? in_range & holds : holds;
  }

  void check_not_empty() const {
    if (size == 0 && options.out_of_range != OutOfRange::fill)
      core::fail<IndexError>("an axis of size 0 has no elements.");
  }

  std::int64_t operator()(std::int64_t index) const {
    const std::int64_t position = index < 0 && options.wrap_negative ? index + size : index;
    if (position >= 0 && position < size) return position;
    if (options.out_of_range == OutOfRange::error) {
      core::fail<IndexError>("index ", index, " is out of range for an axis of size ", size, ".");
    }
    check_not_empty();
    if (options.out_of_range == OutOfRange::fill) note(false);
    return position < 0 ? 0 : size - 1;
  }

  Array operator()(const Array& indices) const {
    check_indices(indices);
    if (indices.size() > 0) check_not_empty();
    constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
    Array wide = cast(indices.dtype() == u64 ? minimum(indices, largest) : indices, i64);
    const core::Type type{i64, indices.shape()};
    const auto integer = [&](std::int64_t value) {
      return constant(static_cast<double>(value), type);
    };
    if (options.out_of_range == OutOfRange::error) {
      if (!options.wrap_negative) {
        const Array refused = maximum(wide, integer(core::refused_index_offset / 2));
        wide = where(wide < integer(0), refused + integer(core::refused_index_offset), wide);
      }
      return emit(core::Map{core::Fn::check_index}, {wide, integer(size)}, type);
    }
    if (options.wrap_negative) wide = where(wide < integer(0), wide + integer(size), wide);
    if (options.out_of_range == OutOfRange::fill)
      note((wide >= integer(0)) & (wide < integer(size)));
    return clip(wide, integer(0), integer(size - 1));
  }
};

/// The shape that the index arrays broadcast to. A scalar mask counts as an index array of length 1
/// if it is true, and 0 if it is false.
Shape picked_by(const std::vector<Index>& list) {
  Shape picked;
  for (const Index& index : list) {
    if (const Array* mask = mask_in(index)) {
      picked = broadcast_shapes(picked, Shape{mask->item<std::int64_t>()});
    } else if (is<Array>(index)) {
      picked = broadcast_shapes(picked, std::get<Array>(index.value).shape());
    }
  }
  return picked;
}

}  // namespace

void check_indices(const Array& indices) {
  if (!is_integer(indices.dtype()))
    core::fail<TypeError>("indices are integers, not ", indices.dtype(), ".");
}

Array Selection::spread(const Array& picks) const {
  Shape padded = picks.shape();
  for (int axis = first_picked + picked.rank(); axis < shape.rank(); ++axis) padded.push_back(1);
  return broadcast(reshaped(picks, padded), shape);
}

Leaves Selection::spread_indices() const {
  Leaves all_spread = indices;
  for (Array& picks : all_spread) picks = spread(picks);
  return all_spread;
}

Array Selection::spread_values(const Array& values) const {
  Shape own = values.shape();
  while (own.rank() > shape.rank() && own[0] == 1) own.erase(0);
  return broadcast(reshaped(values, own), shape);
}

Selection select(const core::Type& type, const Indices& given, const IndexOptions& options,
                 bool run_time) {
  const std::vector<Index> list = without_masks(spelled_out(given.list(), type), type);
  // As in NumPy, index arrays are broadcast together. Their axes go where the arrays stand if
  // nothing separates those, and otherwise first.
  const auto picks = [](const Index& index) { return is<Array>(index) || is<std::int64_t>(index); };
  const auto first = std::find_if(list.begin(), list.end(), picks);
  const bool together = std::none_of(std::find_if_not(first, list.end(), picks), list.end(), picks);
  Selection selection;
  selection.picked = picked_by(list);
  for (auto index = list.begin(); index != list.end(); ++index) {
    if (index == (together ? first : list.begin())) {
      selection.first_picked = selection.shape.rank();
      for (const std::int64_t size : selection.picked) selection.shape.push_back(size);
    }
    if (is<NewAxis>(*index)) selection.shape.push_back(1);
    if (axes_of(*index) == 0) continue;
    const Bounds bounded{type.shape[selection.access.size()], options, selection.in_range};
    const auto* position = std::get_if<std::int64_t>(&index->value);
    if (const auto* slice = std::get_if<Slice>(&index->value)) {
      selection.access.push_back(sliced(*slice, bounded.size, selection.shape));
    } else if (position != nullptr && !run_time) {
      selection.access.push_back({.start = bounded(*position)});
    } else {
      selection.access.push_back({.index = static_cast<int>(selection.indices.size())});
      selection.indices.push_back(position != nullptr ? Array(bounded(*position))
                                                      : bounded(std::get<Array>(index->value)));
    }
  }
  return selection;
}

}  // namespace weir::ops
