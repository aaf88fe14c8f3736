#include <cmath>
#include <numbers>

#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

namespace st = stats;
using testing::IsEmpty;

/// Draws of shape [2, draws] that follow the standard normal closely.
Array quasi_normal(std::int64_t draws) {
  const Array u = remainder((arange(2 * draws, f64) + 1) * 0.6180339887498949, 1.0);
  return reshape(ndtri(u), {2, draws});
}

/// The log-likelihoods of tools/loo_reference.py.
st::Values synthetic(std::int64_t draws, double scale) {
  const Array offset =
      array({0.1, -0.7, 1.5, 3.0, -6.0, 9.0}) - 0.4 * expand_dims(quasi_normal(draws), 2);
  return {{"y", -0.5 * square(offset / scale) - std::log(scale)}};
}

TEST(Loo, AgreesWithArviz) {
  struct ArvizLoo {
    std::int64_t draws;
    double efficiency, elpd, error, p_loo;
    std::vector<double> shapes;
  };
  // From tools/loo_reference.py, with ArviZ 0.23.4.
  const std::vector<ArvizLoo> cases = {
      {1000,
       1.0,
       -75.5819538684,
       41.7628489883,
       19.2396219072,
       {0.1882389782, 0.2173046380, 0.3117670467, 0.5048423095, 0.9299832503, 1.3802126890}},
      {1000,
       0.5,
       -75.6690101600,
       41.8236535545,
       19.3266781988,
       {0.1920983751, 0.2039855856, 0.3088554053, 0.5172145451, 0.9710200981, 1.4716299527}},
      {40,
       1.0,
       -72.1874032749,
       39.6506824103,
       14.7649510355,
       {0.2068612871, 0.3118710482, 0.3372019073, 0.4707626893, 0.8079557602, 1.0882905309}}};
  for (const ArvizLoo& c : cases) {
    const st::Loo found = st::loo(synthetic(c.draws, 1), {.relative_efficiency = c.efficiency});
    EXPECT_THAT((std::vector{found.elpd, found.standard_error, found.p_loo}),
                near({c.elpd, c.error, c.p_loo}, 1e-8));
    EXPECT_THAT(values(found.pareto_k["y"]), near(c.shapes, 1e-8));
    EXPECT_NEAR(sum(found.pointwise["y"]).item<double>(), found.elpd, 1e-10);
    EXPECT_EQ(found.unreliable, 2);
    EXPECT_THAT(found.warnings, ElementsAre(AllOf(HasSubstr("2 of 6"), HasSubstr("for y[5]"))));
  }
}

TEST(Loo, ComparesModelsAsArvizDoes) {
  const st::Loo narrow = st::loo(synthetic(1000, 1));
  const st::Comparison found =
      st::compare({{"narrow", narrow}, {"wide", st::loo(synthetic(1000, 4))}});
  ASSERT_EQ(found.rows.size(), 2);
  EXPECT_EQ(found.rows[0].name, "wide");
  EXPECT_EQ(found.rows[0].difference_error, 0);
  EXPECT_NEAR(found.rows[1].difference, -63.1699741142, 1e-8);
  EXPECT_NEAR(found.rows[1].difference_error, 39.4908806746, 1e-8);
  EXPECT_THAT(
      testing::PrintToString(found),
      HasSubstr("narrow  -75.6  41.8   19.2       -63.2  39.5\nWarning: \"narrow\": Pareto"));

  const auto why = [](const std::vector<st::NamedLoo>& models) {
    return message_of<ValueError>([&] { return st::compare(models); });
  };
  const st::Loo shorter = st::loo({{"y", synthetic(1000, 1)["y"][{ellipsis, Slice{1}}]}});
  EXPECT_THAT(why({{"a", narrow}, {"b", shorter}}), HasSubstr("must predict the same data"));
  EXPECT_THAT(why({{"a", narrow}, {"a", narrow}}), HasSubstr("used twice"));
  EXPECT_THAT(why({{"a", narrow}}), HasSubstr("at least two"));
}

/// Unit normal data round a mean with a flat prior, and draws from the exact posterior.
struct NormalMean {
  Array y;

  void operator()(st::Model& m) const {
    m.observe("y", st::normal(m.parameter("mu", st::flat(st::Support::real())), 1), y);
  }
  st::Values draws(std::int64_t count) const {
    return {{"mu", mean(y) + quasi_normal(count) / std::sqrt(static_cast<double>(y.size()))}};
  }
};

