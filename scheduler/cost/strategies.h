// The ways of trading time for memory that the scheduler tries, and the constants of its estimates.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "weir/device.h"

namespace weir::scheduler {

/// The cost of moving one byte to or from main memory, in the units of core::work.
inline constexpr double moving_a_byte = 0.5;

/// A loop whose nodes have no more points than this runs as scalar code.
inline constexpr double small_state = 64;

/// The temporaries of one worker should fit in this much, which is half of a typical L2 cache.
inline constexpr std::size_t cache_bytes = 512 * KiB;

struct Strategy {
  /// The size that the temporaries of one tile aim for. With 0, nothing is tiled.
  std::size_t tile_bytes;

  /// The most stages in which a value is recomputed. One that needs more is materialised.
  int max_repeats;

  /// Spend memory where that is faster. Materialise matrix products, residuals and loop invariants,
  /// and let a tile grow until its work outweighs what every tile has to repeat.
  bool prefer_speed = false;

  bool gpu = false;

  /// Tiles may depend on their neighbours, through a carry or a halo. The search tries this where
  /// independent tiles leave large temporaries.
  bool coupled_tiles = false;
};

/// The strategies in the order in which they are tried, from fast to small. Those that prefer speed
/// come first. The list does not depend on the budget, so the least peak among its plans is a
/// budget that works.
std::vector<Strategy> strategies_for(bool gpu);

/// Such as "tiles of 512 KiB, preferring speed".
std::string to_text(const Strategy& strategy);

}  // namespace weir::scheduler
