// A run keeps its draws: through predictions that fail, and in folders that earlier versions wrote.
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/interop/io_fixture.h"
#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

namespace st = stats;
using io_test::contents;
using testing::IsEmpty;

// Commit 4bc9838 wrote fixtures/runs_of_format_1, by nuts() of these three models with 14 heads and
// options_for(folder, 3).

void coin(st::Model& m, int heads) {
  const Array p = m.parameter("p", st::beta(2, 3));
  m.observe("heads", st::binomial(20, p), heads);
  m.generate([&](const Array& key) { m.derived("next", st::binomial(10, p).sample(key)); });
}

/// The runs of format 1 computed this density from values that had nearly rounded to 1.
void near_bounds(st::Model& m) { m.parameter("p", st::beta(0.02, 0.02), {30}); }

/// The runs of format 1 lost 16 digits of this density to cancellation.
void huge_count(st::Model& m) {
  m.observe("count", st::poisson(5e15 + 7e7 * m.parameter("z", st::normal(0, 1))), 5e15);
}

st::NutsOptions options_for(const std::filesystem::path& output, std::int64_t draws) {
  return {.chains = 2, .warmup = 100, .draws = draws, .seed = 7, .output = output, .resume = true};
}

class OldFolder : public io_test::FileTest {
 protected:
  std::filesystem::path copied(const std::string& name) const {
    io_test::fs::copy(io_test::fixture("runs_of_format_1") / name, folder() / name,
                      io_test::fs::copy_options::recursive);
    return folder() / name;
  }
};

TEST_F(OldFolder, KeepsItsDrawsAndGoesOn) {
  const auto run = copied("coin");
  const auto model = [](st::Model& m) { coin(m, 14); };
  const auto saved = load_npz(run / "state/draws_0.npz");
  const std::string old_table = contents(run / "chain_2.csv");
  const std::size_t start = old_table.find("lp__");
  const std::string old_rows = old_table.substr(start, old_table.find("# \n") - start);

  const auto fit = st::nuts(model, options_for(run, 500));
  for (const char* name : {"p", "next"}) {
    EXPECT_EQ(values(fit.draws[name][{all, Slice{0, 3}}]), values(saved.at(name)));
  }
  EXPECT_NEAR(mean(fit.draws["p"]).item<double>(), 16.0 / 25, 0.02);
  EXPECT_THAT(fit.warnings, IsEmpty());
  EXPECT_THAT(contents(run / "chain_2.csv"), HasSubstr(old_rows));
  // The folder now holds blocks of both formats.
  EXPECT_EQ(values(st::nuts(model, options_for(run, 500)).draws["p"]), values(fit.draws["p"]));
}

TEST_F(OldFolder, IsStillRefusedWithOtherData) {
  const auto resume = [&] {
    return st::nuts([](st::Model& m) { coin(m, 15); }, options_for(copied("coin"), 10));
  };
  EXPECT_THAT(message_of<FileError>(resume), HasSubstr("other data"));
}

TEST_F(OldFolder, GoesOnWithAWarningWhereItsDensityHadLostDigits) {
  const std::map<std::string, st::ModelFunction> models = {{"near_bounds", near_bounds},
                                                           {"huge_count", huge_count}};
  for (const auto& [name, model] : models) {
    const auto fit = st::nuts(model, options_for(copied(name), 8));
    EXPECT_THAT(fit.warnings, ElementsAre(HasSubstr("earlier version"))) << name;
    EXPECT_GT(min(mean(fit.transitions.acceptance[{all, Slice{3}}], 1)).item<double>(), 0.3)
        << name;
  }
}

/// The count fails where a > 1, since its mean is then negative.
void fragile(st::Model& m) {
  const Array a = m.parameter("a", st::normal(0, 1));
  m.generate([&](const Array& key) {
    m.derived("before", 2 * a);
    const Array count = m.derived("count", st::poisson(1 - a).sample(key, {2}));
    m.derived("any", any(count > 0));
  });
  m.derived("outside", 3 * a);
}

