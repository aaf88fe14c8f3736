// Extending an array past its ends.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "weir/array.h"

namespace weir {

/// How many elements go before and after: 2 or {1, 2} for every axis, or {{1, 2}, {0, 0}} for each.
struct PadWidths {
  using Pair = std::pair<std::int64_t, std::int64_t>;

  PadWidths(std::int64_t both) : PadWidths(both, both) {}
  PadWidths(std::int64_t before, std::int64_t after) : pairs(1, Pair(before, after)) {}
  PadWidths(std::initializer_list<Pair> each) : pairs(each) {}
  PadWidths(std::vector<Pair> each) : pairs(std::move(each)) {}

  std::vector<Pair> pairs;
};

/// What follows the end of a b c.
enum class PadMode : std::uint8_t {
  constant,   ///< The value.
  edge,       ///< c c c
  reflect,    ///< b a b
  symmetric,  ///< c b a
  wrap,       ///< a b c
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  Array constant_value{};  ///< A scalar, by default zero.
};

/// x, extended at both ends of each axis.
[[nodiscard]] Array pad(const Operand& x, const PadWidths& widths, const PadOptions& options = {});

}  // namespace weir
