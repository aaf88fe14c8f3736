// Interpolation in tables and on grids, and cubic splines.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/array.h"

namespace weir {

struct InterpOptions {
  // The results before the first point and after the last. They default to the end values of fp.
  Array left{};
  Array right{};

  /// Makes the function periodic, as for angles. xp may then be in any order, and `left` and
  /// `right` do not apply.
  std::optional<double> period{};
};

/// Evaluates at x the piecewise linear function through the points (xp, fp). xp must be increasing,
/// which is not checked. At a point of xp, the derivative is the slope of the following segment, or
/// of the last segment at the last point.
[[nodiscard]] Array interp(const Operand& x, const Operand& xp, const Operand& fp,
                           const InterpOptions& options = {});

/// The condition at one end of a cubic spline.
enum class SplineEnd : std::uint8_t {
  not_a_knot,  ///< The two pieces nearest to the end are one cubic.
  natural,     ///< The second derivative is given.
  clamped,     ///< The first derivative is given.
  periodic,    ///< The spline repeats. The first and the last value must be equal.
};

/// One condition for both ends, or {first, last}.
struct SplineEnds {
  SplineEnds(SplineEnd both) : first(both), last(both) {}
  SplineEnds(SplineEnd at_first, SplineEnd at_last) : first(at_first), last(at_last) {}

  SplineEnd first;
  SplineEnd last;
};

struct SplineOptions {
  int axis = 0;  ///< The axis of y that runs along x.
  SplineEnds bc_type = SplineEnd::not_a_knot;

  // The derivative that is given at a natural or a clamped end, by default 0. Each is broadcast to
  // the other axes of y.
  Array start_derivative{};
  Array end_derivative{};

  /// Whether the spline goes on beyond its knots. If not, it is NaN there.
  bool extrapolate = true;
};

/// A piecewise cubic. It is a struct of arrays, so it can pass through jit, grad, vmap and loops.
struct CubicSpline {
  Array x;  ///< The knots.
  Array c;  ///< As in SciPy, c[k, i] multiplies (t - x[i])^(3 - k) between x[i] and x[i + 1].
  int axis = 0;
  bool periodic = false;
  bool extrapolate = true;

  /// The derivative of order `nu` at the points, whose axes take the place of y's `axis`.
  [[nodiscard]] Array operator()(const Operand& points, int nu = 0) const;

  /// The integral from a to b, which are broadcast together.
  [[nodiscard]] Array integrate(const Operand& a, const Operand& b) const;
};

/// The spline through the points (x, y) that has two continuous derivatives. It is differentiable
/// with respect to x and y. Throws CheckError unless x is finite and strictly increasing.
[[nodiscard]] CubicSpline cubic_spline(const Operand& x, const Operand& y,
                                       const SplineOptions& options = {});

enum class InterpMethod : std::uint8_t { linear, nearest };

/// A point outside the grid throws CheckError, unless one of the last two options is given.
struct InterpnOptions {
  InterpMethod method = InterpMethod::linear;
  Array fill_value{};        ///< The result outside the grid.
  bool extrapolate = false;  ///< Extends the outermost cells.
};

/// Interpolates on a rectangular grid, which has a strictly increasing or decreasing vector of
/// coordinates for each of the first axes of `values`. The last axis of `xi` holds the coordinates
/// of a point. The result has the other axes of `xi`, and then the other axes of `values`.
[[nodiscard]] Array interpn(const std::vector<Array>& grid, const Operand& values,
                            const Operand& xi, const InterpnOptions& options = {});

/// How map_coordinates() extends an array. The comments show what would follow the elements a b c.
enum class BorderMode : std::uint8_t {
  constant,  ///< MapCoordinatesOptions::cval
  nearest,   ///< c c c
  wrap,      ///< a b c
  mirror,    ///< b a b
  reflect,   ///< c b a
};

struct MapCoordinatesOptions {
  BorderMode mode = BorderMode::constant;
  Array cval{};  ///< A scalar, by default zero.
};

/// Reads x at fractional indices. There is an array of them for each axis, and these are broadcast
/// together. Order 0 takes the nearest element, and order 1 interpolates linearly.
[[nodiscard]] Array map_coordinates(const Operand& x, const std::vector<Array>& coordinates,
                                    int order, const MapCoordinatesOptions& options = {});

}  // namespace weir
