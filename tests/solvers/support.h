// What the solvers' tests share.
#pragma once

#include "tests/support/helpers.h"

namespace weir::test {

using Pair = std::pair<Array, Array>;

/// The largest difference, as a fraction of the largest expected element.
inline double scaled_error(const Array& got, const Array& expected) {
  EXPECT_EQ(got.shape(), expected.shape());
  return (max(abs(got - expected)) / max(abs(expected))).item<double>();
}

inline bool is_all_nan(const Array& x) { return all(isnan(x)).item<bool>(); }

/// Checks a function's value, and its first and second derivatives in every order of the two modes,
/// against another spelling of it. Both map a real array to a real scalar.
template <class F, class G>
void expect_same_derivatives(const F& f, const G& reference, const Array& x, double tolerance) {
  const Array v = noise(99, x.shape());
  const auto all_of = [&](const auto& g) {
    const auto slope = [&](const Array& at) { return jvp(g, at, v).second; };
    const auto along = [&](const Array& at) { return sum(grad(g)(at) * v); };
    return std::vector{g(x),
                       slope(x),
                       grad(g)(x),
                       jvp(slope, x, v).second,
                       grad(slope)(x),
                       grad(along)(x),
                       jvp(grad(g), x, v).second};
  };
  const std::vector<Array> got = all_of(f), expected = all_of(reference);
  for (std::size_t k = 0; k < got.size(); ++k)
    EXPECT_LT(scaled_error(got[k], expected[k]), tolerance) << "derivative " << k;
}

}  // namespace weir::test
