#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

const Profile::Line* line_at(const Profile& profile, const std::string& site) {
  const auto found = std::ranges::find(profile.lines, site, &Profile::Line::site);
  return found != profile.lines.end() ? &*found : nullptr;
}

TEST(Profiler, SharesAFusedKernelAmongItsLinesByTheirCost) {
  const int first = __LINE__ + 2;
  const auto f = jit([](const Array& x) {
    const Array dear = lgamma(x);
    return dear + x;
  });
  const Array x = 2 + noise(1, {1000});
  const Profiler profiler;
  (void)f(x);
  (void)f(x);
  const Profile profile = profiler.profile();
  EXPECT_EQ(profile.calls, 2);
  ASSERT_EQ(profile.lines.size(), 2);
  EXPECT_EQ(profile.lines[0].site, at(first));
  EXPECT_THAT(profile.lines[0].operations, ElementsAre("lgamma"));
  EXPECT_EQ(profile.lines[1].site, at(first + 1));
  EXPECT_EQ(profile.events.size(), 2);
  EXPECT_THAT(profile.text(), AllOf(HasSubstr("2 calls"), HasSubstr(at(first))));
}

TEST(Profiler, SeesIntoLoopsAndGradients) {
  const int line = __LINE__ + 1;
  const auto step = [](const Array&, const Array& x) { return sin(x) * x; };
  for (const std::int64_t size : {2, 300'000}) {
    const Array x = noise(1, {size});
    const Profiler profiler;
    (void)grad([&](const Array& a) { return sum(fori_loop(0, 5, step, a)); })(x);
    const Profile profile = profiler.profile();
    const Profile::Line* found = line_at(profile, at(line));
    ASSERT_NE(found, nullptr) << profile;
    EXPECT_GT(found->gradient_seconds, 0);
    EXPECT_LT(found->gradient_seconds, found->seconds);
  }
}

TEST(Profiler, WritesABoundedChromeTrace) {
  const Array x = noise(1, {20});
  const Profiler profiler;
  // The sort keeps the loop from becoming one function, which would be one event.
  (void)fori_loop(
      0, 150'000, [](const Array&, const Array& y) { return cos(sort(y)); }, x);
  const auto trace = nlohmann::json::parse(profiler.profile().chrome_trace());
  ASSERT_EQ(trace["traceEvents"].size(), 100'000);
  std::set<std::string> names;
  for (const auto& event : trace["traceEvents"]) {
    ASSERT_EQ(event["ph"], "X");
    ASSERT_GE(event["dur"], 0);
    names.insert(event["name"].get<std::string>());
  }
  EXPECT_THAT(names, testing::Contains(testing::EndsWith(" cos")));
}

TEST(Profiler, CountsOnlyWhileItLivesAndNests) {
  const Array x = noise(1, {100});
  const Profiler outer;
  {
    const Profiler inner;
    (void)exp(x);
    EXPECT_EQ(inner.profile().calls, 1);
  }
  (void)exp(x);
  EXPECT_EQ(outer.profile().calls, 2);
}

TEST(ForbidTransfers, NamesTheLineOfEachTransfer) {
  const Array x = noise(1, {100});
  const Array total = sum(x);
  const int guard_line = __LINE__ + 1;
  const ForbidTransfers guard;
  const auto refused = [&](int line, const auto& action) {
    EXPECT_THAT(message_of<TransferError>(action),
                AllOf(testing::StartsWith(at(line)), HasSubstr(at(guard_line))));
  };
  refused(__LINE__, [&] { return array({1.0, 2.0}); });
  refused(__LINE__, [&] { return x.to_vector<double>(); });
  refused(__LINE__, [&] { return total.item<double>(); });
  refused(__LINE__, [&] { return (total + 1).item<double>(); });
  refused(__LINE__, [&] { return x[3].item<double>(); });
  refused(__LINE__, [&] { return copy(x, cpu(1)); });
  EXPECT_THROW((void)array2string(x), TransferError);
  EXPECT_THROW((void)static_cast<bool>(total > 0), TransferError);
}

TEST(ForbidTransfers, AllowsWorkOnTheDeviceAndNumbersOnTheHost) {
  const Array x = noise(1, {100});
  Array y;
  {
    const ForbidTransfers guard;
    y = grad([](const Array& a) { return sum(a * a); })(x) + random::uniform(random::key(1), {100});
    EXPECT_EQ((Array(2.0) * 3).item<double>(), 6);
    EXPECT_NE(random::split(random::key(1))[0].item<std::uint64_t>(), 1);
  }
  EXPECT_THAT(values(y), near(values(2 * x + (x + 1) / 2)));
}

}  // namespace
}  // namespace weir::test
