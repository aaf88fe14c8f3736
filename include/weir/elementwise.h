// Elementwise operations. Operands are broadcast and promoted as in NumPy.
#pragma once

#include "weir/array.h"

namespace weir {

// Arithmetic. Integers wrap, and their quotient is f64.
[[nodiscard]] Array add(const Operand& a, const Operand& b);
[[nodiscard]] Array subtract(const Operand& a, const Operand& b);
[[nodiscard]] Array multiply(const Operand& a, const Operand& b);
[[nodiscard]] Array divide(const Operand& a, const Operand& b);
[[nodiscard]] Array negative(const Operand& x);
[[nodiscard]] Array abs(const Operand& x);
[[nodiscard]] Array sign(const Operand& x);
[[nodiscard]] Array square(const Operand& x);

/// a to the power b. A whole C++ number of at most 4 as the exponent gives multiplications.
[[nodiscard]] Array pow(const Operand& a, const Operand& b);

// These give NaN if an operand is NaN. At a tie each side has half of the slope.
[[nodiscard]] Array maximum(const Operand& a, const Operand& b);
[[nodiscard]] Array minimum(const Operand& a, const Operand& b);
[[nodiscard]] Array clip(const Operand& x, const Operand& low, const Operand& high);

// Elementary and special functions. Integers are converted to f64.
[[nodiscard]] Array sqrt(const Operand& x);
[[nodiscard]] Array exp(const Operand& x);
[[nodiscard]] Array expm1(const Operand& x);
[[nodiscard]] Array log(const Operand& x);
[[nodiscard]] Array log1p(const Operand& x);
[[nodiscard]] Array sin(const Operand& x);
[[nodiscard]] Array cos(const Operand& x);
[[nodiscard]] Array tanh(const Operand& x);
[[nodiscard]] Array sigmoid(const Operand& x);
[[nodiscard]] Array erf(const Operand& x);
[[nodiscard]] Array erfc(const Operand& x);
[[nodiscard]] Array erfinv(const Operand& x);
[[nodiscard]] Array floor(const Operand& x);
[[nodiscard]] Array ceil(const Operand& x);
[[nodiscard]] Array logaddexp(const Operand& a, const Operand& b);

/// The standard normal distribution function.
[[nodiscard]] Array ndtr(const Operand& x);

// Comparisons and tests, which give booleans.
[[nodiscard]] Array equal(const Operand& a, const Operand& b);
[[nodiscard]] Array not_equal(const Operand& a, const Operand& b);
[[nodiscard]] Array less(const Operand& a, const Operand& b);
[[nodiscard]] Array less_equal(const Operand& a, const Operand& b);
[[nodiscard]] Array greater(const Operand& a, const Operand& b);
[[nodiscard]] Array greater_equal(const Operand& a, const Operand& b);
[[nodiscard]] Array isnan(const Operand& x);
[[nodiscard]] Array isinf(const Operand& x);
[[nodiscard]] Array isfinite(const Operand& x);

// Logic, in which any nonzero value is true. On booleans, & | and ~ do the same.
[[nodiscard]] Array logical_and(const Operand& a, const Operand& b);
[[nodiscard]] Array logical_or(const Operand& a, const Operand& b);
[[nodiscard]] Array logical_not(const Operand& x);

// Bits of integers and booleans. A shift by the width or more, or by less than 0, shifts all out.
[[nodiscard]] Array bitwise_and(const Operand& a, const Operand& b);
[[nodiscard]] Array bitwise_or(const Operand& a, const Operand& b);
[[nodiscard]] Array bitwise_xor(const Operand& a, const Operand& b);
[[nodiscard]] Array left_shift(const Operand& a, const Operand& b);
[[nodiscard]] Array right_shift(const Operand& a, const Operand& b);
[[nodiscard]] Array bitwise_not(const Operand& x);

/// `a` where the condition holds, else `b`. The arm not taken never reaches a gradient.
[[nodiscard]] Array where(const Operand& condition, const Operand& a, const Operand& b);

/// The same values, with a slope of zero.
[[nodiscard]] Array stop_gradient(const Operand& x);

inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Array operator-(const Operand& x) { return negative(x); }
inline Array operator~(const Operand& x) { return bitwise_not(x); }

// These rebind `a`, and reuse its storage if no other handle shares it.
Array& operator+=(Array& a, const Operand& b);
Array& operator-=(Array& a, const Operand& b);
Array& operator*=(Array& a, const Operand& b);
Array& operator/=(Array& a, const Operand& b);

}  // namespace weir
