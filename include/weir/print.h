// Arrays as text, laid out as NumPy does it. `out << array` uses the default options.
#pragma once

#include <cstdint>
#include <string>

#include "weir/array.h"

namespace weir {

struct PrintOptions {
  int precision = 8;              ///< The most digits after the point.
  bool suppress_small = false;    ///< Whether small values, too, are written without an exponent.
  std::int64_t threshold = 1000;  ///< With more elements, only the ends of each axis are shown.
  std::int64_t edgeitems = 3;     ///< How many items at each end.
  int linewidth = 75;
  std::string separator = " ";
};

/// The text of NumPy's array2string. An array without values gives its type.
[[nodiscard]] std::string array2string(const Operand& x, const PrintOptions& options = {});

}  // namespace weir
