// Counting the values that fall into bins.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include "weir/array.h"

namespace weir {

/// A number of bins of equal width, or a vector of increasing edges. A bin includes its lower edge,
/// and the last bin includes its upper edge too.
struct Bins {
  Bins(std::integral auto number) : count(detail::checked_cast<std::int64_t>(number)) {}
  template <std::same_as<Array> T>
  Bins(const T& vector) : edges(vector) {}

  std::int64_t count = 0;
  Array edges;
};

/// The scalar ends of a number of equal bins. They default to the least and the greatest value.
struct BinRange {
  Array low{};
  Array high{};
};

struct HistogramOptions {
  BinRange range{};
  bool density = false;  ///< Scales the result so that its integral over the bins is 1.
  Array weights{};       ///< What each value counts for, broadcast to the values' shape.
};

struct Histogram {
  Array counts;  ///< They are i64, unless there are weights or a density is asked for.
  Array edges;
};

/// The histogram of all the elements of x. It leaves out NaNs and the values outside the bins, and
/// is differentiable with respect to the weights.
[[nodiscard]] Histogram histogram(const Operand& x, const Bins& bins = 10,
                                  const HistogramOptions& options = {});

struct Histogram2dOptions {
  std::pair<BinRange, BinRange> range{};
  bool density = false;
  Array weights{};
};

struct Histogram2d {
  Array counts;  ///< It has a row for each bin of x, and a column for each bin of y.
  Array x_edges;
  Array y_edges;
};

// The joint histogram of two arrays of one shape, with the same bins for both or with their own.
[[nodiscard]] Histogram2d histogram2d(const Operand& x, const Operand& y, const Bins& bins = 10,
                                      const Histogram2dOptions& options = {});
[[nodiscard]] Histogram2d histogram2d(const Operand& x, const Operand& y, const Bins& x_bins,
                                      const Bins& y_bins, const Histogram2dOptions& options = {});

struct BincountOptions {
  Array weights{};
  std::int64_t minlength = 0;

  /// The length of the result, which leaves out greater values. It is required if x is traced.
  std::optional<std::int64_t> length{};
};

/// How often each of 0, 1, 2, ... occurs in a vector of integers. A negative one throws CheckError.
[[nodiscard]] Array bincount(const Operand& x, const BincountOptions& options = {});

struct DigitizeOptions {
  bool right = false;  ///< Whether a bin includes its upper edge instead of its lower one.
};

/// The i64 number of each value's bin, where bin 0 lies before the first edge. The edges may
/// increase or decrease.
[[nodiscard]] Array digitize(const Operand& x, const Operand& edges,
                             const DigitizeOptions& options = {});

}  // namespace weir
