// Computes a region in tiles that overlap, and its true ends from arrays whose middle is cut out:
//
//   inputs    |------------------------------------|
//   tiles     |..=======..|                           = is kept, and . is wrong
//                    |..=======..|
//                           |..=======..|
//   ends      |==..|                        |..====|
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "scheduler/graph_builder.h"
#include "scheduler/halos/region.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

struct OverlappedTiles {
  /// A value that the tiles give. It is computed from some outputs of the region, once those have
  /// been trimmed to what is right.
  struct Result {
    core::Node node;        ///< Its operands are the numbers of those outputs.
    std::vector<int> axes;  ///< The axis of each operand, or -1.
    int axis;  ///< Its own axis. Without one it is a reduction, or comes from the ends.
    std::optional<core::Monoid> monoid{};

    static Result copy_of(const core::Node& like, int output, int axis) {
      return {{core::Map{core::Fn::copy}, {output}, like.type, like.origin}, {axis}, axis};
    }
  };

  std::function<core::Graph(std::int64_t)> shortened;  ///< As Region::shortened().
  Values inputs;
  std::vector<int> input_axes;
  std::vector<Result> results;
  Margins margins;
  std::int64_t shortest = 0;  ///< The least length that any node has along the axis.

  /// The positions that tiles can give.
  std::int64_t interior() const;

  /// The tile of at most this many positions that leaves the fewest to the ends.
  std::int64_t even_tile(std::int64_t most) const;

  /// Whether tiles of this size, and the ends, are both much shorter than the whole.
  bool is_worthwhile(std::int64_t tile) const;

  core::Graph body(std::int64_t tile) const;

  /// Adds the loop of tiles and the ends, and returns the results. The loop's body is tiled further
  /// under the strategy.
  Values add_to(Builder& outer, std::int64_t tile, const Strategy& strategy,
                std::vector<Note>& notes) const;

 private:
  core::Graph ends(std::int64_t covered) const;
};

}  // namespace weir::scheduler
