// The process's cache of plans, by the structure of the graph and the layout of its arguments.
#pragma once

#include <memory>
#include <string>

#include "backends/cpu/executable.h"
#include "scheduler/plan.h"

namespace weir::ops {

struct Prepared {
  std::shared_ptr<const scheduler::Plan> plan;
  std::shared_ptr<const cpu_backend::Executable> executable;
  std::shared_ptr<backend::GpuExecutable> on_gpu{};  ///< In its place.
};

/// The plan that the scheduler would choose with this much memory, if it has been made.
Prepared find_plan(const std::string& key, std::size_t free_bytes);

void keep_plan(const std::string& key, const Prepared& prepared);

}  // namespace weir::ops
