// Cubic splines. The unknowns are the slopes s at the knots. With h for the widths of the pieces
// and m for the slopes of their chords, the second derivative is continuous at knot i if
//
//   h[i] s[i-1] + 2 (h[i-1] + h[i]) s[i] + h[i-1] s[i+1] = 3 (h[i] m[i-1] + h[i-1] m[i]).
//
// Each end adds one equation, which keeps the system tridiagonal.
#include <limits>

#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/interpolate.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/statistics.h"
#include "weir/type_info.h"

namespace weir {
namespace {

using ops::Leaves;

/// The pieces between the knots: a vector of widths, and a row of chord slopes for each.
struct Pieces {
  Array widths;
  Array chords;

  Pieces reversed() const { return {flip(widths), flip(chords, 0)}; }
};

/// own * s[0] + next * s[1] = side, counted from one end.
struct EndEquation {
  Array own, next, side;
};

/// `outwards` is -1 at the first end and 1 at the last.
EndEquation end_equation(const Pieces& pieces, SplineEnd end, SplineEnd other,
                         const Array& derivative, double outwards) {
  const auto number = [&](double value) { return ops::constant(value, {derivative.dtype(), {}}); };
  const Array h = pieces.widths[0];
  const Array m = pieces.chords[0];
  if (end == SplineEnd::clamped) return {number(1), number(0), derivative};
  if (end == SplineEnd::natural)
    return {number(2), number(1), 3 * m + outwards / 2 * h * derivative};
  // With too few knots to leave one out, the end follows the chord, or a parabola.
  if (pieces.widths.size() == 1) return {number(1), number(0), m};
  if (pieces.widths.size() == 2 && other == SplineEnd::not_a_knot)
    return {number(1), number(1), 2 * m};
  const Array h_next = pieces.widths[1];
  const Array both = h + h_next;
  return {h_next, both, ((h + 2 * both) * h_next * m + h * h * pieces.chords[1]) / both};
}

Array knot_slopes(const Pieces& pieces, const EndEquation& first, const EndEquation& last) {
  const Array before = pieces.widths[Slice{0, -1}];
  const Array after = pieces.widths[Slice{1}];
  const Array sides = 3 * (after[{all, newaxis}] * pieces.chords[Slice{0, -1}] +
                           before[{all, newaxis}] * pieces.chords[Slice{1}]);
  const auto between = [](const Array& start, const Array& inside, const Array& end) {
    return concatenate({start[newaxis], inside, end[newaxis]});
  };
  const Array zero = ops::constant(0, {before.dtype(), {}});
  return tridiagonal_solve(
      between(zero, after, last.next), between(first.own, 2 * (before + after), last.own),
      between(first.next, before, zero), between(first.side, sides, last.side));
}

/// The slopes are linear in the slope t that both ends share. One solve gives them for t = 0, and,
/// in an extra column, their change with t. The equation at the joint then determines t.
Array periodic_slopes(const Pieces& pieces) {
  const DType dtype = pieces.widths.dtype();
  const std::int64_t columns = pieces.chords.shape()[1];
  const Array level = ops::constant(0, {dtype, {pieces.widths.size(), 1}});
  const EndEquation end{ops::constant(1, {dtype, {}}), ops::constant(0, {dtype, {}}),
                        ops::cast(ops::positions({columns + 1}) == columns, dtype)};
  const Array both = knot_slopes({pieces.widths, concatenate({pieces.chords, level}, 1)}, end, end);
  const Array first = pieces.widths[0];
  const Array last = pieces.widths[-1];
  const Array joint = first * both[-2] + 2 * (first + last) * both[0] + last * both[1];
  const Array side = 3 * (first * pieces.chords[-1] + last * pieces.chords[0]);
  const Array shared = (side - joint[Slice{0, -1}]) / joint[-1];
  return both[{all, Slice{0, -1}}] + shared * both[{all, Slice{-1}}];
}

void check_ends(const SplineOptions& options) {
  const SplineEnds& ends = options.bc_type;
  if ((ends.first == SplineEnd::periodic) != (ends.last == SplineEnd::periodic))
    core::fail<ValueError>("if one end is periodic, the other must be too.");
  for (const auto& [end, derivative] : {std::pair(ends.first, options.start_derivative),
                                        std::pair(ends.last, options.end_derivative)}) {
    if (derivative.has_value() && end != SplineEnd::natural && end != SplineEnd::clamped)
      core::fail<ValueError>("a derivative at an end needs SplineEnd::natural or clamped there.");
  }
}

/// Points, and the pieces of a spline that they lie in.
struct Located {
  Located(const CubicSpline& spline, const Array& points) {
    const Array knots = ops::cast(spline.x, points.dtype());
    const Array period = knots[-1] - knots[0];
    turns = floor((points - knots[0]) / period);
    const Array moved = spline.periodic && spline.extrapolate ? points - turns * period : points;
    piece = searchsorted(knots[Slice{1, -1}], moved, Side::right);
    offset = spread(spline, moved - ops::look_up(knots, piece));
    is_defined = spread(
        spline, spline.extrapolate ? ~isnan(points) : (points >= knots[0]) & (points <= knots[-1]));
  }

