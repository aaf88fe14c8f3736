// The basic reductions, and softmax, cumsum, diff and trapezoid.
#include "weir/reduce.h"

#include <bit>
#include <limits>

#include "core/base/caller.h"
#include "ops/complex/parts.h"
#include "ops/reductions/softmax.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using core::Monoid;
using ops::along;
using ops::call;
using ops::cast;
using ops::floating;
using ops::sum_type;

using ops::infinity;

/// The result has the accumulator type, so that the caller rounds it once.
Array reduced(Monoid monoid, const Array& x, const Axes& axes, KeepDims keep) {
  for (const std::int64_t axis : axes.resolve(x.ndim())) {
    if (x.shape()[axis] == 0 && is_exact(monoid)) {
      core::fail<ShapeError>("axis ", axis, " of ", ops::type_of(x), " has no elements.");
    }
  }
  const Array result = ops::reduce(monoid, x, ops::axis_bits(axes, x.ndim()));
  return ops::with_kept_axes(result, x.shape(), axes, keep);
}

/// A reduction whose graph depends only on the axes and the operand's type, so its trace is cached.
template <class Build>
Array reduction(const char* name, const Operand& x, const Axes& axes, KeepDims keep,
                const Build& build) {
  const core::CallerScope scope(name, x.site());
  if (ops::is_weak(*x)) return call(name, x, build);
  std::uint64_t variant = keep == keepdims ? 1 : 0;
  for (const std::int64_t axis : axes.resolve(x->ndim())) variant |= 2U << axis;
  return ops::call_by_types(name, {&x}, build, variant);
}

/// x as floats, with `otherwise` where there is a mask and it is false.
Array masked(const Array& x, const Array& mask, double otherwise) {
  const Array floats = cast(x, floating(x.dtype()));
  return mask.has_value() ? where(ops::mask_for(mask, x.shape()), floats, otherwise) : floats;
}

/// softmax or its logarithm, with `otherwise` where there is a mask and it is false.
Array normalised(decltype(&ops::softmax_over) normalise, const Array& x, const Axes& axes,
                 const Array& mask, double otherwise) {
  if (is_complex(x.dtype())) ops::refuse_complex(x.dtype());
  const std::uint32_t bits = ops::axis_bits(axes, x.ndim());
  const Array wide = ops::widened(masked(x, mask, -infinity));
  const Array result = x.size() == 0 ? wide : normalise(wide, bits);
  return cast(masked(result, mask, otherwise), floating(x.dtype()));
}

/// The array that diff() prepends or appends to x. A scalar is broadcast to one slice.
Array end_piece(const Array& piece, Shape shape, int axis) {
  shape[axis] = 1;
  if (piece.ndim() > 0) return piece;
  return ops::broadcast(piece, shape);
}

}  // namespace

Array sum(const Operand& x, const Axes& axes, KeepDims keep) {
  return reduction("sum", x, axes, keep, [&] {
    return cast(reduced(Monoid::sum, *x, axes, keep), sum_type(x->dtype()));
  });
}

Array mean(const Operand& x, const Axes& axes, KeepDims keep) {
  return reduction("mean", x, axes, keep, [&] {
    if (is_complex(x->dtype()))
      return ops::on_each_part(*x, [&](const Array& part) { return mean(part, axes, keep); });
    const DType dtype = floating(x->dtype());
    const std::int64_t count = ops::reduced_count(x->shape(), axes);
    // Scaling by a power of two is exact, and keeps the sum of huge values from overflowing.
    const double scale =
        x->dtype() == f64 ? 1.0 / static_cast<double>(std::bit_ceil<std::uint64_t>(count)) : 1;
    const Array terms = cast(*x, dtype) * ops::constant(scale, {dtype, {}});
    return cast(reduced(Monoid::sum, terms, axes, keep) / (static_cast<double>(count) * scale),
                dtype);
  });
}

Array max(const Operand& x, const Axes& axes, KeepDims keep) {
  return reduction("max", x, axes, keep,
                   [&] { return cast(reduced(Monoid::max, *x, axes, keep), x->dtype()); });
}

