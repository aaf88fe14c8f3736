#include "solvers/linear/jacobian_solver.h"

#include "ops/linalg/lu.h"
#include "weir/manipulation.h"

namespace weir::solvers {
namespace {

constexpr std::int64_t most_dense_unknowns = 512;

/// A matrix up to this size is held as separate vectors, and is inverted by written-out steps. A
/// loop round it then stays scalar code, which under vmap runs one system in each lane.
constexpr std::int64_t most_unrolled_unknowns = 8;

Array as_vector(const Array& x) { return ops::reshaped(x, {x.size()}); }

/// The columns of the inverse, from those of the matrix, by Gauss-Jordan elimination on the
/// columns.
Leaves inverse_columns(Leaves columns, const Leaves& identity) {
  Leaves inverse = identity;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    for (std::size_t j = k + 1; j < columns.size(); ++j) {
      const Array is_larger = abs(columns[j][k]) > abs(columns[k][k]);
      for (Leaves* side : {&columns, &inverse}) {
        Array &pivot = (*side)[k], &other = (*side)[j];
        std::tie(pivot, other) =
            std::pair(where(is_larger, other, pivot), where(is_larger, pivot, other));
      }
    }
    const Array reciprocal = literal(1, columns[k].dtype()) / columns[k][k];
    columns[k] = columns[k] * reciprocal;
    inverse[k] = inverse[k] * reciprocal;
    for (std::size_t j = 0; j < columns.size(); ++j) {
      if (j == k) continue;
      const Array factor = columns[j][k];
      columns[j] = columns[j] - factor * columns[k];
      inverse[j] = inverse[j] - factor * inverse[k];
    }
  }
  return inverse;
}

LinearMap unrolled_inverse(const LinearMap& apply, const Array& like) {
  const Leaves inverse = without_derivatives([&] {
    Leaves identity, columns;
    for (std::int64_t j = 0; j < like.size(); ++j) {
      identity.push_back(cast(ops::positions({like.size()}) == literal(static_cast<double>(j), i64),
                              like.dtype()));
      columns.push_back(as_vector(apply(ops::reshaped(identity.back(), like.shape()))));
    }
    return inverse_columns(columns, identity);
  });
  return [inverse](const Array& b) {
    Array x;
    for (std::size_t j = 0; j < inverse.size(); ++j) x = ops::plus(x, inverse[j] * as_vector(b)[j]);
    return ops::reshaped(x, b.shape());
  };
}

}  // namespace

Array images_of_basis(const LinearMap& apply, const Array& like) {
  const auto image = [&](const Leaves& row) {
    return Leaves{as_vector(apply(ops::reshaped(row[0], like.shape())))};
  };
  const Array identity = ops::identity_like(Spec{{like.size(), like.size()}, like.dtype()});
  return ops::for_batch(for_caller(image), {identity}, {true}, like.size())[0];
}

LinearMap dense_inverse(const LinearMap& apply, const Array& like) {
  if (like.size() == 0) return [](const Array& b) { return b; };
  if (like.size() <= most_unrolled_unknowns) return unrolled_inverse(apply, like);
  const auto [scales, factors] = without_derivatives([&] {
    const Array matrix = ops::swapped(images_of_basis(apply, like));
    const Array sizes = ops::row_scales(matrix);
    return std::pair(sizes, ops::Factors::of(matrix / sizes));
  });
  return [sizes = scales, lu = factors](const Array& b) {
    return ops::reshaped(lu.solve(ops::reshaped(b, {b.size(), 1}) / sizes), b.shape());
  };
}

bool JacobianSolver::is_dense(const Array& like) const {
  return method == LinearMethod::dense || (method == LinearMethod::automatic && !preconditioner &&
                                           like.size() <= most_dense_unknowns);
}

LinearSolver JacobianSolver::for_matrix(const LinearMap& apply, const Array& x,
                                        const Array& atol) const {
  if (is_dense(x)) {
    LinearAlgorithm algorithm =
        direct(dense_rtol, settings.on_failure,
               "the Jacobian is singular at the solution, which therefore has no derivative.");
    algorithm.ignores_zeros = !dense_rtol;
    return {{apply, dense_inverse(apply, x)}, x, algorithm};
  }
  KrylovSettings chosen = settings;
  if (method == LinearMethod::gmres) chosen.method = detail::Krylov::gmres;
  if (method == LinearMethod::bicgstab) chosen.method = detail::Krylov::bicgstab;
  if (method == LinearMethod::cg) chosen.method = detail::Krylov::cg;
  LinearMap inverse;
  if (preconditioner) {
    inverse = Packing({x}).packed(on_one_leaf(as_users_code(preconditioner)(apply, x)),
                                  "preconditioner's result");
  }
  return {{apply, inverse}, x, krylov(chosen, x.dtype()), atol};
}

}  // namespace weir::solvers
