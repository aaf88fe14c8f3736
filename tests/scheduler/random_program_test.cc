// Random programs, at each budget down to the least that weir accepts.
#include "tests/support/random_program.h"

#include <limits>

#include "backends/cpu/executable.h"
#include "backends/cpu/native_code.h"
#include "tests/support/helpers.h"
#include "tests/support/seeds.h"

namespace weir::test {
namespace {

constexpr int shards = 8;

void expect_agreement(const Arrays& results, const std::vector<Tensor>& expected) {
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t r = 0; r < results.size(); ++r) {
    EXPECT_TRUE(agrees(results[r], expected[r], 0, 1e-9)) << "result " << r;
  }
}

class RandomPrograms : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    cpu_backend::poison_dead_memory(true);
    cpu_backend::forbid_native_code(GetParam() < 2);
  }
  void TearDown() override {
    cpu_backend::poison_dead_memory(false);
    cpu_backend::forbid_native_code(false);
  }

  template <class Check>
  void for_each_seed(Check check) {
    for (const int seed : seeds(240, GetParam(), shards)) {
      if (HasFailure()) return;
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      check(seed, random_program(seed));
    }
  }
};

/// Lowers the budget to under each plan's peak, by one byte and by this share of it, until the call
/// is refused. The budget that the refusal names must then work. Returns the plans.
std::string expect_every_budget_fits(const Function& program,
                                     const std::function<Arrays()>& make_arguments, bool donate,
                                     double share = 0) {
  const std::vector<Tensor> expected = evaluate(program, make_arguments());
  const auto f = jit(program);
  std::string plans;
  std::size_t last_peak = 0;
  for (std::size_t room = 1 * GiB;;) {
    Arrays arguments = make_arguments();
    const std::size_t held = cpu().memory().in_use;
    Arrays results;
    try {
      const Room budget(room);
      // NOLINTBEGIN(bugprone-use-after-move): planning consumes nothing
      const Plan plan = donate ? f.plan(std::move(arguments)) : f.plan(arguments);
      last_peak = plan.peak_bytes();
      plans += plan.text();
      EXPECT_LE(last_peak, room);
      EXPECT_EQ(last_peak,
                rise_during([&] { results = donate ? f(std::move(arguments)) : f(arguments); }));
      // NOLINTEND(bugprone-use-after-move)
    } catch (const OutOfMemory& refusal) {
      if (share > 0 && refusal.needed_bytes() < held + last_peak) {
        room = refusal.needed_bytes() - held;
        share = 0;
        continue;
      }
      EXPECT_EQ(refusal.needed_bytes(), held + last_peak) << refusal.what();
      return plans;
    }
    SCOPED_TRACE(testing::Message() << "room " << room);
    expect_agreement(results, expected);
    if (last_peak == 0) return plans;
    room = last_peak - 1 - static_cast<std::size_t>(share * static_cast<double>(last_peak));
  }
}

TEST_P(RandomPrograms, FitEveryBudgetThatIsAccepted) {
  const Threads threads(2);
  for_each_seed([](int seed, const Function& program) {
    (void)expect_every_budget_fits(
        program, [&] { return random_arguments(seed); }, seed % 3 == 0);
  });
}

TEST_P(RandomPrograms, WithShiftsAndRunningSumsFitEveryBudgetThatIsAccepted) {
  const Threads threads(2);
  std::string plans;
  for (const int seed : seeds(72, GetParam(), shards)) {
    if (HasFailure()) return;
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    plans += expect_every_budget_fits(
        shifted_program(seed), [&] { return shifted_arguments(seed); }, seed % 3 == 0, 0.3);
  }
  EXPECT_THAT(plans, HasSubstr("with carries and halos"));
}

TEST_P(RandomPrograms, HaveTheSameBitsOnAnyNumberOfThreads) {
  for_each_seed([](int seed, const Function& program) {
    const Arrays arguments = random_arguments(seed);
    const auto f = jit(program);
    std::size_t room = f.plan(arguments).peak_bytes();
    room -= room / 8;
    for (const bool tight : {false, true}) {
      std::vector<Tensor> first;
      for (const int count : {1, 2, 7}) {
        const Threads threads(count);
        try {
          const Room budget(tight ? room : 1 * GiB);
          const Arrays results = f(arguments);
          for (std::size_t r = 0; r < results.size(); ++r) {
            if (count == 1) first.push_back(tensor_of(results[r]));
            EXPECT_TRUE(agrees(results[r], first.at(r), 0)) << count << " threads";
          }
        } catch (const OutOfMemory&) {
          EXPECT_TRUE(first.empty()) << "refused only on " << count << " threads";
        }
      }
    }
  });
}

TEST_P(RandomPrograms, RunEagerly) {
  for_each_seed([](int seed, const Function& program) {
    const Arrays arguments = random_arguments(seed);
    expect_agreement(program(arguments), evaluate(program, arguments));
  });
}

/// Each result goes into an argument of its shape where there is one, through a borrowed view.
TEST_P(RandomPrograms, WriteIntoTheirOwnArguments) {
  for_each_seed([](int seed, const Function& program) {
    std::vector<std::vector<double>> memory;
    Arrays arguments;
    for (const Array& x : random_arguments(seed)) {
      memory.push_back(values(transpose(x)));
      const Array flipped = borrow(std::span(memory.back()), transpose(x).shape());
      arguments.push_back(seed % 4 < 2 ? transpose(flipped) : reshape(flipped, x.shape()));
    }
    const std::vector<Tensor> expected = evaluate(program, arguments);
    Arrays unused = arguments;
    Arrays targets;
    for (const Tensor& result : expected) {
      const auto same = std::find_if(unused.rbegin(), unused.rend(), [&](const Array& x) {
        return x.has_value() && x.shape() == result.shape;
      });
      targets.push_back(same != unused.rend() ? std::move(*same) : zeros(result.shape));
    }
    const auto prefer_speed = jit(program);
    const std::size_t limit = seed % 8 < 4 ? 1 * GiB : 16 * KiB;
    try {
      jit(program, {.memory_limit = limit}).into(targets, arguments);
    } catch (const OutOfMemory& refusal) {
      const Room least(refusal.needed_bytes() - cpu().memory().in_use);
      prefer_speed.into(targets, arguments);
    }
    expect_agreement(targets, expected);
  });
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomPrograms, testing::Range(0, shards));

}  // namespace
}  // namespace weir::test
