// Distribution functions and quantiles, against the values of mpmath that
// tools/make_distribution_function_fixture.py wrote down. Also truncation and censoring.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <functional>
#include <map>
#include <numbers>
#include <sstream>

#include "tests/support/files.h"
#include "tests/support/helpers.h"
#include "weir/stats/distributions.h"

namespace weir::test {
namespace {

using stats::Distribution;
using stats::Support;
using testing::Each;
using testing::IsNan;
using Columns = std::vector<Array>;
using MakeScalarFamily = std::function<Distribution(const Columns&)>;

MakeScalarFamily from_columns(Distribution (*make)(const Operand&)) {
  return [make](const Columns& p) { return make(p.size() == 1 ? p[0] : stack(p, -1)); };
}

MakeScalarFamily from_columns(Distribution (*make)(const Operand&, const Operand&)) {
  return [make](const Columns& p) {
    return make(p[0], p.size() == 2 ? p[1] : stack({p.begin() + 1, p.end()}, -1));
  };
}

MakeScalarFamily truncation_of(const MakeScalarFamily& make) {
  return [make](const Columns& p) {
    return stats::truncated(make({p.begin(), p.end() - 2}), p.end()[-2], p.back());
  };
}

const std::map<std::string, MakeScalarFamily>& scalar_families() {
  static const std::map<std::string, MakeScalarFamily> families = {
      {"normal", from_columns(stats::normal)},
      {"cauchy", from_columns(stats::cauchy)},
      {"laplace", from_columns(stats::laplace)},
      {"student_t", [](const Columns& p) { return stats::student_t(p[0], p[1], p[2]); }},
      {"half_normal", from_columns(stats::half_normal)},
      {"half_cauchy", from_columns(stats::half_cauchy)},
      {"log_normal", from_columns(stats::log_normal)},
      {"exponential", from_columns(stats::exponential)},
      {"weibull", from_columns(stats::weibull)},
      {"gamma", from_columns(stats::gamma)},
      {"inverse_gamma", from_columns(stats::inverse_gamma)},
      {"uniform", from_columns(stats::uniform)},
      {"beta", from_columns(stats::beta)},
      {"truncated_normal",
       [](const Columns& p) { return stats::truncated_normal(p[0], p[1], p[2], p[3]); }},
      {"power_law", [](const Columns& p) { return stats::power_law(p[0], p[1], p[2]); }},
      {"von_mises", from_columns(stats::von_mises)},
      {"mixture",
       [](const Columns& p) {
         return stats::mixture(stack({p[0], 1 - p[0]}, -1),
                               {stats::normal(p[1], p[2]), stats::laplace(0, 1)});
       }},
      {"truncated(gamma)", truncation_of(from_columns(stats::gamma))},
      {"truncated(cauchy)", truncation_of(from_columns(stats::cauchy))},
      {"bernoulli", from_columns(stats::bernoulli)},
      {"bernoulli_logit", from_columns(stats::bernoulli_logit)},
      {"binomial", from_columns(stats::binomial)},
      {"binomial_logit", from_columns(stats::binomial_logit)},
      {"poisson", from_columns(stats::poisson)},
      {"poisson_log", from_columns(stats::poisson_log)},
      {"negative_binomial", from_columns(stats::negative_binomial)},
      {"negative_binomial_log", from_columns(stats::negative_binomial_log)},
      {"categorical", from_columns(stats::categorical)},
      {"categorical_logit", from_columns(stats::categorical_logit)},
      {"ordered_logistic", from_columns(stats::ordered_logistic)},
      {"truncated(poisson)", truncation_of(from_columns(stats::poisson))}};
  return families;
}

/// Expects each element to be within a relative tolerance, plus an absolute one.
void expect_relative(const Array& found, const Array& expected, double tolerance,
                     double absolute = 0) {
  const auto got = values(found);
  const auto wanted = values(broadcast_to(expected, found.shape()));
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i]) continue;
    EXPECT_TRUE(std::isfinite(wanted[i])) << "element " << i;
    EXPECT_NEAR(got[i], wanted[i], tolerance * std::abs(wanted[i]) + absolute) << "element " << i;
  }
}

