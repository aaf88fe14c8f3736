// sort and argsort of long rows, against std::stable_sort.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

template <class T>
void expect_sorted_stably(const Array& x) {
  const std::vector<T> given = x.to_vector<T>();
  std::vector<std::int64_t> order(given.size());
  std::iota(order.begin(), order.end(), 0);
  const auto is_nan = [&](std::int64_t i) { return std::isnan(static_cast<double>(given[i])); };
  std::ranges::stable_sort(order, [&](std::int64_t i, std::int64_t j) {
    return given[i] < given[j] || (is_nan(j) && !is_nan(i));
  });
  ASSERT_EQ(argsort(x).to_vector<std::int64_t>(), order) << x.dtype();
  const std::vector<T> sorted = sort(x).to_vector<T>();
  for (std::size_t i = 0; i < order.size(); ++i)
    ASSERT_EQ(std::bit_cast<std::uint64_t>(sorted[i]),
              std::bit_cast<std::uint64_t>(given[order[i]]))
        << x.dtype() << " at " << i;
}

TEST(Sorts, AreStableInEveryTypeAndLength) {
  const Array specials = array({0.0, -0.0, inf, -inf, std::nan(""), -std::nan(""), 5e-324, -1e308});
  const Threads threads(4);
  for (const std::int64_t n : {9, 13, 200, 5000, 140'000}) {
    const Array u = noise(n, {n});
    const Array mixed =
        where(u > 0, noise(1, {n}), specials[random::randint(random::key(2), {n}, 0, 8)]);
    for (const DType dtype : {f16, bf16, f32, f64})
      expect_sorted_stably<double>(astype(mixed, dtype));
    // These differ only in bits that a first round of argsort leaves out.
    expect_sorted_stably<double>(where(u > 0.9, mixed, 1 + round(u * 50) * 0x1p-52));
    // Most elements tie for the largest value, which makes that the pivot.
    for (const double top : {1e-300, 0.0, 1e300, inf})
      expect_sorted_stably<double>(where(u > -0.98, top, std::min(top, 1e300) * u - 1e-300));
    const Array wide = astype(u * 0x1p63, i64);
    for (const DType dtype : {boolean, i8, u8, i32, u32, i64})
      expect_sorted_stably<std::int64_t>(astype(wide + arange(n) % 7, dtype));
    expect_sorted_stably<std::uint64_t>(astype(wide, u64));
    expect_sorted_stably<double>(flip(arange(2 * n, f64))[Slice{0, none, 2}]);
    EXPECT_TRUE(
        array_equal(sort(stack({u, -u}, 1), 0)[{all, 1}], -sort(u, 0, {.descending = true})));
  }
}

}  // namespace
}  // namespace weir::test
