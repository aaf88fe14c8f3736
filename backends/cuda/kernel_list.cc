#include "backends/cuda/kernel_list.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <vector>

#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

constexpr int kernel_list_version = 1;

/// The number that comes just before the first `label` in some text, or 0 if there is none.
std::int64_t number_before(std::string_view text, std::string_view label) {
  const std::size_t end = text.find(label);
  if (end == std::string_view::npos) return 0;
  const std::size_t start = text.rfind(' ', end - 1);
  return std::strtoll(std::string(text.substr(start, end - start)).c_str(), nullptr, 10);
}

/// The part of the log for one kernel, which also covers the functions that it calls.
std::string_view log_of(std::string_view log, const std::string& kernel) {
  constexpr std::string_view heading = "Compiling entry function '";
  const std::size_t start = log.find(core::cat(heading, kernel, "'"));
  if (start == std::string_view::npos) return {};
  return log.substr(start, log.find(heading, start + 1) - start);
}

std::int64_t spill_bytes_in(std::string_view log) {
  constexpr std::string_view label = " bytes spill stores";
  std::int64_t total = 0;
  for (std::size_t at = 0; (at = log.find(label)) != std::string_view::npos;) {
    total += number_before(log, label);
    log.remove_prefix(at + label.size());
  }
  return total;
}

/// The first node that launches each kernel.
void collect_launches(std::span<const Node> nodes, std::map<int, Node>& first) {
  for (const Node& node : nodes) {
    if (const auto* launch = std::get_if<Launch>(&node.action)) first.emplace(launch->kernel, node);
    if (const auto* loop = std::get_if<LoopNode>(&node.action)) {
      first.emplace(loop->decide.kernel, Node{loop->decide});
      collect_launches(loop->body, first);
    }
  }
}

}  // namespace

void append_kernel_list(const std::string& path, const Program& program, std::string_view log) {
  std::map<int, Node> launches;
  collect_launches(program.nodes, launches);
  std::vector<std::string> rows;
  for (const auto& [kernel, node] : launches) {
    const auto& launch = std::get<Launch>(node.action);
    std::int64_t points = 0, bytes = 0;
    for (const Work& work : node.work) {
      points = std::max(points, work.points * launch.instances);
      bytes += work.bytes * launch.instances;
    }
    const std::string name = Program::kernel_name(kernel);
    const std::string_view own = log_of(log, name);
    rows.push_back(
        absl::StrFormat(R"({"name": "%s", "blocks": %d, "threads": %d, "points": %d, "bytes": %d, )"
                        R"("registers": %d, "spill_bytes": %d})",
                        name, launch.blocks * launch.instances, launch.threads, points, bytes,
                        number_before(own, " registers"), spill_bytes_in(own)));
  }
  std::ofstream out(path, std::ios::app);
  out << core::cat(R"({"format_version": )", kernel_list_version, R"(, "kernels": [)",
                   absl::StrJoin(rows, ", "), "]}\n");
  if (!out.flush())
    core::fail<FileError>("cannot write to ", path, ", which WEIR_CUDA_KERNELS names.");
}

}  // namespace weir::cuda_backend
