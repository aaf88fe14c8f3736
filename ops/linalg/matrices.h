// Builders of Library nodes, for linear algebra and for its derivative rules. Matrices are
// the last two axes, in f32, f64, c64 or c128.
#pragma once

#include <functional>

#include "ops/complex/parts.h"
#include "ops/trace/builders.h"
#include "weir/indexing.h"

namespace weir::ops {

/// Which part of a square matrix a solve reads.
struct Triangle {
  bool lower = true;
  bool unit_diagonal = false;
};

/// The x for which triangle(a) x = b. The leading axes are broadcast.
Array solve_triangle(const Array& a, const Array& b, Triangle triangle);

/// How far each column is to the right of the diagonal, in the shape of x.
Array diagonal_offsets(const Array& x);

/// The greatest power of two that is at most x, an f32 or f64 that is not negative, or the least
/// normal number if that is greater. Scaling by it is exact.
Array power_of_two_below(const Array& x);

/// The identity, in the shape and type of x.
Array identity_like(const Array& x);

/// The diagonal of each matrix.
Array main_diagonal(const Array& x);

/// A block of each matrix.
Array block_of(const Array& x, Slice rows, Slice columns);

/// A complex matrix as a real one of twice the size, in which a + i b is the block [a -b; b a].
/// Sums, products and inverses of such matrices are those of the complex ones.
Array as_real_blocks(const Array& z);

/// The complex matrix whose real parts are the even rows of x, and whose imaginary parts the odd
/// ones.
Array from_row_pairs(const Array& x);

/// Checks that `a` holds matrices, or square ones, and converts it to the type that they are
/// decomposed in.
Array checked_matrices(const Array& a);
Array checked_square_matrices(const Array& a);

/// Rounds a result to the precision of the argument's type, which may have been narrower.
Array in_precision_of(const Array& result, DType argument);

/// The results of a decomposition, as core/graph/decomposition.h lists them. They have no
/// derivative.
Leaves decompose(const core::Library& op, const Array& a);

/// Records results = value(operands), where forward(operands, tangents) gives the results and then
/// their tangents, which it computes in ordinary arithmetic. Neither function may capture an array.
Leaves with_forward_rule(const Leaves& operands, const detail::FlatFunction& value,
                         const std::function<Leaves(const Leaves&, const Leaves&)>& forward);

}  // namespace weir::ops
