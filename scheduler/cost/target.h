// The machine that the scheduler plans for.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include "weir/device.h"

namespace weir::scheduler {

/// A target is a fixed description of a typical machine, and not a measurement of this one. A
/// program thus gets the same tiles, and its sums the same order, wherever it runs.
struct Target {
  struct Level {
    double bytes;
    double bytes_per_cycle;  ///< For one core.
    double most_cores;       ///< More cores than this together get no more from it.
  };

  double cycles_per_second;
  double vector_bytes;  ///< What one instruction works on.

  /// The cycles to start a kernel, and to share work among cores and wait for them.
  double start_cycles;
  double sharing_cycles;

  /// Plans are compared as if this many cores ran them, however many do.
  int cores;

  /// The caches from the nearest, and then main memory.
  std::array<Level, 4> levels;

  /// On a GPU, the shared memory that a block may use while several blocks share a multiprocessor.
  std::size_t shared_bytes = 0;
};

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// A server's core with 256-bit vectors.
inline constexpr Target cpu_target{3.2e9,
                                   32,
                                   40,
                                   8'000,
                                   4,
                                   {{{32 * KiB, 64, unbounded},
                                     {512 * KiB, 32, unbounded},
                                     {16 * MiB, 22, unbounded},
                                     {unbounded, 7, 4}}}};

/// An H100, from its data sheet. A core is a multiprocessor.
inline constexpr Target gpu_target{1.7e9,
                                   256,
                                   4'000,
                                   0,
                                   132,
                                   {{{128 * KiB, 128, unbounded},
                                     {128 * KiB, 128, unbounded},
                                     {50 * MiB, 24, unbounded},
                                     {unbounded, 14, unbounded}}},
                                   32 * KiB};

/// What one core can count on of the last cache, which it shares with others.
inline constexpr std::size_t shared_cache_bytes = 4 * MiB;

inline const Target& target_of(bool gpu) { return gpu ? gpu_target : cpu_target; }

}  // namespace weir::scheduler
