// The basic samplers, by their distributions.
#include <cmath>
#include <functional>
#include <numbers>

#include "tests/ops/random/goodness_of_fit.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(Distributions, UniformNormalAndExponential) {
  for (const DType dtype : {f32, f64}) {
    EXPECT_TRUE(are_uniform((random::uniform(key_for(1), {count}, dtype, -2, 3) + 2) / 5));
    EXPECT_TRUE(are_uniform(ndtr(random::normal(key_for(2), {count}, dtype))));
    EXPECT_TRUE(are_uniform(exp(-random::exponential(key_for(3), {count}, dtype))));
  }
  EXPECT_LT(max(random::uniform(key_for(1), {count}, bf16, 100, 101)).item<double>(), 101);
}

TEST(Distributions, TruncatedNormal) {
  for (const auto& [low, high] : {std::pair(-1.0, 2.0),
                                  {-HUGE_VAL, HUGE_VAL},
                                  {8.0, HUGE_VAL},
                                  {-51.0, -50.0},
                                  {37.2, 38.0},
                                  {1e3, HUGE_VAL}}) {
    const double side = low > 0 ? -1 : 1;
    const Array x = random::truncated_normal(key_for(std::fmin(high, 7) + 100), low, high, {count});
    const auto below = [&](const Array& bound) {
      return exp(log_ndtr(side * bound) - log_ndtr(side > 0 ? high : -low));
    };
    EXPECT_TRUE(are_uniform((below(x) - below(low)) / (below(high) - below(low)))) << low;
  }
  EXPECT_TRUE(isnan(random::truncated_normal(key_for(1), 2, 1)).item<bool>());
  const auto draw = [](const Array& bounds) {
    return random::truncated_normal(key_for(1), bounds[0], bounds[1], {3});
  };
  for (const Array& bounds : {array({-1.0, 2.0}), array({40.0, 40.5})})
    EXPECT_TRUE(check_grads(draw, bounds, {.step = 1e-6, .tolerance = 1e-4}));
}

TEST(Distributions, Gamma) {
  for (const double a : {1e-3, 0.3, 1.0, 2.5, 150.0}) {
    EXPECT_TRUE(are_uniform(gamma_cdf(a, random::loggamma(key_for(a), a, {count})))) << a;
  }
  EXPECT_TRUE(are_uniform(ndtr((random::gamma(key_for(1), 1e14, {count}) - 1e14) / 1e7)));
  EXPECT_THAT(values(isnan(random::gamma(key_for(1), array({-1.0, 0.0, std::nan(""), 1.0})))),
              ElementsAre(1, 1, 1, 0));
}

TEST(Distributions, AGammaDrawMovesWithItsShapeAtAFixedQuantile) {
  for (const double shape : {1.5, 30.0}) {
    const auto quantiles = [](const Array& a) {
      return gamma_cdf(a, random::loggamma(key_for(1), a, {50}));
    };
    const auto slopes = [&](const Array& a) { return jvp(quantiles, a, 1).second; };
    EXPECT_LT(max(abs(slopes(shape))).item<double>(), 1e-11);
    EXPECT_LT(max(abs(jvp(slopes, Array(shape), 1).second)).item<double>(), 1e-10);
  }
  const auto second_moment = [](const Array& a) {
    return mean(square(random::gamma(key_for(2), a, {count})));
  };
  for (const double a : {0.4, 3.0, 2e5})
    EXPECT_NEAR(grad(second_moment)(Array(a)).item<double>() / (2 * a + 1), 1,
                a > 1e5 ? 1e-4 : 0.06);
}

TEST(Distributions, Beta) {
  EXPECT_TRUE(
      are_uniform(2 / std::numbers::pi * asin(sqrt(random::beta(key_for(1), 0.5, 0.5, {count})))));
  const Array x = random::beta(key_for(2), 2, 3, {count});
  EXPECT_TRUE(are_uniform(x * x * (6 - 8 * x + 3 * x * x)));
  EXPECT_TRUE(have_chances(astype(random::beta(key_for(3), 1e-6, 3e-6, {count}) > 0.5, i64),
                           array({0.75, 0.25})));
}

TEST(Distributions, Poisson) {
  for (const double mean : {0.2, 3.0, 9.99, 10.0, 47.5, 3000.0}) {
    const Array k = arange(4000);
    EXPECT_TRUE(have_chances(random::poisson(key_for(mean), mean, {5 * count}),
                             exp(k * std::log(mean) - mean - lgamma(k + 1))))
        << mean;
  }
  EXPECT_TRUE(are_uniform(ndtr((random::poisson(key_for(1), 1e12, {count}) - 1e12) / 1e6)));
  EXPECT_EQ(random::poisson(key_for(1), 0).item<int>(), 0);
  for (const double mean : {-1.0, std::nan(""), HUGE_VAL})
    EXPECT_THROW((void)random::poisson(key_for(1), mean), CheckError);
}

TEST(Distributions, IntegersAndCategories) {
  EXPECT_TRUE(have_chances(random::randint(key_for(1), {count}, -3, 4) + 3, full({7}, 1.0 / 7)));
  EXPECT_TRUE(
      have_chances(random::randint(key_for(2), {count}, 0, 256, u8), full({256}, 1.0 / 256)));
  // Without rejection, the first third of this range would come up twice as often as the rest.
  const std::uint64_t span = std::uint64_t{3} << 62;
  EXPECT_TRUE(are_uniform(astype(random::randint(key_for(3), {count}, 0, span, u64), f64) /
                          static_cast<double>(span)));
  EXPECT_THROW((void)random::randint(key_for(1), {2}, 3, 3), CheckError);
  EXPECT_THROW((void)random::randint(key_for(1), {2}, 0, 257, u8), CheckError);

  EXPECT_TRUE(
      have_chances(astype(random::bernoulli(key_for(4), 0.3, {count}), i64), array({0.7, 0.3})));
  const Array chances = array({0.1, 0.0, 0.6, 0.3});
  const Array draws = random::categorical(key_for(5), log(chances) + 50, -1, {count});
  EXPECT_TRUE(have_chances(draws, chances));
  EXPECT_FALSE(any(draws == 1).item<bool>());
  EXPECT_THAT(values(random::categorical(key_for(6), log(eye(3)[{all, Slice{1}}]), 0)),
              ElementsAre(1, 2));
}

TEST(Distributions, Permutations) {
  const Array orders = vmap([](const Array& key) { return random::permutation(key, 3); })(
      random::split(key_for(1), count));
  EXPECT_TRUE(have_chances(3 * orders[{all, 0}] + orders[{all, 1}], reshape(1 - eye(3), {9}) / 6));
  EXPECT_EQ(values(sort(random::permutation(key_for(2), counting({2, 500}), 1))),
            values(counting({2, 500})));
}

TEST(Distributions, DrawsAreTiledAndDoNotDependOnTheTiles) {
  const auto total = [](const Array& key, std::int64_t n) {
    return sum(random::gamma(key, 2.0, {n})) + sum(random::poisson(key, 20, {n})) +
           sum(random::randint(key, {n}, 0, 5));
  };
  const Threads threads(2);
  EXPECT_LT(jit(total).plan(key_for(1), std::int64_t{100'000'007}).peak_bytes(), 4 * MiB);
  EXPECT_EQ(values(random::gamma(key_for(1), 2.0, {count})[Slice{0, 9}]),
            values(random::gamma(key_for(1), 2.0, {9})));
}

}  // namespace
}  // namespace weir::test
