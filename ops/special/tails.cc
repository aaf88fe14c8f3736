// Both densities are log-concave in the variable u = log(x) or u = log(x / (1 - x)), so a tail is
// the density at its end times a falling_integral(). That takes the same time for all parameters.
// Two things are added for a small shape a, where the density falls only as exp(a u) below its
// mode:
//
// - The lower tail of shape a is that of shape a + 12, plus the first 12 terms of its series.
// - The lower tail may be near 1 even for a tiny x. The upper tail is then taken from a point above
//   x, and a series bridges the gap between the two points.
#include "ops/special/tails.h"

#include "ops/math/stirling.h"
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

constexpr int shape_shift = 12;

/// a^a exp(-a) / gamma(a): the density of the logarithm of a gamma variable, at its mode.
Array peak_density(const Array& a) {
  const Array small = a < stirling_from;
  return where(small, a, sqrt(a / (2 * pi))) *
         exp(where(small, a * (log(a) - 1) - lgamma(a + 1), -stirling_remainder(a)));
}

/// a log(m / a) - (m - a) for m = x scale: how far the logarithm of that density is below its peak,
/// at m. The caller gives m - a, which it can compute more accurately.
Array below_peak(const Array& a, const Array& x, const Array& scale, const Array& difference) {
  const Array ratio = x * (scale / a);
  const Array logarithm =
      where((ratio > 1e-100) & (ratio < 1e100), log(ratio), log(x) + (log(scale) - log(a)));
  return where(abs(difference) < 0.5 * a, a * small_log_excess(difference / a),
               a * logarithm - difference);
}

Array beta_peak(const Array& a, const Array& b) {
  const Array ordered = a < b;
  return peak_density(where(ordered, a, b)) *
         (peak_density(where(ordered, b, a)) / peak_density(a + b));
}

/// x^a y^b / B(a, b) is beta_peak() times the exponential of this.
Array below_beta_peak(const Array& a, const Array& b, const Array& x, const Array& y) {
  const Array excess = b * x - a * y;
  return below_peak(a, x, a + b, excess) + below_peak(b, y, a + b, -excess);
}

/// The first terms of a lower tail's series, and then the weight of the tail that remains. Term k
/// is weight / (a + k), and the next weight is that term times growth(k).
Leaves leading_terms(const Array& a, const std::function<Array(const Array&)>& growth) {
  return repeat(shape_shift, {number(0), number(1)}, [&](const Array& k, const Leaves& s) {
    const Array term = s[1] / (a + k);
    return Leaves{s[0] + term, term * growth(k)};
  });
}

/// The integral of t^(a - 1) f(t) from x to `end`, over end^a. f is the power series that starts
/// with 1 and whose coefficient n is ratio(n) times the one before. `span` is log(end / x).
Array bridge(const Array& a, const Array& x, const Array& end, const Array& span,
             const Array& terms, const std::function<Array(const Array&)>& ratio) {
  const Array w = -a * span;
  const Array first = span * (1 + w * exp_curvature(w));
  return repeat(terms, {first, number(1), exp(w)}, [&](const Array& k, const Leaves& s) {
    const Array factor = ratio(k + 1);
    const Array high = s[1] * (factor * end), low = s[2] * (factor * x);
    return Leaves{s[0] + (high - low) / (a + (k + 1)), high, low};
  })[0];
}

/// The lower tail over the density, for x up to about (a + 1) / (a + b + 2). With m the smaller of
/// x and y, the logarithm of the density bends by (a + b) (log(1 + m (exp(w) - 1)) - m w), where w
/// is the step in u or its negative.
Array lower_beta_ratio(const Array& a, const Array& b, const Array& x, const Array& y) {
  const Leaves series = leading_terms(a, [&](const Array& k) { return x * (a + b + k); });
  const Array total = a + b + shape_shift;
  const Array m = where(x < y, x, y), direction = where(x < y, -1.0, 1.0);
  const auto bend = [&](const Array& u) {
    const Array w = direction * u, excess = exp_excess(w), z = m * (w + excess);
    return total * where(z < 0.5, m * excess + small_log_excess(z), log1p(z) - m * w);
  };
  const Array slope = (a * y - b * x) + shape_shift * y;
  return series[0] + series[1] * falling_integral(slope, total * x * y, bend);
}

}  // namespace

