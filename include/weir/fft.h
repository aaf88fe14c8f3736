// Discrete Fourier, cosine and sine transforms of any length, as in numpy.fft and scipy.fft. Floats
// of at most 32 bits are transformed in single precision, and all else in double.
#pragma once

#include <cstdint>
#include <optional>

#include "weir/array.h"

namespace weir {

/// Which direction is divided by the length. With `ortho`, both are divided by its square root.
enum class FftNorm : std::uint8_t { backward, ortho, forward };

struct FftOptions {
  /// The length of the signal. The operand is cropped to it, or padded with zeros.
  std::optional<std::int64_t> n{};
  AxisIndex axis = -1;
  FftNorm norm = FftNorm::backward;
};

[[nodiscard]] Array fft(const Operand& x, const FftOptions& options = {});
[[nodiscard]] Array ifft(const Operand& x, const FftOptions& options = {});

/// The n / 2 + 1 frequencies of a real signal that are not negative.
[[nodiscard]] Array rfft(const Operand& x, const FftOptions& options = {});

/// The inverse of rfft. Without n, the signal's length is taken to be even.
[[nodiscard]] Array irfft(const Operand& x, const FftOptions& options = {});

// The same, with NumPy's positional arguments.
[[nodiscard]] inline Array fft(const Operand& x, CheckedInt<std::int64_t> n, AxisIndex axis = -1) {
  return fft(x, {.n = n, .axis = axis});
}
[[nodiscard]] inline Array ifft(const Operand& x, CheckedInt<std::int64_t> n, AxisIndex axis = -1) {
  return ifft(x, {.n = n, .axis = axis});
}
[[nodiscard]] inline Array rfft(const Operand& x, CheckedInt<std::int64_t> n, AxisIndex axis = -1) {
  return rfft(x, {.n = n, .axis = axis});
}
[[nodiscard]] inline Array irfft(const Operand& x, CheckedInt<std::int64_t> n,
                                 AxisIndex axis = -1) {
  return irfft(x, {.n = n, .axis = axis});
}

struct FftnOptions {
  Shape s{};    ///< The signal's length along each of the axes.
  Axes axes{};  ///< By default the last axes: as many as `s` has, or else two or all.
  FftNorm norm = FftNorm::backward;
};

// Transforms along two axes, and along any number. In a real transform, the last of them is the one
// that is halved.
[[nodiscard]] Array fft2(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array ifft2(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array rfft2(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array irfft2(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array fftn(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array ifftn(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array rfftn(const Operand& x, const FftnOptions& options = {});
[[nodiscard]] Array irfftn(const Operand& x, const FftnOptions& options = {});

// The same, with only the lengths, as in irfft2(z, x.shape()).
[[nodiscard]] inline Array fft2(const Operand& x, const Shape& s) { return fft2(x, {.s = s}); }
[[nodiscard]] inline Array ifft2(const Operand& x, const Shape& s) { return ifft2(x, {.s = s}); }
[[nodiscard]] inline Array rfft2(const Operand& x, const Shape& s) { return rfft2(x, {.s = s}); }
[[nodiscard]] inline Array irfft2(const Operand& x, const Shape& s) { return irfft2(x, {.s = s}); }
[[nodiscard]] inline Array fftn(const Operand& x, const Shape& s) { return fftn(x, {.s = s}); }
[[nodiscard]] inline Array ifftn(const Operand& x, const Shape& s) { return ifftn(x, {.s = s}); }
[[nodiscard]] inline Array rfftn(const Operand& x, const Shape& s) { return rfftn(x, {.s = s}); }
[[nodiscard]] inline Array irfftn(const Operand& x, const Shape& s) { return irfftn(x, {.s = s}); }

// The frequencies of fft's and of rfft's results, for samples that are d apart.
[[nodiscard]] Array fftfreq(std::int64_t n, const Operand& d = 1.0);
[[nodiscard]] Array rfftfreq(std::int64_t n, const Operand& d = 1.0);

// Moves frequency zero to the middle of each axis, and back.
[[nodiscard]] Array fftshift(const Operand& x, const Axes& axes = {});
[[nodiscard]] Array ifftshift(const Operand& x, const Axes& axes = {});

/// The least length from `target` on that has no prime factor above 5. Such lengths are the
/// fastest.
[[nodiscard]] std::int64_t next_fast_len(std::int64_t target, Site site = Site::here());

struct DctOptions {
  int type = 2;  ///< From 1 to 4.
  std::optional<std::int64_t> n{};
  AxisIndex axis = -1;
  FftNorm norm = FftNorm::backward;
};

// Cosine and sine transforms, and their inverses.
[[nodiscard]] Array dct(const Operand& x, const DctOptions& options = {});
[[nodiscard]] Array idct(const Operand& x, const DctOptions& options = {});
[[nodiscard]] Array dst(const Operand& x, const DctOptions& options = {});
[[nodiscard]] Array idst(const Operand& x, const DctOptions& options = {});

struct DctnOptions {
  int type = 2;
  Shape s{};
  Axes axes{};  ///< By default the last axes: as many as `s` has, or else all.
  FftNorm norm = FftNorm::backward;
};

[[nodiscard]] Array dctn(const Operand& x, const DctnOptions& options = {});
[[nodiscard]] Array idctn(const Operand& x, const DctnOptions& options = {});
[[nodiscard]] Array dstn(const Operand& x, const DctnOptions& options = {});
[[nodiscard]] Array idstn(const Operand& x, const DctnOptions& options = {});

}  // namespace weir
