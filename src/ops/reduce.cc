#include "weir/reduce.h"

#include <limits>

#include "core/caller.h"
#include "ops/compose.h"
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
  std::uint32_t bits = 0;
  Shape kept = x.shape();
  for (const std::int64_t axis : axes.resolve(x.ndim())) {
    if (kept[axis] == 0 && is_exact(monoid)) {
      core::fail<ShapeError>("axis ", axis, " of ", ops::type_of(x), " has no elements.");
    }
    bits |= 1U << axis;
    kept[axis] = 1;
  }
  const Array result = ops::reduce(monoid, x, bits);
  return keep == keepdims ? ops::reshaped(result, kept) : result;
}

/// A plain reduction, whose graph follows from the axes and the operand's type.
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

/// x less its maximum, in the type that it is computed in.
Array below_maximum(const Array& x, const Axes& axes, const Array& mask) {
  const Array wide = cast(masked(x, mask, -infinity), core::compute_type(floating(x.dtype())));
  return x.size() == 0 ? wide : wide - stop_gradient(max(wide, axes, keepdims));
}

/// What diff() joins to one end of x.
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
    const DType dtype = floating(x->dtype());
    const std::int64_t count = ops::reduced_count(x->shape(), axes);
    return cast(reduced(Monoid::sum, cast(*x, dtype), axes, keep) / count, dtype);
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
  return call("softmax", x, [&] {
    const Array weights = exp(below_maximum(*x, axes, options.where));
    const Array shares = weights / sum(weights, axes, keepdims);
    return cast(masked(shares, options.where, 0), floating(x->dtype()));
  });
}

Array log_softmax(const Operand& x, const Axes& axes, const SoftmaxOptions& options) {
  return call("log_softmax", x, [&] {
    const Array shifted = below_maximum(*x, axes, options.where);
    const Array logs = shifted - log(sum(exp(shifted), axes, keepdims));
    return cast(masked(logs, options.where, -infinity), floating(x->dtype()));
  });
}

Array any(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("any", x, [&] { return sum(cast(*x, boolean), axes, keep) > 0; });
}

Array All::operator()(const Operand& x, const Axes& axes, KeepDims keep) const {
  return call("all", x, [&] { return ~any(logical_not(*x), axes, keep); });
}

Array cumsum(const Operand& x, std::optional<int> axis) {
  return call("cumsum", x, [&] {
    const Array terms = cast(axis ? *x : ops::reshaped(*x, {x->size()}), sum_type(x->dtype()));
    return ops::emit(core::Cumsum{core::resolve_axis(axis.value_or(0), terms.ndim()), false},
                     {terms}, ops::type_of(terms));
  });
}

Array diff(const Operand& x, int axis) { return diff(x, DiffOptions{.axis = axis}); }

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

Array trapezoid(const Operand& y, const Operand& x, int axis) {
  return call({"trapezoid", y.site(), {&y, &x}}, [&] {
    const DType dtype = floating(ops::common_type({*y, *x}));
    const auto last = [&](const Array& a) {
      return ops::moved_axis(a, core::resolve_axis(axis, a.ndim()), a.ndim() - 1);
    };
    const Array heights = last(cast(*y, dtype));
    const Array points = cast(x->ndim() <= 1 ? *x : last(*x), dtype);
    if (x->ndim() > 0 && points.shape()[-1] != heights.shape()[-1]) {
      core::fail<ShapeError>("there are ", points.shape()[-1], " points for ", heights.shape()[-1],
                             " values.");
    }
    const Array widths = x->ndim() == 0 ? points : diff(points);
    return sum(widths * (along(heights, -1, {1}) + along(heights, -1, {none, -1})), -1) / 2;
  });
}

}  // namespace weir
