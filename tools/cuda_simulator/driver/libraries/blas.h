// Matrix products and triangular solves as work, in plain loops.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/cuda_simulator/driver/work.h"

namespace simulator {

// Only the factors of a product may have 16 bits.
enum class Precision { f32, f64, f16, bf16 };

// Alpha or beta: a value taken at the call, or a device address to read when the work runs.
struct Scalar {
  double value = 0;
  std::optional<std::uint64_t> address;
};

// A batch of column-major matrices. The extents are those after any transposition, and the strides
// are in elements.
struct Matrices {
  char name = 'A';
  std::uint64_t address = 0;
  std::int64_t rows = 0, columns = 0, leading = 0;
  bool transposed = false;
  std::int64_t count = 1, stride = 0;
};

// C = alpha A B + beta C.
struct Product {
  Precision precision = Precision::f32;
  Scalar alpha, beta;
  Matrices a, b, c;
  Precision factors = precision;  // That of A and B.
};

// B = X, where A X = alpha B if A is on the left, and X A = alpha B if it is not.
struct Solve {
  Precision precision = Precision::f32;
  Scalar alpha;
  Matrices a, b;
  bool left = true;
  bool lower = true;  // The half of A that is stored, before any transposition.
  bool unit_diagonal = false;
};

// These check the operands, and give nothing if the result is empty.
std::optional<Work> product_work(const Product& product, const Context& context);
std::optional<Work> solve_work(const Solve& solve, const Context& context);

// A batch whose addresses are in arrays on the device, and so are checked only when it runs.
// `each` makes the work of one item from its addresses.
using ItemWork =
    std::function<std::optional<Work>(const std::vector<std::uint64_t>&, const Context&)>;
std::optional<Work> batched_work(const std::vector<std::uint64_t>& arrays, std::int64_t count,
                                 ItemWork each);

}  // namespace simulator
