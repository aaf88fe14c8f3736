// A correlation is computed directly, in one of three ways:
//
//   few taps       a sum of shifted slices, which is a stencil and fuses with its neighbours
//   few filters    a reduction over the windows, which are read in place
//   many filters   a matrix product with the windows, which are copied out a tile at a time
//
// The windows are a Gather whose indices are iotas, which the backends turn into strided loads. Its
// transpose is a scatter. Beside a matrix product that costs little, but it is ten times slower
// than a reduction, so in the first two ways the derivatives are given as correlations.
#include "ops/signals/correlation.h"

#include <algorithm>

#include "ops/arrays/shapes.h"
#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir::ops {
namespace {

constexpr int first_spatial = 3;  // The axes before it are item or filter, group and channel.

constexpr std::int64_t most_shifted_slices = 32;
constexpr std::int64_t most_shifts_along_a_row = 12;  // More are slow if x is padded.
constexpr std::int64_t terms_per_step = 8;  // A reduction adds this many products at each step.
constexpr std::int64_t least_filters_for_product = 4;
constexpr std::int64_t least_terms_for_product = 5;

Shape spatial_shape(const Array& x) { return axes_from(x.shape(), first_spatial); }

/// The sizes of a correlation's axes.
struct Sizes {
  Sizes(const Array& x, const Array& w, const Sliding& sliding)
      : items(x.shape()[0]),
        groups(x.shape()[1]),
        channels(x.shape()[2]),
        filters(w.shape()[0]),
        taps(spatial_shape(w)),
        positions(spatial_shape(x)) {
    for (int k = 0; k < taps.rank(); ++k) {
      const std::int64_t slack = positions[k] - dilated_size(taps[k], sliding.dilation[k]);
      positions[k] = slack < 0 ? 0 : slack / sliding.strides[k] + 1;
    }
  }

  Shape result() const { return joined_shapes({{items, groups, filters}, positions}); }
  std::int64_t terms() const { return channels * taps.elements(); }

  std::int64_t items, groups, channels, filters;
  Shape taps, positions;
};

/// Which axis of a space runs over the channels, and where its runs of axes for the positions and
/// for the taps start. Its first axes run over the items and the groups.
struct WindowAxes {
  int channel, positions, taps;
};

/// The element of x that each point of `space` multiplies. `first_tap` is along the last axis.
Array windows(const Array& x, const Sliding& sliding, const Shape& space, const WindowAxes& axes,
              std::int64_t first_tap = 0) {
  using core::Coordinate;
  core::Access access{Coordinate::along(0), Coordinate::along(1), Coordinate::along(axes.channel)};
  Leaves indices;
  const int rank = sliding.strides.rank();
  for (int k = 0; k < rank; ++k) {
    core::Iota index{core::zero_strides(space.rank())};
    index.steps[axes.positions + k] = sliding.strides[k];
    index.steps[axes.taps + k] = sliding.dilation[k];
    index.steps = core::normalised(index.steps, space);
    if (k == rank - 1) index.start = first_tap * sliding.dilation[k];
    access.push_back({.index = k});
    indices.push_back(emit(index, {}, {i64, space}));
  }
  // The scheduler does not move reads through a Reshape. Otherwise it would pad x again for each
  // tap to save storing it, which is eight times slower.
  access.emplace_back();
  const Array stored = emit(core::Reshape{}, {x}, {x.dtype(), joined_shapes({x.shape(), {1}})});
  return gather(stored, access, indices, space);
}

/// Which operands are tangents or cotangents, whose structural zeros a product must keep.
struct Tangents {
  bool x = false;
  bool w = false;

