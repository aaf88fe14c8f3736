// Piecewise linear interpolation.
#include "weir/interpolate.h"

#include <cmath>

#include "ops/trace/compose.h"
#include "weir/complex.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/sorting.h"

namespace weir {
namespace {

/// The position of `point` between `low` and `high`, as a fraction. If just one end of the interval
/// is infinite, any finite point counts as lying at the finite end.
Array fraction_between(const Array& point, const Array& low, const Array& high) {
  const Array scale = where(isinf(high - low), ops::constant(0.5, {point.dtype(), {}}), 1);
  const Array fraction = (point * scale - low * scale) / (high * scale - low * scale);
  const Array is_at_high = (point == high) & ((low == high) | isinf(high));
  const Array is_unbounded = (isinf(low) ^ isinf(high)) & ~isnan(point);
  const Array end = ops::cast(isinf(low) & (point > low), point.dtype());
  return where(is_at_high, 1, where(is_unbounded, end, fraction));
}

/// Moves everything into one period, and repeats the last point before it and the first after it.
Array periodic(const Array& point, const Array& knots, const Array& heights, double period) {
  if (period == 0 || !std::isfinite(period))
    core::fail<ValueError>("the period is ", period, ", and must be finite and not 0.");
  const double length = std::fabs(period);
  const Array phases = knots % length;
  const Array order = argsort(phases);
  const auto extended = [&](const Array& vector, double shift) {
    const Array sorted = ops::look_up(vector, order);
    return concat({sorted[Slice{-1}] - shift, sorted, sorted[Slice{0, 1}] + shift});
  };
  return interp(point % length, extended(phases, length), extended(heights, 0));
}

}  // namespace

Array ops::blend(const Array& a, const Array& b, const Array& t) {
  const Array rise = b - a;
  // Towards an infinite end the slope is infinite even where the weight is 0. The square root has
  // the right value and slope there.
  const auto weighted = [](const Array& weight, const Array& end) {
    return where((weight == 0) & ~isfinite(end), copysign(sqrt(weight), end), weight * end);
  };
  return where(isfinite(rise), where(t < 0.5, a + t * rise, b - (1 - t) * rise),
               weighted(1 - t, a) + weighted(t, b));
}

Array interp(const Operand& x, const Operand& xp, const Operand& fp, const InterpOptions& options) {
  return ops::call({"interp", x.site(), {&x, &xp, &fp}}, [&] {
    if (xp->ndim() != 1 || xp->shape() != fp->shape() || xp->size() == 0) {
      core::fail<ShapeError>("xp and fp are ", ops::type_of(*xp), " and ", ops::type_of(*fp),
                             ", and should be vectors of one length that are not empty.");
    }
    if (is_complex(fp->dtype())) {
      const auto of = [&](Array (*part)(const Operand&)) {
        InterpOptions own = options;
        for (Array* end : {&own.left, &own.right}) *end = end->has_value() ? part(*end) : *end;
        return interp(*x, *xp, part(*fp), own);
      };
      return make_complex(of(real), of(imag));
    }
    const DType dtype = ops::floating(ops::common_type({*x, *xp, *fp}));
    const auto wide = [&](const Array& a) { return ops::strong(a, core::compute_type(dtype)); };
    const Array point = wide(*x);
    const Array knots = wide(*xp);
    const Array heights = wide(*fp);
    if (options.period) return ops::cast(periodic(point, knots, heights, *options.period), dtype);
    const Array before = searchsorted(knots[Slice{1, -1}], point, Side::right);
    const Array after = xp->size() > 1 ? before + 1 : before;
    const Array t =
        fraction_between(point, ops::look_up(knots, before), ops::look_up(knots, after));
    const Array inside = ops::blend(ops::look_up(heights, before), ops::look_up(heights, after), t);
    const Array left = options.left.has_value() ? wide(options.left) : heights[0];
    const Array right = options.right.has_value() ? wide(options.right) : heights[-1];
    return ops::cast(where(point < knots[0], left, where(point > knots[-1], right, inside)), dtype);
  });
}

}  // namespace weir
