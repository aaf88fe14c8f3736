// Distributions of integers. An integer cannot be NaN, so drawing with invalid parameters throws a
// CheckError.
#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "weir/control.h"
#include "weir/loops.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

Sited is_count(In k) { return (k >= 0) & (k < infinity) & (floor(k) == k); }
Sited is_chance(In p) { return (p >= 0) & (p <= 1); }
Sited is_number(In x) { return x >= -infinity; }
Sited only_where(In inside, In log_prob) { return where(inside, log_prob, -infinity); }

/// count * logarithm, defined as 0 if the count is 0, even if the logarithm is -inf.
Sited count_times_log(In count, In logarithm) { return where(count == 0, 0, count * logarithm); }

struct Bernoulli : Formulas {
  static constexpr const char* name = "bernoulli";
  static Support support(In /*p*/) { return Support::integers(0, 1); }
  static Sited log_prob(In k, In p) {
    return if_valid(is_chance(p), where(k == 1, log(p), only_where(k == 0, log1p(-p))));
  }
  static Sited draw(const Draw& draw, In p) {
    check(is_chance(p), "a Bernoulli draw needs a chance from 0 to 1.");
    return astype(draw.uniform() < p, i64);
  }
};

struct BernoulliLogit : Formulas {
  static constexpr const char* name = "bernoulli_logit";
  static Support support(In /*logit*/) { return Support::integers(0, 1); }
  static Sited log_prob(In k, In logit) {
    const Sited inside = log_sigmoid(where(k == 1, logit, -logit));
    return if_valid(is_number(logit), only_where((k == 0) | (k == 1), inside));
  }
  static Sited draw(const Draw& draw, In logit) { return Bernoulli::draw(draw, sigmoid(logit)); }
};

/// Near the mode, takes the value from the saddle point form and the derivatives from the textbook
/// formula. Those derivatives, in a mean or a probability, are accurate and cost much less than the
/// derivatives of the series.
Sited corrected_near_mode(In is_near, In near, In textbook) {
  return where(is_near, stop_gradient(near) + (textbook - stop_gradient(textbook)), textbook);
}

/// The probability of one outcome of a trial, and its logarithm.
struct Outcome {
  Sited chance, log_chance;
};

Sited log_binomial_probability(In k, In n, const Outcome& success, const Outcome& failure) {
  const Sited failures = n - k;
  const Sited fewer = where(k < failures, k, failures);
  const Sited more = where(k < failures, failures, k);
  const Sited textbook = (log_rising_factorial(more + 1, fewer) - lgamma(fewer + 1)) +
                         count_times_log(k, success.log_chance) +
                         count_times_log(failures, failure.log_chance);
  const Sited excess = failures * success.chance - k * failure.chance;
  const Sited near = binomial_saddle_point(k, failures, excess) - log_binomial_spread(k, failures);
  return only_where(is_count(k) & (k <= n),
                    corrected_near_mode(is_near_mode(fewer, excess), near, textbook));
}

struct Binomial : Formulas {
  static constexpr const char* name = "binomial";
  static constexpr DType least = f64;
  static Support support(In n, In /*p*/) { return Support::integers({0, n.site}, n); }
  static Sited log_prob(In k, In n, In p) {
    return if_valid(is_count(n) & is_chance(p),
                    log_binomial_probability(k, n, {p, log(p)}, {1 - p, log1p(-p)}));
  }
  static Sited draw(const Draw& draw, In n, In p) {
    return draw(random::binomial(draw.key, n, p, draw.shape));
  }
};

struct BinomialLogit : Binomial {
  static constexpr const char* name = "binomial_logit";
  static Sited log_prob(In k, In n, In logit) {
    const Outcome success{sigmoid(logit), log_sigmoid(logit)};
    const Outcome failure{sigmoid(-logit), log_sigmoid(-logit)};
    return if_valid(is_count(n) & is_number(logit),
                    log_binomial_probability(k, n, success, failure));
  }

  /// Counts the rarer outcome, whose probability does not round to 1.
  static Sited draw(const Draw& draw, In n, In logit) {
    const Sited rare = Binomial::draw(draw, n, sigmoid(-abs(logit)));
    return astype(where(logit > 0, n - rare, rare), i64);
  }
};