  Array times(const Array& of_x, const Array& of_w) const {
    if (x && w) return mul_tangents(of_x, of_w);
    return x ? mul_zero_absorbing(of_x, of_w) : w ? mul_zero_absorbing(of_w, of_x) : of_x * of_w;
  }
};

Array by_shifted_slices(const Array& x, const Array& w, const Sliding& sliding, const Sizes& n,
                        Tangents tangents) {
  Array total;
  for (std::int64_t term = 0; term < n.terms(); ++term) {
    core::Access in_x = core::identity_access(x.ndim());
    core::Access in_w(w.ndim());
    std::int64_t rest = term;
    for (int k = n.taps.rank() - 1; k >= 0; rest /= n.taps[k--]) {
      const int axis = first_spatial + k;
      in_w[axis].start = rest % n.taps[k];
      in_x[axis] = {axis, in_w[axis].start * sliding.dilation[k], sliding.strides[k]};
    }
    in_w[0] = core::Coordinate::along(2);
    in_w[1] = core::Coordinate::along(1);
    in_w[2] = in_x[2] = {.start = rest};
    total = plus(total, tangents.times(view(x, in_x, n.result()), view(w, in_w, n.result())));
  }
  return total;
}

/// The last axis of the taps is cut into blocks, and each step of the reduction takes a tap from
/// each block. That halves the time in f32, whose running sum is kept in f64.
Array by_reduction(const Array& x, const Array& w, const Sliding& sliding, const Sizes& n,
                   Tangents tangents) {
  const int channel = n.result().rank();
  const auto summed = [&](std::int64_t first, std::int64_t blocks, std::int64_t length) {
    Shape space = joined_shapes({n.result(), {n.channels}, n.taps});
    space[-1] = length;
    core::Access in_w{core::Coordinate::along(2), core::Coordinate::along(1)};
    for (int axis = channel; axis < space.rank(); ++axis)
      in_w.push_back(core::Coordinate::along(axis));
    Array terms;
    for (std::int64_t block = 0; block < blocks; ++block) {
      const std::int64_t tap = in_w.back().start = first + block * length;
      const Array read = windows(x, sliding, space, {channel, 3, channel + 1}, tap);
      terms = plus(terms, tangents.times(read, view(w, in_w, space)));
    }
    return reduce(core::Monoid::sum, terms, (1U << space.rank()) - (1U << channel));
  };
  const std::int64_t length = n.taps[-1] / terms_per_step;
  const std::int64_t rest = n.taps[-1] % terms_per_step;
  return cast(plus(length > 0 ? summed(0, terms_per_step, length) : Array(),
                   rest > 0 ? summed(length * terms_per_step, rest, 1) : Array()),
              x.dtype());
}

/// For each item, [filters, channels and taps] times [channels and taps, positions].
Array by_matrix_product(const Array& x, const Array& w, const Sliding& sliding, const Sizes& n) {
  const Shape space = joined_shapes({{n.items, n.groups, n.channels}, n.taps, n.positions});
  const Array columns = reshaped(windows(x, sliding, space, {2, 3 + n.taps.rank(), 3}),
                                 {n.items, n.groups, n.terms(), n.positions.elements()});
  const Array rows = reshaped(moved_axis(w, 0, 1), {n.groups, n.filters, n.terms()});
  return reshaped(product(rows, columns), n.result());
}

Array by_summing(const Array& x, const Array& w, const Sliding& sliding, Tangents tangents);

/// The cotangent of x is the full correlation of the result's cotangent with the reversed kernel.
Array cotangent_of_signal(const Array& cotangent, const Array& w, const Shape& spatial,
                          const Sliding& sliding, Tangents tangents) {
  std::vector<PadWidths::Pair> widths;
  Shape axes;
  for (int k = 0; k < spatial.rank(); ++k) {
    const int axis = first_spatial + k;
    widths.emplace_back(dilated_size(w.shape()[axis], sliding.dilation[k]) - 1,
                        spatial[k] - dilated_size(cotangent.shape()[axis], sliding.strides[k]));
    axes.push_back(axis);
  }
  const Array padded = spread_out(cotangent, sliding.strides, widths, -0.0);
  return by_summing(padded, flip(swapaxes(w, 0, 2), axes),
                    {std::vector<int>(spatial.size(), 1), sliding.dilation}, {true, tangents.w});
}

/// The cotangent of w is the correlation of x with the result's cotangent, in which the items take
/// the place of the channels, and the strides that of the dilation.
Array cotangent_of_kernel(const Array& cotangent, const Array& x, const Shape& taps,
                          const Sliding& sliding, Tangents tangents) {
  Array read = x;
  for (int k = 0; k < taps.rank(); ++k) {
    const int axis = first_spatial + k;
    const std::int64_t size = dilated_size(cotangent.shape()[axis], sliding.strides[k]) +
                              (taps[k] - 1) * sliding.dilation[k];
    read = along(read, axis, {0, size});
  }
  return swapaxes(by_summing(swapaxes(read, 0, 2), swapaxes(cotangent, 0, 2),
                             {sliding.dilation, sliding.strides}, {tangents.x, true}),
                  0, 2);
}

/// Records a sum of slices or a reduction, with its derivative rules.
Array by_summing(const Array& x, const Array& w, const Sliding& sliding, Tangents tangents) {
  const Sizes n(x, w, sliding);
  const bool is_short = n.terms() <= most_shifted_slices && n.taps[-1] <= most_shifts_along_a_row;
  core::CustomRules rules{{}, {{x.dtype(), n.result()}}, [=](const Leaves& at) {
                            return Leaves{(is_short ? by_shifted_slices : by_reduction)(
                                at[0], at[1], sliding, n, tangents)};
                          }};
  if (!is_floating(x.dtype())) return rules.body({x, w}).front();
  rules.is_formula = rules.keeps_zeros = true;
  rules.forward = [=](const Leaves& at, const Leaves& changes) {
    const Array& dx = changes[0];
    const Array& dw = changes[1];
    const Array y = by_summing(at[0], at[1], sliding, tangents);
    const Array first =
        dx.has_value() ? by_summing(dx, at[1], sliding, {true, tangents.w}) : Array();
    const Array second =
        dw.has_value() ? by_summing(at[0], dw, sliding, {tangents.x, true}) : Array();
    return Leaves{y, plus(first, second)};
  };
  rules.backward = [=, spatial = spatial_shape(x)](const Leaves& known, const Leaves& cotangents) {
    if (known[0].has_value())
      return Leaves{{}, cotangent_of_kernel(cotangents[0], known[0], n.taps, sliding, tangents)};
    if (!known[1].has_value()) not_linear();
    return Leaves{cotangent_of_signal(cotangents[0], known[1], spatial, sliding, tangents), {}};
  };
  return call_custom(std::move(rules), {x, w}).front();
}

}  // namespace

