// Distributions of correlation and covariance matrices. Each is written once in terms of the
// Cholesky factor, and serves both the matrices and their factors.
#include <cmath>
#include <utility>

#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "stats/distributions/support_matrix.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

/// A Cholesky factor in f64, and the logarithm of its diagonal.
struct Factor {
  Sited matrix, log_diagonal;
};

class MatrixFamily : public Family {
 public:
  std::string name() const override { return name_; }
  Support support() const override { return support_; }
  Shape batch_shape() const override { return batch_; }
  Shape event_shape() const override { return {rows_, rows_}; }

  Array log_prob(const Operand& x) const override {
    const Sited value{*x, x.site()};
    const Sited inside{support_.contains(x), x.site()};
    const Sited factor = set_.factor_of(as(value, f64), inside);
    Sited log_diagonal = log(diagonal(factor));
    if (set_.is_correlation) {
      // A diagonal element near 1 is more accurately known from the rest of its row.
      const Sited rest = sum(square(tril(factor, -1)), -1);
      log_diagonal = where(rest < 0.5, 0.5 * log1p(-rest), log_diagonal);
    }
    return finished(value, inside, {factor, log_diagonal});
  }

  /// A placement in the family's own support has the factor, even if the matrix has rounded to a
  /// singular one.
  Array log_prob_at(const Placement& x, Site site) const override {
    if (!x.log_diagonal.has_value() || x.factor.has_value() == set_.is_factor)
      return log_prob({x.value, site});
    const Sited factor = as({set_.is_factor ? x.value : x.factor, site}, f64);
    const Sited inside =
        set_.is_correlation ? every(abs(sum(square(factor), -1) - 1) < 1e-4) : Sited{true, site};
    return finished({x.value, site}, inside, {factor, as({x.log_diagonal, site}, f64)});
  }

  Array sample(const Operand& key, const Shape& shape) const override {
    const Sited value = set_.value_of(draw_factor({{*key, key.site()}, shape}));
    return as(if_valid(valid(key.site())[{ellipsis, newaxis, newaxis}], value),
              float_type(parameters_, key.site()));
  }

 protected:
  MatrixFamily(const char* name, Support support, std::int64_t rows, const Shape& batch,
               std::vector<Array> parameters)
      : name_(name),
        support_(std::move(support)),
        set_(*MatrixSet::of(support_)),
        rows_(rows),
        batch_(batch),
        parameters_(std::move(parameters)) {}

  std::int64_t rows() const { return rows_; }
  Sited parameter(std::size_t i, Site site) const {
    return astype(Sited{parameters_[i], site}, f64);
  }

  virtual Sited valid(Site site) const = 0;

  /// The log density of the matrix that has this factor.
  virtual Sited log_matrix_density(const Factor& factor) const = 0;
  virtual Sited draw_factor(const Draw& draw) const = 0;

 private:
  Array finished(In value, In inside, const Factor& factor) const {
    Sited log_density = log_matrix_density(factor);
    if (set_.is_factor) log_density = log_density + set_.log_product_jacobian(factor.log_diagonal);
    std::vector<Array> arrays = parameters_;
    arrays.push_back(value);
    return as(if_valid(valid(value.site), only_where(inside, log_density)),
              float_type(arrays, value.site));
  }

  const char* name_;
  Support support_;
  MatrixSet set_;
  std::int64_t rows_;
  Shape batch_;
  std::vector<Array> parameters_;
};

class Lkj final : public MatrixFamily {
 public:
  Lkj(const char* name, Support support, std::int64_t size, const Operand& concentration)
      : MatrixFamily(name, std::move(support), size, given(name, concentration).shape(),
                     {*concentration}) {
    if (size < 1)
      fail<ValueError>(concentration.site(), name, "the size is ", size,
                       ", and must be at least 1.");
  }

 private:
  Sited valid(Site site) const override {
    const Sited concentration = parameter(0, site);
    return (concentration > 0) & isfinite(concentration);
  }

  /// The normalising constant is the product over k from 1 to n - 1 of
  /// gamma(c + (n - 1) / 2) / (pi^(k / 2) gamma(c + (n - 1 - k) / 2)), for the concentration c.
  Sited log_matrix_density(const Factor& factor) const override {
    const Sited concentration = parameter(0, factor.matrix.site);
    const Sited half_k = 0.5 * positions_along(factor.log_diagonal);
    const Sited base =
        concentration[{ellipsis, newaxis}] + (0.5 * static_cast<double>(rows() - 1) - half_k);
    const Sited log_constants =
        log_rising_factorial(base, half_k) - half_k * std::log(std::numbers::pi);
    return 2 * (concentration - 1) * sum(factor.log_diagonal, -1) + sum(log_constants, -1);
  }

  /// The free numbers of the support are independent. For one in column j, (1 + tanh(u)) / 2 has
  /// the distribution beta(b, b) with b = c + (n - 2 - j) / 2, so 2 u is the log of a ratio of
  /// gammas.
  Sited draw_factor(const Draw& draw) const override {
    std::vector<double> offsets;
    for (std::int64_t i = 0; i < rows(); ++i) {
      for (std::int64_t j = 0; j < i; ++j)
        offsets.push_back(0.5 * static_cast<double>(rows() - 2 - j));
    }
    const Site site = draw.key.site;
    const Sited b = parameter(0, site)[{ellipsis, newaxis}] + array(offsets, {}, {}, site);
    const Shape shape = joined(leading_axes(draw.shape, 2), {offsets.size()});
    const auto [first, second] = random::split<2>(draw.key);
    const Sited free = 0.5 * (draw(random::loggamma(draw(first), b, shape)) -
                              draw(random::loggamma(draw(second), b, shape)));
    return draw(Support::correlation_cholesky().constrain(free).value);
  }
};

