// Distributions that are truncated to an interval, which may be narrow, infinite or far in a tail.
//
// An infinite bound times a zero derivative is NaN. So each formula that would fail on an infinite
// bound sits in an arm of a where() that is not taken for such a bound.
#include <utility>

#include "stats/distributions/families.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The probability of a part of the interval is the ratio of the density to the density that is
/// truncated to that part. log_prob_on(from, to) gives the latter at x, as a logarithm.
template <class LogProbOn>
Tails tails_by_truncation(In x, In low, In high, const LogProbOn& log_prob_on) {
  const Sited whole = log_prob_on(low, high);
  const Sited lower = whole - log_prob_on(low, x);
  const Sited upper = whole - log_prob_on(x, high);
  // Where the density underflows even as a logarithm, the larger tail is NaN.
  const Sited is_lower = (lower < upper) | isnan(upper);
  return from_one_side(is_lower, where(is_lower, lower, upper));
}

struct TruncatedNormal : Formulas {
  static constexpr const char* name = "truncated_normal";
  static constexpr DType least = f64;
  static Support support(In /*loc*/, In /*scale*/, In low, In high) {
    return Support::interval(low, high);
  }

  /// The interval in units of the scale. It is mirrored about the mean if most of it lies below,
  /// so that it starts at the bound with the higher density.
  struct Interval {
    Sited direction;  ///< -1 if it is mirrored, and otherwise 1.
    Sited bound;      ///< Where it starts, in the units of x.
    Sited start, width;
  };
  static Interval standardised(In loc, In scale, In low, In high) {
    const Sited mirrored = (low - loc) + (high - loc) < 0;
    const Sited direction = where(mirrored, -1.0, 1.0);
    const Sited bound = where(mirrored, high, low);
    return {direction, bound, direction * (bound - loc) / scale, (high - low) / scale};
  }

  /// log(ndtr(-start) - ndtr(-end)), for an interval that is not narrow and starts below 12. There
  /// the mass beyond 50 is lost in rounding.
  static Sited log_mass(In start, In end) {
    const Sited beyond_start = log_ndtr(where(start < -50, 50, -start));
    const Sited beyond_end = log_ndtr(where(end > 50, -50, -end));
    return beyond_start + log(-expm1(beyond_end - beyond_start));
  }

  /// The log of Mills' ratio, which is the mass beyond z over the density at z. For z >= 12 the
  /// first term that its series, (1 - 1 / z^2 + 3 / z^4 - ...) / z, leaves out is below 3e-17.
  static Sited log_mills_ratio(In z) {
    const Sited step = square(1 / z);
    Sited series = -27 * step;
    for (int odd = 25; odd > 0; odd -= 2) series = -odd * step * (1 + series);
    return log1p(series) - log(z);
  }

  /// The log of an interval's mass over the density at its start, which is 12 or more.
  static Sited log_relative_mass_in_tail(In start, In width) {
    const Sited fall = width * (start + 0.5 * width);
    const Sited whole_tail = log_mills_ratio(start);
    const Sited share_kept = -expm1(log_mills_ratio(start + width) - whole_tail - fall);
    return whole_tail + where(fall > 750, 0, log(share_kept));
  }

  /// The log of a narrow interval's mean density over that at its middle. The ratio is the sum over
  /// even n of He_n(middle) half_width^n / (n + 1)!, where He_n are the Hermite polynomials.
  static Sited log_relative_mean_density(In middle, In half_width) {
    const Sited slope = middle * half_width;
    const Sited curvature = square(half_width);
    Sited before = slope;
    Sited term = square(slope) - curvature;
    double factorial = 6;
    Sited series = term * (1 / factorial);
    for (int n = 3; n <= 14; ++n) {
      before = std::exchange(term, slope * term - (n - 1) * curvature * before);
      factorial *= n + 1;
      if (n % 2 == 0) series = series + term * (1 / factorial);
    }
    return log1p(series);
  }

  /// In a tail and on a narrow interval, the normal density and the mass would cancel. There both
  /// are measured against the density at a point of the interval.
  static Sited log_prob(In x, In loc, In scale, In low, In high) {
    const auto [direction, bound, start, width] = standardised(loc, scale, low, high);
    const Sited end = where(direction < 0, loc - low, high - loc) / scale;
    const Sited z = (x - loc) / scale;
    const Sited central = -0.5 * z * z - (log(scale) + log_root_two_pi + log_mass(start, end));

    const Sited past_start = direction * (x - bound) / scale;
    const Sited in_tail = -past_start * (start + 0.5 * past_start) -
                          (log(scale) + log_relative_mass_in_tail(start, width));

    const Sited middle = start + 0.5 * width;
    const Sited past_middle = past_start - 0.5 * width;
    const Sited narrow = -past_middle * (middle + 0.5 * past_middle) -
                         (log(high - low) + log_relative_mean_density(middle, 0.5 * width));

    const Sited is_narrow = (width < 0.5) & (middle * width < 0.5);
    const Sited inside = where(is_narrow, narrow, where(start < 12, central, in_tail));
    return if_valid((scale > 0) & (low < high), impossible_where((x < low) | (x > high), inside));
  }

