"""The references of operation_tables/basic.py that take more than a line of NumPy or SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from operation_row import Array
from scipy import linalg, special


def masked(x: Array, mask: Array) -> Array:
    return np.where(mask, x * 1.0, -np.inf)


def assigned(x: Array, index: Any, value: Array) -> Array:
    x = x.copy()
    x[index] = value
    return x


def added(x: Array, index: Any, value: Array) -> Array:
    x = x.copy()
    np.add.at(x, index, value)
    return x


def padded(x: Array, value: Any) -> Array:
    """x with one more column."""
    return np.concat([x, np.full((len(x), 1), value, x.dtype)], 1)


def beyond(x: Array, columns: Array) -> Array:
    """The columns counted from 0, with the one after the last for those out of range."""
    n = x.shape[1]
    return np.where((columns >= -n) & (columns < n), columns % max(n, 1), n)


def dropping(write: Callable[..., Array], x: Array, columns: Array, value: Array) -> Array:
    return write(padded(x, 0), np.s_[:, beyond(x, columns)], value)[:, :-1]


def nextafter_f32(a: Array, b: Array) -> Array:
    """Widened, so that a step is far beyond the tolerance."""
    return np.asarray(np.nextafter(a.astype("f4"), b.astype("f4")), float)


def lgamma(x: Array) -> Array:
    """At -inf, C gives inf, and SciPy -inf."""
    return np.where(np.isneginf(x), np.inf, special.gammaln(x))


def tetragamma(x: Array) -> Array:
    """SciPy gives -inf at -0, where the limit is inf, and at -inf, where there is none."""
    values = np.where((x == 0) & np.signbit(x), np.inf, special.polygamma(2, x))
    return np.where(np.isneginf(x), np.nan, values)


def betaln(a: Array, b: Array) -> Array:
    """SciPy loses a NaN that is beside a pole."""
    return np.where(np.isnan(a) | np.isnan(b), np.nan, special.betaln(a, b))


def segment_sum(x: Array, ids: Array, count: int) -> Array:
    return np.stack([x[ids == k].sum(0) for k in range(count)])


def segment_extreme(x: Array, ids: Array, count: int, greatest: bool) -> Array:
    ends: tuple[Any, Any] = (-np.inf, np.inf) if x.dtype.kind == "f" else (False, True)
    if x.dtype.kind in "iu":
        ends = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    extreme, initial = (np.maximum, ends[0]) if greatest else (np.minimum, ends[1])
    return np.stack([extreme.reduce(x[ids == k], 0, initial=initial) for k in range(count)])


def segment_max(x: Array, ids: Array, count: int = 4) -> Array:
    return segment_extreme(x, ids, count, greatest=True)


def segment_min(x: Array, ids: Array, count: int = 4) -> Array:
    return segment_extreme(x, ids, count, greatest=False)


def segment_logsumexp(x: Array, ids: Array, count: int = 4) -> Array:
    return np.stack([special.logsumexp(x[ids == k] * 1.0, 0) for k in range(count)])


def descending(x: Array, axis: int) -> Array:
    """The positions that sort x with NaN first, and with ties in their order."""
    return np.asarray(np.lexsort((-x.astype(float), ~np.isnan(x)), axis))


def dominant(x: Array) -> Array:
    """Well-conditioned matrices: each diagonal element outweighs the rest of its row."""
    return np.asarray(x + 6 * x.shape[-1] * np.eye(x.shape[-1]))


def shuffled(x: Array) -> Array:
    """The same with their rows reversed, so that a factorisation has to pivot."""
    return np.flip(dominant(x), -2)


def solve(a: Array, b: Array) -> Array:
    return np.linalg.solve(shuffled(a), b + np.float64(0))


def cholesky(x: Array, upper: bool = False) -> Array:
    return np.linalg.cholesky((dominant(x) + dominant(x).mT.conj()) / 2, upper=upper)


def solve_triangular(
    a: Array, b: Array, lower: bool = False, transpose: bool = False, unit: bool = False
) -> Array:
    a = dominant(a)
    triangle = np.tril(a) if lower else np.triu(a)
    if unit:
        triangle = np.where(np.eye(a.shape[-1]), 1, triangle)
    return np.linalg.solve(triangle.mT if transpose else triangle, b + np.float64(0))


def cho_solve(factor: Array, b: Array, upper: bool = False) -> Array:
    return np.asarray(linalg.cho_solve((dominant(factor), not upper), b + np.float64(0)))


def scan(xs: Array, init: Array, reverse: bool = False) -> Array:
    """The ys, and then the last carry."""
    carry, ys = init * 1.0, {}
    for i in reversed(range(len(xs))) if reverse else range(len(xs)):
        carry, ys[i] = np.tanh(carry + xs[i]), carry * xs[i]
    return np.stack([*(ys[i] for i in range(len(xs))), carry])


def fori_loop(start: int, stop: int, x: Array, weights: Array) -> Array:
    carry = x * 1.0
    for i in range(start, stop):
        carry = np.tanh(carry) * weights / 2 + i % 2
    return carry


def while_loop(x: Array) -> Array:
    x, total = x * 1.0, np.zeros(x.shape)
    while 0.1 < abs(x.sum()) < np.inf:
        x, total = x / 2, total + np.sin(x)
    return total


def cond(a: Array, b: Array, if_mirrored: bool) -> Array:
    if np.array_equal(a, np.flip(a, 0)) == if_mirrored:
        return np.asarray(np.sin(a) * b)
    return np.asarray(np.exp(a) - b)


def rk4(start: Array, weights: Array) -> Array:
    def rate(y: Array, t: float) -> Array:
        return np.asarray(weights * np.sin(y) + t)

    ys, h = [start * 1.0], 0.25
    for t in (0, h):
        k1 = rate(ys[-1], t)
        k2 = rate(ys[-1] + h / 2 * k1, t + h / 2)
        k3 = rate(ys[-1] + h / 2 * k2, t + h / 2)
        k4 = rate(ys[-1] + h * k3, t + h)
        ys.append(ys[-1] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.stack(ys)
