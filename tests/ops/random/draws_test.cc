// The draws that are built on the basic samplers, by their distributions.
#include <cmath>
#include <numbers>

#include "tests/ops/random/goodness_of_fit.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

Array binomial_chances(double n, double p) {
  const Array k = arange(static_cast<std::int64_t>(n) + 1);
  return exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + xlogy(k, p) + xlog1py(n - k, -p));
}

TEST(Draws, WithoutParameters) {
  for (const DType dtype : {f32, f64}) {
    const Array x = random::laplace(key_for(1), {count}, dtype);
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_TRUE(are_uniform(where(x < 0, exp(x) / 2, 1 - exp(-x) / 2)));
    EXPECT_TRUE(are_uniform(sigmoid(random::logistic(key_for(2), {count}, dtype))));
    EXPECT_TRUE(are_uniform(exp(-exp(-random::gumbel(key_for(3), {count}, dtype)))));
    EXPECT_TRUE(
        are_uniform(atan(random::cauchy(key_for(4), {count}, dtype)) / std::numbers::pi + 0.5));
  }
  EXPECT_TRUE(have_chances(random::rademacher(key_for(5), {count}) + 1, array({0.5, 0.0, 0.5})));
  EXPECT_THROW((void)random::rademacher(key_for(1), {2}, u8), TypeError);
  EXPECT_THROW((void)random::gumbel(key_for(1), {2}, i32), TypeError);
}

TEST(Draws, BitsAreThoseOfJax) {
  const Array key = random::key(7);
  EXPECT_THAT(random::bits(key, {2}).to_vector<std::uint64_t>(),
              ElementsAre(15571024786774969728U, 837714335556982463U));
  EXPECT_THAT(values(random::bits(key, {2}, u32)), ElementsAre(2895194379, 4185947648));
  EXPECT_THAT(values(random::bits(key, {2}, u8)), ElementsAre(11, 0));
  EXPECT_THROW((void)random::bits(key, {2}, i32), TypeError);
}

TEST(Draws, WithParameters) {
  EXPECT_TRUE(are_uniform(ndtr(log(random::lognormal(key_for(1), 0.7, {count})) / 0.7)));
  EXPECT_TRUE(are_uniform(gamma_cdf(2.5, log(random::chisquare(key_for(2), 5, {count}) / 2))));
  const Array x = random::t(key_for(3), 2, {count});
  EXPECT_TRUE(are_uniform(0.5 + x / (2 * sqrt(2 + x * x))));
  EXPECT_TRUE(are_uniform(ndtr(random::t(key_for(4), inf, {count}))));
  EXPECT_TRUE(are_uniform(exp(-pow(random::weibull_min(key_for(5), 3, 1.7, {count}) / 3, 1.7))));
  EXPECT_TRUE(are_uniform(pow(random::pareto(key_for(6), 2.3, {count}), -2.3)));
  EXPECT_TRUE(are_uniform(exp(-square(random::rayleigh(key_for(7), 4, {count}) / 4) / 2)));
}

TEST(Draws, AreDifferentiableAndNanOutOfRange) {
  const auto draws = [](const Array& a) {
    const Array key = key_for(1);
    return stack({random::lognormal(key, a), random::weibull_min(key, a, a), random::pareto(key, a),
                  random::rayleigh(key, a)});
  };
  EXPECT_TRUE(check_grads(draws, array({0.8, 2.0}), {.order = 2}));
  EXPECT_TRUE(all(isnan(draws(-1.0))));
  EXPECT_TRUE(isnan(random::chisquare(key_for(1), 0)) & isnan(random::t(key_for(1), -1)));
  const auto spread = [](const Array& df) {
    return mean(square(random::t(key_for(2), df, {count})));
  };
  EXPECT_NEAR(grad(spread)(Array(10.0)).item<double>(), -2.0 / 64, 0.003);
}

TEST(Draws, Geometric) {
  const Array k = arange(200);
  EXPECT_TRUE(have_chances(random::geometric(key_for(1), 0.2, {count}) - 1, 0.2 * pow(0.8, k)));
  EXPECT_THAT(values(random::geometric(key_for(1), 1, {2})), ElementsAre(1, 1));
  EXPECT_THROW((void)random::geometric(key_for(1), 0), CheckError);
}

TEST(Draws, Binomial) {
  for (const auto& [n, p] : {std::pair(1.0, 0.3),
                             {7.0, 0.8},
                             {19.0, 0.5},
                             {20.0, 0.5},
                             {3000.0, 0.003},
                             {3000.0, 0.004},
                             {100.0, 0.85},
                             {3000.0, 0.4}}) {
    EXPECT_TRUE(
        have_chances(random::binomial(key_for(n + p), n, p, {5 * count}), binomial_chances(n, p)))
        << n << " trials with " << p;
  }
  for (const double n : {1e10, 0x1p53}) {
    const Array k = random::binomial(key_for(1), n, 0.25, {count});
    EXPECT_TRUE(are_uniform(ndtr((k - n / 4) / std::sqrt(n * 3 / 16)))) << n;
    EXPECT_TRUE(have_chances(k & 3, full({4}, 0.25))) << n;
  }
  EXPECT_THAT(values(random::binomial(key_for(1), array({0, 50, 50}), array({0.5, 0.0, 1.0}))),
              ElementsAre(0, 0, 50));
  for (const auto& [n, p] :
       {std::pair(-1.0, 0.5), {2.5, 0.5}, {inf, 0.5}, {30.0, 1.5}, {30.0, std::nan("")}})
    EXPECT_THROW((void)random::binomial(key_for(1), n, p), CheckError);
}

