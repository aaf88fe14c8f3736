// What a compiled call will do, and how much memory it will take.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>

namespace weir {

namespace core {
struct Handles;
}
namespace scheduler {
struct Report;
}

/// How a call would run, and how much memory it would take. Jit::plan() returns a Plan.
class Plan {
 public:
  /// Exactly how far the device's in_use rises during the call, for new results and temporaries.
  std::size_t peak_bytes() const;

  /// The part of the peak that is freed when the call returns.
  std::size_t temporary_bytes() const;

  /// The number of kernels and library calls. Those in a tile loop are counted once.
  std::size_t kernel_count() const;

  /// Estimated work, as a multiple of computing each value once.
  double recomputation() const;

  /// The time that the call would take on a typical machine with as many threads. It is usually
  /// right within a factor of two. A while loop counts as 64 steps, and the host's own code as
  /// none.
  double estimated_seconds() const;

  /// A report of the arrays that are live at the peak and why, the scheduler's notes, and the
  /// steps.
  std::string text() const;

  /// The same report as JSON, and as a self-contained web page that plots memory against steps.
  std::string json() const;
  std::string html() const;

 private:
  friend struct core::Handles;
  explicit Plan(std::shared_ptr<const scheduler::Report> report) : report_(std::move(report)) {}

  std::shared_ptr<const scheduler::Report> report_;
};

/// Writes text().
std::ostream& operator<<(std::ostream& out, const Plan& plan);

/// The state of the process's plan cache, which evicts the least recently used plans to stay within
/// its limit.
struct PlanCacheStats {
  std::size_t plans = 0;
  std::size_t bytes = 0;  ///< An estimate of the host memory that the plans take.
  std::size_t limit = 0;
};

// Query the plan cache and set its limit. The default limit is 32 MiB, or less under a small
// budget.
PlanCacheStats plan_cache();
void set_plan_cache_limit(std::size_t bytes);

/// Drops every cached plan, and every device's cached memory.
void release_caches();

}  // namespace weir
