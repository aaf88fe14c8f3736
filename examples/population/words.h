// Helpers for building error messages.
#pragma once

#include <cstddef>
#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "population/model/catalogue.h"

namespace population {

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.precision(10);
  (text << ... << parts);
  return text.str();
}

/// Text from a file, made short and printable.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown(text.substr(0, longest));
  for (char& c : shown) {
    if (c < ' ' || c > '~') c = '?';
  }
  return text.size() > longest ? shown + "..." : shown;
}

/// "a, b, c", or the start of that.
inline std::string listing(const std::vector<std::string>& items, std::size_t most = 12) {
  std::string text;
  for (std::size_t i = 0; i < items.size() && i < most; ++i) {
    text += (i == 0 ? "" : ", ") + excerpt(items[i]);
  }
  if (items.size() > most) text += join(" and ", items.size() - most, " more");
  return items.empty() ? "nothing" : text;
}

template <class... Parts>
[[noreturn]] void refuse(const std::filesystem::path& file, const Parts&... parts) {
  throw InputError(join(file.string(), ": ", parts...));
}

}  // namespace population
