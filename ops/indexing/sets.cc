// Arrays as sets. The size of a result depends on the values, so these operations run eagerly.
#include "ops/arrays/shapes.h"
#include "ops/trace/compose.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/searching.h"
#include "weir/sorting.h"

namespace weir {
namespace {

void check_set_is_known(const Array& x) {
  ops::check_known(x, "the array", "Keep the shape with a mask, such as the one that isin gives.");
}

/// Whether each element of x occurs in a sorted vector.
Array occurs_in(const Array& x, const Array& sorted) {
  return (searchsorted(sorted, x, Side::left) < searchsorted(sorted, x, Side::right)) & ~isnan(x);
}

Array only_in_first(const Array& a, const Array& b) { return a[~occurs_in(a, b)]; }

/// Applies `combine` to the distinct values of two arrays, in their common type.
template <class Combine>
Array of_sets(const char* name, const Operand& a, const Operand& b, const Combine& combine) {
  const core::CallerScope scope(name, a.site());
  check_set_is_known(*a);
  check_set_is_known(*b);
  const ops::PauseTracing now;
  const DType dtype = ops::common_type({*a, *b});
  return combine(unique(astype(*a, dtype)), unique(astype(*b, dtype)));
}

}  // namespace

Array unique(const Operand& x, AxisIndex axis) {
  const core::CallerScope scope("unique", x.site());
  check_set_is_known(*x);
  const ops::PauseTracing now;
  const Array slices = moveaxis(*x, core::resolve_axis(axis, x->ndim()), 0);
  const std::int64_t count = slices.shape()[0];
  const Array rows = reshape(slices, {count, ops::axes_from(slices.shape(), 1).elements()});
  const Array order = rows.size() == 0 ? arange(count) : lexsort(unstack(flip(rows, 1), 1));
  const Array sorted = rows[order];
  const Array is_first = (arange(count) == 0) | any(sorted != roll(sorted, 1, 0), 1);
  return take(*x, order[is_first], axis);
}

Array union1d(const Operand& a, const Operand& b) {
  return of_sets("union1d", a, b, [](const Array& first, const Array& second) {
    return sort(concatenate({first, only_in_first(second, first)}));
  });
}

Array intersect1d(const Operand& a, const Operand& b) {
  return of_sets("intersect1d", a, b, [](const Array& first, const Array& second) {
    return first[occurs_in(first, second)];
  });
}

Array setdiff1d(const Operand& a, const Operand& b) {
  return of_sets("setdiff1d", a, b, only_in_first);
}

Array setxor1d(const Operand& a, const Operand& b) {
  return of_sets("setxor1d", a, b, [](const Array& first, const Array& second) {
    return sort(concatenate({only_in_first(first, second), only_in_first(second, first)}));
  });
}

}  // namespace weir
