// odeint and its derivatives against closed forms, where steps that suit the solution would not
// suit the derivative, or would pass over what matters.
#include <cmath>
#include <complex>
#include <numbers>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

/// y(t) for y' = -damping y + sin(frequency t), from y(0) = 0.
Array response(const Array& damping, const Array& frequency, const Array& t) {
  return (damping * sin(frequency * t) - frequency * (cos(frequency * t) - exp(-damping * t))) /
         (square(damping) + square(frequency));
}

/// y(1) for y' = -0.1 y + forcing(t), from y(0) = 0.
template <class Forcing>
Array forced(const Forcing& forcing, DType dtype = f64) {
  const auto rate = [&](const Array& y, const Array& t) { return forcing(t) - 0.1 * y; };
  return odeint(rate, zeros({}, dtype), astype(array({0.0, 1.0}), dtype))[1];
}

double relative_error(const Array& got, const Array& expected) {
  return max(abs(got / expected - 1)).item<double>();
}

TEST(OdeintDerivatives, MatchClosedFormsForRandomForcings) {
  // The system is at a steady state, and each of three parameters scales a forcing of its own.
  struct Problem {
    Array damping, level, frequencies, gains;
  };
  const auto end = [](const Array& amplitudes, const Problem& p) {
    const auto rate = [&](const Array& y, const Array& t) {
      return sum(amplitudes * p.gains * sin(p.frequencies * t)) - p.damping * (y - p.level);
    };
    return odeint(rate, p.level, array({0.0, 2.0}))[1];
  };
  const auto reverse = jit(grad(end));
  const auto forward = jit([&](const Array& amplitudes, const Problem& p) {
    return jacfwd([&](const Array& a) { return end(a, p); })(amplitudes);
  });
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const Array draws = noise(seed, {8});
    const Problem p{pow(10, 1 + 2 * draws[0]), seed % 2 == 0 ? Array(0.0) : pow(10, 6 * draws[1]),
                    pow(10, 1.5 + 1.5 * draws[Slice{2, 5}]), pow(10, 4 + 4 * draws[Slice{5}])};
    const Array expected = p.gains * response(p.damping, p.frequencies, 2.0);
    const Array swing = p.gains / hypot(p.damping, p.frequencies);
    for (const Array& got : {reverse(zeros({3}), p), forward(zeros({3}), p)})
      EXPECT_LT(max(abs(got - expected) / swing).item<double>(), 2e-4);
  }
}

TEST(OdeintDerivatives, DoNotDependOnTheScaleOfTheSeed) {
  const auto end = [](const Array& a) {
    return forced([&](const Array& t) { return a * sin(500 * t); });
  };
  const Array scales = array({1e-30, 1.0, 1e30});
  const Array expected = scales * response(0.1, 500.0, 1.0);
  const auto forward = [&](const Array& scale) { return jvp(end, Array(0.0), scale).second; };
  const auto reverse = [&](const Array& scale) { return vjp(end, Array(0.0)).second(scale); };
  EXPECT_LT(relative_error(vmap(forward)(scales), expected), 1e-4);
  EXPECT_LT(relative_error(vmap(reverse)(scales), expected), 1e-4);
}

TEST(OdeintDerivatives, OfSecondOrderSeeAForcingThatTheFirstDoesNot) {
  const auto end = [](const Array& a) {
    return forced([&](const Array& t) { return a * a * sin(500 * t); });
  };
  const auto forward = [](const auto& f) {
    return [f](const Array& a) { return jvp(f, a, Array(1.0)).second; };
  };
  const Array rest = 0.0;
  const Array got = stack({forward(forward(end))(rest), forward(grad(end))(rest),
                           grad(forward(end))(rest), grad(grad(end))(rest)});
  EXPECT_LT(relative_error(got, 2 * response(0.1, 500.0, 1.0)), 1e-4);
}

