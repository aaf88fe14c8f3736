"""Each operation of tests/support/tables/decompositions_table.cc in NumPy or SciPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath
import numpy as np
from operation_row import SQUARES, Array, Input, Row, X
from scipy import linalg

STACK = Input("25m")


def matrix(name: str, function: Callable[..., Any], inputs: list[Input], **fields: Any) -> Row:
    """NumPy decomposes no 16-bit floats, and raises an error where weir gives NaN."""

    def of_wide(*arrays: Array) -> Any:
        if arrays[0].ndim == 0:
            raise ValueError("A scalar is no matrix.")
        return function(*(x.astype(np.result_type(x, np.float64)) for x in arrays))

    usual: dict[str, Any] = {"edges": False, "skips": "b", "units": 64}
    return Row(name, of_wide, inputs, **usual | fields)


def joined(*parts: Any) -> Array:
    return np.concat([np.ravel(part) for part in parts])


def eigh_parts(a: Array) -> Array:
    values, vectors = np.linalg.eigh(a)
    return joined(values, abs(vectors) ** 2)


def hermitian(a: Array) -> Array:
    return np.asarray((a + a.mT.conj()) / 2)


def svd_parts(a: Array) -> Array:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return joined(s, u @ vh, u * u.conj())


def left_null_space(a: Array) -> Array:
    rest = np.linalg.svd(a).U[..., a.shape[-1] :]
    return np.asarray(rest @ rest.mT.conj())


def eig_parts(a: Array) -> Array:
    values, vectors = np.linalg.eig(a)
    return np.asarray(np.sum(abs(vectors) ** 2 * np.sin(values / 4 + 0j)[..., None, :], -1))


def lstsq_parts(a: Array, b: Array) -> Array:
    """NumPy leaves the residuals out unless the rank is full."""
    x, _, rank, s = np.linalg.lstsq(a, b)
    return joined(x, np.sum(abs(a @ x - b) ** 2), rank, s)


def expm(a: Array) -> Array:
    """SciPy's errors reach 2000 units on these matrices."""
    if a.size == 0:
        return a
    with mpmath.workdps(30):
        return np.array([mpmath.expm(mpmath.matrix(each)).tolist() for each in a], a.dtype)


def tridiagonal_solve(bands: Array, b: Array) -> Array:
    lower, diagonal, upper = bands
    a = np.diag(lower[1:], -1) + np.diag(diagonal) + np.diag(upper[:-1], 1)
    return np.linalg.solve(a, b)


ROWS = [
    matrix("lu", lambda a: joined(*linalg.lu(a)), [STACK], skips="biu", empty=False),
    matrix("lu_wide", lambda a: joined(*linalg.lu(a)), [X], skips="biu", empty=False),
    matrix(
        "lu_solve",
        lambda a, b: np.linalg.solve(a + 9 * np.eye(3), b),
        [Input("233"), Input("3n")],
        scalar=False,
    ),
    matrix("qr", lambda a: joined(*np.linalg.qr(a)), [STACK]),
    matrix("qr_wide", lambda a: joined(*np.linalg.qr(a)), [Input("2m5")]),
    matrix("eigh", lambda a: eigh_parts(hermitian(a)), [SQUARES]),
    matrix("eigh_lower", eigh_parts, [SQUARES]),
    matrix("eigvalsh", partial(np.linalg.eigvalsh, UPLO="U"), [SQUARES]),
    matrix("eig", eig_parts, [SQUARES]),
    matrix("eigvals", lambda a: np.sin(np.linalg.eigvals(a) / 4 + 0j).sum(-1), [SQUARES]),
    matrix("svd", svd_parts, [STACK]),
    matrix("svd_wide", svd_parts, [Input("2m5")]),
    matrix("svd_full", left_null_space, [STACK]),
    matrix("svdvals", np.linalg.svdvals, [X]),
    matrix("matrix_norm_spectral", partial(np.linalg.matrix_norm, ord=2), [STACK]),
    matrix("matrix_norm_nuclear", partial(np.linalg.matrix_norm, ord="nuc", keepdims=True), [X]),
    matrix("pinv", partial(np.linalg.pinv, rtol=None), [X]),
    matrix("matrix_rank", np.linalg.matrix_rank, [STACK], scalar=False, empty=False),
    matrix("lstsq", lstsq_parts, [Input("53"), Input("5")]),
    matrix("expm", expm, [SQUARES]),
    matrix("tridiagonal_solve", tridiagonal_solve, [Input("37"), Input("72")], skips="biu"),
    matrix("qr_complete", lambda a: joined(*np.linalg.qr(a, "complete")), [STACK]),
]
