#include <cmath>
#include <numbers>

#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

namespace st = stats;
using testing::IsEmpty;

double log_normal_density(double x, double variance) {
  return -0.5 * (x * x / variance + std::log(2 * std::numbers::pi * variance));
}

double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }

/// The estimate is within four of its standard errors, and that error is at most `largest_error`.
void expect_evidence(const st::EvidenceEstimate& found, double exact, double largest_error) {
  EXPECT_NEAR(found.log_evidence, exact, 4 * found.standard_error);
  EXPECT_LT(found.standard_error, largest_error);
  EXPECT_THAT(found.warnings, IsEmpty());
}

std::string refusal_of(const st::ModelFunction& model, const st::EvidenceOptions& options = {}) {
  return message_of<ValueError>([&] { return st::evidence(model, options); });
}

/// Every count is equally likely under the prior, so the evidence is 1 / 201.
void coin(st::Model& m) {
  const Array p = m.parameter("p", st::uniform(0, 1));
  m.observe("heads", st::binomial(200, p), 150);
  m.derived("tails", 1 - p);
}

TEST(Evidence, MatchesAConjugateModelAndDrawsFromItsPosterior) {
  std::vector<double> powers;
  const auto found =
      st::evidence(coin, {.progress = [&](double power) { powers.push_back(power); }});
  expect_evidence(found, -std::log(201.0), 0.04);
  EXPECT_EQ(found.draws["p"].shape(), Shape(16, 500));
  EXPECT_NEAR(mean(found.draws["tails"]).item<double>(), 51.0 / 202, 0.002);
  EXPECT_NEAR(var(found.draws["p"]).item<double>(), 151.0 * 51 / (202.0 * 202 * 203), 6e-5);
  EXPECT_EQ(found.replicates.size(), 16);
  EXPECT_EQ(found.powers, powers);
  EXPECT_EQ(powers.back(), 1);
}

TEST(Evidence, DependsOnTheSeedAndNotOnTheThreads) {
  const auto run = [](std::uint64_t seed, int threads) {
    const Threads guard(threads);
    return st::evidence(coin, {.replicates = 4, .seed = seed});
  };
  const auto first = run(3, 1);
  const auto again = run(3, 2);
  EXPECT_EQ(first.replicates, again.replicates);
  EXPECT_EQ(values(first.draws["p"]), values(again.draws["p"]));
  EXPECT_NE(first.log_evidence, run(4, 1).log_evidence);
}

TEST(Evidence, HasACalibratedError) {
  constexpr int seeds = 24;
  double total = 0, squares = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const auto found = st::evidence(coin, {.particles = 100, .seed = seed});
    const double z = (found.log_evidence + std::log(201.0)) / found.standard_error;
    total += z;
    squares += z * z;
  }
  EXPECT_NEAR(total / seeds, 0, 0.7);
  EXPECT_NEAR(std::sqrt(squares / seeds), 1.07, 0.5);
}

TEST(Evidence, MatchesARegressionOnTwentyCorrelatedPredictors) {
  const Array x = noise(1, {30, 1}) + 0.2 * noise(2, {30, 20});
  const Array y = matmul(x, noise(3, {20})) + 0.5 * noise(4, {30});
  const auto model = [&](st::Model& m) {
    m.observe("y", st::normal(matmul(x, m.parameter("b", st::normal(0, 2), {20})), 0.3), y);
  };
  const Array marginal = 4 * matmul(x, transpose(x)) + 0.09 * eye(30);
  const auto found = st::evidence(model, {.particles = 250, .replicates = 12});
  expect_evidence(found, st::multivariate_normal(0, marginal).log_prob(y).item<double>(), 0.12);
  const Array centre = 4 * matmul(transpose(x), solve(marginal, y));
  EXPECT_THAT(values(mean(found.draws["b"], {0, 1})), near(values(centre), 0.12));
}

struct Place {
  Array along, across;
};