TEST(OdeintDerivatives, OfSecondOrderAreRightAtAStiffSteadyState) {
  // p holds the damping and the source, and y soon follows their ratio.
  const auto end = [](const Array& p) {
    const auto rate = [&](const Array& y, const Array&) { return p[1] - p[0] * y; };
    return 1e6 * odeint(rate, Array(1.0), array({0.0, 4.0}))[1];
  };
  EXPECT_THAT(values(hessian(end)(array({1000.0, 1000.0}))), near({2, -1, -1, 0}, 1e-3));
}

TEST(OdeintDerivatives, SeeAForcingThatStartsSuddenlyOrSlowly) {
  for (const DType dtype : {f32, f64}) {
    const auto end = [&](const Array& a) {
      return forced([&](const Array& t) { return where(t > 0.37, a, 0); }, dtype);
    };
    const Array got = vmap(grad(end))(astype(array({0.0, 1.0}), dtype));
    EXPECT_LT(relative_error(got, 10 * (1 - std::exp(-0.063))), 1e-4);
  }
  const auto end = [](const Array& a) {
    const auto rate = [&](const Array&, const Array& t) { return a * pow(sin(300 * t), 8); };
    return odeint(rate, Array(0.0), array({0.0, std::numbers::pi}))[1];
  };
  EXPECT_LT(relative_error(grad(end)(Array(0.0)), 35 * std::numbers::pi / 128), 1e-4);
}

TEST(OdeintDerivatives, InTheTimesAreRightAcrossAJump) {
  // y = y0 + max(t - 0.5, 0) + t - t0, and the square makes the second derivatives differ from 0.
  const auto end = [](const Array& times) {
    const auto rate = [](const Array&, const Array& t) { return where(t > 0.5, 2.0, 1.0); };
    return square(odeint(rate, Array(0.0), times)[2]) / 2;
  };
  const Array times = array({0.0, 0.25, 1.0});
  EXPECT_THAT(values(grad(end)(times)), near({-1.5, 0, 3}, 1e-3));
  EXPECT_THAT(values(hessian(end)(times)), near({1, 0, -2, 0, 0, 0, -2, 0, 4}, 1e-3));
}

TEST(OdeintDerivatives, InATimeAndAnAmplitudeAtRest) {
  const auto end = [](const Array& p) {
    const auto rate = [&](const Array& y, const Array& t) { return p[0] * sin(500 * t) - 0.1 * y; };
    return odeint(rate, Array(0.0), stack({0.0, p[1]}))[1];
  };
  const double mixed = std::sin(500) - 0.1 * response(0.1, 500.0, 1.0).item<double>();
  EXPECT_THAT(values(hessian(end)(array({0.0, 1.0}))), near({0, mixed, mixed, 0}, 1e-6));
}

TEST(OdeintDerivatives, AreFiniteFromTheEdgeOfTheRatesDomain) {
  // The first part is the square of k t, so the second ends at k^3 / 4.
  const auto end = [](const Array& k) {
    const auto rate = [&](const Array& y, const Array& t) {
      return stack({2 * k * k * t, pow(y[0], 1.5)});
    };
    return odeint(rate, zeros({2}), array({0.0, 1.0}))[{1, 1}];
  };
  const Array ks = 2 + noise(1, {20});
  EXPECT_LT(relative_error(vmap(grad(end))(ks), 0.75 * square(ks)), 1e-5);
}

TEST(OdeintDerivatives, AcrossAJumpThatMovesAreRefused) {
  const auto dosed = [](const Array& start) {
    const auto rate = [&](const Array& y, const Array& t) { return where(t > start, 1, 0) - y; };
    return odeint(rate, Array(0.0), arange(3))[2];
  };
  const auto slope = jit(grad(dosed));
  for (const double start : {0.37, 1.0, 1.618}) {
    EXPECT_THAT(message_of<CheckError>([&] { return slope(start); }),
                AllOf(HasSubstr("odeint_accuracy_test.cc"), HasSubstr("jumps at a moment")));
  }
  EXPECT_EQ(slope(5.0).item<double>(), 0);
  const auto geared = [](const Array& y0) {
    const auto rate = [](const Array& y, const Array&) { return 1 + floor(y); };
    return odeint(rate, y0, array({0.0, 0.7}))[1];
  };
  EXPECT_THROW((void)jvp(geared, Array(0.5), Array(1.0)), CheckError);
}