TEST(Draws, Multinomial) {
  const Array counts =
      random::multinomial(key_for(1), 60, array({1.0, 0.0, 6.0, 3.0, 0.0}), {count});
  ASSERT_EQ(counts.shape(), Shape(count, 5));
  EXPECT_TRUE(all(sum(counts, 1) == 60));
  EXPECT_FALSE(any(counts[{all, Slice{1, none, 3}}]));
  EXPECT_TRUE(have_chances(counts[{all, 2}], binomial_chances(60, 0.6)));
  EXPECT_TRUE(have_chances(counts[{all, 0}] + counts[{all, 3}], binomial_chances(60, 0.4)));
  EXPECT_THAT(values(random::multinomial(key_for(1), array({3, 5}), eye(2))),
              ElementsAre(3, 0, 0, 5));
  EXPECT_THROW((void)random::multinomial(key_for(1), 3, array({1.0, -0.5})), CheckError);
}

TEST(Draws, DirichletAndMultivariateNormal) {
  const Array shares = random::dirichlet(key_for(1), array({1.0, 0.5, 2.5}), {count});
  EXPECT_TRUE(allclose(sum(shares, 1), 1));
  EXPECT_TRUE(are_uniform(pow(1 - shares[{all, 0}], 3)));

  const Array matrix = array({{2.0, -1.2}, {-1.2, 1.0}});
  const Array x = random::multivariate_normal(key_for(2), array({5.0, -1.0}), matrix, {count});
  EXPECT_TRUE(are_uniform(ndtr((x[{all, 0}] - 5) / std::sqrt(2))));
  EXPECT_TRUE(are_uniform(ndtr((sum(x, 1) - 4) / std::sqrt(0.6))));
  const Array batch = random::multivariate_normal(key_for(3), zeros({2}), stack({matrix, -matrix}));
  EXPECT_THAT(values(isnan(batch)), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(message_of<ShapeError>(
                  [&] { return random::multivariate_normal(key_for(1), zeros({3}), matrix); }),
              HasSubstr("the mean is f64[3] and the covariance is f64[2,2]"));
}

TEST(Draws, ChoiceWithReplacement) {
  EXPECT_TRUE(have_chances(random::choice(key_for(1), 5, {count}), full({5}, 0.2)));
  const Array weights = array({0.0, 1.0, 0.0, 6.0, 3.0, 0.0});
  const Array draws = random::choice(key_for(2), 6, {count}, {.p = weights});
  EXPECT_TRUE(have_chances(draws, weights / 10));
  EXPECT_TRUE(all(weights[draws] > 0));
  EXPECT_TRUE(
      have_chances(random::choice(key_for(2), 6, {count}, {.p = 2e307 * weights}), weights / 10));
  EXPECT_THAT(
      values(random::choice(key_for(3), counting({2, 3}), {2}, {.p = array({0, 0, 1}), .axis = 1})),
      ElementsAre(2, 2, 5, 5));
}

TEST(Draws, ChoiceWithoutReplacement) {
  const Array p = array({0.1, 0.0, 0.6, 0.3});
  for (const bool has_weights : {false, true}) {
    const auto pair = [&](const Array& key) {
      const Array drawn = random::choice(key, 4, {2}, {false, has_weights ? p : Array()});
      return 4 * drawn[0] + drawn[1];
    };
    const Array chances = has_weights ? outer(p / (1 - p), p) : full({4, 4}, 1.0 / 12);
    EXPECT_TRUE(
        have_chances(vmap(pair)(random::split(key_for(1), count)), ravel(chances * (1 - eye(4)))));
  }
  EXPECT_EQ(unique(random::choice(key_for(2), 100'000, {20, 30}, {.replace = false})).size(), 600);
  EXPECT_THAT(message_of<CheckError>([&] {
                return random::choice(key_for(1), 4, {4}, {false, p});
              }),
              HasSubstr("4 draws need as many positive weights"));
  EXPECT_THROW((void)random::choice(key_for(1), 4, {5}, {.replace = false}), ValueError);
  EXPECT_THROW((void)random::choice(key_for(1), 3, {1}, {.p = p}), ShapeError);
  EXPECT_THROW((void)random::choice(key_for(1), 4, {1}, {.p = 0 * p}), CheckError);
}

TEST(Draws, AreTiledAndWorkInLoops) {
  const auto total = [](const Array& key, std::int64_t n) {
    return sum(random::binomial(key, 100, 0.3, {n})) + sum(random::t(key, 3, {n})) +
           sum(random::choice(key, 1000, {n}, {.p = arange(1000)}));
  };
  const Threads threads(2);
  EXPECT_LT(jit(total).plan(key_for(1), std::int64_t{100'000'007}).peak_bytes(), 4 * MiB);

  const auto survive = [](const Array& step, const Array& alive) {
    return random::binomial(random::fold_in(key_for(1), step), alive, 0.5);
  };
  EXPECT_TRUE(
      have_chances(fori_loop(0, 3, survive, full({count}, 200)), binomial_chances(200, 0.125)));
}

}  // namespace
}  // namespace weir::test
