// Histograms. Each value is added into the slot of its bin, by a scatter that the scheduler can
// tile, so the values need not be stored.
#include "weir/histograms.h"

#include <algorithm>

#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/segments.h"

namespace weir {
namespace {

/// The bins of one coordinate, and where each value falls.
struct Binned {
  Array edges;
  Array bin;  ///< It is in range even for a value that is outside.
  Array inside;

  std::int64_t count() const { return edges.size() - 1; }
};

Binned between_edges(const Array& x, const Array& edges) {
  if (edges.ndim() != 1 || edges.size() < 2) {
    core::fail<ShapeError>(
        "the edges are ", ops::type_of(edges),
        ", and must be a vector of two or more. A number of bins is a C++ integer.");
  }
  check(edges[Slice{0, -1}] <= edges[Slice{1}], "the edges must increase.");
  return {edges, searchsorted(edges[Slice{1, -1}], x, Side::right),
          (x >= edges[0]) & (x <= edges[-1])};
}

Array end_of_range(const Array& given, decltype(&min) extreme, const Array& x, double if_empty) {
  if (!given.has_value())
    return x.size() == 0 ? ops::constant(if_empty, {f64, {}})
                         : ops::strong(extreme(x, {}, KeepDims::no), f64);
  if (given.ndim() != 0)
    core::fail<ShapeError>("an end of the range is ", ops::type_of(given), ", not a scalar.");
  return ops::strong(given, f64);
}

/// A division gives the bin to within one. The value is then compared with the rounded edges that
/// the caller gets, so that the counts agree with those edges exactly.
Binned in_equal_bins(const Array& x, std::int64_t count, const BinRange& range) {
  if (count < 1) core::fail<ValueError>("there are ", count, " bins, and must be at least one.");
  const Array least = end_of_range(range.low, min, x, 0);
  const Array greatest = end_of_range(range.high, max, x, 1);
  check(isfinite(least) & isfinite(greatest) & (least <= greatest),
        "the range must be finite and must not decrease. If a value is NaN or infinite, give a "
        ".range.");
  const Array low = where(least == greatest, least - 0.5, least);
  const Array high = where(least == greatest, greatest + 0.5, greatest);
  const DType dtype = ops::floating(x.dtype());
  const auto bins = static_cast<double>(count);
  const Array width = (high - low) / bins;
  const auto edge = [&](const Array& k) {
    return ops::cast(where(k == bins, high, k * width + low), dtype);
  };
  const Array edges = edge(ops::cast(ops::positions({Shape{count}.elements() + 1}), f64));
  check(edges[Slice{0, -1}] < edges[Slice{1}],
        core::cat("the range is too narrow for ", count, " bins with distinct edges in ", dtype,
                  "."));
  const Array value = ops::strong(x, dtype);
  const Array guess = floor((ops::cast(value, f64) - low) * (1 / width));
  const Array bin =
      where(value < edge(guess), guess - 1, where(value >= edge(guess + 1), guess + 1, guess));
  return {edges, ops::cast(where(bin > 0, minimum(bin, bins - 1), 0), i64),
          (value >= ops::cast(low, dtype)) & (value <= ops::cast(high, dtype))};
}

Binned binned(const Array& x, const Bins& bins, const BinRange& range) {
  if (!bins.edges.has_value()) return in_equal_bins(x, bins.count, range);
  if (range.low.has_value() || range.high.has_value())
    core::fail<ValueError>("a range needs a number of bins, and not their edges.");
  return between_edges(x, bins.edges);
}

/// The counts, with an axis for each coordinate. The values outside go to one extra slot, which is
/// then dropped.
Array counts_in(const std::vector<Binned>& coordinates, const Array& weights, bool density) {
  Shape shape;
  for (const Binned& coordinate : coordinates) shape.push_back(coordinate.count());
  const std::int64_t slots = shape.elements();
  Array slot = coordinates[0].bin;
  Array inside = coordinates[0].inside;
  for (std::size_t k = 1; k < coordinates.size(); ++k) {
    slot = slot * shape[k] + coordinates[k].bin;
    inside = inside & coordinates[k].inside;
  }
  const Array each = weights.has_value() ? weights : ops::constant(1, {i64, {}});
  const DType wide = accumulator_type(core::Monoid::sum, each.dtype());
  const Array totals = ops::scatter(
      {{{.index = 0}}, core::Monoid::sum}, ops::constant(0, {wide, {slots + 1}}),
      ops::broadcast(ops::strong(each, wide), slot.shape()), {where(inside, slot, slots)});
  const Array counts = ops::reshaped(totals[Slice{0, slots}], shape);
  if (!density) return ops::cast(counts, ops::sum_type(each.dtype()));
  Array result = ops::cast(counts, f64) / sum(counts);
  ops::Leaves types = weights.has_value() ? ops::Leaves{weights} : ops::Leaves{};
  int rank = shape.rank();
  for (const Binned& coordinate : coordinates) {
    result = result / ops::with_trailing_axes(diff(ops::cast(coordinate.edges, f64)), rank--);
    types.push_back(coordinate.edges);
  }
  return ops::cast(result, ops::floating(ops::common_type(types)));
}

std::int64_t length_of_counts(const Array& x, const BincountOptions& options) {
  if (options.minlength < 0 || options.length.value_or(0) < 0)
    core::fail<ValueError>(".length and .minlength cannot be negative.");
  if (options.length) return std::max(*options.length, options.minlength);
  ops::check_known(x, "the array", "Give a length, as in bincount(x, {.length = 10}).");
  if (x.size() == 0) return options.minlength;
  const ops::PauseTracing now;
  const auto greatest = max(x).item<double>();
  if (greatest >= max_elements)
    core::fail<ValueError>("the value ", greatest, " is too large to count up to. Give a .length.");
  return std::max(static_cast<std::int64_t>(greatest) + 1, options.minlength);
}

}  // namespace

Histogram histogram(const Operand& x, const Bins& bins, const HistogramOptions& options) {
  const ops::Leaves made = ops::call_for_leaves({"histogram", x.site(), {&x}}, [&] {
    const Binned found = binned(*x, bins, options.range);
    return ops::Leaves{counts_in({found}, options.weights, options.density), found.edges};
  });
  return {made[0], made[1]};
}

Histogram2d histogram2d(const Operand& x, const Operand& y, const Bins& bins,
                        const Histogram2dOptions& options) {
  return histogram2d(x, y, bins, bins, options);
}

Histogram2d histogram2d(const Operand& x, const Operand& y, const Bins& x_bins, const Bins& y_bins,
                        const Histogram2dOptions& options) {
  const ops::Leaves made = ops::call_for_leaves({"histogram2d", x.site(), {&x, &y}}, [&] {
    if (x->shape() != y->shape()) {
      core::fail<ShapeError>("x and y are ", ops::type_of(*x), " and ", ops::type_of(*y),
                             ", and need the same shape.");
    }
    const Binned rows = binned(*x, x_bins, options.range.first);
    const Binned columns = binned(*y, y_bins, options.range.second);
    return ops::Leaves{counts_in({rows, columns}, options.weights, options.density), rows.edges,
                       columns.edges};
  });
  return {made[0], made[1], made[2]};
}

Array bincount(const Operand& x, const BincountOptions& options) {
  const core::CallerScope scope("bincount", x.site());
  if (is_floating(x->dtype())) core::fail<TypeError>("it counts integers, not ", x->dtype(), ".");
  if (x->ndim() != 1) core::fail<ShapeError>("x must be a vector, not ", ops::type_of(*x), ".");
  const std::int64_t length = length_of_counts(*x, options);
  return ops::call("bincount", x, [&] {
    const Array ids = x->dtype() == boolean ? ops::cast(*x, u8) : *x;
    check(ids >= 0, "a value is negative.");
    const Array each = options.weights.has_value() ? options.weights : ops::constant(1, {i64, {}});
    return segment_sum(ops::broadcast(each, x->shape()), ids, length, OutOfRange::drop);
  });
}

Array digitize(const Operand& x, const Operand& edges, const DigitizeOptions& options) {
  return ops::call("digitize", x, edges, [&] {
    if (edges->ndim() != 1)
      core::fail<ShapeError>("the edges must be a vector, not ", ops::type_of(*edges), ".");
    const Side side = options.right ? Side::left : Side::right;
    if (edges->size() < 2) return searchsorted(*edges, *x, side);
    const Array decrease = (*edges)[0] > (*edges)[-1];
    const Array ascending = where(decrease, flip(*edges), *edges);
    check(ascending[Slice{0, -1}] <= ascending[Slice{1}], "the edges must increase or decrease.");
    const Array position = searchsorted(ascending, *x, side);
    return where(decrease, edges->size() - position, position);
  });
}

}  // namespace weir
