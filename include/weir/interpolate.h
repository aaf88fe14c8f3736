// Interpolation in tables.
#pragma once

#include "weir/array.h"

namespace weir {

/// The values before the first point and after the last. By default, those at the points.
struct InterpOptions {
  Array left{};
  Array right{};
};

/// The broken line through (xp, fp), at x. xp rises, which is not checked. At a point of xp, the
/// slope is that of the piece after it, or of the last piece.
[[nodiscard]] Array interp(const Operand& x, const Operand& xp, const Operand& fp,
                           const InterpOptions& options = {});

}  // namespace weir
