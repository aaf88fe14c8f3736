// Distributions that are made of others, or of a support.
#include <algorithm>
#include <cmath>

#include "stats/distributions/families.h"
#include "weir/random.h"
#include "weir/type_info.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The lower or the higher of two bounds. A bound without a value is infinite, and so wins.
Array outer_bound(const Array& a, const Array& b, bool lower, Site site) {
  if (!a.has_value() || !b.has_value()) return {};
  const auto first = known(a);
  const auto second = known(b);
  if (first && second) return (*first < *second) == lower ? a : b;
  return lower ? minimum(Sited{a, site}, b) : maximum(Sited{a, site}, b);
}

/// A support that contains all of these. They must be all discrete or all continuous, and have the
/// same event rank.
Support hull(const std::vector<Support>& parts, Site site) {
  if (parts[0].event_rank() == 2) {
    const auto is_same = [&](const Support& part) { return part.is_same_kind(parts[0]); };
    return std::ranges::all_of(parts, is_same) ? parts[0] : Support::real_matrix();
  }
  if (parts[0].event_rank() == 1) {
    if (parts[0].is_discrete()) return Support::counts();
    return std::ranges::all_of(parts, &Support::is_simplex) ? Support::simplex()
                                                            : Support::real_vector();
  }
  Array low = parts[0].low();
  Array high = parts[0].high();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    low = outer_bound(low, parts[i].low(), true, site);
    high = outer_bound(high, parts[i].high(), false, site);
  }
  const Sited from{low.has_value() ? low : Array(-infinity), site};
  const Sited to{high.has_value() ? high : Array(infinity), site};
  return parts[0].is_discrete() ? Support::integers(from, to) : Support::interval(from, to);
}

/// log(sum of weights[..., i] exp(terms[i])). The weights multiply the densities and are not added
/// as logarithms, so that the derivative with respect to a weight is right even where the weight is
/// tiny or 0.
Sited log_weighted_sum(In weights, const std::vector<Array>& terms) {
  const Sited fixed_weights = stop_gradient(weights);
  Sited largest{-infinity, weights.site};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Sited weight = fixed_weights[{ellipsis, i}];
    const Sited term = stop_gradient(Sited{terms[i], weights.site});
    largest = maximum(largest, where(weight == 0, -infinity, log(weight) + term));
  }
  // The ratio of a density to the largest term may overflow if its weight is subnormal or 0. The
  // weight is then multiplied twice by the ratio's square root, which is capped at a value that
  // only a weight of 0 can reach. The cap passes derivatives through, so that a derivative which
  // overflows is not reported as 0.
  const double cap = 0.75 * std::log(finfo(weights.array.dtype()).max);
  const Sited shift = where(isfinite(largest), largest, 0);
  Sited total{0.0, weights.site};
  Sited has_density{false, weights.site};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    has_density = has_density | (Sited{terms[i], weights.site} > -infinity);
    const Sited half = 0.5 * (terms[i] - shift);
    const Sited root = exp(where(half > cap, cap + (half - stop_gradient(half)), half));
    const Sited weight = weights[{ellipsis, i}];
    const Sited ratio = square(root);
    total = total + where(isfinite(ratio), weight * ratio, weight * root * root);
  }
  // Outside all the supports the total is 0, and adding it keeps the derivative finite. It is still
  // added so that a component's own infinite derivative, as of bernoulli(0) at 1, shows as NaN.
  return where(has_density, shift + log(total), largest + total);
}

class Mixture final : public Family {
 public:
  Mixture(const Operand& weights, std::vector<Distribution> components)
      : weights_(given("mixture", weights)),
        components_(std::move(components)),
        site_(weights.site()) {
    const Shape& shape = weights_.shape();
    if (components_.empty())
      fail<ValueError>(site_, "mixture", "there must be at least one component.");
    if (shape.empty() || shape[-1] != std::ssize(components_)) {
      fail<ShapeError>(site_, "mixture", "weights of shape ", shape,
                       " need a last axis with one for each of the ", components_.size(),
                       " components.");
    }
    batch_ = leading_axes(shape, 1);
    for (const Distribution& component : components_) admit(component);
  }

  std::string name() const override { return "mixture"; }
  Shape batch_shape() const override { return batch_; }
  Shape event_shape() const override { return components_[0].event_shape(); }

  Support support() const override {
    std::vector<Support> parts;
    parts.reserve(components_.size());
    for (const Distribution& component : components_) parts.push_back(component.support());
    return hull(parts, site_);
  }

  Array log_prob(const Operand& x) const override {
    return mixed([&](const Distribution& component) { return component.log_prob(x); }, x.site());
  }

  Array log_prob_at(const Placement& x, Site site) const override {
    return mixed([&](const Distribution& component) { return component.log_prob_at(x, site); },
                 site);
  }

