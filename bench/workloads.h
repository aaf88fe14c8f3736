// The workloads that weir-bench runs.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "bench.h"

namespace bench {

/// Uniform on [-1, 1).
weir::Array uniform(std::uint64_t seed, const weir::Shape& shape, weir::DType dtype);

struct Workload {
  std::string_view name;
  void (*run)(const Bench&);

  bool reads_data() const { return name.starts_with("population"); }
};

std::span<const Workload> workloads();

/// Those that are named, or with no names all. It says so of any that it leaves out for lack of
/// data.
std::vector<Workload> choose(const std::vector<std::string_view>& names);

}  // namespace bench
