// The usual distributions of the spins' magnitudes and tilts.
#include <utility>
#include <vector>

#include "population/parts/parts.h"
#include "weir/weir.h"

namespace population {
namespace {

/// The tilts are both isotropic, or with probability xi_spin both normal about cos(tilt) = 1.
struct Tilts {
  static std::vector<Parameter> appended_to(std::vector<Parameter> parameters) {
    parameters.push_back({"xi_spin", uniform(0, 1), Domain::fraction, "ξ", 0.5, 0.7});
    parameters.push_back({"sigma_spin", uniform(0.1, 4), Domain::positive, "σ_{t}", 2, 0.9});
    return parameters;
  }

  static Array misalignment(const ComponentSpins& spins) {
    return square(1 - spins.cos_tilt_1) + square(1 - spins.cos_tilt_2);
  }

  Array aligned(const Array& cosine) const { return truncated_normal(cosine, 1.0, sd, -1.0, 1.0); }
  Array marginal(const Array& cosine) const { return (1 - share) / 2 + share * aligned(cosine); }

  /// Relative to isotropic tilts. The small constant keeps the slope finite at xi_spin = 1.
  Array log_density(const Samples& s) const {
    const Array height = 4 * share * square(aligned(1.0));
    return log(1 - share + 1e-300 + height * exp(s.spin["misalignment"] / (-2 * square(sd))));
  }

  Array share, sd;
};

}  // namespace

Part uniform_spins() {
  return {"uniform", Role::spin, {}, [](const auto&...) { return Factor{}; }};
}

Part default_spins() {
  const auto columns = [](const Table& table) {
    const ComponentSpins& spins = spins_of(table);
    // A magnitude of exactly 0 or 1 would make the gradient infinite.
    const Array a_1 = clip(spins.a_1, 1e-15, 1 - 1e-15), a_2 = clip(spins.a_2, 1e-15, 1 - 1e-15);
    return Columns{{"log_a", log(a_1 * a_2)},
                   {"log_1_minus_a", log1p(-a_1) + log1p(-a_2)},
                   {"misalignment", Tilts::misalignment(spins)}};
  };
  const auto at = [](const Parameters& p, const Grid&, const Options&) {
    const Array &alpha = p["alpha_chi"], &beta = p["beta_chi"];
    const Tilts tilts{p["xi_spin"], p["sigma_spin"]};
    const auto magnitude = [=](const Array& a) {
      return exp(weir::stats::beta(alpha, beta).log_prob(a));
    };
    return Factor{
        [=](const Samples& s) {
          return (alpha - 1) * s.spin["log_a"] + (beta - 1) * s.spin["log_1_minus_a"] +
                 tilts.log_density(s);
        },
        2 * betaln(alpha, beta),
        {{Variable::spin_magnitude, magnitude},
         {Variable::spin_tilt_cosine, [=](const Array& c) { return tilts.marginal(c); }}}};
  };
  return {"default", Role::spin,
          Tilts::appended_to({{"alpha_chi", uniform(1, 10), Domain::positive, "α_{χ}", 1.5, 1.6},
                              {"beta_chi", uniform(1, 10), Domain::positive, "β_{χ}", 2.5, 4.1}}),
          at, columns};
}

Part gaussian_spins() {
  const auto columns = [](const Table& table) {
    const ComponentSpins& spins = spins_of(table);
    return Columns{
        {"a_1", spins.a_1}, {"a_2", spins.a_2}, {"misalignment", Tilts::misalignment(spins)}};
  };
  const auto at = [](const Parameters& p, const Grid&, const Options&) {
    const Array &mean = p["mu_chi"], &sd = p["sigma_chi"];
    const Tilts tilts{p["xi_spin"], p["sigma_spin"]};
    const auto magnitude = [=](const Array& a) { return truncated_normal(a, mean, sd, 0.0, 1.0); };
    return Factor{
        [=](const Samples& s) {
          const Array squares = square(s.spin["a_1"] - mean) + square(s.spin["a_2"] - mean);
          return squares / (-2 * square(sd)) + tilts.log_density(s);
        },
        -2 * log(magnitude(mean)),
        {{Variable::spin_magnitude, magnitude},
         {Variable::spin_tilt_cosine, [=](const Array& c) { return tilts.marginal(c); }}}};
  };
  return {
      "gaussian", Role::spin,
      Tilts::appended_to({{"mu_chi", uniform(0, 1), Domain::fraction, "μ_{χ}", 0.3, 0.2},
                          {"sigma_chi", uniform(0.05, 1), Domain::positive, "σ_{χ}", 0.5, 0.25}}),
      at, columns};
}

}  // namespace population
