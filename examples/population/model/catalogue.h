// The data of a population analysis, and everything that depends on the data alone.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <vector>

#include "weir/array.h"
#include "weir/stats/draws.h"

namespace population {

using weir::Array;

/// A model has no sources outside its range. Masses are in solar masses, in the source frame.
struct Range {
  double lowest_mass = 2;
  double highest_mass = 100;
  double highest_redshift = 1.9;

  bool operator==(const Range&) const = default;
};

/// No range goes beyond the first of these. Samples that only pad a row lie at the second.
inline constexpr double greatest_redshift = 20, padding_redshift = 1000;

/// The version of the files that `simulate` writes. Files without one are read as version 1.
inline constexpr int format_version = 1;

/// A longer `analysis_time` is probably in seconds, unless `analysis_time_yr` confirms it.
inline constexpr double most_plausible_years = 1000;

/// An error in the user's input. what() is one line.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The magnitudes of the two spins, and the cosines of their tilts from the orbit's axis.
struct ComponentSpins {
  Array a_1, a_2, cos_tilt_1, cos_tilt_2;
};

/// The columns of a file, in f64 and all of one shape.
struct Table {
  Array mass_1, mass_ratio, redshift;
  Array prior;  ///< The density in (m1, q, z) under which the samples were drawn.
  std::optional<ComponentSpins> spins{};  ///< Present only if the model needs them.
};

/// Throws InputError if the table has no spins.
const ComponentSpins& spins_of(const Table& table);

/// Arrays by name, as in columns["chi_eff"].
using Columns = weir::stats::Values;

/// How a model wants its catalogue.
struct Preparation {
  Range range{};
  std::function<Columns(const Table&)> spin_columns{};  ///< Empty if the model reads no spins.
};

/// What the model reads for each sample.
struct Samples {
  Array m1, m2, log_m1, log_m2, log1p_z;
  Array base;            ///< The terms of the log weight that hold no parameter.
  Array valid;           ///< Whether the sample is within the model's range.
  Array cell, fraction;  ///< Where m1 lies on the grid of masses.
  Columns spin{};        ///< What Preparation::spin_columns gave.
};

/// The nodes on which the model is normalised.
struct Grid {
  Array m, log_m;
  Array z, log1p_z, log_dvc_dz;
  Range range;
};

/// The size of a whole catalogue, of which a rank may have only a share.
struct Census {
  std::int64_t events = 0;
  std::int64_t fewest_samples = 0;
  std::int64_t most_samples = 0;
  std::int64_t injections = 0;
};

/// If all events have the same number of samples, each event is one row. Otherwise each is split
/// over several rows, and its last row is padded with samples that lie outside the model.
struct Catalogue {
  Samples events;      ///< [row, sample]: draws from each event's posterior.
  Samples injections;  ///< [injection]: simulated sources that were detected.
  Array generated;     ///< How many sources were simulated, detected or not.
  Grid grid;
  Array lengths;                         ///< [event]: how many samples each has, in f64.
  std::optional<Array> event_of_row{};   ///< [row], unless each event is one row.
  std::optional<Array> analysis_time{};  ///< The years over which the injections were spread.
  Census census{};
};

inline std::int64_t event_count(const Catalogue& catalogue) { return catalogue.census.events; }

/// In Mpc, for a flat cosmology with H0 = 67.74 km/s/Mpc and Om = 0.3075.
Array comoving_distance(const Array& z);

/// The derivative of comoving_distance() with respect to z.
Array comoving_slope(const Array& z);

/// In Mpc, in the same cosmology.
Array luminosity_distance(const Array& z);

/// The derivative of luminosity_distance() with respect to z.
Array luminosity_slope(const Array& z);

Grid make_grid(const Range& range = {});
Samples prepare(Table table, const Preparation& preparation = {});

/// Each table of `events` is one event, or several as [event, sample].
Catalogue make_catalogue(std::vector<Table> events, Table injections, double generated,
                         std::optional<double> analysis_time = {},
                         const Preparation& preparation = {});

}  // namespace population
