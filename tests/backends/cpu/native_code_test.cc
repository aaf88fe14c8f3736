// Compares kernels in machine code with the same kernels in the interpreter.
#include "backends/cpu/native_code.h"

#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/trace/builders.h"
#include "tests/support/functions.h"
#include "tests/support/helpers.h"
#include "tests/support/samples.h"

namespace weir::test {
namespace {

using core::Fn;

class MachineCode : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0) GTEST_SKIP() << "This processor lacks it.";
    hwy::SetSupportedTargetsForTest(GetParam());
    release_caches();
    ASSERT_TRUE(cpu_backend::has_encoder());
  }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    use_only_the_interpreter(false);
  }

  static void use_only_the_interpreter(bool only) {
    cpu_backend::forbid_native_code(only);
    release_caches();
  }

  /// Runs f in both ways. If there is no tolerance, even the signs of zeros must
  /// agree.
  static void compare(const Function& f, const Arrays& in, double tolerance = 0) {
    use_only_the_interpreter(true);
    const Arrays expected = jit(f)(in);
    use_only_the_interpreter(false);
    const std::size_t before = cpu_backend::native_code_count();
    const Arrays results = jit(f)(in);
    EXPECT_GT(cpu_backend::native_code_count(), before);
    for (std::size_t r = 0; r < results.size(); ++r) {
      EXPECT_TRUE(agrees(results[r], tensor_of(expected[r]), tolerance, tolerance))
          << "result " << r;
      if (tolerance > 0) continue;
      const auto is_negative = [](double x) { return !std::isnan(x) && std::signbit(x); };
      EXPECT_TRUE(
          std::ranges::equal(values(results[r]), values(expected[r]), {}, is_negative, is_negative))
          << "result " << r;
    }
  }
};

TEST_P(MachineCode, ApplyEachFunctionAndConversion) {
  for (const DType dtype : dtypes) {
    SCOPED_TRACE(dtype);
    const auto everything = [&](bool widens) {
      return [=](const Arrays& in) {
        const Array &x = in[0], &y = in[1];
        Arrays results{where(x < y, x, y), where(x == y, x < y, y < x)};
        for (const DType to : dtypes) {
          if (widens || size_of(to) < 8) results.push_back(astype(x, to));
        }
        for (const Fn fn : numeric_functions(dtype)) {
          results.push_back(info(fn).arity == 1 ? ops::map(fn, {x}) : ops::map(fn, {x, y}));
        }
        for (Array& result : results) result = broadcast_to(result, (x == y).shape());
        return results;
      };
    };
    const Array row = samples(dtype), column = row[{all, newaxis}];
    for (const bool widens : {false, true}) {
      compare(everything(widens), {copy(repeat(row, row.size())), copy(tile(row, {row.size()}))});
      compare(everything(widens), {row, column});
      compare(everything(widens), {column, row});
    }
  }
}

TEST_P(MachineCode, TakeAStructuralZeroTimesASignallingNanAsZero) {
  const std::vector<double> nans(70, std::bit_cast<double>(0x7ff00000000007a2));
  const auto f = [](const Array& a, const Array& b) {
    return ops::map(Fn::mul_zero_absorbing, {a, b}) + ops::map(Fn::mul_tangents, {b, a}) +
           ops::map(Fn::div_zero_absorbing, {a, b});
  };
  EXPECT_THAT(values(jit(f)(-zeros({70}), array(nans))), testing::Each(0.0));
  EXPECT_THAT(values(jit(f)(copy(zeros({70})), array(nans))), testing::Each(testing::IsNan()));
}

TEST_P(MachineCode, HaveMoreValuesThanRegisters) {
  for (const DType dtype : {f32, f64}) {
    Arrays in;
    for (int k = 0; k < 12; ++k) in.push_back(noise(k, {3, 333}, dtype));
    const auto f = [](const Arrays& x) {
      Arrays terms, masks;
      for (int k = 0; k < 48; ++k) terms.push_back(x[k % 12] * (k + 0.5) + x[(k + 5) % 12]);
      for (int k = 0; k < 12; ++k) masks.push_back(terms[k] < terms[k + 1]);
      Array product = 1.0;
      for (const Array& term : terms) product = 0.01 * product * term + term;
      for (const Array& mask : masks) product = where(mask, product, 1 - product);
      Arrays results{product};
      for (int k = 0; k < 48; k += 2) {
        const Array both = where(masks[k % 12], terms[k], terms[k + 1]) * product;
        results.push_back(sum(k % 8 == 0 ? both * tanh(product) : both, 1));
      }
      return results;
    };
    compare(f, in, 8 * epsilon(dtype));
  }
}

