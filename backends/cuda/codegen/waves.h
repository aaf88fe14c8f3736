// Packs the pieces of a block's work into as few kernels as their dependencies allow.
//
// Each task goes in the earliest wave after the tasks that it depends on, so the tasks of a wave
// are independent, apart from small ones, which one block of threads runs in order. Tasks that are
// short share one kernel, in which each has a range of the blocks. The others are parallel branches
// of the graph.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/cuda/codegen/module_text.h"

namespace weir::cuda_backend {

/// The memory that a task reads and writes.
struct Footprint {
  std::vector<Extent> reads{}, writes{};
  bool is_barrier = false;  ///< The task keeps its place among all others.

  bool conflicts_with(const Footprint& other) const;
};

struct Task {
  enum class Kind : std::uint8_t {
    narrow,  ///< Code for one thread.
    small,   ///< Code for one block, which ends in a barrier.
    wide,    ///< Code for a range of blocks, which it knows by `block` and `blocks`.
    kernel,  ///< The body of a kernel of its own.
    nodes,   ///< Nodes that run in order, and beside nothing else.
  };

  Kind kind;
  Footprint footprint;
  Work work{};
  std::string code{};
  Geometry geometry{};
  std::vector<Node> nodes{};
};

/// Where a block's kernels run. Inside a loop whose tiles run side by side, each kernel runs once
/// for each `instance`, and an instance for which `is_active` is false returns at once.
struct Instances {
  std::int64_t count = 1;
  std::string is_active = "true";
};

struct Waves {
  std::vector<Node> nodes;
  bool has_closing = false;
};

/// If the last kernel is a single block, its first thread ends by running `closing`.
Waves pack_in_waves(ModuleText& module, const std::vector<Task>& tasks, const Instances& instances,
                    const std::string& closing = {});

}  // namespace weir::cuda_backend
