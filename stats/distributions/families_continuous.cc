// Distributions of real numbers. Where a logarithm already gives NaN for an invalid parameter,
// log_prob does not test it again.
#include <numbers>

#include "stats/distributions/families.h"
#include "stats/distributions/families_stirling.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

constexpr double log_pi = 1.14472988584940017414;

/// From here up, log(1 + z^2) is split into 2 log|z| + log(1 + 1 / z^2), which cannot overflow
/// and whose second derivatives do not cancel.
constexpr double far_out = 4;

/// A point at this distance from 0, on the side of the smaller tail.
Sited on_side_of(const Tails& tails, In depth) { return where(tails.is_lower(), -depth, depth); }

/// The z >= 0 beyond which the standard normal distribution has this log probability. Where the
/// probability underflows, Newton's method starts from the tail's leading terms.
Sited normal_depth(In log_tail) {
  const Sited underflows = log_tail < -600;
  const Sited target = where(underflows, log_tail, -600);
  Sited z = sqrt(-2 * target - log(-4 * std::numbers::pi * target));
  for (int i = 0; i < 3; ++i) z = z + (log_ndtr(-z) - target) / (z + 1 / z);
  return where(underflows, z, -ndtri(exp(where(underflows, -1, log_tail))));
}

struct Normal : Formulas {
  static constexpr const char* name = "normal";
  static Support support(In /*loc*/, In /*scale*/) { return Support::real(); }
  static Sited log_prob(In x, In loc, In scale) {
    // Halving first is exact, and keeps the square from overflowing before the result does.
    return -2 * square(0.5 * ((x - loc) / scale)) - (log(scale) + log_root_two_pi);
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return if_valid(scale > 0, loc + scale * draw.normal());
  }
  static Tails log_tails(In x, In loc, In scale) {
    const Sited z = (x - loc) / scale;
    return {log_ndtr(z), log_ndtr(-z)};
  }
  static Sited inverse(const Tails& tails, In loc, In scale) {
    return loc + scale * on_side_of(tails, normal_depth(tails.smaller()));
  }
};

struct Cauchy : Formulas {
  static constexpr const char* name = "cauchy";
  static Support support(In /*loc*/, In /*scale*/) { return Support::real(); }
  static Sited log_prob(In x, In loc, In scale) {
    const Sited offset = x - loc;
    const Sited far = abs(offset) > far_out * scale;
    const Sited ratio = where(far, scale, offset) / where(far, offset, scale);
    const Sited log_width = where(far, 2 * log(abs(offset)) - log(scale), log(scale));
    return if_valid(scale > 0, -log1p(square(ratio)) - (log_width + log_pi));
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return if_valid(scale > 0, loc + scale * tan(std::numbers::pi * (draw.uniform() - 0.5)));
  }
  static Tails log_tails(In x, In loc, In scale) {
    const Sited is_lower = x < loc;
    return from_one_side(is_lower, log(atan2(scale, where(is_lower, loc - x, x - loc))) - log_pi);
  }
  static Sited inverse(const Tails& tails, In loc, In scale) {
    const Sited p = exp(tails.smaller());
    const Sited depth =
        where(p > 0.25, tan(std::numbers::pi * (0.5 - p)), 1 / tan(std::numbers::pi * p));
    return loc + scale * on_side_of(tails, depth);
  }
};

struct Laplace : Formulas {
  static constexpr const char* name = "laplace";
  static Support support(In /*loc*/, In /*scale*/) { return Support::real(); }
  static Sited log_prob(In x, In loc, In scale) {
    return if_valid(scale > 0, -abs(x - loc) / scale - (log(scale) + log_two));
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return if_valid(scale > 0, loc + scale * draw(random::laplace(draw.key, draw.shape)));
  }
  static Tails log_tails(In x, In loc, In scale) {
    const Sited z = (x - loc) / scale;
    return from_one_side(z < 0, where(z < 0, z, -z) - log_two);
  }
  static Sited inverse(const Tails& tails, In loc, In scale) {
    return loc + scale * on_side_of(tails, -(tails.smaller() + log_two));
  }
};

/// The magnitude of a value from a family that is symmetric about 0.
template <class Whole>
struct Half : Formulas {
  static Support support(In /*scale*/) { return Support::positive(); }
  static Sited log_prob(In x, In scale) {
    const Sited whole = Whole::log_prob(x, {0, x.site}, scale);
    return if_valid(scale > 0, impossible_where(x < 0, whole + log_two));
  }
  static Sited draw(const Draw& draw, In scale) { return abs(Whole::draw(draw, draw(0), scale)); }
};