struct Poisson : Formulas {
  static constexpr const char* name = "poisson";
  static constexpr DType least = f64;
  static Support support(In /*mean*/) { return Support::integers(0, infinity); }
  static Sited from_both(In k, In mean, In log_mean) {
    const Sited textbook = count_times_log(k, log_mean) - mean - lgamma(k + 1);
    const Sited excess = mean - k;
    // The deviance already holds log(mean / k), which saves a logarithm.
    const Sited log_k = log_mean - (excess - deviance(k, excess)) * (1 / k);
    const Sited near = poisson_saddle_point(k, excess) - 0.5 * log_k;
    const Sited inside = corrected_near_mode(is_near_mode(k, excess), near, textbook);
    return if_valid(mean >= 0, only_where(is_count(k) & (mean < infinity), inside));
  }
  static Sited log_prob(In k, In mean) { return from_both(k, mean, log(mean)); }
  static Sited draw(const Draw& draw, In mean) {
    return draw(random::poisson(draw.key, mean, draw.shape));
  }
};

struct PoissonLog : Poisson {
  static constexpr const char* name = "poisson_log";
  static Sited log_prob(In k, In log_mean) { return from_both(k, exp(log_mean), log_mean); }
  static Sited draw(const Draw& draw, In log_mean) { return Poisson::draw(draw, exp(log_mean)); }
};

struct CategoricalLogit : Formulas {
  static constexpr const char* name = "categorical_logit";
  static constexpr std::array<int, 4> own_axes{1};
  static Support support(In logits) { return Support::integers(0, logits.shape()[-1] - 1); }

  /// Looks k up among the log probabilities along the last axis of `table`.
  static Sited looked_up(In k, Sited table) {
    Sited position = astype(k, i64)[{ellipsis, newaxis}];
    while (table.array.ndim() < position.array.ndim()) table = table[{newaxis}];
    while (position.array.ndim() < table.array.ndim()) position = position[{newaxis}];
    const IndexOptions clamped{.out_of_range = OutOfRange::clamp};
    const Sited chosen = take_along_axis(table, position, -1, clamped)[{ellipsis, 0}];
    return only_where(is_count(k) & (k < table.shape()[-1]), chosen);
  }
  static Sited log_prob(In k, In logits) {
    return if_valid(isfinite(max(logits, -1)), looked_up(k, log_softmax(logits, -1)));
  }
  static Sited draw(const Draw& draw, In logits) {
    check(isfinite(logsumexp(logits, -1)),
          "a categorical draw needs finite chances that are not negative, and not all 0.");
    return draw(random::categorical(draw.key, logits, -1, draw.shape));
  }
};

struct Categorical : CategoricalLogit {
  static constexpr const char* name = "categorical";

  /// A probability that may round to 1 is computed from the sum of the others.
  static Sited log_prob(In k, In p) {
    const Sited log_total = log_total_weight(p);
    const Sited log_shares = log(p) - log_total[{ellipsis, newaxis}];
    const Sited dominant = log_shares > -0.25;
    const Sited others = sum(where(dominant, 0, p), -1, keepdims);
    return if_valid(isfinite(log_total),
                    looked_up(k, where(dominant, -log1p(others / p), log_shares)));
  }
  static Sited draw(const Draw& draw, In p) { return CategoricalLogit::draw(draw, log(p)); }
};

}  // namespace

Distribution bernoulli(const Operand& p) { return distribution_of<Bernoulli>(p); }

Distribution bernoulli_logit(const Operand& logit) {
  return distribution_of<BernoulliLogit>(logit);
}

Distribution binomial(const Operand& n, const Operand& p) {
  return distribution_of<Binomial>(n, p);
}

Distribution binomial_logit(const Operand& n, const Operand& logit) {
  return distribution_of<BinomialLogit>(n, logit);
}

Distribution poisson(const Operand& mean) { return distribution_of<Poisson>(mean); }
Distribution poisson_log(const Operand& log_mean) { return distribution_of<PoissonLog>(log_mean); }

Distribution categorical(const Operand& probabilities) {
  return distribution_of<Categorical>(probabilities);
}

Distribution categorical_logit(const Operand& logits) {
  return distribution_of<CategoricalLogit>(logits);
}

}  // namespace weir::stats
