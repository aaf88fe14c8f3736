// What all distribution functions share: the ends of the support, and the defaults of Family.
#include "stats/distributions/tails.h"

namespace weir::stats::sited {
namespace {

Tails required_tails(const Family& family, const LogTails& tails, Site site) {
  if (!tails.lower.has_value() || !tails.upper.has_value()) {
    fail<ValueError>(site, family.name(),
                     "the family has no distribution function. To give it one, override cdf(), "
                     "log_cdf(), sf() or log_sf().");
  }
  return sited_tails(tails, site);
}

/// A family's log density is NaN everywhere if its parameters are invalid.
Sited has_valid_parameters(const Family& family, const Range& range) {
  return ~isnan(Sited{family.log_prob(range.interior()), range.low.site});
}

}  // namespace

Sited log1mexp(In x) { return where(x > -log_two, log(-expm1(x)), log1p(-exp(x))); }

Tails from_one_side(In is_lower, In log_tail) {
  const Sited other = log1mexp(log_tail);
  return {where(is_lower, log_tail, other), where(is_lower, other, log_tail)};
}

Tails from_smaller(const Tails& tails) { return from_one_side(tails.is_lower(), tails.smaller()); }

Tails with_ends(const Tails& tails, In before, In after, In valid) {
  return {if_valid(valid, where(before, -infinity, where(after, 0, tails.lower))),
          if_valid(valid, where(before, 0, where(after, -infinity, tails.upper)))};
}

Sited Range::interior() const {
  const Sited above_low = is_discrete ? low : low + maximum(abs(low), 1);
  const Sited below_high = high - maximum(abs(high), 1);
  const Sited middle = is_discrete ? low : 0.5 * low + 0.5 * high;
  return stop_gradient(where(isfinite(low), where(isfinite(high), middle, above_low),
                             where(isfinite(high), below_high, 0)));
}

Range range_of(const Support& support, Site site) {
  const auto end = [&](const Array& bound, double open) {
    return astype(Sited{bound.has_value() ? bound : Array(open), site}, f64);
  };
  return {end(support.low(), -infinity), end(support.high(), infinity), support.is_discrete()};
}

void require_numbers(std::string_view who, const Family& family, Site site) {
  if (family.event_shape().empty() && family.support().event_rank() == 0) return;
  fail<ValueError>(site, who,
                   "only a distribution of numbers has a distribution function and quantiles, but ",
                   family.name(), " is on ", family.support().describe(), ".");
}

DType result_type_with(const Family& family, const std::vector<Array>& arrays, Site site) {
  const Sited zero = promoting_like(arrays, site);
  return float_type({zero, family.log_prob(zero)}, site);
}

Tails tails_at(const Family& family, In x) {
  return required_tails(family, family.log_tails(x), x.site);
}

Tails tails_left_of(const Family& family, In x) {
  return required_tails(family, family.log_tails_left(x), x.site);
}

LogTails tails_on_support(const Family& family, In x,
                          const std::function<std::optional<Tails>(In)>& inside) {
  const Range range = range_of(family.support(), x.site);
  const Sited point = range.is_discrete ? floor(x) : x;
  const Sited before =
      range.is_discrete ? (point < range.low) | (point == -infinity) : point <= range.low;
  const Sited after = point >= range.high;
  const auto tails = inside(where(before | after | isnan(x), range.interior(), point));
  if (!tails) return {};
  return with_ends(*tails, before, after, has_valid_parameters(family, range) & ~isnan(x));
}

Sited value_on_support(const Family& family, const Tails& target,
                       const std::function<Array(const Tails&)>& inside) {
  const Site site = target.lower.site;
  const Range range = range_of(family.support(), site);
  const Sited is_interior = isfinite(target.lower) & isfinite(target.upper);
  const Sited x{inside({where(is_interior, target.lower, -log_two),
                        where(is_interior, target.upper, -log_two)}),
                site};
  const Sited valid = (target.lower <= 0) & (target.upper <= 0);
  return if_valid(valid & has_valid_parameters(family, range),
                  where(is_interior, x, where(target.is_lower(), range.low, range.high)));
}

Sited value_at(const Family& family, const Tails& target) {
  return value_on_support(family, target, [&](const Tails& finite) {
    return family.invert_tails(finite, target.lower.site);
  });
}

}  // namespace weir::stats::sited

namespace weir::stats {

LogTails Family::log_tails(const Operand& x) const {
  using namespace sited;
  return tails_on_support(*this, {*x, x.site()}, [&](In inside) -> std::optional<Tails> {
    using Function = Array (Family::*)(const Operand&) const;
    const auto tail_from = [&](Function logarithm, Function probability) -> std::optional<Sited> {
      if (const Array own = (this->*logarithm)(inside); own.has_value())
        return Sited{own, x.site()};
      if (const Array own = (this->*probability)(inside); own.has_value())
        return log(Sited{own, x.site()});
      return std::nullopt;
    };
    const auto lower = tail_from(&Family::log_cdf, &Family::cdf);
    const auto upper = tail_from(&Family::log_sf, &Family::sf);
    if (lower && upper) return from_smaller({*lower, *upper});
    if (!lower && !upper) return std::nullopt;
    return from_one_side({lower.has_value(), x.site()}, lower ? *lower : *upper);
  });
}

LogTails Family::log_tails_left(const Operand& x) const {
  using namespace sited;
  const Sited point{*x, x.site()};
  return log_tails(support().is_discrete() ? ceil(point) - 1 : point);
}

Array Family::invert_tails(const LogTails& target, Site site) const {
  using namespace sited;
  const Tails tails = sited_tails(target, site);
  const auto probability = [](In log_tail) { return clip(exp(log_tail), 1e-300, 1 - 0x1p-53); };
  Array guess = quantile(probability(tails.lower));
  if (!guess.has_value()) guess = isf(probability(tails.upper));
  // A family that has only a quantile function leaves nothing to search with.
  if (guess.has_value() && !log_tails(range_of(support(), site).interior()).lower.has_value())
    return guess;
  return search_for_tails(*this, tails, guess);
}

}  // namespace weir::stats
