// A nest of small loops and branches is one function, which gives what the same loops give in C++.
#include "backends/cpu/native_code.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

/// The parameter says whether the function is interpreted.
class LoopNests : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    cpu_backend::forbid_native_code(GetParam());
    release_caches();
  }
  void TearDown() override { cpu_backend::forbid_native_code(false); }
};

using Pair = std::pair<Array, Array>;

Array collatz_steps(const Array& start) {
  const auto step = [](const Pair& state) {
    const auto halve = [](const Array& n) { return n >> 1; };
    const auto triple = [](const Array& n) { return 3 * n + 1; };
    return Pair(cond((state.first & 1) == 0, halve, triple, state.first), state.second + 1);
  };
  const auto goes_on = [](const Pair& state) { return state.first != 1; };
  return while_loop(goes_on, step, Pair(start, zeros_like(start))).second;
}

TEST_P(LoopNests, WithBranchesAreOneFunction) {
  const auto step = [](const Array& most, const Array& start) {
    const Array steps = collatz_steps(start);
    return Pair(maximum(most, steps), steps);
  };
  const auto f = jit([&](const Array& starts) { return scan(step, zeros({}, i64), starts); });
  const Array starts = arange(300) + 1;
  std::vector<std::int64_t> expected(300);
  for (int start = 1; start <= 300; ++start) {
    for (int n = start; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++expected[start - 1];
  }
  const std::size_t before = cpu_backend::native_code_count();
  const auto [most, steps] = f(starts);
  const bool is_encoded = !GetParam() && cpu_backend::has_encoder();
  EXPECT_EQ(cpu_backend::native_code_count() - before, is_encoded ? 1 : 0);
  EXPECT_EQ(steps.to_vector<std::int64_t>(), expected);
  EXPECT_EQ(most.item<std::int64_t>(), 127);
}

/// The outer loop reads and writes the table at fixed places, and the inner one at computed places.
TEST_P(LoopNests, SeeWhatOtherLevelsWroteToATable) {
  const auto outer = [](const Array& i, Array table) {
    table = update(table, 0, table[0] + table[1]);
    const auto inner = [](const Array& j, const Array& t) {
      return update(t, j, t[j] + t[j - 1] * 0.5);
    };
    table = fori_loop(Array(std::int64_t{0}), i, inner, table);
    return update(table, 39, table[0] - table[39]);
  };
  const Array first = noise(1, {40});
  std::vector<double> t = values(first);
  for (int i = 0; i < 30; ++i) {
    t[0] += t[1];
    for (int j = 0; j < i; ++j) t[j] += t[(j + 39) % 40] * 0.5;
    t[39] = t[0] - t[39];
  }
  EXPECT_EQ(values(jit([&](const Array& x) { return fori_loop(0, 30, outer, x); })(first)), t);
}

TEST_P(LoopNests, ReportTheFirstIndexThatIsOutOfRange) {
  const auto f = jit([](const Array& x) {
    const auto outer = [&](const Array& i, const Array& total) {
      return fori_loop(
          0, 7, [&](const Array& j, const Array& s) { return s + x[i * j]; }, total);
    };
    return fori_loop(0, 1'000'000'000'000, outer, Array(0.0));
  });
  EXPECT_THAT(message_of<IndexError>([&] { return f(ones({50})); }), HasSubstr("index 54 "));
}

TEST_P(LoopNests, StopAnInnerLoopThatNeedsTooManySteps) {
  const auto f = jit([](const Array& limit) {
    const auto outer = [&](const Array& i, const Array& total) {
      const auto goes_on = [&](const Array& n) { return n < i; };
      const auto step = [](const Array& n) { return n + 1; };
      return total + while_loop(goes_on, step, zeros({}, i64), {.max_steps = 10});
    };
    return fori_loop(Array(std::int64_t{0}), limit, outer, zeros({}, i64));
  });
  EXPECT_EQ(f(Array(std::int64_t{11})).item<std::int64_t>(), 55);
  EXPECT_THAT(message_of<Error>([&] { return f(Array(std::int64_t{12})); }), HasSubstr("10"));
}

TEST_P(LoopNests, RunTheItemsOfABatchSideBySide) {
  for (const int count : {4, 37, 1003}) {
    const Array starts = arange(count) + 1;
    const auto in_turn = [](const Array& last, const Array& start) {
      return Pair(last + 1, collatz_steps(start));
    };
    EXPECT_EQ(values(jit(vmap(collatz_steps))(starts)),
              values(scan(in_turn, Array(0.0), starts).second));
  }
}

/// Each item walks along its own row and through a shared table. One that has finished stands past
/// the end of both, where a further step would fail.
TEST_P(LoopNests, RaiseNoErrorInALaneThatHasFinished) {
  const Array table = noise(1, {9}), rows = noise(2, {21, 9}, f32);
  const auto walk = [&](const Array& row, const Array& start, const Array& end) {
    const auto goes_on = [&](const Pair& state) { return state.first < end; };
    const auto step = [&](const Pair& state) {
      check(state.first < 10, "too far");
      return Pair(state.first + 1, state.second + exp(table[state.first] * row[state.first]));
    };
    const Array total = while_loop(goes_on, step, Pair(start, Array(0.0))).second;
    return Pair(total, total > 3);
  };
  const auto f = jit(vmap(walk));
  const Array starts = arange(21) % 12;
  const auto [totals, are_large] = f(rows, starts, full({21}, 9, i64));
  for (int i = 0; i < 21; ++i) {
    const auto [total, is_large] = walk(rows[i], starts[i], Array(std::int64_t{9}));
    EXPECT_EQ(totals[i].item<double>(), total.item<double>());
    EXPECT_EQ(are_large[i].item<bool>(), is_large.item<bool>());
  }
  EXPECT_THAT(
      message_of<IndexError>([&] { return f(rows, starts, update(full({21}, 9, i64), 18, 10)); }),
      HasSubstr("index 9 "));
}

INSTANTIATE_TEST_SUITE_P(Interpreted, LoopNests, testing::Bool());

}  // namespace
}  // namespace weir::test
