// The exact elementwise operations at their edges, and the types and errors of the others.
#include <cmath>
#include <limits>
#include <numbers>
#include <sstream>

#include "tests/support/helpers.h"
#include "tests/support/math_reference.h"

namespace weir::test {
namespace {

using cpu_backend::math_reference::NarrowFormat;
using testing::IsNan;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Checks a function of two arrays, eager and compiled.
template <class T, class F>
void expect_gives(const F& f, const std::vector<T>& a, const std::vector<T>& b,
                  const std::vector<T>& wanted) {
  for (const Array& got : {f(array(a), array(b)), jit(f)(array(a), array(b))}) {
    EXPECT_EQ(got.dtype(), dtype_of<T>);
    EXPECT_EQ(got.to_vector<T>(), wanted);
  }
}

#define OF_TWO(...) [](const Array& x, const Array& y) { return __VA_ARGS__; }

template <class T>
class Integers : public testing::Test {};
using IntegerTypes = testing::Types<std::int8_t, std::uint8_t, std::int32_t, std::uint32_t,
                                    std::int64_t, std::uint64_t>;
TYPED_TEST_SUITE(Integers, IntegerTypes, );

TYPED_TEST(Integers, DivideByZeroToZero) {
  using T = TypeParam;
  constexpr T most = std::numeric_limits<T>::max();
  const std::vector<T> a = {0, 7, most, std::numeric_limits<T>::min(), most};
  const std::vector<T> b = {0, 0, 0, 0, 2};
  expect_gives<T>(OF_TWO(floor_divide(x, y)), a, b, {0, 0, 0, 0, most / 2});
  expect_gives<T>(OF_TWO(x % y), a, b, {0, 0, 0, 0, 1});
  expect_gives<T>(OF_TWO(fmod(x, y)), a, b, {0, 0, 0, 0, 1});
}

TYPED_TEST(Integers, DivideWithEachPairOfSignsAndWrapOverMinusOne) {
  using T = TypeParam;
  expect_gives<T>(OF_TWO(floor_divide(x, y) * y + x % y), {7, 100, 3}, {2, 7, 9}, {7, 100, 3});
  if constexpr (std::is_signed_v<T>) {
    constexpr T least = std::numeric_limits<T>::min();
    const std::vector<T> a = {7, -7, 7, -7, -6, least, least, 1};
    const std::vector<T> b = {2, 2, -2, -2, 2, -1, least, least};
    expect_gives<T>(OF_TWO(floor_divide(x, y)), a, b, {3, -4, -4, 3, -3, least, 1, -1});
    expect_gives<T>(OF_TWO(x % y), a, b, {1, 1, -1, -1, 0, 0, 0, least + 1});
    expect_gives<T>(OF_TWO(fmod(x, y)), a, b, {1, -1, 1, -1, 0, 0, 0, 1});
  }
}

TYPED_TEST(Integers, ShiftEverythingOutFromTheWidthOn) {
  using T = TypeParam;
  constexpr T width = 8 * sizeof(T);
  constexpr auto ones = static_cast<T>(-1);
  constexpr T fill = std::is_signed_v<T> ? ones : 0;
  const std::vector<T> by = {1, width, width + 1, ones};
  expect_gives<T>(OF_TWO(x << y), {5, 5, 5, 5}, by, {10, 0, 0, 0});
  expect_gives<T>(OF_TWO(x >> y), {5, 5, 5, 5}, by, {2, 0, 0, 0});
  expect_gives<T>(OF_TWO(x >> y), {ones, ones}, {width, ones}, {fill, fill});
}

TYPED_TEST(Integers, AreZeroFromNanAndSaturateFromInfinity) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  const auto convert = [](const Array& x) { return astype(x, dtype_of<T>); };
  for (const DType from : {f16, bf16, f32, f64}) {
    const Array x = array({nan, inf, -inf}, from);
    for (const Array& got : {convert(x), jit(convert)(x)}) {
      EXPECT_THAT(got.to_vector<T>(), ElementsAre(0, Limits::max(), Limits::min())) << from;
    }
  }
}

TEST(Elementwise, DividesFloatsAsNumPyDoes) {
  expect_gives<double>(OF_TWO(floor_divide(x, y)), {1, -1, 1, 1, -1}, {0.1, 0.1, 0, inf, inf},
                       {9, -10, inf, 0, -1});
  expect_gives<double>(OF_TWO(x % y), {5.5, -5.5, 5.5, -1}, {2, 2, -2, inf}, {1.5, 0.5, -0.5, inf});
  Array n = array({7, 8}, i32);
  n %= 3;
  EXPECT_EQ(n.dtype(), i32);
  EXPECT_THAT(values(n), ElementsAre(1, 2));
}

TEST(Elementwise, RoundsToDecimals) {
  EXPECT_THAT(values(round(array({0.125, 0.375, -1.006, 1e308, inf}), 2)),
              ElementsAre(0.12, 0.38, -1.01, 1e308, inf));
  EXPECT_THAT(values(round(array({1.5, 0.0}), 400)), ElementsAre(1.5, 0));
  const Array tens = round(array({15, 25, -26}, i32), -1);
  EXPECT_EQ(tens.dtype(), i32);
  EXPECT_THAT(values(tens), ElementsAre(20, 20, -30));
}

TEST(Elementwise, ReadsTheSignOfZerosAndNans) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    EXPECT_THAT(values(signbit(array({0.0, -0.0, nan, -nan, -inf, 2.0}, dtype))),
                ElementsAre(0, 1, 0, 1, 1, 0))
        << dtype;
  }
  EXPECT_THAT(values(signbit(array({-3, 0, 3}, i8))), ElementsAre(1, 0, 0));
}

