// What the operating system lets this process use.
#pragma once

#include <cstddef>
#include <filesystem>

namespace weir::core {

/// The least of the machine's available memory and the room left in the process's cgroups.
/// /proc and /sys are looked for under `root`.
std::size_t available_memory(const std::filesystem::path& root = "/");

/// The least of the processors in the affinity mask and the quotas of the process's cgroups.
int available_processors(const std::filesystem::path& root = "/");

}  // namespace weir::core
