#include "weir/linalg.h"

#include "core/caller.h"
#include "ops/call.h"
#include "ops/compose.h"
#include "ops/matrices.h"
#include "weir/custom.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/statistics.h"

namespace weir {
namespace {

using ops::cast;
using ops::Factors;
using ops::solve_triangle;
using Routine = core::Library::Routine;

/// Square matrices in the type that they are factorised in.
Array squares(const Array& a, DType dtype) {
  if (a.ndim() < 2 || a.shape()[-1] != a.shape()[-2]) {
    core::fail<ShapeError>("it takes square matrices, not ", ops::type_of(a), ".");
  }
  return cast(a, core::compute_type(dtype));
}

Factors factorise(const Array& a) {
  core::Type packed = ops::type_of(a);
  ++packed.shape[-1];
  return Factors(ops::emit(core::Library{Routine::lu}, {a}, packed));
}

/// solver(a, b), on matrices of one type.
template <class Solver>
Array solved(const char* name, const Operand& a, const Operand& b, const Solver& solver) {
  return ops::call({name, a.site(), {&a, &b}}, [&] {
    const DType dtype = ops::floating(ops::common_type({*a, *b}));
    const Array matrices = squares(*a, dtype);
    if (b->ndim() == 0 || b->shape()[b->ndim() == 1 ? 0 : -2] != a->shape()[-1]) {
      core::fail<ShapeError>("the rows of ", ops::type_of(*b), " do not match those of ",
                             ops::type_of(*a), ".");
    }
    const Array x =
        solver(matrices, cast(b->ndim() == 1 ? expand_dims(*b, 1) : *b, matrices.dtype()));
    return cast(b->ndim() == 1 ? squeeze(x, -1) : x, dtype);
  });
}

Array pivots_of(const Factors& factors) {
  return diagonal(factors.both, {.axis1 = -2, .axis2 = -1});
}

/// The sign and the logarithm of the magnitude, in the type of the factors.
std::pair<Array, Array> log_determinant(const Factors& factors) {
  const Array pivots = pivots_of(factors);
  // A permutation is odd if the number of pairs that it puts out of order is.
  const Array out_of_order = (ops::diagonal_offsets(factors.both) > 0) &
                             (expand_dims(factors.rows, -1) > expand_dims(factors.rows, -2));
  const Array flips = sum(out_of_order, {-2, -1}) + sum(pivots < 0, -1);
  const Array magnitude = sum(log(abs(pivots)), -1);
  const Array sign = where(any(pivots == 0, -1), 0, cast(1 - 2 * (flips & 1), pivots.dtype()));
  return {stop_gradient(where(isnan(magnitude), magnitude, sign)), magnitude};
}

Array determinant(const Factors& factors) {
  const auto [sign, magnitude] = log_determinant(factors);
  return sign * exp(magnitude);
}

/// The derivative of the determinant in each element, with the rows in the order of the factors.
///
/// An element of U's adjugate is a sum over rising paths of indices, each times the pivots that it
/// does not visit. So only paths through all zero pivots count, and such a path falls into pieces
/// from one to the next. The pieces are elements of the inverse of U with ones for those pivots.
Array cofactors(Factors factors) {
  const Array is_zero = pivots_of(factors) == 0;
  const Array is_diagonal = ops::diagonal_offsets(factors.both) == 0;
  factors.both = where(is_diagonal & (factors.both == 0), 1, factors.both);
  const Array transposed = ops::swapped(factors.both);
  const Array inverse = solve_triangle(transposed, cast(is_diagonal, transposed.dtype()), {});

  // Zero pivots are numbered from 1, and the others have 0.
  const Array number = where(is_zero, cumsum(is_zero, -1), 0);
  const Array to = expand_dims(number, -1), from = expand_dims(number, -2);
  const Array count = sum(to > 0, -2, keepdims);
  const Array through_all =
      sum(where(to == 1, inverse, 0), -2, keepdims) *
      prod(where((from > 0) & (to == from + 1), inverse, 1), {-2, -1}, keepdims) *
      sum(where(from == count, inverse, 0), -1, keepdims);
  const Array of_upper = where(count == 0, inverse, through_all);
  return expand_dims(determinant(factors), {-2, -1}) *
         solve_triangle(transposed, of_upper, {.lower = false, .unit_diagonal = true});
}

/// It has a rule of its own, since the factors of a singular matrix have no derivative.
Array determinant(const Array& a) {
  const core::Caller caller = core::current_caller();
  const auto rule = [&](const Array& at, const Array& da) {
    const core::CallerScope scope(caller);
    const Factors factors = factorise(at);
    return std::pair(determinant(at), sum(cofactors(factors) * factors.reordered(da), {-2, -1}));
  };
  return custom_jvp([](const Array& at) { return determinant(factorise(at)); }, rule)(a);
}

}  // namespace

Array matmul(const Operand& a, const Operand& b) {
  return ops::call({"matmul", a.site(), {&a, &b}}, [&] {
    if (a->ndim() == 0 || b->ndim() == 0 || a->shape()[-1] != b->shape()[b->ndim() == 1 ? 0 : -2]) {
      core::fail<ShapeError>("the columns of ", ops::type_of(*a), " do not match the rows of ",
                             ops::type_of(*b), ".");
    }
    const DType dtype = ops::common_type({*a, *b});
    const DType wide = dtype == boolean ? i64 : core::compute_type(dtype);
    const Array left = ops::cast(a->ndim() == 1 ? expand_dims(*a, 0) : *a, wide);
    const Array right = ops::cast(b->ndim() == 1 ? expand_dims(*b, 1) : *b, wide);
    const Array result = is_floating(dtype)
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
    const Array given = squares(*a, dtype);
    const Array symmetric = 0.5 * given + 0.5 * ops::swapped(given);
    const Array lower =
        ops::emit(core::Library{Routine::cholesky}, {symmetric}, ops::type_of(symmetric));
    return cast(options.upper ? ops::swapped(lower) : lower, dtype);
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
    const Factors factors = factorise(matrices);
    const Array half =
        solve_triangle(factors.both, factors.reordered(sides), {.unit_diagonal = true});
    return solve_triangle(factors.both, half, {.lower = false});
  });
}

Array cho_solve(const Operand& factor, const Operand& b, const CholeskyOptions& options) {
  return solved("cho_solve", factor, b, [&](const Array& matrices, const Array& sides) {
    const Array lower = options.upper ? ops::swapped(matrices) : matrices;
    return solve_triangle(ops::swapped(lower), solve_triangle(lower, sides, {}), {.lower = false});
  });
}

Array inv(const Operand& a) {
  return ops::call("inv", a, [&] {
    const DType dtype = ops::floating(a->dtype());
    return solve(*a, cast(ops::diagonal_offsets(squares(*a, dtype)) == 0, dtype));
  });
}

Array matrix_power(const Operand& a, std::int64_t n) {
  return ops::call("matrix_power", a, [&] {
    const DType dtype = n < 0 ? ops::floating(a->dtype()) : a->dtype();
    Array factor = squares(*a, dtype);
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
    const auto [sign, magnitude] = log_determinant(factorise(squares(*a, dtype)));
    return ops::Leaves{cast(sign, dtype), cast(magnitude, dtype)};
  });
  return {both[0], both[1]};
}

Array det(const Operand& a) {
  return ops::call("det", a,
                   [&] { return cast(determinant(squares(*a, f64)), ops::floating(a->dtype())); });
}

}  // namespace weir
