// Probability distributions.
//
// Parameters broadcast to a batch of independent distributions. A single draw from a single
// distribution is an *event*: a number, or for some families a vector or a matrix. Values
// therefore have the axes [draws, batch, event].
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "weir/array.h"
#include "weir/stats/support.h"

namespace weir::stats {

/// The logarithms of the probabilities on the two sides of a point. Together they are accurate in
/// both tails, where a single probability would round to 0 or 1.
struct LogTails {
  Array lower{};
  Array upper{};
};

/// Derive from this class to add a distribution. Distribution documents each function.
class Family {
 public:
  virtual ~Family() = default;

  virtual std::string name() const = 0;
  virtual Support support() const = 0;
  virtual Shape batch_shape() const { return {}; }
  virtual Shape event_shape() const { return {}; }

  /// The caller has checked that x ends in the event's axes and broadcasts with the batch.
  virtual Array log_prob(const Operand& x) const = 0;

  /// Implements Distribution::log_prob_at(). The default calls log_prob(x.value). Override it if
  /// the density depends on the logarithm of the distance from a bound.
  virtual Array log_prob_at(const Placement& x, Site site) const;

  /// Implements Distribution::sample_broadcast(). The default throws a ValueError.
  virtual Array sample(const Operand& key, const Shape& shape) const;

  // A family of numbers may override any of these, and Distribution derives the others. The
  // defaults return an Array without a value, which means that the family has no formula of its
  // own. The argument is f64. x lies inside the support, and a probability lies strictly between 0
  // and 1.
  virtual Array cdf(const Operand& /*x*/) const { return {}; }
  virtual Array log_cdf(const Operand& /*x*/) const { return {}; }
  virtual Array sf(const Operand& /*x*/) const { return {}; }
  virtual Array log_sf(const Operand& /*x*/) const { return {}; }
  virtual Array quantile(const Operand& /*p*/) const { return {}; }
  virtual Array isf(const Operand& /*q*/) const { return {}; }

  /// log P(X <= x) and log P(X > x), for any f64 x. The default derives them from whichever of
  /// cdf(), log_cdf(), sf() and log_sf() the family has, and gives no values if it has none.
  virtual LogTails log_tails(const Operand& x) const;

  /// log P(X < x) and log P(X >= x). The default is right unless a family that is not discrete
  /// gives a single point a positive probability.
  virtual LogTails log_tails_left(const Operand& x) const;

  /// The least x whose lower tail reaches that of `target`, whose logarithms are finite and f64.
  /// The default searches for it with log_tails().
  virtual Array invert_tails(const LogTails& target, Site site) const;
};

/// A family with its parameters. Copies are cheap. A distribution that holds traced parameters is
/// valid only inside the function that is being traced.
class Distribution {
 public:
  explicit Distribution(std::shared_ptr<const Family> family, Site site = Site::here());

  /// The logarithm of the normalised density or probability, one for each event. It is -inf outside
  /// the support, and NaN where the parameters are invalid.
  [[nodiscard]] Array log_prob(const Operand& x) const;

  /// log_prob() of a value that Support::place() has made from unconstrained numbers, as it does
  /// for a model's parameters. It stays accurate where the value has rounded onto a bound.
  [[nodiscard]] Array log_prob_at(const Placement& x, Site site = Site::here()) const;

  /// Draws samples, with the axes of `shape` before those of the batch and the event. Discrete
  /// families return i64.
  [[nodiscard]] Array sample(const Operand& key, const Shape& shape = {}) const;

  /// Independent draws that fill `shape`, to which the batch and the event must broadcast.
  [[nodiscard]] Array sample_broadcast(const Operand& key, const Shape& shape) const;

  // For a distribution of numbers, the distribution function P(X <= x), the survival function
  // P(X > x), and their logarithms, which stay accurate where the probabilities underflow. They are
  // NaN where the parameters are invalid, and throw a ValueError if the family has none.
  [[nodiscard]] Array cdf(const Operand& x) const;
  [[nodiscard]] Array log_cdf(const Operand& x) const;
  [[nodiscard]] Array sf(const Operand& x) const;
  [[nodiscard]] Array log_sf(const Operand& x) const;

  // The least x with cdf(x) >= p, and the least x with sf(x) <= q. They are floats for a discrete
  // family too. Probabilities of 0 and 1 give the ends of the support, and those outside give NaN.
  [[nodiscard]] Array quantile(const Operand& p) const;
  [[nodiscard]] Array isf(const Operand& q) const;

  /// The family, for a Family that is built from other distributions.
  const Family& family() const { return *family_; }

  // The set of possible values, the two parts of their shape, and the name that messages use.
  Support support() const { return family_->support(); }
  Shape batch_shape() const { return family_->batch_shape(); }
  Shape event_shape() const { return family_->event_shape(); }
  std::string name() const { return family_->name(); }

 private:
  std::shared_ptr<const Family> family_;
};

// On the real line.
[[nodiscard]] Distribution normal(const Operand& loc, const Operand& scale);
[[nodiscard]] Distribution cauchy(const Operand& loc, const Operand& scale);
[[nodiscard]] Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale);
[[nodiscard]] Distribution laplace(const Operand& loc, const Operand& scale);

