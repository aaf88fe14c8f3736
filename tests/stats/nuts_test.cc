#include <cmath>
#include <limits>

#include "stats/sampling/warmup.h"
#include "tests/support/helpers.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

using stats::Mass;
using stats::nuts;

constexpr double infinity = std::numeric_limits<double>::infinity();

Array standard_normal(const Array& x) { return -0.5 * sum(square(x)); }

/// Checks that the mean over chains and draws is `expected`, within four of its standard errors.
void expect_mean(const Array& draws, const Array& expected) {
  const Array errors = abs(mean(draws, {0, 1}) - expected) / stats::mcse_mean(draws);
  EXPECT_LT(max(errors).item<double>(), 4) << mean(draws, {0, 1});
}

TEST(Nuts, FindsTheMomentsOfANormalWithScalesFarApart) {
  const Array scales = array({1e-6, 1.0, 1e4});
  const auto fit = nuts([&](const Array& x) { return standard_normal(x / scales - 1); }, scales,
                        {.draws = 4000});
  ASSERT_EQ(fit.draws.shape(), Shape(4, 4000, 3));
  const Array z = fit.draws / scales - 1;
  expect_mean(z, 0.0);
  expect_mean(square(z), 1.0);
  expect_mean(square(square(z)), 3.0);
  EXPECT_LT(max(abs(log(fit.inverse_mass / square(scales)))).item<double>(), 0.5);
  EXPECT_LT(mean(astype(fit.transitions.steps, f64)).item<double>(), 7);
  EXPECT_NEAR(mean(fit.transitions.acceptance).item<double>(), 0.87, 0.08);
  EXPECT_THAT(fit.summary().warnings, testing::IsEmpty());
}

// Long trajectories in a skewed density show any bias in the choice of a point.
TEST(Nuts, IsExactWithoutWarmupAtAnyStepSize) {
  const auto log_gamma = [](const Array& y) { return 2 * y - exp(y); };
  for (const double step : {0.05, 0.6, 1.3}) {
    const auto fit = nuts(log_gamma, Array(0.5), {.warmup = 0, .draws = 10000, .step_size = step});
    EXPECT_THAT(values(fit.step_size), testing::Each(step));
    expect_mean(exp(fit.draws), 2.0);
    expect_mean(exp(2 * fit.draws), 6.0);
    expect_mean(fit.draws, digamma(2.0));
  }
}

TEST(Nuts, LearnsCorrelationsWithADenseMass) {
  const Array covariance = reshape(array({4.0, 1.99, 1.99, 1.0}), {2, 2});
  const Array precision = inv(covariance);
  const auto density = [&](const Array& x) { return -0.5 * vdot(x, matmul(precision, x)); };
  const auto dense = nuts(density, zeros({2}), {.mass = Mass::dense});
  const auto diagonal = nuts(density, zeros({2}), {.mass = Mass::diagonal});
  expect_mean(dense.draws[{all, all, all, newaxis}] * dense.draws[{all, all, newaxis}], covariance);
  EXPECT_LT(max(abs(dense.inverse_mass / covariance - 1)).item<double>(), 0.4);
  EXPECT_LT(3 * sum(dense.transitions.steps).item<int>(),
            sum(diagonal.transitions.steps).item<int>());
}

double mean_steps(const stats::Transitions& transitions) {
  return mean(transitions.steps).item<double>();
}

TEST(Nuts, WhitensAnyCorrelationByDefault) {
  for (const double width : {1e-2, 1e-5}) {
    const auto whitened = [&](const Array& x) {
      return stack({x[{ellipsis, 0}], (x[{ellipsis, 1}] - x[{ellipsis, 0}]) / width}, -1);
    };
    std::int64_t gradients = 0;
    const auto fit =
        nuts([&](const Array& x) { return standard_normal(whitened(x)); }, zeros({2}),
             {.chains = 2, .progress = [&](const stats::Progress& p) { gradients = p.steps; }});
    expect_mean(square(whitened(fit.draws)), 1.0);
    EXPECT_LT(mean_steps(fit.transitions), 7);
    EXPECT_LT(gradients, 2 * 2000 * 7);
    EXPECT_THAT(values(fit.inverse_mass), near({1, 1, 1, 1}, 0.05));
  }
}

TEST(Nuts, CorrectsAFewNarrowDirectionsAmongManyParameters) {
  const Array across = noise(1, {3, 100});
  const auto density = [&](const Array& x) {
    return standard_normal(x) + standard_normal(5 * matmul(across, x));
  };
  const auto fit = nuts(density, zeros({100}), {.chains = 1, .warmup = 400, .draws = 600});
  const auto plain = nuts(density, zeros({100}),
                          {.chains = 1, .warmup = 400, .draws = 50, .mass = Mass::diagonal});
  EXPECT_LT(3 * mean_steps(fit.transitions), mean_steps(plain.transitions));
  const Array covariance = inv(eye(100) + 25 * matmul(transpose(across), across));
  expect_mean(sum(square(fit.draws), -1), trace(covariance));
  expect_mean(square(matmul(fit.draws, across[0])), vdot(across[0], matmul(covariance, across[0])));
  EXPECT_EQ(fit.inverse_mass.shape(), Shape(1, 100));
}

