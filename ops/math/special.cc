// Special functions: softplus, logit, xlogy, the gamma and beta functions, and the normal CDF.
#include "weir/special.h"

#include <cmath>
#include <limits>

#include "core/base/caller.h"
#include "ops/math/derivative_terms.h"
#include "ops/math/formula.h"
#include "ops/math/stirling.h"
#include "ops/trace/call.h"
#include "ops/transforms/custom.h"

namespace weir {
namespace {

using core::Fn;
using ops::bernoulli;
using ops::call;
using ops::in_floats;
using ops::Leaves;
using ops::map;
using ops::stirling_from;
using ops::stirling_remainder;

using ops::infinity;
constexpr double log_root_two_pi = 0.91893853320467274178;

/// log(1 + exp(x)).
Array log1p_exp(const Array& x) {
  return ops::with_derivative(
      x, [](const Array& v) { return where(v < 0, 0, v) + ops::precise_log1p(exp(-abs(v))); },
      [](const Array& v, const Array&) { return ops::Logistic(v).value; });
}

/// x log(offset + y) for an offset of 0 or 1, defined as 0 where x is 0.
Array times_logarithm(const Array& x, const Array& y, int offset) {
  const auto logarithm = [=](const Array& v) {
    return offset == 0 ? log(v) : ops::precise_log1p(v);
  };
  const auto value = [=](const Leaves& at) {
    return where((at[0] == 0) & ~isnan(at[1]), 0, at[0] * logarithm(at[1]));
  };
  const auto tangent = [=](const Leaves& at, const Leaves& tangents, const Array&) {
    // Where x and the logarithm's argument are both 0, the partial derivative in y is 0 but changes
    // infinitely fast with x. sqrt|x| has the same value and slope.
    const Array argument = offset + at[1];
    const Array in_y = where((at[0] == 0) & (argument == 0), sqrt(abs(at[0])), at[0] / argument);
    return ops::weighted_sum(tangents, {logarithm(at[1]), in_y});
  };
  return ops::with_tangent({x, y}, ops::type_of(x), value, tangent);
}

/// Stirling's formula stands in for each lgamma of a large argument, so that the parts which would
/// cancel can be left out.
Array log_beta(const Array& a, const Array& b) {
  const Array p = where(a < b, a, b);
  const Array q = where(a < b, b, a);
  const Array sum = p + q;
  const Array log_q = log(q);
  const Array growth = log1p(p / q);  // log(sum / q)
  const Array shared = (stirling_remainder(q) - stirling_remainder(sum)) - (q - 0.5) * growth;

  const Array neither_large = lgamma(p) + (lgamma(q) - lgamma(sum));
  const Array one_large = lgamma(p) + ((shared + p) - p * (log_q + growth));
  const Array both_large =
      (p - 0.5) * (log(p / q) - growth) +
      (shared - 0.5 * (log_q + growth) + (log_root_two_pi + stirling_remainder(p)));
  const Array finite = where(p >= stirling_from, both_large,
                             where(minimum(q, sum) >= stirling_from, one_large, neither_large));
  return where((q == infinity) & (p > 0), -infinity, finite);
}

/// b / (a + b), in a form whose derivatives do not cancel whichever is larger.
Array share_of_sum(const Array& b, const Array& a) {
  return where(b < a, b / (a + b), 1 - a / (a + b));
}

/// digamma(a + b) - digamma(a), which stays accurate where b is much smaller than a. The recurrence
/// moves a up to z, where the asymptotic series holds. Its terms then differ by multiples of 1 -
/// r^k = (1 - r) (1 + r + ... + r^(k - 1)), with r = z / (z + b).
Array digamma_difference(const Array& a, const Array& b) {
  const Array z = a + stirling_from;
  const Array r = share_of_sum(z, b);
  Array series = 0.5 / z, inverse_power = 1.0, powers_of_r = 0.0;
  for (int k = 2; k <= 2 * static_cast<int>(bernoulli.size()); k += 2) {
    inverse_power = inverse_power * square(1 / z);
    powers_of_r = 1 + r * (1 + r * powers_of_r);
    series = series + bernoulli[k / 2 - 1] / k * inverse_power * powers_of_r;
  }
  Array rise = log1p(b / z) + share_of_sum(b, z) * series;
  for (int k = 0; k < stirling_from; ++k) rise = rise + share_of_sum(b, a + k) / (a + k);
  return where((a > 0) & (b > 0) & isfinite(a + b), rise, digamma(a + b) - digamma(a));
}

Array differentiable_log_beta(const Array& a, const Array& b) {
  const auto tangent = [](const Leaves& at, const Leaves& tangents, const Array&) {
    return ops::weighted_sum(
        tangents, {-digamma_difference(at[0], at[1]), -digamma_difference(at[1], at[0])});
  };
  return ops::with_tangent(
      {a, b}, ops::type_of(a), [](const Leaves& at) { return log_beta(at[0], at[1]); }, tangent);
}

/// log B(a, b), including the poles. With p = min(a, b) and q = max(a, b), poles of both Gamma(p)
/// and Gamma(p + q) would give infinity minus infinity. Those poles cancel if q is a positive
/// integer, which leaves B(1 - p - q, q).
Array log_beta_with_poles(const Array& a, const Array& b) {
  const Array p = minimum(a, b);
  const Array q = maximum(a, b);
  const Array is_pole = (p <= 0) & (p == floor(p));
  const Array cancels = is_pole & isfinite(p) & (q > 0) & (q == floor(q)) & (p + q <= 0);
  const auto reflected = [&](const Array& x) { return where(cancels & (x < 0), 1 - p - q, x); };
  return where(is_pole & ~cancels, infinity, differentiable_log_beta(reflected(a), reflected(b)));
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
  return call("softplus", x, [&] { return in_floats(*x, log1p_exp); });
}

Array log_sigmoid(const Operand& x) {
  return call("log_sigmoid", x,
              [&] { return in_floats(*x, [](const Array& v) { return -log1p_exp(-v); }); });
}

Array logit(const Operand& p) {
  return call("logit", p, [&] {
    // From 1/4 up, 2 p - 1 is exact.
    const auto value = [](const Array& v) {
      return where(v < 0.25, log(v / (1 - v)), 2 * atanh(2 * v - 1));
    };
    const auto derivative = [](const Array& v, const Array&) { return 1 / (v * (1 - v)); };
    return in_floats(*p,
                     [&](const Array& v) { return ops::with_derivative(v, value, derivative); });
  });
}

Array xlogy(const Operand& x, const Operand& y) {
  return call({"xlogy", x.site(), {&x, &y}}, [&] {
    return ops::in_floats_alike(
        *x, *y, [](const Array& a, const Array& b) { return times_logarithm(a, b, 0); });
  });
}

Array xlog1py(const Operand& x, const Operand& y) {
  return call({"xlog1py", x.site(), {&x, &y}}, [&] {
    return ops::in_floats_alike(
        *x, *y, [](const Array& a, const Array& b) { return times_logarithm(a, b, 1); });
  });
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

}  // namespace weir
