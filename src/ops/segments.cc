#include "weir/segments.h"

#include <algorithm>

#include "ops/compose.h"
#include "ops/selection.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

/// The shape of one result for each segment.
Shape segments_shape(const Array& x, const Array& ids, std::int64_t count) {
  ops::check_indices(ids);
  Shape shape = x.shape();
  if (ids.ndim() > x.ndim() || !std::equal(ids.shape().begin(), ids.shape().end(), shape.begin())) {
    core::fail<ShapeError>("the ids are ", ops::type_of(ids), ", which is not how ",
                           ops::type_of(x), " starts.");
  }
  for (int axis = 0; axis < ids.ndim(); ++axis) shape.erase(0);
  shape.insert(0, count);
  return shape;
}

Array segment_extreme(const char* name, core::Monoid monoid, const Operand& x, const Operand& ids,
                      std::int64_t count, OutOfRange out_of_range) {
  return ops::call({name, x.site(), {&x, &ids}}, [&] {
    const DType wide = accumulator_type(monoid, x->dtype());
    const bool is_false = x->dtype() == boolean && monoid == core::Monoid::max;
    const core::Literal nothing{is_false ? core::Scalar{wide}
                                         : identity(monoid, x->dtype()).as(wide)};
    Array blank = ops::emit(nothing, {}, {wide, segments_shape(*x, *ids, count)});
    const ops::Selection to = ops::select(ops::type_of(blank), *ids, {out_of_range, false}, false);
    if (blank.size() == 0) return ops::cast(blank, x->dtype());
    Array values = ops::cast(*x, wide);
    if (to.in_range.has_value())
      values = where(to.spread(to.in_range), values, ops::emit(nothing, {}, {wide, {}}));
    return ops::cast(ops::scatter({to.access, monoid}, blank, values, to.spread_indices()),
                     x->dtype());
  });
}

}  // namespace

Array segment_sum(const Operand& x, const Operand& ids, std::int64_t count,
                  OutOfRange out_of_range) {
  return ops::call({"segment_sum", x.site(), {&x, &ids}}, [&] {
    const DType wide = accumulator_type(core::Monoid::sum, x->dtype());
    const Array blank = ops::constant(0, {wide, segments_shape(*x, *ids, count)});
    const Array totals = update_add(blank, *ids, ops::cast(*x, wide),
                                    {.out_of_range = out_of_range, .wrap_negative = false});
    return ops::cast(totals, ops::sum_type(x->dtype()));
  });
}

Array segment_max(const Operand& x, const Operand& ids, std::int64_t count,
                  OutOfRange out_of_range) {
  return segment_extreme("segment_max", core::Monoid::max, x, ids, count, out_of_range);
}

Array segment_min(const Operand& x, const Operand& ids, std::int64_t count,
                  OutOfRange out_of_range) {
  return segment_extreme("segment_min", core::Monoid::min, x, ids, count, out_of_range);
}

Array segment_logsumexp(const Operand& x, const Operand& ids, std::int64_t count,
                        OutOfRange out_of_range) {
  return ops::call({"segment_logsumexp", x.site(), {&x, &ids}}, [&] {
    const DType dtype = ops::floating(x->dtype());
    const Array terms = ops::cast(*x, core::compute_type(dtype));
    const Array most = stop_gradient(segment_max(terms, *ids, count, out_of_range));
    if (most.size() == 0) return ops::cast(most, dtype);
    const Array shift = where(isfinite(most), most, 0);
    const Array weights = exp(terms - at(shift, *ids, {OutOfRange::clamp, false}));
    const Array total = segment_sum(weights, *ids, count, out_of_range);
    // The slope of a segment that is all -inf is 0, as that of logsumexp is.
    return ops::cast(where(total == 0, most, shift + log(total)), dtype);
  });
}

}  // namespace weir