TEST(NutsMetric, IsExactForANormalAndDiagonalWhereCorrelationsExplainLittle) {
  const Array points = noise(1, {200, 2}) * std::sqrt(3.0),
              mixing = array({{1.0, 0.0}, {0.9, 0.1}});
  const auto learnt = [&](const Array& disturbance, Mass asked) {
    const stats::Metric unit = stats::unit_metric(Mass::dense, 2);
    stats::Window window = stats::empty_window(unit);
    for (std::int64_t k = 0; k < 200; ++k) {
      window = with_draw(window, 200.0, matmul(mixing, points[k]),
                         solve(transpose(mixing), disturbance[k] - points[k]));
    }
    return learnt_metric(unit, window, asked).metric.inverse_mass(true);
  };
  EXPECT_THAT(values(learnt(zeros({200, 2}), Mass::automatic)),
              near(values(matmul(mixing, transpose(mixing))), 1e-3));
  const Array disturbance = 100 * noise(2, {200, 2});
  EXPECT_EQ(learnt(disturbance, Mass::automatic)[0][1].item<double>(), 0);
  EXPECT_GT(learnt(disturbance, Mass::dense)[0][1].item<double>(), 0);
}

TEST(Nuts, GivesDrawsInTheStructOfTheStart) {
  struct Line {
    Array slope, offsets;
  };
  const auto density = [](const Line& l) {
    return standard_normal(l.slope - 3) + standard_normal(l.offsets);
  };
  const auto fit = nuts(density, Line{0.0, zeros({2, 3}, f32)}, {.chains = 2, .draws = 500});
  EXPECT_EQ(fit.draws.slope.shape(), Shape(2, 500));
  EXPECT_EQ(fit.draws.offsets.shape(), Shape(2, 500, 2, 3));
  EXPECT_EQ(fit.draws.offsets.dtype(), f32);
  expect_mean(fit.values["x_0"], 3.0);
  const Array energy =
      -0.5 * (square(fit.draws.slope - 3) + sum(square(fit.draws.offsets), {2, 3}));
  EXPECT_THAT(values(fit.transitions.log_density), near(values(energy), 1e-5));
}

TEST(Nuts, StartsEachChainWhereItIsTold) {
  const auto two_modes = [](const Array& x) { return -0.5 * square(abs(x) - 1000); };
  const std::vector<Array> starts{-1000.0, 1000.0};
  const auto fit = nuts(two_modes, stats::PerChain{starts}, {.chains = 2, .draws = 200});
  EXPECT_THAT(values(mean(fit.draws, 1)), near({-1000, 1000}, 1));
  EXPECT_THAT(fit.summary().text(), HasSubstr("R-hat"));
  EXPECT_THAT(message_of<ValueError>([&] { return nuts(two_modes, stats::PerChain{starts}); }),
              HasSubstr("2 starts for 4 chains"));
}

TEST(Nuts, GivesTheSameDrawsForAnyThreadsAndBlocks) {
  const auto run = [](int threads, std::int64_t block, std::uint64_t seed) {
    const Threads scope(threads);
    return values(nuts(standard_normal, ones({3}),
                       {.chains = 3, .warmup = 160, .draws = 50, .seed = seed, .block = block})
                      .draws);
  };
  const std::vector<double> draws = run(1, 100, 0);
  EXPECT_EQ(run(3, 100, 0), draws);
  EXPECT_EQ(run(2, 7, 0), draws);
  EXPECT_NE(run(1, 100, 1), draws);
  EXPECT_NE(draws[0], draws[150]);
}

TEST(Nuts, VisitsTheHostOnceForEachBlock) {
  std::vector<Counters> seen;
  std::vector<std::int64_t> iterations;
  const auto note = [&](const stats::Progress& progress) {
    seen.push_back(cpu().counters());
    iterations.push_back(progress.iterations);
  };
  const Array data = noise(1, {5000});
  (void)nuts([&](const Array& mu) { return standard_normal(data - mu); }, Array(0.0),
             {.chains = 2, .warmup = 150, .draws = 250, .progress = note});
  EXPECT_THAT(iterations, ElementsAre(100, 150, 250, 350, 400));
  for (std::size_t i = 1; i < seen.size(); ++i) {
    EXPECT_EQ(seen[i].launches - seen[i - 1].launches, 1);
    EXPECT_EQ(seen[i].kernels, seen[0].kernels);
    EXPECT_EQ(seen[i].bytes_uploaded, seen[0].bytes_uploaded);
    // The three counts of Progress, which are read after the block.
    EXPECT_EQ(seen[i].bytes_downloaded - seen[i - 1].bytes_downloaded, 3 * sizeof(std::int64_t));
  }
}

