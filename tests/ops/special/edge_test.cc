// The special functions at the ends of their domains, and inside transformations and budgets.
#include <cmath>
#include <functional>
#include <numbers>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

void expect_values(const Array& found, const std::vector<double>& wanted, double tolerance = 1e-14,
                   Site site = Site::here()) {
  SCOPED_TRACE(testing::Message() << site);
  const std::vector<double> got = values(found);
  ASSERT_EQ(got.size(), wanted.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double allowed = std::isfinite(wanted[i]) ? tolerance * std::fabs(wanted[i]) : 0;
    EXPECT_THAT(got[i], testing::NanSensitiveDoubleNear(wanted[i], allowed)) << "at " << i;
  }
}

using Curve = std::function<Array(const Array&)>;

Curve derivative_of(const Curve& f, int order = 1) {
  const Curve slope = grad([=](const Array& x) { return sum(f(x)); });
  return order == 1 ? slope : derivative_of(slope, order - 1);
}

#define CURVE(...) Curve([&](const Array& x) { return __VA_ARGS__; })

TEST(SpecialEdges, FunctionsOfOneArgumentHaveTheirLimits) {
  const Array ends = array({-inf, 0.0, inf, no_value});
  expect_values(rgamma(ends), {no_value, 0, 0, no_value});
  expect_values(weir::j0(ends), {0, 1, 0, no_value}, 0);
  expect_values(weir::j1(ends), {0, 0, 0, no_value});
  expect_values(weir::y0(ends), {no_value, -inf, 0, no_value});
  expect_values(weir::y1(ends), {no_value, -inf, 0, no_value});
  expect_values(i0(ends), {inf, 1, inf, no_value}, 0);
  expect_values(i1(ends), {-inf, 0, inf, no_value});
  expect_values(sinc(ends), {0, 1, 0, no_value}, 0);
  expect_values(zeta(array({1.0, -2.0, -400.0, -401.0})), {inf, 0, 0, -inf});
  expect_values(ellipe(array({1.0, 1.5})), {1, no_value}, 0);
}

TEST(SpecialEdges, GammaGivesFactorialsExactly) {
  std::vector<double> factorials{1};
  for (int k = 1; k <= 22; ++k) factorials.push_back(factorials.back() * k);
  expect_values(weir::gamma(arange(23) + 1), factorials, 0);
}

TEST(SpecialEdges, BesselFunctionsHaveTheirLimits) {
  const Array x = array({-inf, -1.0, 0.0, inf, no_value});
  expect_values(jv(0, x), {0, 0.7651976865579666, 1, 0, no_value});
  expect_values(jn(-1, x), {0, 0.4400505857449335, 0, 0, no_value});
  expect_values(jv(-0.5, x), {no_value, no_value, inf, 0, no_value});
  expect_values(yv(0.5, x), {no_value, no_value, -inf, 0, no_value});
  expect_values(yn(-1.5, x), {no_value, no_value, inf, 0, no_value});
  expect_values(iv(0, x), {inf, 1.2660658777520084, 1, inf, no_value});
  expect_values(ive(-1, x), {0, -0.2079104153497085, 0, 0, no_value});
  expect_values(kv(2.5, x), {no_value, no_value, inf, 0, no_value});
  expect_values(kve(0, x), {no_value, no_value, inf, 0, no_value});
  const Array orders = array({1e300, inf, no_value});
  expect_values(jv(orders, 30), {0, no_value, no_value});
  expect_values(yv(orders, 30), {-inf, no_value, no_value});
  expect_values(iv(orders, 30), {0, no_value, no_value});
  expect_values(kv(orders, 30), {inf, no_value, no_value});
  expect_values(spherical_jn(array({-1, 0, 1}), 0.0), {no_value, 1, 0});
}

TEST(SpecialEdges, OtherFunctionsOfSeveralArgumentsHaveTheirLimits) {
  expect_values(weir::beta(array({0.0, -2.0, -3.0, inf, no_value}), 1),
                {inf, -0.5, -1.0 / 3, 0, no_value});
  expect_values(gammaincinv(2, array({-0.1, 0.0, 1.0, inf})), {no_value, 0, inf, no_value});
  expect_values(gammaincinv(array({-1.0, 0.0, inf}), 0.5), {no_value, no_value, no_value});
  expect_values(betaincinv(2, 3, array({-0.1, 0.0, 1.0, 1.1})), {no_value, 0, 1, no_value});
  expect_values(betainccinv(array({-1.0, 0.0, 2.0, inf}), 3, 0), {no_value, no_value, 1, no_value});
  expect_values(zeta(2, array({-1.0, -0.5, inf, -1e7 - 0.5})),
                {inf, 4 + std::pow(std::numbers::pi, 2) / 2, 0, no_value});
  expect_values(zeta(array({0.5, 1.0, 2.5}), -0.5), {no_value, inf, no_value});
  expect_values(ellipkinc(array({-inf, -2.0, 0.0, no_value}), 1), {-inf, -inf, 0, no_value});
  expect_values(ellipeinc(2, array({-inf, 1.0, 1.5})), {inf, 2 - std::sin(2), no_value});
  const Array x = array({-1.0, 0.0, inf, no_value});
  expect_values(elliprc(x, 1), {no_value, std::numbers::pi / 2, 0, no_value});
  expect_values(elliprf(x, 0, 1), {no_value, inf, 0, no_value});
  expect_values(elliprd(1, 1, x), {no_value, inf, 0, no_value});
  expect_values(elliprg(0, x, 4), {no_value, 1, inf, no_value});
  expect_values(elliprj(x, 0, 1, 2), {no_value, inf, 0, no_value});
}

