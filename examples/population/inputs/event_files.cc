#include "population/inputs/event_files.h"

#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <system_error>

#include "population/inputs/input_limits.h"

namespace population {
namespace {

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

bool is_json(const fs::path& file) { return format_of(file) == Format::json; }

/// Bilby calls its files <label>_result.json and <label>_result.hdf5.
bool is_named_as_result(const fs::path& file) { return file.stem().string().ends_with("_result"); }

/// Beside tables in other formats, a JSON file is often a configuration, or the original from which
/// a table was converted. There it counts as an event only if its name says so, and if no table has
/// the same event. Moves the other JSON files from `files` to `others`.
void set_aside_json(std::vector<fs::path>& files, std::vector<std::string>& others) {
  std::set<std::string> tables;
  bool all_results = true;
  for (const fs::path& file : files) {
    if (is_json(file)) continue;
    tables.insert(identity_of(file));
    all_results = all_results && is_named_as_result(file);
  }
  if (tables.empty()) return;
  const auto is_read = [&](const fs::path& file) {
    if (!is_json(file)) return true;
    const bool named = event_name_in(file) || (all_results && is_named_as_result(file));
    return named && !tables.contains(identity_of(file));
  };
  const auto rest = std::partition(files.begin(), files.end(), is_read);
  for (auto file = rest; file != files.end(); ++file) others.push_back(file->filename().string());
  files.erase(rest, files.end());
}

/// Refuses an unread entry of a folder that seems to be the only copy of an event: one that is
/// named for an event, or a compressed table such as a.txt.gz.
void require_no_event_missed(const fs::path& folder, const std::vector<fs::path>& tables,
                             const std::vector<std::string>& others) {
  std::set<std::string> read;
  for (const fs::path& table : tables) read.insert(identity_of(table));
  for (const std::string& other : others) {
    const fs::path inner = (folder / other).replace_extension();
    const bool is_table = is_json(inner) ? is_named_as_result(inner) : format_of(inner).has_value();
    if (!event_name_in(inner) && !is_table) continue;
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
    if (std::ssize(files) > limits::event_files) {
      refuse(folder, "makes more than ", limits::event_files, " files of events");
    }
  }
  if (error) refuse(folder, "cannot be listed: ", error.message());
  if (files.empty())
    refuse(folder, "holds no .txt, .dat, .csv, .tsv, .h5, .hdf5, .hdf, .json or .npz file");
  set_aside_json(files, others);
  std::sort(files.begin(), files.end());
  std::sort(others.begin(), others.end());
  require_no_event_missed(folder, files, others);
  if (!others.empty())
    notes.insert(join("Not read in ", folder.string(), ": ", listing(others), "."));
  return files;
}

}  // namespace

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

}  // namespace population
