// Ordinary programs whose intermediates are far larger than the budget, and whose gradients could
// grow faster than their values. Each is checked for its bytes or its counts, and for its value.
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

/// Runs a function within a limit, and compares it with the plain eager one.
template <class F, class... Args>
void expect_runs_within(std::size_t limit, const F& f, const Args&... args) {
  const Array expected = f(args...);
  const auto compiled = jit(f, {.memory_limit = limit});
  Array result;
  EXPECT_EQ(rise_during([&] { result = compiled(args...); }), compiled.plan(args...).peak_bytes());
  const double scale = max(abs(expected)).item<double>();
  EXPECT_GT(scale, 0);
  EXPECT_THAT(values(result), near(values(expected), 1e-10 * scale));
}

Array gaussian_kernel(const Array& x) { return exp(-sum(square(x[{all, newaxis}] - x), -1)); }

Array trajectory(const Array& rate, const Array& start) {
  const auto step = [&](const Array& c, None) {
    return std::pair(rate * sin(c) + 0.1 * mean(c), c);
  };
  return scan(step, start, none, {.length = 4000}).second;
}

TEST(RunningSums, CarryTheirTotalFromTileToTile) {
  const Array x = noise(1, {1'000'003});
  expect_runs_within(
      64 * KiB, [](const Array& y) { return max(cumsum(2 * y)); }, x);
  expect_runs_within(
      64 * KiB, [](const Array& y) { return mean(cumsum(exp(y))[Slice{1000}]); }, x);
  const auto normalised = [](const Array& y) {
    const Array sums = cumsum(exp(y));
    return sum(square(sums / sums[-1]));
  };
  expect_runs_within(64 * KiB, normalised, x);
}

