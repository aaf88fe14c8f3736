// Derivatives, integrals and phases of sampled functions, and polynomials.
#include <cmath>

#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/signals.h"

namespace weir {
namespace {

using ops::along;

/// The derivative at the start of an axis, from the line or the parabola through the first points.
/// `gap(i)` is the distance from point i to the next.
template <class Gap>
Array slope_at_start(const Array& f, int axis, const Gap& gap, int order) {
  const auto chord = [&](std::int64_t i) {
    return (along(f, axis, {i + 1, i + 2}) - along(f, axis, {i, i + 1})) / gap(i);
  };
  return order == 1 ? chord(0) : chord(0) - gap(0) / (gap(0) + gap(1)) * (chord(1) - chord(0));
}

Array slopes_along(const Array& given, int axis, const Array& spacing, int edge_order) {
  const std::int64_t size = given.shape()[axis];
  if (size <= edge_order) {
    core::fail<ShapeError>("axis ", axis, " of ", ops::type_of(given), " needs at least ",
                           edge_order + 1, " elements for an edge_order of ", edge_order, ".");
  }
  if (spacing.ndim() > 0 && spacing.shape() != Shape{size}) {
    core::fail<ShapeError>("the spacing is ", ops::type_of(spacing),
                           ", and must be a scalar or the ", size, " coordinates along axis ", axis,
                           ".");
  }
  const DType dtype = ops::floating(ops::common_type({given, spacing}));
  const Array f = ops::strong(given, core::compute_type(dtype));
  const Array wide = ops::strong(spacing, f.dtype());
  const bool is_even = spacing.ndim() == 0;
  const Array gaps = is_even ? wide : ops::with_trailing_axes(diff(wide), f.ndim() - axis);
  Array inside;
  if (is_even) {
    inside = (along(f, axis, {2}) - along(f, axis, {0, -2})) / (2 * gaps);
  } else {
    // The slope of a parabola at its middle point weights each chord by the other one's width.
    const Array chords = diff(f, axis) / gaps;
    const Array before = gaps[Slice{0, -1}];
    const Array after = gaps[Slice{1}];
    inside = (after * along(chords, axis, {0, -1}) + before * along(chords, axis, {1})) /
             (before + after);
  }
  const auto from_start = [&](std::int64_t i) { return is_even ? gaps : gaps[i]; };
  const auto from_end = [&](std::int64_t i) { return -(is_even ? gaps : gaps[-1 - i]); };
  return ops::cast(concatenate({slope_at_start(f, axis, from_start, edge_order), inside,
                                slope_at_start(flip(f, axis), axis, from_end, edge_order)},
                               axis),
                   dtype);
}

}  // namespace

std::vector<Array> detail::finite_differences(const Operand& f, std::size_t count,
                                              const std::vector<Array>& spacings,
                                              const GradientOptions& options) {
  return ops::call_for_leaves({"gradient", f.site(), {&f}}, [&] {
    if (options.edge_order != 1 && options.edge_order != 2)
      core::fail<ValueError>("the edge_order is ", options.edge_order, ", and must be 1 or 2.");
    const Shape axes = options.axis.resolve(f->ndim());
    if (axes.empty())
      core::fail<ShapeError>(ops::type_of(*f), " has no axis to differentiate along.");
    if (axes.size() != count) {
      core::fail<ShapeError>("the result has an array for each of ", axes.size(), " axes of ",
                             ops::type_of(*f), ", and not ", count, ". Call gradient<", axes.size(),
                             ">, or choose the axes with .axis.");
    }
    if (spacings.size() > 1 && spacings.size() != count)
      core::fail<ShapeError>("there are ", spacings.size(), " spacings for ", count, " axes.");
    ops::Leaves slopes;
    for (std::size_t k = 0; k < count; ++k) {
      const Array spacing = spacings.empty() ? Array(1) : spacings[k % spacings.size()];
      slopes.push_back(slopes_along(*f, static_cast<int>(axes[k]), spacing, options.edge_order));
    }
    return slopes;
  });
}

Array gradient(const Operand& f, const GradientOptions& options) {
  return ops::only_leaf(detail::finite_differences(f, 1, {}, options));
}

Array gradient(const Operand& f, const Operand& spacing, const GradientOptions& options) {
  return ops::only_leaf(detail::finite_differences(f, 1, {*spacing}, options));
}

Array cumulative_trapezoid(const Operand& y, const Operand& x, AxisIndex axis,
                           const CumulativeOptions& options) {
  return ops::call("cumulative_trapezoid", y, x, [&] {
    const int steps = core::resolve_axis(axis, y->ndim());
    const std::int64_t size = y->shape()[steps];
    if (size == 0) core::fail<ShapeError>("axis ", steps, " of ", ops::type_of(*y), " is empty.");
    if (x->ndim() > 0 && x->shape() != Shape{size} && x->shape() != y->shape()) {
      core::fail<ShapeError>("x is ", ops::type_of(*x), ", and must be a scalar, a vector of ",
                             size, " points, or have the shape of ", ops::type_of(*y), ".");
    }
    const DType dtype = ops::floating(ops::common_type({*y, *x}));
    const Array heights = ops::widened(ops::cast(*y, dtype));
    Array widths = ops::widened(ops::cast(*x, dtype));
    if (x->ndim() == 1) widths = ops::with_trailing_axes(diff(widths), y->ndim() - steps);
    if (x->ndim() > 1) widths = diff(widths, steps);
    const Array middles = along(heights, steps, {1}) / 2 + along(heights, steps, {0, -1}) / 2;
    return ops::cast(cumulative_sum(widths * middles, steps, options), dtype);
  });
}

/// The periods are counted exactly and subtracted once, so that no rounding error builds up.
Array unwrap(const Operand& phases, const UnwrapOptions& options) {
  return ops::call("unwrap", phases, [&] {
    if (!(options.period > 0) || std::isinf(options.period))
      core::fail<ValueError>("the period is ", options.period,
                             ", and must be positive and finite.");
    const int axis = core::resolve_axis(options.axis, phases->ndim());
    const Array wide = ops::strong(*phases, f64);
    const Array held = stop_gradient(wide);
    const Array jumps = diff(held, {.axis = axis, .prepend = along(held, axis, {0, 1})});
    const Array turns = copysign(ceil(abs(jumps) / options.period - 0.5), jumps);
    const Array total = cumsum(where(abs(jumps) < options.discont, 0, turns), axis);
    return ops::cast(wide - options.period * total, ops::floating(phases->dtype()));
  });
}

/// Horner's rule. It is written out if it is short, so that it fuses with its neighbours.
Array polyval(const Operand& p, const Operand& x) {
  return ops::call("polyval", p, x, [&] {
    constexpr std::int64_t most_written_out = 32;
    if (p->ndim() == 0) core::fail<ShapeError>("the coefficients need an axis, but are a scalar.");
    const DType dtype = ops::common_type({*p, *x});
    if (dtype == boolean) core::fail<TypeError>("it does not take booleans. Convert with astype.");
    const Array coefficients = ops::widened(ops::cast(*p, dtype));
    const Array point = ops::widened(ops::cast(*x, dtype));
    const Shape shape = ops::broadcast_shapes(ops::axes_from(p->shape(), 1), x->shape());
    const std::int64_t count = p->shape()[0];
    if (count == 0) return ops::constant(0, {dtype, shape});
    Array y = ops::broadcast(coefficients[0], shape);
    if (count <= most_written_out) {
      for (std::int64_t k = 1; k < count; ++k) y = y * point + coefficients[k];
      return ops::cast(y, dtype);
    }
    const auto step = [&](const ops::Leaves& in) { return ops::Leaves{in[0] * point + in[1]}; };
    return ops::cast(ops::scan(step, {y}, {coefficients[Slice{1}]}, {count - 1})[0], dtype);
  });
}

}  // namespace weir