Array min(const Operand& x, const Axes& axes, KeepDims keep) {
  return reduction("min", x, axes, keep,
                   [&] { return cast(reduced(Monoid::min, *x, axes, keep), x->dtype()); });
}

Array logsumexp(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("logsumexp", x, [&] {
    const DType dtype = floating(x->dtype());
    return cast(reduced(Monoid::logsumexp, cast(*x, dtype), axes, keep), dtype);
  });
}

Array logsumexp(const Operand& x, const Axes& axes, const LogsumexpOptions& options) {
  return call("logsumexp", x, [&] {
    return logsumexp(masked(*x, options.where, -infinity), axes, KeepDims{options.keepdims});
  });
}

Array softmax(const Operand& x, const Axes& axes, const SoftmaxOptions& options) {
  return call("softmax", x,
              [&] { return normalised(ops::softmax_over, *x, axes, options.where, 0); });
}

Array log_softmax(const Operand& x, const Axes& axes, const SoftmaxOptions& options) {
  return call("log_softmax", x, [&] {
    return normalised(ops::log_softmax_over, *x, axes, options.where, -infinity);
  });
}

Array any(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("any", x, [&] { return sum(cast(*x, boolean), axes, keep) > 0; });
}

Array All::operator()(const Operand& x, const Axes& axes, KeepDims keep) const {
  return call("all", x, [&] { return ~any(logical_not(*x), axes, keep); });
}

Array cumsum(const Operand& x, std::optional<AxisIndex> axis) {
  return call("cumsum", x, [&] {
    const Array terms = cast(axis ? *x : ops::reshaped(*x, {x->size()}), sum_type(x->dtype()));
    return ops::emit(core::Cumsum{core::resolve_axis(axis.value_or(0), terms.ndim()), false},
                     {terms}, ops::type_of(terms));
  });
}

Array diff(const Operand& x, AxisIndex axis) { return diff(x, DiffOptions{.axis = axis}); }

Array diff(const Operand& x, const DiffOptions& options) {
  return call("diff", x, [&] {
    if (options.n < 0) core::fail<ValueError>("n is ", options.n, ", and cannot be negative.");
    const int axis = core::resolve_axis(options.axis, x->ndim());
    if (options.n == 0) return *x;
    std::vector<Array> parts;
    for (const Array& part : {options.prepend, *x, options.append}) {
      if (part.has_value()) parts.push_back(part);
    }
    const DType dtype = ops::common_type(parts);
    for (Array& part : parts) part = end_piece(cast(part, dtype), x->shape(), axis);
    Array result = parts.size() > 1 ? concatenate(parts, axis) : *x;
    for (int i = 0; i < options.n && result.shape()[axis] > 0; ++i) {
      const Array after = along(result, axis, {1});
      const Array before = along(result, axis, {none, -1});
      result = dtype == boolean ? after ^ before : after - before;
    }
    return result;
  });
}

Array trapezoid(const Operand& y, const Operand& x, AxisIndex axis) {
  return call({"trapezoid", y.site(), {&y, &x}}, [&] {
    const DType dtype = floating(ops::common_type({*y, *x}));
    const auto last = [&](const Array& a) {
      return ops::moved_axis(a, core::resolve_axis(axis, a.ndim()), a.ndim() - 1);
    };
    const Array heights = last(ops::widened(cast(*y, dtype)));
    const Array points = ops::widened(cast(x->ndim() <= 1 ? *x : last(*x), dtype));
    if (x->ndim() > 0 && points.shape()[-1] != heights.shape()[-1]) {
      core::fail<ShapeError>("there are ", points.shape()[-1], " points for ", heights.shape()[-1],
                             " values.");
    }
    const Array widths = x->ndim() == 0 ? points : diff(points);
    const Array middles = along(heights, -1, {1}) / 2 + along(heights, -1, {none, -1}) / 2;
    return cast(sum(widths * middles, -1), dtype);
  });
}

}  // namespace weir
