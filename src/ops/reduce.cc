#include "weir/reduce.h"

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"

namespace weir {
namespace {

using core::Monoid;
using ops::call;
using ops::cast;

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

DType floating(DType dtype) { return is_floating(dtype) ? dtype : f64; }

DType sum_type(DType dtype) {
  return is_floating(dtype) ? dtype : accumulator_type(Monoid::sum, dtype);
}

Array along(const Array& x, int axis, Slice slice) {
  std::vector<Index> indices(core::resolve_axis(axis, x.ndim()), all);
  indices.emplace_back(slice);
  return x[indices];
}

}  // namespace

Array sum(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("sum", x,
              [&] { return cast(reduced(Monoid::sum, *x, axes, keep), sum_type(x->dtype())); });
}

Array mean(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("mean", x, [&] {
    const DType dtype = floating(x->dtype());
    std::int64_t count = 1;
    for (const std::int64_t axis : axes.resolve(x->ndim())) count *= x->shape()[axis];
    return cast(reduced(Monoid::sum, cast(*x, dtype), axes, keep) / count, dtype);
  });
}

Array max(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("max", x, [&] { return cast(reduced(Monoid::max, *x, axes, keep), x->dtype()); });
}

Array min(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("min", x, [&] { return cast(reduced(Monoid::min, *x, axes, keep), x->dtype()); });
}

Array logsumexp(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("logsumexp", x, [&] {
    const DType dtype = floating(x->dtype());
    return cast(reduced(Monoid::logsumexp, cast(*x, dtype), axes, keep), dtype);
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

Array diff(const Operand& x, int axis) {
  return call("diff", x, [&] { return along(*x, axis, {1}) - along(*x, axis, {none, -1}); });
}

Array trapezoid(const Operand& y, const Operand& x, int axis) {
  return call({"trapezoid", y.site(), {&y, &x}}, [&] {
    const auto last = [&](const Array& a) {
      return ops::moved_axis(a, core::resolve_axis(axis, a.ndim()), a.ndim() - 1);
    };
    const Array heights = last(*y);
    const Array widths = diff(x->ndim() == 1 ? *x : last(*x));
    return sum(widths * (along(heights, -1, {1}) + along(heights, -1, {none, -1})), -1) / 2;
  });
}

}  // namespace weir
