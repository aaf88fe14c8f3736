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
constexpr double log_two = std::numbers::ln2;

/// From here up, log(1 + z^2) is split into 2 log|z| + log(1 + 1 / z^2), which cannot overflow
/// and whose second derivatives do not cancel.
constexpr double far_out = 4;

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
};

struct HalfCauchy : Half<Cauchy> {
  static constexpr const char* name = "half_cauchy";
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
};

struct Exponential : Formulas {
  static constexpr const char* name = "exponential";
  static Support support(In /*rate*/) { return Support::positive(); }
  static Sited log_prob(In x, In rate) {
    return if_valid(rate > 0, impossible_where(x < 0, log(rate) - rate * x));
  }
  static Sited draw(const Draw& draw, In rate) {
    return if_valid(rate > 0, draw(random::exponential(draw.key, draw.shape)) / rate);
  }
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
};

}  // namespace

Distribution normal(const Operand& loc, const Operand& scale) {
  return distribution_of<Normal>(loc, scale);
}

Distribution cauchy(const Operand& loc, const Operand& scale) {
  return distribution_of<Cauchy>(loc, scale);
}

Distribution student_t(const Operand& df, const Operand& loc, const Operand& scale) {
  if (given("student_t", df).is_traced()) return distribution_of<StudentT<true>>(df, loc, scale);
  return distribution_of<StudentT<false>>(df, loc, scale);
}

Distribution half_normal(const Operand& scale) { return distribution_of<HalfNormal>(scale); }
Distribution half_cauchy(const Operand& scale) { return distribution_of<HalfCauchy>(scale); }
Distribution exponential(const Operand& rate) { return distribution_of<Exponential>(rate); }

Distribution gamma(const Operand& shape, const Operand& rate) {
  return distribution_of<Gamma>(shape, rate);
}

Distribution log_normal(const Operand& loc, const Operand& scale) {
  return distribution_of<LogNormal>(loc, scale);
}

Distribution uniform(const Operand& low, const Operand& high) {
  return distribution_of<Uniform>(low, high);
}

Distribution beta(const Operand& a, const Operand& b) { return distribution_of<Beta>(a, b); }

}  // namespace weir::stats
