// Finding where a program's time goes, and where it would stall a GPU.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "weir/error.h"

namespace weir {

namespace detail {
struct ProfilerState;
}

/// Where the time of some calls went, by the lines of your source.
struct Profile {
  /// A fused kernel's time is shared among its lines, by the estimated cost of their operations.
  struct Line {
    std::string site;  ///< "model.cc:31"
    double seconds = 0;
    double gradient_seconds = 0;          ///< The part that is in backward passes.
    std::vector<std::string> operations;  ///< The dearest first.
  };

  /// One run of a kernel or a loop.
  struct Event {
    std::string name;
    int thread = 0;
    double start = 0;  ///< In seconds since the Profiler was made.
    double seconds = 0;
  };

  std::int64_t calls = 0;
  double seconds = 0;       ///< That the calls ran for, without tracing and planning.
  std::vector<Line> lines;  ///< The dearest first. Their times are summed over threads.

  /// At most 100,000, the earliest of each call. Lines count the rest too.
  std::vector<Event> events;

  /// A table of the lines.
  std::string text() const;

  /// The events as JSON for chrome://tracing and Perfetto.
  std::string chrome_trace() const;
};

/// Writes text().
std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// While this lives, it times the steps of each call that this thread makes.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Of the calls so far.
  Profile profile() const;

 private:
  std::unique_ptr<detail::ProfilerState> state_;
};

/// While this lives, a transfer to, from or between devices on this thread is a TransferError that
/// names its line, and so is reading a result, which waits for the device. That holds on the CPU
/// too, so that it finds what would stall a GPU. Numbers and keys stay on the host, and are free.
class ForbidTransfers {
 public:
  explicit ForbidTransfers(Site site = Site::here());
  ForbidTransfers(const ForbidTransfers&) = delete;
  ForbidTransfers& operator=(const ForbidTransfers&) = delete;
  ~ForbidTransfers();

 private:
  Site site_;
  const Site* outer_;
};

}  // namespace weir
