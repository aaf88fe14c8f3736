// A refusal says which array is too large, which line made it, which line needs all of it, and what
// would fit. What it says would fit does.
#include <regex>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

constexpr int made_at = __LINE__ + 2;
Array sum_of_ranks(const Array& x) {
  const Array weights = named(exp(x), "weights");
  const Array order = argsort(weights);
  return sum(order);
}

std::size_t bytes_after(const std::string& text, const std::string& words) {
  std::smatch match;
  EXPECT_TRUE(std::regex_search(text, match, std::regex(words + " ([0-9]+) bytes"))) << text;
  return match.empty() ? 0 : std::stoull(match.str(1));
}

TEST(Refusals, NameTheArrayTheLineThatMadeItAndTheLineThatNeedsIt) {
  const auto f = jit(sum_of_ranks, {.memory_limit = 1 * MiB});
  EXPECT_THAT(
      message_of<OutOfMemory>([&] { return f.plan(Spec{{1 << 20}}); }),
      AllOf(
          HasSubstr("This call needs at least 24 MiB, but its memory_limit is 1 MiB."),
          HasSubstr("\"weights\", of type f64[1048576], takes 8 MiB. It is made by the exp at " +
                    at(made_at) + ". It is stored in full, because the argsort at " +
                    at(made_at + 1) + " needs all of axis 0 (size 1048576) at once."),
          HasSubstr("It is made by the argsort at " + at(made_at + 1) +
                    ". That operation cannot produce it in parts, so it is stored in full until "
                    "the sum at " +
                    at(made_at + 2) + " has read it."),
          HasSubstr("8 MiB  f64[1048576]  \"weights\", read by the argsort at " + at(made_at + 1)),
          HasSubstr("1048576: axis 0 of argument 1"), HasSubstr("Tried:")));
}

TEST(Refusals, NameTheLeastLimitThatWorks) {
  const Spec x{{1 << 20}};
  const auto plan_with = [&](std::size_t limit) {
    return jit(sum_of_ranks, {.memory_limit = limit}).plan(x);
  };
  const std::string text = message_of<OutOfMemory>([&] { return plan_with(1 * MiB); });
  const std::size_t limit = bytes_after(text, "It would run with a memory_limit of");
  EXPECT_EQ(plan_with(limit).peak_bytes(), limit);
  EXPECT_THROW((void)plan_with(limit - 1), OutOfMemory);
}

TEST(Refusals, SayHowMuchOfTheOtherArraysToFree) {
  const Array x = ones({1 << 16});
  Array other = ones({1 << 18});
  const Room room(512 * KiB);
  const auto f = jit(sum_of_ranks);
  const std::string text = message_of<OutOfMemory>([&] { return f(x); });
  const std::size_t excess = bytes_after(text, "free at least");
  EXPECT_EQ(bytes_after(text, "It would run with a budget of"), cpu().memory().budget + excess);
  other = Array();
  other = ones({2 * MiB - excess}, u8);
  EXPECT_NO_THROW((void)f(x));
}

TEST(Refusals, SayThatAResultCannotBeTiled) {
  const auto f = jit([](const Array& x) { return x[{all, newaxis}] - x; }, {.memory_limit = MiB});
  EXPECT_THAT(message_of<OutOfMemory>([&] { return f.plan(Spec{{1000}}); }),
              AllOf(HasSubstr("An array of type f64[1000,1000] takes 7.63 MiB."),
                    HasSubstr("It is result 1 of the call"), HasSubstr("return a smaller result")));
}

TEST(Refusals, NameWhatTiesALoopsStateTogether) {
  const auto step = [](const Array&, const Array& x) { return sin(x) + mean(x); };
  const int line = __LINE__ - 1;
  const auto f = jit(grad([&](const Array& x) { return sum(fori_loop(0, 2000, step, x)); }),
                     {.memory_limit = 4 * MiB});
  EXPECT_THAT(message_of<OutOfMemory>([&] {
                return f.plan(Spec{{500, 500}});
              }),
              AllOf(HasSubstr("snapshots of the loop's state"),
                    HasSubstr("because the mean at " + at(line) + " combines all of an axis"),
                    Not(HasSubstr("set max_recomputation"))));
}

TEST(Refusals, NameAMaxRecomputationThatWorks) {
  const auto step = [](const Array&, const Array& x) { return sin(x) + mean(x); };
  const auto slope = grad([&](const Array& x) { return sum(fori_loop(0, 2000, step, x)); });
  const auto plan_with = [&](double most) {
    return jit(slope, {.memory_limit = 16 * MiB, .max_recomputation = most}).plan(Spec{{500, 500}});
  };
  const std::string text = message_of<OutOfMemory>([&] { return plan_with(2); });
  std::smatch match;
  ASSERT_TRUE(std::regex_search(text, match, std::regex("set max_recomputation to ([0-9]+)")));
  EXPECT_LE(plan_with(std::stod(match.str(1))).peak_bytes(), 16 * MiB);
}

TEST(Refusals, NameTheLineWhoseResultALibraryCallWorksOn) {
  const int line = __LINE__ + 2;
  const auto factor = [](const Array& x) {
    const Array covariance = exp(-square(x[{all, newaxis}] - x));
    return sum(cholesky(covariance));
  };
  const auto f = jit(factor, {.memory_limit = 1 * MiB});
  EXPECT_THAT(message_of<OutOfMemory>([&] { return f.plan(Spec{{1000}}); }),
              HasSubstr("It is an intermediate value of the cholesky at " + at(line + 1) +
                        ", made from the result of the exp at " + at(line)));
}

TEST(Refusals, OfAnEagerOperationSuggestJit) {
  const Array x = ones({1000});
  const Room room(1 * MiB);
  EXPECT_THAT(message_of<OutOfMemory>([&] {
                return x[{all, newaxis}] - x;
              }),
              AllOf(HasSubstr("Outside weir::jit, each operation stores its whole result."),
                    HasSubstr("The operations after this one may need more."),
                    HasSubstr("under one weir::jit"), Not(HasSubstr("moved in"))));
}

TEST(Refusals, BlameEachLoopOnlyForItsOwnState) {
  const auto coupled = [](const Array&, const Array& x) { return sin(x) + mean(x); };
  const auto shifted = [](const Array&, const Array& x) { return sin(x) + cumsum(x); };
  const int line = __LINE__ - 1;
  const auto both = [&](const Array& x, const Array& y) {
    const Array first = sum(fori_loop(0, 10, coupled, x));
    return first + sum(fori_loop(0, 10, shifted, y * first));
  };
  const auto f = jit(both, {.memory_limit = 1 * MiB});
  const std::string text =
      message_of<OutOfMemory>([&] { return f.plan(Spec{{50'000}}, Spec{{1 << 20}}); });
  const std::string sentences = text.substr(0, text.find("It would run"));
  EXPECT_THAT(sentences, AllOf(HasSubstr("the cumsum at " + at(line)), Not(HasSubstr("the mean"))));
}

}  // namespace
}  // namespace weir::test
