// The fragments about arrays, transformations, loops and inference.
#include <atomic>
#include <cmath>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/manual/manual.h"
#include "weir/stats.h"

namespace st = weir::stats;

namespace {

TEST(ManualGuide, Arrays) {
  const int ny = 2, nx = 3;
  std::vector<float> host(2000 * 1000, 0.5F);
  std::vector<double> field(ny * nx);
  const Array indices = w::array({2, 0});
#include "guide/arrays.inc"
  EXPECT_EQ(a.dtype(), w::f64);
  EXPECT_THAT(values(a), ElementsAre(5, 2, 3));
  EXPECT_EQ(b.dtype(), w::bf16);
  EXPECT_EQ(column.shape(), w::Shape({1998}));
  EXPECT_EQ(rows.shape(), w::Shape({2000, 1, 1000}));
  EXPECT_THAT(values(some), ElementsAre(3, 1));
  EXPECT_EQ(sums, std::vector<double>(2000, 500));
  EXPECT_EQ(total, 10);

  host[1000] = 7;
  field[4] = 7;
  EXPECT_EQ(number(b[{1, 0}]), 0.5);
  EXPECT_EQ(number(c[{1, 1}]), 7);
}

struct State {
  Array position, velocity;
};

int traces = 0;

State evolve(const State& s, const Array& dt, int order) {
  ++traces;
  return {s.position + order * dt * s.velocity, s.velocity};
}

TEST(ManualGuide, Jit) {
  traces = 0;
  State state{w::array({0.0, 1.0}), w::array({1.0, 2.0})};
#include "guide/jit.inc"
  EXPECT_THAT(values(state.position), near({0.02, 1.04}));
  state = step(std::move(state), 0.5, 2);
  EXPECT_EQ(traces, 1) << "A fraction is traced.";
  state = step(std::move(state), 0.5, 3);
  EXPECT_EQ(traces, 2) << "An integer is static.";
}

TEST(ManualGuide, Derivatives) {
  const auto loss = [](const Array& p, const Array& d) { return sum(square(p - d)); };
  const auto f = [](const Array& v) { return v * v; };
  const Array params = w::array({1.0, 2.0}), data = w::array({0.0, 4.0});
  const Array x = w::array({3.0, 4.0}), dx = w::array({1.0, 0.0}), gy = w::array({0.0, 1.0});
#include "guide/derivatives.inc"
  EXPECT_EQ(number(value), 5);
  EXPECT_THAT(values(gradient), ElementsAre(2, -4));
  EXPECT_THAT(values(y), ElementsAre(9, 16));
  EXPECT_THAT(values(dy), ElementsAre(6, 0));
  EXPECT_EQ(values(same_y), values(y));
  EXPECT_THAT(values(gx), ElementsAre(0, 8));
}

TEST(ManualGuide, Vmap) {
  const auto distance = [](const Array& a, const Array& b) { return abs(a - b); };
#include "guide/vmap.inc"
  const Array all_pairs = table(w::array({0.0, 10.0}), w::array({1.0, 2.0, 3.0}));
  EXPECT_EQ(all_pairs.shape(), w::Shape({2, 3}));
  EXPECT_THAT(values(all_pairs), ElementsAre(1, 2, 3, 9, 8, 7));
}

TEST(ManualApi, HessianInAStruct) {
  const auto loss = [](const auto& l) { return l.slope * l.slope + 3 * l.slope * l.offset; };
#include "api/transformations.inc"
  ASSERT_EQ(h.size(), 2);
  EXPECT_EQ(number(h[0].slope), 2);
  EXPECT_EQ(number(h[0].offset), 3);
  EXPECT_EQ(number(h[1].offset), 0);
}

void run_loops(Array state) {
  const auto body = [](const Array& carry, const Array& v) { return std::pair(carry + v, carry); };
  const auto tick = [](const Array& carry, w::None) { return std::pair(carry + 1, w::none); };
  const auto step = [](const Array& i, const Array& carry) { return carry + i; };
  const auto keep_going = [](const Array& carry) { return carry < 100; };
  const auto improve = [](const Array& carry) { return 2 * carry; };
  const auto if_true = [](const Array& v) { return v + 1; };
  const auto if_false = [](const Array& v) { return v - 1; };
  const Array init = 0.0, xs = w::array({1.0, 2.0, 3.0}), n = 4, x = 2.0;
#include "loops/writing_them.inc"
  EXPECT_EQ(number(last), 6);
  EXPECT_THAT(values(ys), ElementsAre(0, 1, 3));
  EXPECT_EQ(number(ninth), 9);
  EXPECT_EQ(number(state), (1 + 6) * 16);
  EXPECT_EQ(number(y), 3);
}

TEST(ManualLoops, WritingThem) {
  run_loops(1.0);
  const auto failure = [](double start) {
    return w::test::message_of<w::CheckError>([&] { run_loops(start); });
  };
  EXPECT_THAT(failure(INFINITY), testing::ContainsRegex("loops.md:.*the state has blown up"));
  EXPECT_THAT(failure(-6), HasSubstr("1000"));
}

TEST(ManualLoops, Cancelling) {
  const auto count = [] {
    return w::fori_loop(
        0, 1000, [](const Array&, const Array& x) { return x + 1; }, Array(0.0));
  };
#include "loops/writing_them_2.inc"
  EXPECT_EQ(number(count()), 1000);
  stop = true;
  EXPECT_THROW(count(), w::Cancelled);
}

TEST(ManualLoops, DerivativesOfYourOwn) {
#include "loops/derivatives_of_your_own.inc"
  const Array at = 1.3;
  EXPECT_EQ(number(rounded(at)), 1);
  EXPECT_EQ(number(w::grad(rounded)(at)), 1);
  EXPECT_EQ(number(clipped(at)), 1.3);
  EXPECT_EQ(number(w::grad([&](const Array& v) { return 5 * clipped(v); })(at)), 1);
}

TEST(ManualSolvers, RootsAndMinima) {
  using X = Array;
  const auto f = [](const Array& v) { return v * v - 9; };
  const auto solve = [](const auto& g, Array v) {
    for (int k = 0; k < 8; ++k) v = v - g(v) / (2 * v);
    return v;
  };
  const auto tangent_solve = [](const auto& g, const Array& y) { return w::cg(g, y); };
  const Array guess = w::array({1.0, -1.0});
#include "solvers/roots_and_minima.inc"
  for (const Array& found : {root, fit, own}) EXPECT_THAT(values(found), near({3, -3}, 1e-9));
  EXPECT_THAT(values(point), near({3}, 1e-7));
  EXPECT_THAT(values(same), near({3, 3}, 1e-7));
  EXPECT_THAT(values(least), near({3, -2}, 1e-7));
}

TEST(ManualDistributions, Mixture) {
#include "distributions/distributions_and_supports.inc"
  EXPECT_EQ(draws.shape(), w::Shape({1000}));
  const double pi = std::acos(-1), scale = 1.3 / (std::pow(5, -1.3) - std::pow(80, -1.3));
  double expected = 0;
  for (const double m : values(draws)) {
    const double peak = std::exp(-(m - 35) * (m - 35) / 32) / std::sqrt(32 * pi);
    expected += std::log(0.9 * scale * std::pow(m, -2.3) + 0.1 * peak);
  }
  EXPECT_NEAR(number(log_likelihood), expected, 1e-8);
}

TEST(ManualDistributions, AFamilyOfYourOwn) {
#include "distributions/adding_a_family.inc"
  EXPECT_EQ(logistic.name(), "logistic");
  EXPECT_THAT(values(exp(logistic.log_prob(w::array({0.0, std::log(3)})))), near({0.25, 3.0 / 16}));
  EXPECT_THAT(values(logistic.quantile(0.75)), near({std::log(3)}, 1e-10));
}

TEST(ManualDistributions, TruncationAndCensoring) {
#include "distributions/truncation_and_censoring.inc"
  EXPECT_NEAR(number(log_terms[1]), -std::pow(2.5, 1.5), 1e-12);
  EXPECT_NEAR(number(exp(positive_count.log_prob(1))), 0.3 / std::expm1(0.3), 1e-12);
}

TEST(ManualInference, EightSchools) {
  testing::internal::CaptureStdout();
#include "inference/inference.inc"
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("theta[7]"));
  EXPECT_EQ(fit.draws["theta"].shape(), w::Shape({4, 1000, 8}));
  // The reference means of posteriordb.
  EXPECT_NEAR(number(mean(fit.draws["mu"])), 4.41, 0.4);
  EXPECT_NEAR(number(mean(fit.draws["tau"])), 3.60, 0.4);
}

TEST(ManualInference, Lbfgs) {
  const Array x = w::array({0.0, 1.0, 2.0}), y = 2 * x + 1;
#include "inference/l_bfgs.inc"
  EXPECT_EQ(result.status, st::LbfgsStatus::converged);
  EXPECT_NEAR(number(result.minimum.slope), 2, 1e-7);
  EXPECT_NEAR(number(result.minimum.intercept), 1, 1e-7);
  EXPECT_NEAR(result.value, 0, 1e-14);
  EXPECT_LE(result.gradient_norm, 1e-8);
  EXPECT_GE(result.evaluations, result.iterations);
}

}  // namespace