TEST(Evidence, WeighsModesOfUnequalMassAndWidth) {
  const auto draw = [](const Array& key) {
    const auto [first, second] = random::split(key);
    return Place{5 * random::normal(first), 5 * random::normal(second, {2})};
  };
  const auto log_prior = [](const Place& x) { return -sum(square(ravel(x))) / 50; };
  const auto log_likelihood = [](const Place& x) {
    return logaddexp(std::log(0.25) + sum(st::normal(3, 0.1).log_prob(ravel(x))),
                     std::log(0.75) + sum(st::normal(-3, 0.5).log_prob(ravel(x))));
  };
  const double narrow = 0.25 * std::exp(3 * log_normal_density(3, 25.01));
  const double wide = 0.75 * std::exp(3 * log_normal_density(3, 25.25));
  const st::Evidence<Place> found = st::evidence(draw, log_prior, log_likelihood);
  expect_evidence(found, std::log(narrow + wide), 0.15);
  EXPECT_EQ(found.draws.across.shape(), Shape(16, 500, 2));
  EXPECT_NEAR(mean(astype(found.draws.along > 0, f64)).item<double>(), narrow / (narrow + wide),
              0.08);
}

TEST(Evidence, NormalisesATruncatedPrior) {
  // Only 3e-5 of the prior lies in the support.
  const auto tail = [](st::Model& m) {
    const Array x = m.parameter("x", st::normal(0, 1), st::Support::greater_than(4));
    m.observe("y", st::normal(x, 1), 7.0);
  };
  const double kept = normal_cdf(-0.5 * std::numbers::sqrt2) / normal_cdf(-4);
  expect_evidence(st::evidence(tail), log_normal_density(7, 2) + std::log(kept), 0.02);

  // The likelihood is symmetric, so ordering the parameters does not change its mean.
  const auto ordered = [](st::Model& m) {
    const Array x = m.parameter("x", st::normal(50, 10), st::Support::ordered(), {4});
    m.observe("y", st::normal(mean(x), 1), 55.0);
  };
  expect_evidence(st::evidence(ordered, {.particles = 200}), log_normal_density(5, 26), 0.06);
}

TEST(Evidence, FindsEveryModeOfATruncatedMixtureOrRefuses) {
  const auto above = [](double low) {
    return [low](st::Model& m) {
      const st::Distribution prior =
          st::mixture(ones({2}), {st::normal(0, 1), st::normal(3000, 30)});
      m.observe("y", st::normal(m.parameter("x", prior, st::Support::greater_than(low)), 1), 0.0);
    };
  };
  // The mode at 0 loses half of its mass, and so has a third of what is left.
  expect_evidence(st::evidence(above(0)), log_normal_density(0, 2) - std::log(3.0), 0.04);
  EXPECT_THAT(refusal_of(above(3100)), HasSubstr("the modes of the mixture \"x\""));
}

TEST(Evidence, TakesPriorsInSinglePrecisionAndOnTheSimplex) {
  const auto counts = [](st::Model& m) {
    const Array w = m.parameter("w", st::dirichlet(full({3}, 0.5, f32)));
    m.observe("y", st::categorical(w), array({0, 0, 1}));
  };
  expect_evidence(st::evidence(counts), std::log(1.0 / 35), 0.03);

  // These densities have a constant product on the simplex.
  const auto constant = [](st::Model& m) {
    m.factor("first", log(m.parameter("w", st::exponential(1), st::Support::simplex(), {3})[0]));
  };
  expect_evidence(st::evidence(constant), std::log(1.0 / 3), 0.03);
}

TEST(Evidence, NormalisesFlatPriorsOnABoundedRegionTogether) {
  const auto model = [](st::Model& m) {
    const Array a = m.parameter("a", st::flat(st::Support::interval(0, 1)));
    m.parameter("b", st::flat(st::Support::interval(0, 1 - a)));
    m.factor("cube", 3 * log(a));
  };
  // The density of a is 2 (1 - a).
  expect_evidence(st::evidence(model), std::log(0.1), 0.04);
}

