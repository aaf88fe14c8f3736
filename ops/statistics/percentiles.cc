// Percentiles, and quantiles that leave out NaNs.
#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/nan_reductions.h"
#include "weir/sorting.h"

namespace weir {
namespace {

Array as_fraction(const Array& percent) {
  const Array wide = ops::strong(percent, f64);
  check((wide >= 0) & (wide <= 100), "a percentile is from 0 to 100");
  return wide / 100;
}

}  // namespace

/// Sorting puts the NaNs last, so each lane interpolates among its first elements.
Array nanquantile(const Operand& x, const Operand& q, std::optional<AxisIndex> axis) {
  return ops::call("nanquantile", x, q, [&] {
    const DType dtype = ops::floating(x->dtype());
    const ops::Lanes lanes = ops::lanes_of(ops::strong(*x, dtype), axis);
    if (lanes.size() == 0) core::fail<ShapeError>("the axis must have one element or more.");
    const Array fraction = ops::strong(*q, f64);
    check((fraction >= 0) & (fraction <= 1), "a quantile is from 0 to 1");
    const Array columns = ops::moved_axis(lanes.array, lanes.axis, 0);
    const Array sorted = sort(where(isnan(columns), stop_gradient(columns), columns), 0);
    const Array last = maximum(sum(~isnan(columns), 0) - 1, 0);
    const Array position = ops::with_trailing_axes(fraction, q->ndim() + last.ndim()) * last;
    const Array cell = clip(ops::cast(position, i64), 0, maximum(last - 1, 0));
    core::Access access{{.index = 0}};
    for (int k = 0; k < last.ndim(); ++k) access.push_back(core::Coordinate::along(q->ndim() + k));
    const auto element = [&](const Array& index) {
      return ops::cast(ops::gather(sorted, access, {index}, index.shape()), f64);
    };
    return ops::cast(ops::blend(element(cell), element(minimum(cell + 1, last)), position - cell),
                     dtype);
  });
}

Array nanmedian(const Operand& x, std::optional<AxisIndex> axis) {
  return ops::call("nanmedian", x, [&] { return nanquantile(*x, 0.5, axis); });
}

Array nanpercentile(const Operand& x, const Operand& q, std::optional<AxisIndex> axis) {
  return ops::call("nanpercentile", x, q, [&] { return nanquantile(*x, as_fraction(*q), axis); });
}

Array percentile(const Operand& x, const Operand& q, std::optional<AxisIndex> axis) {
  return ops::call("percentile", x, q, [&] { return quantile(*x, as_fraction(*q), axis); });
}

}  // namespace weir
