// A toy detector measures three numbers, each with Gaussian noise of a fixed width:
//
//   x = (log of the redshifted chirp mass, log q, log z)
//
// Two things keep a fit to its catalogue unbiased. Detection depends on the measurement alone and
// never on the source, so it leaves each event's posterior as it is. And the samples come from
// that very posterior: under a prior flat in x, it is the noise's Gaussian about the measurement,
// cut off at q = 1. The Jacobian of x is triangular, and makes that prior 1 / (m1 q z).
//
// If the model reads the spins, the detector measures their magnitudes and tilt cosines in the same
// way, under uniform priors. Otherwise it is blind to them.
#include "population/analysis/simulate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "population/model/likelihood.h"
#include "population/parts/parts.h"
#include "population/tables/sheet.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
using w::random::split;

constexpr double chirp_noise = 0.05, q_noise = 0.15, z_noise = 0.15;
constexpr double magnitude_noise = 0.2, tilt_noise = 0.4;

/// Sources are seen out to this many Mpc, times the square root of their chirp mass.
constexpr double horizon = 600;

struct Measurement {
  Array log_chirp, log_q, log_z;
  std::optional<ComponentSpins> spins{};
};

struct Sources {
  Table table;
  Measurement measured;
};

/// The streams of random numbers that a seed gives.
enum class Stream { injections, events, posteriors, injection_spins, event_spins };

Array key_of(const SimulationOptions& options, Stream stream) {
  return w::random::fold_in(w::random::key(options.seed), static_cast<int>(stream));
}

/// The redshifted chirp mass over m1.
Array chirp_factor(const Array& q, const Array& z) {
  return (1 + z) * pow(q, 0.6) / pow(1 + q, 0.2);
}

/// A log-logistic draw and its density. Both tails are power laws, so weights stay moderate.
std::pair<Array, Array> log_logistic(const Array& u, const Array& median, double shape) {
  const Array x = median * pow(u / (1 - u), 1 / shape);
  return {x, shape * u * (1 - u) / x};
}

ComponentSpins isotropic_spins(const Array& key, const w::Shape& shape) {
  const auto [k_a1, k_a2, k_tilt1, k_tilt2] = split<4>(key);
  return {w::random::uniform(k_a1, shape), w::random::uniform(k_a2, shape),
          2 * w::random::uniform(k_tilt1, shape) - 1, 2 * w::random::uniform(k_tilt2, shape) - 1};
}

/// Applies f(key, value, noise, lowest value) to each of the four variables.
template <class F>
ComponentSpins for_each_spin(const Array& key, const ComponentSpins& spins, const F& f) {
  const auto [k_a1, k_a2, k_tilt1, k_tilt2] = split<4>(key);
  return {f(k_a1, spins.a_1, magnitude_noise, 0.0), f(k_a2, spins.a_2, magnitude_noise, 0.0),
          f(k_tilt1, spins.cos_tilt_1, tilt_noise, -1.0),
          f(k_tilt2, spins.cos_tilt_2, tilt_noise, -1.0)};
}

/// The key for the spins of some sources, whose other variables come from split<3>(key).
Array spin_key_of(const Array& key) { return w::random::fold_in(key, 1 << 20); }

/// Sources from a broad distribution that is densest where the population is detected.
Table propose(const Array& key, std::int64_t count, bool with_spins) {
  const auto [k_mass, k_q, k_z] = split<3>(key);
  const auto [m1, p_m1] = log_logistic(w::random::uniform(k_mass, {count}), 20.0, 2);
  const auto [z, p_z] = log_logistic(w::random::uniform(k_z, {count}), 0.15 * sqrt(m1), 3);
  const Array q = pow(w::random::uniform(k_q, {count}), 1.0 / 3);
  Table sources{m1, q, z, p_m1 * (3 * square(q)) * p_z / 4};  // The spins have density 1/4.
  if (with_spins) sources.spins = isotropic_spins(spin_key_of(key), {count});
  return sources;
}

