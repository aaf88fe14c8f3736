// Loads a catalogue from an analyst's files. docs/catalogues.md describes the formats.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "population/model/catalogue.h"

namespace population {

/// The prior under which the events' samples were drawn. Both named priors are flat in the
/// detector-frame masses.
enum class EventPrior {
  column,     ///< A column holds its density in (m1, q, z), or the logarithm of that.
  euclidean,  ///< Proportional to the square of the luminosity distance.
  comoving,   ///< Uniform in comoving volume and source-frame time.
};

enum class Frame { source, detector };

/// The variables in which a prior column is a density. By default, source-frame (m1, q, z).
struct Variables {
  Frame frame = Frame::source;
  bool secondary_mass = false;  ///< In place of the mass ratio.
  bool distance = false;        ///< The luminosity distance in Mpc, in place of the redshift.

  bool operator==(const Variables&) const = default;

  /// As the command line spells them: "m1,q,z", or "m1_det,m2_det,dL".
  std::string text() const;
};

/// Whether the injections' `prior` has the density of the spins as a factor.
enum class Spins { included, excluded };

/// The input files, and the options that say how to interpret them.
struct Inputs {
  std::vector<std::filesystem::path> events{};  ///< Files, or folders of them.
  std::filesystem::path injections{};
  std::vector<std::string> labels{};  ///< Of analyses in a file, in order of preference.
  std::optional<EventPrior> event_prior{};
  std::optional<Variables> event_prior_in{}, injection_prior_in{};
  std::optional<Frame> mass_frame{};  ///< Of the events' masses, where their names give none.
  std::optional<Spins> injection_spins{};
  std::optional<double> far_threshold{};  ///< Per year.
  std::optional<double> snr_threshold{};  ///< For injections that have no false-alarm rate.
  std::optional<double> total_generated{};
  std::optional<double> analysis_time{};  ///< In years.
  std::vector<std::string> ignored_event_columns{}, ignored_injection_columns{};
};

/// Copies of each sample, to make a larger catalogue with the same likelihood.
struct Repeats {
  std::int64_t events_times = 1;
  std::int64_t injections_times = 1;
};

struct Loaded {
  Catalogue catalogue;
  std::vector<std::string> event_names;  ///< Each event's file, and its row if there are several.
  std::vector<std::string> notes;        ///< How the files were understood, in sentences.
};

/// The files' content on this rank, before anything is derived from it for a model.
struct Tables {
  std::vector<Table> events;
  Table injections;
  double generated = 0;
  std::optional<double> analysis_time;
  Census census;
  std::vector<std::string> event_names, notes;
};

/// Reads and checks the files, and their spins too if `with_spins` is set. Throws as load_inputs().
Tables read_tables(const Inputs& inputs, bool with_spins, const Repeats& repeats = {});

/// Reads and checks the files. Throws InputError, or weir::FileError for an unreadable .npz.
Loaded load_inputs(const Inputs& inputs, const Preparation& preparation = {},
                   const Repeats& repeats = {});

/// The same, for two files that need no options.
Catalogue load_catalogue(const std::filesystem::path& events,
                         const std::filesystem::path& injections, const Repeats& repeats = {});

}  // namespace population
