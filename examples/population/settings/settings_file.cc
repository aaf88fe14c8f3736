#include "population/settings/settings_file.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "population/inputs/input_limits.h"
#include "population/tables/text_lines.h"

namespace population {

SettingsFile::SettingsFile(std::filesystem::path path, int deepest, std::string_view example)
    : path_(std::move(path)) {
  using Event = nlohmann::json::parse_event_t;
  std::string text(limits::json_bytes + 1, '\0');
  text.resize(open_input(path_, limits::json_bytes).read(text.data(), std::ssize(text)).gcount());
  if (std::ssize(text) > limits::json_bytes)
    fail(0, "has more than ", limits::json_bytes, " bytes");
  std::istringstream in(text);
  const auto line = [&] {
    const std::streamoff read = in.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    return 1 + std::count(text.begin(), text.begin() + std::max<std::streamoff>(read - 1, 0), '\n');
  };

  Keys keys;
  const auto watch = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > deepest) fail(line(), "is nested more than ", deepest, " deep");
    if (event != Event::key) return true;
    keys.resize(depth);
    keys.back() = parsed.get<std::string>();
    if (!lines_.emplace(keys, line()).second) {
      fail(line(), "'", excerpt(keys.back()), "' is given twice");
    }
    return true;
  };
  try {
    json_ = nlohmann::json::parse(in, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    // The parser's message has the form "[id] position - cause; what was read". Keep the cause.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    if (const auto dash = cause.find(" - "); dash != std::string_view::npos)
      cause.remove_prefix(dash + 3);
    fail(line(), "is not JSON: ", excerpt(cause.substr(0, cause.find("; last read"))));
  }
  if (!json_.is_object()) fail(0, "must hold an object, such as ", example);
}

std::int64_t SettingsFile::line_of(const Keys& keys) const {
  const auto found = lines_.find(keys);
  return found == lines_.end() ? 0 : found->second;
}

void SettingsFile::require_version(int known) const {
  const nlohmann::json version = json_.value("format_version", nlohmann::json(known));
  if (version == known) return;
  fail(line_of({"format_version"}), "has format_version ", excerpt(version.dump()),
       ", but this program reads ", known);
}

}  // namespace population
