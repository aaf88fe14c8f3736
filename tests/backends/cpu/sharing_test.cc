// Threads share large kernels, loops of tiles and factorisations, and change no result.
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

template <class F>
void expect_same_bits_on_any_threads(const F& f) {
  std::vector<double> first;
  for (const int count : {1, 2, 5, 40}) {
    const Threads threads(count);
    const std::vector<double> result = values(f());
    if (count == 1) first = result;
    EXPECT_EQ(result, first) << count << " threads";
  }
}

TEST(Sharing, AKernelGivesTheSameBits) {
  const Array x = noise(1, {601, 703}, f32);
  const auto f = jit([](const Array& y) { return tanh(roll(y, 1, 0) * y) + roll(y, -2, 1); });
  EXPECT_THAT(f.plan(x).text(), Not(HasSubstr("loop over")));
  expect_same_bits_on_any_threads([&] { return f(x); });
}

TEST(Sharing, FactorisationsGiveTheSameBitsAndSolveTheirSystems) {
  const Array b = noise(1, {333, 333});
  const Array a = matmul(b, transpose(b)) + eye(333);
  expect_same_bits_on_any_threads([&] { return cholesky(a); });
  expect_same_bits_on_any_threads([&] { return solve(b, a); });
  const Array factor = cholesky(a);
  EXPECT_EQ(max(abs(triu(factor, 1))).item<double>(), 0);
  EXPECT_LT(max(abs(matmul(factor, transpose(factor)) - a)).item<double>(), 1e-12);
  EXPECT_LT(max(abs(matmul(b, solve(b, a)) - a)).item<double>(), 1e-9);
}

TEST(Sharing, TheFirstIndexThatIsOutOfRangeIsReported) {
  const Array table = noise(1, {1000});
  const Array i = update(update(zeros({2000, 500}, i64), {700, 3}, 1001), {1000, 0}, 1002);
  const auto in_a_kernel = jit([&](const Array& at) { return exp(table[at]); });
  const auto in_tiles = jit([&](const Array& at) { return softmax(table[at], 1); });
  for (const int count : {1, 2, 5}) {
    const Threads threads(count);
    EXPECT_THAT(message_of<IndexError>([&] { return in_a_kernel(i); }), HasSubstr("1001"));
    EXPECT_THAT(message_of<IndexError>([&] { return in_tiles(i); }), HasSubstr("1001"));
  }
}

TEST(Products, WithAFewRowsAndALargeRightOperandAreRight) {
  const Array a = noise(1, {7, 611});
  const Array b = noise(2, {611, 2101});
  for (const int row : {0, 6})
    EXPECT_THAT(values(matmul(a, b)[row]), near(values(sum(a[row][{all, newaxis}] * b, 0))));
}

}  // namespace
}  // namespace weir::test
