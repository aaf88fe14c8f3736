// Two-dimensional incompressible flow on a periodic square of side 2 pi, by the pseudo-spectral
// method. The state is the spectrum of the vorticity w, which obeys dw/dt = -u . grad w + viscosity
// lap w.
#pragma once

#include <complex>
#include <cstdint>

#include "weir/weir.h"

namespace navier_stokes {

namespace w = weir;
using w::Array;

/// The wavenumbers of the half spectrum that rfft2 gives.
struct Wavenumbers {
  explicit Wavenumbers(std::int64_t n)
      : x(w::fftfreq(n, 1.0 / static_cast<double>(n))[{w::all, w::newaxis}]),
        y(w::rfftfreq(n, 1.0 / static_cast<double>(n))),
        squared(x * x + y * y),
        inverse(w::where(squared > 0, 1 / squared, 0)) {}

  Array x, y, squared, inverse;
};

/// The derivative along an axis of the field with this spectrum, on the grid.
inline Array derivative(const Array& spectrum, const Array& wavenumber) {
  return w::irfft2(std::complex(0.0, 1.0) * wavenumber * spectrum);
}

/// The vorticity after some steps. Viscosity is integrated exactly, and advection by Heun's method.
inline Array evolved(const Array& vorticity, std::int64_t steps, double dt, double viscosity) {
  const std::int64_t n = vorticity.shape()[0];
  const Wavenumbers k(n);
  const Array decay = w::exp(-viscosity * dt * k.squared);
  // Keeping two thirds of the wavenumbers removes the aliases of a product.
  const Array is_kept = (3 * w::abs(k.x) < n) & (3 * k.y < n);
  const auto advection = [&](const Array& spectrum) {
    const Array stream = spectrum * k.inverse;
    const Array u = derivative(stream, k.y), v = -derivative(stream, k.x);
    return w::where(is_kept,
                    -w::rfft2(u * derivative(spectrum, k.x) + v * derivative(spectrum, k.y)), 0);
  };
  const auto step = [&](const Array& /*count*/, const Array& now) {
    const Array first = advection(now);
    const Array second = advection(decay * (now + dt * first));
    return decay * (now + dt / 2 * first) + dt / 2 * second;
  };
  return w::irfft2(w::fori_loop(0, steps, step, w::rfft2(vorticity)));
}

/// The mean kinetic energy, which is half the mean of the vorticity times the stream function.
inline Array energy(const Array& vorticity) {
  const Wavenumbers k(vorticity.shape()[0]);
  return w::mean(vorticity * w::irfft2(w::rfft2(vorticity) * k.inverse)) / 2;
}

}  // namespace navier_stokes
