// The folder in which a sampling run is saved, and from which it can be resumed.
//
//   chain_1.csv ...        the draws, for people and other programs. They are never read back.
//   chain_1_config.json    the settings, and in chain_1_metric.json the tuning, for CmdStanPy
//   state/chains.npz       the chains after the last block, and the options that shaped them
//   state/draws_100.npz    the draws of one block, from that number on
//
// A block's draws are written before the chains that follow it, and each file is replaced
// atomically, so a run that is killed at any moment can be resumed.
//
// Format 3 adds the gradients to a window of warm-up, and the metric of low rank. Format 2 added
// the values that failed to the files of draws. In format 1, a model's densities were computed from
// its parameters' rounded values, and by formulas that cancel for large counts.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stats/run_files/cmdstan_csv.h"
#include "stats/sampling/chains.h"
#include "stats/sampling/failed_values.h"

namespace weir::stats {

/// The time that a run has taken, including before it was resumed.
struct Seconds {
  double warmup = 0, sampling = 0;
};

class RunFolder {
 public:
  /// Throws a FileError if the folder holds a run that is not to be resumed. The run's failures are
  /// saved from `failed`, and restored to it.
  RunFolder(const Target& target, const NutsOptions& options, FailedValues& failed, Site site);

  /// The mass that the options ask for. If that is automatic, a saved run keeps its own form.
  Mass mass() const { return mass_; }

  /// Replaces `run` with the saved run, if there is one, and starts the CSV files.
  void open(Run& run, Seconds& seconds);

  /// Saves the chains, and their draws from `first` up to `end`.
  void save(const Run& run, const Seconds& seconds, std::int64_t first, std::int64_t end);

  void finish(const Seconds& seconds);

  /// Warnings about the run that was resumed.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::filesystem::path csv_file(std::int64_t chain) const;
  std::filesystem::path chains_file() const;
  std::filesystem::path draws_file(std::int64_t first) const;
  std::map<std::string, Array> settings() const;
  void restore(Run& run, Seconds& seconds);
  void check_same_density(const Chain& chains) const;
  void upgrade_from_format_1(Chain& chains);
  void write_csv(const Chain& chains, const Record& block, std::int64_t first);
  [[noreturn]] void refuse_density(std::int64_t chain, const Array& then, const Array& now) const;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const;

  const Target& target_;
  const NutsOptions& options_;
  FailedValues& failed_;
  Site site_;
  Mass mass_;
  bool resumes_ = false;
  std::vector<CsvWriter> writers_;
  std::vector<std::string> warnings_;
};

}  // namespace weir::stats
