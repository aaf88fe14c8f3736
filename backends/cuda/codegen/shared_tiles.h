// Generates a pointwise stage whose block takes 32 by 32 points at a time, and first copies what
// some loads will read to shared memory. That makes a transposed operand's loads coalesce, and lets
// the loads of a stencil share each element.
#pragma once

#include <optional>

#include "backends/cuda/codegen/point_printer.h"

namespace weir::cuda_backend {

/// Prints nothing, and returns nothing, if no load of the stage would gain.
std::optional<Geometry> print_in_shared_tiles(Code& code, const Stage& stage, PointPrinter& point);

}  // namespace weir::cuda_backend
