// Running totals under any associative function, computed as a tree.
#pragma once

#include <absl/functional/function_ref.h>

#include "ops/trace/trace.h"

namespace weir::ops {

/// The running totals of the arrays along an axis, on which they all have one size.
/// combine(earlier, later) works on runs of elements along that axis.
Leaves running_totals(absl::FunctionRef<Leaves(const Leaves&, const Leaves&)> combine,
                      const Leaves& xs, int axis, bool reverse = false);

}  // namespace weir::ops
