// Loops against the same steps taken one by one. Their derivatives are in transform_test.cc.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using Pair = std::pair<Array, Array>;

TEST(Scan, CarriesAndStacks) {
  const auto body = [](const Array& total, const Array& x) { return Pair(total + x, total); };
  const auto [total, before] = scan(body, Array(0.5), array({1.0, 2.0, 3.0}));
  EXPECT_EQ(total.item<double>(), 6.5);
  EXPECT_THAT(values(before), ElementsAre(0.5, 1.5, 3.5));
  const Array after = scan(body, Array(0.0), array({1.0, 2.0, 3.0}), {.reverse = true}).second;
  EXPECT_THAT(values(after), ElementsAre(5, 3, 0));
  EXPECT_EQ(scan(body, Array(1.0), zeros({0})).second.shape(), Shape(0));
  EXPECT_EQ(fori_loop(
                2, 5, [](const Array& i, const Array& n) { return n * i; }, Array(1))
                .item<int>(),
            24);
}

TEST(Scan, WritesCarriesBackAsAParallelAssignment) {
  using Step = Pair (*)(const Pair&);
  const Step steps[] = {
      [](const Pair& c) { return Pair(c.second, c.first); },
      [](const Pair& c) { return Pair(c.first + c.second, c.first); },
      [](const Pair& c) { return Pair(c.first * 2, c.first * 2); },
      [](const Pair& c) { return Pair(transpose(c.first), c.second - flip(c.second, 0)); },
      [](const Pair& c) {
        return Pair(update(c.first, Slice{1}, c.first[Slice{0, -1}]), c.second);
      },
      [](const Pair& c) { return Pair(c.first - max(c.first, 0), c.second * 0 + 1); },
  };
  for (const std::int64_t size : {3, 600}) {
    const Array x = counting({size, size});
    for (const Step step : steps) {
      Pair expected(x, x);
      for (int length = 0; length < 4; ++length, expected = step(expected)) {
        const auto body = [&](const Pair& carry, None) { return std::pair(step(carry), none); };
        const auto run = [&](const Pair& init) {
          return ravel(scan(body, init, none, {.length = length}).first);
        };
        EXPECT_TRUE(all(jit(run)(Pair(x, x)) == ravel(expected)).item<bool>())
            << size << ' ' << length;
      }
    }
  }
}

TEST(Scan, ACarryMayAlsoBeTheXs) {
  const auto f = jit([](const Array& x) {
    return scan([](const Array& c, const Array& item) { return Pair(c + item, c); }, x, x).first;
  });
  EXPECT_THAT(values(f(array({1.0, 2.0, 3.0}))), ElementsAre(7, 8, 9));
}

TEST(Scan, RunsInTheStorageThatIsMovedIn) {
  Array x = zeros({200'000});
  const auto body = [](const Array& /*i*/, const Array& state) { return state + 1; };
  EXPECT_LT(rise_during([&] { x = fori_loop(0, 7, body, std::move(x)); }), 1 * KiB);
  EXPECT_EQ(min(x).item<double>(), 7);
}

TEST(Scan, NeitherThePeakNorThePlanDependsOnTheLength) {
  int traces = 0;
  const auto f = jit([&](const Array& x, std::int64_t length) {
    const auto body = [&](const Pair& carry, None) {
      ++traces;
      // Neither the second carry nor the ys are read.
      return std::pair(Pair(sin(carry.first), carry.second + carry.first), carry.first);
    };
    return scan(body, Pair(x, x), none, {.length = length}).first.first;
  });
  const Spec x{.shape = {1000}, .donated = true};
  for (const std::int64_t length : {10, 1'000'000'000}) {
    EXPECT_EQ(f.plan(x, length).peak_bytes(), 0);
    EXPECT_EQ(f.plan(x, length).kernel_count(), 1);
  }
  EXPECT_EQ(traces, 2);
}

TEST(Scan, AnUpdateOfACarryCostsTheUpdate) {
  const auto shift = [](const Array& i, const Array& x) {
    const Array window = i + arange(16);
    return update(x, window + 1, x[window] + x[i]);
  };
  Array x = ones({100'000});
  const auto copied = cpu().counters().bytes_copied;
  EXPECT_LT(rise_during([&] { x = fori_loop(0, 2, shift, std::move(x)); }), 4 * KiB);
  EXPECT_LT(cpu().counters().bytes_copied - copied, 4 * KiB);
  EXPECT_THAT(values(x[Slice{0, 4}]), ElementsAre(1, 2, 4, 4));
}

TEST(Scan, IsOneLaunch) {
  const auto body = [](const Array& /*i*/, const Array& x) { return 0.5 * x + 1; };
  const auto launches = cpu().counters().launches;
  EXPECT_EQ(fori_loop(0, 100'000, body, Array(0.0)).item<double>(), 2);
  EXPECT_EQ(cpu().counters().launches - launches, 1);
}

TEST(Scan, TheGradientOfNestedLoopsSavesTheSumOfTheirLengths) {
  const auto loss = [](const Array& a, const Array& x0) {
    const auto inner = [&](const Array& x, None) { return std::pair(x + tanh(a * x), none); };
    const auto outer = [&](const Array& x, None) { return scan(inner, x, none, {.length = 9}); };
    return sum(scan(outer, x0, none, {.length = 11}).first);
  };
  const std::string inner_line = at(__LINE__ - 3);
  const std::string outer_line = at(__LINE__ - 3);
  const Plan plan = jit(grad(loss)).plan(0.1, Spec{{2000, 1000}, f32});
  EXPECT_LT(plan.peak_bytes(), (11 + 9 + 4) * 8'000'000);  // The product would be 99 states.
  EXPECT_THAT(plan.text(), AllOf(HasSubstr("11: steps of the loop at " + outer_line +
                                           "; 2000: axis 0 of argument 2"),
                                 HasSubstr("9: steps of the loop at " + inner_line),
                                 HasSubstr("saved for the gradient of the scan")));
}

TEST(Scan, ErrorsNameTheLeafAndTheLine) {
  const auto grows = [](const Pair& c, None) {
    return std::pair(Pair(c.first, c.second[newaxis]), none);
  };
  const auto run = [&] { return scan(grows, Pair(1.0, ones({3})), none, {.length = 2}); };
  const std::string line = at(__LINE__ - 1);
  EXPECT_THAT(message_of<ShapeError>(run),
              HasSubstr(line + ": scan: carry.1 enters as f64[3] and leaves as f64[1,3]"));

  using Counted = std::pair<Array, int>;
  const auto counts = [](const Array& /*i*/, const Counted& c) {
    return Counted(c.first, c.second + 1);
  };
  EXPECT_THAT(message_of<ShapeError>([&] { return fori_loop(0, 2, counts, Counted(1.0, 0)); }),
              HasSubstr("static"));

  const Array table = ones({3});
  const auto reads = [&](const Array& i, const Array& total) { return total + table[i]; };
  const std::string index = at(__LINE__ - 1) + ": index: index 3 is out of range";
  EXPECT_THAT(message_of<IndexError>([&] { return fori_loop(0, 5, reads, Array(0.0)); }),
              HasSubstr(index));

  const auto adds = [](const Array& c, const Pair& x) { return Pair(c + x.first, c); };
  EXPECT_THROW((void)scan(adds, Array(0.0), Pair(ones({2}), ones({3}))), ShapeError);
}

}  // namespace
}  // namespace weir::test
