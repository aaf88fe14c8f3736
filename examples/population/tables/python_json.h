// JSON as Python writes it.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace population {

/// Parses JSON that may contain NaN, Infinity and -Infinity, which become null and the largest
/// finite numbers. Throws an InputError that names `path` if the text is malformed or exceeds a
/// limit.
nlohmann::json parse_python_json(std::string_view text, const std::filesystem::path& path);

nlohmann::json read_python_json(const std::filesystem::path& path);

/// The value of a number or of null, with the non-finite numbers restored.
double python_number(const nlohmann::json& value);

}  // namespace population
