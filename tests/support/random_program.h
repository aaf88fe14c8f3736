// A seeded generator of programs, with gradients.
#pragma once

#include <cstdint>

#include "tests/support/reference.h"

namespace weir::test {

/// Arrays of a few related shapes. Some are transposed, reversed or widened views.
Arrays random_arguments(std::uint64_t seed);

/// The same seed gives the same operations each time that the function is traced.
Function random_program(std::uint64_t seed);

/// The gradient and the value of a sum over a function's results.
Function with_gradient(const Function& forward);

/// Two fields with a long axis, and a scalar.
Arrays shifted_arguments(std::uint64_t seed);

/// A program of shifts, windows, boundary conditions, running sums and nested loops along such
/// axes.
Function shifted_program(std::uint64_t seed);

/// One step of such a program that has only shifts and boundary conditions, and keeps the shape.
Array random_stencil(std::uint64_t seed, const Array& x, const Array& other);

}  // namespace weir::test