/// The Wishart density of L L' for the scale C C', by Bartlett's decomposition: the elements of
/// A = C^-1 L are independent, with normal ones below the diagonal and A[i, i]^2 chi-squared with
/// df - i degrees of freedom. The last term is the Jacobian from the matrix to A.
Sited log_wishart_density(In df, const Factor& value, const Factor& scale) {
  const Sited a = solve_triangular(scale.matrix, value.matrix, TriangleOptions{.lower = true});
  const Sited i = positions_along(a);
  const auto rows = static_cast<double>(a.shape()[-1]);
  const Sited log_half_square = 2 * (value.log_diagonal - scale.log_diagonal) - log_two;
  const Sited on_diagonal = log_gamma_kernel(0.5 * (df[{ellipsis, newaxis}] - i),
                                             0.5 * square(diagonal(a)), log_half_square);
  const Sited below_diagonal = -0.5 * sum(square(tril(a, -1)), -1) - i * log_root_two_pi;
  return sum(
      on_diagonal + below_diagonal - ((rows + 1 - i) * value.log_diagonal + i * scale.log_diagonal),
      -1);
}

struct WishartForm {
  const char* name;
  bool is_inverse;
  bool is_factor;  ///< Whether the values and the scale are Cholesky factors.
};

class Wishart final : public MatrixFamily {
 public:
  Wishart(const WishartForm& form, const Shape& batch, In df, In scale)
      : MatrixFamily(form.name,
                     form.is_factor ? Support::covariance_cholesky() : Support::covariance(),
                     scale.shape()[-1], batch, {df, scale}),
        form_(form) {}

 private:
  Factor scale_factor(Site site) const {
    const Sited scale = parameter(1, site);
    const Sited factor = form_.is_factor ? tril(scale) : cholesky_of(scale);
    return {factor, log(diagonal(factor))};
  }

  Sited valid(Site site) const override {
    const Sited df = parameter(0, site);
    return (df > rows() - 1) & isfinite(df) & every(isfinite(scale_factor(site).log_diagonal));
  }

  /// The inverse Wishart density is the Wishart density with the value and the scale exchanged,
  /// times the ratio of their determinants to the power (n + 1) / 2.
  Sited log_matrix_density(const Factor& factor) const override {
    const Sited df = parameter(0, factor.matrix.site);
    const Factor scale = scale_factor(df.site);
    if (!form_.is_inverse) return log_wishart_density(df, factor, scale);
    return log_wishart_density(df, scale, factor) +
           (rows() + 1) * sum(scale.log_diagonal - factor.log_diagonal, -1);
  }

  /// With its rows and columns reversed, Bartlett's A is an upper triangular U for which U U' is a
  /// standard Wishart draw. The factor of an inverse Wishart draw is then C U'^-1.
  Sited draw_factor(const Draw& draw) const override {
    const auto [first, second] = random::split<2>(draw.key);
    const Sited normals = draw(random::normal(draw(first), draw.shape));
    const Sited df = parameter(0, normals.site)[{ellipsis, newaxis}] - positions_along(normals);
    const Sited log_halves =
        draw(random::loggamma(draw(second), 0.5 * df, leading_axes(draw.shape, 1)));
    const Sited roots = exp(0.5 * (log_halves + log_two));
    const Sited a = where(identity_like(normals) > 0, roots[{ellipsis, newaxis}], tril(normals));
    const Sited scale = scale_factor(normals.site).matrix;
    if (!form_.is_inverse) return tril(matmul(scale, a));
    return tril(matrix_transpose(solve_triangular(flip(a, Axes(-2, -1)), matrix_transpose(scale))));
  }

  WishartForm form_;
};

Distribution wishart_of(const WishartForm& form, const Operand& df, const Operand& scale) {
  const Site site = df.site();
  const Shape& shape = given(form.name, scale).shape();
  if (shape.rank() < 2 || shape[-1] != shape[-2] || shape[-1] == 0) {
    fail<ShapeError>(site, form.name,
                     "the scale must hold square matrices that are not empty, but has the shape ",
                     shape, ".");
  }
  const auto batch = joint_shape({given(form.name, df).shape(), leading_axes(shape, 2)});
  if (!batch) {
    fail<ShapeError>(site, form.name, "parameters of shapes ", df->shape(), " and ", shape,
                     " do not broadcast.");
  }
  return Distribution(
      std::make_shared<Wishart>(form, *batch, Sited{*df, site}, Sited{*scale, site}));
}

}  // namespace

Distribution lkj(std::int64_t size, const Operand& concentration) {
  return Distribution(std::make_shared<Lkj>("lkj", Support::correlation(), size, concentration));
}

Distribution lkj_cholesky(std::int64_t size, const Operand& concentration) {
  return Distribution(
      std::make_shared<Lkj>("lkj_cholesky", Support::correlation_cholesky(), size, concentration));
}

Distribution wishart(const Operand& df, const Operand& scale) {
  return wishart_of({.name = "wishart", .is_inverse = false, .is_factor = false}, df, scale);
}

Distribution inverse_wishart(const Operand& df, const Operand& scale) {
  return wishart_of({.name = "inverse_wishart", .is_inverse = true, .is_factor = false}, df, scale);
}

Distribution wishart_cholesky(const Operand& df, const Operand& factor) {
  return wishart_of({.name = "wishart_cholesky", .is_inverse = false, .is_factor = true}, df,
                    factor);
}

Distribution inverse_wishart_cholesky(const Operand& df, const Operand& factor) {
  return wishart_of({.name = "inverse_wishart_cholesky", .is_inverse = true, .is_factor = true}, df,
                    factor);
}

}  // namespace weir::stats
