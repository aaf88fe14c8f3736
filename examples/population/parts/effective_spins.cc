// A model of the effective spins says nothing of the other spin variables, so those keep the
// distribution that isotropic spins have at the same effective spins. Relative to isotropic spins,
// the population's density is therefore p(chi) / isotropic_density(chi).
//
// One isotropic spin has a component u along the axis, and a component x in the plane, with
//
//   p(u, x) = x / (2 (u^2 + x^2))  within the unit circle,   p(u) = -log|u| / 2.
#include "population/parts/effective_spins.h"

#include <numbers>
#include <vector>

#include "population/parts/parts.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

/// Keeps a logarithm finite where a node of the quadrature rounds onto a singularity.
constexpr double least_square = 1e-300;

/// Lines an array up with the points that integrate() passes to its integrand.
Array at_nodes(const Array& x) { return expand_dims(expand_dims(x, -1), -1); }

/// The integral from the first break to the last, by the tanh-sinh rule between each two. That
/// rule converges fast even if the integrand is singular at the breaks.
template <class Integrand>
Array integrate(const Integrand& f, const std::vector<Array>& breaks) {
  constexpr double half_pi = std::numbers::pi / 2, reach = 3, step = 0.1;
  const Array t = w::linspace(-reach, reach, 61), stretched = half_pi * sinh(t);
  const Array nodes = tanh(stretched), weights = step * half_pi * cosh(t) / square(cosh(stretched));
  const Array low = expand_dims(w::stack(std::vector(breaks.begin(), breaks.end() - 1), -1), -1);
  const Array high = expand_dims(w::stack(std::vector(breaks.begin() + 1, breaks.end()), -1), -1);
  const Array half = (high - low) / 2;
  return sum(f(low + half * (1 + nodes)) * half * weights, {-2, -1});
}

Array secondary_weight(const Array& q) { return q * (3 + 4 * q) / (4 + 3 * q); }

/// The integral over u of p(u, x), times the density that the other spin has the axial component
/// v = offset - slope u and a component in the plane under y. That density is
/// log(min(v^2 + y^2, 1) / v^2) / 4, and u = x tan(angle) turns p(u, x) du into d(angle) / 2.
Array with_larger_planar(const Array& x, const Array& y, const Array& offset, const Array& slope) {
  const Array longest = sqrt(maximum(1 - square(x), 0.0)), kink = sqrt(maximum(1 - square(y), 0.0));
  std::vector<Array> breaks = {1.0, kink, 0.0, -kink, -1.0};
  for (Array& v : breaks) v = atan(clip((offset - v) / slope, -longest, longest) / x);
  const auto integrand = [&](const Array& angle) {
    const Array v = at_nodes(offset) - at_nodes(slope * x) * tan(angle);
    const Array v2 = clip(square(v), least_square, 1.0);
    return log(minimum(v2 + at_nodes(square(y)), 1.0) / v2) / 8;
  };
  return integrate(integrand, breaks);
}

Array log_of_positive(const Array& density) { return log(maximum(density, least_square)); }

std::vector<Parameter> chi_eff_parameters() {
  return {{"mu_chi_eff", uniform(-1, 1), Domain::real, "μ_{eff}", 0, 0.06},
          {"sigma_chi_eff", uniform(0.05, 1), Domain::positive, "σ_{eff}", 0.3, 0.12}};
}

/// A normal distribution in two variables, of which the second is truncated to an interval.
/// Returns the density of the first, before that is truncated and normalised.
Array partly_integrated(const Array& x, const Array& mean, const Array& sd, const Array& other_mean,
                        const Array& other_sd, const Array& correlation, double other_low) {
  const Array score = (x - mean) / sd, centre = other_mean + correlation * other_sd * score;
  const Array width = other_sd * sqrt(1 - square(correlation));
  const Array area = ndtr((1 - centre) / width) - ndtr((other_low - centre) / width);
  return exp(-square(score) / 2) * area * width * std::sqrt(2 * std::numbers::pi);
}

}  // namespace

Array chi_eff_of(const ComponentSpins& spins, const Array& q) {
  return (spins.a_1 * spins.cos_tilt_1 + q * spins.a_2 * spins.cos_tilt_2) / (1 + q);
}

Array chi_p_of(const ComponentSpins& spins, const Array& q) {
  return maximum(spins.a_1 * sqrt(1 - square(spins.cos_tilt_1)),
                 secondary_weight(q) * spins.a_2 * sqrt(1 - square(spins.cos_tilt_2)));
}

