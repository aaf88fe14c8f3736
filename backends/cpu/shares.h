// Divides a range of independent steps among workers.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace weir::cpu_backend {

/// Each worker starts with its own part of the range, which is the same in every run, so that it
/// finds the data in its own cache. It then helps with the parts of workers that are slow or have
/// not come, from their far ends.
class Shares {
 public:
  static constexpr int most_pieces = 64;

  /// The range is cut into about `wanted` pieces, and at least one for each worker.
  Shares(std::int64_t steps, int workers, std::int64_t wanted)
      : steps_(steps),
        each_(
            static_cast<int>(std::clamp<std::int64_t>(wanted / workers, 1, most_pieces / workers))),
        pieces_(workers * each_) {}

  /// Calls run(first, end) for each piece that this worker is the first to take.
  template <class Run>
  void take(int worker, const Run& run) const {
    const int own = worker * each_;
    for (int k = 0; k < pieces_; ++k) {
      const int piece = k < each_ ? own + k : (own + each_ - 1 - k + pieces_) % pieces_;
      const std::uint64_t bit = std::uint64_t{1} << piece;
      if ((taken_.load(std::memory_order_relaxed) & bit) != 0 || (taken_.fetch_or(bit) & bit) != 0)
        continue;
      run(steps_ * piece / pieces_, steps_ * (piece + 1) / pieces_);
    }
  }

 private:
  std::int64_t steps_;
  int each_;
  int pieces_;
  mutable std::atomic<std::uint64_t> taken_ = 0;
};

}  // namespace weir::cpu_backend
