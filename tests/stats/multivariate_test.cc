// Supports and distributions of matrices, the multinomial distribution, and categorical draws.
#include <cmath>
#include <functional>

#include "tests/support/helpers.h"
#include "weir/stats/model.h"

namespace weir::test {
namespace {

using stats::Distribution;
using stats::Support;
using testing::Each;
using testing::IsNan;
using MatrixFunction = std::function<Array(const Array&)>;

std::vector<Support> matrix_supports() {
  return {Support::correlation(), Support::correlation_cholesky(), Support::covariance(),
          Support::covariance_cholesky()};
}

Array example_scale() { return array({{2.0, 0.75, -0.5}, {0.75, 1.0, 0.25}, {-0.5, 0.25, 1.5}}); }

Array example_correlation(double strength) {
  return eye(3) + strength * array({{0.0, 0.5, -0.25}, {0.5, 0.0, 0.125}, {-0.25, 0.125, 0.0}});
}

TEST(MatrixSupport, ConstrainLandsInsideAndUnconstrainUndoesIt) {
  for (const Support& support : matrix_supports()) {
    SCOPED_TRACE(support.describe());
    EXPECT_EQ(support.event_rank(), 2);
    for (const auto& [shape, dtype] :
         {std::pair(Shape(2, 4, 4), f64), {Shape(3, 3), f32}, {Shape(1, 1), f64}}) {
      const Array free = 1.5 * noise(1, support.free_shape(shape), dtype);
      const auto [value, log_jacobian] = support.constrain(free);
      EXPECT_EQ(value.shape(), shape);
      EXPECT_EQ(value.dtype(), dtype);
      EXPECT_EQ(log_jacobian.dtype(), dtype);
      EXPECT_TRUE(all(support.contains(value)));
      EXPECT_THAT(values(support.unconstrain(value)),
                  near(values(free), dtype == f64 ? 1e-11 : 1e-4));
    }
    EXPECT_THAT(values(support.constrain(zeros(support.free_shape({3, 3}))).value),
                near(values(eye(3))));
  }
}

TEST(MatrixSupport, LogJacobianIsThatOfTheMapToTheLowerTriangle) {
  for (const Support& support : matrix_supports()) {
    SCOPED_TRACE(support.describe());
    const Array free = 2 * noise(2, support.free_shape({4, 4}));
    const Array positions =
        nonzero(reshape(tril(ones({4, 4}), free.size() == 6 ? -1 : 0), {16}))[0];
    const MatrixFunction map = [&](const Array& u) {
      return reshape(support.constrain(u).value, {16})[positions];
    };
    EXPECT_THAT(values(support.constrain(free).log_jacobian),
                near(values(slogdet(jit(jacobian(map))(free)).second), 1e-10));
  }
}

TEST(MatrixSupport, OtherMatricesAreOutside) {
  const Array candidates =
      stack({example_correlation(1), example_scale(), cholesky(example_correlation(1)),
             cholesky(example_scale()), example_correlation(3), -eye(3)});
  const std::vector<std::vector<double>> expected = {
      {1, 0, 0, 0, 0, 0}, {0, 0, 1, 0, 0, 0}, {1, 1, 0, 0, 0, 0}, {0, 0, 1, 1, 0, 0}};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Support support = matrix_supports()[i];
    EXPECT_EQ(values(support.contains(candidates)), expected[i]) << support.describe();
    EXPECT_EQ(values(all(isfinite(support.unconstrain(candidates)), -1)), expected[i]);
  }
  EXPECT_THAT(message_of<ShapeError>([] {
                return Support::covariance().free_shape({2, 3});
              }),
              HasSubstr("two last axes of the same positive size"));
  EXPECT_THAT(message_of<ShapeError>([] { return Support::correlation().constrain(zeros({4})); }),
              HasSubstr("n (n - 1) / 2 free numbers"));
  EXPECT_EQ(stats::flat(Support::covariance(), {5, 2, 2}).event_shape(), Shape(2, 2));
}

TEST(MatrixFamilies, LogProbMatchesScipyAndMpmath) {
  const Array x = array({{4.0, 1.0, 0.5}, {1.0, 3.0, -1.0}, {0.5, -1.0, 2.0}});
  EXPECT_NEAR(stats::wishart(5.5, example_scale()).log_prob(x).item<double>(), -12.416431208812904,
              1e-12);
  EXPECT_NEAR(stats::inverse_wishart(5.5, example_scale()).log_prob(x).item<double>(),
              -20.99755427318803, 1e-12);
  EXPECT_NEAR(stats::lkj(3, 2.5).log_prob(example_correlation(1)).item<double>(),
              -0.96094420009586236, 1e-13);
  EXPECT_NEAR(stats::lkj(3, 1e12).log_prob(example_correlation(0x1p-20)).item<double>(),
              39.431008868994805, 1e-11);
  EXPECT_EQ(stats::lkj(3, 2).log_prob(example_correlation(3)).item<double>(), -inf);
  EXPECT_THAT(values(stats::lkj(3, 0).log_prob(eye(3))), Each(IsNan()));
  EXPECT_THAT(values(stats::wishart(2, eye(3)).log_prob(-x)), Each(IsNan()));
  EXPECT_THAT(values(stats::wishart(5, -eye(3)).sample(random::key(0))), Each(IsNan()));
  EXPECT_THROW((void)stats::lkj(0, 1), ValueError);
  EXPECT_THROW((void)stats::wishart(5, ones({2, 3})), ShapeError);
}

/// A family of matrices and the family of their factors, as functions of one parameter.
struct MatrixForms {
  std::function<Distribution(const Array&)> matrix, factor;
};

class MatrixFamily : public testing::TestWithParam<int> {
 protected:
  static MatrixForms forms() {
    const std::vector<MatrixForms> table = {
        {[](const Array& c) { return stats::lkj(3, c); },
         [](const Array& c) { return stats::lkj_cholesky(3, c); }},
        {[](const Array& df) { return stats::wishart(df, example_scale()); },
         [](const Array& df) { return stats::wishart_cholesky(df, cholesky(example_scale())); }},
        {[](const Array& df) { return stats::inverse_wishart(df, example_scale()); },
         [](const Array& df) {
           return stats::inverse_wishart_cholesky(df, cholesky(example_scale()));
         }}};
    return table[GetParam()];
  }
};

TEST_P(MatrixFamily, BothFormsGiveAModelTheSameDensity) {
  const auto density_with = [](const std::function<Distribution(const Array&)>& make) {
    return stats::Posterior([make](stats::Model& model) {
      model.parameter("x", make(model.parameter("shape", stats::uniform(3, 9))));
    });
  };
  const stats::Posterior of_matrix = density_with(forms().matrix);
  const stats::Posterior of_factor = density_with(forms().factor);
  const auto first = jit([&](const Array& free) { return of_matrix.log_density(free); });
  const auto second = jit([&](const Array& free) { return of_factor.log_density(free); });
  const Array free = noise(3, {of_matrix.size()});
  EXPECT_THAT(values(first(free)), near(values(second(free)), 1e-11));
  const GradientCheck result = check_grads(first, free, {.forward = false});
  EXPECT_TRUE(result) << result.message;
  // Here the matrix has rounded to a singular one.
  EXPECT_TRUE(isfinite(first(full(free.shape(), -30.0))));

  const Distribution d = forms().factor(5.5);
  const stats::Placement placement = d.support().place(free[Slice{1}]);
  EXPECT_THAT(values(d.log_prob_at(placement)), near(values(d.log_prob(placement.value)), 1e-11));
}

// The score, the gradient of the log density in the free numbers, has a mean of 0 under the
// density, and its products with the free numbers have the mean -1.
TEST_P(MatrixFamily, DrawsFollowTheDensity) {
  constexpr int count = 3000;
  const Distribution d = forms().matrix(5.5);
  const Support support = d.support();
  const Array draws = jit([&](const Array& key) { return d.sample(key, {count}); })(random::key(4));
  EXPECT_TRUE(all(support.contains(draws)));
  EXPECT_TRUE(
      all(forms().factor(5.5).support().contains(forms().factor(5.5).sample(random::key(5)))));
  const Array free = support.unconstrain(draws);
  const Array score = jit(grad([&](const Array& u) {
    const auto [value, log_jacobian] = support.constrain(u);
    return sum(d.log_prob(value)) + log_jacobian;
  }))(free);
  for (const Array& centered : {score, score * free + 1}) {
    EXPECT_TRUE(all(abs(mean(centered, 0)) < 4 * stddev(centered, 0) / std::sqrt(count)))
        << mean(centered, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(LkjAndWishart, MatrixFamily, testing::Range(0, 3));

TEST(Multinomial, LogProbIsAccurateForSmallAndHugeCounts) {
  const Array p = array({2.0, 3.0, 5.0});
  const Array k = array({{1, 3, 6}, {1, 3, 5}, {-1, 5, 6}});
  const double expected = std::log(840 * 0.2 * std::pow(0.3, 3) * std::pow(0.5, 6));
  for (const Distribution& d : {stats::multinomial(10, p), stats::multinomial_logit(10, log(p))}) {
    EXPECT_THAT(values(d.log_prob(k)), ElementsAre(DoubleNear(expected, 1e-13), -inf, -inf));
    EXPECT_THAT(values(d.support().contains(k)), ElementsAre(1, 0, 0));
  }
  // The references are from mpmath.
  const Array huge = array({250000010000000.0, 249999970000000.0, 500000020000000.0});
  EXPECT_NEAR(stats::multinomial(1e15, array({1.0, 1.0, 2.0})).log_prob(huge).item<double>(),
              -37.043785553920168, 1e-11);
  EXPECT_NEAR(stats::negative_binomial(1e15, 2e15).log_prob(1000000050000000.0).item<double>(),
              -19.224392632862246, 1e-8);
  EXPECT_NEAR(stats::multinomial(3, array({0.0, 1.0})).log_prob(array({0, 3})).item<double>(), 0,
              1e-15);
  EXPECT_EQ(stats::multinomial(0, p).log_prob(zeros({3})).item<double>(), 0);
  EXPECT_THAT(values(stats::multinomial(10, -p).log_prob(k)), Each(IsNan()));

  const auto in_logits =
      jit([&](const Array& logits) { return stats::multinomial_logit(10, logits).log_prob(k[0]); });
  EXPECT_THAT(values(grad(in_logits)(log(p))), near({-1, 0, 1}));
  const auto in_weights =
      jit([&](const Array& weights) { return stats::multinomial(10, weights).log_prob(k[0]); });
  EXPECT_THAT(values(grad(in_weights)(p)), near({-0.5, 0, 0.2}));
}

TEST(Multinomial, DrawsHaveTheRightMoments) {
  const Array p = array({0.2, 0.3, 0.5});
  const Array n = array({10, 1000});
  const Distribution d = stats::multinomial_logit(n, log(p));
  const Array draws = d.sample(random::key(1), {3000});
  EXPECT_EQ(draws.shape(), Shape(3000, 2, 3));
  EXPECT_TRUE(all(d.support().contains(draws)));
  const Array expected = n[{all, newaxis}] * p;
  EXPECT_TRUE(all(abs(mean(draws, 0) - expected) < 4 * sqrt(expected / 3000)));
  EXPECT_THAT(values(var(draws, 0) / (expected * (1 - p))), Each(DoubleNear(1, 0.12)));
}

TEST(Categorical, DrawingNFromNCategoriesIsNotQuadratic) {
  const auto work = [](int n) {
    const Array weights = ones({n});
    const Array key = random::key(1);
    return elements_during([&] { return random::categorical(key, weights, -1, {n}); }) +
           elements_during([&] { return stats::categorical(weights).sample(key, {n}); });
  };
  EXPECT_LT(work(8000), 12 * work(1000));
}

TEST(Categorical, EachRowOfABatchHasItsOwnDistribution) {
  const Array p = array({{0.0, 0.5, 0.0, 0.5, 0.0}, {0.1, 0.0, 0.2, 0.3, 0.4}});
  const Array draws =
      random::categorical(random::key(2), matrix_transpose(log(p) + 800), 0, {4000, 2});
  const Array shares = mean(draws[{ellipsis, newaxis}] == arange(5), 0);
  EXPECT_THAT(values(shares), near(values(p), 0.03));
  EXPECT_EQ(values(shares == 0), values(p == 0));
  EXPECT_EQ(random::categorical(random::key(3), array({0.0, inf, 0.0})).item<int>(), 1);
  EXPECT_EQ(random::categorical(random::key(3), zeros({1})).item<int>(), 0);
  EXPECT_THROW((void)random::categorical(random::key(3), zeros({0})), ShapeError);
  EXPECT_THROW((void)random::categorical(random::key(3), p, -1, {3}), ShapeError);
}

}  // namespace
}  // namespace weir::test
