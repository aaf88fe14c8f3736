// Distribution, which checks shapes before it calls its Family.
#include <algorithm>
#include <utility>

#include "stats/distributions/distribution_sited.h"
#include "stats/distributions/tails.h"
#include "weir/stats/distributions.h"
#include "weir/type_info.h"

namespace weir::stats {
namespace {

using namespace sited;

/// Broadcasts the axes of `shape` that precede the event with the batch shape. Throws a ShapeError
/// if that is impossible.
Shape broadcast_with_batch(const Family& family, const Shape& shape, Site site) {
  const Shape event = family.event_shape();
  if (shape.rank() < event.rank() ||
      !std::equal(event.begin(), event.end(), shape.end() - event.rank())) {
    fail<ShapeError>(site, family.name(), "a value of shape ", shape,
                     " does not end in the event's shape, ", event, ".");
  }
  const auto joint = joint_shape({leading_axes(shape, event.rank()), family.batch_shape()});
  if (!joint) {
    fail<ShapeError>(site, family.name(), "a value of shape ", shape,
                     " does not broadcast with parameters whose batch has shape ",
                     family.batch_shape(), ".");
  }
  return *joint;
}

/// The argument of a distribution function or a quantile function, which is computed in f64.
struct ScalarArgument {
  Sited value;
  Shape shape;  ///< The shape and the type of the result.
  DType dtype;

  Array finished(In result) const { return broadcast_to(as(result, dtype), shape); }
};

ScalarArgument scalar_argument(const Family& family, const Operand& x) {
  const Sited value{given(family.name(), x), x.site()};
  require_numbers(family.name(), family, x.site());
  const Shape shape = broadcast_with_batch(family, value.shape(), x.site());
  return {astype(value, f64), shape, result_type_with(family, {value}, x.site())};
}

/// quantile(), or isf() if the probability is that of the upper tail.
Array inverse_at(const Family& family, const Operand& probability, bool upper) {
  const ScalarArgument argument = scalar_argument(family, probability);
  In p = argument.value;
  const Sited is_interior = (p > 0) & (p < 1);
  Sited level = p;
  if (family.support().is_discrete()) {
    // The level is eased by the rounding error of cdf(), so that quantile(cdf(k)) is k.
    const double eps = finfo(float_type({*probability}, p.site)).eps;
    const Sited slack = p * (4 * eps + 8 * finfo(f64).eps * (1 - log(p)));
    const Sited eased = upper ? p + slack : p - slack;
    level = where(is_interior & (eased < 1), eased, p);
  }
  const Tails tails = tails_of_probability(level);
  const auto inside = [&](const Tails& target) {
    const Sited safe = where(is_interior, p, 0.5);
    Array own = upper ? family.isf(safe) : family.quantile(safe);
    if (own.has_value()) return own;
    return family.invert_tails(target, p.site);
  };
  return argument.finished(value_on_support(family, upper ? tails.swapped() : tails, inside));
}

}  // namespace

Array Family::log_prob_at(const Placement& x, Site site) const { return log_prob({x.value, site}); }

Array Family::sample(const Operand& key, const Shape& /*shape*/) const {
  fail<ValueError>(key.site(), name(),
                   "the family has no sample(). Override that function to draw from it.");
}

Distribution::Distribution(std::shared_ptr<const Family> family, Site site)
    : family_(std::move(family)) {
  if (family_ == nullptr) fail<ValueError>(site, "Distribution", "the family is null.");
}

Array Distribution::log_prob(const Operand& x) const {
  broadcast_with_batch(*family_, given(name(), x).shape(), x.site());
  return family_->log_prob({*x, x.site()});
}

Array Distribution::log_prob_at(const Placement& x, Site site) const {
  broadcast_with_batch(*family_, given(name(), {x.value, site}).shape(), site);
  return family_->log_prob_at(x, site);
}

Array Distribution::sample(const Operand& key, const Shape& shape) const {
  return sample_broadcast(key, joined(joined(shape, batch_shape()), event_shape()));
}

Array Distribution::sample_broadcast(const Operand& key, const Shape& shape) const {
  if (joined(broadcast_with_batch(*family_, shape, key.site()), event_shape()) != shape) {
    fail<ShapeError>(key.site(), name(), "a batch of shape ", batch_shape(),
                     " does not fit in draws of shape ", shape, ".");
  }
  return family_->sample({given(name(), key), key.site()}, shape);
}

Array Distribution::cdf(const Operand& x) const {
  const ScalarArgument argument = scalar_argument(*family_, x);
  return argument.finished(exp(tails_at(*family_, argument.value).lower));
}

Array Distribution::log_cdf(const Operand& x) const {
  const ScalarArgument argument = scalar_argument(*family_, x);
  return argument.finished(tails_at(*family_, argument.value).lower);
}

Array Distribution::sf(const Operand& x) const {
  const ScalarArgument argument = scalar_argument(*family_, x);
  return argument.finished(exp(tails_at(*family_, argument.value).upper));
}

Array Distribution::log_sf(const Operand& x) const {
  const ScalarArgument argument = scalar_argument(*family_, x);
  return argument.finished(tails_at(*family_, argument.value).upper);
}

Array Distribution::quantile(const Operand& p) const { return inverse_at(*family_, p, false); }
Array Distribution::isf(const Operand& q) const { return inverse_at(*family_, q, true); }

}  // namespace weir::stats
