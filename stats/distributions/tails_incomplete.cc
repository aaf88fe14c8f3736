// The logarithms of the incomplete gamma and beta functions.
//
// Where a tail is too small for gammainc() or betainc(), it is the density's kernel over a
// continued fraction, b(0) + a(1) / (b(1) + a(2) / (b(2) + ...)). That far out, about 21 standard
// deviations for large shapes, a few terms reach working precision.
#include "stats/distributions/families_stirling.h"
#include "stats/distributions/tails.h"

namespace weir::stats::sited {
namespace {

/// The continued fraction takes over below this probability or argument. Their squares are still in
/// range, so that second derivatives are finite.
constexpr double remote = 1e-100;

template <class Numerator, class Denominator>
Sited continued_fraction(const Numerator& numerator, const Denominator& denominator) {
  constexpr int terms = 7;
  Sited value = denominator(terms);
  for (int m = terms; m > 0; --m) value = denominator(m - 1) + numerator(m) / value;
  return value;
}

/// DiDonato and Morris's fraction for the lower tail of beta(a, b) at x. It takes b x and the
/// deficit a (1 - x) - b x, so that x = 0 gives its limit for gamma(a, 1) at the point b x.
Sited lower_tail_fraction(In a, In x, In bx, In deficit) {
  const auto share = [&](int m) { return m * (bx - m * x) / (a + (2 * m - 1)); };
  return continued_fraction(
      [&](int m) {
        return share(m) * ((a + (m - 1)) / (a + (2 * m - 1))) * ((a + (m - 1)) * x + bx);
      },
      [&](int m) {
        const Sited last = (a + m) / (a + (2 * m + 1)) * (deficit + 1 + m * (2 - x));
        return m == 0 ? last : m + share(m) + last;
      });
}

/// Legendre's fraction for the upper tail of gamma(a, 1).
Sited upper_tail_fraction(In a, In x) {
  const Sited excess = x - a;
  return continued_fraction([&](int m) { return m * (a - m); },
                            [&](int m) { return excess + (2 * m + 1); });
}

Outcome either(In first_is_chosen, const Outcome& first, const Outcome& second) {
  return {where(first_is_chosen, first.chance, second.chance),
          where(first_is_chosen, first.log_chance, second.log_chance)};
}

}  // namespace

Tails gamma_tails(In a, In x, In log_x) {
  const Sited is_tiny = x < remote;
  const Sited is_infinite = x == infinity;
  const Sited safe = where(is_tiny | is_infinite, 1, x);
  const Sited p = gammainc(a, safe);
  const Sited q = gammaincc(a, safe);
  const Sited is_lower = is_tiny | ((p < q) & ~is_infinite);
  const Sited smaller = where(is_lower, p, q);

  const Sited fraction =
      where(is_lower, lower_tail_fraction(a, {0.0, x.site}, x, a - x), upper_tail_fraction(a, x));
  const Sited far = log_gamma_kernel(a, x, log_x) - log(fraction);
  const Sited log_tail = where(is_tiny | (smaller < remote), far, log(smaller));
  return from_one_side(is_lower, where(is_infinite, -infinity, log_tail));
}

Tails beta_tails(In a, In b, const Outcome& x, const Outcome& y) {
  // The special functions get the smaller of x and y, which has not been rounded towards 1.
  const Sited is_mirrored = y.chance < x.chance;
  const Sited point = where(is_mirrored, y.chance, x.chance);
  const Sited is_tiny = point < remote;
  const Sited safe = where(is_tiny, 0.5, point);
  const Sited first = where(is_mirrored, b, a);
  const Sited second = where(is_mirrored, a, b);
  const Sited p = betainc(first, second, safe);
  const Sited q = betaincc(first, second, safe);
  const Sited is_before_point = is_tiny | (p < q);
  const Sited smaller = where(is_before_point, p, q);
  const Sited is_lower = where(is_mirrored, ~is_before_point, is_before_point);

  const Sited own_shape = where(is_lower, a, b);
  const Outcome own = either(is_lower, x, y);
  const Outcome other = either(is_lower, y, x);
  const Sited bx = where(is_lower, b, a) * own.chance;
  const Sited fraction =
      lower_tail_fraction(own_shape, own.chance, bx, own_shape * other.chance - bx);
  const Sited far = log_beta_kernel(a, b, x, y) - log(fraction);
  return from_one_side(is_lower, where(is_tiny | (smaller < remote), far, log(smaller)));
}

}  // namespace weir::stats::sited
