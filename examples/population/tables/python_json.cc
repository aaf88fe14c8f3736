#include "population/tables/python_json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "population/inputs/input_limits.h"
#include "population/tables/text_lines.h"

namespace population {
namespace {

/// The length of the JSON string at the start of `text`, with its quotes.
std::size_t quoted_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

struct NonFinite {
  std::string_view word, replacement;
};

constexpr NonFinite non_finite[] = {{"NaN", "null"},
                                    {"Infinity", "1.7976931348623157e308"},
                                    {"-Infinity", "-1.7976931348623157e308"}};

std::int64_t line_at(std::string_view text, std::size_t position) {
  return 1 + std::ranges::count(text.substr(0, position), '\n');
}

/// Replaces the words that the parser would reject, and checks the limits before the parser
/// allocates. It also refuses a repeated key, of which the parser would keep only the last value.
/// The parser's callback could do that, but takes quadratic time on a long list of objects.
std::string standard_json(std::string_view text, const std::filesystem::path& path) {
  std::string standard;
  standard.reserve(text.size() + text.size() / 64);
  std::vector<std::set<std::string_view>> keys;  // Of each list or object that is open.
  std::string_view quoted;
  std::int64_t values = 0;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      quoted = text.substr(at, quoted_length(text.substr(at)));
      at += quoted.size() - 1;
    } else if (c == ':' && !keys.empty() && !quoted.empty()) {
      if (!keys.back().insert(quoted).second) {
        refuse(path, "line ", line_at(text, at), ": the key ", excerpt(quoted), " is given twice");
      }
      quoted = {};
    } else if ((c == ']' || c == '}') && !keys.empty()) {
      keys.pop_back();
    } else if (c == '[' || c == '{' || c == ',') {
      if (c != ',') keys.emplace_back();
      if (std::ssize(keys) > limits::result_json_depth) {
        refuse(path, "is nested more than ", limits::result_json_depth, " deep");
      }
      if (++values > limits::result_json_values) {
        refuse(path, "has more than ", limits::result_json_values, " values");
      }
    } else if (c == 'N' || c == 'I' || c == '-') {
      const auto starts_here = [&](std::string_view word) {
        return text.substr(at).starts_with(word);
      };
      const auto* found = std::ranges::find_if(non_finite, starts_here, &NonFinite::word);
      if (found == std::end(non_finite)) continue;
      standard.append(text.substr(copied, at - copied)).append(found->replacement);
      copied = at + found->word.size();
      at = copied - 1;
    }
  }
  standard.append(text.substr(copied));
  return standard;
}

nlohmann::json parse_standard_json(const std::string& text, const std::filesystem::path& path) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    // The parser's message has the form "[id] position - cause; last read: ...".
    std::string_view cause = error.what();
    if (const auto dash = cause.find(" - "); dash != std::string_view::npos) {
      cause.remove_prefix(dash + 3);
    }
    const std::size_t at = std::min(error.byte - 1, text.size());
    if (at == text.size()) refuse(path, "line ", line_at(text, at), ": is cut short");
    refuse(path, "line ", line_at(text, at), ": is not JSON at '",
           excerpt(std::string_view(text).substr(at, text.find_first_of("\r\n", at) - at)),
           "': ", excerpt(cause.substr(0, cause.find("; last read"))));
  } catch (const nlohmann::json::out_of_range&) {
    refuse(path, "has a number that is too large for double precision");
  }
}

std::string whole_text(const std::filesystem::path& path) {
  std::ifstream file = open_input(path, limits::result_json_bytes);
  std::string text, block(1 << 20, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    text.append(block, 0, file.gcount());
    if (std::ssize(text) > limits::result_json_bytes) {
      refuse(path, "has more than ", limits::result_json_bytes, " bytes");
    }
  }
  if (text.empty()) refuse(path, "is empty");
  if (text.starts_with("\x1f\x8b")) refuse(path, "is compressed with gzip. Decompress it first");
  if (text.find('\0') != std::string::npos) {
    refuse(path, "is binary or UTF-16. Save it as JSON in UTF-8");
  }
  return text;
}

}  // namespace

nlohmann::json parse_python_json(std::string_view text, const std::filesystem::path& path) {
  return parse_standard_json(standard_json(text, path), path);
}

double python_number(const nlohmann::json& value) {
  using Limits = std::numeric_limits<double>;
  if (value.is_null()) return Limits::quiet_NaN();
  const auto number = value.get<double>();
  return std::abs(number) == Limits::max() ? number * Limits::infinity() : number;
}

nlohmann::json read_python_json(const std::filesystem::path& path) {
  // As a statement of its own, this frees the file's text before the values are allocated.
  const std::string standard = standard_json(whole_text(path), path);
  return parse_standard_json(standard, path);
}

}  // namespace population