TEST(Loo, MatchesExactCrossValidation) {
  const NormalMean model{2 * noise(1, {4, 5})};
  const st::Loo found = st::loo(model, model.draws(2000));
  const Array exact =
      st::normal((sum(model.y) - model.y) / 19, std::sqrt(20.0 / 19)).log_prob(model.y);
  EXPECT_EQ(found.pointwise["y"].shape(), Shape(4, 5));
  EXPECT_THAT(values(found.pointwise["y"]), near(values(exact), 0.003));
  EXPECT_THAT(found.warnings, IsEmpty());
}

TEST(Loo, NeedsNoRoomForAllTheLogLikelihoods) {
  const NormalMean model{noise(1, {2001})};
  const st::Values draws = model.draws(250);
  const st::Loo whole = st::loo(st::log_likelihood(model, draws));
  const Room room(2 * MiB);
  EXPECT_THROW((void)st::log_likelihood(model, draws), OutOfMemory);
  EXPECT_THAT(values(st::loo(model, draws).pointwise["y"]), near(values(whole.pointwise["y"])));
}

void three_kinds(st::Model& m) {
  const Array p = m.parameter("p", st::beta(0.05, 0.05));
  m.observe("flips", st::bernoulli(p), array({1, 1, 1}));
  m.observe("points", st::multivariate_normal(p, eye(2)), ones({4, 2}));
  m.observe("unrelated", st::exponential(1), 2.0);
  m.factor("other", p);
}

TEST(Loo, HasALogLikelihoodForEachEventEvenOnABound) {
  const st::Values found = st::log_likelihood(three_kinds, {{"p", array({{0.5, 1.0}})}});
  const double half = std::log(0.5);
  EXPECT_EQ(found.size(), 3);
  EXPECT_THAT(values(found["flips"]), near({half, half, half, 0, 0, 0}));
  EXPECT_EQ(found["points"].shape(), Shape(1, 2, 4));
  EXPECT_THAT(values(found["points"][{0, all, 3}] + std::log(2 * std::numbers::pi)),
              near({-0.25, 0}));
  EXPECT_THAT(values(found["unrelated"]), near({-2, -2}));
}

TEST(Loo, PredictsOnlyTheNamedObservations) {
  const st::Values draws{{"p", sigmoid(quasi_normal(100))}};
  const st::Loo found = st::loo(three_kinds, draws, {.names = {"unrelated"}});
  EXPECT_EQ(found.pointwise.size(), 1);
  EXPECT_NEAR(found.elpd, -2, 1e-12);
  EXPECT_EQ(found.unreliable, 0);
  EXPECT_THAT(found.warnings, ElementsAre(HasSubstr("only one observation")));
  EXPECT_THAT(message_of<ValueError>([&] { return st::loo(three_kinds, draws, {.names = {"z"}}); }),
              HasSubstr("The names are: flips, points, unrelated."));
}

TEST(Loo, NamesTheCauseOfAMistake) {
  const auto why = [](const st::ModelFunction& model, const st::Values& draws) {
    return message_of<Error>([&] { return st::loo(model, draws); });
  };
  const Array halves = full({2, 50}, 0.5);
  EXPECT_THAT(why(three_kinds, {}), HasSubstr("no draws"));
  EXPECT_THAT(why(three_kinds, {{"q", halves}}), HasSubstr("lack the parameter \"p\""));
  EXPECT_THAT(why(three_kinds, {{"p", ones({100})}}), HasSubstr("not [chain, draw, ...]"));
  EXPECT_THAT(why(three_kinds, {{"p", ones({2, 50, 3})}}), HasSubstr("[3] in each draw"));
  EXPECT_THAT(why(three_kinds, {{"p", halves}, {"q", ones({3, 50})}}), HasSubstr("one run"));
  EXPECT_THAT(why(three_kinds, {{"p", ones({2, 5})}}), HasSubstr("at least 25"));
  EXPECT_THAT(why(three_kinds, {{"p", 0 * halves}}), HasSubstr("flips[0] is not finite"));
  EXPECT_THAT(
      why([](st::Model& m) { m.factor("f", m.parameter("p", st::normal(0, 1))); }, {{"p", halves}}),
      HasSubstr("the model has no observation"));
}

}  // namespace
}  // namespace weir::test
