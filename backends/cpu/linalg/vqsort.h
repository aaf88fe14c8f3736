// Highway's vectorised quicksort, for the two types that every sort is reduced to.
#pragma once

#include <cstdint>
#include <span>

namespace weir::cpu_backend {

// These are not stable, and no key may be NaN.
void vqsort(std::span<double> keys);
void vqsort(std::span<std::int32_t> keys);

}  // namespace weir::cpu_backend
