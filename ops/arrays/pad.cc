// Padding an array with a constant, with its own elements or with a statistic of them.
#include "weir/pad.h"

#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/sorting.h"

namespace weir {
namespace {

using ops::along;

/// The options for one side of one axis.
struct PadSide {
  std::int64_t width;
  Array value;  ///< The constant, or where the ramp ends.
  std::int64_t stat_length;
};

bool is_statistic(PadMode mode) {
  return mode == PadMode::maximum || mode == PadMode::minimum || mode == PadMode::mean ||
         mode == PadMode::median;
}

/// As in NumPy, the mean or the median of integers is rounded.
Array padding_statistic(const Array& x, int axis, PadMode mode) {
  if (mode == PadMode::maximum) return max(x, axis, keepdims);
  if (mode == PadMode::minimum) return min(x, axis, keepdims);
  const Array middle =
      mode == PadMode::mean ? mean(x, axis, keepdims) : expand_dims(median(x, axis), axis);
  return ops::cast(is_integer(x.dtype()) ? round(middle) : middle, x.dtype());
}

/// As in NumPy, a ramp of integers is rounded down.
Array ramp_from(const Array& edge, int axis, const Shape& shape, const Array& end) {
  const DType wide = result_type(edge.dtype(), f64);
  const Array far = ops::strong(end, wide);
  const Array steps_left = shape[axis] - 1 - ops::positions_along(shape, axis);
  const Array ramp = steps_left * ((ops::strong(edge, wide) - far) / shape[axis]) + far;
  return ops::cast(is_integer(edge.dtype()) ? floor(ramp) : ramp, edge.dtype());
}

/// The padding that follows the end of x along an axis.
Array padding_after(const Array& x, int axis, PadMode mode, const PadSide& side) {
  const std::int64_t width = side.width;
  if (width < 0) core::fail<ValueError>("a width is ", width, ". To crop, use a Slice.");
  if (side.stat_length < 1)
    core::fail<ValueError>("a stat_length is ", side.stat_length, ", and must be positive.");
  Shape shape = x.shape();
  const std::int64_t size = std::exchange(shape[axis], width);
  if (mode == PadMode::constant || width == 0) return ops::broadcast(side.value, shape);
  if (size == 0) core::fail<ShapeError>("axis ", axis, " is empty, and has nothing to extend.");
  if (mode == PadMode::linear_ramp) return ramp_from(along(x, axis, {-1}), axis, shape, side.value);
  if (mode == PadMode::edge || size == 1) return ops::broadcast(along(x, axis, {-1}), shape);
  if (is_statistic(mode))
    return ops::broadcast(padding_statistic(along(x, axis, {-side.stat_length}), axis, mode),
                          shape);
  const Slice inner{mode == PadMode::reflect ? 1 : 0};
  Array period = mode == PadMode::wrap ? x : along(flip(x, axis), axis, inner);
  if (width > period.shape()[axis]) {
    if (mode != PadMode::wrap) period = concatenate({period, along(x, axis, inner)}, axis);
    Shape counts(std::vector<int>(x.ndim(), 1));
    counts[axis] = (width - 1) / period.shape()[axis] + 1;
    period = tile(period, counts);
  }
  return along(period, axis, {0, width});
}

/// An option that has one pair, or one for each axis, as one for each axis.
template <class Pair>
std::vector<Pair> pair_for_each_axis(std::vector<Pair> pairs, const Array& x, const char* what) {
  if (pairs.size() == 1) return std::vector<Pair>(x.ndim(), pairs[0]);
  if (std::ssize(pairs) != x.ndim()) {
    core::fail<ShapeError>("there are ", pairs.size(), " pairs of ", what, " for ", ops::type_of(x),
                           ".");
  }
  return pairs;
}

/// The constants, or the ends of the ramps, in x's type.
std::vector<PadValues::Pair> pad_values_for(const Array& x, const PadOptions& options) {
  if (!options.constant_value.pairs.empty() && options.mode != PadMode::constant)
    core::fail<ValueError>("a constant_value needs PadMode::constant.");
  if (!options.end_value.pairs.empty() && options.mode != PadMode::linear_ramp)
    core::fail<ValueError>("an end_value needs PadMode::linear_ramp.");
  const bool is_ramp = options.mode == PadMode::linear_ramp;
  std::vector<PadValues::Pair> pairs = (is_ramp ? options.end_value : options.constant_value).pairs;
  if (pairs.empty()) pairs = PadValues(ops::constant(0, {x.dtype(), {}})).pairs;
  for (auto& [before, after] : pairs) {
    for (Array* value : {&before, &after}) {
      if (value->ndim() != 0) {
        core::fail<ShapeError>(is_ramp ? "the end_value" : "the constant_value", " is ",
                               ops::type_of(*value), ", not a scalar.");
      }
      *value = ops::fitted(*value, x);
    }
  }
  return pair_for_each_axis(std::move(pairs), x, "values");
}

}  // namespace

Array pad(const Operand& x, const PadWidths& widths, const PadOptions& options) {
  return ops::call("pad", x, [&] {
    if (options.stat_length && !is_statistic(options.mode))
      core::fail<ValueError>("a stat_length needs PadMode::maximum, minimum, mean or median.");
    const auto sizes = pair_for_each_axis(widths.pairs, *x, "widths");
    const auto values = pad_values_for(*x, options);
    const auto lengths =
        pair_for_each_axis(options.stat_length.value_or(max_elements).pairs, *x, "lengths");
    Array result = *x;
    for (int axis = 0; axis < x->ndim(); ++axis) {
      const PadSide before{sizes[axis].first, values[axis].first, lengths[axis].first};
      const PadSide after{sizes[axis].second, values[axis].second, lengths[axis].second};
      if (before.width == 0 && after.width == 0) continue;
      const Array front = flip(padding_after(flip(result, axis), axis, options.mode, before), axis);
      result = concatenate({front, result, padding_after(result, axis, options.mode, after)}, axis);
    }
    return result;
  });
}

}  // namespace weir
