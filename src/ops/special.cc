#include "weir/special.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/formula.h"

namespace weir {
namespace {

using core::Fn;
using ops::call;
using ops::in_floats;
using ops::map;

using ops::infinity;
constexpr double log_root_two_pi = 0.91893853320467274178;

/// max(x, 0) + log1p(exp(-|x|)). At 0, the slopes of maximum and abs would not add up to a half.
Array soft_ramp(const Array& x) {
  const Array negative = x < 0;
  return where(negative, 0, x) + ops::precise_log1p(exp(where(negative, x, -x)));
}

/// x times the logarithm of y. Where x is 0 the slope in x is still that logarithm.
Array weighted(const Array& x, const Array& y, const Array& logarithm) {
  return where((x == 0) & ~isnan(y), map(Fn::times, {x, logarithm}), x * logarithm);
}

/// From here up, the first term that `stirling_rest` leaves out is below 2e-18.
constexpr double stirling_from = 10;

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2): the sum over even k of
/// B(k) / (k (k - 1) x^(k - 1)).
Array stirling_rest(const Array& x) {
  constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                    5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  const Array inverse = 1 / x;
  const Array step = square(inverse);
  Array sum;
  for (int k = 2 * static_cast<int>(bernoulli.size()); k > 0; k -= 2) {
    const double term = bernoulli[k / 2 - 1] / (k * (k - 1));
    sum = sum.has_value() ? sum * step + term : Array(term);
  }
  return sum * inverse;
}

/// Stirling's formula stands in for each lgamma of a large argument, so that the parts which would
/// cancel can be left out.
Array log_beta(const Array& a, const Array& b) {
  const Array p = where(a < b, a, b);
  const Array q = where(a < b, b, a);
  const Array sum = p + q;
  const Array log_q = log(q);
  const Array growth = log1p(p / q);  // log(sum / q)
  const Array shared = (stirling_rest(q) - stirling_rest(sum)) - (q - 0.5) * growth;

  const Array neither_large = lgamma(p) + (lgamma(q) - lgamma(sum));
  const Array one_large = lgamma(p) + ((shared + p) - p * (log_q + growth));
  const Array both_large = (p - 0.5) * (log(p / q) - growth) +
                           (shared - 0.5 * (log_q + growth) + (log_root_two_pi + stirling_rest(p)));
  const Array finite = where(p >= stirling_from, both_large,
                             where(minimum(q, sum) >= stirling_from, one_large, neither_large));
  return where((q == infinity) & (p > 0), -infinity, finite);
}

/// At a pole of Gamma(p), the terms would be infinity less infinity if Gamma(p + q) had one too.
/// Those two cancel where q is whole and positive, which leaves B(1 - p - q, q).
Array log_beta_with_poles(const Array& a, const Array& b) {
  const Array p = minimum(a, b);
  const Array q = maximum(a, b);
  const Array is_pole = (p <= 0) & (p == floor(p));
  const Array cancels = is_pole & isfinite(p) & (q > 0) & (q == floor(q)) & (p + q <= 0);
  const auto reflected = [&](const Array& x) { return where(cancels & (x < 0), 1 - p - q, x); };
  return where(is_pole & ~cancels, infinity, log_beta(reflected(a), reflected(b)));
}

/// Below `far`, ndtr(x) = exp(-x^2 / 2) / (-x sqrt(2 pi)) (1 - 1 / x^2 + 3 / x^4 - 15 / x^6 + ...).
Array log_normal_cdf(const Array& x) {
  constexpr double far = -12;
  constexpr int terms = 14;
  const Array step = square(1 / x);
  Array series = 0.0;
  for (int k = terms; k > 0; --k) series = (1 - 2 * k) * step * (1 + series);
  const Array asymptote = -0.5 * x * x - (log(-x) + (log_root_two_pi - log1p(series)));

  const Array tail = ndtr(where(x < 0, x, -x));
  return where(x < far, asymptote, where(x < 0, log(tail), ops::precise_log1p(-tail)));
}

}  // namespace

Array softplus(const Operand& x) {
  return call("softplus", x, [&] { return in_floats(*x, soft_ramp); });
}

Array log_sigmoid(const Operand& x) {
  return call("log_sigmoid", x,
              [&] { return in_floats(*x, [](const Array& v) { return -soft_ramp(-v); }); });
}

Array logit(const Operand& p) {
  return call("logit", p, [&] {
    // From 1/4 up, 2 p - 1 is exact.
    return in_floats(
        *p, [](const Array& v) { return where(v < 0.25, log(v / (1 - v)), 2 * atanh(2 * v - 1)); });
  });
}

Array xlogy(const Operand& x, const Operand& y) {
  return call({"xlogy", x.site(), {&x, &y}}, [&] {
    return in_floats(*x, *y, [](const Array& a, const Array& b) { return weighted(a, b, log(b)); });
  });
}

Array xlog1py(const Operand& x, const Operand& y) {
  return call({"xlog1py", x.site(), {&x, &y}}, [&] {
    return in_floats(*x, *y, [](const Array& a, const Array& b) {
      return weighted(a, b, ops::precise_log1p(b));
    });
  });
}

Array lgamma(const Operand& x) {
  return call("lgamma", x, [&] { return map(Fn::lgamma, {*x}); });
}

Array digamma(const Operand& x) {
  return call("digamma", x, [&] { return map(Fn::digamma, {*x}); });
}

Array polygamma(int n, const Operand& x) {
  return call("polygamma", x, [&] {
    if (n < 0 || n > 15) core::fail<ValueError>("the order is ", n, ", and must be from 0 to 15.");
    if (n == 0) return digamma(*x);
    double factor = -1;
    for (int k = 1; k <= n; ++k) factor *= -k;
    return in_floats(*x, [&](const Array& v) { return factor * map(Fn::zeta, {n + 1, v}); });
  });
}

Array betaln(const Operand& a, const Operand& b) {
  return call({"betaln", a.site(), {&a, &b}},
              [&] { return in_floats(*a, *b, log_beta_with_poles, f64); });
}

Array log_ndtr(const Operand& x) {
  return call("log_ndtr", x, [&] { return in_floats(*x, log_normal_cdf, f64); });
}

Array ndtri(const Operand& p) {
  return call("ndtri", p, [&] { return map(Fn::ndtri, {*p}); });
}

}  // namespace weir
