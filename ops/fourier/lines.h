// Fourier transforms of any length along one axis, in terms of the Fft primitive. Each multiplies
// its sums by `scale`. Operands are f32, f64, c64 or c128.
#pragma once

#include <vector>

#include "ops/trace/builders.h"
#include "weir/fft.h"

namespace weir::ops {

/// The transform of a real or a complex x. The sign of the exponent is negative if it is forward.
Array complex_transform(const Array& x, int axis, bool is_forward, double scale);

/// The forward transform of a real x, without its negative frequencies.
Array half_spectrum(const Array& x, int axis, double scale);

/// The real signal of length n whose half spectrum, of n / 2 + 1 frequencies, is given.
Array signal_of(const Array& spectrum, int axis, std::int64_t n, double scale);

/// exp(i pi numerators / denominator) in a complex type, as a vector that broadcasts along an axis
/// of an array of this rank.
Array unit_phases(const Array& numerators, std::int64_t denominator, DType dtype, int axis,
                  int rank);

/// x cropped or padded with zeros along an axis.
Array with_length(const Array& x, int axis, std::int64_t length);

/// What a transform of this length is multiplied by.
double scale_for(FftNorm norm, bool is_forward, std::int64_t length);

/// One of the axes of a transform, and the signal's length along it if the caller gave one.
struct TransformAxis {
  int axis;
  std::optional<std::int64_t> length;

  /// The caller's length or else the usual one. Throws a ValueError unless it is positive.
  std::int64_t length_or(std::int64_t usual) const;
};

/// Resolves the options of a transform along several axes, by default the last `count`.
std::vector<TransformAxis> transform_axes(const Array& x, const Shape& lengths, const Axes& axes,
                                          int count);

}  // namespace weir::ops
