// The elementary functions and the 16-bit conversions, on each instruction set that this CPU has.
//
// WEIR_MATH_SAMPLES sets the number of arguments for each function, and prints the largest errors.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/backends/cpu/math_test.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/math/math-inl.h"

#ifndef WEIR_TESTS_MATH_KERNELS_
#define WEIR_TESTS_MATH_KERNELS_
namespace weir::cpu_backend {
namespace {

// A kernel's `count` is always a multiple of this.
constexpr size_t max_lanes = 16;

template <class T>
using Kernel = void (*)(const T* x, const T* y, T* out, size_t count);

struct Target {
  std::string name;
  std::map<std::string, Kernel<float>> f32;
  std::map<std::string, Kernel<double>> f64;
  std::map<std::string, void (*)(const uint16_t* from, float* to, size_t count)> loads;
};

}  // namespace
}  // namespace weir::cpu_backend
#endif

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, max_lanes>;
template <class T>
using Vector = hn::Vec<Tag<T>>;

template <class T, Vector<T> (*function)(Tag<T>, Vector<T>)>
void Unary(const T* x, const T*, T* out, size_t count) {
  const Tag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(function(d, hn::LoadU(d, x + i)), d, out + i);
  }
}

template <class T, Vector<T> (*function)(Tag<T>, Vector<T>, Vector<T>)>
void Binary(const T* x, const T* y, T* out, size_t count) {
  const Tag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(function(d, hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, out + i);
  }
}

template <Vector<float> (*load)(Tag<float>, const uint16_t*)>
void LoadAll(const uint16_t* from, float* to, size_t count) {
  const Tag<float> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(load(d, from + i), d, to + i);
}

template <class T>
std::map<std::string, Kernel<T>> Kernels() {
  return {{"Exp", Unary<T, math::Exp>},       {"Expm1", Unary<T, math::Expm1>},
          {"Log", Unary<T, math::Log>},       {"Log1p", Unary<T, math::Log1p>},
          {"Tanh", Unary<T, math::Tanh>},     {"Sigmoid", Unary<T, math::Sigmoid>},
          {"Sin", Unary<T, math::Sin>},       {"Cos", Unary<T, math::Cos>},
          {"Erf", Unary<T, math::Erf>},       {"Erfc", Unary<T, math::Erfc>},
          {"ErfInv", Unary<T, math::ErfInv>}, {"LogAddExp", Binary<T, math::LogAddExp>},
          {"Pow", Binary<T, math::Pow>}};
}

void Describe(Target* target) {
  target->name = hwy::TargetName(HWY_TARGET);
  target->f32 = Kernels<float>();
  target->f64 = Kernels<double>();
  target->f32["RoundF16"] = Unary<float, math::RoundF16>;
  target->loads["Bf16"] = LoadAll<math::LoadBf16>;
  target->loads["F16"] = LoadAll<math::LoadF16>;
}

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "tests/support/math_reference.h"

