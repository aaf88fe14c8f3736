"""Each operation of tests/support/tables/fourier_table.cc in NumPy or SciPy."""

from functools import partial

import numpy as np
from operation_row import CUBE, ROW, Input, Row, X
from scipy import fft

EVEN = Input("m8")
transform = partial(Row, edges=False, units=32)
# SciPy transforms 16-bit floats in single precision, and takes no empty batch.
trigonometric = partial(transform, own_type=True, empty=False)


ROWS = [
    Row("make_complex", lambda a, b: a + 1j * b, [X, ROW], refuses="c", edges=False),
    Row("real", np.real),
    Row("imag", np.imag),
    Row("conj", np.conj, skips="b"),
    Row("angle", np.angle),
    transform("fft", np.fft.fft),
    transform("fft_even", partial(np.fft.fft, n=12), empty=False),
    transform("fft_prime", partial(np.fft.fft, n=67, axis=0), empty=False),
    transform("ifft", partial(np.fft.ifft, n=6, norm="ortho"), empty=False),
    transform("rfft", np.fft.rfft, [EVEN]),
    transform("rfft_odd", partial(np.fft.rfft, axis=0, norm="forward")),
    trigonometric("irfft", fft.irfft),
    trigonometric("irfft_odd", partial(fft.irfft, n=9)),
    transform("fft2", np.fft.fft2, [CUBE]),
    transform("ifft2", partial(np.fft.ifft2, s=(4, 5)), empty=False),
    transform("rfft2", partial(np.fft.rfft2, axes=(2, 1)), [CUBE]),
    trigonometric("irfft2", fft.irfft2),
    transform("fftn", np.fft.fftn, [CUBE], scalar=False),
    transform("ifftn", partial(np.fft.ifftn, axes=(0, 2)), [CUBE]),
    transform("rfftn", np.fft.rfftn, [Input("m24")]),
    trigonometric("irfftn", partial(fft.irfftn, s=(3, 4)), [CUBE]),
    Row("fftfreq", lambda a: np.fft.fftfreq(a.size + 1, 0.3), own_type=True),
    Row("rfftfreq", lambda a: np.fft.rfftfreq(a.size + 2), own_type=True),
    Row("fftshift", np.fft.fftshift, scalar=False),
    Row("ifftshift", partial(np.fft.ifftshift, axes=-1)),
    trigonometric("dct", fft.dct, [EVEN]),
    trigonometric("idct", fft.idct, [EVEN]),
    trigonometric("dct_1", partial(fft.dct, type=1, norm="ortho")),
    trigonometric("dct_3", partial(fft.dct, type=3, norm="ortho")),
    trigonometric("dct_4", partial(fft.dct, type=4, n=5, axis=0)),
    trigonometric("dst", partial(fft.dst, norm="ortho")),
    trigonometric("idst", partial(fft.idst, norm="ortho"), [EVEN]),
    trigonometric("dctn", partial(fft.dctn, norm="ortho"), scalar=False),
    trigonometric("idctn", partial(fft.idctn, type=1), scalar=False),
    trigonometric("dstn", partial(fft.dstn, type=4), scalar=False),
    trigonometric("idstn", partial(fft.idstn, type=1), scalar=False),
]