  Array sample(const Operand& key, const Shape& shape) const override {
    const auto key_for = [&](std::size_t i) { return Sited{random::fold_in(key, i), key.site()}; };
    const int event_rank = event_shape().rank();
    Sited chosen{
        categorical({weights_, key.site()})
            .sample_broadcast(key_for(components_.size()), leading_axes(shape, event_rank)),
        key.site()};
    for (int axis = 0; axis < event_rank; ++axis) chosen = chosen[{ellipsis, newaxis}];
    Array drawn = components_[0].sample_broadcast(key_for(0), shape);
    for (std::size_t i = 1; i < components_.size(); ++i) {
      drawn = where(chosen == static_cast<std::int64_t>(i),
                    components_[i].sample_broadcast(key_for(i), shape), drawn);
    }
    return drawn;
  }

  LogTails log_tails(const Operand& x) const override {
    return mixed_tails(tails_at, {*x, x.site()});
  }

  LogTails log_tails_left(const Operand& x) const override {
    return mixed_tails(tails_left_of, {*x, x.site()});
  }

 private:
  Tails mixed_tails(Tails (*tails_of)(const Family&, In), In x) const {
    std::vector<Array> lower, upper;
    for (const Distribution& component : components_) {
      const Tails tails = tails_of(component.family(), x);
      lower.push_back(tails.lower);
      upper.push_back(tails.upper);
    }
    const Sited weights = as({weights_, x.site}, f64);
    const Sited log_total = log_total_weight(weights);
    return from_smaller({log_weighted_sum(weights, lower) - log_total,
                         log_weighted_sum(weights, upper) - log_total});
  }

  template <class LogProbOf>
  Array mixed(const LogProbOf& log_prob_of, Site site) const {
    std::vector<Array> terms(components_.size());
    std::ranges::transform(components_, terms.begin(), log_prob_of);
    std::vector<Array> arrays = terms;
    arrays.push_back(weights_);
    const DType result = float_type(arrays, site);
    const Sited weights = as({weights_, site}, result_type(result, f32));
    return as(log_weighted_sum(weights, terms) - log_total_weight(weights), result);
  }

  /// Checks that a component is compatible with the first, and broadcasts the batch shape with its
  /// own.
  void admit(const Distribution& component) {
    const Distribution& first = components_[0];
    if (component.event_shape() != first.event_shape() ||
        component.support().event_rank() != first.support().event_rank()) {
      fail<ShapeError>(site_, "mixture", "the events of ", first.name(), " have shape ",
                       first.event_shape(), ", and those of ", component.name(), " have shape ",
                       component.event_shape(), ".");
    }
    if (component.support().is_discrete() != first.support().is_discrete()) {
      fail<ValueError>(site_, "mixture", "only one of ", first.name(), " and ", component.name(),
                       " is discrete, and a probability cannot be added to a density.");
    }
    const auto batch = joint_shape({batch_, component.batch_shape()});
    if (!batch) {
      fail<ShapeError>(site_, "mixture", "batches of shapes ", batch_, " and ",
                       component.batch_shape(), " do not broadcast.");
    }
    batch_ = *batch;
  }

  Array weights_;
  std::vector<Distribution> components_;
  Site site_;
  Shape batch_;
};

class Flat final : public Family {
 public:
  Flat(Support support, const Shape& shape, Site site) : support_(std::move(support)) {
    if (!shape.empty()) {
      if (shape.rank() < support_.event_rank()) {
        fail<ShapeError>(site, "flat", support_.describe(), " do not fit values of shape ", shape,
                         ".");
      }
      for (int axis = -support_.event_rank(); axis < 0; ++axis) event_.push_back(shape[axis]);
    }
    batch_ = leading_axes(shape, event_.rank());
    for (const Array& bound : {support_.low(), support_.high()}) {
      if (!bound.has_value()) continue;
      const auto batch = joint_shape({batch_, bound.shape()});
      if (!batch || (support_.event_rank() > event_.rank() && !batch->empty())) {
        fail<ShapeError>(site, "flat", "bounds of shape ", bound.shape(),
                         " do not fit values of shape ", shape, ".");
      }
      batch_ = *batch;
    }
  }

  std::string name() const override { return "flat"; }
  Support support() const override { return support_; }
  Shape batch_shape() const override { return batch_; }
  Shape event_shape() const override { return event_; }

  Array log_prob(const Operand& x) const override {
    const Sited inside{support_.contains(x), x.site()};
    const DType dtype = float_type({*x, support_.low(), support_.high()}, x.site());
    return broadcast_to(as(where(inside, 0.0, -infinity), dtype),
                        broadcast_shapes({inside.shape(), batch_}, x.site()));
  }

  Array sample(const Operand& key, const Shape& /*shape*/) const override {
    fail<ValueError>(key.site(), "flat", "it is improper on ", support_.describe(),
                     ", and so has no draws. Use a proper distribution.");
  }

 private:
  Support support_;
  Shape batch_;
  Shape event_;
};

}  // namespace

Distribution mixture(const Operand& weights, std::vector<Distribution> components) {
  return Distribution(std::make_shared<Mixture>(weights, std::move(components)));
}

Distribution flat(const Support& support, const Shape& shape, Site site) {
  return Distribution(std::make_shared<Flat>(support, shape, site));
}

}  // namespace weir::stats