Array Tail::probability(bool upper) const {
  const Array tail =
      where(exponent < -1500, 0, times_exp(mass, exponent) * nan_unless(mass < infinity));
  return where(upper ? is_upper : ~is_upper, tail, 1 - tail);
}

Tail gamma_tail(const Array& a, const Array& x) {
  const Array turn = stop_gradient(a + 1), span = log(turn) - log(x);
  const Array bridged = (x < turn) & (a < 0.5) & (a * span < 0.5);
  const Array lower = (x < turn) & ~bridged;
  const Array from = where(bridged, turn, x), direction = where(lower, -1.0, 1.0);
  const Array integral =
      falling_integral(where(lower, (a - x) + shape_shift, from - a), from,
                       [&](const Array& u) { return from * exp_excess(direction * u); });
  const Leaves series = leading_terms(a, [&](const Array&) { return x; });
  const Array ratio = where(lower, series[0] + series[1] * integral, integral);
  const Array gap =
      bridge(a, x, turn, span, where(bridged, 24, 0), [](const Array& n) { return -1 / n; });
  const Array peak = peak_density(a);
  return {~lower, below_peak(a, from, number(1), from - a),
          peak * where(bridged, ratio + exp(turn) * gap, ratio),
          peak * where(bridged, exp(turn - x - a * span), 1)};
}

Tail beta_tail(const Array& a, const Array& b, const Array& x, const Array& y) {
  const auto mirror_if = [](const Array& condition, const Leaves& v) {
    return Leaves{where(condition, v[1], v[0]), where(condition, v[0], v[1]),
                  where(condition, v[3], v[2]), where(condition, v[2], v[3])};
  };
  // The upper tail is the lower tail of the mirror image. Choose the image in which s < turn.
  const Array mirrored = x * (b + 1) > y * (a + 1);
  const Leaves image = mirror_if(mirrored, {a, b, x, y});
  const Array &p = image[0], &q = image[1], &s = image[2], &t = image[3];
  const Array turn = stop_gradient((p + 1) / (p + q + 2)), span = log(turn) - log(s);
  const Array bridged = (p < 0.5) & (p * span + log1p(p / q) < 0.5);
  const Leaves v = mirror_if(bridged, {p, q, where(bridged, turn, s), where(bridged, 1 - turn, t)});
  const Array ratio = lower_beta_ratio(v[0], v[1], v[2], v[3]);
  const Array gap =
      bridge(p, s, turn, span, where(bridged, 64, 0), [&](const Array& n) { return (n - q) / n; });
  const Array fall = -q * log1p(-turn);
  const Array peak = beta_peak(a, b);
  return {mirrored ^ bridged, below_beta_peak(v[0], v[1], v[2], v[3]),
          peak * where(bridged, ratio + exp(fall) * gap, ratio),
          peak * where(bridged, exp(fall + q * log1p(-s) - p * span), 1)};
}

// For a small shape the plain formulas do not cancel, and they have the right limits at the ends.

Density gamma_density(const Array& a, const Array& x) {
  const Array plain = xlogy(a - 1, x) - x - lgamma(a + 1);
  const Array centred = below_peak(a, x, number(1), x - a) - log(x);
  const Array small = a < stirling_from;
  const Array vanishes = (x == infinity) | (a == infinity) | ((x == 0) & ~small);
  return {where(vanishes, 1, where(small, a, peak_density(a))),
          where(vanishes, -infinity, where(small, plain, centred))};
}

Density beta_density(const Array& a, const Array& b, const Array& x) {
  const Array plain = xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b);
  const Array centred = below_beta_peak(a, b, x, 1 - x) - log(x * (1 - x));
  const Array small = minimum(a, b) < stirling_from;
  return {where(small, 1, beta_peak(a, b)),
          where(small, plain, where(x * (1 - x) == 0, -infinity, centred))};
}

}  // namespace weir::ops::special