TEST(OdeintDerivatives, AcrossAJumpThatMovesAreRefusedHoweverItIsSpelled) {
  using Forcing = Array (*)(const Array&);
  const auto slope = [](Forcing forcing) {
    const auto end = [&](const Array& start) {
      const auto rate = [&](const Array&, const Array& t) { return forcing(t - start); };
      return odeint(rate, Array(0.0), array({0.0, 1.0}))[1];
    };
    return grad(end)(Array(0.3)).item<double>();
  };
  const std::vector<Forcing> jumps{[](const Array& s) { return fmod(s + 1, 1.0); },
                                   [](const Array& s) { return copysign(1.0, s); },
                                   [](const Array& s) { return s / abs(s); },
                                   [](const Array& s) { return s / norm(s); },
                                   [](const Array& s) { return atan(1 / s); },
                                   [](const Array& s) { return atan2(s, -1); },
                                   [](const Array& s) { return tanh(1e12 * s); }};
  for (std::size_t k = 0; k < jumps.size(); ++k) EXPECT_THROW(slope(jumps[k]), CheckError) << k;
  // A smooth switch is resolved or is refused, however steep it is.
  int resolved = 0;
  for (int power = 0; power <= 20; ++power) {
    const double steepness = std::pow(3.0, power);
    const auto end = [&](const Array& start) {
      const auto rate = [&](const Array&, const Array& t) { return tanh(steepness * (t - start)); };
      return odeint(rate, Array(0.0), array({0.0, 1.0}))[1];
    };
    try {
      const double exact = -std::tanh(0.7 * steepness) - std::tanh(0.3 * steepness);
      EXPECT_NEAR(grad(end)(Array(0.3)).item<double>(), exact, 1e-3) << steepness;
      ++resolved;
    } catch (const CheckError&) {
      EXPECT_GT(steepness, 1e4);
    }
  }
  EXPECT_GE(resolved, 9);
}

TEST(OdeintDerivatives, AcrossAKinkAreRightAtFirstOrderAndRefusedAtSecond) {
  // y rises at a rate of 1 until it reaches 1, and then grows exponentially: y(2) = exp(1 + y0).
  const auto end = [](const Array& y0) {
    const auto rate = [](const Array& y, const Array&) { return where(y > 1, y, 1); };
    return sum(odeint(rate, y0, array({0.0, 2.0}))[1]);
  };
  for (const DType dtype : {f32, f64}) {
    const Array starts = 0.9 * noise(1, {100}, dtype);
    EXPECT_LT(relative_error(vmap(grad(end))(starts), exp(1 + starts)), 2e-3);
  }
  EXPECT_THROW((void)jvp(grad(end), Array(0.3), Array(1.0)), CheckError);
}

TEST(OdeintDerivatives, ThatNeedTooManyStepsAreAnErrorOrNan) {
  const auto slope = [](bool gives_nan) {
    return grad([&](const Array& a) {
      const auto rate = [&](const Array&, const Array& t) { return a * sin(1e6 * t); };
      return odeint(rate, Array(0.0), array({0.0, 1.0}),
                    {.max_steps = 100, .nan_past_max_steps = gives_nan})[1];
    })(Array(0.0));
  };
  EXPECT_THAT(message_of<CheckError>([&] { return slope(false); }),
              AllOf(HasSubstr("odeint_accuracy_test.cc"),
                    HasSubstr("odeint: the derivative needs more than max_steps = 100")));
  EXPECT_TRUE(isnan(slope(true)).item<bool>());
}

TEST(OdeintDerivatives, ReachACapturedComplexArray) {
  const auto end = [](const Array& frequency) {
    const Array energy = std::complex(0.0, -1.0) * frequency;
    const auto rate = [&](const Array& y, const Array&) { return energy * y; };
    return real(odeint(rate, ones({}, c128), array({0.0, 1.0}))[1]);
  };
  EXPECT_NEAR(grad(end)(Array(2.0)).item<double>(), -std::sin(2), 1e-6);
  EXPECT_NEAR(jvp(end, Array(2.0), Array(1.0)).second.item<double>(), -std::sin(2), 1e-6);
}

