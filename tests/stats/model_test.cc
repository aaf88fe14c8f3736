#include <cmath>

#include "tests/interop/io_fixture.h"
#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

namespace st = stats;
using io_test::contents;

void beta_binomial(st::Model& m) {
  const Array p = m.parameter("p", st::beta(2, 3));
  m.observe("successes", st::binomial(20, p), 14);
  m.derived("odds", p / (1 - p));
  m.generate([&](const Array& key) { m.derived("next", st::binomial(10, p).sample(key)); });
}

void triangle(st::Model& m) {
  const Array a = m.parameter("a", st::flat(st::Support::interval(0, 1)));
  m.parameter("b", st::flat(st::Support::interval(0, 1 - a)));
}

double mean_of(const Array& x) { return mean(astype(x, f64)).item<double>(); }

TEST(Model, HasTheConjugatePosteriorAndPredictsFromIt) {
  const auto fit = st::nuts(beta_binomial, {.draws = 4000});
  EXPECT_NEAR(mean_of(fit.draws["p"]), 16.0 / 25, 0.005);
  EXPECT_NEAR(mean_of(fit.draws["odds"]), 16.0 / 8, 0.05);
  EXPECT_EQ(fit.draws["next"].dtype(), i64);
  EXPECT_NEAR(mean_of(fit.draws["next"]), 6.4, 0.07);
  EXPECT_NEAR(var(fit.draws["next"]).item<double>(), 10 * 0.64 * 0.36 * 35 / 26, 0.15);
}

TEST(Model, CountsTheJacobianOfBoundsThatDependOnParameters) {
  const auto fit = st::nuts(triangle, {.draws = 4000});
  EXPECT_NEAR(mean_of(fit.draws["a"]), 1.0 / 3, 0.01);
  EXPECT_NEAR(mean_of(fit.draws["b"]), 1.0 / 3, 0.01);
}

TEST(Model, IsADensityOfFreeNumbers) {
  const st::Posterior posterior(triangle);
  ASSERT_EQ(posterior.size(), 2);
  const Array free = posterior.with(zeros({2}), {{"a", 0.2}, {"b", 0.6}});
  EXPECT_THAT(values(ravel(posterior.values(free))), near({0.2, 0.6}));
  EXPECT_THAT(values(ravel(posterior.terms(free))),
              near({std::log(0.2 * 0.8), std::log(0.6 * 0.2 / 0.8)}));
  EXPECT_NEAR(posterior.log_density(free).item<double>(), std::log(0.2 * 0.6 * 0.2), 1e-12);
  EXPECT_THAT(message_of<CheckError>([&] {
                return posterior.with(free, {{"b", 0.9}});
              }),
              HasSubstr("\"b\" is not strictly among"));
  EXPECT_THAT(message_of<ValueError>([&] {
                return posterior.with(free, {{"c", 0.9}});
              }),
              HasSubstr("no parameter named \"c\""));
}

TEST(Model, NamesTheLineAndTheCauseOfAMistake) {
  const auto why = [](const st::ModelFunction& model) {
    return message_of<Error>([&] { return st::nuts(model); });
  };
  const int line = __LINE__ + 1;
  const auto discrete = [](st::Model& m) { m.parameter("n", st::poisson(3)); };
  EXPECT_THAT(why(discrete), AllOf(HasSubstr(at(line)), HasSubstr("\"n\" is discrete")));
  EXPECT_THAT(why([](st::Model&) {}), HasSubstr("no parameter"));
  EXPECT_THAT(why([](st::Model& m) { m.derived("x", m.parameter("x", st::normal(0, 1))); }),
              HasSubstr("\"x\" is used twice"));
  EXPECT_THAT(why([](st::Model& m) { m.parameter("x", st::normal(ones({3}), 1), {4}); }),
              HasSubstr("its prior the shape"));
  EXPECT_THAT(why([](st::Model& m) {
                const Array x = m.parameter("x", st::normal(0, 1), {3, 1});
                m.observe("y", st::normal(x, 1), ones({3}));
              }),
              HasSubstr("its distribution the shape"));
  EXPECT_THAT(why([](st::Model& m) {
                m.observe("y", st::exponential(m.parameter("rate", st::exponential(1))), -1.0);
              }),
              HasSubstr("is -inf, from \"y\""));
  EXPECT_THAT(why([](st::Model& m) {
                const Array x = m.parameter("x", st::normal(0, 1));
                m.generate([&](const Array&) { m.factor("late", x); });
              }),
              HasSubstr("cannot change the density"));
}

