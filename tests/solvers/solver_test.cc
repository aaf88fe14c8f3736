// Custom derivatives, and the solvers that are built on loops. Their laws are in transform_test.cc.
#include <cmath>

#include "tests/solvers/support.h"

namespace weir::test {
namespace {

TEST(Custom, ARuleReplacesTheDerivative) {
  const auto rounded =
      custom_jvp([](const Array& x) { return floor(x); },
                 [](const Array& x, const Array& dx) { return Pair(floor(x), dx); });
  EXPECT_EQ(rounded(2.5).item<double>(), 2);
  EXPECT_EQ(grad([&](const Array& x) { return square(rounded(x)); })(Array(2.5)).item<double>(), 4);

  const auto clipped = custom_vjp(
      [](const Array& x) { return x; }, [](const Array& x) { return std::pair(x, none); },
      [](None, const Array& cotangent) { return clip(cotangent, -1, 1); });
  const auto loss = [&](const Array& x) { return sum(square(clipped(x))); };
  EXPECT_THAT(values(jit(grad(loss))(array({0.25, 3.0}))), ElementsAre(0.5, 1));
  EXPECT_THAT(message_of<TypeError>([&] { return jvp(loss, ones({2}), ones({2})); }),
              HasSubstr("is not linear"));
}

TEST(Custom, ARuleMayReferToWhatIsGoneWhenItIsUsed) {
  const auto f = [](const Array& x) {
    const Array factor = 3 * x;
    return custom_jvp(
        [&](const Array& v) { return v * factor; },
        [&](const Array& v, const Array& dv) { return Pair(v * factor, 2 * factor * dv); })(x);
  };
  EXPECT_EQ(grad(f)(Array(5.0)).item<double>(), 2 * 15 + 3 * 5);
}

TEST(Custom, AWrongRuleIsExplained) {
  const auto same = [](const Array& x) { return x; };
  const auto slope = [](const auto& f) {
    return grad([&](const Array& x) { return sum(f(x)); })(ones({2}));
  };
  const auto squares =
      custom_jvp(same, [](const Array& x, const Array& dx) { return Pair(x, dx * dx); });
  EXPECT_THAT(message_of<TypeError>([&] { return slope(squares); }),
              AllOf(HasSubstr("solver_test.cc"), HasSubstr("is not linear")));
  const auto sums = custom_vjp(
      same, [](const Array& x) { return Pair(x, x); },
      [](const Array&, const Array& c) { return sum(c); });
  EXPECT_THAT(
      message_of<ShapeError>([&] { return slope(sums); }),
      HasSubstr(
          "custom_vjp: array 1 of the backward function's result is f64[], and should be f64[2]"));
}

/// y'' = -w^2 y, from y = 1 at rest.
Pair oscillator(const Array& w, const Array& times, const OdeOptions& options) {
  return odeint([&](const Pair& y, const Array&) { return Pair(y.second, -w * w * y.first); },
                Pair(1.0, 0.0), times, options);
}

TEST(Odeint, Rk4HasOrderFour) {
  const auto error = [](int substeps) {
    const Array y =
        oscillator(2.0, array({0.0, 1.0}), {.method = OdeMethod::rk4, .substeps = substeps}).first;
    return std::fabs(y[1].item<double>() - std::cos(2));
  };
  EXPECT_NEAR(std::log2(error(32) / error(64)), 4, 0.1);
}

TEST(Odeint, AdaptiveStepsMeetTheTolerance) {
  const Array times = array({0.0, 0.0, 0.3, 5.0, 5.001, 2.0});
  for (const double tolerance : {1e-5, 1e-11}) {
    const OdeOptions options{.rtol = tolerance, .atol = tolerance};
    EXPECT_THAT(values(oscillator(2.0, times, options).first),
                near(values(cos(2 * times)), 20 * tolerance));
    const auto end = [&](const Pair& p) {
      return oscillator(p.first, stack({0.0, 1.0, p.second}), options).first[-1];
    };
    EXPECT_THAT(values(ravel(grad(end)(Pair(2.0, 3.0)))),
                near({-3 * std::sin(6), -2 * std::sin(6)}, 200 * tolerance));
  }
  const auto end = [](const Array& w) {
    return oscillator(w, array({0.0, 1.0}), {.rtol = 1e-10, .atol = 1e-10}).first[1];
  };
  const Array ws = array({0.1, 1.0, 30.0});
  EXPECT_THAT(values(vmap(grad(end))(ws)), near(values(-sin(ws)), 1e-7));
  EXPECT_NEAR(grad(grad(end))(Array(2.0)).item<double>(), -std::cos(2), 1e-7);
}

TEST(Odeint, HasRightDerivativesAtASteadyState) {
  const auto end = [](const Pair& p) {
    return odeint([&](const Array& y, const Array&) { return p.second - 3 * y; }, p.first,
                  array({0.0, 0.5, 10.0}));
  };
  for (const double level : {0.0, 1.0}) {
    const auto [by_start, by_source] = jacrev(end)(Pair(level, 3 * level));
    EXPECT_THAT(values(by_start), near({1, std::exp(-1.5), 0}, 1e-5));
    EXPECT_THAT(values(by_source), near({0, (1 - std::exp(-1.5)) / 3, 1.0 / 3}, 1e-5));
  }
}

TEST(Odeint, ARejectedStepThatMakesNanDoesNotReachTheGradient) {
  const auto end = [](const Array& w) {
    const auto rate = [&](const Array& y, const Array&) {
      return -5 * matmul(w, y * sqrt(y)) - 5 * y;
    };
    return sum(odeint(rate, ones({2}), array({0.0, 10.0})));
  };
  EXPECT_THAT(values(grad(end)(eye(2))), near({0, 0, 0, 0}, 1e-8));
}

TEST(Odeint, FollowsTheTimeAndTheStatesType) {
  const auto rate = [](const Array& y, const Array& t) { return astype(cos(t), f32) + 0 * y; };
  const Array y = odeint(rate, zeros({2}, f32), arange(4));
  EXPECT_EQ(y.dtype(), f32);
  EXPECT_THAT(values(y[{all, 1}]), near(values(sin(arange(4))), 1e-5));
  const auto decay = [](const Array& x, const Array&) { return -x; };
  EXPECT_EQ(values(odeint(decay, ones({}, bf16), arange(3))),
            values(astype(exp(-arange(3)), bf16)));
  EXPECT_EQ(odeint(rate, zeros({2}, f32), arange(1)).shape(), Shape(1, 2));
}

TEST(Odeint, SaysWhyItCannotGoOn) {
  const auto squared = [](const Array& y, const Array&) { return y * y; };
  EXPECT_THAT(message_of<CheckError>([&] {
                return odeint(squared, Array(1.0), array({0.0, 2.0}), {.max_steps = 50});
              }),
              AllOf(HasSubstr("solver_test.cc"),
                    HasSubstr("odeint: the solver needs more than max_steps = 50")));
  EXPECT_TRUE(isnan(odeint(squared, Array(std::nan("")), array({0.0, 1.0}))[1]).item<bool>());
  EXPECT_THROW((void)odeint(squared, Array(1), array({0.0, 1.0})), TypeError);
  EXPECT_THROW((void)odeint(squared, Array(1.0), ones({2, 2})), ShapeError);
  EXPECT_THROW(
      (void)odeint([](const Array& y, const Array&) { return y[0]; }, ones({2}), array({0.0, 1.0})),
      ShapeError);
}

TEST(Cg, AWarmStartThatTakesNoStepStillHasItsGradient) {
  const Array b = array({2.0, 6.0});
  const auto solve = [&](const Pair& p) {
    return sum(cg([&](const Array& x) { return p.first * x; }, p.second, array({1.0, 2.0})));
  };
  const auto [value, gradient] = value_and_grad(solve)(Pair(array({2.0, 3.0}), b));
  EXPECT_EQ(value.item<double>(), 3);
  EXPECT_THAT(values(ravel(gradient)), near({-0.5, -2.0 / 3, 0.5, 1.0 / 3}));
}

TEST(Cg, SolvesAStencilWithNoTape) {
  const auto loss = [](const Array& k, const Array& b) {
    const auto apply = [&](const Array& x) { return x + k * (2 * x - roll(x, 1) - roll(x, -1)); };
    const Array x = cg(apply, b);
    return Pair(sum(x * b), max(abs(apply(x) - b)));
  };
  const Array b = noise(1, {5000});
  EXPECT_LT(loss(50.0, b).second.item<double>(), 1e-9);
  const auto f = jit(grad([&](const Array& k) { return loss(k, b).first; }));
  EXPECT_LT(f.plan(50.0).peak_bytes(), 10 * b.nbytes());
  EXPECT_NEAR(f(50.0).item<double>(),
              ((loss(50.001, b).first - loss(49.999, b).first) / 0.002).item<double>(), 1e-6);
}

TEST(Cg, DoesNotDependOnTheScale) {
  const auto twice = [](const Array& x) { return 2 * x; };
  for (const double size : {1e20, 1e-25}) {
    EXPECT_NEAR(cg(twice, full({3}, size, f32), ones({3}, f32))[0].item<double>() / size, 0.5,
                1e-6);
  }
  const auto loss = [&](const Array& b) { return 1e-7 * sum(cg(twice, b, {.atol = 1e-6})); };
  EXPECT_THAT(values(grad(loss)(ones({1}))), near({5e-8}, 1e-20));
  EXPECT_TRUE(isnan(cg(twice, array({1.0, HUGE_VAL}))[0]).item<bool>());
  EXPECT_EQ(cg(twice, full({1000}, 10, f16))[0].item<double>(), 5);
}

TEST(Cg, AtItsEdges) {
  const auto twice = [](const Array& x) { return 2 * x; };
  EXPECT_THAT(values(cg(twice, zeros({2}), ones({2}))), ElementsAre(0, 0));
  EXPECT_TRUE(all(isnan(cg(twice, array({1.0, std::nan("")})))).item<bool>());
  EXPECT_EQ(cg(twice, ones({2}, f32)).dtype(), f32);
  EXPECT_THAT(
      message_of<CheckError>([] {
        return cg([](const Array& x) { return arange(1, 9) * x; }, ones({8}), {.max_steps = 3});
      }),
      AllOf(HasSubstr("solver_test.cc"), HasSubstr("cg: the solver has not converged in 3 steps")));
}

TEST(CustomRoot, ASolverThatTakesNoStepStillHasItsDerivatives) {
  const auto root = [](const Array& a) {
    return custom_root([&](const Array& x) { return x * x - a; }, Array(3.0),
                       [](const auto&, const Array& x) { return x; },
                       [](const auto& g, const Array& y) { return cg(g, y); });
  };
  EXPECT_NEAR(grad(root)(Array(9.0)).item<double>(), 1.0 / 6, 1e-14);
  EXPECT_NEAR(grad(grad(root))(Array(9.0)).item<double>(), -1.0 / 108, 1e-14);
}

}  // namespace
}  // namespace weir::test