TEST(Nuts, SharesTheDataAmongChainsWithinABudget) {
  const Array data = noise(1, {200'000});
  const auto density = [&](const Array& p) { return -sum(square(data - p[0]) + abs(p[1])) / 1e5; };
  const Room room(data.nbytes() / 4);
  const auto fit = nuts(density, ones({2}), {.chains = 8, .warmup = 0, .draws = 2, .max_depth = 2});
  EXPECT_EQ(fit.draws.shape(), Shape(8, 2, 2));
  EXPECT_THAT(message_of<OutOfMemory>([&] { return nuts(density, ones({2}), {.draws = 100'000}); }),
              HasSubstr("\"draws\""));
}

TEST(Nuts, ReportsDivergencesAndTheDepthLimit) {
  const auto walled = [](const Array& x) { return where(x > 0, -0.5 * x * x, std::nan("")); };
  const auto fit = nuts(walled, Array(1.0), {.draws = 4000});
  EXPECT_GT(fit.summary().divergences, 100);
  EXPECT_GT(min(fit.draws).item<double>(), 0);
  expect_mean(square(fit.draws), 1.0);

  const auto slow = nuts(standard_normal, Array(0.0),
                         {.chains = 1, .warmup = 0, .draws = 9, .max_depth = 3, .step_size = 1e-6});
  EXPECT_THAT(values(slow.transitions.depth), testing::Each(3));
  EXPECT_THAT(values(slow.transitions.steps), testing::Each(7));
}

TEST(Nuts, SearchesFromAStartThatIsNotFinite) {
  const auto gamma = [](const Array& x) { return sum(4 * log(x) - x); };
  expect_mean(nuts(gamma, array({-0.5, 0.0})).draws, 5.0);
}

TEST(Nuts, ExplainsWhyItHasNoStart) {
  const auto why = [](const auto& density) {
    return message_of<ValueError>([&] { return nuts(density, Array(0.0), {.names = {"a"}}); });
  };
  const int line = __LINE__ + 1;
  const auto nan = [](const Array& x) { return log(-1 - x * x); };
  EXPECT_THAT(why(nan), AllOf(HasSubstr("is NaN"), HasSubstr(at(line) + ": log")));
  EXPECT_THAT(why([](const Array& x) { return x - infinity; }), HasSubstr("is -inf"));
  EXPECT_THAT(why([](const Array& x) { return sqrt(x - stop_gradient(x)); }),
              HasSubstr("its gradient in \"a\""));
}

TEST(Nuts, RefusesWhatItCannotSample) {
  const auto with = [](const stats::NutsOptions& options) {
    return message_of<ValueError>([&] { return nuts(standard_normal, Array(0.0), options); });
  };
  EXPECT_THAT(with({.chains = 0}), HasSubstr("chains is 0"));
  EXPECT_THAT(with({.warmup = -1}), HasSubstr("warmup is -1"));
  EXPECT_THAT(with({.draws = 0}), HasSubstr("draws is 0"));
  EXPECT_THAT(with({.target_acceptance = 1}), HasSubstr("target_acceptance is 1"));
  EXPECT_THAT(with({.resume = true}), HasSubstr("folder"));
  EXPECT_THAT(with({.names = {"a", "b"}}), HasSubstr("2 names for the 1 arrays"));
  EXPECT_THAT(message_of<TypeError>([] { return nuts(standard_normal, Array(0)); }),
              HasSubstr("only floats"));
  EXPECT_THAT(
      message_of<ShapeError>([] { return nuts([](const Array& x) { return -x * x; }, ones({2})); }),
      HasSubstr("must be a scalar"));
}

TEST(Nuts, TakesLittleMemoryForManyParametersByDefault) {
  const Array start = zeros({20'000});
  const Room room(150 * start.nbytes());
  EXPECT_EQ(nuts(standard_normal, start, {.chains = 1, .warmup = 20, .draws = 2}).draws.shape(),
            Shape(1, 2, 20'000));
}

TEST(Nuts, AimsAtAHigherAcceptanceAfterLateDivergences) {
  const auto final_step = [](std::int64_t diverging_from) {
    const stats::NutsOptions options;
    const auto learn = [&](const Array& i, const stats::Warmup& warmup) {
      const Array diverges = (i >= diverging_from) & (i < diverging_from + 40);
      const Array acceptance = 1 / (1 + warmup.tuning.step_size);
      const stats::Transition seen{{zeros({1}), 0.0, zeros({1})},
                                   {0.0, acceptance, 0.0, 0, 0, diverges, 0.0}};
      return adapted(warmup, i, seen, options);
    };
    return fori_loop(0, 1000, learn, first_warmup(Mass::diagonal, 1, options))
        .tuning.step_size.item<double>();
  };
  EXPECT_NEAR(1 / (1 + final_step(100)), 0.8, 0.02);
  EXPECT_NEAR(1 / (1 + final_step(700)), 0.9, 0.02);
}

TEST(Nuts, WarmsUpInGrowingWindows) {
  EXPECT_THAT(stats::window_edges(1000),
              ElementsAre(0, 10, 24, 43, 69, 105, 155, 225, 323, 460, 651, 917));
  EXPECT_THAT(stats::window_edges(100), ElementsAre(0, 10, 24, 43, 90));
  EXPECT_THAT(stats::window_edges(20), ElementsAre(0, 10));
  EXPECT_THAT(stats::window_edges(19), testing::IsEmpty());
}

}  // namespace
}  // namespace weir::test
