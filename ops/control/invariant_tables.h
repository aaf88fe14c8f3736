// Loop-invariant code motion for the tables that a loop's step reads a few elements of.
#pragma once

#include <cstddef>

#include "ops/trace/trace.h"

namespace weir::ops {

/// Records such tables in the active trace, and makes them further captures of the body. Its first
/// `varying_count` parameters change from step to step.
void hoist_tables(Function& body, std::size_t varying_count);

}  // namespace weir::ops
