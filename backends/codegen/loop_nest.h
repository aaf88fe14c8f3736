// Chooses the loops that a kernel runs as, and the points that fill the lanes of its vectors.
//
// The points are taken a *block* at a time, one point to a lane. A block is a small box in the
// kernel's space. It may be a piece of one row, several whole rows if they are short, or a piece of
// a column, and its lanes may go through the box in any order of the axes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/codegen/ir/ir.h"
#include "backends/codegen/target.h"
#include "scheduler/kernel.h"

namespace weir::codegen {

/// A set of a kernel's axes, with a bit for each.
using AxisSet = std::uint32_t;

constexpr AxisSet only(int axis) { return AxisSet{1} << axis; }

/// The axes along which the strides are not zero.
AxisSet axes_of(const core::Strides& strides);

/// For each of a kernel's values, the axes along which it may vary.
std::vector<AxisSet> axes_of_values(const scheduler::Kernel& kernel);

/// Puts the kernel's axes in this order, and drops the others, which must have the size 1.
/// Neighbours that every access walks as one become one axis.
void merge_axes(scheduler::Kernel& kernel, std::span<const int> order);

/// The axes whose size is not 1.
std::vector<int> long_axes(const Shape& space);

struct LoopNest {
  struct Loop {
    int axis;
    std::int64_t step;
  };

  Shape block;                  ///< Its extent along each axis. A loop's last block may be smaller.
  std::vector<int> lane_order;  ///< The axes that a block spans, with the fastest last.
  int lane_axis = -1;           ///< The axis along which a block has been extended to fill lanes.

  /// From the outermost inwards. An axis has no loop if a block covers it. A long reduction has
  /// two, so that it is summed in parts and loses less to rounding.
  std::vector<Loop> loops;

  /// How many partial results each reduction keeps side by side, if the block has that many lanes.
  int partial_results = 1;

  double cycles = 0;  ///< An estimate of the whole kernel's time.
};

/// A reduction's partial result takes at most about this many terms.
inline constexpr std::int64_t most_terms_in_turn = 256;

/// The nest with the least estimated time. The kernel has merged axes, and at least one.
LoopNest choose_loops(const scheduler::Kernel& kernel, Target target);

}  // namespace weir::codegen
