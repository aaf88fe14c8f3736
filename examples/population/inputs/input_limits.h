// The size limits on input files. docs/catalogues.md states the same numbers.
#pragma once

#include <cstdint>

namespace population::limits {

inline constexpr std::int64_t text_bytes = std::int64_t{1} << 31;
inline constexpr std::int64_t line_bytes = 1 << 20;
inline constexpr std::int64_t lines_before_rows = 10'000;
inline constexpr std::int64_t columns = 4096;
inline constexpr std::int64_t rows = 20'000'000;  ///< Of one text, HDF5 or JSON table.
inline constexpr std::int64_t event_files = 10'000;
inline constexpr std::int64_t event_samples = 100'000'000;  ///< Of several files together.
inline constexpr std::int64_t json_bytes = 1 << 16;         ///< Of a file of bounds.
inline constexpr std::int64_t result_json_bytes = 1 << 30;
inline constexpr std::int64_t result_json_values = 50'000'000;
inline constexpr std::int64_t result_json_depth = 64;
inline constexpr std::int64_t hdf5_string_bytes = 1 << 24;  ///< Of one dataset of names or priors.

}  // namespace population::limits
