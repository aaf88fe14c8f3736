// Nearest and multilinear interpolation on grids of any rank.
#include <algorithm>
#include <limits>

#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/interpolate.h"
#include "weir/searching.h"

namespace weir {
namespace {

/// For each point, an element along one axis of a table.
struct Neighbour {
  Array index;        ///< It is in range.
  Array is_inside{};  ///< If this has a value and is false, a constant stands in for the element.
};

/// Where the points lie along one axis. Without a fraction, they take the lower neighbour alone.
struct Bracket {
  Neighbour lower;
  Neighbour upper{};
  Array fraction{};
};

/// Blends the corners of each point's cell, one axis after another.
class CellBlender {
 public:
  /// `outside` stands in for the neighbours that are not inside.
  CellBlender(Array table, std::vector<Bracket> brackets, Array outside = {})
      : table_(std::move(table)), brackets_(std::move(brackets)), outside_(std::move(outside)) {}

  /// The blend over the remaining axes, with a neighbour chosen on each of the first ones.
  Array blended(const std::vector<Neighbour>& chosen = {}) const {
    if (chosen.size() == brackets_.size()) return corner(chosen);
    const auto with = [&](const Neighbour& neighbour) {
      std::vector<Neighbour> longer = chosen;
      longer.push_back(neighbour);
      return blended(longer);
    };
    const Bracket& bracket = brackets_[chosen.size()];
    Array lower = with(bracket.lower);
    if (!bracket.fraction.has_value()) return lower;
    const Array t = ops::with_trailing_axes(bracket.fraction, lower.ndim());
    return (1 - t) * lower + t * with(bracket.upper);
  }

 private:
  Array corner(const std::vector<Neighbour>& chosen) const {
    const int rank = static_cast<int>(chosen.size());
    const Shape& points = chosen[0].index.shape();
    const Shape shape = ops::joined_shapes({points, ops::axes_from(table_.shape(), rank)});
    core::Access access;
    ops::Leaves indices;
    for (int axis = 0; axis < table_.ndim(); ++axis) {
      access.push_back(axis < rank ? core::Coordinate{.index = axis}
                                   : core::Coordinate::along(points.rank() + axis - rank));
    }
    for (const Neighbour& neighbour : chosen)
      indices.push_back(
          ops::broadcast(ops::with_trailing_axes(neighbour.index, shape.rank()), shape));
    Array value = ops::gather(table_, access, indices, shape);
    for (const Neighbour& neighbour : chosen) {
      if (neighbour.is_inside.has_value()) value = where(neighbour.is_inside, value, outside_);
    }
    return value;
  }

