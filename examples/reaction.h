// Rings of cells that diffuse and react, driven by a forcing that changes at each observation.
#pragma once

#include <utility>

#include "weir/weir.h"

namespace reaction {

/// The sum of the mean square state over the observations, which are nine substeps apart. With a
/// coupling, each ring also feels the mean of all of them.
inline weir::Array loss(const weir::Array& p, const weir::Array& x0, const weir::Array& forcing,
                        double coupling) {
  namespace w = weir;
  using w::Array;
  const auto observe = [&](const Array& start, const Array& u) {
    const auto substep = [&](const Array& x, w::None) {
      const Array laplacian = w::roll(x, 1, -1) - 2 * x + w::roll(x, -1, -1);
      Array rate = p[0] * laplacian + p[1] * w::tanh(p[2] * x + u[0]) - p[3] * w::pow(x, 3) + u[1];
      if (coupling != 0) rate -= coupling * w::mean(x, 0);
      return std::pair(w::named(x + 0.05 * rate, "state"), w::none);
    };
    const Array x = w::scan(substep, start, w::none, {.length = 9}).first;
    return std::pair(w::named(x, "state"), w::mean(x * x));
  };
  return w::sum(w::scan(observe, x0, forcing).second);
}

}  // namespace reaction
