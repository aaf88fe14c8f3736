// Truncation and censoring of any distribution of numbers that has a distribution function.
#include <algorithm>
#include <cmath>
#include <utility>

#include "stats/distributions/families.h"
#include "weir/control.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The tighter of a given bound and a support's bound, which has no value if it is infinite.
Array inner_bound(In bound, const Array& own, bool is_low) {
  if (!own.has_value()) return bound;
  const auto first = known(bound);
  const auto second = known(own);
  if (first && second) return (*first > *second) == is_low ? bound.array : own;
  return where(is_low ? bound >= own : bound <= own, bound, own);
}

/// clip(), with the derivative of x where x lies on a bound.
Sited clamped(In x, In low, In high) { return where(x < low, low, where(x > high, high, x)); }

/// A distribution and two bounds. Everything is computed in f64 and rounded once.
class Bounded : public Family {
 public:
  Bounded(const char* operation, Distribution base, const Operand& low, const Operand& high)
      : operation_(operation),
        base_(std::move(base)),
        low_(given(operation, low)),
        high_(given(operation, high)),
        site_(low.site()) {
    require_numbers(operation, base_.family(), site_);
    const auto batch = joint_shape({base_.batch_shape(), low_.shape(), high_.shape()});
    if (!batch) {
      fail<ShapeError>(site_, operation, "bounds of shapes ", low_.shape(), " and ", high_.shape(),
                       " do not broadcast with a batch of shape ", base_.batch_shape(), ".");
    }
    batch_ = *batch;
    const Support own = base_.support();
    is_discrete_ = own.is_discrete();
    const auto from = known(low_);
    const auto to = known(high_);
    if (!from || !to) return;
    const double least = std::max(*from, known(own.low()).value_or(-infinity));
    const double most = std::min(*to, known(own.high()).value_or(infinity));
    if (!(is_discrete_ ? std::ceil(least) <= std::floor(most) : least < most)) {
      fail<ValueError>(site_, operation, "the bounds ", *from, " and ", *to,
                       " enclose no part of the support of ", base_.name(), ", which is ",
                       own.describe(), ".");
    }
  }

  std::string name() const override { return message(operation_, "(", base_.name(), ")"); }
  Shape batch_shape() const override { return batch_; }

  Support support() const override {
    const Support own = base_.support();
    const Sited low{inner_bound(whole_bound(low_, true, site_), own.low(), true), site_};
    const Sited high{inner_bound(whole_bound(high_, false, site_), own.high(), false), site_};
    return is_discrete_ ? Support::integers(low, high) : Support::interval(low, high);
  }

  Array log_prob(const Operand& x) const override {
    const Sited value{*x, x.site()};
    const Sited wide = astype(value, f64);
    return finished(value, {base_.log_prob(wide), x.site()});
  }

  Array log_prob_at(const Placement& x, Site site) const override {
    return finished({x.value, site}, {base_.log_prob_at(x, site), site});
  }

 protected:
  const Distribution& base() const { return base_; }

  /// The bounds in f64. For a discrete family they are moved inwards to whole numbers.
  Range bounds(Site site) const {
    return {astype(whole_bound(low_, true, site), f64),
            astype(whole_bound(high_, false, site), f64), is_discrete_};
  }

  static Sited is_ordered(const Range& range) {
    return range.is_discrete ? range.low <= range.high : range.low < range.high;
  }

  /// The type of a continuous family's draws.
  DType draw_type(Site site) const { return result_type_with(base_.family(), {low_, high_}, site); }

  /// Where a value lies. It is compared with the bounds in the type of the result, so that a value
  /// that was rounded from a bound is still on it.
  struct Position {
    Sited at_low, at_high, outside;
  };

  /// The log probability, from that of the base distribution.
  virtual Sited adjusted(In base_log_prob, const Position& position) const = 0;

 private:
  Sited whole_bound(const Array& bound, bool is_low, Site site) const {
    Sited end{bound, site};
    if (!is_discrete_ || !is_floating(bound.dtype())) return end;
    if (const auto value = known(bound))
      return {is_low ? std::ceil(*value) : std::floor(*value), site};
    return is_low ? ceil(end) : floor(end);
  }

