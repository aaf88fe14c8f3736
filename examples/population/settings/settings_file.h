// A small JSON file of settings, whose errors name a line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "population/words.h"

namespace population {

class SettingsFile {
 public:
  /// The keys that lead from the outermost object to a value.
  using Keys = std::vector<std::string>;

  /// Throws InputError unless the file holds one object, which repeats no key and is nested at
  /// most `deepest` deep. The file may have comments. `example` shows a valid file.
  SettingsFile(std::filesystem::path path, int deepest, std::string_view example);

  const nlohmann::json& json() const { return json_; }

  /// The line of the last key, or 0 if the file does not have it.
  std::int64_t line_of(const Keys& keys) const;

  template <class... Parts>
  [[noreturn]] void fail(std::int64_t line, const Parts&... parts) const {
    refuse(path_, line > 0 ? join("line ", line, ": ") : "", parts...);
  }

  /// Refuses a `format_version` other than `known`, if the file gives one.
  void require_version(int known) const;

 private:
  std::filesystem::path path_;
  nlohmann::json json_;
  std::map<Keys, std::int64_t> lines_;
};

}  // namespace population
