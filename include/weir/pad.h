// Padding an array at the ends of its axes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "weir/array.h"

namespace weir {

/// How many elements to add before and after. 2 or {1, 2} applies to every axis, and {{1, 2}, {0,
/// 0}} gives a pair for each axis.
struct PadWidths {
  using Pair = std::pair<std::int64_t, std::int64_t>;

  PadWidths(std::int64_t both) : PadWidths(both, both) {}
  PadWidths(std::int64_t before, std::int64_t after) : pairs(1, Pair(before, after)) {}
  PadWidths(std::initializer_list<Pair> each) : pairs(each) {}
  PadWidths(std::vector<Pair> each) : pairs(std::move(each)) {}

  std::vector<Pair> pairs;
};

/// Scalars for the sides, written like PadWidths: one for all, {before, after}, or a pair for each
/// axis.
struct PadValues {
  using Pair = std::pair<Array, Array>;

  PadValues() = default;
  template <Number T>
  PadValues(T both) : PadValues(Array(both)) {}
  PadValues(const Array& both) : pairs(both.has_value() ? 1 : 0, Pair(both, both)) {}
  PadValues(const Array& before, const Array& after) : pairs(1, Pair(before, after)) {}
  PadValues(std::initializer_list<Pair> each) : pairs(each) {}
  PadValues(std::vector<Pair> each) : pairs(std::move(each)) {}

  std::vector<Pair> pairs;
};

/// How the padding is filled. The comments show what would follow the elements a b c.
enum class PadMode : std::uint8_t {
  constant,     ///< PadOptions::constant_value
  edge,         ///< c c c
  reflect,      ///< b a b
  symmetric,    ///< c b a
  wrap,         ///< a b c
  linear_ramp,  ///< Equal steps from c to PadOptions::end_value
  // These repeat a statistic of the elements along the axis.
  maximum,
  minimum,
  mean,
  median,
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  PadValues constant_value{};  ///< By default zero.
  PadValues end_value{};       ///< By default zero.

  /// How many of the elements nearest to each side give its statistic. By default, all.
  std::optional<PadWidths> stat_length{};
};

/// Returns x padded at both ends of each axis.
[[nodiscard]] Array pad(const Operand& x, const PadWidths& widths, const PadOptions& options = {});

}  // namespace weir
