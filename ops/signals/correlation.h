// The sliding sum of products that convolve, correlate and conv all come down to.
#pragma once

#include <vector>

#include "weir/pad.h"

namespace weir::ops {

/// For each spatial axis, how far the window moves between results, and how far apart its taps are.
struct Sliding {
  Shape strides;
  Shape dilation;
};

/// The number of elements that `size` of them cover if they are `dilation` apart.
inline std::int64_t dilated_size(std::int64_t size, std::int64_t dilation) {
  return size == 0 ? 0 : (size - 1) * dilation + 1;
}

/// Spreads the elements of x's last axes `dilation` apart, and pads those axes. The new positions
/// hold `fill`, and a negative width crops.
Array spread_out(const Array& x, const Shape& dilation, const std::vector<PadWidths::Pair>& widths,
                 double fill = 0);

/// From x[item, group, channel, spatial...] and w[filter, group, channel, taps...], of one type:
///
///   y[item, group, filter, i] = sum over channel and j of
///       x[item, group, channel, strides * i + dilation * j] * w[filter, group, channel, j]
///
/// for each i at which the window lies inside x.
Array correlation(const Array& x, const Array& w, const Sliding& sliding);

}  // namespace weir::ops
