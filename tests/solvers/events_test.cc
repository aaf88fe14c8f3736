// Events, breaks and dense output, against closed forms.
#include <cmath>
#include <numbers>

#include "tests/solvers/support.h"

namespace weir::test {
namespace {

class Interrupted : public testing::TestWithParam<OdeMethod> {
 protected:
  const OdeOptions options{.method = GetParam(), .rtol = 1e-9, .atol = 1e-11};
};

Array height_of(const Array& y, const Array& /*t*/) { return y[0]; }

/// y holds the height and the velocity.
OdeSystem<Array> ball(const Array& gravity, const Array& restitution) {
  const auto bounce = [=](const Array& y, const Array&) {
    return stack({y[0], -restitution * y[1]});
  };
  return {.rate =
              [=](const Array& y, const Array&) {
                return stack({y[1], -gravity});
              },
          .events = {{.condition = height_of, .jump = bounce}}};
}

TEST_P(Interrupted, ABouncingBallHasTheDerivativesOfItsClosedForm) {
  // p holds the first height, gravity, the restitution and a time after the third bounce.
  const auto found = [&](const Array& p) {
    const auto result =
        solve_ivp(ball(p[1], p[2]), stack({p[0], 0.0}), stack({0.0, 1.0, p[3]}), options);
    return result.y[{2, 0}] + result.end[1] + square(result.event_times[1]);
  };
  const auto exact = [](const Array& p) {
    const Array g = p[1], e = p[2], fall = sqrt(2 * p[0] / g);
    const Array since = p[3] - fall * (1 + 2 * e + 2 * e * e), speed = g * fall * e * e * e;
    return speed * since - g / 2 * square(since) + speed - g * since + square(fall * (1 + 2 * e));
  };
  expect_same_derivatives(found, exact, array({10.0, 9.8, 0.8, 6.0}), 1e-9);
}

TEST_P(Interrupted, ABatchOfBallsListsItsEvents) {
  const auto drop = [&](const Array& height) {
    return solve_ivp(ball(2.0, 1.0), stack({height, 0.0}), arange(0.0, 21.0), options);
  };
  const OdeResult<Array> result = vmap(drop)(array({1.0, 49.0, 1e3, 4.0, 9.0}));
  EXPECT_THAT(values(result.event_count), ElementsAre(10, 1, 0, 5, 3));
  EXPECT_THAT(values(result.event_times[0]), near({1, 3, 5, 7, 9, 11, 13, 15}, 1e-9));
  EXPECT_THAT(values(result.event_indices[1]), ElementsAre(0, -1, -1, -1, -1, -1, -1, -1));
  EXPECT_TRUE(is_all_nan(result.event_times[2]));
  EXPECT_THAT(values(result.y[{0, Slice{0, 4}, 0}]), near({1, 0, 1, 0}, 1e-7));
}

TEST_P(Interrupted, AnEventWithoutAJumpStopsTheSolution) {
  const auto decay = [&](const Array& p) {
    const auto threshold = [&](const Array& y, const Array&) { return y - p[1]; };
    return solve_ivp({.rate = [&](const Array& y, const Array&) { return -p[0] * y; },
                      .events = {{.condition = threshold, .direction = 1},
                                 {.condition = threshold, .direction = -1}}},
                     Array(1.0), arange(5.0), options);
  };
  const Array p = array({0.5, 0.3});
  const OdeResult<Array> result = decay(p);
  EXPECT_THAT(values(isnan(result.y)), ElementsAre(0, 0, 0, 1, 1));
  EXPECT_EQ(result.event_indices[0].item<int>(), 1);
  EXPECT_EQ(decay(array({0.5, 0.01})).end_time.item<double>(), 4);
  const auto found = [&](const Array& q) {
    const OdeResult<Array> r = decay(q);
    return r.end_time * r.end + r.y[2];
  };
  const auto exact = [](const Array& q) { return -log(q[1]) / q[0] * q[1] + exp(-2 * q[0]); };
  expect_same_derivatives(found, exact, p, 1e-7);
}

TEST_P(Interrupted, AnEventGivesAJumpInTheRateItsDerivative) {
  const auto end = [&](const Array& level) {
    const OdeSystem<Array> system{
        .rate = [&](const Array& y, const Array&) { return where(y > level, 3.0, 1.0); },
        .events = {{.condition = [&](const Array& y, const Array&) { return y - level; },
                    .jump = [](const Array& y, const Array&) { return y; }}}};
    return solve_ivp(system, Array(0.0), array({0.0, 2.0}), options).end;
  };
  const Array levels = 1 + 0.9 * noise(1, {30});
  const auto [ends, slopes] = vmap(value_and_grad(end))(levels);
  EXPECT_LT(scaled_error(ends, 6 - 2 * levels), 1e-8);
  EXPECT_LT(scaled_error(slopes, full({30}, -2.0)), 1e-8);
}

TEST_P(Interrupted, AFixedBreakDoesNotHideAJumpThatMoves) {
  const auto end = [&](const Array& stop) {
    const auto rate = [&](const Array& y, const Array& t) { return where(t < stop, 1.0, 0.0) - y; };
    return solve_ivp({.rate = rate, .breaks = array({1.0})}, Array(0.0), array({0.0, 2.0}), options)
        .end;
  };
  EXPECT_THAT(message_of<CheckError>([&] { return grad(end)(Array(1.0)); }),
              HasSubstr("jumps at a moment"));
}

TEST_P(Interrupted, AConditionMayEndItsDomainSoonAfterItsZero) {
  const OdeSystem<Array> system{
      .rate = [](const Array& y, const Array&) { return -ones_like(y); },
      .events = {{.condition = [](const Array& y, const Array&) { return sqrt(y) - 0.01; }}}};
  EXPECT_NEAR(solve_ivp(system, Array(1.0), array({0.0, 3.0}), options).end_time.item<double>(),
              0.9999, 1e-9);
}

TEST_P(Interrupted, EventsThatCoincideAllHappen) {
  OdeSystem<Array> system{.rate = [](const Array& y, const Array&) { return ones_like(y); }};
  for (int k = 0; k < 2; ++k) {
    system.events.push_back({[k](const Array& y, const Array&) { return y[k] - 0.7; },
                             [k](const Array& y, const Array&) { return update(y, k, 0); }, 1});
  }
  const OdeResult<Array> result = solve_ivp(system, zeros({2}), array({0.0, 2.0}), options);
  EXPECT_THAT(values(result.end), near({0.6, 0.6}, 1e-9));
  EXPECT_EQ(result.event_count.item<int>(), 4);
}

TEST_P(Interrupted, ABallThatComesToRestDoesNotFallThroughTheFloor) {
  for (const double restitution : {0.1, 0.5, 0.9}) {
    const auto dropped = [&](bool gives_nan) {
      return solve_ivp(ball(9.8, restitution), array({1.0, 0.0}), array({0.0, 20.0}),
                       {.method = GetParam(), .nan_past_max_steps = gives_nan})
          .end;
    };
    EXPECT_THAT(message_of<CheckError>([&] { return dropped(false); }),
                AllOf(HasSubstr("events_test.cc"), HasSubstr("repeats without end")));
    EXPECT_TRUE(is_all_nan(dropped(true)));
  }
}

TEST_P(Interrupted, BreaksHaveDerivativesInTheirTimes) {
  // An infusion runs from p[1] to p[2], and a dose of p[3] is added when it ends.
  const auto found = [&](const Array& p) {
    const OdeSystem<Array> system{
        .rate =
            [&](const Array& y, const Array& t) {
              return where((t >= p[1]) & (t <= p[2]), 2.0, 0.0) - p[0] * y;
            },
        .breaks = stack({p[2], 7.0, -1.0, p[1]}),
        .at_break = [&](const Array& y, const Array& k) { return y + where(k == 0, p[3], 0); }};
    return solve_ivp(system, Array(0.0), array({0.0, 1.0, 3.0}), options).end;
  };
  const auto exact = [](const Array& p) {
    return (2 / p[0] * -expm1(-p[0] * (p[2] - p[1])) + p[3]) * exp(-p[0] * (3 - p[2]));
  };
  expect_same_derivatives(found, exact, array({0.7, 0.3, 1.0, 0.5}), 1e-7);
}

TEST_P(Interrupted, BreaksCostNoRejectedStepsInEitherDirection) {
  const OdeSystem<Array> square_wave{
      .rate = [](const Array&, const Array& t) { return where(fmod(t, 0.2) < 0.1, 1.0, 0.0); },
      .breaks = 0.1 * arange(21)};
  for (const Array& times : {array({0.0, 2.0}), array({2.0, 0.0})}) {
    const auto result =
        solve_ivp(square_wave, Array(0.0), times, {.method = GetParam(), .max_step_size = 1});
    EXPECT_NEAR(result.end.item<double>(), (times[1] - times[0]).item<double>() / 2, 1e-12);
    EXPECT_LT(result.steps.item<int>(), 30);
  }
}

TEST_P(Interrupted, ADoseAtAnOutputTimeComesAfterTheOutput) {
  const OdeSystem<Array> doses{.rate = [](const Array& y, const Array&) { return 0 * y; },
                               .breaks = array({0.0, 1.0, 1.0}),
                               .at_break = [](const Array& y, const Array&) { return y + 1; }};
  EXPECT_THAT(values(solve_ivp(doses, Array(0.0), arange(3), options).y), ElementsAre(0, 1, 3));
  EXPECT_THAT(values(dense_solution(doses, Array(0.0), 0, 2, options)(arange(5) / 2.0)),
              ElementsAre(0, 1, 1, 3, 3));
}

TEST_P(Interrupted, ADenseSolutionIsAccurateAtAnyTime) {
  const auto swing = [&](const Array& w) {
    const auto rate = [&](const Array& y, const Array&) { return w * stack({y[1], -y[0]}); };
    return dense_solution({.rate = rate}, array({0.0, 1.0}), 0, 10, options);
  };
  const DenseSolution<Array> solution = jit(swing)(2.0);
  const Array times = reshape(linspace(0, 10, 1000), {10, 100});
  EXPECT_LT(scaled_error(solution(times)[{ellipsis, 0}], sin(2 * times)), 1e-8);
  EXPECT_TRUE(is_all_nan(solution(array({-0.1, 10.1, std::nan("")}))));
  const auto crossing = find_root([&](const Array& t) { return solution(t)[0]; }, 1, 2);
  EXPECT_NEAR(crossing.item<double>(), std::numbers::pi / 2, 1e-8);
  const auto found = [&](const Array& p) { return sum(swing(p[0])(p[Slice{1}])[{all, 0}]); };
  const auto exact = [](const Array& p) { return sum(sin(p[0] * p[Slice{1}])); };
  const Array p = array({2.0, 0.0, 3.3, 7.1});
  EXPECT_LT(scaled_error(grad(found)(p), grad(exact)(p)), 1e-7);
  EXPECT_LT(scaled_error(hessian(found)(p), hessian(exact)(p)), 1e-6);
}

TEST_P(Interrupted, ADenseSolutionFollowsEvents) {
  const auto height = [&](const Array& e) {
    return dense_solution(ball(2.0, e), array({1.0, 0.0}), 0, 2.5,
                          options)(array({0.5, 1.25}))[{all, 0}];
  };
  EXPECT_THAT(values(height(0.5)), near({0.75, 0.1875}, 1e-9));
  EXPECT_THAT(values(jacrev(height)(Array(0.6))), near({0, 0.5}, 1e-8));
}

INSTANTIATE_TEST_SUITE_P(By, Interrupted,
                         testing::Values(OdeMethod::dormand_prince, OdeMethod::stiff));

TEST(SolveIvp, RefusesAnUnusableSystem) {
  const Array y0 = array({1.0, 0.0}), times = array({0.0, 1.0});
  OdeSystem<Array> system = ball(1.0, 1.0);
  EXPECT_THROW((void)solve_ivp(system, y0, times, {.method = OdeMethod::rk4}), ValueError);
  EXPECT_THROW((void)solve_ivp(system, y0, array({0.0, 2.0, 1.0})), CheckError);
  EXPECT_THROW((void)solve_ivp({}, y0, times), ValueError);
  system.events[0].condition = [](const Array& y, const Array&) { return y[0] < 0; };
  EXPECT_THAT(message_of<ShapeError>([&] { return solve_ivp(system, y0, times); }),
              HasSubstr("scalar that crosses zero"));
}

}  // namespace
}  // namespace weir::test