struct Reciprocal : st::Family {
  std::string name() const override { return "reciprocal"; }
  st::Support support() const override { return st::Support::positive(); }
  Array log_prob(const Operand& x) const override { return -log(x); }
};

TEST(Evidence, RefusesAPriorThatMayBeImproper) {
  const auto with_prior = [](const st::Distribution& prior) {
    return refusal_of(
        [&](st::Model& m) { m.observe("y", st::normal(m.parameter("x", prior), 1), ones({2})); });
  };
  const auto unbounded = HasSubstr("\"x\" is flat on an unbounded support");
  EXPECT_THAT(with_prior(st::flat(st::Support::real())), unbounded);
  EXPECT_THAT(with_prior(st::flat(st::Support::positive())), unbounded);
  EXPECT_THAT(with_prior(st::flat(st::Support::interval(0, array({1.0, inf})))), unbounded);
  EXPECT_THAT(with_prior(st::mixture(ones({2}), {st::normal(0, 1), st::flat(st::Support::real())})),
              HasSubstr("\"x\" cannot be drawn from"));
  EXPECT_THAT(with_prior(st::Distribution(std::make_shared<Reciprocal>())),
              HasSubstr("\"x\" cannot be drawn from"));
  EXPECT_THAT(refusal_of([](st::Model& m) {
                const Array a = m.parameter("a", st::half_cauchy(1));
                m.parameter("b", st::flat(st::Support::interval(0, a)));
              }),
              HasSubstr("the joint prior may be improper"));
}

TEST(Evidence, RefusesAPriorWhoseDrawsUnderflow) {
  const auto with_shape = [](double shape) {
    return [shape](st::Model& m) {
      m.observe("y", st::exponential(m.parameter("rate", st::gamma(shape, 1))), 1.0);
    };
  };
  expect_evidence(st::evidence(with_shape(0.02)), std::log(0.02) - 1.02 * std::numbers::ln2, 0.05);
  EXPECT_THAT(refusal_of(with_shape(0.001)), HasSubstr("\"rate\" lie nearer to an end"));
  EXPECT_EQ(st::prior_draws(with_shape(0.001))["rate"].shape(), Shape(1, 1000));
  EXPECT_THAT(refusal_of([](st::Model& m) { m.parameter("w", st::dirichlet(full({3}, 0.001))); }),
              HasSubstr("\"w\" lie nearer to an end"));
}

TEST(Evidence, CountsThePartOfThePriorWhereTheLikelihoodIsZero) {
  const auto up_to = [](double y) {
    return [y](st::Model& m) {
      m.observe("y", st::uniform(0, m.parameter("top", st::uniform(0, 10))), y);
    };
  };
  expect_evidence(st::evidence(up_to(8)), std::log(std::log(10.0 / 8) / 10), 0.04);
  EXPECT_THAT(refusal_of(up_to(9.99)),
              AllOf(HasSubstr("the likelihood is zero at"), HasSubstr("from \"y\"")));
}

TEST(Evidence, RefusesANanUnlessItStandsForZero) {
  const auto root = [](st::Model& m) {
    m.factor("root", log(sqrt(m.parameter("x", st::uniform(-1, 1)))));
  };
  EXPECT_THAT(refusal_of(root), AllOf(HasSubstr("likelihood is NaN"), HasSubstr("from \"root\"")));
  expect_evidence(st::evidence(root, {.nan_is_impossible = true}), std::log(1.0 / 3), 0.03);

  const auto scale = [](st::Model& m) {
    const Array s = m.parameter("s", st::uniform(-1, 1));
    m.parameter("x", st::normal(0, s));
    m.factor("scale", log(s));
  };
  EXPECT_THAT(refusal_of(scale), AllOf(HasSubstr("prior is NaN"), HasSubstr("from \"x\"")));
  expect_evidence(st::evidence(scale, {.nan_is_impossible = true}), std::log(0.5), 0.03);
}

