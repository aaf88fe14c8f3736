// Batches of Fourier transforms as work, computed in f64.
#pragma once

#include <cstdint>

#include "tools/cuda_simulator/driver/work.h"

namespace simulator {

// Unscaled transforms of contiguous lines. A real line's spectrum has length / 2 + 1 frequencies.
struct Transform {
  std::int64_t length = 0, lines = 0;
  bool is_double = false, from_real = false, to_real = false;
  int sign = -1;  // That of the exponent.

  std::uint64_t complex_bytes() const { return is_double ? 16 : 8; }
};

// This checks the arrays.
Work transform_work(const Transform& transform, const void* input, const void* output);

}  // namespace simulator
