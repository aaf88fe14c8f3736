#include "core/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <locale>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/caller.h"

namespace weir::core {
namespace {

using std::filesystem::path;

/// The number that follows the word `label` in a file, or that starts the file if there is no
/// label, after skipping some. "max", and the -1 of older cgroups, give nothing.
std::optional<std::int64_t> read_number(const path& file, const std::string& label = "",
                                        int skip = 0) {
  std::ifstream in(file);
  in.imbue(std::locale::classic());
  for (std::string word; word != label && in >> word;) {
  }
  std::int64_t value = -1;
  for (int i = 0; i <= skip; ++i) in >> value;
  return in && value >= 0 ? std::optional(value) : std::nullopt;
}

/// The folders of the process's cgroups for a controller, with those of their ancestors.
std::vector<path> cgroup_folders(const path& root, const std::string& controller) {
  std::vector<path> folders;
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {  // "id:controller,controller:/group"
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    const bool listed = (',' + controllers + ',').find(',' + controller + ',') != std::string::npos;
    if (!listed && !controllers.empty()) continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const path& part : path(line.substr(second + 1)).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

}  // namespace

std::size_t available_memory(const path& root) {
  std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (const auto kib = read_number(root / "proc/meminfo", "MemAvailable:")) bytes = *kib * 1024;
  for (const path& folder : cgroup_folders(root, "memory")) {
    auto limit = read_number(folder / "memory.max");
    if (!limit) limit = read_number(folder / "memory.limit_in_bytes");
    // The page cache is charged to the group too, but the kernel gives it up on demand.
    auto used = read_number(folder / "memory.stat", "anon");
    if (!used) used = read_number(folder / "memory.stat", "total_rss");
    if (limit) bytes = std::min(bytes, std::max<std::int64_t>(*limit - used.value_or(0), 0));
  }
  return static_cast<std::size_t>(bytes);
}

int available_processors(const path& root) {
  std::int64_t count = std::thread::hardware_concurrency();
#ifdef __linux__
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) count = CPU_COUNT(&set);
#endif
  for (const path& folder : cgroup_folders(root, "cpu")) {
    auto quota = read_number(folder / "cpu.max");
    auto period = read_number(folder / "cpu.max", "", 1);
    if (!quota) quota = read_number(folder / "cpu.cfs_quota_us");
    if (!period) period = read_number(folder / "cpu.cfs_period_us");
    if (quota && period && *period > 0) count = std::min(count, (*quota + *period - 1) / *period);
  }
  return static_cast<int>(std::max<std::int64_t>(count, 1));
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): weir never sets any
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

int parse_integer(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail<ValueError>('"', text, "\" is not a whole number.");
  }
  return value;
}

}  // namespace weir::core
