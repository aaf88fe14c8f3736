// Reductions that leave out NaNs. Each replaces the NaNs with `where` before it does arithmetic
// that is not linear, so that they cannot reach a derivative.
#include "weir/nan_reductions.h"

#include <bit>
#include <cmath>
#include <limits>

#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Array nans_as(const Array& x, double replacement) {
  return is_inexact(x.dtype()) ? where(isnan(x), ops::constant(replacement, {x.dtype(), {}}), x)
                               : x;
}

Array numbers_in(const Array& x, const Axes& axes, KeepDims keep) {
  return sum(~isnan(x), axes, keep);
}

/// A power of two that is at least the number of terms. Scaling by it is exact, and keeps a sum
/// from overflowing where the mean does not.
double bound_on_terms(const Array& x, const Axes& axes) {
  return static_cast<double>(std::bit_ceil<std::uint64_t>(ops::reduced_count(x.shape(), axes)));
}

Array mean_of_numbers(const Array& x, const Axes& axes, KeepDims keep) {
  const double scale = 1 / bound_on_terms(x, axes);
  return sum(nans_as(ops::in_double_precision(x), 0) * scale, axes, keep) /
         (numbers_in(x, axes, keep) * scale);
}

/// The differences from the mean in f64, which are 0 for a NaN, and the divisor of their squares.
struct NumberDeviations {
  NumberDeviations(const Array& x, const Axes& axes, const VarianceOptions& options)
      : values(
            where(isnan(x), 0, ops::in_double_precision(x) - mean_of_numbers(x, axes, keepdims))) {
    const Array freedom = numbers_in(x, axes, KeepDims{options.keepdims}) - options.ddof;
    divisor = where(freedom > 0, freedom, not_a_number);
  }

  Array values;
  Array divisor;
};

/// `loser` is the infinity that no number loses to.
Array extreme_number(decltype(&max) extreme, double loser, const Array& x, const Axes& axes,
                     KeepDims keep) {
  Array found = extreme(nans_as(x, loser), axes, keep);
  if (!is_floating(x.dtype())) return found;
  return where(numbers_in(x, axes, keep) > 0, found, not_a_number);
}

Array position_of_number(decltype(&max) extreme, double loser, const Array& x,
                         std::optional<int> axis, KeepDims keep) {
  const Axes axes = axis ? Axes(*axis) : Axes();
  const Array hits = x == extreme(nans_as(x, loser), axes, keepdims);
  const Array places = axis ? ops::positions_along(x.shape(), *axis) : ops::positions(x.shape());
  const Array first = min(where(hits, places, x.size()), axes, keep);
  return where(first < x.size(), first, -1);
}

}  // namespace

Array nansum(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("nansum", x, [&] { return sum(nans_as(*x, 0), axes, keep); });
}

Array nanprod(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("nanprod", x, [&] { return prod(nans_as(*x, 1), axes, keep); });
}

Array nancumsum(const Operand& x, std::optional<AxisIndex> axis) {
  return ops::call("nancumsum", x, [&] { return cumsum(nans_as(*x, 0), axis); });
}

Array nancumprod(const Operand& x, std::optional<AxisIndex> axis) {
  return ops::call("nancumprod", x, [&] { return cumprod(nans_as(*x, 1), axis); });
}

Array nanmean(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("nanmean", x, [&] {
    return ops::cast(mean_of_numbers(*x, axes, keep), ops::floating(x->dtype()));
  });
}

Array nanmax(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("nanmax", x,
                   [&] { return extreme_number(max, -ops::infinity, *x, axes, keep); });
}

Array nanmin(const Operand& x, const Axes& axes, KeepDims keep) {
  return ops::call("nanmin", x, [&] { return extreme_number(min, ops::infinity, *x, axes, keep); });
}

Array nanargmax(const Operand& x, std::optional<AxisIndex> axis, KeepDims keep) {
  return ops::call("nanargmax", x,
                   [&] { return position_of_number(max, -ops::infinity, *x, axis, keep); });
}

Array nanargmin(const Operand& x, std::optional<AxisIndex> axis, KeepDims keep) {
  return ops::call("nanargmin", x,
                   [&] { return position_of_number(min, ops::infinity, *x, axis, keep); });
}

Array nanvar(const Operand& x, const Axes& axes, KeepDims keep) {
  return nanvar(x, axes, VarianceOptions{.keepdims = keep == keepdims});
}

Array nanvar(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  return ops::call("nanvar", x, [&] {
    const NumberDeviations deviations(*x, axes, options);
    const double scale = std::ldexp(1.0, -std::ilogb(bound_on_terms(*x, axes)) / 2 - 1);
    const Array total =
        sum(ops::squared_magnitude(deviations.values * scale), axes, KeepDims{options.keepdims});
    return ops::cast(total / (deviations.divisor * (scale * scale)),
                     ops::magnitude_type(x->dtype()));
  });
}

Array nanstd(const Operand& x, const Axes& axes, KeepDims keep) {
  return nanstd(x, axes, VarianceOptions{.keepdims = keep == keepdims});
}

Array nanstd(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  return ops::call("nanstd", x, [&] {
    const NumberDeviations deviations(*x, axes, options);
    const double terms = bound_on_terms(*x, axes);
    const Array root =
        ops::root_of_squares(deviations.values, axes, KeepDims{options.keepdims}, terms, f64);
    return ops::cast(root * sqrt(terms / deviations.divisor), ops::magnitude_type(x->dtype()));
  });
}

}  // namespace weir
