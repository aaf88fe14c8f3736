// The law that what a program costs depends on its mathematics, and not on how it is spelled.
#include "tests/support/dice.h"
#include "tests/support/helpers.h"
#include "tests/support/seeds.h"

namespace weir::test {
namespace {

constexpr std::int64_t rows = 1024, columns = 384;
constexpr int spellings = 4;

/// One random program on a field, in one of its spellings.
class Speller {
 public:
  Speller(int seed, int spelling) : roll_(seed), spelling_(spelling) {}

  Array run(Array x, const Array& weights) {
    for (int count = 1 + roll_(3); count > 0; --count) {
      const int axis = roll_(2);
      const int by = 1 + roll_(2);
      const Array y = roll_(2) == 0 ? tanh(x) : x * x;
      switch (roll_(5)) {
        case 0:
        case 1: x = y - 0.25 * (with_zeros(y, by, axis) + with_zeros(y, -by, axis)); break;
        case 2:
        case 3: x = y - 0.25 * (periodic(y, by, axis) + periodic(y, -by, axis)); break;
        default: x = product(y, weights) / columns;
      }
    }
    return total(square(x));
  }

 private:
  static Array part(const Array& x, int axis, std::int64_t start, std::int64_t stop) {
    return x[on_axis(axis, Slice{start, stop})];
  }

  static PadWidths widths(int axis, std::int64_t width) {
    std::vector<PadWidths::Pair> pairs(2);
    pairs[axis] = {width, width};
    return pairs;
  }

  /// x[i + by], or 0 past the ends.
  Array with_zeros(const Array& x, int by, int axis) const {
    const std::int64_t n = x.shape()[axis];
    const int width = std::abs(by);
    Shape shape = x.shape();
    if (spelling_ == 0) {
      const Array i = (axis == 0 ? arange(n)[{all, newaxis}] : arange(n)) + by;
      return where((i >= 0) & (i < n), roll(x, -by, axis), 0.0);
    }
    if (spelling_ == 1) return part(pad(x, widths(axis, width)), axis, width + by, width + by + n);
    if (spelling_ == 2) {
      shape[axis] = width;
      return by > 0 ? concatenate({part(x, axis, by, n), zeros(shape)}, axis)
                    : concatenate({zeros(shape), part(x, axis, 0, n + by)}, axis);
    }
    shape[axis] += 2 * width;
    return part(update(zeros(shape), on_axis(axis, Slice{width, -width}), x), axis, width + by,
                width + by + n);
  }

  /// x[(i + by) mod n].
  Array periodic(const Array& x, int by, int axis) const {
    const std::int64_t n = x.shape()[axis];
    const int width = std::abs(by);
    if (spelling_ == 0) return roll(x, -by, axis);
    if (spelling_ == 2)
      return concatenate({part(x, axis, (by + n) % n, n), part(x, axis, 0, (by + n) % n)}, axis);
    Shape shape = x.shape();
    shape[axis] += 2 * width;
    Array wide = pad(x, widths(axis, width), {.mode = PadMode::wrap});
    if (spelling_ == 3) {
      wide = update(zeros(shape), on_axis(axis, Slice{width, -width}), x);
      wide = update(wide, on_axis(axis, Slice{0, width}), part(x, axis, n - width, n));
      wide = update(wide, on_axis(axis, Slice{-width}), part(x, axis, 0, width));
    }
    return part(wide, axis, width + by, width + by + n);
  }

  Array product(const Array& a, const Array& b) const {
    if (spelling_ == 0) return matmul(a, b);
    if (spelling_ == 1) return einsum("ik,kj->ij", {a, b});
    if (spelling_ == 2) return sum(a[{all, all, newaxis}] * b, 1);
    return transpose(matmul(transpose(b), transpose(a)));
  }

  Array total(const Array& x) const {
    return spelling_ == 0   ? sum(x)
           : spelling_ == 1 ? sum(ravel(x))
           : spelling_ == 2 ? sum(transpose(x))
                            : sum(sum(x, 1));
  }

  Dice roll_;
  int spelling_;
};

class Respelling : public testing::TestWithParam<bool> {};

/// Each spelling must fit where the leanest does, given a field and a half more, and then take
/// about as long.
TEST_P(Respelling, ChangesNeitherTheValueNorThePeakNorTheEstimateMuch) {
  const Threads threads(2);
  const Array x = noise(1, {rows, columns});
  const Array weights = noise(2, {columns, columns});
  for (const int seed : seeds(30)) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const auto compiled = [&](int spelling, std::size_t limit) {
      const auto loss = [=](const Array& y) { return Speller(seed, spelling).run(y, weights); };
      return jit([loss](const Array& y) { return GetParam() ? grad(loss)(y) : loss(y); },
                 {.memory_limit = limit});
    };
    std::size_t least_peak = 1 * GiB;
    double least_seconds = inf;
    for (int spelling = 0; spelling < spellings; ++spelling) {
      const Plan plan = compiled(spelling, 1 * GiB).plan(x);
      least_peak = std::min(least_peak, plan.peak_bytes());
      least_seconds = std::min(least_seconds, plan.estimated_seconds());
    }
    std::vector<double> first;
    for (int spelling = 0; spelling < spellings; ++spelling) {
      const auto f = compiled(spelling, least_peak + x.nbytes() * 3 / 2);
      EXPECT_LE(f.plan(x).estimated_seconds(), 2.5 * least_seconds) << "spelling " << spelling;
      const std::vector<double> result = values(sum(f(x) * x, 0));
      if (spelling == 0) first = result;
      EXPECT_THAT(result, near(first, 1e-9 * (1 + std::abs(first[0])))) << "spelling " << spelling;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(WithGradient, Respelling, testing::Bool());

/// One column of the weights is not finite, and row 0 of x is 0, where sqrt has no derivative.
/// Neither is selected, so neither reaches the gradient.
TEST(SumOfProducts, HasAGradientThatIsAMatrixProductAndKeepsStructuralZeros) {
  for (const std::int64_t n : {8, 100}) {
    const Array i = arange(n);
    const Array x = where(i[{all, newaxis}] == 0, 0.0, abs(noise(1, {n, n})));
    const Array finite = noise(2, {n, n});
    const Array selected = (i[{all, newaxis}] > 0) & (i != 3);
    const auto f = jit(grad([&](const Array& y, const Array& weights) {
      return sum(where(selected, sum(sqrt(y)[{all, all, newaxis}] * weights, 1), 0.0));
    }));
    const Array slope = (sum(finite, 1) - finite[{all, 3}]) / (2 * sqrt(x));
    const Array wanted = where(x == 0, 0.0, slope);
    const Array weights = where(i == 3, inf, finite);
    EXPECT_THAT(values(f(x, weights)), near(values(wanted), 1e-10));
    EXPECT_TRUE(std::isinf(f(x, where(i == 4, inf, finite))[{1, 1}].item<double>()));
    if (n > 8) {
      EXPECT_THAT(testing::PrintToString(f.plan(x, weights)), testing::HasSubstr("matmul ["));
    }
  }
}

}  // namespace
}  // namespace weir::test
