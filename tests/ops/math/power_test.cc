// Small powers that are multiples of a half, which are computed without a logarithm.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(HalfIntegerPowers, AgreeWithTheCLibrary) {
  std::vector<double> bases{0.0, -0.0, inf, -inf, NAN, -2.5, 1e-300, 1e300, 5e-324};
  for (const double x : values(exp(60 * noise(1, {500})))) bases.push_back(x);
  for (int halves = -6; halves <= 7; ++halves) {
    const double n = halves / 2.0;
    const std::vector<double> powers = values(pow(array(bases), n));
    for (std::size_t k = 0; k < bases.size(); ++k)
      EXPECT_THAT(powers[k], testing::NanSensitiveDoubleEq(std::pow(bases[k], n)))
          << bases[k] << '^' << n;
  }
}

TEST(HalfIntegerPowers, HaveTheDerivativesOfAPower) {
  const auto f = [](const Array& x) { return pow(x, -1.5); };
  EXPECT_DOUBLE_EQ(grad(f)(Array(4.0)).item<double>(), -1.5 / 32);
  EXPECT_DOUBLE_EQ(grad(grad(grad(f)))(Array(4.0)).item<double>(), -1.5 * 2.5 * 3.5 / 512);
  EXPECT_EQ(grad([](const Array& x) { return pow(x, 1.5); })(Array(0.0)).item<double>(), 0);
  EXPECT_EQ(pow(full({1}, 4.0, f32), 2.5).dtype(), f32);
}

}  // namespace
}  // namespace weir::test
