// Reductions over ragged groups, which need no padding.
#pragma once

#include <cstdint>

#include "weir/array.h"
#include "weir/indexing.h"

namespace weir {

/// Returns `count` sums, of which sum k adds up the slices of x whose id is k. The result has the
/// type that sum() gives. `ids` has the shape of x's leading axes, and need not be sorted. A
/// negative id is out of range.
[[nodiscard]] Array segment_sum(const Operand& x, const Operand& ids, std::int64_t count,
                                OutOfRange out_of_range = OutOfRange::error);

/// The same for products. An empty segment gives 1.
[[nodiscard]] Array segment_prod(const Operand& x, const Operand& ids, std::int64_t count,
                                 OutOfRange out_of_range = OutOfRange::error);

// Other reductions over segments. An empty segment gives -inf, or the smallest value of an integer
// type; for segment_min it gives +inf or the largest value. Tied elements share the derivative
// evenly.
[[nodiscard]] Array segment_max(const Operand& x, const Operand& ids, std::int64_t count,
                                OutOfRange out_of_range = OutOfRange::error);
[[nodiscard]] Array segment_min(const Operand& x, const Operand& ids, std::int64_t count,
                                OutOfRange out_of_range = OutOfRange::error);
[[nodiscard]] Array segment_logsumexp(const Operand& x, const Operand& ids, std::int64_t count,
                                      OutOfRange out_of_range = OutOfRange::error);

}  // namespace weir