  /// Where the draws span less than 1e-4 of the scale, loc + scale z has too few digits for them.
  /// There the log density is linear to within 1e-8, and they are drawn as a truncated exponential.
  static Sited draw(const Draw& draw, In loc, In scale, In low, In high) {
    const auto in_units = [&](In bound) {
      return where(isfinite(bound), (bound - loc) / scale, stop_gradient(bound));
    };
    const Sited z =
        draw(random::truncated_normal(draw.key, in_units(low), in_units(high), draw.shape));

    const auto [direction, bound, start, width] = standardised(loc, scale, low, high);
    const Sited u = draw.uniform();
    const Sited fall = start * width;
    const Sited share_kept = where(fall > 750, 1, -expm1(-fall));
    const Sited distance =
        where(abs(fall) < 1e-8, u * (high - low), -log1p(-u * share_kept) * (scale / start));

    const Sited x =
        where((width < 1e-4) | (start > 1e4), bound + direction * distance, loc + scale * z);
    return if_valid((scale > 0) & (low < high), clip(x, low, high));
  }
  static Tails log_tails(In x, In loc, In scale, In low, In high) {
    return tails_by_truncation(x, low, high,
                               [&](In from, In to) { return log_prob(x, loc, scale, from, to); });
  }
};

/// With s = index + 1, the log of x has a density proportional to exp(s log(x)). It is measured
/// from the peak, the bound at which that is highest, and falls from there at the rate |s|.
struct PowerLaw : Formulas {
  static constexpr const char* name = "power_law";
  static constexpr DType least = f64;
  static constexpr OpenInterval draws_within{0, infinity};
  static Support support(In /*index*/, In low, In high) { return Support::interval(low, high); }

  struct Decay {
    Sited peak, rate;
    Sited span;  ///< log(high / low), which is infinite if the interval reaches 0 or infinity.
  };
  static Decay decay_of(In index, In low, In high) {
    const Sited s = index + 1;
    return {where(s > 0, high, low), where(s > 0, s, -s),
            where(high < 2 * low, log1p((high - low) / low), log(high) - log(low))};
  }

  /// The log of (1 - exp(-rate span)) / rate. That form has an inaccurate derivative near a rate of
  /// 0, where it is better written as span exp(-t) sinh(t) / t, with t = rate span / 2. The first
  /// term that the series of log(sinh(t) / t) leaves out is below 3e-18.
  static Sited log_total(const Decay& decay, In low, In high) {
    const auto& [peak, rate, span] = decay;
    const Sited t = 0.5 * rate * span;
    const Sited t2 = square(t);
    const Sited series = t2 * (1.0 / 6 + t2 * (-1.0 / 180 + t2 * (1.0 / 2835 - t2 / 37800)));
    // On an infinite span nothing is cut off. This power is 0, but supplies the derivative with
    // respect to `low` at 0.
    const Sited cut_off = where(low == 0, pow(low / stop_gradient(high), stop_gradient(rate)), 0);
    const Sited share_kept = where(span == infinity, 1 - cut_off, -expm1(-2 * t));
    return where(t2 < 0.0025, log(span) - t + series, log(share_kept) - log(rate));
  }

  static Sited log_prob(const Variate& at, In index, In low, In high) {
    In x = at.value();
    const Decay decay = decay_of(index, low, high);
    const Sited log_peak = log(decay.peak);
    const Sited offset = (x - decay.peak) / decay.peak;
    const Sited relative =
        where(abs(offset) < 0.5, index * log1p(offset), at.log_power(index) - index * log_peak);
    const Sited total = log_peak + log_total(decay, low, high);
    return if_valid(isfinite(total), impossible_where((x < low) | (x > high), relative - total));
  }

  /// Inverts the distribution function, from the peak.
  static Sited draw(const Draw& draw, In index, In low, In high) {
    const Decay decay = decay_of(index, low, high);
    const auto& [peak, rate, span] = decay;
    const Sited u = draw.uniform();
    const Sited s = index + 1;
    const Sited share_kept = where(span == infinity, 1, -expm1(-rate * span));
    const Sited far = log(peak) + log1p(-where(s > 0, 1 - u, u) * share_kept) / s;
    const Sited near = log(low) + span * u * (1 + 0.5 * (1 - u) * s * span);
    const Sited x = exp(where(rate * span < 1e-7, near, far));
    return if_valid(isfinite(log(peak) + log_total(decay, low, high)), clip(x, low, high));
  }
  static Tails log_tails(In x, In index, In low, In high) {
    return tails_by_truncation(
        x, low, high, [&](In from, In to) { return log_prob(Variate(x), index, from, to); });
  }
};

}  // namespace

Distribution truncated_normal(const Operand& loc, const Operand& scale, const Operand& low,
                              const Operand& high) {
  return distribution_of<TruncatedNormal>(loc, scale, low, high);
}

Distribution power_law(const Operand& index, const Operand& low, const Operand& high) {
  return distribution_of<PowerLaw>(index, low, high);
}

}  // namespace weir::stats