/// The fixture's lines for one family, as a vector for each column.
class ScalarFamily : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::ifstream file(test_file("fixtures/distribution_functions.txt"));
    std::vector<std::vector<double>> columns;
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      std::string word;
      if (!(words >> word) || word != GetParam()) continue;
      for (std::size_t i = 0; words >> word; ++i) {
        columns.resize(std::max(columns.size(), i + 1));
        columns[i].push_back(std::strtod(word.c_str(), nullptr));
      }
    }
    ASSERT_GT(columns.size(), 4U);
    for (const auto& column : columns) parameters.push_back(array(column));
    for (Array* result : {&log_sf, &log_cdf, &log_prob, &x}) {
      *result = parameters.back();
      parameters.pop_back();
    }
    for (const Array& parameter : parameters) ordinary.push_back(parameter[0]);
  }

  static Distribution make(const Columns& p) { return scalar_families().at(GetParam())(p); }
  bool is_discrete() const { return make(ordinary).support().is_discrete(); }

  /// Checks f's gradient in each real parameter and in its last argument, at the ordinary point.
  void expect_gradients(const std::function<Array(const Distribution&, const Array&)>& f,
                        const Array& last) const {
    const bool has_trials = GetParam().starts_with("binomial");
    const bool has_whole_bounds = GetParam() == "truncated(poisson)";
    const std::size_t count = ordinary.size();
    Columns point = ordinary;
    point.push_back(last);
    const auto function = [&](const Array& v) {
      const Columns p = unstack(v);
      return f(make({p.begin(), p.end() - 1}), p.back());
    };
    const auto both = jit(value_and_grad(function));
    const Array center = stack(point);
    const auto gradient = values(both(center).second);
    for (std::size_t i = 0; i <= count; ++i) {
      if ((i == count && is_discrete()) || (has_trials && i == 0) || (has_whole_bounds && i > 0))
        continue;
      const Array step = 1e-6 * eye(center.size())[i];
      const double difference =
          (both(center + step).first - both(center - step).first).item<double>() / 2e-6;
      EXPECT_NEAR(gradient[i], difference, 1e-7 * (1 + std::abs(difference))) << "argument " << i;
    }
  }

  Columns parameters, ordinary;
  Array x, log_prob, log_cdf, log_sf;
};

TEST_P(ScalarFamily, DensityAndTailsMatchMpmath) {
  EXPECT_EQ(make(parameters).name(), GetParam());
  const Columns found = jit([](const Columns& p, const Array& at) {
    const Distribution d = make(p);
    return Columns{d.log_prob(at), d.log_cdf(at), d.log_sf(at)};
  })(parameters, x);
  expect_relative(found[0], log_prob, 1e-11, 1e-11);
  expect_relative(found[1], log_cdf, 1e-10, 1e-300);
  expect_relative(found[2], log_sf, 1e-10, 1e-300);
}

TEST_P(ScalarFamily, QuantilesInvertTheSmallerTail) {
  const Array p = exp(minimum(log_cdf, log_sf));
  const Array is_lower = log_cdf < log_sf;
  // A discrete quantile jumps at the level itself, so the level is moved just onto the right side.
  const Array level = is_discrete() ? p * where(is_lower, 1 - 1e-9, 1 + 1e-9) : p;
  const Array found = jit([&](const Columns& q) {
    return where(is_lower, make(q).quantile(level), make(q).isf(level));
  })(parameters);
  // The level must be in range, and must determine x, which it does not in a deep valley.
  const Array is_determined = (p > 1e-300) & (log_prob + log1p(abs(x)) > log(p) - 40);
  const double tolerance = is_discrete() ? 1e-8 : 1e-10;
  expect_relative(found[is_determined], x[is_determined], tolerance,
                  GetParam() == "von_mises" ? 1e-14 : 0);
}

TEST_P(ScalarFamily, GradientsMatchDifferences) {
  expect_gradients(
      [](const Distribution& d, const Array& at) { return d.log_prob(at) + d.log_cdf(at); }, x[0]);
}

