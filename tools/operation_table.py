"""Each operation of tests/support/operation_table.cc in NumPy or SciPy, and what it is given.

After a change here, run tools/make_operation_fixture.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[Any]


@dataclass(frozen=True)
class Input:
    """One argument. `axes` has a digit for each axis, or m for 3, or n for 7.

    Masks are boolean, and indices are i64 within [-n, n), or far beyond. The others take each type
    in turn. Their floats are exact in all types, are never whole and differ in magnitude, so that
    none lies on a kink.
    """

    axes: str
    values: Literal["any", "positive", "unit", "sorted", "mask", "index", "far"] = "any"


X = Input("mn")
ROW = Input("n")
CUBE = Input("m2n")
POSITIVE = Input("mn", "positive")
UNIT = Input("mn", "unit")
SORTED = Input("n", "sorted")
MASK = Input("mn", "mask")
INDEX = Input("m5", "index")
FAR = Input("m5", "far")


@dataclass(frozen=True)
class Row:
    """One operation. Where `function` raises an exception, weir must throw one."""

    name: str
    function: Callable[..., Any]
    inputs: Sequence[Input] = (X,)
    refuses: str = ""  # NumPy's kinds of type, out of "biuf", that only weir refuses.
    skips: str = ""  # The kinds that NumPy is no reference for.
    own_type: bool = False  # A float result has NumPy's type, not the inputs' or else f64.
    empty: bool = True  # Whether to try it with m = 0, and with n = 0.
    scalar: bool = True  # The same, with inputs that have no axes.
    edges: bool = True  # The same, with zeros, infinities and NaN.
    slopes: bool = True  # Whether its derivatives are those of its values.
    traces: bool = True  # If not, it must throw a TraceError under jit.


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


def segment_sum(x: Array, ids: Array, count: int) -> Array:
    return np.stack([x[ids == k].sum(0) for k in range(count)])


ROWS = [
    # creation.h
    Row("copy", np.copy),
    Row("astype_f32", lambda a: a.astype(np.float32), own_type=True),
    Row("astype_i32", lambda a: a.astype(np.int32), edges=False),
    Row("astype_boolean", lambda a: a.astype(bool)),
    Row("named", lambda a: a),
    Row("full", lambda a: np.full((2, *a.shape), a)),
    Row("full_like", np.full_like, [X, ROW]),
    Row("zeros_like", np.zeros_like),
    Row("ones_like", np.ones_like),
    Row("empty_like", np.zeros_like),
    Row("zeros", lambda a: np.zeros(a.shape, a.dtype)),
    Row("ones", lambda a: np.ones(a.shape, a.dtype)),
    Row("empty", lambda a: np.zeros(a.shape, a.dtype)),
    Row("arange", lambda a: np.arange(2, a.size, 3)),
    Row("linspace", lambda a, b: np.linspace(a * 1.0, b * 1.0, 5), [X, ROW], edges=False),
    Row("linspace_open", lambda a: np.linspace(1, 2, a.size, endpoint=False), own_type=True),
    Row("eye", lambda a: np.eye(a.size, 5, -1, a.dtype)),
    Row("meshgrid", lambda a, b, c: np.stack(np.meshgrid(a, b, c)), [Input("m"), ROW, Input("2")]),
    Row("meshgrid_ij", lambda a, b: np.stack(np.meshgrid(a, b, indexing="ij")), [Input("m"), ROW]),
    Row("meshgrid_sparse", lambda a, b: np.meshgrid(a, b, sparse=True)[1], [Input("m"), ROW]),
    # elementwise.h
    Row("add", np.add, [X, ROW], refuses="b"),
    Row("subtract", np.subtract, [X, ROW]),
    Row("multiply", np.multiply, [X, ROW], refuses="b"),
    Row("divide", np.divide, [X, ROW]),
    Row("negative", np.negative),
    Row("abs", np.abs, refuses="b"),
    Row("sign", np.sign, skips="b"),
    Row("square", np.square, refuses="b"),
    Row("pow", np.float_power, [POSITIVE, ROW]),
    Row("pow_whole", lambda a: a**3),
    Row("maximum", np.maximum, [X, ROW], refuses="b"),
    Row("minimum", np.minimum, [X, ROW], refuses="b"),
    Row("clip", np.clip, [X, ROW, Input("m1")], refuses="b"),
    Row("sqrt", np.sqrt, [POSITIVE]),
    Row("exp", np.exp),
    Row("expm1", np.expm1),
    Row("log", np.log, [POSITIVE]),
    Row("log1p", np.log1p, [POSITIVE]),
    Row("sin", np.sin),
    Row("cos", np.cos),
    Row("tanh", np.tanh),
    Row("sigmoid", special.expit),
    Row("erf", special.erf),
    Row("erfc", special.erfc),
    Row("erfinv", special.erfinv, [UNIT]),
    Row("ndtr", special.ndtr),
    Row("floor", np.floor),
    Row("ceil", np.ceil),
    Row("logaddexp", np.logaddexp, [X, ROW]),
    Row("equal", np.equal, [X, ROW]),
    Row("not_equal", np.not_equal, [X, ROW]),
    Row("less", np.less, [X, ROW]),
    Row("less_equal", np.less_equal, [X, ROW]),
    Row("greater", np.greater, [X, ROW]),
    Row("greater_equal", np.greater_equal, [X, ROW]),
    Row("isnan", np.isnan),
    Row("isinf", np.isinf),
    Row("isfinite", np.isfinite),
    Row("logical_and", np.logical_and, [X, ROW]),
    Row("logical_or", np.logical_or, [X, ROW]),
    Row("logical_not", np.logical_not),
    Row("bitwise_and", np.bitwise_and, [X, ROW]),
    Row("bitwise_or", np.bitwise_or, [X, ROW]),
    Row("bitwise_xor", np.bitwise_xor, [X, ROW]),
    Row("bitwise_not", np.invert),
    Row("left_shift", np.left_shift, [X, ROW], refuses="b"),
    Row("right_shift", np.right_shift, [X, ROW], refuses="b"),
    Row("where", np.where, [MASK, X, ROW]),
    Row("stop_gradient", lambda a: a, slopes=False),
    # reduce.h
    Row("sum", np.sum),
    Row("sum_axes", lambda a: a.sum((0, 2), keepdims=True), [CUBE]),
    Row("mean", lambda a: np.mean(a, 1)),
    Row("max", lambda a: np.max(a, 1)),
    Row("min", np.min),
    Row("logsumexp", lambda a: special.logsumexp(a * 1.0, 1)),
    Row("logsumexp_mask", lambda a, b: special.logsumexp(masked(a, b), 1), [X, MASK]),
    Row("softmax", lambda a: special.softmax(a * 1.0, 1), empty=False),
    Row(
        "softmax_mask",
        lambda a, b: special.softmax(masked(a, b)),
        [X, MASK],
        empty=False,
        edges=False,
    ),
    Row("log_softmax", lambda a: special.log_softmax(a * 1.0, 1), empty=False, edges=False),
    Row("any", lambda a: np.any(a, 1)),
    Row("all", lambda a: np.all(a, 1)),
    Row("cumsum", np.cumsum),
    Row("diff", np.diff),
    Row("diff_twice", lambda a: np.diff(a, 2, 0)),
    Row(
        "diff_joined", lambda a, b, c: np.diff(a, prepend=b, append=c), [X, Input(""), Input("m2")]
    ),
    Row("trapezoid", lambda a, b: np.trapezoid(a * 1.0, b * 1.0), [X, ROW], scalar=False),
    Row("trapezoid_spacing", lambda a: np.trapezoid(a * 1.0, dx=0.5, axis=0)),
    # statistics.h
    Row("prod", lambda a: np.prod(a, 1)),
    Row("prod_axes", lambda a: a.prod((0, 1), keepdims=True), [CUBE]),
    Row("var", np.var),
    Row("var_ddof", lambda a: np.var(a, 1, ddof=1, keepdims=True)),
    Row("stddev", lambda a: np.std(a, 1)),
    Row("cumprod", np.cumprod),
    Row("cumulative_sum", lambda a: np.cumulative_sum(a, axis=1, include_initial=True)),
    Row("cumulative_prod", lambda a: np.cumulative_prod(a, axis=1, include_initial=True)),
    # searching.h
    Row("argmax", lambda a: np.argmax(a, 1)),
    Row("argmin", lambda a: np.argmin(a, keepdims=True)),
    Row("count_nonzero", lambda a: np.count_nonzero(a, 1)),
    Row("nonzero", lambda a: np.stack(np.nonzero(a)), traces=False),
    Row("nonzero_sized", lambda a: np.append(np.nonzero(a)[-1], [-1] * 20)[:20]),
    Row("searchsorted", np.searchsorted, [SORTED, X]),
    Row("searchsorted_right", lambda a, b: np.searchsorted(a, b, "right"), [SORTED, X]),
    Row("isin", np.isin, [X, Input("2")]),
    Row("array_equal", lambda a: np.array_equal(a, a)),
    Row("allclose", lambda a, b: np.allclose(a, b, 0.5, 3), [X, ROW]),
    # manipulation.h
    Row("reshape", lambda a: a.reshape(-1, 1)),
    Row("broadcast_to", lambda a: np.broadcast_to(a, (2, 3, 7))),
    Row("broadcast_arrays", lambda a, b: np.stack(np.broadcast_arrays(a, b)), [Input("m1"), ROW]),
    Row("transpose", np.transpose, [CUBE]),
    Row("permute_dims", lambda a: np.permute_dims(a, (1, 2, 0)), [CUBE]),
    Row("moveaxis", lambda a: np.moveaxis(a, 0, -1), [CUBE]),
    Row("moveaxis_several", lambda a: np.moveaxis(a, (0, 2), (1, 0)), [CUBE]),
    Row("swapaxes", lambda a: np.swapaxes(a, 0, -1), [CUBE]),
    Row("matrix_transpose", np.matrix_transpose, [CUBE]),
    Row("expand_dims", lambda a: np.expand_dims(a, (0, -1))),
    Row("squeeze", np.squeeze, [Input("m1n")]),
    Row("flip", np.flip),
    Row("concatenate", lambda a, b: np.concatenate([a, b], 1), [X, Input("m2")]),
    Row("concat", lambda a, b: np.concat([a, b]), [X, Input("2n")]),
    Row("stack", lambda a, b: np.stack([a, b], -1), [X, X]),
    Row("unstack", lambda a: np.stack(np.unstack(a, axis=1))),
    Row("split", lambda a: np.stack(np.split(a, 3))),
    Row("split_at", lambda a: np.concat(np.split(a, [2, -2, 9], 1)[1:], 1)),
    Row("array_split", lambda a: np.array_split(a, 4, 1)[2]),
    Row("repeat", lambda a: np.repeat(a, 2)),
    Row("repeat_each", lambda a: np.repeat(a, [2, 0, 3], 0), scalar=False),
    Row("tile", lambda a: np.tile(a, (2, 1, 3))),
    # pad.h
    Row("pad", lambda a: np.pad(a, (1, 2))),
    Row("pad_value", lambda a, b: np.pad(a, 1, constant_values=b), [X, Input("")]),
    Row("pad_edge", lambda a: np.pad(a, ((0, 2), (1, 0)), "edge")),
    Row("pad_reflect", lambda a: np.pad(a, (2, 7), "reflect")),
    Row("pad_symmetric", lambda a: np.pad(a, (7, 2), "symmetric")),
    Row("pad_wrap", lambda a: np.pad(a, (4, 7), "wrap")),
    # diagonals.h
    Row("tril", lambda a: np.tril(a, 1), [CUBE]),
    Row("triu", lambda a: np.triu(a, -1)),
    Row("diagonal", lambda a: np.diagonal(a, -1, 2, 0), [CUBE]),
    Row("trace", lambda a: np.linalg.trace(a, offset=1), [CUBE]),
    Row("diag_of_matrix", lambda a: np.diag(a, 5)),
    Row("diag_of_vector", lambda a: np.diag(a, -2), [ROW]),
    # indexing.h
    Row("slice", lambda a: a[::-1, None, 1:6:2]),
    Row("index", lambda a: a[..., -1]),
    Row("index_arrays", lambda a, b: a[b % 2, :, b], [Input("2mn"), INDEX]),
    Row("index_mask", lambda a, b: a[b], [X, MASK], traces=False),
    Row(
        "index_mask_inside", lambda a, b: a[:, b], [Input("2mn"), MASK], traces=False, scalar=False
    ),
    Row("at_clamp", lambda a, b: np.take(a, b, 1, mode="clip"), [X, FAR]),
    Row("at_fill", lambda a, b, c: padded(a, c)[:, beyond(a, b)], [X, FAR, Input("")]),
    Row("take", lambda a, b: np.take(a, b, 1), [X, INDEX]),
    Row("take_along_axis", lambda a, b: np.take_along_axis(a, b, 1), [X, INDEX]),
    Row("update_slice", lambda a, b: assigned(a, np.s_[1:, ::3], b), [X, Input("")]),
    Row("update", lambda a, b, c: assigned(a, np.s_[:, b], c), [X, INDEX, Input("m5")]),
    Row("update_mask", assigned, [X, MASK, Input("")], traces=False),
    Row("update_drop", lambda a, b, c: dropping(assigned, a, b, c), [X, FAR, Input("mm5")]),
    Row(
        "update_add", lambda a, b, c: added(a, np.s_[:, b], c), [X, INDEX, Input("m5")], refuses="b"
    ),
    Row(
        "update_add_drop",
        lambda a, b, c: dropping(added, a, b, c),
        [X, FAR, Input("m5")],
        refuses="b",
    ),
    # segments.h
    Row("segment_sum", lambda a, b: segment_sum(a, b, 4), [Input("nm"), Input("n", "index")]),
    # interpolate.h
    Row("interp", np.interp, [X, SORTED, ROW], empty=False),
    Row("interp_ends", lambda a, b, c: np.interp(a, b, c, -3, 3), [X, SORTED, ROW], empty=False),
    # linalg.h
    Row("matmul", np.matmul, [Input("2mn"), Input("n5")]),
    Row("matmul_vector", np.matmul, [ROW, Input("2nm")]),
    # products.h
    Row("dot", np.dot, [X, Input("2n5")]),
    Row("dot_vectors", np.dot, [ROW, ROW]),
    Row("inner", np.inner, [X, Input("2n")]),
    Row("outer", np.outer, [X, Input("2")]),
    Row("vecdot", lambda a, b: np.vecdot(a.T, b.T), [X, Input("m1")]),
    Row("cross", lambda a, b: np.linalg.cross(a, b, axis=0), [X, Input("m1")]),
    Row("tensordot", np.tensordot, [Input("2mn"), Input("mn2")]),
    Row("tensordot_axes", lambda a, b: np.tensordot(a, b, ((2, 0), (0, 1))), [CUBE, Input("nm2")]),
    Row(
        "einsum_chain",
        lambda a, b, c: np.einsum("ij,kl,jk", a, b, c),
        [X, Input("25"), Input("n2")],
    ),
    Row(
        "einsum_batch",
        lambda a, b: np.einsum("...j,...jk->k...", a, b),
        [Input("21n"), Input("mn2")],
    ),
    Row(
        "einsum_diagonal",
        lambda a, b: np.einsum("iji,k->ki", a, b),
        [Input("mnm"), Input("2")],
        edges=False,
    ),
    Row(
        "einsum_broadcast", lambda a, b, c: np.einsum("ij,ij,j->i", a, b, c), [X, Input("m1"), ROW]
    ),
    Row("einsum_implicit", lambda a: np.einsum("bA...", a), [CUBE]),
    # norms.h
    Row("norm", np.linalg.norm),
    Row("vector_norm_0", lambda a: np.linalg.vector_norm(a, axis=1, ord=0)),
    Row("vector_norm_1", lambda a: np.linalg.vector_norm(a, axis=0, ord=1, keepdims=True)),
    Row("vector_norm_3", lambda a: np.linalg.vector_norm(a, axis=1, ord=3)),
    Row("vector_norm_inf", lambda a: np.linalg.vector_norm(a, axis=1, ord=np.inf)),
    Row("vector_norm_least", lambda a: np.linalg.vector_norm(a, axis=1, ord=-np.inf)),
    Row("matrix_norm", np.linalg.matrix_norm, [CUBE]),
    Row("matrix_norm_1", lambda a: np.linalg.matrix_norm(a, ord=1), [CUBE]),
    Row("matrix_norm_least", lambda a: np.linalg.matrix_norm(a, ord=-np.inf), [CUBE]),
    # tree.h
    Row("ravel", lambda a, b: np.concat([a, b], axis=None), [X, ROW]),
    Row("unravel", lambda a: a.ravel()),
    Row("vdot", lambda a, b: np.sum(a * b), [X, X], refuses="b"),
]
