// Transforms, decompositions and sorts. numerics.py has their inputs and their twins. Vectors are
// returned as magnitudes, since their signs are arbitrary.
#include "../../examples/navier_stokes.h"
#include "harness.h"

namespace suite {
namespace {

Out fft(const In& in) { return {w::fft(in("x"))}; }
Out rfft(const In& in) { return {w::rfft(in("x"))}; }
Out fftn(const In& in) { return {w::fftn(in("x"))}; }
Out round_trip(const In& in) { return {w::irfftn(w::rfftn(in("x")) * in("filter"))}; }
Out dct(const In& in) { return {w::dct(in("x"))}; }

Out spectra(const In& in) {
  const Array phases = outer(in("rates"), in("times"));
  return {sum(square(abs(w::rfft(phases - floor(phases)))), 0)};
}

Out eigh(const In& in) {
  const auto [values, vectors] = w::eigh(in("a"));
  return {values, abs(vectors)};
}

Out eigvalsh(const In& in) { return {w::eigvalsh(in("a"))}; }

Out eig(const In& in) {
  const auto [values, vectors] = w::eig(in("a"));
  return {sum(abs(vectors) * expand_dims(abs(values), -2), -1)};
}

Out svd(const In& in) {
  const auto [u, s, vh] = w::svd(in("a"), {.full_matrices = false});
  return {abs(u), s, abs(vh)};
}

Out qr(const In& in) {
  const auto [q, r] = w::qr(in("a"));
  return {q, r};
}

Out lu(const In& in) { return {w::lu_factor(in("a")).lu}; }
Out lstsq(const In& in) { return {w::lstsq(in("a"), in("b")).x}; }
Out expm(const In& in) { return {w::expm(in("a"))}; }
Out tridiagonal(const In& in) {
  return {w::tridiagonal_solve(in("lower"), 4 + in("diagonal"), in("upper"), in("b"))};
}
Out sort(const In& in) { return {w::sort(in("x"))}; }
Out argsort(const In& in) { return {w::argsort(in("x"))}; }

Out turbulence(const In& in) {
  const auto final_energy = [&](const Array& start) {
    return navier_stokes::energy(navier_stokes::evolved(start, in.n("steps"), 0.005, 0.001));
  };
  const auto [value, gradient] = w::value_and_grad(final_energy)(in("start"));
  return {value, gradient};
}

const Programs programs = {{"fft", fft},
                           {"rfft", rfft},
                           {"fftn", fftn},
                           {"round_trip", round_trip},
                           {"dct", dct},
                           {"spectra", spectra},
                           {"eigh", eigh},
                           {"eigvalsh", eigvalsh},
                           {"eig", eig},
                           {"svd", svd},
                           {"qr", qr},
                           {"lu", lu},
                           {"lstsq", lstsq},
                           {"expm", expm},
                           {"tridiagonal", tridiagonal},
                           {"sort", sort},
                           {"argsort", argsort},
                           {"turbulence", turbulence}};

}  // namespace
}  // namespace suite

int main(int argc, char** argv) { return suite::run(suite::programs, argc, argv); }
