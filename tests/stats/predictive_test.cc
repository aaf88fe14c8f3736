#include <cmath>
#include <numbers>

#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

namespace st = stats;

double average_of(const Array& x) { return mean(astype(x, f64)).item<double>(); }

void two_levels(st::Model& m) {
  const Array mu = m.parameter("mu", st::normal(1, 2));
  const Array theta = m.parameter("theta", st::normal(mu, 1), {3});
  m.derived("shifted", theta + 1);
  m.observe("y", st::normal(theta, 2), full({2, 3}, 100.0));
  m.observe("again", st::normal(theta, 2), full({2, 3}, 100.0));
  m.observe("count", st::poisson(exp(0.1 * mu)), 3);
}

TEST(Predictive, DrawsFromThePriorWhateverTheData) {
  const st::Values prior = st::prior_draws(two_levels, {.draws = 8000});
  const st::Values data = st::prior_predictive(two_levels, {.draws = 8000});
  EXPECT_EQ(prior["shifted"].shape(), Shape(1, 8000, 3));
  EXPECT_NEAR(average_of(prior["shifted"]), 2, 0.1);
  EXPECT_NEAR(var(prior["theta"]).item<double>(), 5, 0.3);
  EXPECT_EQ(data["y"].shape(), Shape(1, 8000, 2, 3));
  EXPECT_EQ(data["count"].dtype(), i64);
  EXPECT_NEAR(average_of(data["count"]), std::exp(0.12), 0.05);

  // The noise is independent of the parameters, between rows, and between observations.
  const Array error = data["y"] - expand_dims(prior["theta"], 2);
  EXPECT_NEAR(var(error).item<double>(), 4, 0.1);
  EXPECT_NEAR(var(diff(error, 2)).item<double>(), 8, 0.3);
  EXPECT_NEAR(var(data["y"] - data["again"]).item<double>(), 8, 0.3);
}

TEST(Predictive, DrawsFromATruncatedPriorAndRefusesAnImproperOne) {
  const auto model = [](st::Model& m) {
    const Array s = m.parameter("s", st::normal(0, 300), st::Support::positive());
    m.parameter("x", st::normal(s, 50));
    m.parameter("w", st::flat(st::Support::simplex(), {3}));
  };
  const st::Values prior = st::prior_draws(model, {.draws = 3000});
  EXPECT_NEAR(average_of(prior["s"]), 300 * std::sqrt(2 / std::numbers::pi), 15);
  EXPECT_NEAR(stddev(prior["x"] - prior["s"]).item<double>(), 50, 3);
  EXPECT_THAT(values(var(prior["w"], {0, 1})), near({1.0 / 18, 1.0 / 18, 1.0 / 18}, 0.006));

  const auto improper = [](st::Model& m) { m.parameter("x", st::flat(st::Support::real())); };
  EXPECT_THAT(message_of<ValueError>([&] { return st::prior_predictive(improper); }),
              HasSubstr("prior_predictive: the prior of \"x\" is flat"));
  EXPECT_THAT(message_of<ValueError>([&] { return st::prior_draws(model, {.draws = 0}); }),
              HasSubstr("draws is 0"));
}

TEST(Predictive, HasTheBetaBinomialDistributionAfterAFit) {
  const auto model = [](st::Model& m) {
    m.observe("successes", st::binomial(20, m.parameter("p", st::beta(2, 3))), 14);
  };
  const auto fit = st::nuts(model, {.warmup = 300, .draws = 2000});
  const Array next = st::posterior_predictive(model, fit.draws)["successes"];
  EXPECT_EQ(next.shape(), Shape(4, 2000));
  EXPECT_NEAR(average_of(next), 12.8, 0.15);
  EXPECT_NEAR(var(next).item<double>(), 20 * 0.64 * 0.36 * 45 / 26, 0.6);
  EXPECT_EQ(values(st::posterior_predictive(model, fit.draws)["successes"]), values(next));
  EXPECT_NE(values(st::posterior_predictive(model, fit.draws, {.seed = 1})["successes"]),
            values(next));
}

TEST(Predictive, ChecksAStatisticAndCountsTiesAsHalf) {
  const Array predictions = reshape(array({0, 1, 1, 2, 2, 3, 0, 7}), {2, 2, 2});
  const auto ends = [](const Array& y) { return stack({min(y), max(y)}); };
  const st::PredictiveCheck found = st::predictive_check(array({2.0, 2.0}), predictions, ends);
  EXPECT_THAT(values(found.observed), ElementsAre(2, 2));
  EXPECT_EQ(found.replicated.shape(), Shape(2, 2, 2));
  EXPECT_THAT(values(found.p_value), ElementsAre(0.125, 0.625));

  EXPECT_THAT(
      message_of<ShapeError>([&] { return st::predictive_check(ones({3}), predictions, ends); }),
      HasSubstr("the data's shape, [3]"));
  const auto root = [](const Array& y) { return sqrt(min(y) - 1); };
  EXPECT_THAT(
      message_of<ValueError>([&] { return st::predictive_check(ones({2}), predictions, root); }),
      HasSubstr("NaN for some of the predictions"));
}

}  // namespace
}  // namespace weir::test
