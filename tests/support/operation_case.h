// One set of inputs of an operation, and NumPy's answer.
#pragma once

#include <algorithm>
#include <cmath>

#include "tests/support/helpers.h"
#include "tests/support/numpy_fixture.h"

namespace weir::test {

struct Case {
  std::string variant;
  DType dtype;
  std::vector<Array> inputs;
  Record::Values expected;

  explicit Case(Record& record) : variant(record.next()), dtype(record.next_dtype()) {
    inputs.resize(record.next<std::size_t>());
    for (Array& input : inputs) input = record.next_array();
    expected = record.next_values();
  }
};

/// A scalar that depends on all of a result, to take the gradient of.
inline Array total_of(const Array& y) {
  return is_complex(y.dtype()) ? sum(real(y) + imag(y)) : sum(y);
}

/// The tolerance is in units of the type's precision, at the greater of the value and 1.
inline void expect_matches(const Array& found, const Record::Values& expected, double units = 8) {
  ASSERT_EQ(found.dtype(), expected.dtype);
  ASSERT_EQ(found.shape(), expected.wide.shape());
  if (is_complex(expected.dtype)) {
    const auto parts = [](const Array& z) { return stack({real(z), imag(z)}); };
    // The error of a complex number is measured against its magnitude.
    const Array wide = to(expected.wide, found.device().value_or(cpu()));
    const Array size = maximum(nan_to_num(abs(wide), {.posinf = 1}), 1);
    const DType part = expected.dtype == c64 ? f32 : f64;
    return expect_matches(astype(parts(found) / size, part), {parts(wide) / size, part}, units);
  }
  if (!is_floating(expected.dtype)) {
    EXPECT_EQ(found.to_vector<std::int64_t>(), expected.wide.to_vector<std::int64_t>());
    return;
  }
  const std::vector<double> got = values(found);
  const std::vector<double> wanted = values(expected.wide);
  const double tolerance = units * finfo(expected.dtype).eps;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(wanted[i])) {
      ASSERT_NEAR(got[i], wanted[i], tolerance * std::max(std::fabs(wanted[i]), 1.0)) << "at " << i;
    } else {
      ASSERT_THAT(got[i], testing::NanSensitiveDoubleEq(wanted[i])) << "at " << i;
    }
  }
}

}  // namespace weir::test