Array isotropic_density(const Array& chi_eff, const Array& q) {
  // The primary's axial component is u, and the secondary's is (total - u) / q.
  const Array total = (1 + q) * chi_eff;
  const Array low = maximum(total - q, -1.0), high = minimum(total + q, 1.0);
  const auto integrand = [&](const Array& u) {
    return log_of_positive(square(u)) *
           log_of_positive(square((at_nodes(total) - u) / at_nodes(q))) / 16;
  };
  return (1 + q) / q *
         integrate(integrand, {low, clip(minimum(total, 0.0), low, high),
                               clip(maximum(total, 0.0), low, high), high});
}

Array isotropic_density(const Array& chi_eff, const Array& chi_p, const Array& q) {
  const Array total = (1 + q) * chi_eff, weight = secondary_weight(q);
  return (1 + q) * (with_larger_planar(chi_p, chi_p / weight, total / q, 1 / q) / q +
                    with_larger_planar(chi_p / weight, chi_p, total, q) / weight);
}

Part chi_eff_spins() {
  const auto columns = [](const Table& table) {
    const Array chi_eff = chi_eff_of(spins_of(table), table.mass_ratio);
    return Columns{
        {"chi_eff", chi_eff},
        {"log_isotropic", log_of_positive(isotropic_density(chi_eff, table.mass_ratio))}};
  };
  const auto at = [](const Parameters& p, const Grid&, const Options&) {
    const Array &mean = p["mu_chi_eff"], &sd = p["sigma_chi_eff"];
    const auto density = [=](const Array& x) { return truncated_normal(x, mean, sd, -1.0, 1.0); };
    return Factor{[=](const Samples& s) {
                    return -square((s.spin["chi_eff"] - mean) / sd) / 2 - s.spin["log_isotropic"];
                  },
                  -log(density(mean)),
                  {{Variable::effective_spin, density}}};
  };
  return {"chi_eff", Role::spin, chi_eff_parameters(), at, columns};
}

Part effective_spins() {
  const auto columns = [](const Table& table) {
    const Array &q = table.mass_ratio, chi_eff = chi_eff_of(spins_of(table), q);
    const Array chi_p = maximum(chi_p_of(spins_of(table), q), 1e-12);
    return Columns{{"chi_eff", chi_eff},
                   {"chi_p", chi_p},
                   {"log_isotropic_2d", log_of_positive(isotropic_density(chi_eff, chi_p, q))}};
  };
  const auto at = [](const Parameters& p, const Grid&, const Options&) {
    const Array &mean_e = p["mu_chi_eff"], &sd_e = p["sigma_chi_eff"], &rho = p["rho"];
    const Array &mean_p = p["mu_chi_p"], &sd_p = p["sigma_chi_p"];
    const auto of_chi_eff = [=](const Array& x) {
      return partly_integrated(x, mean_e, sd_e, mean_p, sd_p, rho, 0);
    };
    const auto of_chi_p = [=](const Array& x) {
      return partly_integrated(x, mean_p, sd_p, mean_e, sd_e, rho, -1);
    };
    const auto near_peak = [&](double sds) { return clip(mean_e + sds * sd_e, -1.0, 1.0); };
    const Array norm =
        integrate(of_chi_eff, {-1.0, near_peak(-3), near_peak(0), near_peak(3), 1.0});
    return Factor{
        [=](const Samples& s) {
          const Array x = (s.spin["chi_eff"] - mean_e) / sd_e,
                      y = (s.spin["chi_p"] - mean_p) / sd_p;
          return (square(x) - 2 * rho * x * y + square(y)) / (2 * square(rho) - 2) -
                 s.spin["log_isotropic_2d"];
        },
        log(norm),
        {{Variable::effective_spin, [=](const Array& x) { return of_chi_eff(x) / norm; }},
         {Variable::precessing_spin, [=](const Array& x) { return of_chi_p(x) / norm; }}}};
  };
  std::vector<Parameter> parameters = chi_eff_parameters();
  parameters.insert(parameters.end(),
                    {{"mu_chi_p", uniform(0.05, 1), Domain::real, "μ_{p}", 0.4, 0.3},
                     {"sigma_chi_p", uniform(0.07, 1), Domain::positive, "σ_{p}", 0.3, 0.15},
                     {"rho", uniform(-0.75, 0.75), Domain::correlation, "ρ", 0, 0}});
  return {"effective", Role::spin, std::move(parameters), at, columns};
}

}  // namespace population