template <class T>
void check_neighbours() {
  const std::vector<T> edges = cpu_backend::math_reference::Edges<T>();
  const Array x = array(edges);
  const std::vector<T> got = nextafter(x[{all, newaxis}], x).template to_vector<T>();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const T from = edges[i / edges.size()];
    const T towards = edges[i % edges.size()];
    const T wanted = std::nextafter(from, towards);
    ASSERT_TRUE(std::isnan(wanted)
                    ? std::isnan(got[i])
                    : got[i] == wanted && std::signbit(got[i]) == std::signbit(wanted))
        << from << " towards " << towards << " gives " << got[i];
  }
}

TEST(Elementwise, StepsToTheNeighbouringFloat) {
  check_neighbours<float>();
  check_neighbours<double>();
}

class NarrowType : public testing::TestWithParam<NarrowFormat> {
 protected:
  static DType dtype() { return GetParam().mantissa_bits == 7 ? bf16 : f16; }
};

TEST_P(NarrowType, StepsThroughEveryValue) {
  std::vector<double> lower;
  std::vector<double> upper;
  for (std::uint32_t bits = 0; bits < GetParam().Infinity(); ++bits) {
    lower.insert(lower.end(), {GetParam().Value(bits), -GetParam().Value(bits + 1)});
    upper.insert(upper.end(), {GetParam().Value(bits + 1), -GetParam().Value(bits)});
  }
  EXPECT_EQ(values(nextafter(array(lower, dtype()), inf)), upper);
  EXPECT_EQ(values(nextafter(array(upper, dtype()), -inf)), lower);
}

/// Each tie, and the T on either side of it.
template <class T>
void expect_ties_round_to_even(const NarrowFormat& format, DType dtype) {
  std::vector<T> x;
  std::vector<double> wanted;
  for (std::uint32_t bits = 0; bits < format.Infinity(); ++bits) {
    const auto tie = static_cast<T>((format.Magnitude(bits) + format.Magnitude(bits + 1)) / 2);
    for (const T sign : {T{1}, T{-1}}) {
      for (const T near : {std::nextafter(tie, T{0}), tie,
                           std::nextafter(tie, std::numeric_limits<T>::infinity())})
        x.push_back(sign * near);
      for (const std::uint32_t to : {bits, bits + bits % 2, bits + 1})
        wanted.push_back(sign * format.Value(to));
    }
  }
  EXPECT_EQ(values(astype(array(x), dtype)), wanted);
  EXPECT_EQ(values(array(x, dtype)), wanted);
}

TEST_P(NarrowType, RoundsEveryTieFromSinglePrecision) {
  expect_ties_round_to_even<float>(GetParam(), dtype());
}

// Beside a tie, a conversion that went through f32 would round twice.
TEST_P(NarrowType, RoundsEveryTieFromDoublePrecision) {
  expect_ties_round_to_even<double>(GetParam(), dtype());
}

INSTANTIATE_TEST_SUITE_P(All, NarrowType,
                         testing::Values(NarrowFormat{"Bf16", 7}, NarrowFormat{"F16", 10}),
                         testing::PrintToStringParamName());

