// Roots, fixed points and minima, against closed forms.
#include <cmath>
#include <complex>

#include "tests/solvers/support.h"

namespace weir::test {
namespace {

constexpr LinearMethod every_method[] = {LinearMethod::dense, LinearMethod::gmres,
                                         LinearMethod::bicgstab};

TEST(Newton, HasTheDerivativesOfItsRootWithEachLinearSolver) {
  for (const std::int64_t n : {3, 12}) {
    const Array mixing = 3 * eye(n) + noise(1, {n, n}) / 2;
    const auto exact = [&](const Array& p) { return sum(square(asinh(solve(mixing, p)))); };
    for (const LinearMethod method : every_method) {
      const auto found = [&](const Array& p) {
        const auto f = [&](const Array& x) { return matmul(mixing, sinh(x)) - p; };
        return sum(square(newton(f, zeros({n}), {.jacobian = method})));
      };
      expect_same_derivatives(found, exact, 5 * noise(2, {n}), 1e-7);
    }
  }
}

TEST(Newton, ShortensStepsThatOvershootOrLeaveTheDomain) {
  const auto starts = array({-30.0, 0.1, 5.0, 1e3});
  const auto from = [](const Array& x0) {
    return newton([](const Array& x) { return atan(x - 1); }, x0);
  };
  EXPECT_THAT(values(vmap(from)(starts)), near({1, 1, 1, 1}));
  EXPECT_NEAR(newton([](const Array& x) { return log(x) + 5; }, Array(10.0)).item<double>(),
              std::exp(-5), 1e-14);
}

TEST(Newton, DoesNotDependOnTheUnitsOfItsEquations) {
  const auto f = [](const Pair& x) {
    return Pair(1e150 * (x.first * x.second - 6), 1e-150 * (exp(x.first - 2) - 1));
  };
  EXPECT_THAT(values(ravel(newton(f, Pair(1.0, 1.0)))), near({2, 3}));
}

TEST(Newton, FindsMultipleComplexAndSinglePrecisionRoots) {
  for (const double start : {-1.0, 0.0, 1.0})
    EXPECT_NEAR(newton([](const Array& x) { return x * x * x; }, Array(start)).item<double>(), 0,
                1e-10);
  const Array root =
      newton([](const Array& z) { return z * z + 4; }, Array(std::complex(1.0, 1.0)));
  EXPECT_LT(abs(root - std::complex(0.0, 2.0)).item<double>(), 1e-12);
  const Array narrow = newton([](const Array& x) { return x * x - 2; }, ones({20}, f32));
  EXPECT_EQ(narrow.dtype(), f32);
  EXPECT_NEAR(narrow[7].item<double>(), std::sqrt(2), 2e-7);
}

TEST(Newton, SolvesALargeGridWithAPreconditionerAndNoMatrix) {
  constexpr std::int64_t n = 63;
  const auto peak = [](const Array& load) {
    const auto bratu = [&](const Array& u) {
      const Array p = pad(u, 1);
      const Slice inner{1, -1};
      return 4 * u - p[{Slice{2}, inner}] - p[{Slice{0, -2}, inner}] - p[{inner, Slice{2}}] -
             p[{inner, Slice{0, -2}}] - load / (64 * 64) * exp(u);
    };
    const auto precondition = [](const LinearMap& a, const Array& x) { return multigrid(a, x); };
    return newton(bratu, zeros({n, n}), {.preconditioner = precondition})[{31, 31}];
  };
  const auto both = jit(value_and_grad(peak), {.memory_limit = 100 * n * n * sizeof(double)});
  const auto [value, slope] = both(6.0);
  EXPECT_NEAR(value.item<double>(), 0.797, 1e-3);
  EXPECT_LT(scaled_error(slope, (both(6.0001).first - both(5.9999).first) / 2e-4), 1e-6);
}

TEST(Newton, SaysWhyItFailsOrGivesNan) {
  using F = Array (*)(const Array&);
  const std::vector<std::pair<F, const char*>> cases{
      {[](const Array& x) { return sqrt(x - 1); }, "not finite at the start"},
      {[](const Array& x) { return sqrt(x) - 1; }, "stopped falling"},
      {[](const Array& x) { return x * x + 1; }, "stopped falling"},
      {[](const Array& x) { return exp(x); }, "has not converged in 200 steps"}};
  for (const auto& [f, reason] : cases) {
    EXPECT_THAT(message_of<CheckError>([g = f] { return newton(g, Array(0.0)); }),
                AllOf(HasSubstr("roots_test.cc"), HasSubstr(reason)));
    EXPECT_TRUE(is_all_nan(newton(f, Array(0.0), {.nan_on_failure = true})));
  }
  const auto fold = [](const Array& p) {
    return newton([&](const Array& x) { return x * x - p; }, Array(0.0));
  };
  EXPECT_THAT(message_of<CheckError>([&] { return grad(fold)(Array(0.0)); }),
              HasSubstr("has no derivative"));
  EXPECT_THROW((void)newton([](const Array& x) { return x[0]; }, ones({2})), ShapeError);
  EXPECT_THROW((void)newton([](const Array& x) { return x; }, Array(1)), TypeError);
}

TEST(FindRoot, HasTheDerivativesOfItsRoot) {
  const auto found = [](const Array& p) {
    return sum(vmap([](const Array& a) {
      return find_root([&](const Array& x) { return x * x * x - a; }, 0, 10);
    })(p));
  };
  expect_same_derivatives(
      found, [](const Array& p) { return sum(pow(p, 1.0 / 3)); }, 3 + noise(1, {20}), 1e-12);
}

TEST(FindRoot, TakesFewStepsAndAwkwardEnds) {
  const auto kepler = [](const Array& x) { return x - 0.9 * sin(x) - 0.3; };
  EXPECT_NEAR(kepler(find_root(kepler, 4, 0, {.max_steps = 10})).item<double>(), 0, 1e-15);
  EXPECT_EQ(find_root([](const Array& x) { return x - 2; }, 2, 5).item<double>(), 2);
  EXPECT_NEAR(find_root([](const Array& x) { return log(x) + 3; }, 0, 1).item<double>(),
              std::exp(-3), 1e-15);
  EXPECT_NEAR(find_root([](const Array& x) { return copysign(sqrt(abs(x - 0.3)), x - 0.3); }, 0, 1)
                  .item<double>(),
              0.3, 1e-8);
  EXPECT_EQ(find_root(kepler, zeros({}, f32), 4).dtype(), f32);
}

TEST(FindRoot, RefusesWhatIsNoRoot) {
  const auto reason = [](const std::function<Array(const Array&)>& f) {
    EXPECT_TRUE(is_all_nan(find_root(f, 1, 2, {.nan_on_failure = true})));
    return message_of<CheckError>([&] { return find_root(f, 1, 2); });
  };
  EXPECT_THAT(reason([](const Array& x) { return x; }), HasSubstr("opposite signs"));
  EXPECT_THAT(reason([](const Array& x) { return tan(x); }), HasSubstr("a pole or a jump"));
  EXPECT_THAT(reason([](const Array& x) { return floor(x + 0.3) - 1.5; }),
              HasSubstr("a pole or a jump"));
  EXPECT_THAT(reason([](const Array& x) { return (x - 1.6) * sqrt(abs(x - 1.5) - 0.2); }),
              HasSubstr("is NaN"));
  EXPECT_THROW((void)find_root([](const Array& x) { return x; }, zeros({2}), 1), ShapeError);
}

TEST(FixedPoint, HasTheDerivativesOfItsLimit) {
  const Array mixing = noise(1, {4, 4}) / 5;
  const auto exact = [&](const Array& p) { return sum(solve(eye(4) - mixing * p, p)); };
  for (const LinearMethod method : every_method) {
    const auto found = [&](const Array& p) {
      const auto next = [&](const Array& x) { return matmul(mixing * p, x) + p; };
      return sum(fixed_point(next, p, {.rtol = 1e-12, .jacobian = method}));
    };
    expect_same_derivatives(found, exact, noise(2, {4}), 1e-9);
  }
  EXPECT_THAT(message_of<CheckError>(
                  [] { return fixed_point([](const Array& x) { return -x; }, Array(1.0)); }),
              HasSubstr("has not converged"));
  EXPECT_THAT(message_of<CheckError>(
                  [] { return fixed_point([](const Array& x) { return x * x; }, Array(2.0)); }),
              HasSubstr("not finite"));
}

TEST(LeastSquares, HasTheDerivativesOfItsMinimumWhereResidualsRemain) {
  const Array design = noise(1, {30, 3});
  const auto exact = [&](const Array& y) {
    return sum(asinh(solve(matmul(transpose(design), design), matmul(y, design))));
  };
  for (const LinearMethod method : {LinearMethod::dense, LinearMethod::cg}) {
    const auto found = [&](const Array& y) {
      const auto residuals = [&](const Array& x) { return matmul(design, sinh(x)) - y; };
      return sum(least_squares(residuals, ones({3}), {.jacobian = method}));
    };
    expect_same_derivatives(found, exact, 5 * noise(2, {30}), 1e-6);
  }
}

TEST(LeastSquares, FitsFromAfarInAnyUnits) {
  struct Decay {
    Array height, rate, floor;
  };
  for (const DType dtype : {f32, f64}) {
    const Array t = linspace(0, 1e6, 50, dtype), y = 3e8 * exp(-4e-6 * t) + 2e7;
    const auto residuals = [&](const Decay& p) {
      return p.height * exp(-p.rate * t) + p.floor - y;
    };
    const Decay fit = least_squares(
        residuals, Decay{full({}, 1e7, dtype), full({}, 1e-6, dtype), zeros({}, dtype)});
    EXPECT_THAT(values(ravel(fit) / array({3e8, 4e-6, 2e7})),
                near({1, 1, 1}, dtype == f32 ? 1e-4 : 1e-9));
  }
  const auto valley = [](const Array& x) { return std::pair(10 * (x[1] - x[0] * x[0]), 1 - x[0]); };
  EXPECT_THAT(values(least_squares(valley, array({-1.2, 1.0}), {.max_steps = 60})),
              near({1, 1}, 1e-9));
}

TEST(LeastSquares, TakesRedundantUnknownsAndRefusesAWall) {
  const Array x = least_squares(
      [](const Array& p) {
        return sum(p) - array({1.0, 2.0});
      },
      zeros({3}));
  EXPECT_NEAR(sum(x).item<double>(), 1.5, 1e-7);
  EXPECT_NEAR(least_squares([](const Array& p) { return p * p + 1; }, Array(2.0)).item<double>(), 0,
              1e-6);
  const auto wall = [](const Array& p) { return where(p > 1, p, std::nan("")); };
  EXPECT_THAT(message_of<CheckError>([&] { return least_squares(wall, Array(3.0)); }),
              HasSubstr("gradient is not zero"));
  EXPECT_TRUE(is_all_nan(least_squares(wall, Array(0.0), {.nan_on_failure = true})));
}

TEST(Minimize, HasTheDerivativesOfItsMinimumOnAndOffItsBounds) {
  const auto found = [](const Array& p) {
    const auto bowl = [&](const Array& x) { return sum(exp(x) - p * x); };
    return sum(square(minimize(bowl, zeros({6}), -inf, p[0] / 4))) + sum(minimize(bowl, ones({6})));
  };
  const auto exact = [](const Array& p) {
    return sum(square(minimum(log(p), p[0] / 4))) + sum(log(p));
  };
  expect_same_derivatives(found, exact, array({3.0, 0.5, 1.0, 2.0, 2.5, 9.0}), 1e-7);
}

TEST(Minimize, DoesNotDependOnTheScaleOfTheFunction) {
  for (const double scale : {1e-20, 1.0, 1e20}) {
    const auto valley = [&](const Array& x) {
      return scale * (100 * square(x[1] - x[0] * x[0]) + square(1 - x[0]));
    };
    EXPECT_THAT(values(minimize(valley, array({-1.2, 1.0}))), near({1, 1}, 1e-6)) << scale;
    EXPECT_THAT(values(minimize(valley, array({-1.2, 1.0}), -2, 0.5)), near({0.5, 0.25}, 1e-7))
        << scale;
  }
}

TEST(Minimize, RefusesWhatIsNoMinimum) {
  const auto slope = [](const Array& x) { return -x; };
  EXPECT_THROW((void)minimize(slope, Array(0.0), {.max_steps = 50}), CheckError);
  EXPECT_TRUE(is_all_nan(minimize(slope, Array(0.0), {.max_steps = 50, .nan_on_failure = true})));
  EXPECT_THROW((void)minimize([](const Array& x) { return where(x > 1, x, inf); }, Array(3.0)),
               CheckError);
  EXPECT_THAT(message_of<CheckError>([&] { return minimize(slope, Array(0.0), 1, 0); }),
              HasSubstr("lower bound is above"));
  EXPECT_THROW((void)minimize(slope, zeros({2})), ShapeError);
}

TEST(UnknownsInMixedUnits, AreEachSolvedInTheirOwn) {
  const auto ionised = [](const Array& x) {
    return stack({x[0] / 1e20 - 1, x[1] * x[1] * x[0] / 1e18 - (1 - x[1])});
  };
  EXPECT_NEAR(newton(ionised, array({1e20, 0.9}))[1].item<double>(), (std::sqrt(401) - 1) / 200,
              1e-12);
  const auto cubed = [](const Array& x) { return stack({x[0] - 101325, pow(x[1], 3) - 0.008}); };
  EXPECT_NEAR(newton(cubed, array({1e5, 1.0}, f32))[1].item<double>(), 0.2, 1e-4);
  const auto rootless = [](const Array& x) { return stack({x[0] - 1e15, x[1] * x[1] + 1}); };
  EXPECT_THROW((void)newton(rootless, array({1e15, 3.0})), CheckError);
  const auto map = [](const Array& x) { return stack({0 * x[0] + 1e15, cos(x[1])}); };
  EXPECT_NEAR(fixed_point(map, array({1e15, 0.0}))[1].item<double>(), 0.7390851332, 1e-7);

  const auto occupancy = [](const Array& e) { return sigmoid((1.6e-19 - e) / 4e-21) - 0.25; };
  const double level = 1.6e-19 + 4e-21 * std::log(3);
  EXPECT_NEAR(find_root(occupancy, 0.0, 1e-18).item<double>(), level, 1e-33);
  EXPECT_NEAR(newton(occupancy, Array(1.6e-19)).item<double>(), level, 1e-27);
  EXPECT_NEAR(
      find_root([](const Array& h) { return h + 0.1 - 1e-14 / h; }, 1e-16, 1.0).item<double>(),
      1e-13, 1e-24);
}

TEST(UnknownsInMixedUnits, MayBeZeroBesideLargeOnes) {
  const Array wave = 1e7 * sin(linspace(-3, 3, 21));
  const auto mixed = [](const Array& x) { return (roll(x, 1) + roll(x, -1)) / 3; };
  const auto residual = [&](const Array& x) { return x + 1e-16 * x * x * x - mixed(x) - wave; };
  EXPECT_LT(max(abs(residual(newton(residual, zeros({21}))))).item<double>(), 1e-6);
  const Array point = fixed_point([&](const Array& x) { return mixed(x) + wave; }, ones({21}));
  EXPECT_LT(scaled_error(point, mixed(point) + wave), 1e-8);
}

TEST(FixedPoint, IsNotFooledByShortSteps) {
  const auto value = [](const Array& v) { return 1 + 0.99 * v; };
  EXPECT_NEAR(fixed_point(value, zeros({}, f32)).item<double>(), 100, 0.05);
  EXPECT_NEAR(fixed_point(value, Array(0.0)).item<double>(), 100, 2e-6);
  for (const Array& start : {zeros({}, f32), Array(1e9)})
    EXPECT_THROW((void)fixed_point([](const Array& x) { return x + 1; }, start), CheckError);
}

TEST(Minimize, FollowsAFlatValley) {
  for (const Array& x : {linspace(2000, 2020, 21), linspace(1e5, 1e6, 21)}) {
    const auto loss = [&](const Array& p) {
      return mean(square(p[0] * x + p[1] - (2 * x - 3000)));
    };
    EXPECT_THAT(values(minimize(loss, array({1.0, 100.0}))), near({2, -3000}, 1e-4));
  }
  const Array units = array({1e3, 1e-3});
  const auto apart = [&](const Array& p) { return sum(square(p / units - 1)); };
  EXPECT_THAT(values(minimize(apart, 2 * units) / units), near({1, 1}, 1e-7));
}

TEST(LeastSquares, SolvesBrownAndDennissProblemOfLargeResiduals) {
  const Array t = arange(1, 21) / 5.0;
  const auto residuals = [&](const Array& p) {
    return square(p[0] + t * p[1] - exp(t)) + square(p[2] + p[3] * sin(t) - cos(t));
  };
  const Array fit = least_squares(residuals, array({25.0, 5.0, -5.0, -1.0}));
  EXPECT_NEAR(sum(square(residuals(fit))).item<double>(), 85822.2, 0.01);
}

}  // namespace
}  // namespace weir::test
