// The process's worker threads, and the floating-point state that kernels run in.
#pragma once

#include <cfenv>
#include <cstdint>
#include <functional>

namespace weir::cpu_backend {

/// Calls task(context, 0) on this thread, and task(context, w) for some of w in [1, workers) on
/// others, and returns when those calls have. Any of the others may be left out, as when the pool
/// is busy, so the task must draw its work from a shared queue. It must not throw.
void run_on_workers(int workers, void (*task)(const void*, int), const void* context);

/// Makes that use the host program's threads, or if this is empty, weir's own.
void use_threads_of(std::function<void(int, const std::function<void(int)>&)> parallel_for);

/// One round of a busy wait, which yields the processor once the wait has become long.
void relax(std::uint32_t& rounds);

/// Rounds to nearest, keeps subnormals and traps nothing, until the end of the scope. The host's
/// settings and flags are then as they were.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint();
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint();

 private:
#ifdef __x86_64__
  unsigned saved_;
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace weir::cpu_backend
