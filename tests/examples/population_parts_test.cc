// The parts of a model, against gwpopulation, against their own definitions, and by simulation.
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "population/parts/effective_spins.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

namespace w = weir;

/// A model of the usual parts with these names, at a typical point with nothing special about it.
Model composed(const std::string& mass, const std::string& redshift, const std::string& spin) {
  const auto part = [](const std::string& name, Role role) {
    const std::vector<Part> all = usual_parts(8);
    return *std::ranges::find_if(all,
                                 [&](const Part& p) { return p.name == name && p.role == role; });
  };
  Model model(part(mass, Role::mass), part(redshift, Role::redshift), part(spin, Role::spin));
  const std::map<std::string, double> others = {{"f_1", 0.3},  {"f_2", -0.5}, {"f_3", 1.2},
                                                {"f_4", -0.4}, {"f_5", 0.9},  {"f_6", -0.7},
                                                {"rho", 0.4}};
  for (Parameter& parameter : model.parameters) {
    if (others.contains(parameter.name)) parameter.typical = others.at(parameter.name);
  }
  return model;
}

struct Gwpopulation {
  std::string mass, redshift, spin;
  double value, variance, xi;
};

// Printed by tools/gwpopulation_reference.py, with gwpopulation 1.4.0.
const std::vector<Gwpopulation> gwpopulation_results = {
    {"power_law_peak", "power_law", "default", 11.380617357, 1.640214722, 7.875905766e-04},
    {"power_law", "madau_dickinson", "uniform", -24.541357714, 0.355340230, 7.360523205e-04},
    {"power_law_two_peaks", "power_law", "gaussian", 12.575608729, 1.851653601, 5.544064635e-04},
    {"broken_power_law", "madau_dickinson", "chi_eff", -10.020033354, 0.394364049, 2.148196730e-03},
    {"broken_power_law_peak", "power_law", "effective", -3.382192541, 0.866641515, 1.572141967e-03},
    {"spline", "power_law", "default", -0.174344657, 2.486470835, 3.967856285e-04},
};

TEST(Parts, AgreeWithGwpopulationOnGwtc3) {
  const std::optional<Inputs> files = gwtc3_files();
  if (!files) GTEST_SKIP() << "Set WEIR_DATA_DIR to the folder that holds gwtc3/.";
  for (const Gwpopulation& theirs : gwpopulation_results) {
    Model model = composed(theirs.mass, theirs.redshift, theirs.spin);
    SCOPED_TRACE(model.text());
    model.options.q_norm = QNorm::grid;
    const Catalogue data = load_inputs(*files, model.preparation()).catalogue;
    EXPECT_NEAR(evaluate(log_likelihood, model.typical(), data, model), theirs.value, 1e-6);
    EXPECT_NEAR(evaluate(variance, model.typical(), data, model), theirs.variance, 1e-6);
    // gwpopulation normalises the two effective spins by the trapezoidal rule.
    EXPECT_NEAR(evaluate(detected_fraction, model.typical(), data, model) / theirs.xi, 1,
                theirs.spin == "effective" ? 1e-5 : 1e-6);
  }
}

TEST(Parts, HaveGradientsThatMatchDifferences) {
  for (const Gwpopulation& names : gwpopulation_results) {
    Model model = composed(names.mass, names.redshift, names.spin);
    model.options = {.edge = 1, .maximum_variance = 0.5};
    SCOPED_TRACE(model.text());
    const Catalogue data = simulated({.events = 10, .samples = 40, .generated = 5000}, model);
    const auto f = w::jit(of_model(log_likelihood, model));
    const Array at = w::array(model.typical()), gradient = w::jit(w::grad(f))(at, data);
    for (std::size_t i = 0; i < model.size(); ++i) {
      constexpr double step = 1e-6;
      const Array rise = f(update_add(at, i, step), data) - f(update_add(at, i, -step), data);
      const double slope = rise.item<double>() / (2 * step);
      EXPECT_NEAR(gradient[i].item<double>(), slope, 1e-5 * (1 + std::abs(slope)))
          << model.names()[i];
    }
  }
}

TEST(Parts, HaveCurvesThatAreNormalised) {
  for (const Gwpopulation& names : gwpopulation_results) {
    Model model = composed(names.mass, names.redshift, names.spin);
    model.options.edge = 1;
    for (const auto& [variable, curve] : curves(model, w::array(model.typical()), make_grid())) {
      SCOPED_TRACE(testing::Message() << model.text() << ": " << static_cast<int>(variable));
      if (variable == Variable::redshift) {
        EXPECT_NEAR(curve(0.0).item<double>(), 1, 1e-14);
        continue;
      }
      const bool is_signed =
          variable == Variable::spin_tilt_cosine || variable == Variable::effective_spin;
      const Array x = w::linspace(is_signed ? -1.0 : 0.0,
                                  variable == Variable::primary_mass ? 100.0 : 1.0, 1001);
      // The normalisation of q is coarse in the first few cells of the grid above mmin.
      EXPECT_NEAR(trapezoid(curve(x), x).item<double>(), 1,
                  variable == Variable::mass_ratio ? 2e-3 : 3e-4);
    }
  }
}

