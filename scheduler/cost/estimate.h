// The cost model: how many seconds a plan takes on a target.
#pragma once

#include "scheduler/cost/target.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

/// Each step takes the longer of its arithmetic and its traffic. An array comes from the nearest
/// cache that holds all that is touched between one use of it and the next. A loop whose length is
/// not known counts as Steps::expected() steps.
double estimated_seconds(const Block& block, const Target& target, int cores);

}  // namespace weir::scheduler
