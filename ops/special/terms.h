// Formulas that several special functions are made of. They take f64 arrays.
#pragma once

#include <span>

#include "ops/special/evaluate.h"

namespace weir::ops::special {

/// c[0] + c[1] x + c[2] x^2 + ...
Array polynomial(std::span<const double> c, const Array& x);

/// The first terms of the series 1 + ratio(1) x + ratio(1) ratio(2) x^2 + ...
Array power_series(int terms, const std::function<double(double)>& ratio, const Array& x);

/// Evaluates a fitted function of coefficients.h.
Array fitted(std::span<const double> fit, const Array& x);

inline Array is_whole(const Array& x) { return x == floor(x); }

/// (-1)^n, for a whole n.
inline Array parity(const Array& n) { return 1 - 2 * (n - 2 * floor(0.5 * n)); }

/// 1, or NaN where the condition fails. As a factor it makes the derivatives NaN too, which a
/// `where` would make zero.
inline Array nan_unless(const Array& condition) { return where(condition, 1, not_a_number); }

/// sin(pi x) and, for x >= 0, cos(pi x). Their zeros are exact.
Array sin_pi(const Array& x);
Array cos_pi(const Array& x);

/// factor exp(x), where exp(x) alone may be out of range.
Array times_exp(const Array& factor, const Array& x);

/// (exp(x) - 1 - x) / x^2, for |x| up to about 1/2.
Array exp_curvature(const Array& x);

/// exp(x) - 1 - x, without cancellation, for |x| up to about 5.
Array exp_excess(const Array& x);

/// log(1 + x) - x, for |x| up to 1/2.
Array small_log_excess(const Array& x);

/// The integral of exp(-slope u - bend(u)) over u > 0, for scalars. bend(u) is convex, and starts
/// as curvature u^2 / 2. The exponent must fall to -41 before u is about 5.
Array falling_integral(const Array& slope, const Array& curvature,
                       const std::function<Array(const Array&)>& bend);

}  // namespace weir::ops::special
