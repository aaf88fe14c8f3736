// Sorting, quantiles and sets. Sorting is stable, and treats NaN as the greatest value.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/array.h"

namespace weir {

struct SortOptions {
  bool descending = false;
};

/// Returns x sorted along an axis.
[[nodiscard]] Array sort(const Operand& x, AxisIndex axis = -1, const SortOptions& options = {});

/// The i64 positions that sort x along an axis.
[[nodiscard]] Array argsort(const Operand& x, AxisIndex axis = -1, const SortOptions& options = {});

/// The i64 positions that sort by the last key, then by the one before it, and so on. The keys have
/// one shape, and may differ in type.
[[nodiscard]] Array lexsort(const std::vector<Array>& keys, AxisIndex axis = -1,
                            Site site = Site::here());

// An order of x in which each position in `kth` holds the element that sorting would put there,
// with no greater element before it and no smaller one after it. They take as long as sorting.
[[nodiscard]] Array partition(const Operand& x, const Shape& kth, AxisIndex axis = -1);
[[nodiscard]] Array argpartition(const Operand& x, const Shape& kth, AxisIndex axis = -1);

struct TopK {
  Array values;   ///< In descending order. Equal values keep their order.
  Array indices;  ///< As i64.
};

/// The k greatest elements along an axis. If k is small, the time is linear in the size of x.
[[nodiscard]] TopK top_k(const Operand& x, std::int64_t k, AxisIndex axis = -1);

/// The quantiles q along an axis, or by default of all elements. q's axes come first in the result.
/// Quantiles are interpolated linearly, and are NaN if any element is NaN. A q outside [0, 1]
/// throws CheckError.
[[nodiscard]] Array quantile(const Operand& x, const Operand& q,
                             std::optional<AxisIndex> axis = {});
[[nodiscard]] Array median(const Operand& x, std::optional<AxisIndex> axis = {});

/// quantile(x, q / 100, axis).
[[nodiscard]] Array percentile(const Operand& x, const Operand& q,
                               std::optional<AxisIndex> axis = {});

/// The distinct values of an array. UniqueCounts and UniqueInverse hold subsets of these fields.
struct Unique {
  Array values;           ///< In ascending order. Each NaN is distinct.
  Array indices;          ///< Where each value first occurs in the flattened array.
  Array inverse_indices;  ///< For each element of the array, its index in `values`.
  Array counts;
};

struct UniqueCounts {
  Array values;
  Array counts;
};

struct UniqueInverse {
  Array values;
  Array inverse_indices;
};

// The size of the results depends on the values of x, so x cannot be traced.
[[nodiscard]] Unique unique_all(const Operand& x);
[[nodiscard]] UniqueCounts unique_counts(const Operand& x);
[[nodiscard]] UniqueInverse unique_inverse(const Operand& x);
[[nodiscard]] Array unique_values(const Operand& x);
[[nodiscard]] inline Array unique(const Operand& x) { return unique_values(x); }

/// The distinct slices along an axis, in lexicographic order. x cannot be traced.
[[nodiscard]] Array unique(const Operand& x, AxisIndex axis);

// The distinct values, in ascending order, that are in either array, in both, in a but not in b,
// and in exactly one. The arrays cannot be traced.
[[nodiscard]] Array union1d(const Operand& a, const Operand& b);
[[nodiscard]] Array intersect1d(const Operand& a, const Operand& b);
[[nodiscard]] Array setdiff1d(const Operand& a, const Operand& b);
[[nodiscard]] Array setxor1d(const Operand& a, const Operand& b);

}  // namespace weir
