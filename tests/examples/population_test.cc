#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "population/analysis/fit.h"
#include "population/analysis/simulate.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

namespace w = weir;
namespace fs = std::filesystem;

class Gwtc3 : public testing::Test {
 protected:
  void SetUp() override {
    if (!gwtc3_files()) GTEST_SKIP() << "Set WEIR_DATA_DIR to the folder that holds gwtc3/.";
  }

  static Inputs files() { return gwtc3_files().value_or(Inputs{}); }
  static Catalogue load(const Repeats& repeats = {}) {
    return load_inputs(files(), {}, repeats).catalogue;
  }
};

struct Reference {
  double edge;
  Point at;
  double value;
  Point gradient;
};

// Printed by tools/population_reference.py.
// clang-format off
const std::vector<Reference> jax_results = {
  {0, {3.4, 1.1, 5.08, 4.8, 86.9, 0.039, 33.7, 3.6, 2.9}, -8.0506784270597,
   {2.942761780721, -0.04900432678798, 0.01607530851285, -0.07512186849299, -3.457890045653e-06,
    -3.040390385638, 0.3196999667303, -0.5017697377462, -0.007012356310543}},
  {0, {-3.5, 6.5, 2.1, 9.5, 99, 0.95, 48, 9.5, -5.5}, -235.0558133854,
   {1.911047967396, -4.146807244999, -1.713240262105, -1.123689487799, 0.106857076658,
    49.49169720328, -13.01897555703, 31.05973898455, -0.4933579266078}},
  {0, {11.5, -1.9, 4.4, 0.3, 72, 0.002, 21, 1.1, 9.5}, -653.95773646411,
   {-71.61566588816, 54.71594546728, 61.6299573808, 50.26440504638, 4.67713030234e-13,
    8947.469756982, 28.27436072916, 82.43965200626, 17.24196033097}},
  {0, {0.9, -1, 6.2, 1.7, 31, 0.5, 41, 7, 1}, -46.864420513803,
   {4.061070192319, 0.8301325774128, -4.158738508454, -1.407724377798, -0.2679983049656,
    -49.4024044878, -1.282540978058, 2.140643471865, 0.1689443335132}},
  {0, {6, 3, 3, 6, 55, 0.2, 28, 4, -1}, -169.91683316636,
   {-18.63246802051, 0.3858289039386, 27.55149506365, 0.5005690542942, -6.945807876071e-07,
    -98.90139857876, 10.58342558663, 48.47671915516, 4.710661606511}},
  {1, {3.4, 1.1, 5.08, 4.8, 86.9, 0.039, 33.7, 3.6, 2.9}, -8.0584225012979,
   {2.9368382338, -0.04941244819488, 0.01708070214367, -0.0750586790254, -0.02796198475495,
    -3.090411384616, 0.3195752980165, -0.5017729873261, -0.005459909244315}},
  {1, {-3.5, 6.5, 2.1, 9.5, 99, 0.95, 48, 9.5, -5.5}, -234.97621709071,
   {1.898447033843, -4.148761017057, -1.713240405072, -1.123689573016, -0.01386734328254,
    48.48325834412, -13.02042811329, 31.05817048912, -0.4951199409008}},
  {1, {11.5, -1.9, 4.4, 0.3, 72, 0.002, 21, 1.1, 9.5}, -654.02017520342,
   {-71.61387338697, 54.71484112332, 61.62999417742, 50.26442328132, 0.1790984303128,
    8947.469770402, 28.27436085127, 82.43965259385, 17.24415686945}},
  {1, {0.9, -1, 6.2, 1.7, 31, 0.5, 41, 7, 1}, -46.797540486881,
   {3.978829588731, 0.8369817132992, -4.153686796024, -1.412680156553, -0.1580392544833,
    -49.89015388031, -1.273323349247, 2.15773034268, 0.1634780962816}},
  {1, {6, 3, 3, 6, 55, 0.2, 28, 4, -1}, -152.79465663856,
   {-21.50858498029, 0.3794018032242, 29.21955635672, 0.5005652251565, 1.35010136671,
    -105.1566502819, 8.361639825055, 28.99017819218, 4.684834575995}},
};
// clang-format on

