// Ranges, weighted means, covariances and correlations.
#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "weir/complex.h"
#include "weir/control.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/statistics.h"

namespace weir {
namespace {

/// The weights of average(), broadcast to x.
Array weights_like(const Array& x, const Array& weights, const Axes& axes) {
  if (weights.shape() == x.shape()) return weights;
  core::Access access;
  Shape sizes;
  for (const std::int64_t axis : axes.resolve(x.ndim())) {
    access.push_back(core::Coordinate::along(static_cast<int>(axis)));
    sizes.push_back(x.shape()[axis]);
  }
  if (weights.shape() != sizes) {
    core::fail<ShapeError>("the weights are ", ops::type_of(weights), ". They need the shape of ",
                           ops::type_of(x), ", or the sizes of the axes that you list.");
  }
  return ops::view(weights, access, x.shape());
}

/// A matrix in double precision with a row for each variable and a column for each observation.
Array variables_of(const ops::Leaves& arrays, bool rowvar) {
  ops::Leaves rows;
  for (const Array& x : arrays) {
    if (x.ndim() != 1 && x.ndim() != 2)
      core::fail<ShapeError>("the data must be a vector or a matrix, not ", ops::type_of(x), ".");
    const Array wide = ops::in_double_precision(x);
    rows.push_back(x.ndim() == 1 ? wide[newaxis] : rowvar ? wide : transpose(wide));
    if (rows.back().shape()[1] != rows[0].shape()[1]) {
      core::fail<ShapeError>("x has ", rows[0].shape()[1], " observations, and y has ",
                             rows.back().shape()[1], ".");
    }
  }
  return rows.size() == 1 ? rows[0] : concatenate(rows);
}

Array observation_weights(const Array& given, std::int64_t count, const char* option) {
  if (!given.has_value()) return ops::constant(1, {f64, {count}});
  if (given.shape() != Shape{count}) {
    core::fail<ShapeError>(option, " is ", ops::type_of(given), ", for ", count, " observations.");
  }
  Array weights = ops::strong(given, f64);
  check(~(weights < 0), core::cat(option, " must not be negative."));
  return weights;
}

Array covariances(const ops::Leaves& arrays, const CovarianceOptions& options) {
  const Array x = variables_of(arrays, options.rowvar);
  const std::int64_t count = x.shape()[1];
  const Array importance = observation_weights(options.aweights, count, ".aweights");
  const Array weights = importance * observation_weights(options.fweights, count, ".fweights");
  const Array total = sum(weights);
  const Array deviations = x - sum(x * weights, 1, keepdims) / total;
  const double ddof = options.ddof.value_or(options.bias ? 0 : 1);
  const Array divisor = maximum(total - ddof * sum(weights * importance) / total, 0);
  return matmul(deviations * weights, ops::adjoint(deviations)) / divisor;
}

/// Rounding may take a correlation just beyond 1. The correction leaves its derivatives alone.
Array correlations(const ops::Leaves& arrays, const CorrelationOptions& options) {
  const Array c = covariances(arrays, {.rowvar = options.rowvar});
  const Array spread = sqrt(real(diagonal(c)));
  const Array r = c / spread[{all, newaxis}] / spread;
  const auto clipped = [](const Array& x) { return x + stop_gradient(clip(x, -1, 1) - x); };
  return is_complex(r.dtype()) ? ops::on_each_part(r, clipped) : clipped(r);
}

Array rounded_for(const ops::Leaves& arrays, const Array& matrix) {
  return ops::cast(squeeze(matrix), ops::floating(ops::common_type(arrays)));
}

}  // namespace

Array ptp(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("ptp", x, [&] { return max(*x, axes, keep) - min(*x, axes, keep); });
}

Array average(const Operand& x, const Axes& axes, const AverageOptions& options) {
  return ops::call("average", x, [&] {
    const KeepDims keep{options.keepdims};
    if (!options.weights.has_value()) return mean(*x, axes, keep);
    const Array weights = weights_like(*x, ops::strong(options.weights, f64), axes);
    return ops::cast(sum(ops::strong(*x, f64) * weights, axes, keep) / sum(weights, axes, keep),
                     ops::floating(ops::common_type({*x, options.weights})));
  });
}

Array cov(const Operand& x, const CovarianceOptions& options) {
  return ops::call("cov", x, [&] { return rounded_for({*x}, covariances({*x}, options)); });
}

Array cov(const Operand& x, const Operand& y, const CovarianceOptions& options) {
  return ops::call("cov", x, y, [&] {
    return rounded_for({*x, *y}, covariances({*x, *y}, options));
  });
}

Array corrcoef(const Operand& x, const CorrelationOptions& options) {
  return ops::call("corrcoef", x, [&] { return rounded_for({*x}, correlations({*x}, options)); });
}

Array corrcoef(const Operand& x, const Operand& y, const CorrelationOptions& options) {
  return ops::call("corrcoef", x, y, [&] {
    return rounded_for({*x, *y}, correlations({*x, *y}, options));
  });
}

}  // namespace weir
