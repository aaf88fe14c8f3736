#include "population/analysis/sample.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
namespace st = weir::stats;

constexpr std::int64_t most_band_draws = 1000;

/// Draws of the parameters and the local rate, or one truth.
struct Sample {
  Array parameters, rate;
};

using Curve = std::function<Array(const Sample&, const Array& x)>;

/// Evenly spaced draws from all the chains.
Sample thinned(const Model& model, const st::Values& draws) {
  const std::int64_t count = draws["variance"].size();
  const w::Slice some{0, count, (count + most_band_draws - 1) / most_band_draws};
  const auto column = [&](std::string_view name, double otherwise) {
    return (draws.contains(name) ? reshape(draws[name], {count})
                                 : w::full({count}, otherwise))[some];
  };
  std::vector<Array> columns(model.size());
  std::ranges::transform(model.parameters, columns.begin(),
                         [&](const Parameter& one) { return column(one.name, one.prior.low); });
  return {w::stack(columns, 1), column("rate", 1)};
}

Band filled(Band band, const Array& x, const Curve& curve, const Sample& draws,
            const std::optional<Sample>& truth) {
  const auto scaled = [&](const Sample& one) { return curve(one, x); };
  const Array sorted = sort(w::vmap(scaled)(draws), 0);
  const auto quantile = [&](double part) {
    const auto last = static_cast<double>(sorted.shape()[0] - 1);
    return sorted[std::llround(part * last)].to_vector<double>();
  };
  band.x = x.to_vector<double>();
  band.low = quantile(0.05);
  band.median = quantile(0.5);
  band.high = quantile(0.95);
  if (truth) band.truth = w::jit(scaled)(*truth).to_vector<double>();
  return band;
}

/// The titles of a variable's band, and the values at which its curves are computed.
std::pair<Band, Array> frame_of(Variable variable, const Range& range, bool rates) {
  const std::string when = rates ? " at z = 0.2" : "";
  switch (variable) {
    case Variable::primary_mass:
      return {{"Primary mass" + when, "m_{1} [M_{⊙}]",
               rates ? "dR/dm_{1} [Gpc^{−3} yr^{−1} M_{⊙}^{−1}]" : "p(m_{1}) [M_{⊙}^{−1}]", true},
              w::linspace(range.lowest_mass, range.highest_mass, 393)};
    case Variable::mass_ratio:
      return {{"Mass ratio" + when, "q", rates ? "dR/dq [Gpc^{−3} yr^{−1}]" : "p(q)", true},
              w::linspace(0.05, 1.0, 96)};
    case Variable::redshift:
      return {{"Merger rate", "z", rates ? "R(z) [Gpc^{−3} yr^{−1}]" : "R(z) / R(0)", true},
              w::linspace(0.0, range.highest_redshift, 77)};
    case Variable::spin_magnitude:
      return {{"Spin magnitude", "a", "p(a)"}, w::linspace(0.002, 0.998, 101)};
    case Variable::spin_tilt_cosine:
      return {{"Spin tilt", "cos θ", "p(cos θ)"}, w::linspace(-1.0, 1.0, 101)};
    case Variable::effective_spin:
      return {{"Effective spin", "χ_{eff}", "p(χ_{eff})"}, w::linspace(-1.0, 1.0, 201)};
    case Variable::precessing_spin: break;
  }
  return {{"Precessing spin", "χ_{p}", "p(χ_{p})"}, w::linspace(0.0, 1.0, 101)};
}

}  // namespace

Array quoted_growth(const Model& model, const Array& parameters, const Grid& grid) {
  const auto all = curves(model, parameters, grid);
  if (!all.contains(Variable::redshift)) {
    throw InputError("the part " + model.redshift.name + " must give a curve for the redshift");
  }
  return all.at(Variable::redshift)(quoted_redshift);
}

st::ModelFunction posterior_model(const Model& model, const Catalogue& catalogue) {
  return [=](st::Model& m) {
    std::vector<Array> values;
    values.reserve(model.size());
    for (const Parameter& one : model.parameters) {
      values.push_back(one.prior.is_fixed() ? Array(one.prior.low)
                                            : m.parameter(one.name, one.prior.distribution()));
    }
    const Array p = w::stack(values);
    m.factor("likelihood", log_likelihood(model, p, catalogue));
    m.generate([&](const Array& key) {
      if (catalogue.analysis_time) {
        const auto local =
            st::gamma(event_count(catalogue), expected_per_rate(model, p, catalogue));
        const Array rate = m.derived("rate", local.sample(key));
        m.derived("rate_z02", rate * quoted_growth(model, p, catalogue.grid));
      }
      m.derived("variance", variance(model, p, catalogue));
      m.derived("n_eff", effective_injections(model, p, catalogue));
    });
  };
}

st::PerChain<st::Values> chain_starts(const Model& model, const st::NutsOptions& options) {
  const Point centre = model.start();
  st::PerChain<st::Values> all{std::vector<st::Values>(options.chains)};
  for (std::int64_t chain = 0; chain < options.chains; ++chain) {
    const Array key = w::random::fold_in(w::random::key(options.seed), chain);
    const auto dice =
        w::random::uniform(key, {std::ssize(centre)}, w::f64, -0.5, 0.5).to_vector<double>();
    for (std::size_t i = 0; i < model.size(); ++i) {
      const Prior& prior = model.parameters[i].prior;
      if (prior.is_fixed()) continue;
      double room = std::min(centre[i] - prior.low, prior.high - centre[i]);
      if (prior.shape == Prior::Shape::normal) room = std::min(room, prior.sd);
      all.starts[chain].add(model.parameters[i].name, centre[i] + dice[i] * room);
    }
  }
  return all;
}

std::vector<Band> posterior_bands(const Model& model, const st::Values& draws, const Grid& grid,
                                  const std::optional<Truth>& truth) {
  const bool rates = draws.contains("rate");
  const Sample some = thinned(model, draws);
  std::optional<Sample> exact;
  if (truth && (truth->rate || !rates)) {
    exact = {w::array(truth->parameters), rates ? truth->rate.value_or(1) : 1};
  }
  std::vector<Band> bands;
  for (const auto& entry : curves(model, w::array(model.start()), grid)) {
    const Variable variable = entry.first;
    const auto curve = [&](const Sample& one, const Array& x) {
      Array y = curves(model, one.parameters, grid).at(variable)(x);
      if (!rates || variable > Variable::redshift) return y;
      if (variable == Variable::redshift) return one.rate * y;
      return one.rate * quoted_growth(model, one.parameters, grid) * y;
    };
    const auto [band, x] = frame_of(variable, model.range, rates);
    bands.push_back(filled(band, x, curve, some, exact));
  }
  return bands;
}

}  // namespace population