struct HalfNormal : Half<Normal> {
  static constexpr const char* name = "half_normal";
  static Tails log_tails(In x, In scale) {
    const Sited z = x / scale;
    return from_smaller({log(erf(z / std::numbers::sqrt2)), log_ndtr(-z) + log_two});
  }
  static Sited inverse(const Tails& tails, In scale) {
    const Sited smaller = tails.smaller();
    return scale * where(tails.is_lower(), std::numbers::sqrt2 * erfinv(exp(smaller)),
                         normal_depth(smaller - log_two));
  }
};

struct HalfCauchy : Half<Cauchy> {
  static constexpr const char* name = "half_cauchy";
  static Tails log_tails(In x, In scale) {
    const Sited is_lower = x < scale;
    const Sited angle = atan2(where(is_lower, x, scale), where(is_lower, scale, x));
    return from_one_side(is_lower, log(angle) + (log_two - log_pi));
  }
  static Sited inverse(const Tails& tails, In scale) {
    const Sited slope = tan(0.5 * std::numbers::pi * exp(tails.smaller()));
    return where(tails.is_lower(), scale * slope, scale / slope);
  }
};

struct LogNormal : Formulas {
  static constexpr const char* name = "log_normal";
  static Support support(In /*loc*/, In /*scale*/) { return Support::positive(); }
  static constexpr OpenInterval draws_within{0, infinity};
  static Sited log_prob(const Variate& x, In loc, In scale) {
    const Sited log_x = x.logarithm();
    const Sited outside = (x.value() < 0) | (log_x == -infinity);
    return if_valid(scale > 0,
                    impossible_where(outside, Normal::log_prob(log_x, loc, scale) - log_x));
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return if_valid(isfinite(loc) & isfinite(scale), exp(Normal::draw(draw, loc, scale)));
  }
  static Tails log_tails(In x, In loc, In scale) { return Normal::log_tails(log(x), loc, scale); }
  static Sited inverse(const Tails& tails, In loc, In scale) {
    return exp(Normal::inverse(tails, loc, scale));
  }
};

/// If df is not traced, no derivative is taken in it, so the series that keeps that derivative
/// accurate is left out.
template <bool DfIsTraced>
struct StudentT : Formulas {
  static constexpr const char* name = "student_t";
  static constexpr OpenInterval draws_within{-infinity, infinity};
  static Support support(In /*df*/, In /*loc*/, In /*scale*/) { return Support::real(); }

  /// lgamma(h + 1/2) - lgamma(h) - log(h) / 2. From 25 up its terms would cancel, and the first
  /// that the series leaves out is below 5e-16.
  static Sited log_gamma_ratio(In h) {
    const Sited step = 1 / square(h);
    const Sited series =
        (-1.0 / 8 + step * (1.0 / 192 + step * (-1.0 / 640 + step * (17.0 / 14336)))) / h;
    return where(h < 25, lgamma(h + 0.5) - lgamma(h) - 0.5 * log(h), series);
  }

  /// With q = z^2 / df, the density is a constant over scale (1 + q)^(1/2) (1 + q)^(df/2). The two
  /// powers are kept apart, since df + 1 loses a tiny df.
  static Sited log_prob(In x, In df, In loc, In scale) {
    const Sited offset = x - loc;
    const Sited z = offset / scale;
    const Sited root = sqrt(df);
    const Sited far = abs(z) > far_out * root;
    const Sited q_or_inverse = square(where(far, scale / offset * root, z / root));
    const Sited log_rest = 0.5 * log1p(q_or_inverse);
    const Sited log_reach = log(abs(offset)) - 0.5 * log(df);
    const Sited log_width = where(far, log_reach, log(scale)) + log_rest;
    Sited log_power = df * (where(far, log_reach - log(scale), 0) + log_rest);
    // For a small q that power is nearly the normal density, and its derivative in df would cancel
    // unless that part is taken out.
    if constexpr (DfIsTraced) {
      const Sited nearly_normal = 0.5 * z * z - 0.5 * df * deviance({1.0, x.site}, q_or_inverse);
      log_power = where(abs(z) < 0.4 * root, nearly_normal, log_power);
    }
    const Sited log_constant = as(log_gamma_ratio(0.5 * as(df, f64)), df.array.dtype());
    return if_valid(scale > 0, (log_constant - log_root_two_pi) - log_width - log_power);
  }
  static Sited draw(const Draw& draw, In df, In loc, In scale) {
    return if_valid((scale > 0) & isfinite(scale) & isfinite(loc),
                    loc + scale * draw(random::t(draw.key, df, draw.shape)));
  }

