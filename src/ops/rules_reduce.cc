// Rules for the primitives that combine elements: reductions, cumulative sums and products.
#include <limits>

#include "ops/rules.h"
#include "ops/transforms.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Fn;
using core::Monoid;

/// The mean of dx with weights exp(x - y), and no weight anywhere if all are -inf. The weights
/// would add up to 1 but for the rounding of y, which loses all of log(n) where x is huge, as in a
/// mask.
Array logsumexp_tangent(const Array& x, const Array& dx, const Array& y, std::uint32_t axes) {
  const DType dtype = core::compute_type(x.dtype());
  const Array finite = where(y == -std::numeric_limits<double>::infinity(), 0, y);
  const Array shift = stop_gradient(cast(finite, dtype));
  const Array weights = exp(cast(x, dtype) - unreduce(shift, axes, x.shape()));
  return map(Fn::over, {reduce(Monoid::sum, map(Fn::times, {dx, weights}), axes),
                        reduce(Monoid::sum, weights, axes)});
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
  const auto tangent = op.monoid == Monoid::logsumexp ? logsumexp_tangent : extreme_tangent;
  return tangent(in.primals[0], in.tangents[0], in.result, op.axes);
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
