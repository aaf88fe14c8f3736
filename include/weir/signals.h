// Functions of sampled signals: convolutions, finite differences, running integrals and phases.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "weir/array.h"
#include "weir/pad.h"
#include "weir/statistics.h"

namespace weir {

/// Which positions of a sliding kernel give an element of the result.
enum class ConvolveMode : std::uint8_t {
  full,   ///< All at which the arrays overlap.
  same,   ///< The middle ones of those, as many as the signal has elements.
  valid,  ///< Those at which one array lies wholly inside the other.
};

// The convolution and the cross-correlation of two arrays of equal rank, which are taken to be zero
// outside. Vectors follow NumPy, so `same` gives the length of the longer one. Arrays of higher
// rank follow scipy.signal, so `same` gives the shape of `a`.
[[nodiscard]] Array convolve(const Operand& a, const Operand& v,
                             ConvolveMode mode = ConvolveMode::full);
[[nodiscard]] Array correlate(const Operand& a, const Operand& v,
                              ConvolveMode mode = ConvolveMode::valid);

/// The zeros that conv() puts around the spatial axes: a mode, or widths as pad() takes them. A
/// negative width crops.
struct ConvPadding : PadWidths {
  using PadWidths::PadWidths;
  ConvPadding(ConvolveMode how) : PadWidths(0), mode(how) {}

  std::optional<ConvolveMode> mode;
};

/// Each Shape holds one number for all the spatial axes, or one for each.
struct ConvOptions {
  Shape strides = 1;  ///< How far the kernel moves from one element of the result to the next.
  ConvPadding padding = ConvolveMode::valid;
  Shape dilation = 1;        ///< How far apart the kernel's taps are.
  Shape input_dilation = 1;  ///< Spreads x's elements apart, as a transposed convolution does.
  std::int64_t groups = 1;   ///< Splits the channels into groups that do not mix.
};

/// A convolutional layer, from x[batch, in, spatial...] and kernel[out, in / groups, spatial...] to
/// [batch, out, spatial...]. As in JAX, the kernel is not reversed.
[[nodiscard]] Array conv(const Operand& x, const Operand& kernel, const ConvOptions& options = {});

struct GradientOptions {
  Axes axis{};         ///< By default, all.
  int edge_order = 1;  ///< The order of the one-sided differences at the ends: 1 or 2.
};

// NumPy's gradient along one axis: central differences of second order. `spacing` is the distance
// between the samples, by default 1, or a vector of their coordinates.
[[nodiscard]] Array gradient(const Operand& f, const GradientOptions& options = {});
[[nodiscard]] Array gradient(const Operand& f, const Operand& spacing,
                             const GradientOptions& options = {});

namespace detail {
std::vector<Array> finite_differences(const Operand& f, std::size_t count,
                                      const std::vector<Array>& spacings,
                                      const GradientOptions& options);
}  // namespace detail

/// The same along N axes, for structured bindings. There is one spacing for all, or one for each.
template <std::size_t N>
[[nodiscard]] std::array<Array, N> gradient(const Operand& f,
                                            const std::vector<Array>& spacings = {},
                                            const GradientOptions& options = {}) {
  const std::vector<Array> found = detail::finite_differences(f, N, spacings, options);
  std::array<Array, N> slopes;
  for (std::size_t i = 0; i < N; ++i) slopes[i] = found[i];
  return slopes;
}

/// The running integral of y by the trapezoid rule. x is as for trapezoid().
[[nodiscard]] Array cumulative_trapezoid(const Operand& y, const Operand& x, AxisIndex axis = -1,
                                         const CumulativeOptions& options = {});

struct UnwrapOptions {
  double discont = 0;  ///< Smaller jumps are kept. So are all jumps under half a period.
  int axis = -1;
  double period = 6.283185307179586;
};

/// Adds whole periods to the phases, so that neighbours are at most half a period apart.
[[nodiscard]] Array unwrap(const Operand& phases, const UnwrapOptions& options = {});

/// The polynomial whose coefficients lie along the first axis of p, highest power first, at x.
[[nodiscard]] Array polyval(const Operand& p, const Operand& x);

}  // namespace weir
