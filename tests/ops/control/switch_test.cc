// switch_ and associative_scan.
#include <functional>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(Switch, RunsOneBranchAndClampsTheIndex) {
  std::vector<std::function<Array(const Array&, const Array&)>> branches;
  branches.reserve(3);
  for (int k = 0; k < 3; ++k) {
    branches.emplace_back([k](const Array& x, const Array& taken) {
      check(taken == k, "another branch ran");
      return x + 10 * k;
    });
  }
  const auto f = [&](const Array& index) {
    return switch_(index, branches, array({1.0}), clip(index, 0, 2));
  };
  for (const auto& [index, expected] : {std::pair(-5, 1), {0, 1}, {1, 11}, {2, 21}, {3, 21}}) {
    EXPECT_THAT(values(f(index)), ElementsAre(expected));
    EXPECT_THAT(values(jit(f)(full({}, index, i8))), ElementsAre(expected));
  }
  EXPECT_THAT(values(f(full({}, UINT64_MAX, u64))), ElementsAre(21));
  EXPECT_THAT(values(vmap(f)(array({2, 0, 1}))), ElementsAre(21, 1, 11));
}

TEST(Switch, NumbersTakeTheTypeOfTheOtherBranches) {
  const std::tuple branches{[] { return 1; }, [] { return full({}, 2, f32); }, [] { return 0.5; }};
  EXPECT_EQ(switch_(2, branches).dtype(), f32);
  EXPECT_EQ(switch_(2, branches).item<double>(), 0.5);
  EXPECT_EQ(switch_(7, std::tuple{[] { return 4; }}).item<int>(), 4);
}

TEST(Switch, UpdatesACarryInPlaceAndIsDifferentiable) {
  const auto run = [](Array x) {
    const auto step = [](const Array& i, Array state) {
      const std::tuple branches{[](const Array& s) { return s; },
                                [&](Array s) { return update_multiply(std::move(s), i, 3); },
                                [&](Array s) { return update_add(std::move(s), i, 1); }};
      return switch_(i % 3, branches, std::move(state));
    };
    return fori_loop(0, 6, step, std::move(x));
  };
  EXPECT_THAT(values(run(ones({6}))), ElementsAre(1, 3, 2, 1, 3, 2));
  EXPECT_THAT(values(grad([&](const Array& x) { return sum(run(x)); })(ones({6}))),
              ElementsAre(1, 3, 1, 1, 3, 1));
  EXPECT_LT(jit(run).plan(Spec{{1 << 20}, f64, true}).peak_bytes(), 4 * KiB);
}

TEST(Switch, Errors) {
  const std::tuple branches{[] { return ones({2}); }, [] { return zeros({2}); },
                            [] { return ones({3}); }};
  EXPECT_THAT(
      message_of<ShapeError>([&] { return switch_(0, branches); }),
      HasSubstr("switch_: result is f64[2] if the index is 0, and f64[3] if the index is 2"));
  EXPECT_THAT(message_of<TypeError>([&] { return switch_(0.5, branches); }),
              HasSubstr("not an integer scalar"));
  EXPECT_THROW((void)switch_(0, std::vector<std::function<Array()>>()), ValueError);
}

TEST(AssociativeScan, KeepsTheOrderOfTheElementsAtEachLength) {
  for (int length = 1; length < 12; ++length) {
    const Array matrices = noise(1, {length, 2, 2});
    const auto step = [](const Array& total, const Array& m) {
      return std::pair(matmul(total, m), matmul(total, m));
    };
    const auto times = [](const Array& a, const Array& b) { return matmul(a, b); };
    for (const bool reverse : {false, true}) {
      EXPECT_THAT(values(associative_scan(times, matrices, {.reverse = reverse})),
                  near(values(scan(step, eye(2), matrices, {.reverse = reverse}).second)));
    }
  }
}

TEST(AssociativeScan, TakesStructsAndDoesLinearWork) {
  struct Best {
    Array value, position;
  };
  const auto better = [](const Best& a, const Best& b) {
    return Best{maximum(a.value, b.value), where(b.value > a.value, b.position, a.position)};
  };
  const Best found = associative_scan(better, Best{array({1.0, 4.0, 2.0, 4.0, 5.0}), arange(5)});
  EXPECT_THAT(values(found.value), ElementsAre(1, 4, 4, 4, 5));
  EXPECT_THAT(values(found.position), ElementsAre(0, 1, 1, 1, 4));
  const Array x = noise(1, {1 << 18});
  EXPECT_LT(elements_during([&] { return cummax(x); }), 8 << 18);
}

TEST(AssociativeScan, Errors) {
  const auto total = [](const Array& a, const Array& b) { return sum(a + b); };
  EXPECT_THAT(message_of<ShapeError>([&] { return associative_scan(total, ones({4})); }),
              HasSubstr("gets runs of elements of f64[2] and returns f64[]"));
  const auto first = [](const auto& a, const auto& /*b*/) { return a; };
  EXPECT_THAT(message_of<ShapeError>(
                  [&] { return associative_scan(first, std::pair(ones({4}), ones({5}))); }),
              HasSubstr("f64[4] and f64[5], which differ along axis 0"));
}

}  // namespace
}  // namespace weir::test