TEST(Evidence, WarnsOfANanThatOnlyThePosteriorReaches) {
  const auto model = [](st::Model& m) {
    const Array x = m.parameter("x", st::normal(0, 1));
    m.observe("y", st::normal(x, where(x < 5, 0.5, -1.0)), 6.0);
  };
  EXPECT_THAT(st::evidence(model, {.particles = 100}).warnings,
              ElementsAre(HasSubstr("The likelihood was NaN")));
}

TEST(Evidence, WarnsWhenTheParticlesMixTooLittle) {
  const auto model = [](st::Model& m) {
    m.observe("y", st::normal(m.parameter("x", st::normal(0, 1), {30}), 0.01), ones({30}));
  };
  const auto found =
      st::evidence(model, {.particles = 50, .target_ess = 0.2, .max_moves = 1, .max_steps = 1});
  EXPECT_THAT(found.warnings,
              ElementsAre(HasSubstr("standard error too small"), HasSubstr("never moved")));
  EXPECT_THAT(testing::PrintToString(static_cast<const st::EvidenceEstimate&>(found)),
              HasSubstr("\nWarning: The replicates'"));
}

TEST(Evidence, ChecksThatTheDrawsFollowTheLogPrior) {
  const auto draw = [](const Array& key) { return random::uniform(key, {2}); };
  const auto log_likelihood = [](const Array& x) { return sum(log(x)); };
  const auto why = [&](const std::function<Array(const Array&)>& log_prior) {
    return message_of<Error>([&] { return st::evidence(draw, log_prior, log_likelihood); });
  };
  const auto box = [](const Array& x) { return sum(st::uniform(0, 1).log_prob(x)); };
  expect_evidence(st::evidence(draw, box, log_likelihood), std::log(0.25), 0.02);
  EXPECT_THAT(why([](const Array&) { return Array(0.0); }), HasSubstr("do not follow log_prior"));
  EXPECT_THAT(why([&](const Array& x) { return box(x) + x[0]; }),
              HasSubstr("do not follow log_prior"));
  EXPECT_THAT(why([&](const Array& x) { return box(2 * x); }),
              HasSubstr("log_prior is not finite"));
  EXPECT_THAT(why([](const Array& x) { return x; }), HasSubstr("must be a scalar"));
  const auto count = [](const Array& key) { return random::poisson(key, 3.0); };
  EXPECT_THAT(message_of<TypeError>([&] { return st::evidence(count, box, box); }),
              HasSubstr("only floats"));
}

TEST(Evidence, RunsWhereTheDataAreAndWithinAMemoryLimit) {
  const Array y = to(noise(1, {1000}), cpu(1), f32);
  const auto model = [&](st::Model& m) {
    m.observe("y", st::normal(m.parameter("mu", st::normal(0, 1)), 1), y);
  };
  // The terms of all the particles would take 13 MiB.
  const auto found = st::evidence(model, {.particles = 100, .jit = {.memory_limit = MiB}});
  const Array data = astype(y, f64);
  const auto centre = mean(data).item<double>();
  const double exact = sum(st::normal(centre, 1).log_prob(data)).item<double>() +
                       log_normal_density(centre, 1.001) - log_normal_density(0, 0.001);
  expect_evidence(found, exact, 0.1);
  EXPECT_EQ(found.draws["mu"].device(), cpu(1));
  EXPECT_NEAR(st::loo(model, found.draws).p_loo, var(data).item<double>(), 0.06);
  EXPECT_EQ(st::prior_predictive(model, {.draws = 5})["y"].shape(), Shape(1, 5, 1000));
}

TEST(Evidence, RefusesBadOptions) {
  EXPECT_THAT(refusal_of(coin, {.particles = 10}), HasSubstr("particles is 10"));
  EXPECT_THAT(refusal_of(coin, {.replicates = 1}), HasSubstr("replicates is 1"));
  EXPECT_THAT(refusal_of(coin, {.target_ess = 1}), HasSubstr("target_ess is 1"));
  EXPECT_THAT(refusal_of(coin, {.max_stages = 1}), HasSubstr("after max_stages = 1"));
}

}  // namespace
}  // namespace weir::test
