#include "inputs.h"

#include <algorithm>
#include <map>
#include <regex>
#include <system_error>
#include <utility>

#include "input_limits.h"
#include "meaning.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
namespace fs = std::filesystem;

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
  if (!others.empty())
    notes.insert(join("Not read in ", folder.string(), ": ", listing(others), "."));
  return files;
}

/// What two files of one event share: its name, such as GW190521_074359, or all but the extension.
std::string identity_of(const fs::path& file) {
  static const std::regex event_name("GW[0-9]{6}(_[0-9]{6})?(?![0-9])");
  const std::string name = file.filename().string();
  if (std::smatch match; std::regex_search(name, match, event_name)) return match.str();
  fs::path whole = fs::absolute(file).lexically_normal();
  return (format_of(file) ? whole.replace_extension() : whole).string();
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

}  // namespace

Loaded load_inputs(const Inputs& inputs, const Repeats& repeats) {
  Notes notes;
  std::vector<Table> events;
  std::vector<std::string> event_names;
  std::int64_t samples = 0;
  for (const fs::path& file : event_files(inputs, notes)) {
    Table table = events_in(*open_event(file, inputs), inputs, notes);
    samples += table.mass_1.size();
    if (!events.empty() && samples > limits::event_samples) {
      refuse(file, "brings the events to more than ", limits::event_samples, " samples");
    }
    if (table.mass_1.ndim() == 1) event_names.push_back(file.string());
    for (std::int64_t row = 0; table.mass_1.ndim() == 2 && row < table.mass_1.shape()[0]; ++row) {
      event_names.push_back(join("row ", row, " of ", file.string()));
    }
    events.push_back(tile(std::move(table), repeats.events_times));
  }
  auto [found, generated, years] =
      injections_in(*open_injections(inputs.injections), inputs, notes);
  return {make_catalogue(std::move(events), tile(std::move(found), repeats.injections_times),
                         generated * static_cast<double>(repeats.injections_times), years),
          std::move(event_names),
          {notes.begin(), notes.end()}};
}

Catalogue load_catalogue(const fs::path& events, const fs::path& injections,
                         const Repeats& repeats) {
  return load_inputs({.events = {events}, .injections = injections}, repeats).catalogue;
}

}  // namespace population
