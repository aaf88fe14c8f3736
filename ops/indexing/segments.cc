// Reductions over segments, which are the groups of elements that share an id.
#include "weir/segments.h"

#include <algorithm>

#include "ops/indexing/selection.h"
#include "ops/reductions/softmax.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"

namespace weir {
namespace {

/// The shape of the result, which has one row for each segment.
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

Array segment_prod(const Operand& x, const Operand& ids, std::int64_t count,
                   OutOfRange out_of_range) {
  return ops::call({"segment_prod", x.site(), {&x, &ids}}, [&] {
    const DType dtype = ops::sum_type(x->dtype());
    return update_multiply(ops::constant(1, {dtype, segments_shape(*x, *ids, count)}), *ids,
                           ops::cast(*x, dtype),
                           {.out_of_range = out_of_range, .wrap_negative = false});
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
    const Array greatest = segment_max(terms, *ids, count, out_of_range);
    const Array held_greatest = stop_gradient(greatest);
    if (held_greatest.size() == 0) return ops::cast(held_greatest, dtype);
    const auto for_each_term = [&](const Array& of_segments) {
      return at(of_segments, *ids, {OutOfRange::clamp, false});
    };
    // If one term is nearly all of the sum, the second derivative suffers from cancellation. To
    // avoid that, differentiate through the shift, which makes that term's weight a constant.
    const bool is_second_order = ops::Trace::active().pending().forward > 1;
    const Array shift =
        where(isfinite(held_greatest), is_second_order ? greatest : held_greatest, 0);
    Array shifted = terms - for_each_term(shift);
    if (is_second_order) {
      const Array is_alone = segment_sum(shifted == 0, *ids, count, out_of_range) == 1;
      shifted = where((shifted == 0) & for_each_term(is_alone), 0, shifted);
    }
    const ops::SplitWeights weights(exp(shifted));
    const auto total = [&](const Array& part) {
      return segment_sum(ops::cast(part, f64), *ids, count, out_of_range);
    };
    const Array small = total(weights.small);
    const Array result = shift + ops::log_of_total(total(weights.large), small);
    // A segment that is all -inf has a computed derivative of 0, as it has in logsumexp.
    return ops::cast(where(held_greatest == -ops::infinity, held_greatest + small,
                           where(isinf(held_greatest), held_greatest, result)),
                     dtype);
  });
}

}  // namespace weir