TEST(Parts, HaveNoSpecialSlope) {
  const Catalogue data = simulated({.events = 10, .samples = 40, .generated = 5000});
  const auto f =
      w::jit(w::value_and_grad(of_model(log_likelihood, default_model({.q_norm = QNorm::grid}))));
  const auto at = [&](double offset) {
    return w::ravel(f(w::array(Point{1 + offset, -1 + offset, 5, 5, 90, 0.1, 35, 4, 3}), data));
  };
  for (const double offset : {1e-9, 1e-5}) {
    EXPECT_TRUE(allclose(at(0), (at(offset) + at(-offset)) / 2, {.rtol = 1e-8}).item<bool>());
  }
  for (const double index : {-1.01, -1.001, -0.9995, 2.0}) {
    const long double rise = 1.0L + index;
    const auto exact = static_cast<double>((std::pow(20.0L, rise) - std::pow(5.0L, rise)) / rise);
    EXPECT_NEAR(power_integral(index, 5.0, 20.0).item<double>() / exact, 1, 1e-13);
  }
}

TEST(Parts, OfOnesOwnEqualTheUsualOnes) {
  const Model usual = composed("power_law", "power_law", "default");
  const auto spins = [](const Parameters& p, const ComponentSpins& s) {
    const auto magnitudes = w::stats::beta(p["alpha_chi"], p["beta_chi"]);
    const auto tilts = w::stats::truncated_normal(1.0, p["sigma_spin"], -1.0, 1.0);
    const Array aligned = exp(tilts.log_prob(s.cos_tilt_1) + tilts.log_prob(s.cos_tilt_2));
    return 7 * exp(magnitudes.log_prob(s.a_1) + magnitudes.log_prob(s.a_2)) *
           ((1 - p["xi_spin"]) / 4 + p["xi_spin"] * aligned);
  };
  // None of the three is normalised, and this one is NaN under mmin.
  const auto masses = [](const Parameters& p, const Masses& m) {
    return 1e-80 * pow(m.value, -p["alpha"]) * m.below(p["mmax"]) +
           0 * sqrt(m.value - p["mmin"] + 1);
  };
  const auto rates = [](const Parameters& p, const Array& log1p_z) {
    return 3 + p["kappa"] * log1p_z;
  };
  const Model own(mass_part("own", usual.mass.parameters, masses),
                  redshift_part("own", usual.redshift.parameters, rates),
                  spin_part("own", usual.spin.parameters, spins));
  const Simulation made = simulate(usual, {.events = 10, .samples = 40, .generated = 5000});
  const auto results = [&](const Model& model) {
    // Events of differing length are padded, spins and all.
    const Catalogue data = make_catalogue({made.events, event_of(made.events, 0, 7)},
                                          made.injections, 5000, 2.0, model.preparation());
    const Array at = w::array(usual.typical());
    return std::pair(w::ravel(w::jit(w::value_and_grad(of_model(log_likelihood, model)))(at, data)),
                     w::jit(of_model(expected_per_rate, model))(at, data));
  };
  const auto [found, found_rate] = results(own);
  const auto [wanted, wanted_rate] = results(usual);
  // The spins of one's own are normalised by quadrature.
  EXPECT_NEAR((found_rate / wanted_rate).item<double>(), 1, 1e-6);
  EXPECT_TRUE(allclose(found, wanted, {.rtol = 1e-9, .atol = 1e-9}).item<bool>())
      << found << wanted;
}

TEST(Parts, NeedACatalogueThatWasPreparedForThem) {
  const Catalogue plain = make_catalogue({small().events}, small().injections, generated);
  Model model = composed("power_law", "power_law", "default");
  EXPECT_THROW(evaluate(log_likelihood, model.typical(), plain, model), w::ValueError);
  EXPECT_THROW(prepare(small().events, model.preparation()), InputError);
  EXPECT_THROW(evaluate(log_likelihood, {1, 2}, plain), InputError);
  model = sharp;
  model.range.highest_mass = 300;
  EXPECT_THROW(evaluate(log_likelihood, published, plain, model), InputError);
}

TEST(Parts, GiveTheSameLikelihoodInAWiderRange) {
  Model wide = sharp;
  wide.range = {2, 296, 1.9};
  const auto& [events, found] = std::tie(small().events, small().injections);
  EXPECT_NEAR(evaluate(log_likelihood, published,
                       make_catalogue({events}, found, generated, {}, wide.preparation()), wide),
              likelihood_of(make_catalogue({events}, found, generated)), 1e-9);
}

