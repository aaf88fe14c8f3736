// Eigenvalues and eigenvectors.
#include "ops/linalg/spectrum.h"
#include "ops/trace/call.h"
#include "weir/complex.h"
#include "weir/decompositions.h"
#include "weir/elementwise.h"
#include "weir/norms.h"

namespace weir {
namespace {

using core::Library;

Array hermitian_matrices(const Array& a, const EighOptions& options) {
  const Array given = ops::checked_square_matrices(a);
  if (options.symmetrize_input) return 0.5 * given + 0.5 * ops::adjoint(given);
  const Array offsets = ops::diagonal_offsets(given);
  return where(offsets == 0, real(given),
               where(options.upper ? offsets > 0 : offsets < 0, given, ops::adjoint(given)));
}

}  // namespace

Eigensystem eigh(const Operand& a, const EighOptions& options) {
  const ops::Leaves results = ops::call_for_leaves({"eigh", a.site(), {&a}}, [&] {
    ops::Leaves parts = ops::spectral_decomposition(
        {Library::Routine::eigh, Library::Vectors::reduced}, hermitian_matrices(*a, options));
    if (is_complex(a->dtype())) parts[1] = parts[1] * ops::phases_of_columns(parts[1]);
    for (Array& part : parts) part = ops::in_precision_of(part, a->dtype());
    return parts;
  });
  return {results[0], results[1]};
}

Array eigvalsh(const Operand& a, const EighOptions& options) {
  return ops::call("eigvalsh", a, [&] {
    return ops::in_precision_of(
        ops::spectral_decomposition({Library::Routine::eigh}, hermitian_matrices(*a, options))[0],
        a->dtype());
  });
}

Eigensystem eig(const Operand& a) {
  const ops::Leaves results = ops::call_for_leaves({"eig", a.site(), {&a}}, [&] {
    const ops::Leaves parts = ops::spectral_decomposition(
        {Library::Routine::eig, Library::Vectors::reduced}, ops::checked_square_matrices(*a));
    const Array& vectors = parts[1];
    return ops::Leaves{parts[0],
                       vectors * ops::phases_of_columns(vectors) / norm(vectors, -2, keepdims)};
  });
  return {results[0], results[1]};
}

Array eigvals(const Operand& a) {
  return ops::call("eigvals", a, [&] {
    return ops::spectral_decomposition({Library::Routine::eig},
                                       ops::checked_square_matrices(*a))[0];
  });
}

}  // namespace weir
