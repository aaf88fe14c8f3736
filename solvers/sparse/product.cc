// The product of a sparse matrix with a dense array.
//
// By rows, it is a scan without a carry, each of whose steps adds up one row's entries in a loop.
// So it compiles to one function, threads share its rows, and the readers of its result join its
// tiles. By columns, each entry is added into the result. Each form gives the transpose of the
// other.
#include <utility>

#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "solvers/sparse/entries.h"
#include "weir/manipulation.h"
#include "weir/segments.h"

namespace weir::solvers {
namespace {

/// The operands of a product by rows. x is a vector or a matrix, in the precision of the values.
struct RowProduct {
  Array starts, indices, values, x;

  static RowProduct of(const Leaves& all) { return {all[0], all[1], all[2], all[3]}; }
};

/// A vector with an element for each entry, shaped to go with the rows of x.
Array beside(const Array& each, const Array& x) {
  return x.ndim() == 2 ? each[{all, newaxis}] : each;
}

Array sums_of_rows(const RowProduct& p, const core::Type& result) {
  core::Type total{result_type(result.dtype, is_inexact(result.dtype) ? f64 : result.dtype),
                   result.shape};
  total.shape.erase(0);
  const Array entries = literal(static_cast<double>(p.values.size()), i64), zero = literal(0, i64);
  const auto add_entry = [&](const Array& k, const Array& sum) {
    return sum + cast(ops::look_up(p.values, k) * p.x[ops::look_up(p.indices, k)], total.dtype);
  };
  // The host may have changed the starts since they were checked, so they are kept in range.
  const auto row = [&](const Leaves& ends) {
    return Leaves{
        cast(fori_loop(maximum(cast(ends[0], i64), zero), minimum(cast(ends[1], i64), entries),
                       for_caller(add_entry), ops::constant(0, total)),
             result.dtype)};
  };
  return ops::scan(row, {}, {p.starts[Slice{none, -1}], p.starts[Slice{1}]}, {result.shape[0]})[0];
}

/// The product of the transpose with p.x, which has `size` rows.
Array sums_of_columns(const RowProduct& p, std::int64_t size) {
  const Lines lines(p.starts, p.values.size());
  const Array terms = beside(p.values, p.x) * p.x[lines.numbers];
  return cast(segment_sum(where(beside(lines.is_used, p.x), terms, 0), p.indices, size),
              terms.dtype());
}

/// The real part of a cotangent, if it belongs to a real array.
Array as_cotangent_of(const Array& term, const core::Type& type) {
  return is_complex(term.dtype()) && !is_complex(type.dtype) ? ops::real_part(term) : term;
}

Array product_by_rows(const RowProduct& p) {
  core::Type result{result_type(p.values.dtype(), p.x.dtype()), p.x.shape()};
  result.shape[0] = p.starts.size() - 1;
  core::CustomRules rules{{}, {result}, {}};
  rules.body = [=](const Leaves& all) { return Leaves{sums_of_rows(RowProduct::of(all), result)}; };
  rules.forward = [](const Leaves& all, const Leaves& tangents) {
    const RowProduct at = RowProduct::of(all), d = RowProduct::of(tangents);
    Array tangent;
    if (d.values.has_value()) tangent = product_by_rows({at.starts, at.indices, d.values, at.x});
    if (d.x.has_value())
      tangent = ops::plus(tangent, product_by_rows({at.starts, at.indices, at.values, d.x}));
    return Leaves{product_by_rows(at), tangent};
  };
  rules.backward = [x = type_of(p.x), values = type_of(p.values)](const Leaves& all,
                                                                  const Leaves& cotangents) {
    const RowProduct at = RowProduct::of(all);
    if (at.values.has_value()) {
      const RowProduct adjoint{at.starts, at.indices, ops::conjugated(at.values), cotangents[0]};
      return Leaves{{}, {}, {}, as_cotangent_of(sums_of_columns(adjoint, x.shape[0]), x)};
    }
    if (!at.x.has_value()) ops::not_linear();
    const Lines lines(at.starts, at.indices.size());
    Array terms = cotangents[0][lines.numbers] * ops::conjugated(at.x[at.indices]);
    if (terms.ndim() == 2) terms = sum(terms, 1);
    return Leaves{{}, {}, as_cotangent_of(where(lines.is_used, terms, 0), values), {}};
  };
  return ops::call_custom(std::move(rules), detail::flatten(p))[0];
}

/// A real operand of a complex product stays real.
Array in_precision(const Array& x, DType dtype) {
  const DType computed = dtype == boolean ? i64 : core::compute_type(dtype);
  return ops::strong(x, is_complex(x.dtype()) ? computed : core::part_type(computed));
}

Array sparse_product(const SparseMatrix& a, const Array& x) {
  check_layout(a);
  if (x.ndim() < 1 || x.ndim() > 2 || x.shape()[0] != a.shape[1]) {
    core::fail<ShapeError>("a sparse matrix of the shape ", a.shape,
                           " multiplies a vector or a matrix of ", a.shape[1], " rows, not ",
                           type_of(x), ".");
  }
  core::Type result{ops::common_type({a.values, x}), x.shape()};
  result.shape[0] = a.shape[0];
  if (a.values.size() == 0 || x.size() == 0 || a.shape[0] == 0) return ops::constant(0, result);
  const RowProduct p{a.starts, a.indices, in_precision(a.values, result.dtype),
                     in_precision(x, result.dtype)};
  return cast(a.by_columns ? sums_of_columns(p, a.shape[0]) : product_by_rows(p), result.dtype);
}

}  // namespace
}  // namespace weir::solvers

namespace weir {

Array matmul(const SparseMatrix& a, const Operand& x) {
  return ops::call({"matmul", x.site()}, [&] { return solvers::sparse_product(a, *x); });
}

Array matmul(const Operand& x, const SparseMatrix& a) {
  return ops::call({"matmul", x.site()},
                   [&] { return transpose(solvers::sparse_product(transpose(a), transpose(*x))); });
}

Array SparseMatrix::operator()(const Operand& x) const { return matmul(*this, x); }

}  // namespace weir
