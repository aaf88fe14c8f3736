// The two ways of writing a step of a plan in the IR.
#pragma once

#include <functional>
#include <utility>

#include <absl/functional/function_ref.h>

#include "backends/codegen/element_cache.h"
#include "backends/codegen/expansions.h"
#include "backends/codegen/target.h"
#include "scheduler/plan.h"

namespace weir::codegen {

/// What a step is written with.
struct StepWriter {
  Target target;
  Builder& builder;
  RoutineCaller& routines;
  Expander& expander;
  ElementCache& cache;

  /// Where a buffer of the step's block starts.
  absl::FunctionRef<Location(scheduler::BufferId)> locate;
};

/// Gives each point scalar instructions of its own, and keeps the elements in the cache.
void unroll(const scheduler::Kernel& kernel, const StepWriter& writer);
void unroll(const scheduler::MatmulCall& call, const StepWriter& writer);

/// Writes loops over blocks of points, which loop_nest.h describes. Only the loads for which
/// `is_one_element` holds go through the cache.
///
/// If the kernel takes long enough, and the steps of its outermost loop are independent, this calls
/// `share`. The code then takes only the steps in the range that that gives.
using ShareSteps = std::function<std::pair<Value, Value>(std::int64_t steps, double cycles)>;
void vectorise(scheduler::Kernel kernel, const StepWriter& writer, const ShareSteps& share = {});

inline bool is_one_element(const scheduler::Load& load) {
  return load.offset == scheduler::no_value &&
         load.from.layout.strides == core::zero_strides(load.from.layout.strides.rank());
}

}  // namespace weir::codegen
