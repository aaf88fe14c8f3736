// Making sparse matrices, and reading their entries.
#include <algorithm>
#include <limits>
#include <utility>

#include "ops/indexing/selection.h"
#include "ops/trace/compose.h"
#include "solvers/sparse/entries.h"
#include "weir/manipulation.h"
#include "weir/segments.h"
#include "weir/sorting.h"

namespace weir::solvers {
namespace {

void check_matrix_shape(const Shape& shape) {
  if (shape.rank() != 2 || shape[0] < 0 || shape[1] < 0)
    core::fail<ShapeError>("a sparse matrix has rows and columns, and not the shape ", shape, ".");
}

/// The indices as i64. The run throws an IndexError unless they are from 0 up to `size`.
Array within(const Array& indices, std::int64_t size) {
  return ops::select({boolean, {size}}, indices, {.wrap_negative = false}, true).indices[0];
}

SparseMatrix checked(const char* name, Site site, SparseMatrix a) {
  const core::CallerScope scope(name, site);
  check_layout(a);
  (void)ops::call_for_leaves({name, site}, [&] {
    check(a.starts[0] == 0, "the first start is not 0. If the indices count from 1, subtract 1.");
    check(a.starts[Slice{none, -1}] <= a.starts[Slice{1}],
          "the starts are not in ascending order.");
    check(cast(a.starts[-1], i64) <= a.values.size(), "the last start is beyond the last entry.");
    if (a.indices.size() == 0) return Leaves();
    const Array extremes = stack({min(a.indices), max(a.indices)});
    check(within(extremes, a.shape[a.by_columns ? 0 : 1]) >= 0, "an index is out of range.");
    return Leaves();
  });
  return a;
}

/// The starts, the indices and each given entry's slot. The number of distinct places is not known
/// while tracing, so there is room for every entry, and those left over are unused.
Leaves sorted_places(const Array& rows, const Array& columns, const Shape& shape) {
  const Shape both = ops::broadcast_shapes(rows.shape(), columns.shape());
  const std::int64_t count = both.elements();
  const DType narrow = std::in_range<std::int32_t>(std::max(count, shape[1])) ? i32 : i64;
  const Array row = reshape(ops::broadcast(within(rows, shape[0]), both), {count});
  const Array column = reshape(ops::broadcast(within(columns, shape[1]), both), {count});
  const Array places = row * shape[1] + column, order = argsort(places), sorted = places[order];
  const Array is_first = (ops::positions({count}) == 0) | (sorted != roll(sorted, 1));
  const Array slots = cumsum(is_first) - 1;
  const Array blank = ops::constant(0, {narrow, {count}});
  const Array lengths = segment_sum(is_first, row[order] + 1, shape[0] + 1);
  return {cast(cumsum(lengths), narrow), update(blank, slots, cast(column[order], narrow)),
          reshape(update(blank, order, cast(slots, narrow)), both)};
}

}  // namespace

void check_layout(const SparseMatrix& a) {
  check_matrix_shape(a.shape);
  ops::check_indices(a.starts);
  ops::check_indices(a.indices);
  if (a.starts.shape() != Shape{line_count(a) + 1}) {
    core::fail<ShapeError>("a matrix of ", line_count(a), a.by_columns ? " columns" : " rows",
                           " needs ", line_count(a) + 1, " starts, not ", type_of(a.starts), ".");
  }
  if (a.indices.ndim() != 1 || a.values.shape() != a.indices.shape()) {
    core::fail<ShapeError>("the indices are ", type_of(a.indices), " and the values ",
                           type_of(a.values), ". They must be vectors of one length.");
  }
}

Lines::Lines(const Array& starts, std::int64_t entries) {
  const Array ends = starts[Slice{1}];
  const Array ended = cumsum(update_add(ops::constant(0, {i32, {entries}}), ends, literal(1, i32),
                                        {OutOfRange::drop, false}));
  numbers = minimum(ended, ends.size() - 1);
  is_used = ended < ends.size();
}

}  // namespace weir::solvers

namespace weir {

SparsePattern::SparsePattern(const Operand& rows, const Operand& columns, const Shape& shape)
    : shape_(shape) {
  const core::CallerScope scope("sparse", rows.site());
  solvers::check_matrix_shape(shape);
  if (shape[1] > 0 && shape[0] > std::numeric_limits<std::int64_t>::max() / shape[1])
    core::fail<ShapeError>("the rows times the columns of ", shape, " are over the limit of 2^63.");
  const detail::Leaves made = ops::call_for_leaves(
      {"sparse", rows.site()}, [&] { return solvers::sorted_places(*rows, *columns, shape); });
  starts_ = made[0];
  indices_ =
      starts_.is_traced() ? made[1] : copy(made[1][Slice{0, starts_[-1].item<std::int64_t>()}]);
  slots_ = made[2];
}

SparseMatrix SparsePattern::assemble(const Operand& values) const {
  const Array totals = ops::call({"sparse", values.site()}, [&] {
    return ops::cast(segment_sum(broadcast_to(*values, slots_.shape()), slots_, indices_.size()),
                     values->dtype());
  });
  return {starts_, indices_, totals, shape_};
}

SparseMatrix sparse(const Operand& rows, const Operand& columns, const Operand& values,
                    const Shape& shape) {
  return SparsePattern(rows, columns, shape).assemble(values);
}

SparseMatrix csr(const Operand& row_starts, const Operand& columns, const Operand& values,
                 const Shape& shape) {
  return solvers::checked("csr", row_starts.site(), {*row_starts, *columns, *values, shape});
}

SparseMatrix csc(const Operand& column_starts, const Operand& rows, const Operand& values,
                 const Shape& shape) {
  return solvers::checked("csc", column_starts.site(),
                          {*column_starts, *rows, *values, shape, true});
}

SparseMatrix transpose(SparseMatrix a) {
  solvers::check_matrix_shape(a.shape);
  std::swap(a.shape[0], a.shape[1]);
  a.by_columns = !a.by_columns;
  return a;
}

Array diagonal(const SparseMatrix& a, Site site) {
  return ops::call({"diagonal", site}, [&] {
    solvers::check_layout(a);
    const solvers::Lines lines(a.starts, a.values.size());
    return segment_sum(where(lines.is_used & (lines.numbers == a.indices), a.values, 0),
                       lines.numbers, std::min(a.shape[0], a.shape[1]), OutOfRange::drop);
  });
}

Array to_dense(const SparseMatrix& a, Site site) {
  return ops::call({"to_dense", site}, [&] {
    solvers::check_layout(a);
    const Array blank = ops::constant(0, {a.values.dtype(), a.shape});
    if (blank.size() == 0) return ops::with_weakness(blank, false);
    const solvers::Lines lines(a.starts, a.values.size());
    const Array values = where(lines.is_used, a.values, 0);
    return a.by_columns ? update_add(blank, {a.indices, lines.numbers}, values)
                        : update_add(blank, {lines.numbers, a.indices}, values);
  });
}

}  // namespace weir
