// Products, variances and cumulative reductions.
#include "weir/statistics.h"

#include <algorithm>
#include <cmath>

#include "ops/complex/parts.h"
#include "ops/control/associative_scan.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using ops::along;
using ops::call;
using ops::cast;

constexpr std::int64_t longest_row = 1024;

Array widened(const Array& x) {
  return ops::strong(x, accumulator_type(core::Monoid::sum, x.dtype()));
}

/// The products of neighbours 2i and 2i + 1.
Array pair_products(const Array& x, int axis) {
  return along(x, axis, {0, -1, 2}) * along(x, axis, {1, none, 2});
}

/// The row length into which a long axis is folded. A divisor of `size` is preferred, since it
/// leaves no remainder to slice off.
std::int64_t row_length(std::int64_t size) {
  for (std::int64_t length = longest_row; length >= 32; --length) {
    if (size % length == 0) return length;
  }
  return longest_row;
}

/// The product along the last axis, which is not empty, as a tree of multiplications. A long axis
/// is first folded into rows, since the scheduler can tile over rows but not over a strided slice.
Array last_axis_product(const Array& x) {
  const std::int64_t size = x.shape()[-1];
  if (size == 1) return x[{ellipsis, 0}];
  const std::int64_t group = size >= 4 * longest_row ? row_length(size) : 2;
  const std::int64_t rest = size % group;
  Shape rows = x.shape();
  rows[-1] = size / group;
  rows.push_back(group);
  const Array groups = group == 2
                           ? pair_products(x, -1)
                           : last_axis_product(ops::reshaped(along(x, -1, {0, size - rest}), rows));
  const Array head = last_axis_product(groups);
  return rest == 0 ? head : head * last_axis_product(along(x, -1, {size - rest}));
}

Array centred(const Array& x, const Axes& axes) { return x - mean(x, axes, keepdims); }

/// The differences from the mean in double precision, and what the sum of their squares is divided
/// by.
/// The differences from the mean in f64, and what the sum of their squares is divided by.
struct Deviations {
  Deviations(const Array& x, const Axes& axes, const VarianceOptions& options)
      : values(centred(ops::in_double_precision(x), axes)),
        divisor(std::max(static_cast<double>(ops::reduced_count(x.shape(), axes)) - options.ddof,
                         0.0)) {}

  Array values;
  double divisor;
};

Array cumulative(const char* name, decltype(&cumsum) totals_of, double initial, const Operand& x,
                 std::optional<int> axis, const CumulativeOptions& options) {
  return call(name, x, [&] {
    if (!axis && x->ndim() > 1)
      core::fail<ValueError>("an axis must be given for ", ops::type_of(*x), ".");
    Array totals = totals_of(*x, axis);
    if (!options.include_initial) return totals;
    core::Type first = ops::type_of(totals);
    first.shape[axis.value_or(0)] = 1;
    return concatenate({ops::constant(initial, first), totals}, axis.value_or(0));
  });
}

}  // namespace

Array prod(const Operand& x, const Axes& axes, KeepDims keep) {
  return call("prod", x, [&] {
    const Shape listed = axes.resolve(x->ndim());
    Array result = widened(*x);
    Shape kept = x->shape();
    for (int axis = x->ndim() - 1; axis >= 0; --axis) {
      if (std::count(listed.begin(), listed.end(), axis) == 0) continue;
      Shape shape = result.shape();
      shape.erase(axis);
      result = std::exchange(kept[axis], 1) == 0
                   ? ops::constant(1, {result.dtype(), shape})
                   : last_axis_product(ops::moved_axis(result, axis, result.ndim() - 1));
    }
    return cast(keep == keepdims ? ops::reshaped(result, kept) : result, ops::sum_type(x->dtype()));
  });
}

Array var(const Operand& x, const Axes& axes, KeepDims keep) {
  return var(x, axes, VarianceOptions{.keepdims = keep == keepdims});
}

Array var(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  return call("var", x, [&] {
    const Deviations deviations(*x, axes, options);
    // Scaling by a power of two is exact, and keeps the sum from overflowing where the mean does
    // not.
    const double scale = std::ldexp(1.0, -std::ilogb(deviations.divisor + 1) / 2 - 1);
    const Array total =
        sum(ops::squared_magnitude(deviations.values * scale), axes, KeepDims{options.keepdims});
    return cast(total / (deviations.divisor * scale * scale), ops::magnitude_type(x->dtype()));
  });
}

Array stddev(const Operand& x, const Axes& axes, KeepDims keep) {
  return stddev(x, axes, VarianceOptions{.keepdims = keep == keepdims});
}

Array stddev(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  return call("stddev", x, [&] {
    const Deviations deviations(*x, axes, options);
    return ops::root_of_squares(deviations.values, axes, KeepDims{options.keepdims},
                                deviations.divisor, ops::magnitude_type(x->dtype()));
  });
}

Array cumprod(const Operand& x, std::optional<AxisIndex> axis) {
  return call("cumprod", x, [&] {
    const ops::Lanes lanes = ops::lanes_of(widened(*x), axis);
    const auto times = [](const ops::Leaves& a, const ops::Leaves& b) {
      return ops::Leaves{a[0] * b[0]};
    };
    return cast(ops::running_totals(times, {lanes.array}, lanes.axis)[0],
                ops::sum_type(x->dtype()));
  });
}

Array cumulative_sum(const Operand& x, std::optional<AxisIndex> axis,
                     const CumulativeOptions& options) {
  return cumulative("cumulative_sum", cumsum, 0, x, axis, options);
}

Array cumulative_prod(const Operand& x, std::optional<AxisIndex> axis,
                      const CumulativeOptions& options) {
  return cumulative("cumulative_prod", cumprod, 1, x, axis, options);
}

}  // namespace weir
