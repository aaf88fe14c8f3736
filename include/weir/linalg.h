// Linear algebra.
#pragma once

#include "weir/array.h"

namespace weir {

/// NumPy's matmul: the last two axes are matrices, the others are broadcast, and a vector is a
/// row on the left and a column on the right. f16 and bf16 are multiplied and summed in f32.
[[nodiscard]] Array matmul(const Operand& a, const Operand& b);

}  // namespace weir
