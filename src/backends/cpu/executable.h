// A plan, ready to run on the CPU.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "backends/cpu/tile.h"
#include "scheduler/plan.h"

namespace weir::cpu_backend {

class Executable {
 public:
  explicit Executable(std::shared_ptr<const scheduler::Plan> plan);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// Runs all the steps, without allocating. `externals` has the address of each input and then of
  /// each result. Returns the first index that was out of range, by the order of the chunks.
  std::optional<Failure> run(std::byte* const* externals, std::byte* arena) const;

  /// The bytes that one run moves in kernels that only copy.
  std::size_t bytes_copied() const;

  struct Sequence;

 private:
  std::shared_ptr<const scheduler::Plan> plan_;
  std::unique_ptr<const Sequence> main_;
};

/// Makes each run fill the arena's bytes with NaN whenever they are dead, so that a fault in their
/// reuse shows in the results. This is for tests.
void poison_dead_memory(bool on);

}  // namespace weir::cpu_backend
