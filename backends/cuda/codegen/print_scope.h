// Generates code for steps, including loops, that one thread or one block runs from start to end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/codegen/stage.h"
#include "scheduler/gpu/gpu.h"

namespace weir::cuda_backend {

/// Expressions for a loop's current position.
struct LoopState {
  std::string unit;   ///< The tile's first unit.
  std::string taken;  ///< The number of tiles that have already run.
  int id = -1;        ///< The loop's index in the module, if the host can drive the loop.
  std::optional<std::int64_t> known_unit{};  ///< Set if the loop has only this one tile.
};

/// Whether the step is small enough for a single thread.
inline bool is_narrow(const scheduler::Step& step) {
  return scheduler::gpu::width(step) <= scheduler::gpu::thread_width;
}

/// The addresses of the inputs and results of a loop's body.
std::vector<Address> windows_of(const scheduler::LoopStep& loop, const Buffers& outer,
                                const LoopState& state);

/// The kernels that initialise the loop's partial results to their identities.
std::vector<scheduler::Kernel> initial_kernels(const scheduler::LoopStep& loop);

/// The kernels that copy double-buffered carries back to their own buffers, which is needed after
/// an odd number of steps.
std::vector<scheduler::Kernel> copy_back_kernels(const scheduler::LoopStep& loop);

/// Prints the loop's test, which declares `goes_on` and sets the tile's first unit. The loop runs
/// `tiles` tiles. If the loop has a control value, `tiles` is only an upper bound.
void print_decision(Code& code, const scheduler::Step& step, const Buffers& outer,
                    const LoopState& state, std::int64_t tiles);

class ScopePrinter {
 public:
  ScopePrinter(Code& code, ExecutionScope scope) : code_(code), scope_(scope) {}

  void print(const scheduler::Block& block, int first, int last, const Buffers& buffers);

  /// Prints the whole kernel of a loop whose tiles are spread over `workers` workers. `worker` is
  /// an expression for the current worker's index.
  void print_spread(const scheduler::LoopStep& loop, const Buffers& outer,
                    const std::string& worker, std::int64_t workers);

  /// The bytes of shared memory that the kernel must declare as `on_chip`.
  std::size_t shared_bytes() const { return shared_bytes_; }

 private:
  void print_step(const scheduler::Step& step, const Buffers& buffers);
  void print_kernel(const scheduler::Kernel& kernel, const Buffers& buffers);
  void print_loop(const scheduler::Step& step, const scheduler::LoopStep& loop,
                  const Buffers& outer);
  void print_bodies(const scheduler::LoopStep& loop, const std::vector<Address>& windows,
                    const Address& arena, const LoopState& state);
  Address arena_of(const scheduler::LoopStep& loop, const Address& in_memory);
  void print_barrier();

  Code& code_;
  ExecutionScope scope_;
  bool on_chip_ = false;  // Whether the arena being printed is in shared or local memory.
  std::size_t shared_bytes_ = 0;
};

}  // namespace weir::cuda_backend
