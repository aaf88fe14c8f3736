// Stable sorts, with NaN last and -0 equal to 0.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/linalg/matrix.h"

namespace weir::cpu_backend {

// `in` and `out` are vectors, passed as matrices with one row. `scratch` holds a key for each
// element: 8 bytes if the result's elements have that many, and otherwise 4.
void sort(std::int64_t length, backend::Matrix in, backend::Matrix out, std::byte* scratch);
void argsort(std::int64_t length, backend::Matrix in, backend::Matrix out, std::byte* scratch);

}  // namespace weir::cpu_backend
