#include "backends/cuda/codegen/waves.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

namespace weir::cuda_backend {
namespace {

using Kind = Task::Kind;

/// A task is compared with this many before it, and stays after all that are earlier still.
constexpr std::size_t lookback = 256;

/// A task with more blocks runs for much longer than a launch takes. In a kernel of its own it is
/// not held to the occupancy that another task's registers allow.
constexpr std::int64_t most_merged_blocks = 4 * std::int64_t{scheduler::gpu_target.cores};

bool any_overlap(const std::vector<Extent>& some, const std::vector<Extent>& others) {
  return std::ranges::any_of(some, [&](const Extent& one) {
    return std::ranges::any_of(others, [&](const Extent& other) { return one.overlaps(other); });
  });
}

bool is_small(const Task& task) { return task.kind == Kind::narrow || task.kind == Kind::small; }

/// A wave starts with its tasks of the kind `nodes`, and then runs all its other tasks at once.
std::vector<std::vector<const Task*>> waves_of(const std::vector<Task>& tasks) {
  std::vector<std::vector<const Task*>> waves;
  std::vector<std::size_t> wave_of(tasks.size());
  std::size_t floor = 0, floor_if_small = 0;
  for (std::size_t t = 0; t < tasks.size(); ++t) {
    const auto wave_after = [&](std::size_t earlier, bool small) {
      const bool shares = tasks[earlier].kind == Kind::nodes || (small && is_small(tasks[earlier]));
      return wave_of[earlier] + (shares ? 0 : 1);
    };
    if (t > lookback) {
      floor = std::max(floor, wave_after(t - lookback - 1, false));
      floor_if_small = std::max(floor_if_small, wave_after(t - lookback - 1, true));
    }
    const bool small = is_small(tasks[t]);
    wave_of[t] = small ? floor_if_small : floor;
    for (std::size_t earlier = t - std::min(t, lookback); earlier < t; ++earlier) {
      const std::size_t wave = wave_after(earlier, small);
      if (wave > wave_of[t] && tasks[t].footprint.conflicts_with(tasks[earlier].footprint)) {
        wave_of[t] = wave;
      }
    }
    if (wave_of[t] == waves.size()) waves.emplace_back();
    waves[wave_of[t]].push_back(&tasks[t]);
  }
  return waves;
}

class WavePrinter {
 public:
  WavePrinter(ModuleText& module, const Instances& instances)
      : module_(module), instances_(instances) {}

  void add(const std::vector<const Task*>& wave, const std::string& closing) {
    std::vector<const Task*> small, merged, apart;
    for (const Task* task : wave) {
      if (task->kind == Kind::nodes) {
        waves_.nodes.insert(waves_.nodes.end(), task->nodes.begin(), task->nodes.end());
      } else if (is_small(*task)) {
        small.push_back(task);
      } else {
        const bool is_short =
            task->kind == Kind::wide && task->geometry.blocks <= most_merged_blocks;
        (is_short ? merged : apart).push_back(task);
      }
    }
    is_concurrent_ = false;
    waves_.has_closing = !closing.empty() && !small.empty() && merged.empty() && apart.empty();
    if (!small.empty() || !merged.empty())
      add_kernel(small, merged, waves_.has_closing ? closing : "");
    for (const Task* task : apart) add_kernel({}, {task}, "");
  }

  Waves finish() && { return std::move(waves_); }

 private:
  /// Consecutive narrow tasks run on the first thread, with no barriers between them.
  static void print_small(Code& code, std::span<const Task* const> tasks) {
    for (auto task = tasks.begin(); task != tasks.end();) {
      if ((*task)->kind == Kind::small) {
        code.nest((*task++)->code);
        continue;
      }
      code.open("if (threadIdx.x == 0)");
      while (task != tasks.end() && (*task)->kind == Kind::narrow) code.nest((*task++)->code);
      code.close();
      if (task != tasks.end()) code.line("__syncthreads();");
    }
  }

  void add_kernel(const std::vector<const Task*>& small, const std::vector<const Task*>& wide,
                  const std::string& closing) {
    Code code = module_.code();
    Geometry whole{.blocks = 0, .threads = 1};
    Node node{.is_concurrent = std::exchange(is_concurrent_, true)};
    const auto include = [&](const Task* task) {
      whole.threads =
          std::max(whole.threads, task->kind == Kind::narrow ? 1 : task->geometry.threads);
      whole.shared_bytes = std::max(whole.shared_bytes, task->geometry.shared_bytes);
      node.work.push_back(task->work);
    };
    std::ranges::for_each(small, include);
    std::ranges::for_each(wide, include);

    if (instances_.count > 1) code.line("if (!(", instances_.is_active, ")) return;");
    if (!small.empty()) {
      wide.empty() ? code.open() : code.open("if (blockIdx.x == 0)");
      print_small(code, small);
      if (!closing.empty()) {
        code.line("__syncthreads();");
        code.open("if (threadIdx.x == 0)");
        code.nest(closing);
        code.close();
      }
      code.close();
      whole.blocks = 1;
    }
    for (const Task* task : wide) {
      const std::string first = code.size(whole.blocks);
      const std::int64_t blocks = task->geometry.blocks;
      const char* const otherwise = whole.blocks > 0 ? "else " : "";
      whole.blocks += blocks;
      task == wide.back() ? code.open(otherwise)
                          : code.open(otherwise, "if (blockIdx.x < ", code.size(whole.blocks), ")");
      code.line("const i32 block = blockIdx.x - ", first, ", blocks = ", code.size(blocks), ";");
      code.nest(task->code);
      code.close();
    }
    node.action = Launch{.kernel = module_.add(code, whole.threads, whole.shared_bytes),
                         .blocks = whole.blocks,
                         .threads = whole.threads,
                         .instances = instances_.count};
    waves_.nodes.push_back(std::move(node));
  }

  ModuleText& module_;
  const Instances& instances_;
  Waves waves_{};
  bool is_concurrent_ = false;
};

}  // namespace

bool Footprint::conflicts_with(const Footprint& other) const {
  return is_barrier || other.is_barrier || any_overlap(writes, other.reads) ||
         any_overlap(reads, other.writes) || any_overlap(writes, other.writes);
}

Waves pack_in_waves(ModuleText& module, const std::vector<Task>& tasks, const Instances& instances,
                    const std::string& closing) {
  WavePrinter printer(module, instances);
  const std::vector<std::vector<const Task*>> waves = waves_of(tasks);
  for (const auto& wave : waves) printer.add(wave, &wave == &waves.back() ? closing : "");
  return std::move(printer).finish();
}

}  // namespace weir::cuda_backend