TEST_F(Gwtc3, AgreesWithJaxAcrossThePrior) {
  const Catalogue catalogue = load();
  for (const Reference& jax : jax_results) {
    SCOPED_TRACE(testing::Message() << "alpha " << jax.at[0] << ", edge " << jax.edge);
    const auto [value, gradient] =
        w::jit(w::value_and_grad(of_model(log_likelihood, default_model({.edge = jax.edge}))))(
            w::array(jax.at), catalogue);
    EXPECT_NEAR(value.item<double>(), jax.value, 1e-8);
    for (std::size_t i = 0; i < published.size(); ++i) {
      EXPECT_NEAR(gradient[i].item<double>(), jax.gradient[i], 1e-8) << sharp.names()[i];
    }
  }
}

// The lower edge of the masses moves through the samples, so that some lie far down its taper.
TEST_F(Gwtc3, HasAFiniteGradientWithDensitiesNearUnderflow) {
  const Catalogue catalogue = load();
  const auto f = w::jit(w::grad(of_model(log_likelihood, sharp)));
  const auto g = w::jit(w::grad(of_model(log_likelihood, default_model({.negligible = 1e-300}))));
  for (int i = 0; i < 100; ++i) {
    Point at = published;
    at[2] = 4 + 0.015 * i;
    const Array gradient = g(w::array(at), catalogue);
    EXPECT_TRUE(w::allclose(gradient, f(w::array(at), catalogue)).item<bool>()) << at[2];
  }
}

// From gwpopulation at commit 16b209d.
TEST_F(Gwtc3, AgreesWithGwpopulationOnItsGrid) {
  const Catalogue catalogue = load();
  const auto expect = [&](const Point& at, double value, double spread, double xi) {
    const Model grid = default_model({.q_norm = QNorm::grid});
    EXPECT_NEAR(evaluate(log_likelihood, at, catalogue, grid), value, 1e-6);
    EXPECT_NEAR(evaluate(variance, at, catalogue, grid), spread, 1e-6);
    EXPECT_NEAR(evaluate(detected_fraction, at, catalogue, grid) / xi, 1, 1e-6);
  };
  expect(published, -8.05163741, 0.39029283, 7.6095201e-4);
  expect({3.55, 0.76, 4.82, 5.45, 83.14, 0.019, 34.47, 1.87, 2.9}, -8.19776515, 0.46492141,
         5.8570948e-4);
}

