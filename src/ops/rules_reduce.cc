// Rules for the primitives that combine elements: reductions, cumulative sums and products.
#include <algorithm>

#include "ops/rules.h"
#include "ops/transforms.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Fn;
using core::Monoid;

/// The mean of dx with weights exp(x - shift), and no weight anywhere if all are -inf.
///
/// In a row that fits a chunk the shift is the maximum, and y is taken from the same weights, so
/// that each is computed once. A longer row would then need a further pass before y is known, so
/// there the shift is y. Its weights are still divided by their sum: the rounding of y loses all of
/// log(n) where x is huge, as in a mask.
Array logsumexp_tangent(const Array& x, const Array& dx, Array& y, std::uint32_t axes) {
  constexpr std::int64_t longest_short_row = 1 << 15;
  const bool is_short = x.size() / std::max<std::int64_t>(y.size(), 1) <= longest_short_row;
  const Array wide = cast(x, core::compute_type(x.dtype()));
  const Array bound = is_short ? reduce(Monoid::max, stop_gradient(wide), axes)
                               : cast(stop_gradient(y), wide.dtype());
  const Array shift = where(bound == -infinity, 0, bound);
  const Array weights = exp(wide - unreduce(shift, axes, x.shape()));
  const Array total = reduce(Monoid::sum, weights, axes);
  if (is_short) y = where(bound == infinity, infinity, cast(shift, y.dtype()) + log(total));
  return map(Fn::over, {reduce(Monoid::sum, map(Fn::times, {dx, weights}), axes), total});
}

/// The mean of dx over the elements that equal the extreme y.
Array extreme_tangent(const Array& x, const Array& dx, const Array& y, std::uint32_t axes) {
  const Array ties = x == unreduce(y, axes, x.shape());
  const Array count = cast(reduce(Monoid::sum, ties, axes), f64);
  return cast(map(Fn::over, {reduce(Monoid::sum, where(ties, dx, 0), axes), count}), y.dtype());
}

}  // namespace

Array rule(const core::Reduce& op, const Forward& in) {
  if (op.monoid == Monoid::sum) return emit(op, in.tangents, in.node.type);
  if (op.monoid == Monoid::logsumexp)
    return logsumexp_tangent(in.primals[0], in.tangents[0], in.result, op.axes);
  return extreme_tangent(in.primals[0], in.tangents[0], in.result, op.axes);
}

void rule(const core::Reduce& op, const Backward& in) {
  if (op.monoid != Monoid::sum) not_linear();
  in.add(0, unreduce(cast(in.cotangent, in.type(0).dtype), op.axes, in.type(0).shape));
}

Array rule(const core::Reduce& op, const Batch& in) {
  return in.lifted(core::Reduce{op.monoid, op.axes << 1});
}

Array rule(const core::Cumsum& op, const Forward& in) {
  return emit(op, in.tangents, in.node.type);
}

void rule(const core::Cumsum& op, const Backward& in) {
  in.add(0, emit(core::Cumsum{op.axis, !op.reverse}, {in.cotangent}, in.node.type));
}

Array rule(const core::Cumsum& op, const Batch& in) {
  return in.lifted(core::Cumsum{op.axis + 1, op.reverse});
}

Array rule(const core::Matmul& /*op*/, const Forward& in) {
  const Array& da = in.tangents[0];
  const Array& db = in.tangents[1];
  const Array first = da.has_value() ? product(da, in.primals[1]) : Array();
  return Backward::plus(first, db.has_value() ? product(in.primals[0], db) : Array());
}

void rule(const core::Matmul& /*op*/, const Backward& in) {
  if (in.is_linear(0) && in.is_linear(1)) not_linear();
  if (in.is_linear(0)) {
    in.add(0, product(in.cotangent, swapped(in.known[1])));
  } else {
    in.add(1, product(swapped(in.known[0]), in.cotangent));
  }
}

Array rule(const core::Matmul& /*op*/, const Batch& in) {
  return product(in.operands[0], in.operands[1]);
}

}  // namespace weir::ops