/// The references are the leading terms of asymptotic series, whose next terms are negligible.
TEST(SpecialEdges, HugeParametersKeepTheirAccuracy) {
  for (const double a : {1e12, 1e30, 1e300}) {
    expect_values(gammainc(a, a), {0.5 + 1 / (3 * std::sqrt(2 * std::numbers::pi * a))});
    expect_values(betainc(a, a, 0.5), {0.5});
    expect_values(gammaincinv(a, 0.5), {a - 1.0 / 3});
    expect_values(betaincinv(a, 3 * a, 0.5), {0.25}, 1e-12);
    expect_values(kve(0.5, a), {std::sqrt(std::numbers::pi / 2 / a)});
    expect_values(ive(0.5, a), {1 / std::sqrt(2 * std::numbers::pi * a)});
    EXPECT_THAT(values(jv(0.5, a) * std::sqrt(std::numbers::pi / 2 * a)),
                near({std::sin(a)}, 1e-15));
  }
  const double turning_point = std::cbrt(2.0 / 9) / std::tgamma(2.0 / 3) / 100;
  expect_values(jv(1e6, 1e6), {turning_point}, 1e-9);
  expect_values(yv(1e6, 1e6), {-std::sqrt(3) * turning_point}, 1e-9);
  expect_values(jv(1e9, 1e9), {no_value});
}

TEST(SpecialEdges, DerivativesAtZeroFollowTheTaylorSeries) {
  const Array zero = zeros({1});
  expect_values(derivative_of(CURVE(weir::j0(x)), 4)(zero), {3.0 / 8});
  expect_values(derivative_of(CURVE(i1(x)), 3)(zero), {3.0 / 8});
  expect_values(derivative_of(CURVE(jv(-1, x)))(zero), {-0.5});
  expect_values(derivative_of(CURVE(iv(2, x)), 2)(zero), {0.25});
  expect_values(derivative_of(CURVE(spherical_jn(0, x)), 2)(zero), {-1.0 / 3});
  expect_values(derivative_of(CURVE(gammainc(1, x)))(zero), {1});
  expect_values(derivative_of(CURVE(betainc(1, 3, x)))(zero), {3});
  expect_values(derivative_of(CURVE(gammainc(x + 2, 0)))(zero), {0});
}

TEST(SpecialEdges, HighDerivativesFollowTheRecurrence) {
  const Array at = array({0.3, 7.0});
  expect_values(derivative_of(CURVE(kv(1.3, x)), 3)(at),
                values((kv(-1.7, at) + 3 * kv(0.3, at) + 3 * kv(2.3, at) + kv(4.3, at)) / -8));
}

TEST(SpecialEdges, ADerivativeThatIsNotComputedIsNanAndNotZero) {
  const Array zero = zeros({1});
  for (const Curve& f :
       {CURVE(jv(x + 1, -2)), CURVE(gammainc(x, 1)), CURVE(gammainc(x - 1, 1)),
        CURVE(gammainc(1, x - 1)), CURVE(betaincinv(1, 1, x + 2)), CURVE(kv(1, x)),
        CURVE(
            jvp([&](const Array& a) { return gammainc(a, x); }, ones_like(x), ones_like(x)).second),
        CURVE(zeta(x + 2, -0.5)), CURVE(jv(x - 3, 1e-200))}) {
    expect_values(derivative_of(f)(zero), {no_value});
    expect_values(derivative_of(f, 2)(zero), {no_value});
  }
}

TEST(SpecialUse, WorksInsideLoopsAndBranches) {
  const auto step = [](const Array& v, const Array& x) { return gammainc(v, x) + kv(v, 1 + x); };
  const auto looped = [&](const Array& v) {
    const auto body = [&](const Array&, const Array& x) {
      const auto same = [](const Array& y) { return y; };
      return cond(
          v > 1, [&](const Array& y) { return step(v, y); }, same, x);
    };
    return fori_loop(0, 2, body, Array(0.5));
  };
  const auto unrolled = [&](const Array& v) { return where(v > 1, step(v, step(v, 0.5)), 0.5); };
  const Array v = linspace(0.25, 4, 20);
  expect_values(vmap(looped)(v), values(unrolled(v)));
  expect_values(vmap(grad(looped))(v), values(derivative_of(unrolled)(v)), 1e-12);
}

TEST(SpecialUse, ASumOverPairsAndItsGradientFitInASmallBudget) {
  const Array x = linspace(0.1, 3, 300);
  for (const auto f : {gammainc, kv}) {
    const auto total = [&](const Array& a) { return sum(f(a, outer(x, x))); };
    // All the pairs would take 703 KiB.
    const auto both = jit(value_and_grad(total), {.memory_limit = 256 * KiB});
    const auto [value, slope] = both(Array(1.5));
    expect_values(value, values(total(Array(1.5))), 1e-12);
    expect_values(slope, values((total(Array(1.50001)) - total(Array(1.49999))) / 2e-5), 1e-8);
  }
}

}  // namespace
}  // namespace weir::test