TEST_F(Gwtc3, KeepsItsLikelihoodWhenRepeated) {
  const Catalogue larger = load({.events_times = 2, .injections_times = 3});
  EXPECT_EQ(larger.events.m1.shape(), w::Shape(69, 2000));
  EXPECT_EQ(larger.injections.m1.size(), 3 * 40'969);
  EXPECT_NEAR(evaluate(log_likelihood, published, larger), jax_results[0].value, 1e-8);
}

// The file's prior was computed by others, and has its own constant.
TEST_F(Gwtc3, HasTheEuclideanPriorAndThePublishedRate) {
  Inputs inputs = files();
  const Catalogue given = load_inputs(inputs).catalogue;
  inputs.event_prior = EventPrior::euclidean;
  const Array shift = load_inputs(inputs).catalogue.events.base - given.events.base;
  EXPECT_LT(max(stddev(shift, 1)).item<double>(), 2e-3);
  const double rate = 69 / evaluate(expected_per_rate, published, given) * std::pow(1.2, 2.9);
  EXPECT_GT(rate, 17.9);
  EXPECT_LT(rate, 44);
}

/// The catalogue's shapes alone, with this many samples.
Catalogue shapes_of(std::int64_t events, std::int64_t samples, std::int64_t injections) {
  const auto columns = [](const w::Shape& shape) {
    const Array one = w::full({1}, 0.5);
    return w::tree_map(
        [&](const Array& column) {
          return Array(w::Spec{shape, column.dtype()});
        },
        prepare({one, one, one, one}));
  };
  return {columns({events, samples}), columns({injections}), w::Spec{}, make_grid(),
          w::Spec{{events}}};
}

TEST(Population, TemporariesDoNotGrowWithTheData) {
  const int threads = w::num_threads();
  w::set_num_threads(2);
  const auto bytes = [](const auto& f, const Catalogue& catalogue) {
    return w::jit(f).plan(w::array(published), catalogue).temporary_bytes();
  };
  const auto value = of_model(log_likelihood, sharp);
  const auto gradient = w::value_and_grad(value);
  const Catalogue small = shapes_of(69, 1000, 40'969);
  EXPECT_LE(bytes(value, small), 2 * w::MiB);
  EXPECT_LE(bytes(gradient, small), 4 * w::MiB);
  for (const Catalogue& large : {shapes_of(69, 10'000, 1'065'194), shapes_of(690, 1000, 409'690)}) {
    // Only a few numbers for each event are added.
    EXPECT_LE(bytes(value, large), bytes(value, small) + 16 * w::KiB);
    EXPECT_LE(bytes(gradient, large), bytes(gradient, small) + 16 * w::KiB);
  }
  w::set_num_threads(threads);
}

TEST(Population, GradientMatchesDifferences) {
  const Catalogue catalogue = simulated({.events = 20, .samples = 100, .generated = 20'000});
  for (const QNorm q_norm : {QNorm::integral, QNorm::grid}) {
    const auto f = w::jit(of_model(log_likelihood, default_model({.edge = 1, .q_norm = q_norm})));
    const Array at = w::array(published);
    const Array gradient = w::grad(f)(at, catalogue);
    for (std::size_t i = 0; i < published.size(); ++i) {
      const double step = 1e-6;
      const Array rise =
          f(update_add(at, i, step), catalogue) - f(update_add(at, i, -step), catalogue);
      EXPECT_NEAR(gradient[i].item<double>(), rise.item<double>() / (2 * step), 1e-5)
          << sharp.names()[i];
    }
  }
}

TEST(Population, SimulationDependsOnTheSeedAlone) {
  const auto value = [](std::uint64_t seed) {
    return evaluate(log_likelihood, published,
                    simulated({.seed = seed, .events = 5, .samples = 50, .generated = 5000}));
  };
  EXPECT_EQ(value(1), value(1));
  EXPECT_NE(value(1), value(2));
}

// The gradient at the truth has mean zero only if the simulation and the likelihood agree.
TEST(Population, GradientAtTheTruthAveragesToZero) {
  constexpr int seeds = 25;
  const auto score = w::jit(w::grad(of_model(log_likelihood, smooth)));
  std::vector<Array> scores;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Catalogue catalogue = simulated({.seed = seed, .samples = 250, .generated = 200'000});
    scores.push_back(score(w::array(published), catalogue));
  }
  const Array all = w::stack(scores), average = mean(all, 0);
  const Array sigmas = average / sqrt(mean(square(all - average), 0) / (seeds - 1));
  EXPECT_LT(max(abs(sigmas)).item<double>(), 3.5) << sigmas;
}

// Twice the log-likelihood's rise from the truth to its maximum is chi-squared with 9 degrees of
// freedom, which exceeds 28 once in a thousand times.
TEST(Population, FitRecoversTheTruth) {
  const Catalogue catalogue =
      simulated({.seed = 1, .events = 400, .samples = 250, .generated = 600'000});
  const Fit found = fit(smooth, catalogue, smooth.start());
  ASSERT_EQ(found.status, w::stats::LbfgsStatus::converged);
  const double rise = found.log_likelihood - evaluate(log_likelihood, published, catalogue, smooth);
  EXPECT_GT(rise, 0);
  EXPECT_LT(2 * rise, 28);
  for (std::size_t i = 0; i < published.size(); ++i) {
    if (sharp.names()[i] == "mmax")
      continue;  // Few events lie near it, so its error is not Gaussian.
    EXPECT_NEAR(found.estimate[i], published[i], 3.5 * found.standard_error[i]) << sharp.names()[i];
  }
}

class Files : public testing::Test {
 protected:
  using Columns = std::map<std::string, Array>;

  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  static Columns columns(const w::Shape& shape) {
    return {{"mass_1", reshape(w::array({10.0, 20.0, 30.0, 40.0, 50.0, 60.0}), shape)},
            {"mass_ratio", w::full(shape, 0.75)},
            {"redshift", w::full(shape, 0.25)},
            {"prior", w::full(shape, 2.0)},
            {"total_generated", 100}};
  }

  Catalogue load() const {
    w::save_npz(folder / "e.npz", events);
    w::save_npz(folder / "i.npz", injections);
    return load_catalogue(folder / "e.npz", folder / "i.npz");
  }

  /// Expects a refusal of one line with `text` in it, and restores the columns.
  void expect_refusal(const std::string& text) {
    try {
      load();
      ADD_FAILURE() << "Accepted, in place of: " << text;
    } catch (const InputError& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(text), std::string::npos) << message;
      EXPECT_EQ(message.find('\n'), std::string::npos) << message;
    }
    events = columns({2, 3});
    injections = columns({6});
  }

  fs::path folder = fs::path(testing::TempDir()) / ("weir-population-" + std::to_string(getpid()));
  Columns events = columns({2, 3}), injections = columns({6});
};

TEST_F(Files, ReadTheSameInAnyType) {
  const double expected = evaluate(log_likelihood, published, load());
  ASSERT_TRUE(std::isfinite(expected));
  events["mass_1"] = astype(events["mass_1"], w::i32);
  events["redshift"] = astype(events["redshift"], w::f32);
  events["extra"] = w::zeros({7});
  injections["prior"] = astype(injections["prior"], w::u8);
  injections["total_generated"] = w::array({100.0});
  EXPECT_EQ(evaluate(log_likelihood, published, load()), expected);
}

TEST_F(Files, AreRefusedAtTheFirstImpossibleValue) {
  events["mass_1"] = update(events["mass_1"], {1, w::Slice{1}}, std::nan(""));
  expect_refusal("e.npz: mass_1[1, 1] is nan");
  events["mass_ratio"] = update(events["mass_ratio"], {0, 2}, 1.25);
  expect_refusal("mass_ratio[0, 2] is 1.25, but must be above 0 and at most 1");
  injections["redshift"] = update(injections["redshift"], 5, -0.5);
  expect_refusal("i.npz: redshift[5] is -0.5");
  injections["prior"] = update(injections["prior"], 0, std::numeric_limits<double>::infinity());
  expect_refusal("prior[0] is inf");
  injections["prior"] = update(injections["prior"], 3, 0.0);
  expect_refusal("prior[3] is 0, but must be positive");
  injections["total_generated"] = 5;
  expect_refusal("total_generated is 5");
}

TEST_F(Files, AreRefusedInTheWrongLayout) {
  events.erase("prior");
  expect_refusal("e.npz: has no column 'prior'. It holds mass_1, mass_ratio");
  injections.erase("total_generated");
  expect_refusal("i.npz: does not give total_generated");
  injections["total_generated"] = w::ones({2});
  expect_refusal("'total_generated' must be one number");
  events["redshift"] = transpose(events["redshift"]);
  expect_refusal("'redshift' has shape");
  events["mass_1"] = w::zeros({0, 3});
  expect_refusal("holds no samples");
  std::swap(events, injections);
  expect_refusal("swapped");
  injections = events;
  expect_refusal("injections need columns with one axis");
  events["format_version"] = 2;
  expect_refusal("format_version 2");
}

TEST_F(Files, CarryASimulationAndItsTruth) {
  const Model model = default_model({.edge = 2});
  const SimulationOptions options{.truth = model.start(), .events = 5, .generated = 5000};
  save(simulate(model, options), folder);
  const Catalogue read = load_catalogue(folder / "events.npz", folder / "injections.npz");
  EXPECT_EQ(evaluate(log_likelihood, model.start(), read),
            evaluate(log_likelihood, model.start(), simulated(options, model)));
  const Truth truth = load_truth(model, {.events = {folder / "events.npz"}}).value_or(Truth{});
  EXPECT_EQ(truth.parameters, model.start());
  EXPECT_EQ(truth.edge, 2);
  EXPECT_FALSE(load_truth(model, {.events = {folder / "injections.npz"}}).has_value());
  const Model other(power_law_masses(1), power_law_redshift(), default_spins());
  EXPECT_FALSE(load_truth(other, {.events = {folder / "events.npz"}}).has_value());
}

}  // namespace
}  // namespace population::fixture