Array spread_out(const Array& x, const Shape& dilation, const std::vector<PadWidths::Pair>& widths,
                 double fill) {
  const int first = x.ndim() - dilation.rank();
  Shape shape = x.shape();
  core::Access spaced = core::identity_access(x.ndim());
  for (int k = 0; k < dilation.rank(); ++k) {
    shape[first + k] = dilated_size(shape[first + k], dilation[k]);
    spaced[first + k].step = dilation[k];
  }
  Array result =
      shape == x.shape() ? x : scatter({spaced}, constant(fill, {x.dtype(), shape}), x, {});
  for (int k = 0; k < dilation.rank(); ++k) {
    const auto [before, after] = widths[k];
    std::vector<PadWidths::Pair> added(x.ndim());
    added[first + k] = {std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0)};
    result = pad(result, added, {.constant_value = constant(fill, {x.dtype(), {}})});
    if (before < 0) result = along(result, first + k, {-before});
    if (after < 0) result = along(result, first + k, {0, after});
  }
  return result;
}

Array correlation(const Array& x, const Array& w, const Sliding& sliding) {
  if (is_complex(x.dtype())) {
    const auto with = [&](const Array& part) {
      return on_each_part(x, [&](const Array& own) { return correlation(own, part, sliding); });
    };
    const Array first = with(real_part(w)), second = with(imag_part(w));
    return from_parts(real_part(first) - imag_part(second), imag_part(first) + real_part(second));
  }
  const Sizes n(x, w, sliding);
  const core::Type type{x.dtype(), n.result()};
  if (n.terms() == 0 || type.shape.elements() == 0) return constant(0, type);
  const bool is_product = is_floating(type.dtype) && n.filters >= least_filters_for_product &&
                          n.terms() >= least_terms_for_product;
  return is_product ? by_matrix_product(x, w, sliding, n) : by_summing(x, w, sliding, {});
}

}  // namespace weir::ops