  /// The two tails beyond |z| make up the incomplete beta function of df / (df + z^2). Its
  /// derivatives are singular at z = 0, so near there the density's series is integrated instead.
  static Tails log_tails(In x, In df, In loc, In scale) {
    const Sited z = (x - loc) / scale;
    const Sited bend = square(z) * (1 + 1 / df);
    const Sited is_central = bend < 1e-5;
    const Sited series = 1 - bend * (1.0 / 6 - square(z) * (1 + 3 / df) / 40);
    const Sited from_middle = z * series * exp(log_gamma_ratio(0.5 * df) - log_root_two_pi);

    const Sited logit = where(is_central, 0, log(df) - 2 * (log(abs(x - loc)) - log(scale)));
    const Tails both =
        beta_tails(0.5 * df, {0.5, x.site}, outcome_of_logit(logit), outcome_of_logit(-logit));
    return from_one_side(is_central | (z < 0),
                         where(is_central, log(0.5 + from_middle), both.lower - log_two));
  }
};

struct Uniform : Formulas {
  static constexpr const char* name = "uniform";
  static Support support(In low, In high) { return Support::interval(low, high); }
  static Sited valid(In width) { return (width > 0) & (width < infinity); }
  static Sited log_prob(In x, In low, In high) {
    const Sited width = high - low;
    return if_valid(valid(width), where((x >= low) & (x <= high), -log(width), -infinity));
  }
  static Sited draw(const Draw& draw, In low, In high) {
    return if_valid(valid(high - low), draw(random::uniform(draw.key, draw.shape, f64, low, high)));
  }
  static Tails log_tails(In x, In low, In high) {
    return from_smaller({log((x - low) / (high - low)), log((high - x) / (high - low))});
  }
  static Sited inverse(const Tails& tails, In low, In high) {
    const Sited distance = (high - low) * exp(tails.smaller());
    return where(tails.is_lower(), low + distance, high - distance);
  }
};

struct Beta : Formulas {
  static constexpr const char* name = "beta";
  static constexpr DType least = f64;
  static Support support(In /*a*/, In /*b*/) { return Support::interval(0.0, 1.0); }
  static constexpr OpenInterval draws_within{0, 1};
  static Sited log_prob(const Variate& at, In a, In b) {
    In x = at.value();
    const Sited smaller = where(a < b, a, b);
    const Sited larger = where(a < b, b, a);
    const Sited textbook = at.log_power(a - 1) + at.log_power_of_complement(b - 1) +
                           (log_rising_factorial(larger, smaller) - lgamma(smaller));
    const Sited excess = b * x - a * at.complement();
    const Sited near = binomial_saddle_point(a, b, excess) + log_binomial_spread(a, b) -
                       (at.logarithm() + log(at.complement()));
    const Sited inside = where(is_near_mode(smaller, excess), near, textbook);
    return if_valid((a > 0) & (b > 0), impossible_where((x < 0) | (x > 1), inside));
  }
  static Sited draw(const Draw& draw, In a, In b) {
    return draw(random::beta(draw.key, a, b, draw.shape));
  }
  static Tails log_tails(In x, In a, In b) {
    return beta_tails(a, b, {x, log(x)}, {1 - x, log1p(-x)});
  }
  static constexpr bool inverse_underflows = true;
  static Sited inverse(const Tails& tails, In a, In b) {
    const Sited p = exp(tails.smaller());
    return where(tails.is_lower(), betaincinv(a, b, p), betainccinv(a, b, p));
  }
};

}  // namespace

Distribution normal(const Operand& loc, const Operand& scale) {
  return distribution_of<Normal>(loc, scale);
}

Distribution cauchy(const Operand& loc, const Operand& scale) {
  return distribution_of<Cauchy>(loc, scale);
}

Distribution laplace(const Operand& loc, const Operand& scale) {
  return distribution_of<Laplace>(loc, scale);
}

Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale) {
  if (given("student_t", df).is_traced()) return distribution_of<StudentT<true>>(df, loc, scale);
  return distribution_of<StudentT<false>>(df, loc, scale);
}

Distribution half_normal(const Operand& scale) { return distribution_of<HalfNormal>(scale); }
Distribution half_cauchy(const Operand& scale) { return distribution_of<HalfCauchy>(scale); }

Distribution log_normal(const Operand& loc, const Operand& scale) {
  return distribution_of<LogNormal>(loc, scale);
}

Distribution uniform(const Operand& low, const Operand& high) {
  return distribution_of<Uniform>(low, high);
}

Distribution beta(const Operand& a, const Operand& b) { return distribution_of<Beta>(a, b); }

}  // namespace weir::stats
