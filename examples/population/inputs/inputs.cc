#include "population/inputs/inputs.h"

#include <algorithm>
#include <limits>
#include <map>
#include <regex>
#include <set>
#include <system_error>
#include <utility>

#include "population/inputs/input_limits.h"
#include "population/inputs/meaning.h"
#include "population/model/ranks.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
namespace fs = std::filesystem;

/// The name of an event, such as GW190521_074359, if the file's name holds one.
std::optional<std::string> event_name_in(const fs::path& file) {
  static const std::regex event_name("GW[0-9]{6}(_[0-9]{6})?(?![0-9])");
  const std::string name = file.filename().string();
  if (std::smatch match; std::regex_search(name, match, event_name)) return match.str();
  return std::nullopt;
}

/// A key that is equal for two files of the same event: the event's name, or else the path without
/// its extension.
std::string identity_of(const fs::path& file) {
  if (const auto name = event_name_in(file)) return *name;
  fs::path whole = fs::absolute(file).lexically_normal();
  return (format_of(file) ? whole.replace_extension() : whole).string();
}

/// Refuses an unread entry of a folder that seems to be the only copy of an event: one that is
/// named for an event, or a compressed table such as a.txt.gz.
void require_no_event_missed(const fs::path& folder, const std::vector<fs::path>& tables,
                             const std::vector<std::string>& others) {
  std::set<std::string> read;
  for (const fs::path& table : tables) read.insert(identity_of(table));
  for (const std::string& other : others) {
    const fs::path inner = (folder / other).replace_extension();
    if (!event_name_in(inner) && !format_of(inner)) continue;
    if (read.contains(identity_of(inner))) continue;
    refuse(folder / other,
           "seems to be an event, but is not in a format that is read from a folder. Convert it, "
           "move it away, or list the files after --events");
  }
}

/// The tables in a folder, in order of name.
std::vector<fs::path> tables_in(const fs::path& folder, Notes& notes) {
  std::vector<fs::path> files;
  std::vector<std::string> others;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.')) continue;
    if (format_of(name)) {
      files.push_back(entry.path());
    } else {
      others.push_back(name);
    }
    if (std::ssize(files) > limits::event_files) break;
  }
  if (error) refuse(folder, "cannot be listed: ", error.message());
  if (files.empty())
    refuse(folder, "holds no .txt, .dat, .csv, .tsv, .h5, .hdf5, .hdf or .npz file");
  std::sort(files.begin(), files.end());
  std::sort(others.begin(), others.end());
  require_no_event_missed(folder, files, others);
  if (!others.empty())
    notes.insert(join("Not read in ", folder.string(), ": ", listing(others), "."));
  return files;
}

std::vector<fs::path> event_files(const Inputs& inputs, Notes& notes) {
  std::vector<fs::path> files;
  for (const fs::path& path : inputs.events) {
    std::error_code ignored;
    const auto more = fs::is_directory(path, ignored) ? tables_in(path, notes) : std::vector{path};
    files.insert(files.end(), more.begin(), more.end());
    if (std::ssize(files) > limits::event_files) {
      refuse(path, "makes more than ", limits::event_files, " files of events");
    }
  }
  std::map<std::string, fs::path> seen;
  for (const fs::path& file : files) {
    const auto [first, is_new] = seen.emplace(identity_of(file), file);
    if (!is_new) refuse(file, "is by its name the same event as ", first->second.string());
  }
  return files;
}

std::unique_ptr<Sheet> open_event(const fs::path& path, const Inputs& inputs) {
  if (format_of(path) == Format::hdf5) return open_hdf5_event(path, inputs.labels);
  return format_of(path) == Format::npz ? open_npz(path) : open_text(path);
}

std::unique_ptr<Sheet> open_injections(const fs::path& path) {
  if (format_of(path) == Format::hdf5) return open_hdf5_injections(path);
  return format_of(path) == Format::npz ? open_npz(path) : open_text(path);
}

/// The columns that one flag tells the readers to leave out. A misspelt name is an error, since the
/// column that was meant would be used.
class IgnoredColumns {
 public:
  IgnoredColumns(std::string_view flag, std::vector<std::string> names)
      : flag_(flag), names_(std::move(names)) {}

  Sheet& hide_in(Sheet& sheet) {
    for (const std::string& name : sheet.ignore(names_, flag_)) met_.insert(name);
    return sheet;
  }

  void require_all_met(Notes& notes) const {
    for (const std::string& name : names_) {
      if (!met_.contains(name))
        throw InputError(join(flag_, ": there is no column '", excerpt(name), "'"));
    }
    if (!names_.empty()) notes.insert(join("Left out by ", flag_, ": ", listing(names_), "."));
  }

 private:
  std::string_view flag_;
  std::vector<std::string> names_;
  std::set<std::string> met_;
};

