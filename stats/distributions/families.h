// Builds a Family from formulas. The formulas of a family with parameters (a, b) are a struct with:
//
//   static constexpr const char* name;
//   static Support support(In a, In b);
//   static Sited log_prob(In x, In a, In b);
//   static Sited draw(const Draw& draw, In a, In b);
//
// A family of numbers also has the first of these, and has the second unless its quantiles are to
// be found by a search. They get f64 arrays, an x inside the support and finite tails, and need not
// test the parameters.
//
//   static Tails log_tails(In x, In a, In b);
//   static Sited inverse(const Tails& tails, In a, In b);
//
// The formulas get floats of one type. The struct derives from Formulas, and may hide its defaults.
// A log_prob that needs log(x) or log(1 - x) takes x as a Variate, and gets them from that.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "stats/distributions/distribution_sited.h"
#include "stats/distributions/tails.h"
#include "weir/stats/distributions.h"

namespace weir::stats::sited {

inline constexpr double log_root_two_pi = 0.91893853320467274178;

/// A request for f64 draws.
struct Draw {
  Sited key;
  Shape shape;

  Sited operator()(Array drawn) const { return {std::move(drawn), key.site}; }
  Sited uniform() const;
  Sited normal() const;
};

/// The value at which a density is evaluated. If it has a placement, its distances from 0 and 1
/// come from that, and so survive the rounding of the value onto a bound.
class Variate {
 public:
  explicit Variate(Sited value, const Placement* placement = nullptr)
      : value_(std::move(value)), placement_(placement) {}

  In value() const { return value_; }
  operator In() const { return value_; }

  Sited logarithm() const;

  /// 1 - x.
  Sited complement() const;

  // exponent log(x) and exponent log(1 - x), which are 0 for an exponent of 0 even on the bound.
  Sited log_power(In exponent) const;
  Sited log_power_of_complement(In exponent) const;

 private:
  Sited log_complement() const;

  Sited value_;
  const Placement* placement_;
};

/// The numbers strictly between two ends.
struct OpenInterval {
  double low = not_a_number, high = not_a_number;
};

struct Formulas {
  /// The narrowest type to compute log_prob in. Set it to f64 if large terms cancel.
  static constexpr DType least = f32;

  /// For each parameter, how many of its last axes are not batch axes.
  static constexpr std::array<int, 4> own_axes{};

  /// Whether an event is a vector, as long as the last parameter's last axis.
  static constexpr bool vectors = false;

  /// For a family whose draws can round onto an end at which the density is not finite. Such a draw
  /// is moved to the nearest number inside.
  static constexpr OpenInterval draws_within{};

  /// Whether inverse() works with the probabilities, and so fails for a tail that underflows.
  static constexpr bool inverse_underflows = false;
};

inline Sited impossible_where(In outside, In log_prob) {
  return where(outside, -infinity, log_prob);
}
inline Sited only_where(In inside, In log_prob) { return where(inside, log_prob, -infinity); }
inline Sited is_count(In k) { return (k >= 0) & (k < infinity) & (floor(k) == k); }

/// The logarithm of the sum along the last axis, or NaN if a weight is negative.
inline Sited log_total_weight(In weights) { return log(sum(if_valid(weights >= 0, weights), -1)); }

/// The part of FamilyOf that does not depend on its template arguments.
class Parametric : public Family {
 public:
  std::string name() const override { return name_; }
  Shape batch_shape() const override { return batch_; }
  Shape event_shape() const override { return event_; }
  Support support() const override;
  Array log_prob(const Operand& x) const override;
  Array log_prob_at(const Placement& x, Site site) const override;
  Array sample(const Operand& key, const Shape& shape) const override;
  Array quantile(const Operand& p) const override;
  Array isf(const Operand& q) const override;
  LogTails log_tails(const Operand& x) const override;
  Array invert_tails(const LogTails& target, Site site) const override;

 protected:
  using Parameters = std::vector<Sited>;

  struct Traits {
    const char* name;
    DType least;
    std::array<int, 4> own_axes;
    bool vectors;
    OpenInterval draws_within;
    bool inverse_underflows;
  };

  Parametric(const Traits& traits, std::initializer_list<const Operand*> parameters);

  /// The log density at x, whose placement may be null.
  virtual Array evaluate(In x, const Placement* placement) const;

  virtual Support support_of(const Parameters& parameters) const = 0;
  virtual Sited log_prob_of(const Variate& x, const Parameters& parameters) const = 0;
  virtual Sited draw_of(const Draw& draw, const Parameters& parameters) const = 0;
  virtual std::optional<Tails> log_tails_of(In x, const Parameters& parameters) const = 0;

  /// The result has no value if the family has no formula for it.
  virtual Array inverse_of(const Tails& tails, const Parameters& parameters) const = 0;

 private:
  /// The parameters, rounded to the `result` type and then converted to the `working` type.
  Parameters converted(DType result, DType working, Site site) const;

  const char* name_;
  DType least_;
  OpenInterval draws_within_;
  bool inverse_underflows_;
  std::vector<Array> parameters_;
  Site site_;
  Shape batch_;
  Shape event_;
};

template <class F, std::size_t... I>
class FamilyOf : public Parametric {
 public:
  explicit FamilyOf(std::initializer_list<const Operand*> parameters)
      : Parametric(
            {F::name, F::least, F::own_axes, F::vectors, F::draws_within, F::inverse_underflows},
            parameters) {}

 private:
  Support support_of(const Parameters& p) const override { return F::support(p[I]...); }
  Sited log_prob_of(const Variate& x, const Parameters& p) const override {
    return F::log_prob(x, p[I]...);
  }
  Sited draw_of(const Draw& draw, const Parameters& p) const override {
    return F::draw(draw, p[I]...);
  }
  std::optional<Tails> log_tails_of([[maybe_unused]] In x,
                                    [[maybe_unused]] const Parameters& p) const override {
    if constexpr (requires { &F::log_tails; }) {
      return F::log_tails(x, p[I]...);
    } else {
      return std::nullopt;
    }
  }
  Array inverse_of([[maybe_unused]] const Tails& tails,
                   [[maybe_unused]] const Parameters& p) const override {
    if constexpr (requires { &F::inverse; }) {
      return F::inverse(tails, p[I]...);
    } else {
      return {};
    }
  }
};

template <class F, class... Operands>
Distribution distribution_of(const Operands&... parameters) {
  return [&]<std::size_t... I>(std::index_sequence<I...> /*unused*/) {
    return Distribution(
        std::make_shared<FamilyOf<F, I...>>(std::initializer_list<const Operand*>{&parameters...}));
  }(std::index_sequence_for<Operands...>());
}

}  // namespace weir::stats::sited