TEST(Elementwise, ReplacesWhatIsNotFinite) {
  const Array x = array({nan, inf, -inf, 2.0});
  EXPECT_THAT(values(nan_to_num(astype(x, f16))), ElementsAre(0, 65504, -65504, 2));
  EXPECT_THAT(values(nan_to_num(x, {.nan = inf, .posinf = 1, .neginf = -1})),
              ElementsAre(inf, 1, -1, 2));
  for (const DType dtype : {bf16, f32, f64}) {
    const Array most = nan_to_num(full({}, inf, dtype));
    EXPECT_EQ(values(most), values(nextafter(full({}, inf, dtype), 0))) << dtype;
  }
  EXPECT_THAT(values(isposinf(x)), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(values(isneginf(x)), ElementsAre(0, 0, 1, 0));
}

TEST(Elementwise, ComparesWithinTolerances) {
  const Array a = array({1.0, 1.0, 1e-9, inf, inf, 1.0, nan});
  const Array b = array({1.000001, 1.001, 0.0, inf, -inf, inf, nan});
  EXPECT_THAT(values(isclose(a, b)), ElementsAre(1, 0, 1, 1, 0, 0, 0));
  EXPECT_THAT(values(isclose(a, b, {.rtol = 0.01, .atol = 0, .equal_nan = true})),
              ElementsAre(1, 1, 0, 1, 0, 0, 1));
  EXPECT_THAT(values(logical_xor(array({0, 0, 2, 3}), array({0.0, 0.5, 0.0, 1.0}))),
              ElementsAre(0, 1, 1, 0));
}

TEST(Elementwise, ComposedFunctionsPromoteLikeTheOthers) {
  const Array whole = array({3, 4}, i32);
  const Array single = array({3, 4}, f32);
  EXPECT_EQ(sinh(whole).dtype(), f64);
  EXPECT_EQ(reciprocal(whole).dtype(), f64);
  EXPECT_EQ(trunc(+whole).dtype(), i32);
  EXPECT_EQ(round(whole).dtype(), i32);
  EXPECT_EQ(hypot(single, 2).dtype(), f32);
  EXPECT_EQ(betaln(0.5, single).dtype(), f32);
  EXPECT_EQ(hypot(single, array({1.0})).dtype(), f64);
  const auto with_numbers = [](const Array& x) {
    return x * betaln(2, 3) * cosh(1.0) * hypot(3, 4) * (Array(7) % 2);
  };
  EXPECT_EQ(jit(with_numbers)(single).dtype(), f32);
  EXPECT_EQ(hypot(zeros({0, 1}), single).shape(), Shape({0, 2}));
}

TEST(Elementwise, OtherNamesAreTheSameFunctions) {
  const Array x = array({-0.7, 0.2});
  const Array n = array({12, 1}, i32);
  const auto all_of = [](const std::vector<Array>& arrays) { return values(stack(arrays)); };
  EXPECT_EQ(
      all_of({absolute(x), rint(x), arcsin(x), arccos(x), arctan(x), arcsinh(x), arccosh(x + 2),
              arctanh(x), arctan2(x, 2), power(3, x), mod(x, 2), expit(x), gammaln(x)}),
      all_of({abs(x), round(x), asin(x), acos(x), atan(x), asinh(x), acosh(x + 2), atanh(x),
              atan2(x, 2), pow(3, x), remainder(x, 2), sigmoid(x), lgamma(x)}));
  EXPECT_THAT(
      all_of({invert(n), bitwise_invert(n), bitwise_left_shift(n, 1), bitwise_right_shift(n, 2)}),
      ElementsAre(-13, -2, -13, -2, 24, 2, 3, 0));
  std::ostringstream out;
  out << (n << 1) << 1;
  EXPECT_THAT(out.str(), HasSubstr("24"));
}

TEST(Special, MatchClosedForms) {
  using std::numbers::pi;
  const auto expect = [](const Array& got, double wanted) {
    EXPECT_NEAR(got.item<double>(), wanted, 2e-15 * std::fabs(wanted));
  };
  expect(lgamma(-0.5), std::log(4 * pi) / 2);
  expect(digamma(1), -std::numbers::egamma);
  expect(polygamma(0, 0.5), -std::numbers::egamma - std::log(4));
  expect(polygamma(1, -0.5), pi * pi / 2 + 4);
  expect(polygamma(3, 1), pi * pi * pi * pi / 15);
  expect(betaln(0.5, 0.5), std::log(pi));
  expect(betaln(-0.5, 1), std::log(2));
  expect(betaln(-0.5, 30),
         std::lgamma(-0.5) + static_cast<double>(std::lgamma(30.0L) - std::lgamma(29.5L)));
  expect(betaln(1e300, 1), -std::log(1e300));
  expect(betaln(1e15, 2), -std::log(1e15) - std::log(1e15 + 1));
  expect(betaln(1e308, 1e308), -1e308 * std::log(4));
  EXPECT_THAT(digamma(-3).item<double>(), IsNan());
}

TEST(Special, ErrorsNameTheFunctionAndTheLine) {
  const int line = __LINE__ + 1;
  const auto order = [] { return polygamma(16, 1.0); };
  const auto shapes = [] { return betaln(zeros({2}), zeros({3})); };
  const auto booleans = [] { return floor_divide(true, true); };
  EXPECT_THAT(message_of<ValueError>(order),
              AllOf(HasSubstr(at(line)), HasSubstr("polygamma"), HasSubstr("0 to 15")));
  EXPECT_THAT(message_of<ShapeError>(shapes), AllOf(HasSubstr(at(line + 1)), HasSubstr("betaln")));
  EXPECT_THAT(message_of<TypeError>(booleans),
              AllOf(HasSubstr(at(line + 2)), HasSubstr("boolean")));
}

}  // namespace
}  // namespace weir::test
