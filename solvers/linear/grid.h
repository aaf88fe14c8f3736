// Fields on a regular grid: transfers to and from a coarser grid, and the stencil of an operator. A
// field has one axis for its components, followed by one for each direction.
#pragma once

#include <vector>

#include "solvers/support/unknowns.h"
#include "weir/solvers/linear.h"

namespace weir::solvers {

/// The coarser grid keeps the points at even positions.
core::Type coarsened(core::Type field);

/// Interpolates linearly. A last point that lies beyond the coarse ones takes the value of its
/// neighbour, or interpolates across the seam if `wraps` holds for its direction.
Array prolonged(const Array& coarse, const Shape& fine, const Leaves& wraps);

/// The transpose of prolonged().
Array restricted(const Array& fine, const Leaves& wraps);

/// For each direction, whether the operator couples its two ends.
Leaves periodic_directions(const LinearMap& apply, const core::Type& field);

/// The sum of the magnitudes in each row of the operator's matrix, with the sign or the phase of
/// its diagonal element. Divided by these, a definite matrix has its eigenvalues between 0 and 1.
Array signed_row_sums(const LinearMap& apply, const core::Type& field);

/// The coefficients of an operator that couples only nearest neighbours. There is a field for each
/// offset to a neighbour, and each of that neighbour's components.
struct Stencil {
  static Stencil of(const LinearMap& apply, const core::Type& field);

  Array operator()(const Array& x) const;

  Leaves coefficients;
};

}  // namespace weir::solvers
