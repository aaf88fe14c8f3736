// Reductions that leave out NaNs. Their derivative with respect to a NaN is 0, and a NaN has no
// effect on the other derivatives.
#pragma once

#include <optional>

#include "weir/array.h"
#include "weir/reduce.h"
#include "weir/statistics.h"

namespace weir {

// These count a NaN as 0 in a sum, and as 1 in a product.
[[nodiscard]] Array nansum(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanprod(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nancumsum(const Operand& x, std::optional<AxisIndex> axis = {});
[[nodiscard]] Array nancumprod(const Operand& x, std::optional<AxisIndex> axis = {});

// These give NaN where all the elements are NaN.
[[nodiscard]] Array nanmean(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanmax(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanmin(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanmedian(const Operand& x, std::optional<AxisIndex> axis = {});
[[nodiscard]] Array nanquantile(const Operand& x, const Operand& q,
                                std::optional<AxisIndex> axis = {});
[[nodiscard]] Array nanpercentile(const Operand& x, const Operand& q,
                                  std::optional<AxisIndex> axis = {});

// These give NaN unless more than ddof elements are left.
[[nodiscard]] Array nanvar(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanvar(const Operand& x, const Axes& axes, const VarianceOptions& options);
[[nodiscard]] Array nanstd(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanstd(const Operand& x, const Axes& axes, const VarianceOptions& options);

// As in JAX, these give -1 where all the elements are NaN.
[[nodiscard]] Array nanargmax(const Operand& x, std::optional<AxisIndex> axis = {},
                              KeepDims keep = KeepDims::no);
[[nodiscard]] Array nanargmin(const Operand& x, std::optional<AxisIndex> axis = {},
                              KeepDims keep = KeepDims::no);

}  // namespace weir
