// Distribution functions and their inverses. Both work with the logarithms of the two tails, in
// f64, so that neither tail underflows or is lost in a difference from 1.
//
// The special functions have custom derivative rules, in which zero times NaN is NaN. So an
// argument whose result is not used is replaced by a harmless one before such a function gets it.
#pragma once

#include <functional>
#include <optional>

#include "stats/distributions/distribution_sited.h"
#include "weir/stats/distributions.h"

namespace weir::stats::sited {

/// LogTails, with the user's source line.
struct Tails {
  Sited lower, upper;

  operator LogTails() const { return {lower, upper}; }

  Tails swapped() const { return {upper, lower}; }

  // Whether the lower tail is the smaller one, and the logarithm of the smaller one.
  Sited is_lower() const { return lower < upper; }
  Sited smaller() const { return where(is_lower(), lower, upper); }
};

inline Tails sited_tails(const LogTails& tails, Site site) {
  return {{tails.lower, site}, {tails.upper, site}};
}

/// The probability of one outcome of a trial, and its logarithm.
struct Outcome {
  Sited chance, log_chance;
};

inline Outcome outcome_of_logit(In logit) { return {sigmoid(logit), log_sigmoid(logit)}; }

/// log(1 - exp(x)), for x <= 0.
Sited log1mexp(In x);

/// The tails whose lower one has the probability p.
inline Tails tails_of_probability(In p) { return {log(p), log1p(-p)}; }

/// Both tails from the logarithm of one, which is the lower one where `is_lower` holds.
Tails from_one_side(In is_lower, In log_tail);

/// Recomputes the larger tail from the smaller, so that a logarithm near 0 keeps its digits.
Tails from_smaller(const Tails& tails);

/// `tails`, except that all the probability lies above the point where `before` holds, and below it
/// where `after` holds. The result is NaN unless `valid` holds.
Tails with_ends(const Tails& tails, In before, In after, In valid);

// The tails of gamma(a, 1) at x, and of beta(a, b) at x = 1 - y.
Tails gamma_tails(In a, In x, In log_x);
Tails beta_tails(In a, In b, const Outcome& x, const Outcome& y);

/// The support of a family of numbers, with f64 bounds that may be infinite.
struct Range {
  Sited low, high;
  bool is_discrete;

  /// A constant inside the range. If the range is discrete, it is below `high` where possible.
  Sited interior() const;
};

Range range_of(const Support& support, Site site);

/// Throws a ValueError unless the family's events are numbers.
void require_numbers(std::string_view who, const Family& family, Site site);

/// The type of a result that depends on these arrays and on the parameters of a family of numbers.
DType result_type_with(const Family& family, const std::vector<Array>& arrays, Site site);

// Family::log_tails() and log_tails_left(). They throw a ValueError if the family has neither.
Tails tails_at(const Family& family, In x);
Tails tails_left_of(const Family& family, In x);

/// Extends a formula for the tails inside a family's support to every x and to invalid parameters.
LogTails tails_on_support(const Family& family, In x,
                          const std::function<std::optional<Tails>(In)>& inside);

/// Extends an inverse of finite tails to the ends of the support and to invalid arguments.
Sited value_on_support(const Family& family, const Tails& target,
                       const std::function<Array(const Tails&)>& inside);

/// value_on_support() of Family::invert_tails().
Sited value_at(const Family& family, const Tails& target);

/// Inverts a family's tails numerically. The search starts from `guess`, if that has a value.
Sited search_for_tails(const Family& family, const Tails& target, const Array& guess);

}  // namespace weir::stats::sited