namespace weir::cpu_backend {
namespace {

using namespace math_reference;

HWY_EXPORT(Describe);

std::vector<Target> Targets() {
  std::vector<Target> targets;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    HWY_DYNAMIC_DISPATCH(Describe)(&targets.emplace_back());
  }
  hwy::SetSupportedTargetsForTest(0);
  return targets;
}

template <class T>
std::vector<T> Apply(const Target& target, const std::string& name, Arguments<T> arguments) {
  const size_t count = arguments.x.size();
  const size_t padded = hwy::RoundUpTo(count, max_lanes);
  arguments.x.resize(padded);
  arguments.y.resize(padded);
  std::vector<T> out(padded);
  if constexpr (std::is_same_v<T, float>) {
    target.f32.at(name)(arguments.x.data(), arguments.y.data(), out.data(), padded);
  } else {
    target.f64.at(name)(arguments.x.data(), arguments.y.data(), out.data(), padded);
  }
  out.resize(count);
  return out;
}

template <class T>
bool Identical(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
void CheckAccuracy(const Function& function) {
  const char* const requested = std::getenv("WEIR_MATH_SAMPLES");
  const auto arguments = Sample<T>(function, requested ? std::stoul(requested) : 40'000);
  const auto& [x, y] = arguments;
  std::vector<Real> exact(x.size());
  for (size_t i = 0; i < x.size(); ++i) exact[i] = function.reference(x[i], y[i]);

  for (const Target& target : Targets()) {
    const std::vector<T> got = Apply(target, function.name, arguments);
    double worst = 0;
    size_t at = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double error = UlpError(got[i], exact[i], function.cancels ? std::max(x[i], y[i]) : 0);
      if (error > worst) worst = error, at = i;
    }
    EXPECT_LE(worst, function.max_ulp)
        << target.name << " f" << 8 * sizeof(T) << std::hexfloat << " at " << x[at] << ", " << y[at]
        << " gives " << got[at] << ", not " << exact[at];
    if (requested) {
      std::printf("%-9s f%zu %-6s %.2f ulp\n", function.name, 8 * sizeof(T), target.name.c_str(),
                  worst);
    }
  }
}

// Where the true result is an integer, infinite or NaN, the function must give exactly that.
template <class T>
void CheckSpecialValues(const Function& function) {
  constexpr T inf = std::numeric_limits<T>::infinity();
  const T specials[] = {0, -T{0}, 1, -1, inf, -inf, std::numeric_limits<T>::quiet_NaN()};
  Arguments<T> arguments;
  for (const T x : specials) {
    for (const T y : specials) arguments.Add(x, y);
  }
  for (const Target& target : Targets()) {
    const std::vector<T> got = Apply(target, function.name, arguments);
    for (size_t i = 0; i < got.size(); ++i) {
      const Real exact = function.reference(arguments.x[i], arguments.y[i]);
      if (std::isfinite(exact) && exact != std::trunc(exact)) continue;
      EXPECT_PRED2(Identical<T>, got[i], static_cast<T>(exact))
          << target.name << " at " << arguments.x[i] << ", " << arguments.y[i];
    }
  }
}

template <class T>
void CheckLanesAreIndependent(const Function& function) {
  const Arguments<T> mixed = Sample<T>(function, 1000);
  Arguments<T> alone;
  for (size_t i = 0; i < mixed.x.size() * max_lanes; ++i) {
    alone.Add(mixed.x[i / max_lanes], mixed.y[i / max_lanes]);
  }
  for (const Target& target : Targets()) {
    const std::vector<T> got = Apply(target, function.name, mixed);
    const std::vector<T> expected = Apply(target, function.name, alone);
    for (size_t i = 0; i < got.size(); ++i) {
      ASSERT_PRED2(Identical<T>, got[i], expected[i * max_lanes])
          << target.name << " at " << mixed.x[i] << ", " << mixed.y[i];
    }
  }
}

class MathFunction : public testing::TestWithParam<Function> {};

TEST_P(MathFunction, IsAccurateOnTheWholeDomain) {
  if (std::numeric_limits<Real>::digits < 64) GTEST_SKIP() << "long double is too narrow";
  CheckAccuracy<float>(GetParam());
  CheckAccuracy<double>(GetParam());
}

TEST_P(MathFunction, HasExactSpecialValues) {
  CheckSpecialValues<float>(GetParam());
  CheckSpecialValues<double>(GetParam());
}

TEST_P(MathFunction, IgnoresNeighbouringLanes) {
  CheckLanesAreIndependent<float>(GetParam());
  CheckLanesAreIndependent<double>(GetParam());
}

INSTANTIATE_TEST_SUITE_P(All, MathFunction, testing::ValuesIn(functions),
                         testing::PrintToStringParamName());

class NarrowFloat : public testing::TestWithParam<NarrowFormat> {};

TEST_P(NarrowFloat, LoadsEveryValueExactly) {
  const NarrowFormat& format = GetParam();
  constexpr uint32_t count = 1 << 16;
  std::vector<uint16_t> storage(count + 1);
  uint16_t* const unaligned = storage.data() + 1;
  for (uint32_t bits = 0; bits < count; ++bits) unaligned[bits] = static_cast<uint16_t>(bits);
  for (const Target& target : Targets()) {
    std::vector<float> got(count);
    target.loads.at(format.name)(unaligned, got.data(), count);
    for (uint32_t bits = 0; bits < count; ++bits) {
      ASSERT_PRED2(Identical<float>, got[bits], format.Value(bits)) << target.name << " " << bits;
    }
  }
}

TEST(RoundF16, RoundsToNearestEven) {
  const NarrowFormat format{"F16", 10};
  Arguments<float> arguments;
  std::vector<float> expected;
  const auto expect = [&](float x, uint32_t bits) {
    for (const float sign : {1.0f, -1.0f}) {
      arguments.Add(std::copysign(x, sign), 0);
      expected.push_back(std::copysign(format.Value(bits), sign));
    }
  };
  // Every value, every tie, and the f32 on either side of each tie.
  for (uint32_t bits = 0; bits < format.Infinity(); ++bits) {
    const auto tie = static_cast<float>((format.Magnitude(bits) + format.Magnitude(bits + 1)) / 2);
    expect(format.Value(bits), bits);
    expect(std::nextafter(tie, 0.0f), bits);
    expect(tie, bits + bits % 2);
    expect(std::nextafter(tie, HUGE_VALF), bits + 1);
  }
  expect(std::numeric_limits<float>::denorm_min(), 0);
  expect(std::numeric_limits<float>::max(), format.Infinity());
  expect(HUGE_VALF, format.Infinity());
  for (const uint32_t nan : {0x7F800001u, 0x7F808000u, 0x7FC00000u, 0x7FFFFFFFu}) {
    expect(std::bit_cast<float>(nan), format.Infinity() + 1);
  }
  while (expected.size() % max_lanes != 0) expect(0, 0);

  for (const Target& target : Targets()) {
    const std::vector<float> rounded = Apply(target, "RoundF16", arguments);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_PRED2(Identical<float>, rounded[i], expected[i])
          << target.name << std::hexfloat << ": " << arguments.x[i];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, NarrowFloat,
                         testing::Values(NarrowFormat{"Bf16", 7}, NarrowFormat{"F16", 10}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weir::cpu_backend
#endif
