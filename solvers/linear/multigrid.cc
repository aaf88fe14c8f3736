// Geometric multigrid as a preconditioner. Each coarser level has the Galerkin operator P' A P,
// where P interpolates linearly, so the levels need to know nothing of the boundary conditions or
// the coefficients. The V-cycle is linear, and is symmetric and definite if the operator is.
#include <cmath>

#include "ops/linalg/matrices.h"
#include "ops/trace/call.h"
#include "solvers/linear/grid.h"
#include "solvers/linear/jacobian_solver.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"

namespace weir::solvers {
namespace {

constexpr std::int64_t most_coarsest_unknowns = 200;

/// Converts between the user's arrays and fields.
class FieldLayout {
 public:
  FieldLayout(const Array& x, const MultigridOptions& options)
      : given_{core::compute_type(x.dtype()), x.shape()},
        shape_(options.shape.value_or(x.shape())) {
    if (!is_inexact(x.dtype()))
      core::fail<TypeError>("the unknowns must be floating-point, not ", type_of(x), ".");
    if (shape_.elements() != x.size() || x.size() == 0)
      core::fail<ShapeError>("a grid of the shape ", shape_, " does not suit ", type_of(x), ".");
    if (options.component_axis) {
      component_axis_ = core::resolve_axis(*options.component_axis, shape_.rank());
    } else {
      shape_.insert(0, 1);
    }
    if (shape_.rank() < 2 || shape_.rank() > 4)
      core::fail<ShapeError>("the grid has ", shape_.rank() - 1, " directions, and not 1, 2 or 3.");
  }

  const core::Type& given() const { return given_; }

  Array field(const Array& x) const {
    return ops::moved_axis(ops::reshaped(x, shape_), component_axis_, 0);
  }

  Array array(const Array& field) const {
    return ops::reshaped(ops::moved_axis(field, 0, component_axis_), given_.shape);
  }

  /// Traces the user's operator, as one on fields.
  LinearMap on_fields(const LinearMap& apply) const {
    const Array like = ops::constant(0, given_);
    const LinearMap checked = Packing({like}, Packing::Complex::kept).packed(on_one_leaf(apply));
    return traced([&](const Array& x) { return field(checked(array(x))); }, field(like));
  }

 private:
  core::Type given_;
  Shape shape_;
  int component_axis_ = 0;
};

struct Level {
  Array weights;    ///< For the smoother: the reciprocals of the signed row sums.
  Stencil coarser;  ///< The operator of the next level.
};

struct Hierarchy {
  Leaves wraps;
  std::vector<Level> levels;
  Array coarsest_inverse;
};

/// A singular operator, as with periodic or Neumann conditions, needs a pseudo-inverse. With B the
/// inverse of A plus a little of its diagonal, B A B is that.
Array filtered_inverse(const LinearMap& apply, const core::Type& field) {
  const Array given = ops::swapped(images_of_basis(apply, ops::constant(0, field)));
  const Array matrix = cast(given, result_type(field.dtype, f64));
  const Array diagonal = ops::main_diagonal(matrix);
  const Array shift = std::sqrt(epsilon_of(field.dtype)) * where(diagonal == 0, 1, diagonal);
  const Array inverse = inv(matrix + ops::identity_like(matrix) * shift);
  return cast(matmul(inverse, matmul(matrix, inverse)), field.dtype);
}

Hierarchy hierarchy_of(LinearMap apply, core::Type field) {
  Hierarchy hierarchy{periodic_directions(apply, field), {}, {}};
  while (field.shape.elements() > most_coarsest_unknowns && coarsened(field) != field) {
    const LinearMap galerkin = [&](const Array& coarse) {
      return restricted(apply(prolonged(coarse, field.shape, hierarchy.wraps)), hierarchy.wraps);
    };
    const Stencil stencil = Stencil::of(galerkin, coarsened(field));
    if (hierarchy.levels.empty()) {
      const Array trial = irregular_like(stencil.coefficients[0]) - 1.5, image = galerkin(trial);
      check(~(squared_norm(stencil(trial) - image) > epsilon_of(field.dtype) * squared_norm(image)),
            "the operator is not linear, or couples points that are not nearest neighbours on the "
            "grid. Check the grid's shape, or pass a simpler operator that is like it.");
    }
    const Array sums = signed_row_sums(apply, field);
    hierarchy.levels.push_back({where(sums == 0, 0, 1 / sums), stencil});
    apply = stencil;
    field = coarsened(field);
  }
  hierarchy.coarsest_inverse = filtered_inverse(apply, field);
  return hierarchy;
}

/// The correction for a residual, by two steps of Chebyshev's iteration of the fourth kind (Lottes,
/// 2023). That needs only an upper bound on the eigenvalues, which the weights make 1.
Array smoothed(const LinearMap& apply, const Array& weights, const Array& residual) {
  const Array first = 4.0 / 3 * (weights * residual);
  return 1.2 * first + 2.4 * (weights * (residual - apply(first)));
}

Array v_cycle(const Hierarchy& hierarchy, const LinearMap& apply, const Array& b,
              std::size_t depth) {
  if (depth == hierarchy.levels.size())
    return reshape(matmul(hierarchy.coarsest_inverse, reshape(b, {-1})), b.shape());
  const Level& level = hierarchy.levels[depth];
  Array x = smoothed(apply, level.weights, b);
  const Array coarse =
      v_cycle(hierarchy, level.coarser, restricted(b - apply(x), hierarchy.wraps), depth + 1);
  x = x + prolonged(coarse, b.shape(), hierarchy.wraps);
  return x + smoothed(apply, level.weights, b - apply(x));
}

}  // namespace
}  // namespace weir::solvers

namespace weir {

LinearMap multigrid(const LinearMap& apply, const Operand& x, const MultigridOptions& options) {
  const ops::Call call{"multigrid", x.site()};
  const core::CallerScope scope(call.name, call.site);
  const solvers::FieldLayout layout(*x, options);
  std::optional<solvers::Hierarchy> skeleton;
  detail::Leaves arrays = ops::call_for_leaves(call, [&] {
    const auto build = [&] {
      const Array like = layout.field(ops::constant(0, layout.given()));
      return solvers::hierarchy_of(layout.on_fields(apply), ops::type_of(like));
    };
    return detail::flatten_result(solvers::without_derivatives(build), skeleton);
  });
  return [=, hierarchy = detail::rebuild(*skeleton, std::move(arrays))](const Array& b) {
    return ops::call(call, [&] {
      if (ops::type_of(b) != layout.given()) {
        core::fail<ShapeError>("the preconditioner was made for ", layout.given(), ", not for ",
                               ops::type_of(b), ".");
      }
      return layout.array(solvers::v_cycle(hierarchy, layout.on_fields(apply), layout.field(b), 0));
    });
  };
}

}  // namespace weir
