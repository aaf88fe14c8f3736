// Compares a function's results on the GPU with those on the CPU.
#pragma once

#include "tests/support/samples.h"

namespace weir::test {

inline void check_against_cpu(const Function& f, const Arrays& arguments,
                              double tolerance = 1e-11) {
  const Arrays found = jit(f)(arguments);
  const Arrays expected = jit(f)(tree_map([](const Array& x) { return to(x, cpu()); }, arguments));
  for (std::size_t r = 0; r < found.size(); ++r) {
    ASSERT_EQ(found[r].device(), cuda(0));
    EXPECT_TRUE(agrees(found[r], tensor_of(expected[r]), tolerance, tolerance)) << "result " << r;
  }
}

}  // namespace weir::test
