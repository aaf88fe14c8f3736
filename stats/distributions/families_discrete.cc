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

Sited is_chance(In p) { return (p >= 0) & (p <= 1); }
Sited is_number(In x) { return x >= -infinity; }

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
  static Tails log_tails(In /*k*/, In p) { return {log1p(-p), log(p)}; }
};

struct BernoulliLogit : Formulas {
  static constexpr const char* name = "bernoulli_logit";
  static Support support(In /*logit*/) { return Support::integers(0, 1); }
  static Sited log_prob(In k, In logit) {
    const Sited inside = log_sigmoid(where(k == 1, logit, -logit));
    return if_valid(is_number(logit), only_where((k == 0) | (k == 1), inside));
  }
  static Sited draw(const Draw& draw, In logit) { return Bernoulli::draw(draw, sigmoid(logit)); }
  static Tails log_tails(In /*k*/, In logit) { return {log_sigmoid(-logit), log_sigmoid(logit)}; }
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

/// If n is 0 the result is not used, and the shape is only kept positive.
Tails binomial_tails(In k, In n, const Outcome& success, const Outcome& failure) {
  return beta_tails(where(n > k, n - k, 1), k + 1, failure, success);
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
  static Tails log_tails(In k, In n, In p) {
    return binomial_tails(k, n, {p, log(p)}, {1 - p, log1p(-p)});
  }
};

struct BinomialLogit : Binomial {
  static constexpr const char* name = "binomial_logit";
  static Sited log_prob(In k, In n, In logit) {
    const Outcome success = outcome_of_logit(logit);
    const Outcome failure = outcome_of_logit(-logit);
    return if_valid(is_count(n) & is_number(logit),
                    log_binomial_probability(k, n, success, failure));
  }

  /// Counts the rarer outcome, whose probability does not round to 1.
  static Sited draw(const Draw& draw, In n, In logit) {
    const Sited rare = Binomial::draw(draw, n, sigmoid(-abs(logit)));
    return astype(where(logit > 0, n - rare, rare), i64);
  }
  static Tails log_tails(In k, In n, In logit) {
    return binomial_tails(k, n, outcome_of_logit(logit), outcome_of_logit(-logit));
  }
};

struct Poisson : Formulas {
  static constexpr const char* name = "poisson";
  static constexpr DType least = f64;
  static Support support(In /*mean*/) { return Support::integers(0, infinity); }
  static Sited from_both(In k, In mean, In log_mean) {
    const Sited inside = log_poisson_probability(k, mean, log_mean);
    return if_valid(mean >= 0, only_where(is_count(k) & (mean < infinity), inside));
  }
  static Sited log_prob(In k, In mean) { return from_both(k, mean, log(mean)); }
  static Sited draw(const Draw& draw, In mean) {
    return draw(random::poisson(draw.key, mean, draw.shape));
  }
  static Tails log_tails(In k, In mean) { return gamma_tails(k + 1, mean, log(mean)).swapped(); }
};

struct PoissonLog : Poisson {
  static constexpr const char* name = "poisson_log";
  static Sited log_prob(In k, In log_mean) { return from_both(k, exp(log_mean), log_mean); }
  static Sited draw(const Draw& draw, In log_mean) { return Poisson::draw(draw, exp(log_mean)); }
  static Tails log_tails(In k, In log_mean) {
    return gamma_tails(k + 1, exp(log_mean), log_mean).swapped();
  }
};

/// Entry k along the last axis of `table`, or the nearest entry if there is no such one. k
/// broadcasts with the other axes.
Sited entry_at(In k, Sited table) {
  Sited position = astype(k, i64)[{ellipsis, newaxis}];
  while (table.array.ndim() < position.array.ndim()) table = table[{newaxis}];
  while (position.array.ndim() < table.array.ndim()) position = position[{newaxis}];
  const IndexOptions clamped{.out_of_range = OutOfRange::clamp};
  return take_along_axis(table, position, -1, clamped)[{ellipsis, 0}];
}

struct CategoricalLogit : Formulas {
  static constexpr const char* name = "categorical_logit";
  static constexpr std::array<int, 4> own_axes{1};
  static Support support(In logits) { return Support::integers(0, logits.shape()[-1] - 1); }

  /// Looks k up among the log probabilities along the last axis of `table`.
  static Sited looked_up(In k, In table) {
    return only_where(is_count(k) & (k < table.shape()[-1]), entry_at(k, table));
  }
  static Sited log_prob(In k, In logits) {
    return if_valid(isfinite(max(logits, -1)), looked_up(k, log_softmax(logits, -1)));
  }
  static Sited draw(const Draw& draw, In logits) {
    check(isfinite(logsumexp(logits, -1)),
          "a categorical draw needs finite chances that are not negative, and not all 0.");
    return draw(random::categorical(draw.key, logits, -1, draw.shape));
  }
  static Tails log_tails(In k, In logits) {
    const Sited log_shares = log_softmax(logits, -1);
    return from_smaller({entry_at(k, log_cumulative_sum(log_shares)),
                         entry_at(k + 1, flip(log_cumulative_sum(flip(log_shares, -1)), -1))});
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
  static Tails log_tails(In k, In p) {
    const Sited total = sum(p, -1);
    return from_smaller({log(entry_at(k, cumsum(p, -1)) / total),
                         log(entry_at(k + 1, flip(cumsum(flip(p, -1), -1), -1)) / total)});
  }
};

/// The number of cutpoints that lie below the predictor plus logistic noise.
struct OrderedLogistic : Formulas {
  static constexpr const char* name = "ordered_logistic";
  static constexpr std::array<int, 4> own_axes{0, 1};
  static Support support(In /*predictor*/, In cutpoints) {
    return Support::integers(0, cutpoints.shape()[-1]);
  }
  static Sited valid(In predictor, In cutpoints) {
    return is_number(predictor) & Sited{Support::ordered().contains(cutpoints), cutpoints.site};
  }

  /// sigmoid(b) - sigmoid(a) is computed as sigmoid(b) sigmoid(-a) (1 - exp(a - b)), which does not
  /// cancel in either tail.
  static Sited log_prob(In k, In predictor, In cutpoints) {
    const Sited below = entry_at(k - 1, cutpoints);
    const Sited above = entry_at(k, cutpoints);
    const Sited is_first = k == 0;
    const Sited is_last = k == cutpoints.shape()[-1];
    const Sited inside = where(is_first, 0, log_sigmoid(predictor - below)) +
                         where(is_last, 0, log_sigmoid(above - predictor)) +
                         where(is_first | is_last, 0, log1mexp(below - above));
    return if_valid(valid(predictor, cutpoints),
                    only_where(is_count(k) & (k <= cutpoints.shape()[-1]), inside));
  }
  static Sited draw(const Draw& draw, In predictor, In cutpoints) {
    check(valid(predictor, cutpoints),
          "an ordered logistic draw needs finite, increasing cutpoints and a predictor that is not "
          "NaN.");
    const Sited latent = predictor + draw(random::logistic(draw.key, draw.shape));
    return sum(astype(latent[{ellipsis, newaxis}] > cutpoints, i64), -1);
  }
  static Tails log_tails(In k, In predictor, In cutpoints) {
    const Sited margin = entry_at(k, cutpoints) - predictor;
    return {log_sigmoid(margin), log_sigmoid(-margin)};
  }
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

Distribution ordered_logistic(const Operand& predictor, const Operand& cutpoints) {
  return distribution_of<OrderedLogistic>(predictor, cutpoints);
}

}  // namespace weir::stats
