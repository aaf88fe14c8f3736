// Special functions, under the names of scipy.special. Integers are converted to f64.
// erf, erfc, erfinv, ndtr and sigmoid are in <weir/elementwise.h>.
#pragma once

#include "weir/array.h"
#include "weir/elementwise.h"

namespace weir {

/// log(1 + exp(x)).
[[nodiscard]] Array softplus(const Operand& x);

/// log(sigmoid(x)), without underflow.
[[nodiscard]] Array log_sigmoid(const Operand& x);

/// log(p / (1 - p)), the inverse of sigmoid.
[[nodiscard]] Array logit(const Operand& p);

// x log(y) and x log(1 + y), but 0 where x is 0 and y is not NaN.
[[nodiscard]] Array xlogy(const Operand& x, const Operand& y);
[[nodiscard]] Array xlog1py(const Operand& x, const Operand& y);

/// The logarithm of |Gamma(x)|.
[[nodiscard]] Array lgamma(const Operand& x);

/// The derivative of lgamma.
[[nodiscard]] Array digamma(const Operand& x);

/// The nth derivative of digamma, for n from 0 to 15.
[[nodiscard]] Array polygamma(int n, const Operand& x);

/// lgamma(a) + lgamma(b) - lgamma(a + b), without the cancellation that large arguments cause.
[[nodiscard]] Array betaln(const Operand& a, const Operand& b);

/// The logarithm of ndtr, accurate in both tails.
[[nodiscard]] Array log_ndtr(const Operand& x);

/// The inverse of ndtr: the standard normal quantile of a probability.
[[nodiscard]] Array ndtri(const Operand& x);

// The functions from here to the aliases are described in docs/special-functions.md. They take real
// arguments, are computed in f64 whatever their type, and give NaN outside their domains.

/// The gamma function, its reciprocal and its sign.
[[nodiscard]] Array gamma(const Operand& x);
[[nodiscard]] Array rgamma(const Operand& x);
[[nodiscard]] Array gammasgn(const Operand& x);

/// gamma(a) gamma(b) / gamma(a + b).
[[nodiscard]] Array beta(const Operand& a, const Operand& b);

/// The regularised lower incomplete gamma function P(a, x), and the upper one Q = 1 - P.
[[nodiscard]] Array gammainc(const Operand& a, const Operand& x);
[[nodiscard]] Array gammaincc(const Operand& a, const Operand& x);

/// The x at which gammainc(a, x) is p, and the x at which gammaincc(a, x) is q.
[[nodiscard]] Array gammaincinv(const Operand& a, const Operand& p);
[[nodiscard]] Array gammainccinv(const Operand& a, const Operand& q);

/// The regularised incomplete beta function I_x(a, b), and 1 - I_x(a, b).
[[nodiscard]] Array betainc(const Operand& a, const Operand& b, const Operand& x);
[[nodiscard]] Array betaincc(const Operand& a, const Operand& b, const Operand& x);

/// The x at which betainc(a, b, x) is p, and the x at which betaincc(a, b, x) is q.
[[nodiscard]] Array betaincinv(const Operand& a, const Operand& b, const Operand& p);
[[nodiscard]] Array betainccinv(const Operand& a, const Operand& b, const Operand& q);

/// The Bessel functions J and Y, and the modified Bessel functions I and K, of any real order v.
[[nodiscard]] Array jv(const Operand& v, const Operand& x);
[[nodiscard]] Array yv(const Operand& v, const Operand& x);
[[nodiscard]] Array iv(const Operand& v, const Operand& x);
[[nodiscard]] Array kv(const Operand& v, const Operand& x);

/// iv(v, x) exp(-|x|) and kv(v, x) exp(x), which stay in range for large x.
[[nodiscard]] Array ive(const Operand& v, const Operand& x);
[[nodiscard]] Array kve(const Operand& v, const Operand& x);

/// yv and kv with the order rounded toward zero to a whole number.
[[nodiscard]] Array yn(const Operand& n, const Operand& x);
[[nodiscard]] Array kn(const Operand& n, const Operand& x);

/// The Bessel functions of order 0 and 1, which are much faster than those of any order.
[[nodiscard]] Array j0(const Operand& x);
[[nodiscard]] Array j1(const Operand& x);
[[nodiscard]] Array y0(const Operand& x);
[[nodiscard]] Array y1(const Operand& x);
[[nodiscard]] Array i0(const Operand& x);
[[nodiscard]] Array i1(const Operand& x);
[[nodiscard]] Array k0(const Operand& x);
[[nodiscard]] Array k1(const Operand& x);
[[nodiscard]] Array i0e(const Operand& x);
[[nodiscard]] Array i1e(const Operand& x);
[[nodiscard]] Array k0e(const Operand& x);
[[nodiscard]] Array k1e(const Operand& x);

/// The spherical Bessel functions of whole order n >= 0, or their derivatives in x.
[[nodiscard]] Array spherical_jn(const Operand& n, const Operand& x, bool derivative = false);
[[nodiscard]] Array spherical_yn(const Operand& n, const Operand& x, bool derivative = false);

/// Riemann's zeta function.
[[nodiscard]] Array zeta(const Operand& x);

/// Hurwitz's zeta function: the sum of (k + q)^-x over k = 0, 1, 2 and so on, for x > 1.
[[nodiscard]] Array zeta(const Operand& x, const Operand& q);

/// The exponential integrals Ei(x), E_1(x) and E_n(x).
[[nodiscard]] Array expi(const Operand& x);
[[nodiscard]] Array exp1(const Operand& x);
[[nodiscard]] Array expn(const Operand& n, const Operand& x);

/// exp(x^2) erfc(x), which stays in range for large x.
[[nodiscard]] Array erfcx(const Operand& x);

/// sin(pi x) / (pi x), and 1 at 0.
[[nodiscard]] Array sinc(const Operand& x);

/// The complete elliptic integrals K(m), K(1 - p) and E(m), of the parameter m = k^2.
[[nodiscard]] Array ellipk(const Operand& m);
[[nodiscard]] Array ellipkm1(const Operand& p);
[[nodiscard]] Array ellipe(const Operand& m);

/// The incomplete elliptic integrals F(phi | m) and E(phi | m).
[[nodiscard]] Array ellipkinc(const Operand& phi, const Operand& m);
[[nodiscard]] Array ellipeinc(const Operand& phi, const Operand& m);

/// Carlson's symmetric elliptic integrals.
[[nodiscard]] Array elliprc(const Operand& x, const Operand& y);
[[nodiscard]] Array elliprd(const Operand& x, const Operand& y, const Operand& z);
[[nodiscard]] Array elliprf(const Operand& x, const Operand& y, const Operand& z);
[[nodiscard]] Array elliprg(const Operand& x, const Operand& y, const Operand& z);
[[nodiscard]] Array elliprj(const Operand& x, const Operand& y, const Operand& z, const Operand& p);

// SciPy's names.
[[nodiscard]] inline Array jn(const Operand& n, const Operand& x) { return jv(n, x); }
[[nodiscard]] inline Array expit(const Operand& x) { return sigmoid(x); }
[[nodiscard]] inline Array gammaln(const Operand& x) { return lgamma(x); }

}  // namespace weir
