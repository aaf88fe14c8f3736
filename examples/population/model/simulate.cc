// A toy detector measures three numbers, each with Gaussian noise of a fixed width:
//
//   x = (log of the redshifted chirp mass, log q, log z)
//
// Two things keep a fit to its catalogue unbiased. Detection depends on the measurement alone and
// never on the source, so it leaves each event's posterior as it is. And the samples come from
// that very posterior: under a prior flat in x, it is the noise's Gaussian about the measurement,
// cut off at q = 1. The Jacobian of x is triangular, and makes that prior 1 / (m1 q z).
#include "population/model/simulate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "population/tables/sheet.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
using w::random::normal;
using w::random::split;
using w::random::uniform;

constexpr double chirp_noise = 0.05, q_noise = 0.15, z_noise = 0.15;

/// Sources are seen out to this many Mpc, times the square root of their chirp mass.
constexpr double horizon = 600;

struct Measurement {
  Array log_chirp, log_q, log_z;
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

/// Sources from a broad distribution that is densest where the population is detected.
Table propose(const Array& key, std::int64_t count) {
  const auto [k_mass, k_q, k_z] = split<3>(key);
  const auto [m1, p_m1] = log_logistic(uniform(k_mass, {count}), 20.0, 2);
  const auto [z, p_z] = log_logistic(uniform(k_z, {count}), 0.15 * sqrt(m1), 3);
  const Array q = pow(uniform(k_q, {count}), 1.0 / 3);
  return {m1, q, z, p_m1 * (3 * square(q)) * p_z / 4};  // The spins have density 1/4.
}

Measurement measure(const Array& key, const Table& sources) {
  const auto [k_chirp, k_q, k_z] = split<3>(key);
  const auto& [m1, q, z, prior, spins] = sources;
  return {log(m1 * chirp_factor(q, z)) + chirp_noise * normal(k_chirp, m1.shape()),
          log(q) + q_noise * normal(k_q, m1.shape()), log(z) + z_noise * normal(k_z, m1.shape())};
}

Array is_detected(const Measurement& measured) {
  const Array z = exp(measured.log_z);
  return (1 + z) * comoving_distance(z) < horizon * exp(measured.log_chirp / 2);
}

/// The elements of each array in `columns` for which `keep` is true, or the first `limit` of them.
template <class Columns>
Columns compress(const Columns& columns, const Array& keep, std::int64_t limit) {
  const std::vector<bool> flags = keep.to_vector<bool>();
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < std::ssize(flags) && std::ssize(kept) < limit; ++i) {
    if (flags[i]) kept.push_back(i);
  }
  const Array positions = w::array(kept);
  return w::tree_map([&](const Array& column) { return column[positions]; }, columns);
}

/// Those of `generated` proposals that are detected.
Sources find_sources(const Array& key, std::int64_t generated) {
  static const auto observe = w::jit([](const Array& seed, std::int64_t count) {
    const auto [k_source, k_noise] = split<2>(seed);
    const Table table = propose(k_source, count);
    const Measurement measured = measure(k_noise, table);
    return std::pair(Sources{table, measured}, is_detected(measured));
  });
  const auto [sources, detected] = observe(key, generated);
  return compress(sources, detected, generated);
}

/// The measurements of detected members of the population, by rejection from fresh proposals.
Measurement detect_events(const SimulationOptions& options) {
  constexpr std::int64_t batch_size = 200'000;
  const Array truth = w::array(std::span(options.truth.parameters));
  const Grid grid = make_grid();
  const auto accept = w::jit([&](const Array& key, const Samples& samples) {
    const Array log_w = log_weights(truth, samples, grid, {.edge = options.truth.edge});
    return log(uniform(key, log_w.shape())) < log_w - max(log_w);
  });
  const auto join = [](const Array& a, const Array& b) { return w::concatenate({a, b}); };

  Measurement events{w::zeros({0}), w::zeros({0}), w::zeros({0})};
  for (int batch = 0; events.log_z.size() < options.events; ++batch) {
    const auto [k_find, k_accept] =
        split<2>(w::random::fold_in(key_of(options, Stream::events), batch));
    const Sources pool = find_sources(k_find, batch_size);
    const Measurement more = compress(pool.measured, accept(k_accept, prepare(pool.table)),
                                      options.events - events.log_z.size());
    if (more.log_z.size() == 0) throw InputError("the population at this truth has no sources");
    events = w::tree_map(join, events, more);
  }
  return events;
}