  Array finished(In x, In base_log_prob) const {
    const DType result = result_type_with(base_.family(), {x, low_, high_}, x.site);
    const DType compared = is_discrete_ ? f64 : result;
    const Range range = bounds(x.site);
    const Sited value = as(x, compared);
    const Sited low = as(range.low, compared);
    const Sited high = as(range.high, compared);
    const Position position{value == low, value == high, (value < low) | (value > high)};
    return as(if_valid(is_ordered(range), adjusted(base_log_prob, position)), result);
  }

  const char* operation_;
  Distribution base_;
  Array low_, high_;
  Site site_;
  Shape batch_;
  bool is_discrete_ = false;
};

class Truncated final : public Bounded {
 public:
  Truncated(Distribution base, const Operand& low, const Operand& high)
      : Bounded("truncated", std::move(base), low, high) {}

  LogTails log_tails(const Operand& x) const override {
    const Sited point{*x, x.site()};
    return renormalised({point, tails_at(base().family(), point)});
  }

  LogTails log_tails_left(const Operand& x) const override {
    const Sited point{*x, x.site()};
    return renormalised({point, tails_left_of(base().family(), point)});
  }

  Array invert_tails(const LogTails& target, Site site) const override {
    const auto [low, high, log_mass] = kept_interval(site);
    const Sited below = target.lower + log_mass;
    const Sited above = target.upper + log_mass;
    const Tails in_base{logaddexp(low.tails.lower, below), logaddexp(high.tails.upper, above)};
    Sited x = value_at(base().family(), from_smaller(in_base));
    if (!base().support().is_discrete()) x = beside(high, -1, above, beside(low, 1, below, x));
    return clamped(x, low.point, high.point);
  }

  Array sample(const Operand& key, const Shape& shape) const override {
    const Draw draw{{*key, key.site()}, shape};
    const Tails target = tails_of_probability(draw.uniform() + 0x1p-53);
    const Sited x{invert_tails(target, key.site()), key.site()};
    if (!base().support().is_discrete()) return as(x, draw_type(key.site()));
    check(abs(x) < 0x1p63,
          "a truncated draw needs valid parameters, and bounds that enclose a "
          "positive probability and values that fit in i64.");
    return astype(x, i64);
  }

 private:
  /// A point, and the tails of the base distribution there.
  struct Cut {
    Sited point;
    Tails tails;
  };

  struct Kept {
    Cut low, high;
    Sited log_mass;  ///< It is NaN if the interval has no probability.
  };

  Sited log_density(In x) const { return {base().log_prob(x), x.site}; }

  /// The log probability between two cuts, as a difference of the tails on the side where they are
  /// smaller. On a narrow interval those cancel, and the two-point Gauss rule takes their place if
  /// it agrees with them to within their rounding error.
  Sited log_mass_between(const Cut& from, const Cut& to) const {
    const Sited is_lower = from.tails.is_lower();
    const Sited whole = where(is_lower, to.tails.lower, from.tails.upper);
    const Sited removed = where(is_lower, from.tails.lower, to.tails.upper);
    const Sited log_ratio = removed - whole;
    Sited difference =
        where((whole == -infinity) | (log_ratio >= 0), -infinity, whole + log1mexp(log_ratio));
    if (base().support().is_discrete()) return difference;
    // Where a tail's logarithm has overflowed, so has its derivative.
    difference = where(removed == -infinity, whole, difference);

    const Sited width = to.point - from.point;
    const Sited inset = (0.5 - 0.5 / std::numbers::sqrt3) * width;
    const Sited quadrature = log(0.5 * width) + logaddexp(log_density(from.point + inset),
                                                          log_density(to.point - inset));
    const Sited error = abs(exp(quadrature - whole) - exp(difference - whole));
    const Sited agrees = isfinite(quadrature) & (error <= 1e-13 * (1 - whole));
    return where((log_ratio > -1e-3) & agrees, quadrature, difference);
  }

