// Distributions of real numbers. Where a logarithm already gives NaN for an invalid parameter,
// log_prob does not test it again.
#include <numbers>

#include "stats/families.h"
#include "weir/random.h"

namespace weir::stats {
namespace {

using namespace sited;

constexpr double log_pi = 1.14472988584940017414;
constexpr double log_two = std::numbers::ln2;

struct Normal : Formulas {
  static constexpr const char* name = "normal";
  static Support support(In /*loc*/, In /*scale*/) { return Support::real(); }
  static Sited log_prob(In x, In loc, In scale) {
    return -0.5 * square((x - loc) / scale) - (log(scale) + log_root_two_pi);
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return if_valid(scale > 0, loc + scale * draw.normal());
  }
};

struct Cauchy : Formulas {
  static constexpr const char* name = "cauchy";
  static Support support(In /*loc*/, In /*scale*/) { return Support::real(); }
  static Sited log_prob(In x, In loc, In scale) {
    return -log1p(square((x - loc) / scale)) - (log(scale) + log_pi);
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
  static Sited log_prob(In x, In loc, In scale) {
    const Sited log_x = log(x);
    return if_valid(scale > 0,
                    impossible_where(x <= 0, Normal::log_prob(log_x, loc, scale) - log_x));
  }
  static Sited draw(const Draw& draw, In loc, In scale) {
    return exp(Normal::draw(draw, loc, scale));
  }
};

struct StudentT : Formulas {
  static constexpr const char* name = "student_t";
  static Support support(In /*df*/, In /*loc*/, In /*scale*/) { return Support::real(); }

  /// lgamma(h + 1/2) - lgamma(h) - log(h) / 2. From 25 up its terms would cancel, and the first
  /// that the series leaves out is below 5e-16.
  static Sited log_gamma_ratio(In h) {
    const Sited step = 1 / square(h);
    const Sited series =
        (-1.0 / 8 + step * (1.0 / 192 + step * (-1.0 / 640 + step * (17.0 / 14336)))) / h;
    return where(h < 25, lgamma(h + 0.5) - lgamma(h) - 0.5 * log(h), series);
  }
  static Sited log_prob(In x, In df, In loc, In scale) {
    const Sited half = 0.5 * df;
    return (log_gamma_ratio(half) - log(scale) - log_root_two_pi) -
           (half + 0.5) * log1p(square((x - loc) / scale) / df);
  }
  static Sited draw(const Draw& draw, In df, In loc, In scale) {
    const auto [first, second] = random::split<2>(draw.key);
    const Sited log_spread = draw(random::loggamma(draw(first), 0.5 * df, draw.shape));
    const Sited z = draw(random::normal(draw(second), draw.shape));
    return if_valid(scale > 0, loc + scale * z * exp(0.5 * (log(0.5 * df) - log_spread)));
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
  static Sited log_prob(In x, In shape, In rate) {
    const Sited inside = xlogy(shape - 1, x) - rate * x + (shape * log(rate) - lgamma(shape));
    return if_valid((shape > 0) & (rate > 0), impossible_where((x < 0) | (x == infinity), inside));
  }
  static Sited draw(const Draw& draw, In shape, In rate) {
    return if_valid(rate > 0, draw(random::gamma(draw.key, shape, draw.shape)) / rate);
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
  static Sited log_prob(In x, In a, In b) {
    // betaln has many times the operations, to keep digits that the other terms lose anyway.
    const Sited inside =
        xlogy(a - 1, x) + xlog1py(b - 1, -x) + (lgamma(a + b) - lgamma(a) - lgamma(b));
    return if_valid((a > 0) & (b > 0), impossible_where((x < 0) | (x > 1), inside));
  }
  static Sited draw(const Draw& draw, In a, In b) {
    return draw(random::beta(draw.key, a, b, draw.shape));
  }
};

struct TruncatedNormal : Formulas {
  static constexpr const char* name = "truncated_normal";
  static constexpr DType least = f64;
  static Support support(In /*loc*/, In /*scale*/, In low, In high) {
    return Support::interval(low, high);
  }

  /// log(ndtr(b) - ndtr(a)), mirrored into the lower tail, where the terms do not round to 1.
  static Sited log_mass(In a, In b) {
    const Sited mirrored = a + b > 0;
    const Sited larger = log_ndtr(where(mirrored, -a, b));
    return larger + log(-expm1(log_ndtr(where(mirrored, -b, a)) - larger));
  }
  static Sited log_prob(In x, In loc, In scale, In low, In high) {
    const Sited inside =
        Normal::log_prob(x, loc, scale) - log_mass((low - loc) / scale, (high - loc) / scale);
    return if_valid((scale > 0) & (low < high), impossible_where((x < low) | (x > high), inside));
  }
  static Sited draw(const Draw& draw, In loc, In scale, In low, In high) {
    const Sited z = draw(
        random::truncated_normal(draw.key, (low - loc) / scale, (high - loc) / scale, draw.shape));
    return if_valid((scale > 0) & (low < high), clip(loc + scale * z, low, high));
  }
};

/// With s = index + 1, the logarithm of x has the density exp(s y) / Z on a span of length d.
struct PowerLaw : Formulas {
  static constexpr const char* name = "power_law";
  static constexpr DType least = f64;
  static Support support(In /*index*/, In low, In high) { return Support::interval(low, high); }

  /// Z is the density at the higher end times (1 - exp(-|s| d)) / |s|. That loses its slope near
  /// s = 0, where Z is better seen as the density in the middle times d sinh(t) / t, with
  /// t = s d / 2. The first term that the series of log(sinh(t) / t) leaves out is below 3e-18.
  static Sited log_total(In s, In log_low, In log_high) {
    const Sited d = log_high - log_low;
    const Sited far = s * where(s > 0, log_high, log_low) + log(-expm1(-abs(s) * d) / abs(s));
    const Sited t2 = square(0.5 * s * d);
    const Sited series = t2 * (1.0 / 6 + t2 * (-1.0 / 180 + t2 * (1.0 / 2835 - t2 / 37800)));
    return where(t2 < 0.0025, 0.5 * s * (log_low + log_high) + log(d) + series, far);
  }
  static Sited log_prob(In x, In index, In low, In high) {
    const Sited total = log_total(index + 1, log(low), log(high));
    return if_valid(isfinite(total),
                    impossible_where((x < low) | (x > high), xlogy(index, x) - total));
  }

  /// Inverts the distribution function, from the end where the density is higher.
  static Sited draw(const Draw& draw, In index, In low, In high) {
    const Sited u = draw.uniform();
    const Sited s = index + 1;
    const Sited log_low = log(low);
    const Sited log_high = log(high);
    const Sited d = log_high - log_low;
    const Sited far =
        where(s > 0, log_high, log_low) + log1p(where(s > 0, 1 - u, u) * expm1(-abs(s) * d)) / s;
    const Sited near = log_low + d * u * (1 + 0.5 * (1 - u) * s * d);
    const Sited x = exp(where(abs(s * d) < 1e-7, near, far));
    return if_valid(isfinite(log_total(s, log_low, log_high)), clip(x, low, high));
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
  return distribution_of<StudentT>(df, loc, scale);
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

Distribution truncated_normal(const Operand& loc, const Operand& scale, const Operand& low,
                              const Operand& high) {
  return distribution_of<TruncatedNormal>(loc, scale, low, high);
}

Distribution power_law(const Operand& index, const Operand& low, const Operand& high) {
  return distribution_of<PowerLaw>(index, low, high);
}

}  // namespace weir::stats
