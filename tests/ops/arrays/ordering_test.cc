// top_k, sets, and the updates that combine their values.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(TopK, IsTheStartOfAStableSortInDescendingOrder) {
  const Array with_ties =
      update(round(40 * noise(1, {3, 5003})), {1, array({17, 5002})}, std::nan(""));
  for (const std::int64_t k : {0, 1, 7, 100, 5003}) {
    EXPECT_EQ(values(top_k(with_ties, k).indices),
              values(argsort(with_ties, 1, {.descending = true})[{all, Slice{0, k}}]))
        << k;
  }
  EXPECT_THROW((void)top_k(with_ties, 4, 0), ValueError);
}

TEST(TopK, SortsOnlyAFewBlocks) {
  const auto best = [](const Array& x) { return top_k(x, 10); };
  const Threads threads(2);
  EXPECT_LT(jit(best).plan(Spec{{10'000'019}}).peak_bytes(), 2 * MiB);
}

TEST(Sets, EachNanIsDistinctAndTheTypesArePromoted) {
  const Array a = array({2.0, std::nan(""), 1.0, 2.0});
  const auto marked = [](const Array& x) { return values(nan_to_num(x, {.nan = 9})); };
  EXPECT_THAT(marked(union1d(a, a)), ElementsAre(1, 2, 9, 9));
  EXPECT_THAT(marked(intersect1d(a, a)), ElementsAre(1, 2));
  EXPECT_THAT(marked(setdiff1d(a, array({2, 5}))), ElementsAre(1, 9));
  EXPECT_THAT(marked(setxor1d(array({2, 5}), a)), ElementsAre(1, 5, 9));
}

TEST(CombiningUpdates, AProductHasItsDerivativesWhereAFactorIsZero) {
  const auto total = [](const Array& factors) {
    return sum(update_multiply(array({2.0, 3.0, 5.0}), array({1, 0, 1, 1}), factors));
  };
  EXPECT_THAT(values(grad(total)(array({0.0, 7.0, 4.0, -1.0}))), ElementsAre(-12, 2, 0, 0));
}

TEST(CombiningUpdates, TakeSeveralArraysOfIndices) {
  const Array rows = array({1, 0, 1, -1});
  const Array columns = array({0, 1, 1, 0});
  const Array x = full({2, 1, 2}, 4, i32);
  const Array given = array({2, 3, 5, 7}, i32)[{all, newaxis}];
  EXPECT_THAT(values(update_multiply(x, {rows, all, columns}, given)), ElementsAre(4, 12, 56, 20));
  EXPECT_THAT(values(update_min(x, {rows, all, columns}, given)), ElementsAre(4, 3, 2, 4));
  EXPECT_THAT(values(update_max(x, {rows, all, columns}, given)), ElementsAre(4, 4, 7, 5));
  EXPECT_THAT(values(update_multiply(x, {1, ellipsis}, 2)), ElementsAre(4, 4, 8, 8));
}

TEST(CombiningUpdates, WorkInPlace) {
  for (const auto combine : {update_multiply, update_min, update_max}) {
    const auto f = [&](Array x, const Array& indices) {
      return combine(std::move(x), indices, 2, {});
    };
    EXPECT_LT(jit(f).plan(Spec{{1 << 20}, f32, true}, Spec{{10}, i64}).peak_bytes(), 16 * KiB);
  }
}

TEST(PadModes, TakeAValueForEachSide) {
  const Array x = array({4.0}, f32);
  EXPECT_THAT(values(pad(x, {1, 2}, {.constant_value = {-1, 0.5}})), ElementsAre(-1, 4, 0.5, 0.5));
  EXPECT_THAT(values(pad(x, 2, {PadMode::linear_ramp})), ElementsAre(0, 2, 4, 2, 0));
  EXPECT_THAT(values(imag(pad(make_complex(x, x), 2, {PadMode::linear_ramp}))),
              ElementsAre(0, 2, 4, 2, 0));
  EXPECT_THROW((void)pad(x, 1, {.end_value = 1}), ValueError);
  EXPECT_THROW((void)pad(x, 1, {.stat_length = 1}), ValueError);
  EXPECT_THROW((void)pad(x, 1, {.mode = PadMode::mean, .stat_length = 0}), ValueError);
  EXPECT_THROW((void)pad(x, 1, {.constant_value = {{1, 2}, {3, 4}}}), ShapeError);
}

}  // namespace
}  // namespace weir::test
