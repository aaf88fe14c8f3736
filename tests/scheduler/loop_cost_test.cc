// What loops and their gradients cost, in bytes and in counts.
#include <cmath>
#include <functional>
#include <regex>

#include "core/graph/revolve.h"
#include "examples/reaction.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using Pair = std::pair<Array, Array>;
using Unary = std::function<Array(const Array&)>;

/// The fewest steps that serve n states in reverse from s slots, for each n and s up to these.
std::vector<std::vector<double>> optimal_steps(int states, int slots) {
  std::vector steps(slots + 1, std::vector<double>(states + 1));
  for (int s = 1; s <= slots; ++s) {
    for (int n = 2; n <= states; ++n) {
      double& best = steps[s][n] = n * (n - 1) / 2.0;
      for (int m = 1; m < n && s > 1; ++m)
        best = std::min(best, m + steps[s - 1][n - m] + steps[s][m]);
    }
  }
  return steps;
}

TEST(Revolve, IsOptimal) {
  const auto best = optimal_steps(300, 20);
  for (int s = 1; s <= 20; ++s) {
    for (int n = 2; n <= 300; ++n) {
      ASSERT_EQ(core::revolve_steps(n, s), best[s][n]) << n << ' ' << s;
      const std::int64_t m = core::revolve_stride(n, s);
      ASSERT_EQ(static_cast<double>(m) + best[s - 1][n - m] + best[s][m], best[s][n])
          << n << ' ' << s;
    }
  }
}

/// The mean keeps it from being split. Each forward step, and nothing else, also spins for many
/// more points than all the rest has, so that the steps can be counted.
constexpr int spin = 100'000;
Array spinning(const Array& a, const Array& x0, int length) {
  const auto step = [&](const Array& /*i*/, const Pair& carry) {
    const auto& [x, turns] = carry;
    const auto turn = [](const Array&, const Array& n) { return n + 1; };
    return Pair(sin(a * x + turns) + mean(x), fori_loop(0, spin, turn, turns) - spin + 1);
  };
  return sum(fori_loop(0, length, step, Pair(x0, 0)).first);
}

TEST(Checkpoints, RepeatAsFewStepsAsTheSnapshotsThatFitAllow) {
  constexpr int length = 120;
  const auto best = optimal_steps(length + 1, length);
  const Array x = noise(1, {256});
  const auto gradient = [](std::size_t limit) {
    return jit(grad(spinning), {.memory_limit = limit});
  };
  const auto expected = gradient(1 * GiB)(0.5, x, length).item<double>();
  for (const int states : {12, 20, 40, 100}) {
    const auto f = gradient(states * x.nbytes());
    const Plan plan = f.plan(0.5, x, length);
    std::smatch found;
    const std::string text = plan.text();
    ASSERT_TRUE(std::regex_search(
        text, found,
        std::regex(R"(keeps (\d+) snapshots of its 120 steps, and repeats (\d+) step)")))
        << text;
    const auto fitting =
        std::stoi(found[1]) + (states * x.nbytes() - plan.peak_bytes()) / x.nbytes();
    EXPECT_GE(fitting, states - 8);
    EXPECT_LE(std::stoi(found[2]), 1.1 * (best[fitting][length + 1] - length));
    const double steps =
        elements_during([&] {
          EXPECT_NEAR(f(0.5, x, length).item<double>(), expected, 1e-9 * std::fabs(expected));
        }) /
        spin;
    EXPECT_NEAR(steps, length + std::stoi(found[2]), 0.03 * steps);
  }
}

TEST(Checkpoints, APlanForAMillionStepsIsNoLargerThanOneForAHundred) {
  const Spec x{{1000}};
  const auto f = jit(grad(spinning), {.memory_limit = 400 * KiB});
  EXPECT_EQ(f.plan(0.5, x, 1'000'000).kernel_count(), f.plan(0.5, x, 100).kernel_count());
  const std::string refusal = message_of<OutOfMemory>(
      [&] { return jit(grad(spinning), {.memory_limit = 80 * KiB}).plan(0.5, x, 1'000'000); });
  EXPECT_THAT(refusal, HasSubstr("with checkpoints"));
  EXPECT_GT(jit(grad(spinning), {.memory_limit = 80 * KiB, .max_recomputation = 1e4})
                .plan(0.5, x, 1'000'000)
                .recomputation(),
            10);
}