// On the positive numbers.
[[nodiscard]] Distribution half_normal(const Operand& scale);
[[nodiscard]] Distribution half_cauchy(const Operand& scale);
[[nodiscard]] Distribution exponential(const Operand& rate);
[[nodiscard]] Distribution gamma(const Operand& shape, const Operand& rate);

/// The distribution of a number whose reciprocal is gamma(shape, scale).
[[nodiscard]] Distribution inverse_gamma(const Operand& shape, const Operand& scale);

/// The distribution that exceeds x with probability exp(-(x / scale)^shape).
[[nodiscard]] Distribution weibull(const Operand& shape, const Operand& scale);

/// The distribution of a number whose logarithm is normal(loc, scale).
[[nodiscard]] Distribution log_normal(const Operand& loc, const Operand& scale);

// On intervals.
[[nodiscard]] Distribution uniform(const Operand& low, const Operand& high);
[[nodiscard]] Distribution beta(const Operand& a, const Operand& b);

/// normal(loc, scale) between two bounds, which are in the units of the value and may be infinite.
[[nodiscard]] Distribution truncated_normal(const Operand& loc, const Operand& scale,
                                            const Operand& low, const Operand& high);

/// The density is proportional to x^index. `low` may be 0 if the index is above -1, and `high` may
/// be infinite if the index is below -1.
[[nodiscard]] Distribution power_law(const Operand& index, const Operand& low, const Operand& high);

/// Angles from -pi to pi, with a density proportional to exp(concentration cos(x - loc)).
[[nodiscard]] Distribution von_mises(const Operand& loc, const Operand& concentration);

// On vectors, which lie along the last axis.
[[nodiscard]] Distribution dirichlet(const Operand& concentration);
[[nodiscard]] Distribution multivariate_normal(const Operand& mean, const Operand& covariance);

/// `factor` is cholesky(covariance). Only its lower triangle is read.
[[nodiscard]] Distribution multivariate_normal_cholesky(const Operand& mean, const Operand& factor);

// On correlation matrices with `size` rows, and on their Cholesky factors. The density of the
// matrix is proportional to its determinant to the power concentration - 1.
[[nodiscard]] Distribution lkj(std::int64_t size, const Operand& concentration);
[[nodiscard]] Distribution lkj_cholesky(std::int64_t size, const Operand& concentration);

// On covariance matrices. `df` must exceed the number of rows minus 1.
[[nodiscard]] Distribution wishart(const Operand& df, const Operand& scale);
[[nodiscard]] Distribution inverse_wishart(const Operand& df, const Operand& scale);

// On the Cholesky factors of such matrices. `factor` is cholesky(scale). Only its lower triangle is
// read.
[[nodiscard]] Distribution wishart_cholesky(const Operand& df, const Operand& factor);
[[nodiscard]] Distribution inverse_wishart_cholesky(const Operand& df, const Operand& factor);

// On the integers, which may be stored as booleans, integers or floats.
[[nodiscard]] Distribution bernoulli(const Operand& p);
[[nodiscard]] Distribution bernoulli_logit(const Operand& logit);
[[nodiscard]] Distribution binomial(const Operand& n, const Operand& p);
[[nodiscard]] Distribution binomial_logit(const Operand& n, const Operand& logit);
[[nodiscard]] Distribution poisson(const Operand& mean);
[[nodiscard]] Distribution poisson_log(const Operand& log_mean);

// Counts whose variance is mean + mean^2 / concentration.
[[nodiscard]] Distribution negative_binomial(const Operand& mean, const Operand& concentration);
[[nodiscard]] Distribution negative_binomial_log(const Operand& log_mean,
                                                 const Operand& concentration);

// On the indices of the parameter's last axis. The probabilities are divided by their sum.
[[nodiscard]] Distribution categorical(const Operand& probabilities);
[[nodiscard]] Distribution categorical_logit(const Operand& logits);

/// The integers from 0 to the number of cutpoints, which increase along their last axis. The
/// probability of k or less is sigmoid(cutpoints[k] - predictor).
[[nodiscard]] Distribution ordered_logistic(const Operand& predictor, const Operand& cutpoints);

// On vectors that count how many of n trials fall into each category. The probabilities are divided
// by their sum.
[[nodiscard]] Distribution multinomial(const Operand& n, const Operand& probabilities);
[[nodiscard]] Distribution multinomial_logit(const Operand& n, const Operand& logits);

/// A distribution of numbers, given that low <= x <= high. Either bound may be infinite.
[[nodiscard]] Distribution truncated(const Distribution& distribution, const Operand& low,
                                     const Operand& high);

/// The distribution of clip(x, low, high). At a bound, log_prob is the logarithm of the probability
/// of reaching or passing that bound. Either bound may be infinite.
[[nodiscard]] Distribution censored(const Distribution& distribution, const Operand& low,
                                    const Operand& high);

/// The last axis of `weights` has an entry for each component. The weights are divided by their
/// sum. The components must be all discrete or all continuous, and have the same event shape.
[[nodiscard]] Distribution mixture(const Operand& weights, std::vector<Distribution> components);

/// The improper uniform distribution: log_prob is 0 on the support, and it cannot be sampled.
/// `shape` covers both the batch and the event. Without it, vectors and matrices may have any
/// size and event_shape() is empty.
[[nodiscard]] Distribution flat(const Support& support, const Shape& shape = {},
                                Site site = Site::here());

}  // namespace weir::stats
