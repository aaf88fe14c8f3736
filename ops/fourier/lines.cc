#include "ops/fourier/lines.h"

#include <cmath>
#include <numbers>

#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir::ops {
namespace {

using Kind = core::Fft::Kind;

bool has_small_factors(std::int64_t n) {
  for (std::int64_t factor = 2; factor <= core::Fft::largest_radix; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

bool suits_real_transform(std::int64_t n) { return n % 2 == 0 && has_small_factors(n); }

Array emit_transform(Kind kind, const Array& x, int axis, double scale) {
  const core::Fft op{kind, axis, core::Scalar::of(scale)};
  const DType dtype =
      kind == Kind::to_real ? core::part_type(x.dtype()) : core::complex_type(x.dtype());
  return emit(op, {x}, {dtype, op.result_shape(x.shape())});
}

Array along_axis(const Array& vector, int axis, int rank) {
  Shape shape(std::vector<int>(rank, 1));
  shape[axis] = vector.size();
  return reshaped(vector, shape);
}

/// Bluestein's method for a length with a large prime factor. Since 2 j k = j^2 + k^2 - (k - j)^2,
/// the transform is a convolution with the *chirp* exp(i pi j^2 / n), which a longer transform
/// computes.
Array chirp_transform(const Array& x, int axis, bool is_forward, double scale) {
  const std::int64_t n = x.shape()[axis];
  if (n > std::int64_t{1} << 31)
    core::fail<ValueError>("a length with a large prime factor is at most 2^31.");
  const std::int64_t padded = 16 * next_fast_len((2 * n + 14) / 16);
  const Array j = positions({n});
  const Array half_turns = j * j % (2 * n) - n;
  const Array chirp =
      unit_phases(is_forward ? half_turns : -half_turns, n, x.dtype(), axis, x.ndim());
  const Array kernel = concatenate(
      {with_length(chirp, axis, padded - n + 1), along(chirp, axis, {none, 0, -1})}, axis);
  const Array signal = with_length(x * conjugated(chirp), axis, padded);
  // The chirp is shifted by half a turn, to keep its angles small, and appears three times.
  const Array spectrum =
      emit_transform(Kind::forward, signal, axis, 1) *
      emit_transform(Kind::forward, kernel, axis, -scale / static_cast<double>(padded));
  return along(emit_transform(Kind::backward, spectrum, axis, 1), axis, {0, n}) * conjugated(chirp);
}

/// Adds the negative frequencies to the half spectrum of a real signal of length n.
Array whole_spectrum(const Array& half, int axis, std::int64_t n) {
  return concatenate({half, conjugated(along(half, axis, {(n - 1) / 2, 0, -1}))}, axis);
}

}  // namespace

Array complex_transform(const Array& x, int axis, bool is_forward, double scale) {
  const std::int64_t n = x.shape()[axis];
  if (!is_complex(x.dtype()) && suits_real_transform(n)) {
    const Array half = half_spectrum(x, axis, scale);
    return whole_spectrum(is_forward ? half : conjugated(half), axis, n);
  }
  const Array z = cast(x, core::complex_type(x.dtype()));
  if (n == 1) return on_each_part(z, [&](const Array& part) { return part * scale; });
  if (!has_small_factors(n)) return chirp_transform(z, axis, is_forward, scale);
  return emit_transform(is_forward ? Kind::forward : Kind::backward, z, axis, scale);
}

Array half_spectrum(const Array& x, int axis, double scale) {
  const std::int64_t n = x.shape()[axis];
  if (suits_real_transform(n)) return emit_transform(Kind::from_real, x, axis, scale);
  return along(complex_transform(x, axis, true, scale), axis, {0, n / 2 + 1});
}

Array signal_of(const Array& spectrum, int axis, std::int64_t n, double scale) {
  if (suits_real_transform(n)) return emit_transform(Kind::to_real, spectrum, axis, scale);
  const Array is_real = 2 * positions_along(spectrum.shape(), axis) % n == 0;
  const Array half = from_parts(real_part(spectrum), where(is_real, 0, imag_part(spectrum)));
  return real_part(complex_transform(whole_spectrum(half, axis, n), axis, false, scale));
}

Array unit_phases(const Array& numerators, std::int64_t denominator, DType dtype, int axis,
                  int rank) {
  const Array angles =
      along_axis(numerators * (std::numbers::pi / static_cast<double>(denominator)), axis, rank);
  return cast(from_parts(cos(angles), sin(angles)), core::complex_type(dtype));
}

Array with_length(const Array& x, int axis, std::int64_t length) {
  core::Type padding = type_of(x);
  padding.shape[axis] = length - x.shape()[axis];
  if (padding.shape[axis] == 0) return x;
  return padding.shape[axis] < 0 ? along(x, axis, {0, length})
                                 : concatenate({x, constant(0, padding)}, axis);
}

double scale_for(FftNorm norm, bool is_forward, std::int64_t length) {
  const auto n = static_cast<double>(length);
  if (norm == FftNorm::ortho) return 1 / std::sqrt(n);
  return is_forward == (norm == FftNorm::forward) ? 1 / n : 1;
}

std::int64_t TransformAxis::length_or(std::int64_t usual) const {
  const std::int64_t n = length.value_or(usual);
  if (n < 1)
    core::fail<ValueError>("a transform needs a length of 1 or more along axis ", axis, ", not ", n,
                           ".");
  return n;
}

std::vector<TransformAxis> transform_axes(const Array& x, const Shape& lengths, const Axes& axes,
                                          int count) {
  Shape last;
  for (int axis = lengths.empty() ? -count : -lengths.rank(); axis < 0; ++axis)
    last.push_back(axis);
  const Shape listed = (axes.is_all() ? Axes(last) : axes).resolve(x.ndim());
  if (!lengths.empty() && lengths.rank() != listed.rank())
    core::fail<ShapeError>("there are ", lengths.rank(), " lengths for ", listed.rank(), " axes.");
  std::vector<TransformAxis> resolved;
  resolved.reserve(listed.rank());
  for (int k = 0; k < listed.rank(); ++k)
    resolved.push_back(
        {static_cast<int>(listed[k]), lengths.empty() ? std::nullopt : std::optional(lengths[k])});
  return resolved;
}

}  // namespace weir::ops