TEST(RunningSums, HaveTheSameBitsInTilesAsWhole) {
  const Array x = noise(1, {300'001}, f32);
  const auto sums = [](const Array& y) { return cumsum(exp(y)); };
  EXPECT_EQ(values(jit(sums, {.memory_limit = x.nbytes() + 32 * KiB})(x)), values(sums(x)));
}

TEST(Scans, ComputeTheirXsATileAtATime) {
  const auto f = [](const Array& start) {
    const auto step = [](const Array& c, const Array& t) {
      return std::pair(0.5 * sin(c) + t, none);
    };
    return scan(step, start, random::normal(random::key(1), {500'000}), {.reverse = true}).first;
  };
  expect_runs_within(64 * KiB, f, Array(0.5));
}

TEST(Scans, HandTheirYsToTheirReadersATileAtATime) {
  const Array start = noise(1, {500});
  const std::vector<Index> parts{all, Slice{1000}, Slice{0, none, 100}, -1};
  for (const Index& part : parts) {
    const auto loss = [&](const Array& rate) {
      return sum(square(trajectory(rate, start)[part] - 0.1));
    };
    expect_runs_within(512 * KiB, loss, Array(0.95));
    expect_runs_within(2 * MiB, grad(loss), Array(0.95));
  }
}

TEST(Loops, ComputeALargeValueThatTheyCloseOverAgainAtEachStep) {
  const auto loss = [](const Array& x) {
    const Array kernel = gaussian_kernel(x);
    const auto step = [&](const Array&, const Array& u) { return 1 / matmul(kernel, u); };
    return sum(fori_loop(0, 3, step, ones({1000})) * x[{all, 0}]);
  };
  expect_runs_within(512 * KiB, loss, noise(1, {1000, 3}));
  expect_runs_within(512 * KiB, grad(loss), noise(1, {1000, 3}));
}

TEST(Reads, OfADiagonalOrThroughRavelStoreNothing) {
  const Array x = noise(1, {1000, 3});
  expect_runs_within(
      256 * KiB,
      grad([](const Array& y) { return sum(gaussian_kernel(y)) - trace(gaussian_kernel(y)); }), x);
  const auto histogram = [](const Array& y) {
    const Array d = ravel(gaussian_kernel(y));
    return segment_sum(d, astype(99 * d, i64), 100);
  };
  expect_runs_within(256 * KiB, histogram, x);
}

TEST(Stencils, InAChainAreTiledWithHalos) {
  const Slice in{1, -1}, up{2}, down{none, -2};
  const Array field = noise(1, {1500, 200});
  const auto loss = [&](const Array& scale) {
    Array u = scale * field;
    for (int k = 0; k < 6; ++k) {
      const Array wide = pad(u, 1);
      u = tanh(wide[{up, in}] + wide[{down, in}] - wide[{in, up}] + roll(u, 1, 1));
    }
    return sum(square(u));
  };
  expect_runs_within(field.nbytes() / 4, loss, Array(0.5));
  expect_runs_within(field.nbytes(), grad(loss), Array(0.5));
}

TEST(Gradients, OfAGradientThroughALoopAreCheckpointed) {
  const Array start = noise(1, {32, 32});
  const auto loss = [&](const Array& k) {
    const auto step = [&](const Array&, const Array& u) {
      return u + 0.02 * k * sin(roll(u, 1, 0) + roll(u, 1, 1) - 2 * u);
    };
    return sum(square(fori_loop(0, 300, step, start)));
  };
  const Array k = 1 + 0.5 * noise(2, start.shape());
  const auto twice = grad([&](const Array& at) { return 0.5 * sum(square(grad(loss)(at))); });
  expect_runs_within(60 * start.nbytes(), twice, k);
  // The Hessian is symmetric, so forward mode gives the same product.
  EXPECT_THAT(values(twice(k)), near(values(jvp(grad(loss), k, grad(loss)(k)).second), 1e-9));
}

/// The gradient's elements and bytes, as multiples of the length, must not grow with the length.
template <class Loss>
void expect_linear_gradient(const Loss& loss) {
  const auto f = jit(grad(loss));
  for (const std::int64_t n : {2000, 8000}) {
    const Array x = 0.5 + 0.5 * noise(1, {n});
    EXPECT_LE(elements_during([&] { return f(x); }), 400 * n);
    EXPECT_LE(f.plan(x).peak_bytes(), 20 * x.nbytes());
  }
  EXPECT_TRUE(check_grads(loss, 0.5 + 0.5 * noise(2, {200})));
}

TEST(Gradients, OfAWindowTakeTimeInProportionToTheSteps) {
  expect_linear_gradient([](const Array& x) {
    const auto step = [&](const Array& i, const Array& c) {
      return 0.9 * c + sin(c / 8 + sum(x[i + arange(8)]));
    };
    return fori_loop(0, x.size() - 8, step, Array(0.0));
  });
}

TEST(Gradients, OfATableThatTheStepComputesDoToo) {
  expect_linear_gradient([](const Array& x) {
    const auto step = [&](const Array& i, const Array& c) {
      return c + sin(sum(reshape(softmax(x), {-1, 4})[i]));
    };
    return fori_loop(0, x.size() / 4, step, Array(0.0));
  });
}

TEST(Gradients, OfBranchesThatUpdateTheCarrySaveOnlyWhatTheyRead) {
  expect_linear_gradient([](const Array& x) {
    const auto step = [](const Array& i, Array c) {
      for (const int period : {2, 3}) {
        c = cond(
            i % period == 0, [&](const Array& v) { return update(v, i, sin(v[i - 1])); },
            [&](const Array& v) { return update(v, i - 1, cos(v[i])); }, c);
      }
      return c;
    };
    return sum(fori_loop(1, x.size(), step, x));
  });
}

TEST(Siblings, ThatReadOneLargeArrayShareTheirPasses) {
  const auto sums = [](const Array& x) {
    Array total = 0.0;
    for (int k = 0; k < 100; ++k) total = total + sum(square(x - k));
    return total;
  };
  const Array x = noise(1, {200'000});
  EXPECT_LE(elements_during([&] { return jit(sums)(x); }), 3 * 200'000);
}

TEST(Carries, ThatPassOnToOthersAreNotCopied) {
  struct State {
    Array now, last, older;
  };
  const auto step = [](const Array&, const State& s) {
    return State{s.older + 0.5 * roll(s.now, 1) - s.last, s.now, s.last};
  };
  const State start{noise(1, {10'000}), noise(2, {10'000}), noise(3, {10'000})};
  State expected = start;
  for (int count = 1; count <= 13; ++count) {
    expected = step(0, expected);
    const std::uint64_t before = cpu().counters().bytes_copied;
    const State last = fori_loop(0, count, step, start);
    EXPECT_LE(cpu().counters().bytes_copied - before, 8 * start.now.nbytes()) << count;
    EXPECT_EQ(values(stack({last.now, last.last, last.older})),
              values(stack({expected.now, expected.last, expected.older})));
  }
}

// The product is small in f32 and large in f64, the type of its total inside the loop. Moving it
// there would give a new large sum, whose reader could be moved in again without end.
TEST(Sums, AreNotMovedIntoALoopIfTheirTotalsWouldBeLarge) {
  const auto f = [](const Array& a) {
    const auto step = [](const Array&, const std::pair<Array, Array>& state) {
      const Array next = sin(state.second / mean(state.second)) + 2;
      return std::pair(state.first + next, next);
    };
    const Slice most{0, 200'000};
    return fori_loop(0, 5, step, std::pair(zeros_like(a), a)).first[most] * a[most];
  };
  const Array a = 2 + noise(1, {300'000}, f32);
  EXPECT_THROW((void)jit(f, {.memory_limit = 1000})(a), OutOfMemory);
  EXPECT_TRUE(allclose(jit(f)(a), f(a), {.rtol = 1e-5}).item<bool>());
}

TEST(Counters, AreTracedWhereTheFunctionDeclaresAnArray) {
  int traces = 0;
  const auto scaled = [&](const Array& x, const Array& i, int power) {
    return ++traces, sum(pow(x, power) * i);
  };
  const auto f = jit(scaled);
  const auto slope = jit(grad(scaled));
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(f(full({3}, 2.0, f32), i, 2).item<float>(), 12 * i);
    EXPECT_THAT(values(slope(full({1}, 2.0), i, 2)), ElementsAre(4 * i));
  }
  EXPECT_EQ(traces, 2);
  EXPECT_EQ(f(full({3}, 2.0, f32), 1, 3).dtype(), f32);
  EXPECT_EQ(traces, 3);
}

TEST(Estimates, GrowWithTheWorkAndFallWithTheThreads) {
  const auto f = jit([](const Array& x) { return sum(exp(x)); });
  const Threads one(1);
  const double small = f.plan(Spec{{10'000'000}}).estimated_seconds();
  EXPECT_NEAR(f.plan(Spec{{40'000'000}}).estimated_seconds() / small, 4, 0.1);
  const Threads two(2);
  const Plan plan = f.plan(Spec{{10'000'000}});
  EXPECT_NEAR(small / plan.estimated_seconds(), 2, 0.1);
  EXPECT_THAT(plan.text(), testing::ContainsRegex("It takes about [0-9]+ ms"));
}

}  // namespace
}  // namespace weir::test
