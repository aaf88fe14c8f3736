// An operator's coefficients are found by probing. The points are coloured so that no two
// neighbours of one point share a colour. The operator's response to all the points of one colour
// then shows, at each point, the coefficient of its neighbour with that colour.
#include "solvers/linear/grid.h"

#include <algorithm>

#include "ops/trace/compose.h"
#include "weir/manipulation.h"

namespace weir::solvers {
namespace {

using ops::along;

/// Any three points in a row have different colours, across the seam too. That takes one or two
/// runs of four colours at the start, unless three divides the size.
std::int64_t colour_count(std::int64_t size) { return size <= 5 ? size : size % 3 == 0 ? 3 : 4; }

Array colours_along(const Shape& field, int axis) {
  Shape line(std::vector<int>(field.rank(), 1));
  line[axis] = field[axis];
  const Array i = ops::positions(line);
  const std::int64_t long_runs = 4 * (field[axis] % 3);
  return field[axis] <= 5 ? i : where(i < long_runs, i % 4, (i - long_runs) % 3);
}

/// The probes of a field. Each is 1 in one component of the points that have one colour.
struct Probes {
  explicit Probes(const core::Type& type) : field(type) {
    Array colours = literal(0, i64);
    for (int axis = 1; axis < field.shape.rank(); ++axis) {
      colours = colours * colour_count(field.shape[axis]) + colours_along(field.shape, axis);
      count *= colour_count(field.shape[axis]);
    }
    numbers = colours * field.shape[0] + ops::positions_along(field.shape, 0);
  }

  Array operator[](const Array& number) const { return cast(numbers == number, field.dtype); }

  core::Type field;
  std::int64_t count = field.shape[0];
  Array numbers;  ///< The probe that each element belongs to.
};

/// Calls visit(x's values at the neighbour) for each offset to a neighbour, and each component.
void for_each_neighbour(const Array& x, const std::function<void(const Array&)>& visit,
                        int axis = 1) {
  if (axis == x.ndim()) {
    for (std::int64_t c = 0; c < x.shape()[0]; ++c) visit(x[Slice{c, c + 1}]);
    return;
  }
  // On an axis of one or two points, some of the three offsets lead to the same point.
  for (std::int64_t k = 0; k < std::min<std::int64_t>(x.shape()[axis], 3); ++k)
    for_each_neighbour(k == 0 ? x : roll(x, k == 1 ? 1 : -1, axis), visit, axis + 1);
}

}  // namespace

core::Type coarsened(core::Type field) {
  for (int axis = 1; axis < field.shape.rank(); ++axis)
    field.shape[axis] = (field.shape[axis] + 1) / 2;
  return field;
}

Array prolonged(const Array& coarse, const Shape& fine, const Leaves& wraps) {
  Array x = coarse;
  for (int axis = x.ndim() - 1; axis > 0; --axis) {
    const Array beyond = where(wraps[axis - 1], along(x, axis, {0, 1}), along(x, axis, {-1}));
    const Array next = concatenate({along(x, axis, {1}), beyond}, axis);
    Shape doubled = x.shape();
    doubled[axis] *= 2;
    x = along(ops::reshaped(stack({x, (x + next) / 2}, axis + 1), doubled), axis, {0, fine[axis]});
  }
  return x;
}

Array restricted(const Array& fine, const Leaves& wraps) {
  const auto prolong = [&](const Array& coarse) { return prolonged(coarse, fine.shape(), wraps); };
  return transposed(prolong, coarsened(type_of(fine)))(fine);
}

Leaves periodic_directions(const LinearMap& apply, const core::Type& field) {
  Leaves wraps;
  const Array irregular = irregular_like(ops::constant(0, field));
  for (int axis = 1; axis < field.shape.rank(); ++axis) {
    const Array response = apply(where(ops::positions_along(field.shape, axis) == 0, irregular, 0));
    wraps.push_back(any(along(response, axis, {-1}) != 0) & (field.shape[axis] > 2));
  }
  return wraps;
}

Array signed_row_sums(const LinearMap& apply, const core::Type& field) {
  const Probes probes(field);
  using Rows = std::pair<Array, Array>;
  const auto add = [&](const Array& number, const Rows& rows) {
    const Array response = apply(probes[number]);
    return Rows(rows.first + abs(response), where(probes.numbers == number, response, rows.second));
  };
  const Array zero = ops::constant(0, field);
  const auto [sums, diagonal] = fori_loop(0, probes.count, for_caller(add), Rows(abs(zero), zero));
  return where(diagonal == 0, 1, sign(diagonal)) * sums;
}

Stencil Stencil::of(const LinearMap& apply, const core::Type& field) {
  const Probes probes(field);
  const auto in_turn = [&](const Array& number, None /*x*/) {
    return std::pair(number + 1, apply(probes[number]));
  };
  const Array responses =
      weir::scan(for_caller(in_turn), literal(0, i64), none, {.length = probes.count}).second;
  Stencil stencil;
  for_each_neighbour(probes.numbers, [&](const Array& numbers) {
    core::Access access{{.index = 0}};
    for (int axis = 0; axis < field.shape.rank(); ++axis)
      access.push_back(core::Coordinate::along(axis));
    stencil.coefficients.push_back(
        ops::gather(responses, access, {ops::broadcast(numbers, field.shape)}, field.shape));
  });
  return stencil;
}

Array Stencil::operator()(const Array& x) const {
  Array total;
  auto coefficient = coefficients.begin();
  for_each_neighbour(
      x, [&](const Array& neighbour) { total = ops::plus(total, *coefficient++ * neighbour); });
  return total;
}

}  // namespace weir::solvers
