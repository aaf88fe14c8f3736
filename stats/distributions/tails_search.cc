// Quantiles of any family of numbers, by a search that keeps the root in a bracket. It works on the
// logarithm of the smaller tail, and takes Newton's step where that makes progress.
#include "stats/distributions/tails.h"
#include "weir/loops.h"

namespace weir::stats::sited {
namespace {

constexpr double largest_double = std::numeric_limits<double>::max();

/// An increasing function that is 0 at the quantile, and its derivative if the family is
/// continuous.
struct Residual {
  Sited gap, slope;
};

Residual residual_at(const Family& family, const Tails& target, In x) {
  const Tails tails = tails_at(family, x);
  const Sited is_lower = target.is_lower();
  const Sited log_tail = where(is_lower, tails.lower, tails.upper);
  const Sited gap = where(is_lower, log_tail - target.lower, target.upper - log_tail);
  if (family.support().is_discrete()) return {gap, {not_a_number, x.site}};
  return {gap, exp(Sited{family.log_prob(x), x.site} - log_tail)};
}

/// A point that halves the bracket: first by sign, then by exponent and then by value. The exponent
/// moves away from 0 by doubling, so that ordinary roots are found without visiting extreme values.
Sited halfway(In low, In high, bool is_discrete) {
  const Sited is_negative = high <= 0;
  const Sited near = where(is_negative, -high, low);
  const Sited far = where(is_negative, -low, high);
  const Sited least = maximum(near, std::numeric_limits<double>::min());
  const Sited geometric =
      clip(sqrt(least) * sqrt(far), square(minimum(far, 0.5)), square(maximum(near, 2)));
  const Sited magnitude = where(far > 2 * least, geometric, near + 0.5 * (far - near));
  const Sited middle = where((low < 0) & (high > 0), 0, where(is_negative, -magnitude, magnitude));
  return is_discrete ? clip(floor(middle), low + 1, high - 1) : middle;
}

/// The quantile lies above `low` and at or below `high`. Once `done` holds, `point` is the result.
struct Search {
  Array point, low, high, last_step, done;
};

Search next_search(const Family& family, const Tails& target, const Search& state) {
  const Site site = target.lower.site;
  const Sited x{state.point, site};
  const Residual residual = residual_at(family, target, x);
  const Sited gap = stop_gradient(residual.gap);
  const Sited slope = stop_gradient(residual.slope);
  const Sited low = where(gap < 0, x, state.low);
  const Sited high = where(gap < 0, state.high, x);

  const Sited step = abs(gap / slope);
  const Sited newton = x - gap / slope;
  const Sited middle = halfway(low, high, family.support().is_discrete());
  const Sited makes_progress = (newton > low) & (newton < high) & (2 * step < state.last_step);
  const Sited proposal = where(makes_progress, newton, middle);

  const Sited is_root = (slope > 0) & (abs(gap) <= -4e-16 * stop_gradient(target.smaller()));
  const Sited is_close = (abs(gap) < 1e-7) & (step <= 1e-10 * abs(x));
  const Sited is_exhausted = ~((middle > low) & (middle < high));
  const Sited next = where(is_close, clip(newton, low, high),
                           where(is_root, x, where(is_exhausted, high, proposal)));
  const Sited was_done{state.done, site};
  return {where(was_done, x, if_valid(~isnan(gap), next)), low, high, abs(proposal - x),
          was_done | is_root | is_close | is_exhausted | isnan(gap)};
}

/// Gives a root the derivatives that the implicit function theorem implies. Each Newton step here
/// has a length of 0, and takes the number of correct orders from n to 2 n + 1.
Sited with_implicit_derivatives(const Family& family, const Tails& target, Sited x) {
  for (int i = 0; i < 2; ++i) {
    const auto [gap, slope] = residual_at(family, target, x);
    const Sited is_regular = isfinite(gap) & isfinite(slope) & (slope > 0);
    x = where(is_regular, x - (gap - stop_gradient(gap)) / slope, x);
  }
  return x;
}

}  // namespace

Sited search_for_tails(const Family& family, const Tails& target, const Array& guess) {
  const Site site = target.lower.site;
  const Range range = range_of(family.support(), site);
  const Shape shape =
      broadcast_shapes({target.lower.shape(), target.upper.shape(), family.batch_shape(),
                        range.low.shape(), range.high.shape()},
                       site);
  const auto filled = [&](In x) { return broadcast_to(astype(stop_gradient(x), f64), shape); };
  const Sited low = filled(maximum(range.is_discrete ? range.low - 1 : range.low, -largest_double));
  const Sited high = filled(minimum(range.high, largest_double));
  Sited start = halfway(low, high, range.is_discrete);
  if (guess.has_value()) start = filled(where((guess > low) & (guess < high), guess, start));

  // Each iteration halves either the length of the step or the bracket, so the loop ends.
  const auto goes_on = [&](const Search& state) -> Array { return any(~Sited{state.done, site}); };
  const auto advance = [&](const Search& state) { return next_search(family, target, state); };
  const Search first{start, low, high, filled({infinity, site}), ~(low <= high)};
  const Sited found =
      stop_gradient(Sited{while_loop(goes_on, advance, first, {}, site).point, site});

  const Sited root = range.is_discrete ? found : with_implicit_derivatives(family, target, found);
  // A root that has rounded onto a bound moves with that bound, which may be infinite.
  const Sited is_at_low = range.is_discrete ? found <= low : found <= nextafter(low, high);
  return where(found >= high, range.high, where(is_at_low, range.low, root));
}

}  // namespace weir::stats::sited
