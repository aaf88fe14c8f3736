// Cubic splines and grids, at the sizes and points that the table of operations does not reach.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(CubicSpline, ReproducesThePolynomialsThatItsKnotsDetermine) {
  const Array points = linspace(-1, 5, 13);
  for (std::int64_t knots = 2; knots <= 5; ++knots) {
    const Array x = array({0.0, 0.5, 2.0, 2.25, 4.0})[Slice{0, knots}];
    const Array p = array({0.5, -1.0, 2.0, 3.0})[Slice{-knots}];
    EXPECT_THAT(values(cubic_spline(x, polyval(p, x))(points)),
                near(values(polyval(p, points)), 1e-10))
        << knots;
  }
}

TEST(CubicSpline, MeetsEachPairOfEndConditions) {
  for (std::int64_t knots = 2; knots <= 4; ++knots) {
    SCOPED_TRACE(knots);
    const Array x = square(arange(knots, f64));
    const Array y = noise(1, {knots});
    const CubicSpline mixed =
        cubic_spline(x, y, {0, {SplineEnd::natural, SplineEnd::clamped}, 2, -3});
    EXPECT_NEAR(mixed(x[0], 2).item<double>(), 2, 1e-12);
    EXPECT_NEAR(mixed(x[-1], 1).item<double>(), -3, 1e-12);
    EXPECT_THAT(values(mixed(x)), near(values(y)));
    const CubicSpline closed = cubic_spline(x, update(y, -1, y[0]),
                                            {.bc_type = SplineEnd::periodic, .extrapolate = false});
    for (const int nu : {0, 1, 2})
      EXPECT_THAT(values(closed(x[0], nu)), near(values(closed(x[-1], nu))));
    EXPECT_TRUE(isnan(closed(-0.1)));
  }
}

TEST(CubicSpline, ItsDerivativesAndItsIntegralAgreeWithAutodiff) {
  const CubicSpline spline =
      cubic_spline(array({0.0, 1.0, 1.5, 3.0, 4.0}), noise(1, {2, 5}), {.axis = -1});
  const Array points = array({-0.5, 1.2, 3.9});
  const auto slopes = [&](const auto& f) { return values(jvp(f, points, ones({3})).second); };
  for (int nu = 0; nu < 4; ++nu)
    EXPECT_THAT(slopes([&](const Array& t) { return spline(t, nu); }),
                near(values(spline(points, nu + 1))));
  EXPECT_THAT(slopes([&](const Array& t) { return spline.integrate(0.3, t); }),
              near(values(spline(points))));
  const auto evaluate = jit([](const CubicSpline& s, const Array& t) { return s(t); });
  EXPECT_EQ(evaluate(spline, points).shape(), Shape(2, 3));
}

TEST(CubicSpline, TakesMemoryInProportionToItsKnots) {
  const Array x = linspace(0, 10, 100'000);
  const Array points = 5 + 5 * noise(1, {100});
  const auto fitted = [&](const Array& y) { return cubic_spline(x, y)(points); };
  EXPECT_THAT(values(fitted(sin(x))), near(values(sin(points))));
  const auto slopes = jit(grad([&](const Array& y) { return sum(fitted(y)); }));
  EXPECT_LT(slopes.plan(x).peak_bytes(), 24 * x.nbytes());
  EXPECT_NEAR(sum(slopes(x)).item<double>(), 100, 1e-9);
}

TEST(Grids, TheLastPointsAreInsideAndANanStaysOne) {
  const Array table = counting({2, 3});
  const Array rows = arange(2)[{all, newaxis}];
  EXPECT_EQ(values(map_coordinates(table, {rows, arange(3)}, 1, {.cval = std::nan("")})),
            values(table));
  EXPECT_THAT(values(interpn({arange(2), arange(3)}, table, array({{1.0, 2.0}, {0.5, 0.0}}))),
              ElementsAre(5, 1.5));
  EXPECT_THAT(values(interpn({arange(1), arange(3)}, table[Slice{1}], array({0.0, 0.5}))),
              ElementsAre(3.5));
  for (const int order : {0, 1})
    EXPECT_TRUE(isnan(map_coordinates(table, {0, std::nan("")}, order, {BorderMode::wrap})));
  EXPECT_TRUE(
      all(isnan(interpn({arange(2)}, table, array({std::nan("")}), {InterpMethod::nearest}))));
  EXPECT_THAT(values(map_coordinates(table, {1, array({-1e300, 1e300})}, 1, {BorderMode::nearest})),
              ElementsAre(3, 5));
}

TEST(Grids, ThePointsAreTiled) {
  const auto total = [](const Array& table, const Array& key) {
    const Array points = 99 * random::uniform(key, {50'000'000, 2});
    return sum(interpn({arange(100), arange(100)}, table, points) +
               map_coordinates(table, unstack(points, 1), 1));
  };
  const Threads threads(2);
  EXPECT_LT(jit(total).plan(Spec{{100, 100}}, random::key(1)).peak_bytes(), 4 * MiB);
}

TEST(Interpolation, Errors) {
  const auto message = [](const auto& action) { return message_of<Error>(action); };
  const Array x = arange(4, f64);
  EXPECT_THAT(message([&] { return cubic_spline(flip(x), x); }), HasSubstr("strictly increasing"));
  EXPECT_THAT(message([&] { return cubic_spline(x, ones({3})); }),
              HasSubstr("x is f64[4] and y is f64[3]"));
  EXPECT_THAT(message([&] { return cubic_spline(x, x, {.bc_type = SplineEnd::periodic}); }),
              HasSubstr("the first and the last value"));
  EXPECT_THAT(message([&] { return cubic_spline(x, x, {.start_derivative = 1}); }),
              HasSubstr("needs SplineEnd::natural or clamped"));
  EXPECT_THAT(message([&] { return interpn({x}, x, array({3.5})); }),
              HasSubstr("outside the grid"));
  EXPECT_THAT(message([&] { return interpn({abs(x - 1)}, x, array({1.5})); }),
              HasSubstr("along axis 0 must strictly"));
  EXPECT_THAT(message([&] { return interpn({x}, x, x); }), HasSubstr("must hold 1 coordinates"));
  EXPECT_THAT(message([&] { return map_coordinates(x, {x}, 3); }), HasSubstr("must be 0 or 1"));
}

}  // namespace
}  // namespace weir::test