Measurement measure(const Array& key, const Table& sources) {
  const auto [k_chirp, k_q, k_z] = split<3>(key);
  const auto& [m1, q, z, prior, spins] = sources;
  Measurement measured{
      log(m1 * chirp_factor(q, z)) + chirp_noise * w::random::normal(k_chirp, m1.shape()),
      log(q) + q_noise * w::random::normal(k_q, m1.shape()),
      log(z) + z_noise * w::random::normal(k_z, m1.shape())};
  const auto blur = [](const Array& k, const Array& x, double noise, double) {
    return x + noise * w::random::normal(k, x.shape());
  };
  if (spins) measured.spins = for_each_spin(spin_key_of(key), *spins, blur);
  return measured;
}

Array is_detected(const Measurement& measured) {
  const Array z = exp(measured.log_z);
  return (1 + z) * comoving_distance(z) < horizon * exp(measured.log_chirp / 2);
}

/// The elements of each array in `columns` for which `keep` is true, or the first `limit` of them.
template <class Tree>
Tree compress(const Tree& columns, const Array& keep, std::int64_t limit) {
  const std::vector<bool> flags = keep.to_vector<bool>();
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < std::ssize(flags) && std::ssize(kept) < limit; ++i) {
    if (flags[i]) kept.push_back(i);
  }
  const Array positions = w::array(kept);
  return w::tree_map([&](const Array& column) { return column[positions]; }, columns);
}

/// Those of `generated` proposals that are detected.
Sources find_sources(const Model& model, const Array& key, std::int64_t generated) {
  static const auto observe = w::jit([](const Array& seed, std::int64_t count, bool with_spins) {
    const auto [k_source, k_noise] = split<2>(seed);
    const Table table = propose(k_source, count, with_spins);
    const Measurement measured = measure(k_noise, table);
    return std::pair(Sources{table, measured}, is_detected(measured));
  });
  const auto [sources, detected] = observe(key, generated, model.spin.spin_columns != nullptr);
  return compress(sources, detected, generated);
}

/// The measurements of detected members of the population, by rejection from fresh proposals.
Measurement detect_events(const Model& model, const Array& truth,
                          const SimulationOptions& options) {
  constexpr std::int64_t batch_size = 200'000;
  const Grid grid = make_grid(model.range);
  const auto accept = w::jit([&](const Array& key, const Samples& samples) {
    const Array log_w = log_weights(model, truth, samples, grid);
    return log(w::random::uniform(key, log_w.shape())) < log_w - max(log_w);
  });
  const auto join = [](const Array& a, const Array& b) { return w::concatenate({a, b}); };

  Measurement events{w::zeros({0}), w::zeros({0}), w::zeros({0})};
  for (int batch = 0; events.log_z.size() < options.events; ++batch) {
    const auto [k_find, k_accept] =
        split<2>(w::random::fold_in(key_of(options, Stream::events), batch));
    const Sources pool = find_sources(model, k_find, batch_size);
    const Array accepted = accept(k_accept, prepare(pool.table, model.preparation()));
    const Measurement more =
        compress(pool.measured, accepted, options.events - events.log_z.size());
    if (more.log_z.size() == 0) throw InputError("the population at this truth has no sources");
    events = batch == 0 ? more : w::tree_map(join, events, more);
  }
  return events;
}

Table sample_posteriors(const Array& key, const Measurement& events, std::int64_t samples) {
  const auto [k_chirp, k_q, k_z] = split<3>(key);
  const w::Shape shape{events.log_z.size(), samples};
  const auto [log_chirp, log_q, log_z, spins] =
      w::tree_map([](const Array& x) { return expand_dims(x, 1); }, events);

  // A normal cut off above, by inverting its distribution function.
  const Array quantile = (1 - w::random::uniform(k_q, shape)) * ndtr(-log_q / q_noise);
  const Array q = minimum(exp(log_q + q_noise * std::numbers::sqrt2 * erfinv(2 * quantile - 1)), 1);
  const Array z = exp(log_z + z_noise * w::random::normal(k_z, shape));
  const Array m1 =
      exp(log_chirp + chirp_noise * w::random::normal(k_chirp, shape)) / chirp_factor(q, z);
  Table draws{m1, q, z, 1 / (m1 * q * z)};
  const auto draw = [&](const Array& k, const Array& x, double noise, double lowest) {
    return w::stats::truncated_normal(x, noise, lowest, 1.0).sample_broadcast(k, shape);
  };
  if (spins) draws.spins = for_each_spin(spin_key_of(key), *spins, draw);
  return draws;
}

