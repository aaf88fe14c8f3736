#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "weir/stats/lbfgs.h"
#include "weir/weir.h"

namespace {

namespace w = weir;
using w::Array;
using w::stats::lbfgs;
using w::stats::LbfgsStatus;

constexpr double infinity = std::numeric_limits<double>::infinity();

double distance(const Array& a, const Array& b) { return max(abs(a - b)).item<double>(); }

Array rosenbrock(const Array& x) {
  const Array head = x[w::Slice{w::none, -1}], tail = x[w::Slice{1}];
  return sum(100 * square(tail - square(head)) + square(1 - head));
}

TEST(Lbfgs, FollowsRosenbrocksValley) {
  const auto result = lbfgs(rosenbrock, w::array({-1.2, 1.0}));
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  EXPECT_LT(distance(result.minimum, 1.0), 1e-5);
  EXPECT_LT(result.value, 1e-11);
  EXPECT_LE(result.gradient_norm, 1e-6);
  EXPECT_GT(result.evaluations, result.iterations);
  EXPECT_LT(result.evaluations, 70);
}

TEST(Lbfgs, FollowsRosenbrocksValleyInManyDimensions) {
  const auto result = lbfgs(rosenbrock, w::zeros({50}));
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  EXPECT_LT(distance(result.minimum, 1.0), 1e-5);
  EXPECT_LT(result.evaluations, 400);
}

// With the offset, the last steps change the value by less than its rounding error.
TEST(Lbfgs, SolvesAnIllConditionedQuadratic) {
  const Array curvature = pow(10.0, w::linspace(0.0, 3.0, 20)), centre = w::linspace(-5.0, 5.0, 20);
  for (const double offset : {0.0, 1e6}) {
    const auto bowl = [&](const Array& x) { return offset + sum(curvature * square(x - centre)); };
    const auto result = lbfgs(bowl, w::zeros({20}), {.gradient_tolerance = 1e-8});
    EXPECT_EQ(result.status, LbfgsStatus::converged) << offset;
    EXPECT_LT(distance(result.minimum, centre), 1e-8) << offset;
  }
}

TEST(Lbfgs, KeepsTheShapesAndTypesOfAStruct) {
  struct Line {
    Array slopes, intercept, count;
  };
  const Array target = reshape(w::arange(6.0), {2, 3});
  const auto loss = [&](const Line& line) {
    return sum(square(line.slopes - target)) + square(line.intercept - astype(line.count, w::f32));
  };
  const Line start{w::zeros({2, 3}), w::zeros({}, w::f32), w::full({}, 7, w::i32)};
  const auto result = lbfgs(loss, start, {.gradient_tolerance = 1e-4});
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  EXPECT_EQ(result.minimum.slopes.shape(), target.shape());
  EXPECT_LT(distance(result.minimum.slopes, target), 1e-4);
  EXPECT_EQ(result.minimum.intercept.dtype(), w::f32);
  EXPECT_NEAR(result.minimum.intercept.item<double>(), 7, 1e-4);
  EXPECT_EQ(result.minimum.count.item<int>(), 7);
}

TEST(Lbfgs, StepsBackFromValuesThatAreNotFinite) {
  for (const double outside : {infinity, -infinity, std::nan("")}) {
    const auto barrier = [&](const Array& x) { return where(x > 0, 1000 * x - log(x), outside); };
    const auto result = lbfgs(barrier, Array(0.5));
    EXPECT_EQ(result.status, LbfgsStatus::converged) << outside;
    EXPECT_NEAR(result.minimum.item<double>(), 1e-3, 1e-9) << outside;
  }
}

TEST(Lbfgs, ReportsAStartThatIsNotFinite) {
  const auto root = [](const Array& x) { return sqrt(x); };
  for (const double start : {-1.0, 0.0, infinity}) {  // At 0 only the gradient is infinite.
    const auto result = lbfgs(root, Array(start));
    EXPECT_EQ(result.status, LbfgsStatus::start_not_finite) << start;
    EXPECT_EQ(result.minimum.item<double>(), start);
    EXPECT_EQ(result.evaluations, 1);
  }
}

TEST(Lbfgs, TakesNoStepFromAMinimum) {
  const auto result = lbfgs(rosenbrock, w::ones({3}));
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  EXPECT_EQ(result.iterations, 0);
}

TEST(Lbfgs, StopsAtTheLimitOnIterations) {
  const auto result = lbfgs(rosenbrock, w::array({-1.2, 1.0}), {.max_iterations = 3});
  EXPECT_EQ(result.status, LbfgsStatus::iteration_limit);
  EXPECT_EQ(result.iterations, 3);
  EXPECT_DOUBLE_EQ(result.value, rosenbrock(result.minimum).item<double>());
}

TEST(Lbfgs, DoesNotCallAWallAMinimum) {
  const auto ramp = [](const Array& x) { return where(x > 1, x, infinity); };
  const auto result = lbfgs(ramp, Array(3.0));
  EXPECT_EQ(result.status, LbfgsStatus::stalled);
  EXPECT_NEAR(result.value, 1, 1e-6);
}

TEST(Lbfgs, DoesNotConvergeOnAnEndlessSlope) {
  const auto result = lbfgs([](const Array& x) { return -x; }, Array(0.0), {.max_iterations = 5});
  EXPECT_NE(result.status, LbfgsStatus::converged);
}

TEST(Lbfgs, StaysWithinItsBounds) {
  // The objective fails outside the bounds. The start is outside too, and is moved in.
  const Array upper = w::linspace(0.3, 1.5, 40);
  const auto guarded = [&](const Array& x) {
    w::check((x >= -0.5) & (x <= upper), "x is outside the bounds.");
    return rosenbrock(x);
  };
  const auto result = lbfgs(guarded, w::full({40}, 2.0), -0.5, upper);
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  const Array x = result.minimum, gradient = w::grad(rosenbrock)(x);
  EXPECT_TRUE(any(x == upper));
  EXPECT_LT(distance(clip(x - gradient, -0.5, upper), x), 1e-6);
  EXPECT_LT(result.evaluations, 200);
}

TEST(Lbfgs, FindsManyActiveBoundsAtOnce) {
  const Array target = sin(w::arange(5000.0) / 50);
  const auto smooth = [&](const Array& x) {
    return sum(square(x - target)) + 20 * sum(square(diff(x)));
  };
  const auto result = lbfgs(smooth, w::zeros({5000}), 0, infinity);
  EXPECT_EQ(result.status, LbfgsStatus::converged);
  EXPECT_GT(sum(result.minimum == 0).item<int>(), 2000);
  EXPECT_LT(result.evaluations, 200);
}

TEST(Lbfgs, RefusesUnusableArguments) {
  const Array start = w::zeros({2});
  EXPECT_THROW((void)lbfgs(rosenbrock, start, {.history = 0}), w::ValueError);
  EXPECT_THROW((void)lbfgs(rosenbrock, start, {.max_iterations = -1}), w::ValueError);
  EXPECT_THROW((void)lbfgs(rosenbrock, start, {.gradient_tolerance = -1}), w::ValueError);
  EXPECT_THROW((void)lbfgs(rosenbrock, w::array({1, 2})), w::TypeError);
  EXPECT_THROW((void)lbfgs([](const Array& x) { return x; }, start), w::Error);
}

}  // namespace