class FailedPrediction : public io_test::FileTest {};

TEST_F(FailedPrediction, IsMarkedAndCostsNothingElse) {
  st::NutsOptions options{.chains = 2, .warmup = 50, .draws = 40, .block = 7};
  const auto fit = st::nuts(fragile, options);
  const Array a = fit.draws["a"];
  const auto plain = st::nuts([](st::Model& m) { m.parameter("a", st::normal(0, 1)); }, options);
  EXPECT_EQ(values(a), values(plain.draws["a"]));
  EXPECT_EQ(values(fit.draws["before"]), values(2 * a));
  EXPECT_EQ(values(fit.draws["outside"]), values(3 * a));
  EXPECT_EQ(values(all(isnan(fit.draws["count"]), -1)), values(a > 1));
  EXPECT_EQ(values(isnan(fit.draws["any"])), values(a > 1));

  const auto failures = sum(a > 1).item<std::int64_t>();
  ASSERT_GT(failures, 0);
  EXPECT_THAT(
      fit.summary().warnings.at(0),
      AllOf(HasSubstr("In " + std::to_string(failures) + " of 80 draws, \"count\", \"any\""),
            HasSubstr("run_test.cc"), HasSubstr("the mean is from 0")));

  // In blocks of one draw, most predictions come from the program for a whole block.
  options.block = 1;
  EXPECT_EQ(values(nan_to_num(st::nuts(fragile, options).draws["count"])),
            values(nan_to_num(fit.draws["count"])));
}

TEST_F(FailedPrediction, StaysMarkedInTheFilesAndAfterResuming) {
  const auto first = st::nuts(fragile, options_for(folder(), 30));
  const std::string table = contents(folder() / "chain_1.csv");
  EXPECT_THAT(table, HasSubstr(",NaN,NaN,NaN,"));
  const auto again = st::nuts(fragile, options_for(folder(), 30));
  EXPECT_EQ(values(isnan(again.draws["any"])), values(first.draws["a"] > 1));
  EXPECT_EQ(again.warnings, first.warnings);
  EXPECT_EQ(contents(folder() / "chain_1.csv"), table);
}

TEST_F(FailedPrediction, MayBeAnIndexAndMayFailAtTheStart) {
  const auto model = [](st::Model& m) {
    const Array a = m.parameter("a", st::normal(0, 1));
    m.generate([&](const Array&) { m.derived("picked", ones({3})[astype(9 + abs(a), i64)]); });
  };
  const auto fit = st::nuts(model, {.chains = 1, .warmup = 10, .draws = 5});
  EXPECT_TRUE(all(isfinite(fit.draws["a"])) & all(isnan(fit.draws["picked"])));
  EXPECT_THAT(fit.warnings, ElementsAre(HasSubstr("out of range")));
}

class RunFiles : public io_test::FileTest {
 protected:
  nlohmann::json json(const char* name) const {
    return nlohmann::json::parse(contents(folder() / name));
  }
};

TEST_F(RunFiles, HaveTheConfigAndMetricOfCmdStan) {
  for (const st::Mass mass : {st::Mass::diagonal, st::Mass::dense}) {
    io_test::fs::remove_all(folder());
    st::NutsOptions options = options_for(folder(), 4);
    options.mass = mass;
    const auto fit = st::nuts([](const Array& x) { return -sum(x * x); }, ones({2}), options);
    const nlohmann::json config = json("chain_2_config.json");
    EXPECT_EQ(config.at("id"), 2);
    EXPECT_EQ(config.at("output").at("file"), "chain_2.csv");
    const nlohmann::json& sample = config.at("method").at("sample");
    EXPECT_EQ(sample.at("num_samples"), 4);
    EXPECT_EQ(sample.at("algorithm").at("hmc").at("engine").at("nuts").at("max_depth"), 10);

    const nlohmann::json metric = json("chain_2_metric.json");
    const bool dense = mass == st::Mass::dense;
    EXPECT_EQ(metric.at("metric_type"), dense ? "dense_e" : "diag_e");
    EXPECT_EQ(metric.at("stepsize"), fit.step_size[1].item<double>());
    EXPECT_EQ(dense ? metric.at("inv_metric").at(1) : metric.at("inv_metric"),
              nlohmann::json(values(dense ? fit.inverse_mass[{1, 1}] : fit.inverse_mass[1])));
  }
}

