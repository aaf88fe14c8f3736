// Joining complex numbers and taking them apart. Arithmetic, abs and the elementary functions in
// <weir/elementwise.h> take complex arrays too, and std::complex is a number like any other.
#pragma once

#include "weir/array.h"

namespace weir {

/// real + i imag, from two real arrays. It is c64 if they are floats of at most 32 bits.
[[nodiscard]] Array make_complex(const Operand& real, const Operand& imag);

// These take real arrays too, whose imaginary part is zero.
[[nodiscard]] Array real(const Operand& z);
[[nodiscard]] Array imag(const Operand& z);
[[nodiscard]] Array conj(const Operand& z);
[[nodiscard]] inline Array conjugate(const Operand& z) { return conj(z); }

/// The argument of z in radians, from -pi to pi.
[[nodiscard]] Array angle(const Operand& z);

}  // namespace weir
