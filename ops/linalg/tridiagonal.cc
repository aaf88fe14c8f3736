// Tridiagonal systems, by elimination with partial pivoting. It is two loops over the rows, so a
// batch of systems fills the lanes of vectors.
#include "ops/linalg/matrices.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"

namespace weir {
namespace ops {
namespace {

/// The rows are along the first axis, and the right-hand sides along the last.
Array eliminate_tridiagonal(const Array& lower, const Array& diagonal, const Array& upper,
                            const Array& b) {
  const std::int64_t n = b.shape()[0];
  // A row is its three elements from the pivot's column on, and its right-hand side. Exchanging two
  // rows fills in the third element.
  const auto eliminate = [](const Leaves& at) {
    const Leaves held{at[0], at[1], zeros_like(at[0]), at[2]};
    const Leaves next = slice(at, 3);
    const Array swaps = abs(next[0]) > abs(held[0]);
    Leaves pivot, other;
    for (std::size_t k = 0; k < held.size(); ++k) {
      pivot.push_back(where(swaps, next[k], held[k]));
      other.push_back(where(swaps, held[k], next[k]));
    }
    const Array factor = other[0] / pivot[0];
    return joined(
        {other[1] - factor * pivot[1], other[2] - factor * pivot[2], other[3] - factor * pivot[3]},
        pivot);
  };
  const auto rest = [](const Array& x) { return along(x, 0, {1}); };
  const Array inner_upper = where(positions_along(upper.shape(), 0) < n - 1, upper, 0);
  const Leaves rows = scan(eliminate, {diagonal[0], inner_upper[0], b[0]},
                           {rest(lower), rest(diagonal), rest(inner_upper), rest(b)}, {n - 1});
  const auto substitute = [](const Leaves& at) {
    const Array x = (at[5] - at[4] * at[1] - at[3] * at[0]) / at[2];
    return Leaves{x, at[0], x};
  };
  const Array last = rows[2] / rows[0];
  const Array others = scan(substitute, {last, zeros_like(last)}, slice(rows, 3), {n - 1, true})[2];
  return concatenate({others, last[newaxis]});
}

}  // namespace
}  // namespace ops

Array tridiagonal_solve(const Operand& lower, const Operand& diagonal, const Operand& upper,
                        const Operand& b) {
  return ops::call({"tridiagonal_solve", diagonal.site(), {&lower, &diagonal, &upper, &b}}, [&] {
    const DType dtype = ops::floating(ops::common_type({*lower, *diagonal, *upper, *b}));
    const bool is_vector = b->ndim() <= diagonal->ndim();
    for (const Operand* each : {&lower, &diagonal, &upper}) {
      if ((*each)->ndim() == 0 || b->ndim() == 0 ||
          (*each)->shape()[-1] != b->shape()[is_vector ? -1 : -2]) {
        core::fail<ShapeError>("each diagonal needs an element for each row of ", ops::type_of(*b),
                               ", but one is ", ops::type_of(**each), ".");
      }
    }
    const Array sides = is_vector ? expand_dims(*b, -1) : *b;
    Shape band = broadcast_shapes({lower->shape(), diagonal->shape(), upper->shape()});
    band.push_back(1);
    const Shape shape = ops::broadcast_shapes(band, sides.shape());
    while (band.rank() < shape.rank()) band.insert(0, 1);
    const auto rows_first = [&](const Array& x, const Shape& to) {
      return ops::moved_axis(ops::broadcast(ops::strong(x, core::compute_type(dtype)), to),
                             to.rank() - 2, 0);
    };
    const auto of_band = [&](const Operand& x) { return rows_first(expand_dims(*x, -1), band); };
    Array x = rows_first(sides, shape);
    if (x.size() > 0)
      x = ops::eliminate_tridiagonal(of_band(lower), of_band(diagonal), of_band(upper), x);
    x = ops::moved_axis(x, 0, shape.rank() - 2);
    return ops::cast(is_vector ? squeeze(x, -1) : x, dtype);
  });
}

}  // namespace weir