/// Refuses flags about the events that could have no effect.
void require_event_flags_apply(const Inputs& inputs, const std::vector<fs::path>& files) {
  const auto is_hdf5 = [](const fs::path& file) { return format_of(file) == Format::hdf5; };
  if (!inputs.labels.empty() && std::ranges::none_of(files, is_hdf5)) {
    throw InputError("--label chooses an analysis in an HDF5 file, but no file of events is HDF5");
  }
  if (inputs.event_prior_in &&
      inputs.event_prior.value_or(EventPrior::column) != EventPrior::column) {
    throw InputError(
        "--event-prior-in describes the prior column, which --event-prior replaces: give only one");
  }
}

/// NumPy's tile along the last axis.
Table tile(Table table, std::int64_t times) {
  if (times < 1) throw InputError("a catalogue is repeated at least once");
  if (times == 1) return table;
  const auto repeat = [&](const Array& column) {
    w::Shape copies = column.shape(), joined = column.shape();
    copies.insert(column.ndim() - 1, times);
    joined[-1] *= times;
    return reshape(broadcast_to(expand_dims(column, -2), copies), joined);
  };
  return w::tree_map(repeat, table);
}

/// This rank's share of a table. Rows are dealt to the ranks in turn, and `first` is this rank's
/// first row.
Table share_of(Table table, std::int64_t first) {
  if (ranks().size() == 1) return table;
  const w::Slice own{first, w::none, ranks().size()};
  return w::tree_map([&](const Array& column) { return copy(column[own]); }, table);
}

}  // namespace

std::string Variables::text() const {
  const char* suffix = frame == Frame::detector ? "_det" : "";
  return join("m1", suffix, secondary_mass ? join(",m2", suffix) : ",q", distance ? ",dL" : ",z");
}

/// Each rank reads and checks every file, so that all meet the same errors.
Tables read_tables(const Inputs& inputs, bool /*with_spins*/, const Repeats& repeats) {
  Notes notes;
  std::vector<Table> events;
  std::vector<std::string> event_names;
  std::int64_t samples = 0;
  Census census{.fewest_samples = std::numeric_limits<std::int64_t>::max()};
  const std::vector<fs::path> files = event_files(inputs, notes);
  require_event_flags_apply(inputs, files);
  IgnoredColumns of_events("--ignore-event-column", inputs.ignored_event_columns);
  IgnoredColumns of_injections("--ignore-injection-column", inputs.ignored_injection_columns);
  for (const fs::path& file : files) {
    Table table = events_in(of_events.hide_in(*open_event(file, inputs)), inputs, notes);
    samples += table.mass_1.size();
    if (!events.empty() && samples > limits::event_samples) {
      refuse(file, "brings the events to more than ", limits::event_samples, " samples");
    }
    if (table.mass_1.ndim() == 1) event_names.push_back(file.string());
    for (std::int64_t row = 0; table.mass_1.ndim() == 2 && row < table.mass_1.shape()[0]; ++row) {
      event_names.push_back(join("row ", row, " of ", file.string()));
    }
    const std::int64_t first = std::exchange(census.events, std::ssize(event_names));
    const std::int64_t length = table.mass_1.shape()[-1] * repeats.events_times;
    census.fewest_samples = std::min(census.fewest_samples, length);
    census.most_samples = std::max(census.most_samples, length);
    const std::int64_t wait =
        ((ranks().rank() - first) % ranks().size() + ranks().size()) % ranks().size();
    if (first + wait >= census.events && ranks().size() > 1) continue;
    if (table.mass_1.ndim() == 2) table = share_of(std::move(table), wait);
    events.push_back(tile(std::move(table), repeats.events_times));
  }
  auto [found, generated, years] =
      injections_in(of_injections.hide_in(*open_injections(inputs.injections)), inputs, notes);
  of_events.require_all_met(notes);
  of_injections.require_all_met(notes);
  census.injections = found.mass_1.size() * repeats.injections_times;
  if (ranks().size() > std::max<std::int64_t>(std::min(census.events, found.mass_1.size()), 1)) {
    throw InputError(join("there are more ranks than events or injections: use at most ",
                          std::min(census.events, found.mass_1.size())));
  }
  found = tile(share_of(std::move(found), ranks().rank()), repeats.injections_times);
  return {.events = std::move(events),
          .injections = std::move(found),
          .generated = generated * static_cast<double>(repeats.injections_times),
          .analysis_time = years,
          .census = census,
          .event_names = std::move(event_names),
          .notes = {notes.begin(), notes.end()}};
}

Loaded load_inputs(const Inputs& inputs, const Preparation& preparation, const Repeats& repeats) {
  Tables read = read_tables(inputs, preparation.spin_columns != nullptr, repeats);
  Catalogue catalogue = make_catalogue(std::move(read.events), std::move(read.injections),
                                       read.generated, read.analysis_time, preparation);
  catalogue.census = read.census;
  return {std::move(catalogue), std::move(read.event_names), std::move(read.notes)};
}

Catalogue load_catalogue(const fs::path& events, const fs::path& injections,
                         const Repeats& repeats) {
  return load_inputs({.events = {events}, .injections = injections}, {}, repeats).catalogue;
}

}  // namespace population