TEST_P(ScalarFamily, GradientsAreFiniteInTheTailsAndBeyond) {
  const auto total = [](const Columns& all_columns) {
    const Distribution d = make({all_columns.begin(), all_columns.end() - 1});
    return sum(d.log_sf(all_columns.back()));
  };
  Columns point = parameters;
  point.push_back(stack({x, full_like(x, inf), full_like(x, -inf)}));
  // In the most extreme cases of the fixture, the square of the value or a parameter is out of
  // range.
  const Array is_moderate =
      (minimum(log_cdf, log_sf) > -1e6) & (abs(x) < 1e150) & ((abs(x) > 1e-150) | (x == 0));
  for (const Array& slope : jit(grad(total))(point)) {
    EXPECT_TRUE(all(isfinite(slope) | ~is_moderate)) << slope;
  }
}

TEST_P(ScalarFamily, DrawsFollowTheDistributionFunction) {
  constexpr int count = 2000;
  const Distribution d = make(ordinary);
  const Array draws = jit([&](const Array& key) { return d.sample(key, {count}); })(random::key(7));
  EXPECT_EQ(draws.dtype(), is_discrete() ? i64 : f64);
  EXPECT_TRUE(all(d.support().contains(draws)));
  const Array points = draws[Slice{0, 30}];
  const Array expected = jit([&](const Array& at) { return d.cdf(at); })(points);
  // Kolmogorov's statistic exceeds 2 / sqrt(count) less than once in a thousand times.
  EXPECT_THAT(values(mean(draws[{all, newaxis}] <= points, 0)),
              near(values(expected), 2 / std::sqrt(count)));
}

class ContinuousFamily : public ScalarFamily {};

TEST_P(ContinuousFamily, QuantileGradientsMatchDifferences) {
  expect_gradients([](const Distribution& d, const Array& p) { return d.quantile(p); }, 0.7);
}

std::vector<std::string> scalar_family_names() {
  std::vector<std::string> names;
  names.reserve(scalar_families().size());
  for (const auto& [name, make] : scalar_families()) names.push_back(name);
  return names;
}

std::string family_test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::erase(name, ')');
  std::ranges::replace(name, '(', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Cdf, ScalarFamily, testing::ValuesIn(scalar_family_names()),
                         family_test_name);
INSTANTIATE_TEST_SUITE_P(Cdf, ContinuousFamily,
                         testing::Values("normal", "cauchy", "laplace", "student_t", "half_normal",
                                         "half_cauchy", "log_normal", "exponential", "weibull",
                                         "gamma", "inverse_gamma", "uniform", "beta",
                                         "truncated_normal", "power_law", "von_mises", "mixture",
                                         "truncated(cauchy)"),
                         family_test_name);

