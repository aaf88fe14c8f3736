// Complex numbers and transforms, under the names of their rows in
// tools/operation_tables/fourier.py.
#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {

std::vector<Operation> fourier_table() {
  // clang-format off
  return {
      ROW(make_complex, make_complex(a, b)),
      ROW(real, real(a)),
      ROW(imag, imag(a)),
      ROW(conj, conj(a)),
      ROW(angle, angle(a)),
      ROW(fft, fft(a)),
      ROW(fft_even, fft(a, 12)),
      ROW(fft_prime, fft(a, 67, 0)),
      ROW(ifft, ifft(a, {.n = 6, .norm = FftNorm::ortho})),
      ROW(rfft, rfft(a)),
      ROW(rfft_odd, rfft(a, {.axis = 0, .norm = FftNorm::forward})),
      ROW(irfft, irfft(a)),
      ROW(irfft_odd, irfft(a, 9)),
      ROW(fft2, fft2(a)),
      ROW(ifft2, ifft2(a, Shape{4, 5})),
      ROW(rfft2, rfft2(a, {.axes = {2, 1}})),
      ROW(irfft2, irfft2(a)),
      ROW(fftn, fftn(a)),
      ROW(ifftn, ifftn(a, {.axes = {0, 2}})),
      ROW(rfftn, rfftn(a)),
      ROW(irfftn, irfftn(a, Shape{3, 4})),
      ROW(fftfreq, fftfreq(a.size() + 1, 0.3)),
      ROW(rfftfreq, rfftfreq(a.size() + 2)),
      ROW(fftshift, fftshift(a)),
      ROW(ifftshift, ifftshift(a, -1)),
      ROW(dct, dct(a)),
      ROW(idct, idct(a)),
      ROW(dct_1, dct(a, {.type = 1, .norm = FftNorm::ortho})),
      ROW(dct_3, dct(a, {.type = 3, .norm = FftNorm::ortho})),
      ROW(dct_4, dct(a, {.type = 4, .n = 5, .axis = 0})),
      ROW(dst, dst(a, {.norm = FftNorm::ortho})),
      ROW(idst, idst(a, {.norm = FftNorm::ortho})),
      ROW(dctn, dctn(a, {.norm = FftNorm::ortho})),
      ROW(idctn, idctn(a, {.type = 1})),
      ROW(dstn, dstn(a, {.type = 4})),
      ROW(idstn, idstn(a, {.type = 1})),
  };
  // clang-format on
}

}  // namespace weir::test