class StoppedInWarmup : public io_test::FileTest {
 protected:
  static Array density(const Array& x) { return -0.5 * (sum(square(x)) + square(5 * sum(x))); }

  st::NutsOptions stopped(st::Mass mass) const {
    st::NutsOptions options = options_for(folder(), 200);
    options.mass = mass;
    options.block = 30;
    st::NutsOptions stopping = options;
    stopping.progress = [](const st::Progress&) { throw ValueError("stop"); };
    EXPECT_THROW((void)st::nuts(density, ones({3}), stopping), ValueError);
    return options;
  }
};

TEST_F(StoppedInWarmup, GoesOnWithItsOwnFormOfMass) {
  st::NutsOptions options = stopped(st::Mass::low_rank), whole = options;
  whole.output.clear();
  whole.resume = false;
  options.mass = st::Mass::dense;
  EXPECT_THAT(message_of<FileError>([&] { return st::nuts(density, ones({3}), options); }),
              HasSubstr("mass = low_rank"));
  options.mass = st::Mass::automatic;
  EXPECT_EQ(values(st::nuts(density, ones({3}), options).draws),
            values(st::nuts(density, ones({3}), whole).draws));
}

TEST_F(StoppedInWarmup, GoesOnFromFormat1WithoutTheGradientsOfItsWindow) {
  const st::NutsOptions options = stopped(st::Mass::dense);
  auto state = load_npz(folder() / "state/chains.npz");
  EXPECT_EQ(state.erase("window_gradient_mean") + state.erase("window_gradient_spread") +
                state.erase("late_divergences"),
            3);
  state["format_version"] = 1;
  save_npz(folder() / "state/chains.npz", state);
  const auto fit = st::nuts(density, ones({3}), options);
  EXPECT_THAT(values(fit.inverse_mass[0]), near(values(inv(eye(3) + 25)), 0.02));
}

TEST_F(RunFiles, KeepANameThatLooksLikeAFormulaAsText) {
  st::NutsOptions options = options_for(folder(), 4);
  options.names = {"=1+1"};
  const auto fit = st::nuts([](const Array& x) { return -sum(x * x); }, ones({2}), options);
  EXPECT_THAT(contents(folder() / "chain_1.csv"), HasSubstr("energy__,'=1+1.1,'=1+1.2\n"));
  EXPECT_THAT(fit.summary().csv(), HasSubstr("\n'=1+1[0],"));

  const std::map<std::string, std::string> fields = {
      {"+a", "'+a"},       {"-a", "'-a"},       {"@a", "'@a"},        {" =a", "' =a"},
      {"\ta", "\"'\ta\""}, {"\ra", "\"'\ra\""}, {"a;=b", "\"a;=b\""}, {"=f(a,b)", "\"'=f(a,b)\""},
      {"a-b", "a-b"}};
  for (const auto& [name, field] : fields) {
    const st::Summary summary{.rows = {{name}}, .warnings = {}};
    EXPECT_THAT(summary.csv(), HasSubstr('\n' + field + ",0,"));
  }
}

TEST_F(RunFiles, OfAnyChainAreNeverOverwritten) {
  write("chain_2.csv", "precious");
  const auto run = [&] { return st::nuts(huge_count, options_for(folder(), 4)); };
  EXPECT_THAT(message_of<FileError>(run), HasSubstr("holds draws"));
  EXPECT_EQ(contents(folder() / "chain_2.csv"), "precious");
}

}  // namespace
}  // namespace weir::test
