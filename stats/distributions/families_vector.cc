// Distributions of vectors.
#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

Sited all_positive(In x) { return every(x > 0); }

struct Dirichlet : Formulas {
  static constexpr const char* name = "dirichlet";
  static constexpr DType least = f64;
  static constexpr std::array<int, 4> own_axes{1};
  static constexpr bool vectors = true;
  static Support support(In /*concentration*/) { return Support::simplex(); }
  static constexpr OpenInterval draws_within{0, infinity};

  /// The density of independent gamma variables, given that their sum is 1. Any common rate would
  /// do, and the total concentration puts each variable near its mode. The last term is 0, and
  /// removes the rate's contribution from the derivative in x.
  static Sited log_prob(const Variate& x, In concentration) {
    const Sited total = sum(concentration, -1);
    const Sited size = sum(x.value(), -1);
    const Variate one({1.0, total.site});
    return sum(log_gamma_density(x, concentration, total[{ellipsis, newaxis}]), -1) -
           log_gamma_density(one, total, total) + total * (size - stop_gradient(size));
  }
  static Sited draw(const Draw& draw, In concentration) {
    return softmax(draw(random::loggamma(draw.key, concentration, draw.shape)));
  }
};

/// How near to 1 a sum must be depends on the type that the values came in, so they are tested
/// before they are widened.
class DirichletFamily final : public FamilyOf<Dirichlet, 0> {
 public:
  explicit DirichletFamily(const Operand& concentration)
      : FamilyOf({&concentration}), concentration_(*concentration) {}

 private:
  Array evaluate(In x, const Placement* placement) const override {
    const Sited inside{support().contains(x), x.site};
    return if_valid(all_positive({concentration_, x.site}),
                    where(inside, FamilyOf::evaluate(x, placement), -infinity));
  }

  Array concentration_;
};

struct MultivariateNormalCholesky : Formulas {
  static constexpr const char* name = "multivariate_normal_cholesky";
  static constexpr std::array<int, 4> own_axes{1, 2};
  static constexpr bool vectors = true;
  static Support support(In /*mean*/, In /*factor*/) { return Support::real_vector(); }

  /// The squared Mahalanobis distance. With a single matrix, all the vectors go through one solve.
  static Sited squared_distance(In offset, In factor) {
    const TriangleOptions lower{.lower = true};
    if (factor.array.ndim() > 2) {
      return sum(square(solve_triangular(factor, offset[{ellipsis, newaxis}], lower)),
                 Axes(-2, -1));
    }
    const Shape batch = leading_axes(offset.shape(), 1);
    const Sited rows = reshape(offset, Shape{batch.elements(), offset.shape()[-1]});
    return reshape(sum(square(solve_triangular(factor, matrix_transpose(rows), lower)), 0), batch);
  }
  static Sited log_prob(In x, In mean, In factor) {
    const auto size = static_cast<double>(factor.shape()[-1]);
    return -0.5 * squared_distance(x - mean, factor) -
           (sum(log(diagonal(factor)), -1) + size * log_root_two_pi);
  }
  static Sited draw(const Draw& draw, In mean, In factor) {
    const Sited spread =
        matmul(draw.normal()[{ellipsis, newaxis, all}], matrix_transpose(tril(factor)));
    return if_valid(all_positive(diagonal(factor))[{ellipsis, newaxis}],
                    mean + spread[{ellipsis, 0, all}]);
  }
};

struct MultivariateNormal : MultivariateNormalCholesky {
  static constexpr const char* name = "multivariate_normal";
};

/// The mean as vectors of the matrices' size. A scalar mean is broadcast.
Sited mean_for(const char* who, const Operand& mean, const Operand& matrix) {
  const Shape& square = given(who, matrix).shape();
  if (square.rank() < 2 || square[-1] != square[-2]) {
    fail<ShapeError>(mean.site(), who, "the argument must hold square matrices, but has the shape ",
                     square, ".");
  }
  Sited center{given(who, mean), mean.site()};
  if (mean->ndim() == 0) {
    return broadcast_to(as(center, float_type({*mean, *matrix}, mean.site())), Shape{square[-1]});
  }
  if (mean->shape()[-1] != square[-1]) {
    fail<ShapeError>(mean.site(), who, "a mean of shape ", mean->shape(),
                     " does not fit a matrix of shape ", square, ".");
  }
  return center;
}

}  // namespace

Distribution dirichlet(const Operand& concentration) {
  return Distribution(std::make_shared<DirichletFamily>(concentration));
}

Distribution multivariate_normal(const Operand& mean, const Operand& covariance) {
  const Sited center = mean_for(MultivariateNormal::name, mean, covariance);
  const Array factor = cholesky({*covariance, mean.site()});
  return distribution_of<MultivariateNormal, Operand, Operand>(center, {factor, mean.site()});
}

Distribution multivariate_normal_cholesky(const Operand& mean, const Operand& factor) {
  const Sited center = mean_for(MultivariateNormalCholesky::name, mean, factor);
  return distribution_of<MultivariateNormalCholesky, Operand, Operand>(center, factor);
}

}  // namespace weir::stats
