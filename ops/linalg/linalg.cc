// Matrix products, factorisations, linear solves, inverses and determinants.
#include "weir/linalg.h"

#include <cmath>

#include "core/base/caller.h"
#include "ops/linalg/determinant.h"
#include "ops/linalg/lu.h"
#include "ops/trace/call.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"

namespace weir {
namespace {

using ops::cast;
using ops::solve_triangle;
using Routine = core::Library::Routine;

/// The type in which an operand enters a result of `dtype`. A real one stays real, which halves the
/// work.
DType computed_as(const Array& x, DType dtype) {
  return is_complex(x.dtype()) ? core::complex_type(dtype)
                               : core::compute_type(core::part_type(dtype));
}

/// Checks that `a` holds square matrices, and converts it to the precision of `dtype`.
Array square_matrices(const Array& a, DType dtype) {
  (void)ops::checked_square_matrices(a);
  return cast(a, computed_as(a, dtype));
}

/// Calls solver(a, b) after promoting the operands and turning a vector b into a column.
template <class Solver>
Array solved(const char* name, const Operand& a, const Operand& b, const Solver& solver) {
  return ops::call({name, a.site(), {&a, &b}}, [&] {
    const DType dtype = ops::floating(ops::common_type({*a, *b}));
    const Array matrices = square_matrices(*a, dtype);
    if (b->ndim() == 0 || b->shape()[b->ndim() == 1 ? 0 : -2] != a->shape()[-1]) {
      core::fail<ShapeError>("the rows of ", ops::type_of(*b), " do not match those of ",
                             ops::type_of(*a), ".");
    }
    const Array x =
        solver(matrices, cast(b->ndim() == 1 ? expand_dims(*b, 1) : *b, core::compute_type(dtype)));
    return cast(b->ndim() == 1 ? squeeze(x, -1) : x, dtype);
  });
}

/// The factor of a complex matrix has a real diagonal, so its real form is the factor of the
/// matrix's.
Array lower_factor(const Array& a) {
  if (!is_complex(a.dtype()))
    return ops::emit(core::Library{Routine::cholesky}, {a}, ops::type_of(a));
  const Array factor =
      ops::from_row_pairs(ops::along(lower_factor(ops::as_real_blocks(a)), -1, {0, none, 2}));
  return where(ops::diagonal_offsets(a) == 0, ops::real_part(factor), factor);
}

}  // namespace

Array matmul(const Operand& a, const Operand& b) {
  return ops::call({"matmul", a.site(), {&a, &b}}, [&] {
    if (a->ndim() == 0 || b->ndim() == 0 || a->shape()[-1] != b->shape()[b->ndim() == 1 ? 0 : -2]) {
      core::fail<ShapeError>("the columns of ", ops::type_of(*a), " do not match the rows of ",
                             ops::type_of(*b), ".");
    }
    const DType dtype = ops::common_type({*a, *b});
    const DType wide = dtype == boolean ? i64 : dtype;
    const Array left = ops::cast(a->ndim() == 1 ? expand_dims(*a, 0) : *a, computed_as(*a, wide));
    const Array right = ops::cast(b->ndim() == 1 ? expand_dims(*b, 1) : *b, computed_as(*b, wide));
    const Array result = is_inexact(dtype)
                             ? ops::product(left, right)
                             : sum(expand_dims(left, -1) * expand_dims(right, -3), -2);
    Shape shape = result.shape();
    if (a->ndim() == 1) shape.erase(-2);
    if (b->ndim() == 1) shape.erase(-1);
    return ops::cast(ops::reshaped(result, shape), dtype);
  });
}

Array cholesky(const Operand& a, const CholeskyOptions& options) {
  return ops::call("cholesky", a, [&] {
    const DType dtype = ops::floating(a->dtype());
    const Array given = square_matrices(*a, dtype);
    const Array lower = lower_factor(0.5 * given + 0.5 * ops::adjoint(given));
    return cast(options.upper ? ops::adjoint(lower) : lower, dtype);
  });
}

Array solve_triangular(const Operand& a, const Operand& b, const TriangleOptions& options) {
  return solved("solve_triangular", a, b, [&](const Array& matrices, const Array& sides) {
    return solve_triangle(options.transpose ? ops::swapped(matrices) : matrices, sides,
                          {options.lower != options.transpose, options.unit_diagonal});
  });
}

Array solve(const Operand& a, const Operand& b) {
  return solved("solve", a, b, [](const Array& matrices, const Array& sides) {
    const ops::ScaledLu factors(matrices);
    // Multiply by the NaN, instead of selecting it, so that the derivatives are NaN too.
    const Array validity =
        cast(where(factors.is_singular(), std::nan(""), 1), core::part_type(matrices.dtype()));
    return factors.solve(sides) * expand_dims(validity, {-2, -1});
  });
}

Array cho_solve(const Operand& factor, const Operand& b, const CholeskyOptions& options) {
  return solved("cho_solve", factor, b, [&](const Array& matrices, const Array& sides) {
    const Array lower = options.upper ? ops::adjoint(matrices) : matrices;
    return solve_triangle(ops::adjoint(lower), solve_triangle(lower, sides, {}), {.lower = false});
  });
}

Array inv(const Operand& a) {
  return ops::call("inv", a, [&] {
    const DType dtype = ops::floating(a->dtype());
    return solve(*a, cast(ops::diagonal_offsets(square_matrices(*a, dtype)) == 0, dtype));
  });
}

Array matrix_power(const Operand& a, std::int64_t n) {
  return ops::call("matrix_power", a, [&] {
    const DType dtype = n < 0 ? ops::floating(a->dtype()) : a->dtype();
    Array factor = square_matrices(*a, dtype);
    if (n == 0) return cast(ops::diagonal_offsets(factor) == 0, dtype);
    if (n < 0) factor = inv(factor);
    Array power;
    for (std::int64_t rest = n; rest != 0; rest /= 2) {
      if (rest != n) factor = matmul(factor, factor);
      if (rest % 2 != 0) power = power.has_value() ? matmul(power, factor) : factor;
    }
    return cast(power, dtype);
  });
}

std::pair<Array, Array> slogdet(const Operand& a) {
  const ops::Leaves both = ops::call_for_leaves({"slogdet", a.site(), {&a}}, [&] {
    const DType dtype = ops::floating(a->dtype());
    const ops::ScaledLu factors(square_matrices(*a, dtype));
    const Array singular = factors.is_singular();
    // Multiply by the infinity, instead of selecting it, so that it reaches the derivatives too.
    const Array magnitude = factors.log_magnitude();
    const Array pole = -ops::infinity * (1 + abs(magnitude));
    return ops::Leaves{
        cast(where(singular, 0, factors.sign()), dtype),
        cast(where(singular & ~isnan(magnitude), pole, magnitude), core::part_type(dtype))};
  });
  return {both[0], both[1]};
}

Array det(const Operand& a) {
  return ops::call("det", a, [&] {
    if (is_complex(a->dtype())) {
      const ops::ScaledLu factors(square_matrices(*a, f64));
      return cast(factors.sign() * exp(factors.log_magnitude()), a->dtype());
    }
    return cast(ops::determinant(square_matrices(*a, f64)), ops::floating(a->dtype()));
  });
}

}  // namespace weir