TEST(Checkpoints, TheGradientOfAWhileLoopCostsTheStepsThatItTakes) {
  const Array x = noise(1, {2000});
  for (const WhileOptions options : {WhileOptions{}, {.max_steps = 1'000'000'000}}) {
    const auto loss = [&](const Array& a, const Array& steps) {
      const auto step = [&](const Pair& s) {
        return Pair(s.first + 1, sin(a * s.second) + mean(s.second));
      };
      return sum(
          while_loop([&](const Pair& s) { return s.first < steps; }, step, Pair(0, x), options)
              .second);
    };
    const auto unrolled = [&](const Array& a) {
      Array state = x;
      for (int i = 0; i < 40; ++i) state = sin(a * state) + mean(state);
      return sum(state);
    };
    const auto f = jit(grad(loss), {.memory_limit = 2 * MiB});
    EXPECT_NEAR(f(0.5, Array(40)).item<double>(), grad(unrolled)(Array(0.5)).item<double>(), 1e-7);
    EXPECT_EQ(f(0.5, Array(0)).item<double>(), 0);
    EXPECT_NEAR(elements_during([&] { return f(0.5, Array(40)); }) /
                    elements_during([&] { return f(0.5, Array(20)); }),
                2, 0.1);
    EXPECT_TRUE(std::isfinite(f(0.5, Array(5000)).item<double>()));
  }
}

TEST(Checkpoints, AWhileLoopReservesFewLargeStates) {
  const auto loss = [](const Array& x) {
    return sum(while_loop([](const Array& v) { return mean(v) < 9; },
                          [](const Array& v) { return exp(v); }, x));
  };
  EXPECT_LT(jit(grad(loss)).plan(Spec{{5'000'000}}).peak_bytes(), 14 * 40'000'000);
}

TEST(Checkpoints, ReverseOverReverseNeedsNoBoundForALongWhileLoop) {
  const auto second = [](const WhileOptions& options) {
    const auto power = [&](const Array& a) {
      const auto step = [&](const Pair& s) { return Pair(s.first + 1, a * s.second); };
      return while_loop([](const Pair& s) { return s.first < 5000; }, step, Pair(0, 1.0), options)
          .second;
    };
    return grad(grad(power))(Array(1.0)).item<double>();
  };
  EXPECT_EQ(second({.max_steps = 5000}), 5000.0 * 4999);
  EXPECT_EQ(second({}), 5000.0 * 4999);
}

TEST(Residuals, ACostlyValueIsSavedOnlyIfThereIsRoom) {
  const auto loss = [](const Array& a, const Array& x0) {
    const auto step = [&](const Array&, const Array& x) { return erfinv(x - mean(x)) * a * x; };
    return sum(fori_loop(0, 50, step, x0));
  };
  const Spec x{{1000}, f32};
  const Plan prefer_speed = jit(grad(loss)).plan(0.5, x);
  const Plan lean = jit(grad(loss), {.memory_limit = 70 * 4000}).plan(0.5, x);
  EXPECT_GT(prefer_speed.peak_bytes(), 100 * 4000);
  EXPECT_GT(lean.peak_bytes(), 50 * 4000);
  EXPECT_THAT(lean.text(), Not(HasSubstr("snapshots")));
}

class Reaction : public testing::Test {
 protected:
  Array p = array({1.0, 0.8, 1.2, 0.5}, f32);
  Array x0 = noise(1, {2000, 1000}, f32);
  Array forcing = 0.1 * noise(2, {11, 2}, f32);

  /// JAX 0.10.2 gives the expected values, in bench/peer.py.
  static void expect_agreement(const Pair& result, const std::vector<double>& expected) {
    EXPECT_THAT(values(ravel(result)), near(expected, 2e-5));
  }
};

TEST_F(Reaction, IsTiledThroughItsLoops) {
  const Threads threads(2);
  const auto loss = [&](const Array& q) { return reaction::loss(q, x0, forcing, 0); };
  Pair result;
  EXPECT_LE(rise_during([&] { result = jit(value_and_grad(loss))(p); }), 8 * MiB);
  expect_agreement(result, {5.9797478, -0.4881752, 10.2503853, 4.2268200, -7.1100922});
  EXPECT_LE(rise_during([&] { result.second = vjp(loss, p).second(1.0); }), 8 * MiB);
  EXPECT_NEAR(result.second[1].item<double>(), 10.2503853, 2e-5);
  EXPECT_LE(jit(grad(jit(loss))).plan(p).peak_bytes(), 8 * MiB);
}

TEST_F(Reaction, IsCheckpointedWhenItsRingsAreCoupled) {
  const auto f = jit(value_and_grad(reaction::loss));
  const Room room(128 * MiB);
  const std::string text = f.plan(p, x0, forcing, 0.1).text();
  const auto has = [](const std::string& pattern) { return testing::ContainsRegex(pattern); };
  EXPECT_THAT(text, has("not split into tiles, because the mean at reaction.h:[0-9]+ combines all "
                        "of an axis of size 2000, and the result feeds back into the loop"));
  EXPECT_THAT(text, has("the roll at reaction.h:[0-9]+ works across an axis of size 1000"));
  EXPECT_THAT(text, has("\"state\", saved at some steps for the gradient"));
  EXPECT_THAT(text, has(": snapshots of the loop at reaction.h:[0-9]+; 2000: axis 0 of argument 2; "
                        "1000: axis 1 of argument 2"));
  expect_agreement(f(p, x0, forcing, 0.1),
                   {5.9517388, -0.5043458, 10.2476273, 4.2462044, -7.0713615});
}

TEST_F(Reaction, WithRoomSavesTheSumOfItsLoopsLengths) {
  const Plan plan =
      jit(grad(reaction::loss), {.memory_limit = 26 * x0.nbytes()}).plan(p, x0, forcing, 0.1);
  EXPECT_THAT(plan.text(), AllOf(HasSubstr("11: steps of the loop at reaction.h"),
                                 HasSubstr("9: steps of the loop at reaction.h"),
                                 HasSubstr("saved at each step for the gradient of the scan"),
                                 Not(HasSubstr("snapshots"))));
}

/// The plan is that for 10,000 steps of 1 MiB. What runs is smaller, at the same ratio to its
/// budget.
TEST(LoopCases, L1ALongTapeFitsASmallBudget) {
  int traces = 0;
  const auto loss = [&](const Array& a, const Array& x0) {
    return sum(fori_loop(
        0, 10'000, [&](const Array&, const Array& x) { return ++traces, sin(a * x); }, x0));
  };
  EXPECT_LE(jit(grad(loss), {.memory_limit = 64 * MiB}).plan(1.1, Spec{{1 << 17}}).peak_bytes(),
            64 * MiB);
  EXPECT_EQ(traces, 1);
  const Array x = 0.5 + 0.4 * noise(1, {512});
  const auto forward =
      jvp([&](const Array& a) { return loss(a, x); }, Array(1.1), 1).second.item<double>();
  for (const std::size_t limit : {1 * GiB, 64 * x.nbytes()}) {
    EXPECT_NEAR(jit(grad(loss), {.memory_limit = limit})(1.1, x).item<double>(), forward,
                1e-10 * forward);
  }
}

TEST(LoopCases, L2AnUpdateOfACarryCostsTheUpdate) {
  const auto shift = [](const Array& i, const Array& x) {
    const Array window = i + arange(16);
    return update(x, window + 1, x[window] + x[i]);
  };
  Array x = ones({100'000});
  const auto run = [&] { x = fori_loop(0, 2, shift, std::move(x)); };
  EXPECT_LT(elements_during([&] { EXPECT_LT(rise_during(run), 4 * KiB); }), 2 * 16 * 8);
  EXPECT_THAT(values(x[Slice{0, 4}]), ElementsAre(1, 2, 4, 4));
  EXPECT_THAT(values(x[Slice{16, 19}]), ElementsAre(4, 4, 1));
}

TEST(LoopCases, L3WritingARowAStepIsLinear) {
  enum Guard { plain, by_cond, by_where };
  for (const Guard guard : {plain, by_cond, by_where}) {
    const auto fill = [guard](const Array& a, int rows) {
      const auto step = [&](const Array& i, const Array& table) {
        const auto write = [&](const Array& t) { return update(t, i, sin(a * t[i - 1])); };
        if (guard == plain) return write(table);
        if (guard == by_where) return where(a * i != 3, write(table), table);
        return cond(
            a * i != 3, write, [](const Array& t) { return t; }, table);
      };
      return sum(fori_loop(1, rows, step, ones({rows, 32})));
    };
    const auto cost = [&](int form, int rows) {
      const Unary f = [&](const Array& a) { return fill(a, rows); };
      const Unary total = [&](const Array& a) { return sum(vmap(f)(a)); };
      const std::array<Unary, 5> forms = {f, grad(f), vmap(f), vmap(grad(f)), grad(total)};
      const Array a = form < 2 ? Array(0.5) : array({0.5, 1.0, 1.5});
      return elements_during([&] { return jit(forms.at(form))(a); });
    };
    for (int form = 0; form < 5; ++form) {
      EXPECT_NEAR(cost(form, 400) / cost(form, 200), 2, 0.05)
          << "guard " << guard << ", form " << form;
    }
  }
}

TEST(LoopCases, TheGradientOfReadingOneElementAStepIsLinearAtAnyDepth) {
  const auto loss = [](const Array& x, int form) {
    const auto step = [&](const Array& i, const Array& c) {
      const auto read = [&](const Array& /*j*/, const Array& v) { return 0.9 * v + sin(x[i] * v); };
      if (form == 0)
        return cond(
            c > -9, read, [](const Array&, const Array& v) { return v; }, i, c);
      return form == 1 ? fori_loop(0, 2, read, c) : fori_loop(0, i & 1, read, c);
    };
    return fori_loop(0, 100, step, Array(1.0));
  };
  const Array x = noise(1, {1'000'000});
  for (int form = 0; form < 3; ++form)
    EXPECT_LT(elements_during([&] { return grad(loss)(x, form); }), 2 * x.size()) << form;
}

TEST(LoopCases, L4AnArmNotTakenDoesNotLoop) {
  const auto count_down = [](const Array& n) {
    return while_loop([](const Array& i) { return i != 0; }, [](const Array& i) { return i - 1; },
                      n) +
           10;
  };
  const auto f = [&](const Array& n) {
    return cond(
        n > 0, count_down, [](const Array& i) { return i; }, n);
  };
  EXPECT_THAT(values(vmap(f)(array({1, -1}))), ElementsAre(10, -1));
}

TEST(LoopCases, L5ALongRecurrenceIsOneLaunch) {
  const auto body = [](const Array& /*i*/, const Array& x) { return 0.5 * x + 1; };
  const Counters before = cpu().counters();
  Array last;
  EXPECT_EQ(rise_during([&] { last = fori_loop(0, 10'000'000, body, Array(0.0)); }) / KiB, 0);
  EXPECT_EQ(cpu().counters().launches - before.launches, 1);
  EXPECT_EQ(cpu().counters().host_syncs, before.host_syncs);
  EXPECT_EQ(last.item<double>(), 2);
}

/// Their times beside loops written by hand are in the benchmarks.
TEST(LoopCases, L6SmallStatesAreScalarPrograms) {
  const Unary matrices = [](const Array& a) {
    return sum(fori_loop(
        0, 500, [&](const Array&, const Array& m) { return matmul(m, a) + 0.1 * transpose(m) + 1; },
        a));
  };
  const Unary scalars = [](const Array& a) {
    const auto step = [&](const Array&, std::vector<Array> x) {
      for (std::size_t k = 0; k < x.size(); ++k)
        x[k] = a[{0, 0}] * x[k] + a[{1, 1}] * x[(k + 1) % x.size()] + 1;
      return x;
    };
    return fori_loop(0, 500, step, std::vector<Array>(60, a[{2, 2}]))[7];
  };
  const Array a = 0.2 * noise(1, {3, 3});
  for (const Unary& f : {matrices, scalars}) {
    const Array v = noise(2, {3, 3});
    EXPECT_NEAR(vdot(grad(f)(a), v).item<double>(),
                ((f(a + 1e-6 * v) - f(a - 1e-6 * v)) / 2e-6).item<double>(), 1e-7);
    const std::string text = jit(grad(f)).plan(a).text();
    EXPECT_THAT(text, HasSubstr("B    scalar "));
    EXPECT_THAT(text, Not(testing::ContainsRegex("B    (kernel|matmul)")));
  }
}

TEST(LoopCases, CostlyWorkBesideASmallStateIsVectorisedInBlocks) {
  const auto f = jit([](const Array& xs, bool reverse) {
    const auto step = [](const Array& v, const Array& x) { return Pair(0.5 * v + exp(x), log(v)); };
    return scan(step, Array(1.0), xs, {.reverse = reverse});
  });
  const Array xs = noise(1, {2500});
  EXPECT_THAT(f.plan(xs, false).text(),
              AllOf(HasSubstr("2500 steps, 1024 at a time"), HasSubstr("  kernel [1024]")));
  EXPECT_EQ(f.plan(xs, false).temporary_bytes(),
            f.plan(Spec{{250'000'000}}, false).temporary_bytes());
  for (const bool reverse : {false, true}) {
    std::vector<double> expected = values(xs);
    double v = 1;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      v = 0.5 * v +
          std::exp(std::exchange(expected[reverse ? expected.size() - 1 - i : i], std::log(v)));
    }
    EXPECT_THAT(values(f(xs, reverse).second), near(expected));
    EXPECT_NEAR(f(xs, reverse).first.item<double>(), v, 1e-12);
  }
}

TEST(LoopCases, ABatchOfLoopsWithChecksStaysIndependent) {
  const auto halved = [](const Array& x) {
    const auto step = [](const Array& v) {
      check(v < 1e6, "it is too large.");
      return v / 2;
    };
    const auto again = [&](const Array&, const Array& v) {
      return 100 * while_loop([](const Array& u) { return u > 1; }, step, v);
    };
    return fori_loop(0, 50, again, x);
  };
  const auto f = jit(vmap(halved));
  const Array x = 2 + abs(noise(1, {4096}));
  EXPECT_THAT(f.plan(x).text(), HasSubstr("loop over 4096 in"));
  EXPECT_EQ(f(x)[77].item<double>(), halved(x[77]).item<double>());
  EXPECT_THROW((void)f(update(x, 4000, 1e7)), CheckError);
}

TEST(LoopCases, ASmallProductWithAVectorIsPartOfItsLoop) {
  const auto f = jit([](const Array& a, const Array& x) {
    return fori_loop(
        0, 3, [&](const Array&, const Array& y) { return matmul(a, y); }, x);
  });
  const Array a = noise(1, {20, 20}), x = noise(2, {20});
  EXPECT_THAT(f.plan(a, x).text(), Not(HasSubstr("matmul [")));
  EXPECT_THAT(values(f(a, x)), near(values(matmul(a, matmul(a, matmul(a, x)))), 1e-12));
}

TEST(LoopCases, L7AHundredThousandUnrolledOperations) {
  const auto chain = [](Array x, int steps, bool reduces) {
    for (int i = 0; i < steps; ++i) x = 0.5 * x + (reduces ? mean(x) / 2 : Array(1));
    return sum(x);
  };
  const auto f = jit(value_and_grad(chain));
  EXPECT_EQ(f(ones({3}), 50'000, false).first.item<double>(), 6);
  EXPECT_EQ(f(ones({3}), 15'000, true).first.item<double>(), 3);
  EXPECT_LT(jit(chain).plan(Spec{{1'000'000}}, 50'000, false).peak_bytes(),
            2 * MiB * num_threads());
  EXPECT_LT(jit(chain).plan(Spec{{1'000'000}}, 15'000, true).peak_bytes(), 4 * 8'000'000);
}

TEST(LoopCases, ADeepGraphIsTiledInSegments) {
  const auto step = [](const Array& i, const Array& x) {
    return 0.5 * sin(roll(x, 1)) + mean(x) + 0.01 * i;
  };
  const auto unrolled = [&](Array x) {
    for (int i = 0; i < 120; ++i) x = step(i, x);
    return sum(x);
  };
  const auto looped = [&](const Array& x) { return sum(fori_loop(0, 120, step, x)); };
  const Array x = noise(1, {70'000});
  EXPECT_TRUE(allclose(ravel(jit(value_and_grad(unrolled))(x)),
                       ravel(jit(value_and_grad(looped))(x)), {1e-9, 0})
                  .item<bool>());
  EXPECT_LT(jit(unrolled).plan(x).peak_bytes(), 4 * x.nbytes());
}

TEST(LoopCases, L8ANewNumberBuildsNoNewKernel) {
  Array x = ones({17});
  release_caches();
  const auto before = cpu().counters().kernels;
  for (int i = 1; i <= 1000; ++i) x = x * ((i + 1.0) / i);
  EXPECT_EQ(cpu().counters().kernels - before, 1);
  EXPECT_NEAR(x[0].item<double>(), 1001, 1e-9);
}

}  // namespace
}  // namespace weir::test
