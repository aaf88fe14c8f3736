// A seeded generator of programs, with gradients.
#pragma once

#include <cstdint>

#include "tests/support/reference.h"

namespace weir::test {

/// Arrays of a few related shapes. Some are transposed, reversed or widened views.
Arrays random_arguments(std::uint64_t seed);

/// The same seed gives the same operations each time that the function is traced.
Function random_program(std::uint64_t seed);

}  // namespace weir::test