Table sample_posteriors(const Array& key, const Measurement& events, std::int64_t samples) {
  const auto [k_chirp, k_q, k_z] = split<3>(key);
  const w::Shape shape{events.log_z.size(), samples};
  const auto [log_chirp, log_q, log_z] =
      w::tree_map([](const Array& x) { return expand_dims(x, 1); }, events);

  // A normal cut off above, by inverting its distribution function.
  const Array quantile = (1 - uniform(k_q, shape)) * ndtr(-log_q / q_noise);
  const Array q = minimum(exp(log_q + q_noise * std::numbers::sqrt2 * erfinv(2 * quantile - 1)), 1);
  const Array z = exp(log_z + z_noise * normal(k_z, shape));
  const Array m1 = exp(log_chirp + chirp_noise * normal(k_chirp, shape)) / chirp_factor(q, z);
  return {m1, q, z, 1 / (m1 * q * z)};
}

/// The columns of a file. The detector is blind to spins, so they keep their uniform prior.
std::map<std::string, Array> columns_of(const Table& table, const Array& spin_key) {
  const auto [k_a1, k_a2, k_tilt1, k_tilt2] = split<4>(spin_key);
  const w::Shape& shape = table.mass_1.shape();
  return {{"mass_1", table.mass_1},
          {"mass_ratio", table.mass_ratio},
          {"redshift", table.redshift},
          {"prior", table.prior},
          {"a_1", uniform(k_a1, shape)},
          {"a_2", uniform(k_a2, shape)},
          {"cos_tilt_1", 2 * uniform(k_tilt1, shape) - 1},
          {"cos_tilt_2", 2 * uniform(k_tilt2, shape) - 1},
          {"format_version", format_version}};
}

/// The years in which the true rate is expected to give the events, by these injections.
std::optional<double> years_needed(const SimulationOptions& options, const Table& injections) {
  if (!options.truth.rate) return std::nullopt;
  const Table unused = w::tree_map([](const Array& x) { return x[w::Slice{0, 1}]; }, injections);
  const Catalogue one_year =
      make_catalogue({unused}, injections, static_cast<double>(options.generated), 1.0);
  const Array per_year = *options.truth.rate *
                         w::jit(&expected_per_rate)(w::array(std::span(options.truth.parameters)),
                                                    one_year, Options{.edge = options.truth.edge});
  const auto years = (options.events / per_year).item<double>();
  return std::isfinite(years) ? std::optional(years) : std::nullopt;
}

}  // namespace

Simulation simulate(const SimulationOptions& options) {
  Table injections = find_sources(key_of(options, Stream::injections), options.generated).table;
  if (injections.mass_1.size() == 0) throw InputError("no injection was found: generate more");
  Table events = w::jit(&sample_posteriors)(key_of(options, Stream::posteriors),
                                            detect_events(options), options.samples);
  const std::optional<double> years = years_needed(options, injections);
  return {options, std::move(events), std::move(injections), years};
}

void save(const Simulation& simulation, const std::filesystem::path& folder) {
  const SimulationOptions& options = simulation.options;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(folder.string() + ": cannot make the folder: " + error.message());

  auto events = columns_of(simulation.events, key_of(options, Stream::event_spins));
  events["mass_2"] = simulation.events.mass_1 * simulation.events.mass_ratio;
  events["truth"] = w::array(std::span(options.truth.parameters));
  events["truth_edge"] = options.truth.edge;
  if (options.truth.rate) events["truth_rate"] = *options.truth.rate;
  w::save_npz(folder / "events.npz", events, w::Site{});

  auto injections = columns_of(simulation.injections, key_of(options, Stream::injection_spins));
  injections["total_generated"] = options.generated;
  if (simulation.analysis_time) injections["analysis_time"] = *simulation.analysis_time;
  if (simulation.analysis_time > most_plausible_years) {
    injections["analysis_time_yr"] = injections["analysis_time"];
  }
  w::save_npz(folder / "injections.npz", injections, w::Site{});
}

std::optional<Truth> load_truth(const Inputs& inputs) {
  if (inputs.events.size() != 1 || format_of(inputs.events[0]) != Format::npz) return std::nullopt;
  const std::filesystem::path& events = inputs.events[0];
  const w::Npz file(events, w::Site{});
  if (!file.contains("truth") || !file.contains("truth_edge")) return std::nullopt;
  const Array parameters = file.load("truth", {}, w::Site{});
  const Array edge = file.load("truth_edge", {}, w::Site{});
  if (parameters.size() != parameter_count || edge.size() != 1) {
    throw InputError(events.string() + ": 'truth' must hold 9 numbers, and 'truth_edge' one");
  }
  Truth truth{.edge = edge.item<double>(), .rate = open_npz(events)->setting("truth_rate")};
  parameters.copy_to(std::span(truth.parameters));
  return truth;
}

}  // namespace population
