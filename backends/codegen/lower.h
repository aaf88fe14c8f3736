// Turns steps of a plan into one function of the IR, nested loops and branches included.
#pragma once

#include <optional>
#include <vector>

#include "backends/codegen/ir/ir.h"
#include "backends/codegen/routines.h"
#include "backends/codegen/target.h"
#include "scheduler/plan.h"

namespace weir::codegen {

struct LoweredSteps {
  static constexpr scheduler::BufferId arena = -1;

  Function function;
  std::vector<Routine> routines;

  /// The arguments that follow the Exchange. Each is the address of an input or a result of the
  /// block, or of its arena.
  std::vector<scheduler::BufferId> addresses;

  /// If this is not 0, threads can share the function. It then takes the range of this many steps
  /// that is in Exchange::share, and the result does not depend on how they are divided.
  std::int64_t shared_steps = 0;
  double cycles = 0;  ///< An estimate of the time of all those steps.
};

/// Roughly the instructions of a step that is small enough to share a function with others, and
/// otherwise nothing. A loop is small if all its steps are, and together they are not too long.
std::optional<std::size_t> size_if_small(const scheduler::Step& step);

/// The steps are either one kernel, or are all small.
///
/// A failure is recorded, and the function goes on with a safe value. A loop asks whether to stop
/// every so many steps, and then leaves the function without storing its results.
LoweredSteps lower(const scheduler::Block& block, int first, int last, Target target,
                   bool may_share);

}  // namespace weir::codegen
