#include "population/inputs/inputs.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "population/inputs/event_files.h"
#include "population/inputs/input_limits.h"
#include "population/inputs/meaning.h"
#include "population/model/ranks.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
namespace fs = std::filesystem;

std::unique_ptr<Sheet> open_event(const fs::path& path, const Inputs& inputs) {
  if (format_of(path) == Format::hdf5) return open_hdf5_event(path, inputs.labels);
  if (format_of(path) == Format::json) return open_json_event(path, inputs.labels);
  return format_of(path) == Format::npz ? open_npz(path) : open_text(path);
}

std::unique_ptr<Sheet> open_injections(const fs::path& path) {
  if (format_of(path) == Format::hdf5) return open_hdf5_injections(path);
  if (format_of(path) == Format::json) {
    refuse(path, "is JSON, which is read only for events. Give injections as HDF5, .npz or text");
  }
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
  if (!inputs.labels.empty() && std::ranges::none_of(files, is_hierarchical)) {
    throw InputError(
        "--label chooses an analysis in a file, but no file of events is HDF5 or JSON");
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
Tables read_tables(const Inputs& inputs, bool with_spins, const Repeats& repeats) {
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
    Table table =
        events_in(of_events.hide_in(*open_event(file, inputs)), inputs, with_spins, notes);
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
  auto [found, generated, years] = injections_in(
      of_injections.hide_in(*open_injections(inputs.injections)), inputs, with_spins, notes);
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
