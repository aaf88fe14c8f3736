// The files that choose a model's parts and priors.
#include <string>
#include <utility>
#include <vector>

#include "population/inputs/input_limits.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using BoundsFile = Folder;
using ModelFile = Folder;

Point ends_of(const Model& model, double Prior::*end) {
  Point ends;
  for (const Parameter& parameter : model.parameters) ends.push_back(parameter.prior.*end);
  return ends;
}

TEST_F(BoundsFile, ChangesOnlyWhatItNames) {
  const Model read = with_priors(
      sharp,
      write("b.json",
            "\xEF\xBB\xBF"
            R"({"alpha": [0, 8], /* fixed */ "mmax": 87, "kappa": {"low": -1, "high": 1e1}})"));
  EXPECT_EQ(ends_of(read, &Prior::low), (Point{0, -2, 2, 0, 87, 0, 20, 1, -1}));
  EXPECT_EQ(ends_of(read, &Prior::high), (Point{8, 7, 10, 10, 87, 1, 50, 10, 10}));
}

TEST_F(BoundsFile, IsRefusedWithItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"", "line 1: is not JSON"},
      {"{\n\"mu\": 30,\n}", "line 3: is not JSON"},
      {R"({"mu": 1e999})", "line 1: is not JSON"},
      {"[1, 2]", "must hold an object"},
      {"{\n\"gamma\": 1}", "line 2: 'gamma' is not a parameter"},
      {"{\"mu\": 30,\n\"mu\": 31}", "line 2: 'mu' is given twice"},
      {"{\n\n\"mu\": \"30\"}", "line 3: mu must be a number"},
      {R"({"mu": [30, 31, 32]})", "line 1: mu must be a number"},
      {R"({"mu": [40, 30]})", "line 1: mu has its low bound, 40, above"},
      {R"({"lam": [0, 2]})", "line 1: lam reaches 2, but the model needs 1 or less"},
      {R"({"sigma": 0})", "line 1: sigma cannot be fixed at 0"},
      {R"({"mmin": [2, 40]})", "line 1: mmin may reach 40"},
      {std::string(1000, '['), "line 1: is nested more than 2 deep"},
      {std::string(limits::json_bytes + 1, ' '), "has more than 65536 bytes"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(refusal_of([&] { with_priors(sharp, write("b.json", fault.first)); }),
                HasSubstr("b.json: " + fault.second));
  }
}

