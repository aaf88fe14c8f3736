// Finding or making the plan of a call.
#pragma once

#include <memory>

#include "ops/plan_cache.h"
#include "ops/run.h"
#include "scheduler/report.h"

namespace weir::ops {

/// The plan under the device's budget as it is now, or the OutOfMemory that says why there is none.
std::shared_ptr<const Prepared> prepare(const Invocation& call, Device device);

scheduler::Report report_of(const Invocation& call, Device device, const Prepared& prepared);

}  // namespace weir::ops
