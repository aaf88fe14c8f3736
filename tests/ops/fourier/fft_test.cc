// Fourier transforms of every kind of length and layout, against the direct sum.
#include <complex>
#include <numbers>

#include "tests/support/helpers.h"
#include "tests/support/instruction_sets.h"

namespace weir::test {
namespace {

/// The transform along the last axis, at a few frequencies and with exactly reduced angles.
Array direct_transform(const Array& x, const Array& frequencies) {
  const std::int64_t n = x.shape()[-1];
  const Array angles =
      outer(arange(n), frequencies) % n * (-2 * std::numbers::pi / static_cast<double>(n));
  return sum(expand_dims(astype(x, c128), -1) * make_complex(cos(angles), sin(angles)), -2);
}

double distance(const Array& a, const Array& b) { return max(abs(a - b)).item<double>(); }

class Fourier : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { use(GetParam()); }
  void TearDown() override { use(0); }

  static void use(std::int64_t targets) {
    hwy::SetSupportedTargetsForTest(targets);
    release_caches();
  }
};

/// The errors of the complex and the real transform of some lines, and of their inverses. The lines
/// run along `axis` of the array that is transformed.
Array errors(const Array& z, int axis) {
  const std::int64_t n = z.shape()[axis];
  const auto lines = [&](const Array& x) { return moveaxis(x, axis, -1); };
  const auto error = [](const Array& a, const Array& b) { return max(abs(a - b)); };
  const Array k = (arange(24) * 7919 + 1) % n;
  const Array half_k = concatenate({k % (n / 2 + 1), array({0L, n / 2})});
  const Array x = real(z), spectrum = fft(z, {.axis = axis}), half = rfft(x, {.axis = axis});
  const double root = std::sqrt(static_cast<double>(n));
  return stack({error(take(lines(spectrum), k, -1), direct_transform(lines(z), k)) / root,
                error(take(lines(half), half_k, -1), direct_transform(lines(x), half_k)) / root,
                error(ifft(spectrum, {.axis = axis}), z), error(irfft(half, n, axis), x)});
}

TEST_P(Fourier, AgreesWithTheDirectSum) {
  // These reach each radix, short and long lines, partial panels and Bluestein's method.
  const std::vector<std::pair<Shape, int>> cases = {
      {{1}, 0},       {{2}, 0},           {{3, 4}, 1},   {{5, 16}, 1},   {{19, 30}, 1},
      {{17, 61}, 1},  {{33, 154}, 1},     {{64}, 0},     {{2, 1000}, 1}, {{4096}, 0},
      {{3, 2310}, 1}, {{1009}, 0},        {{3, 134}, 1}, {{512, 21}, 0}, {{2, 90, 35}, 1},
      {{640, 2}, 0},  {{3 * 61 * 61}, 0}, {{1 << 17}, 0}};
  for (const auto& [shape, axis] : cases) {
    for (const DType dtype : {f64, f32}) {
      const Array z = make_complex(noise(0, shape, dtype), noise(1, shape, dtype));
      EXPECT_THAT(values(jit(errors)(z, axis)), testing::Each(testing::Lt(12 * finfo(dtype).eps)))
          << shape << dtype;
    }
  }
}

TEST_P(Fourier, ReadsAndWritesAnyLayout) {
  for (const std::int64_t n : {24, 640}) {
    const Array z = make_complex(noise(0, {20, 2 * n}), noise(1, {20, 2 * n}));
    for (const Array& view : {z[{all, Slice{0, n}}], z[{all, Slice{none, none, -2}}],
                              broadcast_to(z[{0, Slice{n}}], {20, n})}) {
      const Array expected = jit([](const Array& x) { return 2 * fft(x / 2); })(view);
      EXPECT_LT(distance(fft(view), expected), 1e-12);
      EXPECT_LT(distance(irfft(view), irfft(copy(view))), 1e-15);
      std::vector<std::complex<double>> memory(20 * n);
      Array target = transpose(borrow(std::span(memory), {n, 20}));
      jit([](const Array& x) { return fft(x); }).into(target, view);
      EXPECT_LT(distance(target, expected), 1e-12);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Fourier, testing::ValuesIn(instruction_sets()),
                         name_of_instruction_set);

TEST(Transforms, KeepANanToItsOwnLine) {
  const Array x = update(noise(0, {16, 32}), {3, 5}, std::nan(""));
  EXPECT_EQ(values(nonzero(any(isnan(rfft(x)), 1))[0]), std::vector{3.0});
  const auto of_first_rows = [](const Array& y) { return sum(abs(rfft(sqrt(y))[Slice{0, 2}])); };
  EXPECT_TRUE(all(isfinite(grad(of_first_rows)(where(arange(16)[{all, newaxis}] < 2, abs(x), 0)))));
}

TEST(Transforms, OfABatchAreTiled) {
  const auto power = [](const Array& rates, const Array& t) {
    return sum(square(abs(rfft(sin(outer(rates, t))))), 0);
  };
  const auto total = [&](const Array& rates, const Array& t) { return sum(sqrt(power(rates, t))); };
  const Spec many{{100'000}}, times{{4096}};
  EXPECT_LT(jit(power).plan(many, times).peak_bytes(), 16 * MiB);
  EXPECT_NO_THROW((void)jit(grad(total), {.memory_limit = 16 * MiB}).plan(many, times));

  const Array rates = noise(0, {300}), t = arange(4096.0);
  const auto on_threads = [&](int count) {
    const Threads threads(count);
    return jit(power)(rates, t);
  };
  EXPECT_EQ(values(on_threads(1)), values(on_threads(3)));
  EXPECT_TRUE(allclose(on_threads(2), power(rates, t), {.rtol = 1e-12}));
}

TEST(Transforms, RefuseLengthsThatTheyCannotHave) {
  EXPECT_THAT(message_of<ValueError>([] { return fft(ones({4}), 0); }),
              HasSubstr("length of 1 or more"));
  EXPECT_THROW((void)irfft(ones({1})), ValueError);
  EXPECT_THROW((void)fftn(ones({4, 4}), {.s = {2, 2}, .axes = 0}), ShapeError);
  EXPECT_THROW((void)dct(ones({4}), {.type = 5}), ValueError);
  EXPECT_THAT(
      (std::vector{next_fast_len(0), next_fast_len(1), next_fast_len(1001), next_fast_len(93'059)}),
      ElementsAre(0, 1, 1024, 93'312));
}

}  // namespace
}  // namespace weir::test
