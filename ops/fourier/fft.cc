// Fourier transforms along one axis and several, and their frequencies.
#include "weir/fft.h"

#include <algorithm>

#include "ops/complex/parts.h"
#include "ops/fourier/lines.h"
#include "ops/trace/compose.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using Kind = core::Fft::Kind;

Array transformed_along(const Array& x, Kind kind, const ops::TransformAxis& along, FftNorm norm) {
  const int axis = along.axis;
  const bool is_forward = kind == Kind::forward || kind == Kind::from_real;
  const std::int64_t n =
      along.length_or(kind == Kind::to_real ? 2 * (x.shape()[axis] - 1) : x.shape()[axis]);
  const double scale = ops::scale_for(norm, is_forward, n);
  if (kind == Kind::to_real) {
    const Array spectrum = ops::cast(x, core::complex_type(x.dtype()));
    return ops::signal_of(ops::with_length(spectrum, axis, n / 2 + 1), axis, n, scale);
  }
  const Array signal = ops::with_length(x, axis, n);
  if (kind != Kind::from_real) return ops::complex_transform(signal, axis, is_forward, scale);
  if (is_complex(x.dtype())) ops::refuse_complex(x.dtype());
  return ops::half_spectrum(signal, axis, scale);
}

/// The last of the axes has the real transform, which comes first going forward and last going
/// back.
Array fourier(const char* name, const Operand& x, Kind kind, const FftnOptions& options,
              int count) {
  return ops::call(name, x, [&] {
    std::vector<ops::TransformAxis> axes =
        ops::transform_axes(*x, options.s, options.axes, count > 0 ? count : x->ndim());
    const bool is_real = kind == Kind::from_real || kind == Kind::to_real;
    if (axes.empty() && is_real) core::fail<ShapeError>("a real transform needs an axis.");
    const Kind others =
        kind == Kind::forward || kind == Kind::from_real ? Kind::forward : Kind::backward;
    Array result = ops::strong(*x, core::compute_type(ops::floating(x->dtype())));
    for (std::size_t done = 0; done < axes.size(); ++done) {
      const std::size_t k = kind == Kind::to_real ? done : axes.size() - 1 - done;
      result =
          transformed_along(result, k + 1 == axes.size() ? kind : others, axes[k], options.norm);
    }
    return result;
  });
}

Array fourier(const char* name, const Operand& x, Kind kind, const FftOptions& options) {
  return fourier(name, x, kind,
                 {options.n ? Shape{*options.n} : Shape(), int{options.axis}, options.norm}, 1);
}

Array frequencies(const char* name, std::int64_t n, const Operand& d, bool is_real) {
  return ops::call(name, d, [&] {
    if (n < 1) core::fail<ValueError>("the length is ", n, ", and must be 1 or more.");
    const Array k = arange(is_real ? n / 2 + 1 : n);
    const Array step = 1 / (static_cast<double>(n) * ops::cast(*d, f64));
    return (is_real ? k : where(k < (n + 1) / 2, k, k - n)) * step;
  });
}

Array shifted_by_half(const char* name, const Operand& x, const Axes& axes, int direction) {
  return ops::call(name, x, [&] {
    const Shape listed = axes.resolve(x->ndim());
    Shape shifts;
    for (const std::int64_t axis : listed) shifts.push_back(direction * (x->shape()[axis] / 2));
    return roll(*x, shifts, listed);
  });
}

}  // namespace

Array fft(const Operand& x, const FftOptions& options) {
  return fourier("fft", x, Kind::forward, options);
}
Array ifft(const Operand& x, const FftOptions& options) {
  return fourier("ifft", x, Kind::backward, options);
}
Array rfft(const Operand& x, const FftOptions& options) {
  return fourier("rfft", x, Kind::from_real, options);
}
Array irfft(const Operand& x, const FftOptions& options) {
  return fourier("irfft", x, Kind::to_real, options);
}

Array fft2(const Operand& x, const FftnOptions& options) {
  return fourier("fft2", x, Kind::forward, options, 2);
}
Array ifft2(const Operand& x, const FftnOptions& options) {
  return fourier("ifft2", x, Kind::backward, options, 2);
}
Array rfft2(const Operand& x, const FftnOptions& options) {
  return fourier("rfft2", x, Kind::from_real, options, 2);
}
Array irfft2(const Operand& x, const FftnOptions& options) {
  return fourier("irfft2", x, Kind::to_real, options, 2);
}
Array fftn(const Operand& x, const FftnOptions& options) {
  return fourier("fftn", x, Kind::forward, options, 0);
}
Array ifftn(const Operand& x, const FftnOptions& options) {
  return fourier("ifftn", x, Kind::backward, options, 0);
}
Array rfftn(const Operand& x, const FftnOptions& options) {
  return fourier("rfftn", x, Kind::from_real, options, 0);
}
Array irfftn(const Operand& x, const FftnOptions& options) {
  return fourier("irfftn", x, Kind::to_real, options, 0);
}

Array fftfreq(std::int64_t n, const Operand& d) { return frequencies("fftfreq", n, d, false); }
Array rfftfreq(std::int64_t n, const Operand& d) { return frequencies("rfftfreq", n, d, true); }

Array fftshift(const Operand& x, const Axes& axes) {
  return shifted_by_half("fftshift", x, axes, 1);
}
Array ifftshift(const Operand& x, const Axes& axes) {
  return shifted_by_half("ifftshift", x, axes, -1);
}

std::int64_t next_fast_len(std::int64_t target, Site site) {
  const core::CallerScope scope("next_fast_len", site);
  if (target < 0 || target > max_elements)
    core::fail<ValueError>("the length is from 0 to 2^52, not ", target, ".");
  std::int64_t best = 2 * target;
  for (std::int64_t fives = 1; fives < best; fives *= 5) {
    for (std::int64_t odd = fives; odd < best; odd *= 3) {
      std::int64_t length = odd;
      while (length < target) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

}  // namespace weir