TEST(Model, StepsBackFromAnEquationThatIsTooStiff) {
  const auto model = [](st::Model& m) {
    const Array rate = m.parameter("rate", st::log_normal(0, 10));
    const auto decay = [&](const Array& y, const Array&) { return -rate * y; };
    const Array y =
        odeint(decay, Array(1.0), array({0.0, 1.0}), {.max_steps = 30, .nan_past_max_steps = true});
    m.observe("y", st::normal(y[1], 0.01), std::exp(-1.0));
  };
  EXPECT_TRUE(isnan(st::Posterior(model).log_density(array({12.0}))));
  EXPECT_NEAR(mean_of(st::nuts(model, {.warmup = 200, .draws = 200}).draws["rate"]), 1, 0.02);
}

class Resume : public io_test::FileTest {
 protected:
  st::NutsOptions options(const char* name) const {
    return {.chains = 2,
            .warmup = 160,
            .draws = 130,
            .mass = st::Mass::dense,
            .block = 50,
            .output = folder() / name,
            .resume = true};
  }

  /// A chain's file, without the times at its end.
  std::string table(const char* name) const {
    const std::string text = contents(folder() / name / "chain_2.csv");
    return text.substr(0, text.find("Elapsed"));
  }
};

TEST_F(Resume, GivesTheSameDrawsAfterAnInterruptionAnywhere) {
  const auto whole = st::nuts(beta_binomial, options("whole"));
  std::optional<st::Fit<st::Values>> fit;
  int sittings = 0;
  for (; !fit; ++sittings) {
    std::atomic<bool> stop = false;
    const CancelWhen guard(stop);
    st::NutsOptions parts = options("parts");
    parts.progress = [&](const st::Progress& p) { stop = p.iterations < p.warmup + p.draws; };
    try {
      fit = st::nuts(beta_binomial, parts);
    } catch (const Cancelled&) {
      continue;
    }
  }
  EXPECT_EQ(sittings, 7);
  EXPECT_EQ(values(ravel(fit->values)), values(ravel(whole.values)));
  EXPECT_EQ(values(ravel(fit->transitions)), values(ravel(whole.transitions)));
  EXPECT_EQ(table("parts"), table("whole"));
}

TEST_F(Resume, MendsWhatAKillLeavesAndCanAddDraws) {
  const auto whole = st::nuts(beta_binomial, options("whole"));
  st::NutsOptions shorter = options("parts");
  shorter.draws = 70;
  (void)st::nuts(beta_binomial, shorter);
  // Mimic a kill: a block's draws were saved without the chains' state, and a CSV file ends in the
  // middle of a line.
  io_test::fs::copy(folder() / "whole/state/draws_100.npz", folder() / "parts/state/draws_70.npz");
  io_test::fs::resize_file(folder() / "parts/chain_2.csv", 2000);
  const auto fit = st::nuts(beta_binomial, options("parts"));
  EXPECT_EQ(values(ravel(fit.values)), values(ravel(whole.values)));
  EXPECT_EQ(table("parts"), table("whole"));
}

TEST_F(Resume, RefusesAnotherRunAndLeavesItsFiles) {
  (void)st::nuts(beta_binomial, options("run"));
  const std::string before = table("run");
  const auto why = [&](const st::ModelFunction& model, const auto& change) {
    st::NutsOptions other = options("run");
    change(other);
    return message_of<FileError>([&] { return st::nuts(model, other); });
  };
  const auto same = [](st::NutsOptions&) {};
  const auto more_data = [](st::Model& m) {
    beta_binomial(m);
    m.factor("more", -1.0);
  };
  EXPECT_THAT(why(beta_binomial, [](auto& o) { o.resume = false; }),
              HasSubstr("already holds a run"));
  EXPECT_THAT(why(beta_binomial, [](auto& o) { o.seed = 5; }), HasSubstr("seed = 0"));
  EXPECT_THAT(why(beta_binomial, [](auto& o) { o.draws = 5; }), HasSubstr("130 draws"));
  EXPECT_THAT(why(triangle, same), HasSubstr("another model"));
  EXPECT_THAT(why(more_data, same), HasSubstr("other data"));

  auto state = load_npz(folder() / "run/state/chains.npz");
  state["format_version"] = 4;
  save_npz(folder() / "run/state/chains.npz", state);
  EXPECT_THAT(why(beta_binomial, same), HasSubstr("later version"));
  EXPECT_EQ(table("run"), before);
}

}  // namespace
}  // namespace weir::test