  /// Gives an array of the points' shape the other axes of y.
  static Array spread(const CubicSpline& spline, const Array& x) {
    return ops::with_trailing_axes(x, x.ndim() + spline.c.ndim() - 2);
  }

  /// The row of a table that belongs to each point's piece.
  Array row_of(const Array& table) const {
    return take(table, piece, 0, {OutOfRange::clamp, false});
  }

  Array turns;  ///< How many periods lie between the knots and the point.
  Array piece;
  Array offset;  ///< From the start of the piece.
  Array is_defined;
};

/// The type of the spline's values at these points. It also checks the spline's arrays.
DType value_type(const CubicSpline& spline, Leaves points) {
  if (spline.x.ndim() != 1 || spline.x.size() < 2 || spline.c.ndim() < 2 ||
      spline.c.shape()[0] != 4 || spline.c.shape()[1] != spline.x.size() - 1) {
    core::fail<ShapeError>("the knots are ", ops::type_of(spline.x), " and the coefficients are ",
                           ops::type_of(spline.c),
                           ", which is not one spline. For a batch of splines, use vmap.");
  }
  points.push_back(spline.x);
  return ops::floating(ops::common_type(points));
}

/// Moves the axes of the points, which come first, to where the spline's axis was.
Array in_place_of_axis(const CubicSpline& spline, Array values, int point_rank) {
  const int before = core::resolve_axis(spline.axis, spline.c.ndim() - 1);
  for (int k = 0; k < before; ++k) values = ops::moved_axis(values, point_rank + k, k);
  return values;
}

/// The integral of a piece from its start. coefficient(k) multiplies the power 3 - k.
template <class Coefficient>
Array piece_integral(const Coefficient& coefficient, const Array& offset) {
  Array total = coefficient(0) / 4 * offset;
  for (int k = 1; k < 4; ++k) total = (total + coefficient(k) / (4 - k)) * offset;
  return total;
}

}  // namespace

CubicSpline cubic_spline(const Operand& x, const Operand& y, const SplineOptions& options) {
  const bool periodic = options.bc_type.first == SplineEnd::periodic;
  const Leaves made = ops::call_for_leaves({"cubic_spline", x.site(), {&x, &y}}, [&] {
    const int axis = core::resolve_axis(options.axis, y->ndim());
    const std::int64_t count = y->shape()[axis];
    if (x->shape() != Shape{count} || count < 2) {
      core::fail<ShapeError>("x is ", ops::type_of(*x), " and y is ", ops::type_of(*y),
                             ". x must be a vector of two knots or more, as long as axis ", axis,
                             " of y.");
    }
    check_ends(options);
    const DType dtype = ops::floating(ops::common_type({*x, *y}));
    const auto wide = [&](const Array& a) { return ops::strong(a, core::compute_type(dtype)); };
    const Array moved = ops::moved_axis(wide(*y), axis, 0);
    const Shape others = ops::axes_from(moved.shape(), 1);
    const Array heights = ops::reshaped(moved, {count, others.elements()});
    const Array knots = ops::strong(*x, dtype);
    const Array widths = diff(wide(knots));
    check((widths > 0) & isfinite(widths), "x must be finite and strictly increasing.");
    const Array h = widths[{all, newaxis}];
    const Pieces pieces{widths, diff(heights, 0) / h};
    Array slopes;
    if (periodic) {
      const Array tolerance = 16 * finfo(dtype).eps * max(abs(heights), 0);
      check(~(abs(heights[-1] - heights[0]) > tolerance),
            "the first and the last value of a periodic spline must be equal.");
      slopes = periodic_slopes(pieces);
    } else {
      const auto row = [&](const Array& given) {
        return ops::reshaped(ops::broadcast(wide(given.has_value() ? given : Array(0)), others),
                             {others.elements()});
      };
      const auto [first, last] = options.bc_type;
      slopes =
          knot_slopes(pieces, end_equation(pieces, first, last, row(options.start_derivative), -1),
                      end_equation(pieces.reversed(), last, first, row(options.end_derivative), 1));
    }
    const Array start = slopes[Slice{0, -1}];
    const Array bend = (start + slopes[Slice{1}] - 2 * pieces.chords) / h;
    const Array c =
        stack({bend / h, (pieces.chords - start) / h - bend, start, heights[Slice{0, -1}]});
    return Leaves{knots, ops::reshaped(c, ops::joined_shapes({{4, count - 1}, others}))};
  });
  return {made[0], made[1], options.axis, periodic, options.extrapolate};
}

Array CubicSpline::operator()(const Operand& points, int nu) const {
  return ops::call("CubicSpline", points, [&] {
    if (nu < 0) core::fail<ValueError>("nu is ", nu, ", and cannot be negative.");
    const DType dtype = value_type(*this, {*points});
    const Located at(*this, ops::strong(*points, core::compute_type(dtype)));
    Array total;
    for (int power = 3; power >= nu; --power) {
      int factor = 1;
      for (int k = 0; k < nu; ++k) factor *= power - k;
      const Array term = at.row_of(c[3 - power]) * factor;
      total = total.has_value() ? total * at.offset + term : term;
    }
    if (nu > 3) total = ops::constant(0, ops::type_of(at.row_of(c[0])));
    const Array values = where(at.is_defined, total, std::numeric_limits<double>::quiet_NaN());
    return ops::cast(in_place_of_axis(*this, values, points->ndim()), dtype);
  });
}

Array CubicSpline::integrate(const Operand& a, const Operand& b) const {
  return ops::call("integrate", a, b, [&] {
    const DType dtype = value_type(*this, {*a, *b});
    const Shape shape = ops::broadcast_shapes(a->shape(), b->shape());
    const Array wide = ops::cast(c, f64);
    const Array areas = piece_integral([&](int k) { return wide[k]; },
                                       Located::spread(*this, diff(ops::cast(x, f64))));
    const Array before = cumulative_sum(areas, 0, {.include_initial = true});
    const auto up_to = [&](const Array& end) {
      const Located at(*this, ops::broadcast(ops::strong(end, f64), shape));
      Array total =
          at.row_of(before) + piece_integral([&](int k) { return at.row_of(wide[k]); }, at.offset);
      if (periodic && extrapolate) total = total + Located::spread(*this, at.turns) * before[-1];
      return where(at.is_defined, total, std::numeric_limits<double>::quiet_NaN());
    };
    const Array lower = up_to(*a);
    return ops::cast(in_place_of_axis(*this, up_to(*b) - lower, shape.rank()), dtype);
  });
}

}  // namespace weir