  Kept kept_interval(Site site) const {
    const Range range = bounds(site);
    const Cut low{range.low, tails_left_of(base().family(), range.low)};
    const Cut high{range.high, tails_at(base().family(), range.high)};
    const Sited log_mass = log_mass_between(low, high);
    return {low, high, if_valid(is_ordered(range) & (log_mass > -infinity), log_mass)};
  }

  Tails renormalised(const Cut& cut) const {
    const auto [low, high, log_mass] = kept_interval(cut.point.site);
    return from_smaller(
        {log_mass_between(low, cut) - log_mass, log_mass_between(cut, high) - log_mass});
  }

  /// The point that has the given log probability between it and a bound. If that probability is
  /// tiny beside the base's tail, their sum has lost its digits. The point then follows from the
  /// density, provided that is nearly constant, and otherwise it is `estimate`.
  Sited beside(const Cut& bound, double direction, In log_mass, In estimate) const {
    const Sited at_bound = log_density(bound.point);
    const Sited change = log_density(bound.point + direction * exp(log_mass - at_bound)) - at_bound;
    const Sited is_near = (log_mass < bound.tails.smaller() - 12) & (abs(change) < 1e-4);
    return where(is_near, bound.point + direction * exp(log_mass - at_bound - 0.5 * change),
                 estimate);
  }

  Sited adjusted(In base_log_prob, const Position& position) const override {
    const Sited log_mass = kept_interval(base_log_prob.site).log_mass;
    return if_valid(~isnan(log_mass), impossible_where(position.outside, base_log_prob - log_mass));
  }
};

class Censored final : public Bounded {
 public:
  Censored(Distribution base, const Operand& low, const Operand& high)
      : Bounded("censored", std::move(base), low, high) {}

  LogTails log_tails(const Operand& x) const override {
    const Sited point{*x, x.site()};
    const Range range = bounds(x.site());
    const Tails tails = tails_at(base().family(), point);
    return with_ends(tails, point < range.low, point >= range.high,
                     is_ordered(range) & ~isnan(tails.lower));
  }

  LogTails log_tails_left(const Operand& x) const override {
    const Sited point{*x, x.site()};
    const Range range = bounds(x.site());
    const Tails tails = tails_left_of(base().family(), point);
    return with_ends(tails, point <= range.low, point > range.high,
                     is_ordered(range) & ~isnan(tails.lower));
  }

  Array invert_tails(const LogTails& target, Site site) const override {
    const Range range = bounds(site);
    return clamped(value_at(base().family(), sited_tails(target, site)), range.low, range.high);
  }

  Array sample(const Operand& key, const Shape& shape) const override {
    const Range range = bounds(key.site());
    const Sited x{base().sample_broadcast(key, shape), key.site()};
    if (!range.is_discrete) {
      return as(if_valid(is_ordered(range), clamped(x, range.low, range.high)),
                draw_type(key.site()));
    }
    check(is_ordered(range), "a censored draw needs bounds that enclose an integer.");
    return clamped(as(x, i64), astype(range.low, i64), astype(range.high, i64));
  }

 private:
  /// A bound that nothing passes censors nothing, so the base's density holds there.
  Sited adjusted(In base_log_prob, const Position& position) const override {
    const Range range = bounds(base_log_prob.site);
    const Sited below = tails_at(base().family(), range.low).lower;
    const Sited above = tails_left_of(base().family(), range.high).upper;
    Sited log_prob = impossible_where(position.outside, base_log_prob);
    log_prob = where(position.at_low & (below > -infinity), below, log_prob);
    log_prob = where(position.at_high & (above > -infinity), above, log_prob);
    return if_valid(~isnan(below), where(position.at_low & position.at_high, 0, log_prob));
  }
};

}  // namespace

Distribution truncated(const Distribution& distribution, const Operand& low, const Operand& high) {
  return Distribution(std::make_shared<Truncated>(distribution, low, high));
}

Distribution censored(const Distribution& distribution, const Operand& low, const Operand& high) {
  return Distribution(std::make_shared<Censored>(distribution, low, high));
}

}  // namespace weir::stats
