// Signals, statistics, interpolation and updates, under the names of their rows in
// tools/operation_tables/everyday.py.
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {
namespace {

// These are borrowed as an array, so that they follow the inputs to their device. Their narrow type
// leaves the result's type to the inputs.
constexpr std::array<std::uint8_t, 7> knots = {0, 1, 2, 4, 5, 8, 9};

Array difference(const std::array<Array, 2>& pair) { return pair[0] - pair[1]; }

Array knots_from(const Array& widths) { return cumsum(astype(widths, f64) / 4 + 1); }

Array with_gaps(const Array& x) {
  return is_floating(x.dtype()) ? where((x > 1.5) & (x != floor(x)), std::nan(""), x) : x;
}

CubicSpline closed_spline(const Array& y) {
  return cubic_spline(borrow(std::span(knots)), concat({y, y[Slice{0, 1}]}),
                      {.bc_type = SplineEnd::periodic});
}

Array on_grid(const Array& values, const Array& points, const InterpnOptions& options) {
  const Array rows = borrow(std::span(knots));
  return interpn({rows, rows[Slice{2, none, -1}]}, values, points, options);
}

Array switched(const Array& x, const Array& indices) {
  const std::tuple branches{[](const Array& y) { return y * 2; },
                            [](const Array& y) { return sin(y); },
                            [](const Array& y) { return y; }};
  return vmap([&](const Array& index) { return switch_(index, branches, x * 1.0); })(indices);
}

/// The map y -> factor * y + term that applies one such map and then another.
using AffineMap = std::pair<Array, Array>;
AffineMap composed(const AffineMap& first, const AffineMap& second) {
  return {second.first * first.first, second.first * first.second + second.second};
}

}  // namespace

std::vector<Operation> everyday_table() {
  // clang-format off
  return {
      // signals.h
      ROW(convolve, convolve(a, b)),
      ROW(convolve_same, convolve(a, b, ConvolveMode::same)),
      ROW(convolve_valid, convolve(a, b, ConvolveMode::valid)),
      ROW(convolve_long, convolve(reshape(a, {-1}), reshape(b, {-1}))),
      ROW(convolve_2d, convolve(a, b)),
      ROW(convolve_2d_same, convolve(a, b, ConvolveMode::same)),
      ROW(correlate, correlate(a, b)),
      ROW(correlate_same, correlate(a, b, ConvolveMode::same)),
      ROW(correlate_2d_same, correlate(a, b, ConvolveMode::same)),
      ROW(correlate_3d, correlate(a, b)),
      ROW(conv, conv(a, b, {.padding = ConvolveMode::same})),
      ROW(conv_strided, conv(a, b, {.strides = 3, .padding = {2, 1}, .dilation = 2})),
      ROW(conv_grouped,
          conv(a, b, {.padding = ConvolveMode::full, .input_dilation = 2, .groups = 2})),
      ROW(gradient, gradient(a)),
      ROW(gradient_spacings, difference(gradient<2>(a, {0.5, 2}, {.edge_order = 2}))),
      ROW(gradient_coordinates,
          gradient(a, borrow(std::span(knots)), {.axis = 0, .edge_order = 2})),
      ROW(gradient_moving, gradient(astype(a, f64), knots_from(b), {.axis = 1})),
      ROW(cumulative_trapezoid, cumulative_trapezoid(a, b, -1, {.include_initial = true})),
      ROW(cumulative_trapezoid_spacing, cumulative_trapezoid(a, 0.5, 0)),
      ROW(unwrap, unwrap(a * 2.0)),
      ROW(unwrap_period, unwrap(a, {.discont = 1.01, .axis = 0, .period = 0.7})),
      ROW(polyval, polyval(a, b)),
      ROW(polyval_long, polyval(reshape(a, {-1}), b)),
      // histograms.h
      ROW(histogram, histogram(astype(a, f64), 7).counts),
      ROW(histogram_edges, histogram(a, 5).edges),
      ROW(histogram_weights, histogram(a, 4, {.range = {-1, 3}, .weights = b}).counts),
      ROW(histogram_range, histogram(a, 3, {.range = {-1, 2}}).counts),
      ROW(histogram_density,
          histogram(a, borrow(std::span(knots)), {.density = true, .weights = b}).counts),
      ROW(histogram2d, histogram2d(astype(a, f64), astype(b, f64), 3).counts),
      ROW(histogram2d_density, histogram2d(a, b, 2, 4, {{{-2, 2}, {-1, 3}}, true, c}).counts),
      ROW(bincount, bincount(a, {.minlength = 4})),
      ROW(bincount_length, bincount(abs(a), {.weights = b, .length = 4})),
      ROW(digitize, digitize(a, b)),
      ROW(digitize_decreasing, digitize(a, flip(b), {.right = true})),
      // statistics.h
      ROW(ptp, ptp(a, 1)),
      ROW(average, average(a)),
      ROW(average_weights, average(a, {2, 0}, {b + 1.0, true})),
      ROW(cov, cov(a)),
      ROW(cov_vectors, cov(a, b, {.bias = true})),
      ROW(cov_weights, cov(a, {false, false, 2, borrow(std::span(knots)), astype(b, f64) + 1})),
      ROW(corrcoef, corrcoef(a, b)),
      ROW(cummax, cummax(a)),
      ROW(cummin, cummin(a, 1, {.reverse = true})),
      ROW(cumlogsumexp, cumlogsumexp(a, 1)),
      // nan_reductions.h
      ROW(nansum, nansum(with_gaps(a), 1)),
      ROW(nanprod, nanprod(with_gaps(a), 1)),
      ROW(nancumsum, nancumsum(with_gaps(a))),
      ROW(nancumprod, nancumprod(with_gaps(a), 1)),
      ROW(nanmean, nanmean(with_gaps(a), 1, keepdims)),
      ROW(nanvar, nanvar(with_gaps(a), 1, {.ddof = 1})),
      ROW(nanstd, nanstd(with_gaps(a))),
      ROW(nanmax, nanmax(with_gaps(a), 1)),
      ROW(nanmin, nanmin(with_gaps(a))),
      ROW(nanargmax, nanargmax(with_gaps(a), 1)),
      ROW(nanargmin, nanargmin(with_gaps(a), {}, keepdims)),
      ROW(nanmedian, nanmedian(with_gaps(a), 1)),
      ROW(nanquantile, nanquantile(with_gaps(a), abs(b * 1.0), 1)),
      ROW(nanpercentile, nanpercentile(with_gaps(a), 37)),
      // sorting.h
      ROW(percentile, percentile(a, 37, 1)),
      ROW(lexsort, lexsort({a, b})),
      ROW(partition, partition(a, {2, -2})[{ellipsis, Slice{2, none, 3}}]),
      ROW(argpartition, take_along_axis(a, argpartition(a, 1, 0), 0)[Slice{1, 2}]),
      ROW(top_k, top_k(a, 2, 0).values),
      ROW(top_k_indices, top_k(reshape(a, {-1}), 3).indices),
      ROW(unique_axis, unique(a > 0, 1)),
      ROW(union1d, union1d(a, b)),
      ROW(intersect1d, intersect1d(a[Slice{0, 2}], a[Slice{1}])),
      ROW(setdiff1d, setdiff1d(a[Slice{0, 2}], a[Slice{1}])),
      ROW(setxor1d, setxor1d(a[Slice{0, 2}], a[Slice{1}])),
      // pad.h
      ROW(pad_sides, pad(a, 1, {.constant_value = {{b, c}, {c, c}}})),
      ROW(pad_linear_ramp, pad(a, {2, 4}, {.mode = PadMode::linear_ramp, .end_value = {b, c}})),
      ROW(pad_maximum, pad(a, {1, 2}, {PadMode::maximum})),
      ROW(pad_minimum, pad(a, 2, {.mode = PadMode::minimum, .stat_length = PadWidths{2, 4}})),
      ROW(pad_mean, pad(a, 1, {PadMode::mean})),
      ROW(pad_median, pad(a, 1, {.mode = PadMode::median, .stat_length = 4})),
      // indexing.h and segments.h
      ROW(update_multiply, update_multiply(a, {all, b}, c)),
      ROW(update_multiply_drop, update_multiply(a, {all, b}, c, {OutOfRange::drop})),
      ROW(update_min, update_min(a, {all, b}, c)),
      ROW(update_max_drop, update_max(a, {all, b}, c, {OutOfRange::drop})),
      ROW(put_along_axis, put_along_axis(a, b, c, 1)),
      ROW(segment_prod, segment_prod(a, b, 4, OutOfRange::drop)),
      // interpolate.h
      ROW(cubic_spline, cubic_spline(borrow(std::span(knots)), a, {.axis = 1})(b)),
      ROW(cubic_spline_knots, cubic_spline(knots_from(a), b)(astype(c, f64) + 4)),
      ROW(cubic_spline_natural,
          cubic_spline(borrow(std::span(knots)), a, {0, SplineEnd::natural})(b, 2)),
      ROW(cubic_spline_given,
          cubic_spline(borrow(std::span(knots)), astype(a, f64),
                       {0, {SplineEnd::clamped, SplineEnd::natural}, b[0], b[1]}).c),
      ROW(cubic_spline_periodic, closed_spline(a)(b * 4.0, 1)),
      ROW(cubic_spline_integral, closed_spline(a).integrate(b[0], b[1] * 8.0)),
      ROW(interpn, on_grid(a, b, {.extrapolate = true})),
      ROW(interpn_nearest, on_grid(a, b, {.method = InterpMethod::nearest, .fill_value = 9})),
      ROW(interpn_moving, interpn({knots_from(a)}, b, astype(c, f64) + 3)),
      ROW(map_coordinates, map_coordinates(a, unstack(b), 1, {.cval = 2})),
      ROW(map_coordinates_nearest, map_coordinates(a, unstack(b), 1, {BorderMode::nearest})),
      ROW(map_coordinates_wrap, map_coordinates(a, unstack(b), 1, {BorderMode::wrap})),
      ROW(map_coordinates_mirror, map_coordinates(a, unstack(b), 1, {BorderMode::mirror})),
      ROW(map_coordinates_reflect, map_coordinates(a, unstack(b * 2.0), 0, {BorderMode::reflect})),
      // control.h and loops.h
      ROW(switch_, switched(a, b)),
      ROW(associative_scan,
          associative_scan(composed, std::pair(a * 1.0, b * 1.0),
                           {.reverse = true, .axis = 1}).second),
  };
  // clang-format on
}

}  // namespace weir::test