/// The columns of a file. Spins that the detector did not measure keep their prior.
std::map<std::string, Array> columns_of(const Table& table, const Array& spin_key) {
  const ComponentSpins spins =
      table.spins ? *table.spins : isotropic_spins(spin_key, table.mass_1.shape());
  return {{"mass_1", table.mass_1},
          {"mass_ratio", table.mass_ratio},
          {"redshift", table.redshift},
          {"prior", table.prior},
          {"a_1", spins.a_1},
          {"a_2", spins.a_2},
          {"cos_tilt_1", spins.cos_tilt_1},
          {"cos_tilt_2", spins.cos_tilt_2},
          {"format_version", format_version}};
}

/// The years in which the true rate is expected to give the events, by these injections.
std::optional<double> years_needed(const Model& model, const Array& truth,
                                   const SimulationOptions& options, const Table& injections) {
  if (!options.rate) return std::nullopt;
  const Table unused = w::tree_map([](const Array& x) { return x[w::Slice{0, 1}]; }, injections);
  const Catalogue one_year = make_catalogue(
      {unused}, injections, static_cast<double>(options.generated), 1.0, model.preparation());
  const auto per_rate = [&](const Catalogue& data) {
    return expected_per_rate(model, truth, data);
  };
  const auto years = (options.events / (*options.rate * w::jit(per_rate)(one_year))).item<double>();
  return std::isfinite(years) ? std::optional(years) : std::nullopt;
}

}  // namespace

Simulation simulate(const Model& model, const SimulationOptions& options) {
  const Truth truth{options.truth.value_or(model.typical()), model.options.edge, options.rate};
  const Array at = w::array(truth.parameters);
  Table injections =
      find_sources(model, key_of(options, Stream::injections), options.generated).table;
  if (injections.mass_1.size() == 0) throw InputError("no injection was found: generate more");
  Table events = w::jit(&sample_posteriors)(key_of(options, Stream::posteriors),
                                            detect_events(model, at, options), options.samples);
  const std::optional<double> years = years_needed(model, at, options, injections);
  return {options, model.text(), truth, std::move(events), std::move(injections), years};
}

void save(const Simulation& simulation, const std::filesystem::path& folder) {
  const SimulationOptions& options = simulation.options;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(folder.string() + ": cannot make the folder: " + error.message());

  auto events = columns_of(simulation.events, key_of(options, Stream::event_spins));
  events["mass_2"] = simulation.events.mass_1 * simulation.events.mass_ratio;
  const Truth& truth = simulation.truth;
  events["truth"] = w::array(truth.parameters);
  events["truth_model"] =
      w::array(std::vector<std::uint8_t>(simulation.model.begin(), simulation.model.end()));
  events["truth_edge"] = truth.edge;
  if (truth.rate) events["truth_rate"] = *truth.rate;
  w::save_npz(folder / "events.npz", events, w::Site{});

  auto injections = columns_of(simulation.injections, key_of(options, Stream::injection_spins));
  injections["total_generated"] = options.generated;
  if (simulation.analysis_time) injections["analysis_time"] = *simulation.analysis_time;
  if (simulation.analysis_time > most_plausible_years) {
    injections["analysis_time_yr"] = injections["analysis_time"];
  }
  w::save_npz(folder / "injections.npz", injections, w::Site{});
}

std::optional<Truth> load_truth(const Model& model, const Inputs& inputs) {
  if (inputs.events.size() != 1 || format_of(inputs.events[0]) != Format::npz) return std::nullopt;
  const std::filesystem::path& events = inputs.events[0];
  const w::Npz file(events, w::Site{});
  if (!file.contains("truth") || !file.contains("truth_edge")) return std::nullopt;
  std::string parts = default_model().text();
  if (file.contains("truth_model")) {
    const auto bytes = file.load("truth_model", {}, w::Site{}).to_vector<std::uint8_t>();
    parts.assign(bytes.begin(), bytes.end());
  }
  const Array parameters = file.load("truth", {}, w::Site{});
  const Array edge = file.load("truth_edge", {}, w::Site{});
  if (edge.size() != 1) throw InputError(events.string() + ": 'truth_edge' must be one number");
  if (parts != model.text() || parameters.size() != std::ssize(model.parameters))
    return std::nullopt;
  return Truth{parameters.to_vector<double>(), edge.item<double>(),
               open_npz(events)->setting("truth_rate")};
}

}  // namespace population
