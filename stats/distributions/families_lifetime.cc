// The exponential distribution and its relatives, which describe waiting times.
#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

/// Below this logarithm, 1 - exp(-h) equals h exp(-h / 2) to working precision.
constexpr double log_tiny_hazard = -30;

/// The tails at a point whose cumulative hazard, -log(sf), is given with its logarithm.
Tails tails_of_hazard(In hazard, In log_hazard) {
  const Sited lower = where(hazard > 750, 0, log1mexp(-hazard));
  return {where(log_hazard < log_tiny_hazard, log_hazard - 0.5 * hazard, lower), -hazard};
}

struct Exponential : Formulas {
  static constexpr const char* name = "exponential";
  static Support support(In /*rate*/) { return Support::positive(); }
  static Sited log_prob(In x, In rate) {
    return if_valid(rate > 0, impossible_where(x < 0, log(rate) - rate * x));
  }
  static Sited draw(const Draw& draw, In rate) {
    return if_valid(rate > 0, draw(random::exponential(draw.key, draw.shape)) / rate);
  }
  static Tails log_tails(In x, In rate) { return tails_of_hazard(rate * x, log(rate) + log(x)); }
  static Sited inverse(const Tails& tails, In rate) { return -tails.upper / rate; }
};

struct Gamma : Formulas {
  static constexpr const char* name = "gamma";
  static constexpr DType least = f64;
  static Support support(In /*shape*/, In /*rate*/) { return Support::positive(); }
  static constexpr OpenInterval draws_within{0, infinity};
  static Sited log_prob(const Variate& x, In shape, In rate) {
    const Sited outside = (x.value() < 0) | (x.value() == infinity);
    return if_valid((shape > 0) & (rate > 0),
                    impossible_where(outside, log_gamma_density(x, shape, rate)));
  }

  /// A small rate can bring back into range a draw that underflows at a rate of 1.
  static Sited draw(const Draw& draw, In shape, In rate) {
    const Sited log_draw = draw(random::loggamma(draw.key, shape, draw.shape));
    return if_valid((rate > 0) & isfinite(rate),
                    where(log_draw < -700, exp(log_draw - log(rate)), exp(log_draw) / rate));
  }
  static Tails log_tails(In x, In shape, In rate) {
    return gamma_tails(shape, rate * x, log(rate) + log(x));
  }
  static constexpr bool inverse_underflows = true;
  static Sited inverse(const Tails& tails, In shape, In rate) {
    const Sited p = exp(tails.smaller());
    return where(tails.is_lower(), gammaincinv(shape, p), gammainccinv(shape, p)) / rate;
  }
};

struct InverseGamma : Formulas {
  static constexpr const char* name = "inverse_gamma";
  static constexpr DType least = f64;
  static Support support(In /*shape*/, In /*scale*/) { return Support::positive(); }
  static constexpr OpenInterval draws_within{0, infinity};
  static Sited log_prob(const Variate& x, In shape, In scale) {
    const Sited log_x = x.logarithm();
    const Sited outside = (x.value() < 0) | (abs(log_x) == infinity);
    const Sited inside = log_gamma_kernel(shape, scale / x.value(), log(scale) - log_x) - log_x;
    return if_valid((shape > 0) & (scale > 0), impossible_where(outside, inside));
  }
  static Sited draw(const Draw& draw, In shape, In scale) {
    return if_valid((scale > 0) & isfinite(scale),
                    exp(log(scale) - draw(random::loggamma(draw.key, shape, draw.shape))));
  }
  static Tails log_tails(In x, In shape, In scale) {
    return gamma_tails(shape, scale / x, log(scale) - log(x)).swapped();
  }
  static constexpr bool inverse_underflows = true;
  static Sited inverse(const Tails& tails, In shape, In scale) {
    return scale / Gamma::inverse(tails.swapped(), shape, {1.0, shape.site});
  }
};

struct Weibull : Formulas {
  static constexpr const char* name = "weibull";
  static constexpr DType least = f64;
  static Support support(In /*shape*/, In /*scale*/) { return Support::positive(); }
  static constexpr OpenInterval draws_within{0, infinity};

  /// log(x / scale), with the relative accuracy that a large shape needs.
  static Sited log_ratio_of(const Variate& x, In scale) {
    const Sited offset = (x.value() - scale) / scale;
    return where(abs(offset) < 0.5, log1p(offset), x.logarithm() - log(scale));
  }
  static Sited log_prob(const Variate& x, In shape, In scale) {
    const Sited log_ratio = log_ratio_of(x, scale);
    const Sited varying = where(log_ratio == -infinity, xlogy(shape - 1, x.value()),
                                (shape - 1) * log_ratio - exp(shape * log_ratio));
    const Sited outside = (x.value() < 0) | (log_ratio == infinity);
    return if_valid((shape > 0) & (scale > 0),
                    impossible_where(outside, varying + (log(shape) - log(scale))));
  }
  static Sited draw(const Draw& draw, In shape, In scale) {
    return if_valid((scale > 0) & isfinite(scale),
                    draw(random::weibull_min(draw.key, scale, shape, draw.shape)));
  }
  static Tails log_tails(In x, In shape, In scale) {
    const Sited log_hazard = shape * log_ratio_of(Variate(x), scale);
    return tails_of_hazard(exp(log_hazard), log_hazard);
  }
  static Sited inverse(const Tails& tails, In shape, In scale) {
    const Sited log_hazard = where(tails.lower < log_tiny_hazard,
                                   tails.lower + 0.5 * exp(tails.lower), log(-tails.upper));
    return scale * exp(log_hazard / shape);
  }
};

}  // namespace

Distribution exponential(const Operand& rate) { return distribution_of<Exponential>(rate); }

Distribution gamma(const Operand& shape, const Operand& rate) {
  return distribution_of<Gamma>(shape, rate);
}

Distribution inverse_gamma(const Operand& shape, const Operand& scale) {
  return distribution_of<InverseGamma>(shape, scale);
}

Distribution weibull(const Operand& shape, const Operand& scale) {
  return distribution_of<Weibull>(shape, scale);
}

}  // namespace weir::stats