  Array table_;
  std::vector<Bracket> brackets_;
  Array outside_;
};

void check_grid(const std::vector<Array>& grid, const Array& values, const Array& xi) {
  const auto rank = std::ssize(grid);
  if (rank == 0 || rank > values.ndim()) {
    core::fail<ShapeError>("the grid has ", rank, " axes, for values of ", ops::type_of(values),
                           ".");
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (grid[axis].shape() == Shape{values.shape()[axis]} && grid[axis].size() > 0) continue;
    core::fail<ShapeError>("the grid's coordinates along axis ", axis, " are ",
                           ops::type_of(grid[axis]),
                           ", and must be a vector that is not empty, as long as that axis of ",
                           ops::type_of(values), ".");
  }
  if (xi.ndim() == 0 || xi.shape()[-1] != rank) {
    core::fail<ShapeError>("the points are ", ops::type_of(xi), ", and their last axis must hold ",
                           rank, " coordinates.");
  }
}

/// `knots` must increase.
Bracket bracket_in(const Array& knots, const Array& points, InterpMethod method) {
  const Array lower = searchsorted(knots[Slice{1, -1}], points, Side::right);
  if (knots.size() == 1) return {{lower}};
  const Array start = ops::look_up(knots, lower);
  const Array fraction = (points - start) / (ops::look_up(knots, lower + 1) - start);
  if (method == InterpMethod::nearest) return {{where(fraction > 0.5, lower + 1, lower)}};
  return {{lower}, {lower + 1}, fraction};
}

/// The element that stands at an index of an axis that is extended without end.
Neighbour extended_to(const Array& index, std::int64_t size, BorderMode mode) {
  if (mode == BorderMode::wrap) return {index % size};
  if (mode == BorderMode::mirror || mode == BorderMode::reflect) {
    const bool repeats_end = mode == BorderMode::reflect || size == 1;
    const std::int64_t period = repeats_end ? 2 * size : 2 * size - 2;
    const Array phase = index % period;
    return {where(phase < size, phase, period - (repeats_end ? 1 : 0) - phase)};
  }
  const Array nearest = clip(index, 0, size - 1);
  return {nearest, mode == BorderMode::constant ? nearest == index : Array()};
}

Bracket bracket_around(const Array& position, std::int64_t size, int order, BorderMode mode) {
  // Far beyond this bound every position is whole, and its neighbour's index could overflow.
  const auto whole = [](const Array& x) { return ops::cast(clip(x, -0x1p62, 0x1p62), i64); };
  const Array below = floor(position);
  if (order == 0)
    return {extended_to(whole(where(position - below < 0.5, below, below + 1)), size, mode)};
  // The last element belongs to the cell before it, so that a constant of NaN does not reach it.
  const Array start = size > 1 ? where(position == size - 1, below - 1, below) : below;
  return {extended_to(whole(start), size, mode), extended_to(whole(start) + 1, size, mode),
          position - start};
}

Array nan_where(const Array& condition, const Array& values) {
  if (!is_inexact(values.dtype())) return values;
  return where(ops::with_trailing_axes(condition, values.ndim()),
               std::numeric_limits<double>::quiet_NaN(), values);
}

}  // namespace

Array interpn(const std::vector<Array>& grid, const Operand& values, const Operand& xi,
              const InterpnOptions& options) {
  return ops::call("interpn", values, xi, [&] {
    check_grid(grid, *values, *xi);
    const bool fills = options.fill_value.has_value();
    if (fills && options.extrapolate)
      core::fail<ValueError>("give either .fill_value or .extrapolate, and not both.");
    const DType dtype = ops::floating(ops::common_type(ops::joined(grid, {*values, *xi})));
    const auto wide = [&](const Array& a) { return ops::strong(a, core::compute_type(dtype)); };
    std::vector<Bracket> brackets;
    Array is_outside = ops::constant(0, {boolean, {}});
    Array is_nan = is_outside;
    for (const Array& coordinates : grid) {
      const Array given = wide(coordinates);
      const Array direction = where(given[-1] < given[0], wide(-1), 1);
      const Array knots = given * direction;
      check(diff(knots) > 0, core::cat("the grid's coordinates along axis ", brackets.size(),
                                       " must strictly increase or decrease."));
      const Array points = wide((*xi)[{ellipsis, brackets.size()}]) * direction;
      is_outside = is_outside | (points < knots[0]) | (points > knots[-1]);
      is_nan = is_nan | isnan(points);
      brackets.push_back(bracket_in(knots, points, options.method));
    }
    Array result = CellBlender(wide(*values), std::move(brackets)).blended();
    if (fills) {
      result = where(ops::with_trailing_axes(is_outside, result.ndim()),
                     ops::broadcast(wide(options.fill_value), result.shape()), result);
    } else if (!options.extrapolate) {
      check(~is_outside, "a point lies outside the grid. Give a .fill_value, or set .extrapolate.");
    }
    return ops::cast(nan_where(is_nan, result), dtype);
  });
}

Array map_coordinates(const Operand& x, const std::vector<Array>& coordinates, int order,
                      const MapCoordinatesOptions& options) {
  return ops::call("map_coordinates", x, [&] {
    if (order != 0 && order != 1)
      core::fail<ValueError>("the order is ", order, ", and must be 0 or 1.");
    if (x->ndim() == 0 || x->size() == 0)
      core::fail<ShapeError>("x is ", ops::type_of(*x), ", and needs an axis and an element.");
    if (std::ssize(coordinates) != x->ndim()) {
      core::fail<ShapeError>("there are ", coordinates.size(), " arrays of coordinates for the ",
                             x->ndim(), " axes of ", ops::type_of(*x), ".");
    }
    const Array& cval = options.cval;
    if (cval.has_value() && options.mode != BorderMode::constant)
      core::fail<ValueError>("a cval needs BorderMode::constant.");
    if (cval.has_value() && cval.ndim() != 0)
      core::fail<ShapeError>("the cval is ", ops::type_of(cval), ", not a scalar.");
    const DType dtype = order == 0 ? x->dtype() : ops::floating(x->dtype());
    const Array table = order == 0 ? *x : ops::strong(*x, core::compute_type(dtype));
    Shape shape;
    for (const Array& position : coordinates)
      shape = ops::broadcast_shapes(shape, position.shape());
    std::vector<Bracket> brackets;
    Array is_nan = ops::constant(0, {boolean, {}});
    for (const Array& given : coordinates) {
      const DType exact = given.dtype() == f32 && table.dtype() == f32 ? f32 : f64;
      const Array position = ops::broadcast(ops::strong(given, exact), shape);
      Bracket bracket = bracket_around(position, x->shape()[brackets.size()], order, options.mode);
      if (order == 1) bracket.fraction = ops::cast(bracket.fraction, table.dtype());
      brackets.push_back(std::move(bracket));
      is_nan = is_nan | isnan(position);
    }
    const Array outside =
        cval.has_value() ? ops::fitted(cval, table) : ops::constant(0, {table.dtype(), {}});
    return ops::cast(nan_where(is_nan, CellBlender(table, std::move(brackets), outside).blended()),
                     dtype);
  });
}

}  // namespace weir