TEST(Variance, CutsTheLikelihoodOff) {
  const Catalogue data = make_catalogue({small().events}, small().injections, generated);
  const double spread = evaluate(variance, published, data);
  const auto loss = [&](double maximum) {
    const Model cut = default_model({.maximum_variance = maximum});
    return likelihood_of(data) - evaluate(log_likelihood, published, data, cut);
  };
  EXPECT_NEAR(loss(2 * spread), 0, 1e-8);
  EXPECT_NEAR(loss(spread), std::numbers::ln2, 1e-9);
  EXPECT_GT(loss(spread / 2), 20);
}

/// If x has the density p, the mean of f(x) / p(x) is the integral of f.
TEST(EffectiveSpins, HaveTheDensitiesOfIsotropicDraws) {
  constexpr std::int64_t count = 40'000;
  const Array u = w::random::uniform(w::random::key(3), {4, count});
  const ComponentSpins spins{u[0], u[1], 2 * u[2] - 1, 2 * u[3] - 1};
  const auto expect_area = [&](const Array& inside, const Array& density, double area) {
    const Array terms = where(inside, 1 / density, 0.0);
    const auto error = stddev(terms).item<double>() / std::sqrt(count);
    EXPECT_LT(error, 0.02 * area);
    EXPECT_NEAR(mean(terms).item<double>(), area, 4 * error);
  };
  const auto densities = w::jit([&](const Array& q) {
    const Array chi_eff = chi_eff_of(spins, q), chi_p = chi_p_of(spins, q);
    return std::tuple(chi_eff, chi_p, isotropic_density(chi_eff, q),
                      isotropic_density(chi_eff, chi_p, q));
  });
  for (const double q : {0.2, 1.0}) {
    const auto [chi_eff, chi_p, one, two] = densities(w::full({count}, q));
    expect_area((chi_eff > -0.1) & (chi_eff < 0.5), one, 0.6);
    expect_area((abs(chi_eff) < 0.3) & (chi_p > 0.1) & (chi_p < 0.8), two, 0.6 * 0.7);
  }
  // At equal masses the integral of log(u)^2 / 4 from -1 to 1 is 1, and the Jacobian is 2.
  EXPECT_NEAR(isotropic_density(0.0, 1.0).item<double>(), 2, 1e-9);
}

// Twice the log-likelihood's rise from the truth to its maximum is chi-squared, with as many
// degrees of freedom as there are free parameters. For 7 it exceeds 24.3 once in a thousand times.
TEST(Parts, OfSpinAreRecoveredFromASimulation) {
  for (const char* spin : {"default", "effective"}) {
    Model model = composed("power_law_peak", "power_law", spin);
    model.options.edge = 1;
    for (std::size_t i = 1; i < 8; ++i) model.parameters[i].prior = fixed(published[i]);
    SCOPED_TRACE(model.text());
    const Catalogue data = simulated({.events = 200, .samples = 1000, .generated = 800'000}, model);
    const Fit found = fit(model, data, model.start());
    const Point truth = model.typical();
    ASSERT_EQ(found.status, w::stats::LbfgsStatus::converged);
    const double rise = found.log_likelihood - evaluate(log_likelihood, truth, data, model);
    EXPECT_GT(rise, 0);
    EXPECT_LT(2 * rise, 24.3);
    EXPECT_GT(found.log_likelihood - evaluate(log_likelihood, model.start(), data, model), 30);
    for (std::size_t i = 8; i < model.size(); ++i) {
      if (found.at_bound[i]) continue;
      EXPECT_NEAR(found.estimate[i], truth[i], 3.5 * found.standard_error[i]) << model.names()[i];
    }
  }
}

TEST(BridgeSampling, FindsTheEvidenceWithinItsError) {
  // The likelihood is a product of powers, so the evidence is a product of beta functions.
  const auto model = [](w::stats::Model& m) {
    const Array x = m.parameter("x", uniform(0, 1).distribution());
    const Array y = m.parameter("y", log_uniform(1, 100).distribution());
    m.factor("likelihood", 2 * log(x) + 30 * log1p(-x) - 3 * log(y));
  };
  const double exact = std::log(2.0 / (31 * 32 * 33) * (1 - 1e-6) / 3 / std::log(100));
  const auto draws = w::stats::nuts(model, {.chains = 2, .warmup = 300, .draws = 1000}).values;
  const Evidence found = bridge_evidence(model, draws, w::random::key(1)).value_or(Evidence{});
  EXPECT_LT(found.standard_error, 0.03);
  EXPECT_NEAR(found.log_evidence, exact, 3.5 * found.standard_error);

  const auto few = w::tree_map([](const Array& x) { return x[{w::all, w::Slice{0, 20}}]; }, draws);
  EXPECT_FALSE(bridge_evidence(model, few, w::random::key(1)).has_value());
}

}  // namespace
}  // namespace population::fixture