TEST(OdeintDerivatives, AreCheckpointedWithinABudget) {
  const auto loss = [](const Array& k, const Array& y0) {
    const auto rate = [&](const Array& y, const Array&) { return k * (roll(y, 1) - y); };
    return sum(square(odeint(rate, y0, array({0.0, 50.0}))[1]));
  };
  const Array y0 = noise(1, {2000});
  // The solve takes over 100 steps, each of which has a state and a derivative to save.
  const auto slope = jit(grad(loss), {.memory_limit = 100 * y0.nbytes()});
  const Array differences = (loss(1.001, y0) - loss(0.999, y0)) / 0.002;
  EXPECT_LT(relative_error(slope(1.0, y0), differences), 1e-4);
}

TEST(OdeintValues, APulseAfterARestIsSeen) {
  const auto area = [](const Array& start, double width, const OdeOptions& options) {
    const auto rate = [&](const Array&, const Array& t) {
      return where((t > start) & (t < start + width), 1 / width, 0);
    };
    return odeint(rate, Array(0.0), array({0.0, 10.0}), options)[1];
  };
  const Array starts = 5 + 4.5 * noise(1, {50});
  const auto wide = [&](const Array& start) { return area(start, 0.1, {}); };
  const auto narrow = [&](const Array& start) {
    return area(start, 0.01, {.max_step_size = 0.01});
  };
  EXPECT_LT(relative_error(vmap(wide)(starts), 1.0), 1e-3);
  EXPECT_LT(relative_error(vmap(narrow)(starts), 1.0), 1e-3);
  EXPECT_THROW((void)area(1.0, 1, {.max_step_size = 0}), ValueError);
}

TEST(OdeintValues, ShortStepsAreNotRoundedAwayInF32) {
  const auto slow = [](const Array& y, const Array&) { return 1e-5 * y; };
  const Array times = astype(arange(10'001) / 1000.0, f32);
  EXPECT_NEAR(odeint(slow, ones({}, f32), times)[-1].item<double>(), std::exp(1e-4), 2e-7);
  // Near t = 1e6, consecutive f32 values are 1/16 apart.
  const auto decay = [](const Array& y, const Array&) { return -3 * y; };
  EXPECT_NEAR(odeint(decay, ones({}, f32), astype(array({1e6, 1e6 + 1}), f32))[1].item<double>(),
              std::exp(-3), 2e-7);
}

TEST(OdeintValues, AToleranceFinerThanTheTypeIsRefused) {
  const auto decay = [](const Array& y, const Array&) { return -y; };
  const Array times = array({0.0, 1.0});
  EXPECT_THAT(
      message_of<CheckError>([&] { return odeint(decay, ones({}, f32), times, {.rtol = 1e-10}); }),
      HasSubstr("finer than the precision of f32"));
  EXPECT_NEAR(odeint(decay, ones({}, f32), times, {.rtol = 0, .atol = 1e-6})[1].item<double>(),
              std::exp(-1), 1e-6);
}

TEST(OdeintValues, ANanInOnePartLeavesNoWrongNumberInAnother) {
  const auto path = [](const Array& k) {
    const auto rate = [&](const Array& y, const Array& t) {
      return stack({sqrt(1.5 - t), -k * y[1]});
    };
    return odeint(rate, ones({2}), arange(4));
  };
  EXPECT_THAT(values(isnan(path(1.0))), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  const auto slope_at = [&](int time) {
    return grad([&](const Array& k) { return path(k)[{time, 1}]; })(Array(1.0)).item<double>();
  };
  EXPECT_NEAR(slope_at(1), -std::exp(-1), 1e-6);
  EXPECT_TRUE(std::isnan(slope_at(2)));
}

}  // namespace
}  // namespace weir::test
