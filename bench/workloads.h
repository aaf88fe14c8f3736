// The workloads that weir-bench runs.
#pragma once

#include <span>
#include <string_view>

#include "measure.h"

namespace bench {

struct Workload {
  std::string_view name;
  void (*run)(const Bench&);
};

std::span<const Workload> workloads();

}  // namespace bench
