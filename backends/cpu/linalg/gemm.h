// The matrix product, on one thread and in memory that the caller provides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/linalg/matrix.h"

namespace weir::cpu_backend {

using backend::Matrix;

enum class Into : std::uint8_t { overwrite, add, subtract };

// Puts a[m,k] b[k,n] into c[m,n]; k may be 0.
//
// c is f32 or f64, and the product is computed in that type. c's elements must not overlap each
// other or any other argument. a and b are f16, bf16, f32 or f64, and no wider than c. `scratch` is
// aligned to 64 bytes and may have any size: up to 512 KiB are used, and a smaller size only costs
// time.
//
// The order of summation depends on the sizes, the strides, the size of the scratch and the
// instruction set, and never on an address.
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, Matrix a, Matrix b, Matrix c,
          std::span<std::byte> scratch, Into into = Into::overwrite);

}  // namespace weir::cpu_backend