TEST(Cdf, EndsAndInvalidArguments) {
  const Array outside = array({-inf, -1.0, 0.0, 1.0, 2.0, inf});
  EXPECT_THAT(values(stats::beta(2, 3).cdf(outside)), ElementsAre(0, 0, 0, 1, 1, 1));
  EXPECT_THAT(values(stats::bernoulli(0.25).sf(outside)), near({1, 1, 0.25, 0, 0, 0}));
  EXPECT_THAT(values(stats::binomial(0, 0.5).cdf(outside)), ElementsAre(0, 0, 1, 1, 1, 1));
  EXPECT_THAT(values(stats::poisson(0).cdf(outside)), ElementsAre(0, 0, 1, 1, 1, 1));
  EXPECT_THAT(values(stats::gamma(-1, 1).cdf(outside)), Each(IsNan()));
  EXPECT_THAT(values(stats::categorical(ones({3})).cdf(std::nan(""))), Each(IsNan()));
  const Array levels = array({0.0, 1.0, -0.1, 1.1, std::nan("")});
  EXPECT_THAT(values(stats::normal(0, 1).quantile(levels)),
              ElementsAre(-inf, inf, IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(values(stats::poisson(3).isf(levels)),
              ElementsAre(inf, 0, IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(values(stats::student_t(3, 0, -1).quantile(array({0.0, 0.3}))), Each(IsNan()));
}

TEST(Cdf, ResultsHaveTheTypeAndShapeOfLogProb) {
  const Array narrow = full({2}, 0.5, f32);
  EXPECT_EQ(stats::normal(0, 1).cdf(narrow).dtype(), f32);
  EXPECT_EQ(stats::normal(narrow, 1).quantile(0.3).dtype(), f32);
  EXPECT_EQ(stats::bernoulli(narrow).sf(arange(2)).dtype(), f32);
  EXPECT_EQ(stats::normal(narrow, 1).cdf(ones({})).dtype(), f64);
  const Distribution cut = stats::truncated(stats::laplace(narrow, 1), 0, inf);
  EXPECT_EQ(cut.log_prob(1).dtype(), f32);
  EXPECT_EQ(cut.sample(random::key(0)).dtype(), f32);
  EXPECT_EQ(cut.cdf(ones({3, 1})).shape(), Shape(3, 2));
}

TEST(Cdf, ADiscreteQuantileUndoesTheDistributionFunction) {
  const Distribution d = stats::negative_binomial(6, 2);
  const Array k = arange(60, f64);
  EXPECT_EQ(values(jit([&](const Array& at) { return d.quantile(d.cdf(at)); })(k)), values(k));
  EXPECT_EQ(values(jit([&](const Array& at) { return d.isf(d.sf(at)); })(k)), values(k));
}

TEST(Cdf, AQuantileInAGapIsItsLowerEnd) {
  const Distribution d = stats::mixture(ones({2}), {stats::uniform(-3, -1), stats::uniform(2, 5)});
  EXPECT_THAT(values(d.quantile(array({0.25, 0.5, 0.75}))), near({-2, -1, 3.5}, 1e-9));
}

TEST(Cdf, ASearchHasHigherDerivativesAndMapsOverItsArguments) {
  // A mixture of one distribution with itself has that distribution's quantiles.
  const std::function<Array(const Array&)> searched = [](const Array& p) {
    const Distribution d = stats::exponential(2);
    return stats::mixture(ones({2}), {d, d}).quantile(p);
  };
  const Array p = array({0.2, 0.9});
  expect_relative(vmap(searched)(p), -log1p(-p) / 2, 1e-13);
  expect_relative(jit(vmap(grad(grad(searched))))(p), 0.5 / square(1 - p), 1e-11);
}

TEST(Cdf, SecondDerivativesHoldAtTheCentreAndFarInATail) {
  const auto expect = [](const std::function<Array(const Array&)>& f, const Array& point,
                         Site site = Site::here()) {
    const GradientCheck result = check_grads(jit(f), point, {.order = 2, .forward = false});
    EXPECT_TRUE(result) << "line " << site.line << ": " << result.message;
  };
  const auto student = [](const Array& v) { return stats::student_t(v[0], v[1], 2).log_cdf(v[2]); };
  expect(student, array({3.0, 1.0, 1.0}));
  expect(student, array({300.0, 1.0, -200.0}));
  expect([](const Array& v) { return stats::von_mises(v[0], v[1]).cdf(v[2]); },
         array({0.0, 2.0, 0.0}));
  expect([](const Array& v) { return stats::cauchy(v[0], v[1]).quantile(v[2]); },
         array({0.0, 2.0, 0.5}));
  expect(
      [](const Array& v) {
        return stats::truncated(stats::gamma(v[0], v[1]), v[2], inf).log_prob(901);
      },
      array({2.5, 2.0, 900.0}));
}

TEST(Cdf, PlansNameNoLineOfTheLibrary) {
  const auto total = [](const Array& x) {
    return stats::truncated(stats::gamma(2, x), 1, 5).quantile(0.3) +
           stats::von_mises(0, x).cdf(1) + stats::negative_binomial(x, 2).sf(3) +
           stats::lkj(2, x).log_prob(eye(2));
  };
  EXPECT_THAT(jit(total).plan(ones({})).json(),
              AllOf(HasSubstr("distribution_function_test.cc"), Not(HasSubstr("families")),
                    Not(HasSubstr("tails")), Not(HasSubstr("support")), Not(HasSubstr("sited"))));
}

/// The logistic distribution, with no more than a density.
struct UserLogistic : stats::Family {
  std::string name() const override { return "logistic"; }
  Support support() const override { return Support::real(); }
  Array log_prob(const Operand& x) const override { return log_sigmoid(x) + log_sigmoid(-*x); }
};

TEST(Cdf, AUsersFamilyNeedsOnlyOneFunction) {
  struct WithCdf : UserLogistic {
    Array cdf(const Operand& x) const override { return sigmoid(x); }
  };
  struct WithLogSf : UserLogistic {
    Array log_sf(const Operand& x) const override { return log_sigmoid(-*x); }
  };
  struct WithQuantile : UserLogistic {
    Array quantile(const Operand& p) const override { return logit(p); }
  };
  const Array x = array({-30.0, -1.0, 2.0});
  for (const Distribution& d :
       {Distribution(std::make_shared<WithCdf>()), Distribution(std::make_shared<WithLogSf>())}) {
    expect_relative(d.log_cdf(x), log_sigmoid(x), 1e-13);
    expect_relative(d.sf(x), sigmoid(-x), 1e-13);
    expect_relative(d.quantile(sigmoid(x)), x, 1e-13);
    expect_relative(stats::truncated(d, 0, inf).log_prob(2), d.log_prob(2) + std::log(2), 1e-13);
  }
  const Distribution inverse_only(std::make_shared<WithQuantile>());
  expect_relative(inverse_only.isf(0.1), std::log(9), 1e-13);
  EXPECT_THAT(message_of<ValueError>([&] { return inverse_only.cdf(0); }),
              HasSubstr("logistic: the family has no distribution function"));
  EXPECT_THROW((void)Distribution(std::make_shared<UserLogistic>()).quantile(0.5), ValueError);
}

TEST(Truncated, DrawsStayAccurateFarInATail) {
  // Beyond a bound of 1000 the excess is nearly exponential, with the hazard at the bound as its
  // rate.
  const auto mean_excess = [](const Distribution& d) {
    const auto draw = [&](const Array& key) {
      return stats::truncated(d, 1000, inf).sample(key, {2000});
    };
    const Array excess = jit(draw)(random::key(3)) - 1000;
    EXPECT_TRUE(all(excess >= 0));
    return mean(excess).item<double>();
  };
  EXPECT_NEAR(mean_excess(stats::normal(0, 1)), 1e-3, 1e-4);
  EXPECT_NEAR(mean_excess(stats::gamma(3, 2)), 0.5, 0.05);
  EXPECT_NEAR(mean_excess(stats::poisson(100)), 1.0 / 9, 0.03);
}

TEST(Truncated, InfiniteBoundsChangeNeitherValuesNorGradients) {
  const auto with = [](const std::function<Distribution(const Distribution&, const Array&)>& wrap) {
    const auto total = [&](const Array& v) {
      return wrap(stats::gamma(v[0], v[1]), v).log_prob(1.5);
    };
    const auto [value, gradient] = jit(value_and_grad(total))(array({2.5, 2.0, -inf, inf}));
    return values(concat({value[newaxis], gradient}));
  };
  const auto plain = with([](const Distribution& d, const Array&) { return d; });
  EXPECT_THAT(
      with([](const Distribution& d, const Array& v) { return stats::truncated(d, v[2], v[3]); }),
      near(plain));
  EXPECT_THAT(
      with([](const Distribution& d, const Array& v) { return stats::censored(d, v[2], v[3]); }),
      near(plain));
}

TEST(Truncated, DrawsHaveDerivatives) {
  const auto draw = jit([](const Array& v) {
    return stats::truncated(stats::normal(v[0], v[1]), v[2], inf).sample(random::key(0), {4});
  });
  const GradientCheck result = check_grads(draw, array({0.5, 2.0, 1.0}), {.forward = false});
  EXPECT_TRUE(result) << result.message;
}

TEST(Truncated, DiscreteBoundsAreInclusive) {
  const Distribution d = stats::truncated(stats::categorical(array({1.0, 2.0, 3.0, 4.0})), 0.5, 2);
  EXPECT_EQ(d.support().describe(), "the integers from 1 to 2");
  EXPECT_THAT(values(exp(d.log_prob(arange(4)))), near({0, 0.4, 0.6, 0}));
  EXPECT_THAT(values(d.quantile(array({0.0, 0.4, 0.5, 1.0}))), ElementsAre(1, 1, 2, 2));
}

TEST(Censored, TheBoundsHoldTheTails) {
  const Distribution d = stats::censored(stats::normal(0, 1), -50, 1);
  const Array x = array({-51.0, -50.0, 0.0, 1.0, 1.5});
  const Array expected =
      stack({-inf, log_ndtr(-50.0), stats::normal(0, 1).log_prob(0), log_ndtr(-1.0), -inf});
  expect_relative(d.log_prob(x), expected, 1e-14);
  expect_relative(d.log_cdf(x), stack({-inf, log_ndtr(-50.0), -std::numbers::ln2, 0.0, 0.0}),
                  1e-14);
  EXPECT_THAT(values(d.quantile(array({0.0, 0.5, 0.9}))), near({-50, 0, 1}));
  const Array draws = d.sample(random::key(1), {4000});
  EXPECT_NEAR(mean(draws == 1).item<double>(), ndtr(-1.0).item<double>(), 0.02);

  // A bound's own probability survives a truncation at that bound.
  expect_relative(stats::truncated(d, 0, 1).log_prob(1), log(2 * ndtr(-1.0)), 1e-14);
  EXPECT_EQ(stats::censored(stats::exponential(1), 0, 5).log_prob(0).item<double>(), 0);
}

TEST(Censored, DiscreteValuesAndGradients) {
  const Distribution d =
      stats::censored(stats::categorical(array({1.0, 2.0, 3.0, 3.0, 1.0})), 1, 3);
  EXPECT_THAT(values(exp(d.log_prob(arange(5)))), near({0, 0.3, 0.3, 0.4, 0}));
  const Array draws = d.sample(random::key(2), {4000});
  EXPECT_EQ(draws.dtype(), i64);
  EXPECT_THAT(values(mean(draws[{all, newaxis}] == arange(5), 0)),
              near({0, 0.3, 0.3, 0.4, 0}, 0.03));

  const Array limits = array({2.0, inf, 40.0});
  const auto survival = jit([&](const Array& v) {
    return stats::censored(stats::weibull(v[0], v[1]), -inf, limits)
        .log_prob(array({2.0, 1.0, 40.0}));
  });
  const GradientCheck result = check_grads(survival, array({1.5, 2.0}), {.forward = false});
  EXPECT_TRUE(result) << result.message;
}

TEST(Cdf, ErrorsNameTheCauseAndTheCallersLine) {
  const auto expect = [](const std::function<void()>& action, const std::string& text,
                         Site site = Site::here()) {
    EXPECT_THAT(message_of<Error>(action), AllOf(HasSubstr(at(site.line) + ": "), HasSubstr(text)));
  };
  const Array two = ones({2});
  const Array three = ones({3});
  const Distribution pair = stats::exponential(two);
  const Distribution vectors = stats::dirichlet(two);
  expect([&] { (void)vectors.cdf(two); }, "only a distribution of numbers");
  expect([&] { (void)stats::truncated(vectors, 0, 1); }, "only a distribution of numbers");
  expect([&] { (void)pair.quantile(three); }, "does not broadcast with parameters");
  expect([&] { (void)stats::flat({}).cdf(0); }, "has no distribution function");
  expect([&] { (void)stats::truncated(pair, 2, 1); }, "the bounds 2 and 1 enclose no part");
  expect([&] { (void)stats::censored(pair, -2, -1); }, "the support of exponential");
  expect([&] { (void)stats::truncated(pair, three, 5); }, "bounds of shapes [3] and []");
  EXPECT_THAT(values(stats::truncated(pair, two, 0.5).log_prob(0.7)), Each(IsNan()));
  const Distribution empty = stats::truncated(stats::bernoulli(0), 1, 1);
  expect([&] { (void)empty.sample(random::key(0)); }, "enclose a positive probability");
}

}  // namespace
}  // namespace weir::test
