// The negative binomial and multinomial distributions.
#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "weir/control.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The number of failures before `concentration` successes. A trial fails with the probability
/// mean / (mean + concentration).
struct NegativeBinomial : Formulas {
  static constexpr const char* name = "negative_binomial";
  static constexpr DType least = f64;
  static Support support(In /*mean*/, In /*concentration*/) {
    return Support::integers(0, infinity);
  }

  struct Trial {
    Outcome success, failure;
  };

  /// part / (part + rest), without overflow.
  static Outcome share_of(In part, In rest) {
    const Sited ratio = rest / part;
    return {part / (part + rest), where(ratio < 1e16, -log1p(ratio), log(part) - log(rest))};
  }
  static Trial trial_of(In mean, In concentration) {
    return {share_of(concentration, mean), share_of(mean, concentration)};
  }

  static Sited from_trial(In k, In concentration, const Trial& trial) {
    const Sited some = log_beta_kernel(concentration, k, trial.success, trial.failure) - log(k);
    const Sited inside = where(k == 0, concentration * trial.success.log_chance, some);
    return if_valid((concentration > 0) & (concentration < infinity),
                    only_where(is_count(k), inside));
  }
  static Sited log_prob(In k, In mean, In concentration) {
    return if_valid(mean >= 0, from_trial(k, concentration, trial_of(mean, concentration)));
  }

  /// A Poisson count whose mean has a gamma distribution.
  static Sited draw(const Draw& draw, In mean, In concentration) {
    check((mean >= 0) & (concentration > 0) & isfinite(concentration),
          "a negative binomial draw needs a mean that is not negative and a positive, finite "
          "concentration.");
    const auto [first, second] = random::split<2>(draw.key);
    const Sited factor =
        draw(random::gamma(draw(first), concentration, draw.shape)) / concentration;
    return draw(random::poisson(draw(second), mean * factor, draw.shape));
  }
  static Tails log_tails(In k, In mean, In concentration) {
    const Trial trial = trial_of(mean, concentration);
    return beta_tails(concentration, k + 1, trial.success, trial.failure);
  }
};

struct NegativeBinomialLog : NegativeBinomial {
  static constexpr const char* name = "negative_binomial_log";
  static Trial trial_of_log(In log_mean, In concentration) {
    const Sited logit = log(concentration) - log_mean;
    return {outcome_of_logit(logit), outcome_of_logit(-logit)};
  }
  static Sited log_prob(In k, In log_mean, In concentration) {
    return if_valid(~isnan(log_mean),
                    from_trial(k, concentration, trial_of_log(log_mean, concentration)));
  }
  static Sited draw(const Draw& draw, In log_mean, In concentration) {
    return NegativeBinomial::draw(draw, exp(log_mean), concentration);
  }
  static Tails log_tails(In k, In log_mean, In concentration) {
    const Trial trial = trial_of_log(log_mean, concentration);
    return beta_tails(concentration, k + 1, trial.success, trial.failure);
  }
};

struct Multinomial : Formulas {
  static constexpr const char* name = "multinomial";
  static constexpr DType least = f64;
  static constexpr std::array<int, 4> own_axes{0, 1};
  static constexpr bool vectors = true;
  static Support support(In n, In /*p*/) { return Support::counts(n); }

  /// The probability of independent Poisson counts, given that their sum is n. Each has its own
  /// saddle point form, so that huge counts do not cancel.
  static Sited from_shares(In k, In n, const Outcome& shares) {
    const Sited trials = n[{ellipsis, newaxis}];
    const Sited each =
        log_poisson_probability(k, trials * shares.chance, log(trials) + shares.log_chance);
    const Sited inside = sum(each, -1) - log_poisson_probability(n, n, log(n));
    return if_valid(is_count(n), only_where(every(is_count(k)) & (sum(k, -1) == n), inside));
  }
  static Sited log_prob(In k, In n, In p) {
    const Sited shares = p / sum(p, -1, keepdims);
    return if_valid(isfinite(log_total_weight(p)), from_shares(k, n, {shares, log(shares)}));
  }
  static Sited draw(const Draw& draw, In n, In p) {
    return draw(random::multinomial(draw.key, n, p, leading_axes(draw.shape, 1)));
  }
};

struct MultinomialLogit : Multinomial {
  static constexpr const char* name = "multinomial_logit";
  static Sited log_prob(In k, In n, In logits) {
    return if_valid(isfinite(max(logits, -1)),
                    from_shares(k, n, {softmax(logits, -1), log_softmax(logits, -1)}));
  }
  static Sited draw(const Draw& draw, In n, In logits) {
    return Multinomial::draw(draw, n, softmax(logits, -1));
  }
};

}  // namespace

Distribution negative_binomial(const Operand& mean, const Operand& concentration) {
  return distribution_of<NegativeBinomial>(mean, concentration);
}

Distribution negative_binomial_log(const Operand& log_mean, const Operand& concentration) {
  return distribution_of<NegativeBinomialLog>(log_mean, concentration);
}

Distribution multinomial(const Operand& n, const Operand& probabilities) {
  return distribution_of<Multinomial>(n, probabilities);
}

Distribution multinomial_logit(const Operand& n, const Operand& logits) {
  return distribution_of<MultinomialLogit>(n, logits);
}

}  // namespace weir::stats
