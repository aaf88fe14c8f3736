#include "tests/support/helpers.h"
#include "tests/support/numpy_fixture.h"

namespace weir::test {
namespace {

// NumPy's promotion table includes the array API standard's. weir has no 16-bit integer, so the
// fixture has i32 in its place.
TEST(TypeInfo, PromotionAndCastingAreNumpys) {
  std::vector<Record> pairs = records("promotion");
  ASSERT_EQ(pairs.size(), 144);
  for (Record& record : pairs) {
    const DType a = record.next_dtype();
    const DType b = record.next_dtype();
    const DType promoted = record.next_dtype();
    SCOPED_TRACE(testing::Message() << a << " and " << b);
    if (is_integer(a) && is_integer(b) && is_floating(promoted)) {
      EXPECT_THROW(result_type(a, b),
                   TypeError);  // The array API standard leaves these cases unspecified.
    } else {
      EXPECT_EQ(result_type(a, b), promoted);
    }
    EXPECT_EQ(can_cast(a, b), record.next<bool>());
  }
  EXPECT_EQ(result_type(f16, bf16), f32);
  EXPECT_FALSE(can_cast(f16, bf16) || can_cast(bf16, f16));
}

TEST(TypeInfo, LimitsAreNumpys) {
  std::vector<Record> floats = records("finfo");
  std::vector<Record> integers = records("iinfo");
  ASSERT_EQ(floats.size() + integers.size(), 9);
  for (Record& record : floats) {
    const FloatInfo info = finfo(record.next_dtype());
    EXPECT_EQ(info.bits, record.next<double>());
    for (const double limit :
         {info.eps, info.max, info.min, info.smallest_normal, info.smallest_subnormal}) {
      EXPECT_EQ(limit, std::strtod(record.next().c_str(), nullptr));
    }
  }
  for (Record& record : integers) {
    const IntegerInfo info = iinfo(record.next_dtype());
    EXPECT_EQ(info.bits, record.next<int>());
    EXPECT_EQ(info.max, record.next<std::uint64_t>());
    EXPECT_EQ(info.min, record.next<std::int64_t>());
  }
  EXPECT_EQ(finfo(bf16).max, array({BFloat16{0x7f7f}}).item<double>());
  EXPECT_EQ(finfo(bf16).eps, array({BFloat16{0x3f81}}).item<double>() - 1);
  EXPECT_THROW((void)finfo(i32), TypeError);
  EXPECT_THROW((void)iinfo(boolean), TypeError);
}

}  // namespace
}  // namespace weir::test
