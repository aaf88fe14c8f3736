// Generates code for cumulative sums. If the lines are too few to fill the card, each is cut into
// segments. One kernel then finds each segment's total, and a second sums each segment from the
// totals before it. Every sum is in a fixed order.
#pragma once

#include "backends/cuda/codegen/stage.h"

namespace weir::cuda_backend {

/// The first kernel, for a call that has several segments.
Geometry print_segment_totals(Code& code, const scheduler::CumsumCall& call,
                              const Buffers& buffers);

Geometry print_cumsum(Code& code, const scheduler::CumsumCall& call, const Buffers& buffers,
                      ExecutionScope scope);

}  // namespace weir::cuda_backend
