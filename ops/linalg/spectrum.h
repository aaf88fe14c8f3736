// The eigenvalue and singular value decompositions, with derivatives that hold at repeated values.
//
// The tangent of an eigenvector divides by the gaps between eigenvalues. Where a gap is zero the
// vectors have no derivative, but a function of them often has one, as V f(w) V' does. Leaving
// those terms out would make it wrong, since they carry f'. So a derivative rule first *nudges*
// repeated values apart, which gives the exact decomposition of a nearby matrix, and the derivative
// is that at this matrix. Values that are not repeated stay as they are. The results that grad, jvp
// and vjp return beside the derivative are computed again without the nudge.
#pragma once

#include "ops/linalg/matrices.h"

namespace weir::ops {

/// The results of eigh, eig or svd, as core/graph/decomposition.h lists them. The tangents leave
/// the phase of a complex vector open, so the caller must fix it.
Leaves spectral_decomposition(const core::Library& op, const Array& a);

/// For each column, the factor that makes its largest element real and positive, as a row.
Array phases_of_columns(const Array& vectors);

}  // namespace weir::ops
