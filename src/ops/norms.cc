#include "weir/norms.h"

#include <cmath>
#include <limits>

#include "ops/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using ops::infinity;

Array power_norm(const Array& x, const Axes& axes, double ord, KeepDims keep) {
  if (std::isnan(ord)) core::fail<ValueError>("ord is NaN.");
  if (ord == 2) return sqrt(sum(square(x), axes, keep));
  if (ord == 0) return ops::cast(sum(x != 0, axes, keep), f64);
  // The greatest of no magnitudes is 0, like their sum.
  if (ord == 1 || (ord == infinity && x.size() == 0)) return sum(abs(x), axes, keep);
  if (std::isinf(ord)) return (ord > 0 ? max : min)(abs(x), axes, keep);
  return pow(sum(pow(abs(x), ord), axes, keep), 1 / ord);
}

}  // namespace

Array vector_norm(const Operand& x, const Axes& axes, const VectorNormOptions& options) {
  return ops::call("vector_norm", x, [&] {
    const Array wide = ops::strong(*x, f64);
    return ops::cast(power_norm(wide, axes, options.ord, KeepDims{options.keepdims}),
                     ops::floating(x->dtype()));
  });
}

Array matrix_norm(const Operand& x, MatrixNorm kind, KeepDims keep) {
  return ops::call("matrix_norm", x, [&] {
    ops::check_matrices(*x);
    if (kind == MatrixNorm::frobenius) return norm(*x, {-2, -1}, keep);
    const bool rows = kind == MatrixNorm::max_row_sum || kind == MatrixNorm::min_row_sum;
    const bool greatest = kind == MatrixNorm::max_row_sum || kind == MatrixNorm::max_column_sum;
    const Array sums = power_norm(ops::cast(*x, f64), rows ? -1 : -2, 1, keepdims);
    return ops::cast(power_norm(sums, {-2, -1}, greatest ? infinity : -infinity, keep),
                     ops::floating(x->dtype()));
  });
}

Array norm(const Operand& x, const Axes& axes, KeepDims keep) {
  const core::CallerScope scope("norm", x.site());
  return vector_norm(x, axes, {.keepdims = keep == keepdims});
}

}  // namespace weir
