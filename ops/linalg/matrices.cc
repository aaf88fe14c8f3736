#include "ops/linalg/matrices.h"

#include <algorithm>
#include <limits>

#include "core/graph/decomposition.h"
#include "ops/trace/compose.h"
#include "ops/transforms/custom.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/type_info.h"

namespace weir::ops {
namespace {

/// Reverses the rows, and perhaps the columns too.
Array reversed(const Array& x, int axes) {
  core::Access access = core::identity_access(x.ndim());
  for (int axis = x.ndim() - 2; axis < x.ndim() - 2 + axes; ++axis)
    access[axis] = {axis, x.shape()[axis] - 1, -1};
  return view(x, access, x.shape());
}

Array with_batch(const Array& x, Shape batch) {
  batch[-2] = x.shape()[-2];
  batch[-1] = x.shape()[-1];
  return broadcast(x, batch);
}

/// Alternates the rows (axis -2) or the columns (axis -1) of two matrices.
Array alternated(const Array& even, const Array& odd, int axis) {
  Shape shape = even.shape();
  shape[axis] *= 2;
  return reshaped(stack({even, odd}, axis), shape);
}

/// Dividing each row by its diagonal element leaves a triangle whose real form is a triangle too.
Array solve_complex_lower(const Array& a, const Array& b, bool unit_diagonal) {
  const auto scaled = [&](const Array& x) {
    return unit_diagonal ? x : x / expand_dims(main_diagonal(a), -1);
  };
  const Array sides = scaled(b);
  return from_row_pairs(solve_triangle(as_real_blocks(where(diagonal_offsets(a) < 0, scaled(a), 0)),
                                       alternated(real_part(sides), imag_part(sides), -2),
                                       {.unit_diagonal = true}));
}

/// One result of a decomposition, from the array that holds them all.
Array unpacked(const Array& packed, const core::Decomposition::Result& result) {
  Shape shape = packed.shape();
  shape.erase(-1);
  const bool is_transposed = result.shape.rank() == 2 && !result.is_row_major;
  for (int k = 0; k < result.shape.rank(); ++k)
    shape.push_back(result.shape[is_transposed ? 1 - k : k]);
  const auto part = [&](int first, int step) {
    const Array x = reshaped(
        along(packed, -1, {result.offset + first, result.offset + result.size(), step}), shape);
    return is_transposed ? swapped(x) : x;
  };
  return result.is_complex ? from_parts(part(0, 2), part(1, 2)) : part(0, 1);
}

/// Of an empty matrix, a basis is the identity, and the order of the rows is their own.
Array result_of_empty(const Array& a, const core::Decomposition::Result& result) {
  Shape shape = a.shape();
  shape.erase(-1);
  shape.erase(-1);
  for (const std::int64_t size : result.shape) shape.push_back(size);
  const DType dtype =
      result.is_complex ? core::complex_type(a.dtype()) : core::part_type(a.dtype());
  if (result.shape.rank() == 2) return identity_like(constant(0, {dtype, shape}));
  return cast(positions_along(shape, shape.rank() - 1), dtype);
}

}  // namespace

Array solve_triangle(const Array& a, const Array& b, Triangle triangle) {
  if (!triangle.lower)
    return reversed(solve_triangle(reversed(a, 2), reversed(b, 1), {true, triangle.unit_diagonal}),
                    1);
  if (is_complex(a.dtype()))
    return solve_complex_lower(a, cast(b, a.dtype()), triangle.unit_diagonal);
  if (is_complex(b.dtype()))
    return on_each_part(b, [&](const Array& part) { return solve_triangle(a, part, triangle); });
  // One matrix for a stack of right-hand sides is one wide solve, as in a product.
  if (a.ndim() == 2 && b.ndim() > 2) {
    const Array rows_first = moved_axis(b, b.ndim() - 2, 0);
    const std::int64_t rows = a.shape()[0];
    const Array wide = reshaped(rows_first, {rows, b.size() / std::max<std::int64_t>(rows, 1)});
    return moved_axis(reshaped(solve_triangle(a, wide, triangle), rows_first.shape()), 0,
                      b.ndim() - 2);
  }
  Shape columns = b.shape();
  columns[-1] = a.shape()[-1];
  const Shape batch = broadcast_shapes(a.shape(), columns);
  const Array sides = with_batch(b, batch);
  const core::Library op{triangle.unit_diagonal ? core::Library::Routine::solve_unit_lower
                                                : core::Library::Routine::solve_lower};
  return emit(op, {with_batch(a, batch), sides}, type_of(sides));
}

Array diagonal_offsets(const Array& x) {
  core::Strides steps = core::zero_strides(x.ndim());
  steps[-2] = -1;
  steps[-1] = 1;
  return emit(core::Iota{core::normalised(steps, x.shape())}, {}, {i64, x.shape()});
}

Array power_of_two_below(const Array& x) {
  // The bits of infinity are those of the exponent.
  const DType bits = x.dtype() == f32 ? i32 : i64;
  const Array exponent = bitcast(x, bits) & bitcast(constant(infinity, {x.dtype(), {}}), bits);
  return maximum(bitcast(exponent, x.dtype()), finfo(x.dtype()).smallest_normal);
}

Array identity_like(const Array& x) { return cast(diagonal_offsets(x) == 0, x.dtype()); }

Array main_diagonal(const Array& x) { return diagonal(x, {.axis1 = -2, .axis2 = -1}); }

Array block_of(const Array& x, Slice rows, Slice columns) { return x[{ellipsis, rows, columns}]; }

Array as_real_blocks(const Array& z) {
  const Array real = real_part(z), imag = imag_part(z);
  return alternated(alternated(real, -imag, -1), alternated(imag, real, -1), -2);
}

Array from_row_pairs(const Array& x) {
  return from_parts(along(x, -2, {0, none, 2}), along(x, -2, {1, none, 2}));
}

Array checked_matrices(const Array& a) {
  check_matrices(a);
  return strong(a, core::compute_type(floating(a.dtype())));
}

Array checked_square_matrices(const Array& a) {
  if (a.ndim() < 2 || a.shape()[-1] != a.shape()[-2])
    core::fail<ShapeError>("the argument must hold square matrices, not ", type_of(a), ".");
  return checked_matrices(a);
}

Array in_precision_of(const Array& result, DType argument) {
  return is_floating(result.dtype()) ? cast(result, magnitude_type(argument)) : result;
}

Leaves decompose(const core::Library& op, const Array& a) {
  const Array given = stop_gradient(a);
  const Leaves parts =
      is_complex(a.dtype()) ? Leaves{real_part(given), imag_part(given)} : Leaves{given};
  const core::Decomposition decomposition(op, a.shape(), parts.size());
  // The order of LU's rows is held in floats, and LAPACK counts in 32 bits.
  const std::int64_t most_rows = op.routine == core::Library::Routine::lu && parts[0].dtype() == f32
                                     ? 1 << 24
                                     : std::numeric_limits<int>::max();
  const auto space = decomposition.lapack_workspace();
  if (decomposition.rows > most_rows ||
      std::max({decomposition.columns, space.work, space.reals}) > std::numeric_limits<int>::max())
    core::fail<ShapeError>("the matrices of ", type_of(a),
                           " are too large for LAPACK's 32-bit sizes.");
  Shape shape = a.shape();
  shape.erase(-1);
  shape[-1] = decomposition.result_size();
  const Array packed = a.size() > 0 ? emit(op, parts, {parts[0].dtype(), shape}) : Array();
  Leaves results;
  for (const core::Decomposition::Result& result : decomposition.results())
    results.push_back(packed.has_value() ? unpacked(packed, result) : result_of_empty(a, result));
  return results;
}

Leaves with_forward_rule(const Leaves& operands, const detail::FlatFunction& value,
                         const std::function<Leaves(const Leaves&, const Leaves&)>& forward) {
  if (!is_differentiated() || operands[0].size() == 0) return value(operands);
  return call_custom({{}, result_types(trace_for_caller(value, operands)), value, forward},
                     operands);
}

}  // namespace weir::ops