TEST_P(MachineCode, WrapAroundAnywhereInARow) {
  for (const DType dtype : {f32, f64, i32}) {
    for (const int length : {16, 23, 40, 1030, 2100}) {
      SCOPED_TRACE(testing::Message() << dtype << " x " << length);
      const auto f = [&](const Arrays& in) {
        Array total = in[0];
        for (const int by : {1, -1, 7, 8, -8, 9, 15, 16, -16, 17, 1024, -1025})
          total = 2 * total - roll(in[0], by, 1);
        return Arrays{total, sum(roll(in[0], 3, 1) * roll(in[0], -1, 0), 1)};
      };
      compare(f, {astype(floor(noise(1, {5, length}) * 9), dtype)});
    }
  }
}

TEST_P(MachineCode, TouchNothingPastTheirArrays) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE) + mprotect(pages + 3 * page, page, PROT_NONE),
            0);
  const auto f =
      jit([](const Array& x) { return astype(2 * x + roll(x, -1, 0) + x[0], x.dtype()); });
  for (const DType dtype : {boolean, f16, bf16, f32, f64}) {
    for (int length = 64; length <= 81; ++length) {
      for (const int step : {1, 3}) {
        const auto at_end = [&](std::size_t which, int stride) {
          return borrow(
              {.data = pages + which * page - ((length - 1) * stride + 1) * size_of(dtype),
               .dtype = dtype,
               .shape = {length},
               .strides = Shape{stride},
               .writable = true});
        };
        Array x = at_end(1, step), out = at_end(3, 1);
        jit([&] { return ones({length}, dtype); }).into(x);
        f.into(out, x);
        EXPECT_THAT(values(out), testing::Each(dtype == boolean ? 1 : 4));
      }
    }
  }
  munmap(pages, 4 * page);
}

TEST_P(MachineCode, ReadWhatTheyOverwriteFirst) {
  const Array x = noise(1, {1000}), y = noise(2, {1000});
  const auto f =
      jit([](const Array& a, const Array& b) { return std::pair(b + 1, exp(sin(b) + a) * a); });
  const auto [first, second] = f(x, y);
  Array a = copy(x), b = copy(y);
  f.into(std::tie(a, b), a, b);
  EXPECT_EQ(values(a), values(first));
  EXPECT_EQ(values(b), values(second));
}

TEST_P(MachineCode, ReportTheFirstIndexThatIsOutOfRange) {
  const auto f = jit([](const Array& table, const Array& at) { return 2 * table[at + 1]; });
  const Array table = counting({10}), at = arange(203) % 20 - 11;
  EXPECT_EQ(values(f(table, at)), values(2 * (arange(203) % 10)));
  for (const int position : {0, 13, 202}) {
    for (const int bad : {10, -11}) {
      const Array wrong = update(update(at, -1, 50), position, bad - 1);
      EXPECT_THAT(
          message_of<IndexError>([&] { return f(table, wrong); }),
          HasSubstr("index " + std::to_string(bad) + " is out of range for an axis of size 10"));
    }
  }
  // The lanes past the end would be out of range.
  const auto beyond = jit([](const Array& x, const Array& i) { return x[i + 100] + 1; });
  EXPECT_EQ(values(beyond(table, copy(full({67}, -100, i64)))), std::vector(67, 1.0));
}

INSTANTIATE_TEST_SUITE_P(On, MachineCode, testing::Values(HWY_AVX3, HWY_AVX2),
                         [](const auto& test) {
                           return test.param == HWY_AVX3 ? "AVX512" : "AVX2";
                         });

}  // namespace
}  // namespace weir::test
