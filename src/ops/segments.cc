#include "weir/segments.h"

#include <algorithm>

#include "ops/compose.h"
#include "ops/selection.h"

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

}  // namespace weir
