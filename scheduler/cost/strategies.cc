#include "scheduler/cost/strategies.h"

#include <limits>

namespace weir::scheduler {

std::vector<Strategy> strategies_for(bool gpu) {
  constexpr int always = std::numeric_limits<int>::max();
  std::vector<Strategy> list = {
      {cache_bytes, 3, true},
      {cache_bytes, 6},
      {128 * KiB, 6},
      {32 * KiB, 6},
      {8 * KiB, 6},
      {cache_bytes, always},
      {32 * KiB, always},
      {2 * KiB, 6},
      {512, 6},
      {2 * KiB, always},
      {512, always},
      {0, 0},  // No tiling can be smallest, if tiling would separate a producer from its consumer.
  };
  if (!gpu) return list;

  // A GPU starts from tiles that are large enough to keep it busy, and still fit its cache.
  list.front().tile_bytes = 32 * MiB;
  list.insert(list.begin() + 1, {{32 * MiB, 6}, {4 * MiB, 6}});
  for (Strategy& strategy : list) strategy.gpu = true;
  return list;
}

std::string to_text(const Strategy& strategy) {
  if (strategy.tile_bytes == 0) return "no tiling";
  return "tiles of " + format_bytes(strategy.tile_bytes) +
         (strategy.coupled_tiles ? " with carries and halos" : "") +
         (strategy.prefer_speed ? ", preferring speed" : "");
}

}  // namespace weir::scheduler