TEST_F(BoundsFile, IsHonouredByAFit) {
  Model model = smooth;
  for (std::size_t i = 1; i < 8; ++i) model.parameters[i].prior = fixed(published[i]);
  model.parameters[8].prior = uniform(8, 9);
  const Catalogue data = simulated({.events = 50, .samples = 50, .generated = 20'000});
  const Fit result = fit(model, data, model.start());
  EXPECT_EQ(result.status, weir::stats::LbfgsStatus::converged);
  EXPECT_GT(result.standard_error[0], 0);
  for (std::size_t i = 1; i < 8; ++i) EXPECT_EQ(result.estimate[i], published[i]);
  EXPECT_NEAR(result.estimate[8], 8, 1e-4);
  EXPECT_TRUE(result.at_bound[8]);

  // A prior much narrower than the likelihood decides the estimate and its error.
  model.parameters[0].prior = normal(3, 1e-3);
  const Fit narrow = fit(model, data, model.start());
  EXPECT_NEAR(narrow.estimate[0], 3, 2e-4);
  EXPECT_NEAR(narrow.standard_error[0], 1e-3, 1e-6);
  EXPECT_NEAR(narrow.log_likelihood, evaluate(log_likelihood, narrow.estimate, data, model), 1e-9);
}

TEST_F(ModelFile, ThatIsEmptyGivesTheDefault) {
  const Model read = read_model(write("m.json", "{}"));
  EXPECT_EQ(read.text(), "power_law_peak, power_law, uniform");
  EXPECT_EQ(read.typical(), published);
  EXPECT_EQ(read.start(), (Point{2, 1, 3, 5, 90, 0.1, 35, 5, 0}));
}

TEST_F(ModelFile, ChoosesPartsRangesAndPriors) {
  const Model read = read_model(write("m.json", R"({
    "format_version": 1, "mass": "spline", "knots": 4, "redshift": "madau_dickinson",
    "spin": "chi_eff", "mass_range": [3, 300], "highest_redshift": 3,
    "priors": {
      "mmin": [3, 8], "mmax": 250,
      "sigma_chi_eff": {"distribution": "log_uniform", "low": 0.01, "high": 1},
      "z_peak": {"distribution": "normal", "mean": 2, "sd": 0.5},
      "gamma": {"distribution": "normal", "mean": 2.7, "sd": 1, "high": 4}}})"));
  EXPECT_THAT(read.names(), ElementsAre("alpha", "beta", "mmin", "delta_m", "mmax", "f_1", "f_2",
                                        "gamma", "kappa", "z_peak", "mu_chi_eff", "sigma_chi_eff"));
  EXPECT_EQ(read.range, (Range{3, 300, 3}));
  const auto prior = [&](const char* name) {
    return read.parameters[read.position_of(name)].prior.text();
  };
  EXPECT_EQ(prior("mmax"), "fixed at 250");
  EXPECT_EQ(prior("sigma_chi_eff"), "log-uniform from 0.01 to 1");
  EXPECT_EQ(prior("z_peak"), "normal(2, 0.5) from 0 to 7");
  EXPECT_EQ(prior("gamma"), "normal(2.7, 1) from -7.3 to 4");
  EXPECT_EQ(outside_prior(read, read.start()), std::nullopt);
}

TEST_F(ModelFile, IsRefusedWithItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"{\n\"masses\": \"spline\"}", "line 2: 'masses' is not a setting of a model"},
      {R"({"alpha": [0, 8]})", "line 1: 'alpha' is not a setting of a model"},
      {R"({"spin": "spline"})", R"(line 1: spin is "spline", but must be one of uniform, default)"},
      {R"({"mass": 3})", "line 1: mass is 3, but must be one of power_law, "},
      {R"({"format_version": 2})", "line 1: has format_version 2"},
      {R"({"knots": 8})", "line 1: knots applies only if"},
      {R"({"mass": "spline", "knots": 1e9})", "line 1: knots must be a number from 4 to 100"},
      {R"({"mass": "spline", "knots": 5.5})", "line 1: knots must be whole"},
      {R"({"mass_range": [100, 2]})", "line 1: mass_range must be [lowest, highest]"},
      {R"({"mass_range": [5, 100]})", "mmin reaches 2, but the model needs 5 or more"},
      {R"({"highest_redshift": "3"})", "line 1: highest_redshift must be a number"},
      {R"({"priors": []})", "line 1: priors must be an object"},
      {"{\"priors\": {\n\n\"alpha_chi\": 2}}", "line 3: 'alpha_chi' is not a parameter"},
      {R"({"priors": {"mmax": [30, 300]}})",
       "line 1: mmax reaches 300, but the model needs 100 or less (see mass_range"},
      {R"({"priors": {"mu": {"distribution": "cauchy"}}})", "line 1: mu must be a number"},
      {R"({"priors": {"mu": {"distribution": "normal", "mean": 30, "sd": 0}}})",
       "line 1: mu must be"},
      {R"({"priors": {"mu": {"low": 20, "high": 30, "mean": 25}}})", "line 1: mu must be"},
      {R"({"priors": {"lam": {"distribution": "log_uniform", "low": 0, "high": 1}}})",
       "line 1: lam reaches 0, but a log-uniform prior"},
      {R"({"priors": {"beta": [-1e308, 1e308]}})", "line 1: beta needs a prior of finite width"},
      {R"({"spin": "effective", "priors": {"rho": -1}})", "line 1: rho cannot be fixed at -1"},
      {R"({"priors": {"mu": [[[30]]]}})", "line 1: is nested more than 3 deep"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(refusal_of([&] { read_model(write("m.json", fault.first)); }),
                HasSubstr("m.json: " + fault.second));
  }
}

TEST_F(ModelFile, NamesAPartOfOnesOwn) {
  const auto flat = [](const Parameters&, const Masses& m) { return weir::ones_like(m.value); };
  const auto path = write("m.json", R"({"mass": "own"})");
  EXPECT_THAT(read_model(path, {mass_part("own", {{"top", uniform(0, 1)}}, flat)}).names(),
              ElementsAre("top", "beta", "mmin", "delta_m", "kappa"));
  for (const char* name : {"kappa", "rate", "a,b", ""}) {
    EXPECT_THAT(refusal_of([&] {
                  read_model(path, {mass_part("own", {{name, fixed(1)}}, flat)});
                }),
                HasSubstr("the part "));
  }
}

}  // namespace
}  // namespace population::fixture
