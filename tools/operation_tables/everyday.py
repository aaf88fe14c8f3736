"""Each operation of tests/support/tables/everyday_table.cc in NumPy or SciPy, and its inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import operation_references as ref
from operation_row import (
    CUBE,
    FAR,
    IDS,
    INDEX,
    ITEMS,
    MASK,
    POSITIVE,
    ROW,
    SORTED,
    Array,
    Input,
    Row,
    X,
    refusing_complex,
)
from scipy import integrate, ndimage, signal
from scipy.interpolate import CubicSpline, interpn

KNOTS = np.array([0, 1, 2, 4, 5, 8, 9])
WIDTHS = Input("n", "positive")

# SciPy gives empty results and products of scalars, where weir refuses as NumPy does.
scipy_signal_row = partial(Row, skips="b", empty=False, scalar=False, edges=False, units=32)
layer_row = partial(Row, skips="b", empty=False, edges=False, units=32)
spline_row = partial(Row, empty=False, scalar=False, edges=False, units=64)
grid_row = partial(Row, empty=False, scalar=False, edges=False, units=32)


def wide(x: Array) -> Array:
    return x.astype(np.float64)


def summable(x: Array) -> Array:
    return x.astype(np.sum(x).dtype)


def knots_from(widths: Array) -> Array:
    return np.cumsum(wide(widths) / 4 + 1)


def with_gaps(x: Array) -> Array:
    """Integers have no NaN, and stay as they are even when they are given as floats."""
    return np.where((x > 1.5) & (x != np.floor(x)), np.nan, x) if x.dtype.kind == "f" else x


def directly(slide: Callable[..., Array], mode: str, a: Array, v: Array) -> Array:
    """SciPy's direct method, which has no float16."""
    dtype = np.float64 if a.dtype.kind == "f" else a.dtype
    return slide(a.astype(dtype), v.astype(dtype), mode, "direct")


def conv(
    x: Array,
    w: Array,
    widths: Sequence[tuple[int, int]],
    stride: int = 1,
    dilation: int = 1,
    spacing: int = 1,
    groups: int = 1,
) -> Array:
    """A convolutional layer, as the sum of SciPy's correlations of one channel with one filter."""

    def spread(a: Array, step: int) -> Array:
        result = np.zeros([(size - 1) * step + 1 for size in a.shape], a.dtype)
        result[(np.s_[::step],) * a.ndim] = a
        return result

    def filtered(channel: Array, taps: Array) -> Array:
        padded = np.pad(spread(channel, spacing), widths)
        result = directly(signal.correlate, "valid", padded, spread(taps, dilation).conj())
        return np.asarray(result[(np.s_[::stride],) * taps.ndim])

    def output(item: Array, k: int) -> Array:
        channels = np.split(item, groups)[k * groups // len(w)]
        return np.asarray(np.sum(list(map(filtered, channels, w[k])), 0, x.dtype))

    return np.array([[output(item, k) for k in range(len(w))] for item in x])


def density_2d(x: Array, y: Array, weights: Array) -> Array:
    points = (wide(x).ravel(), wide(y).ravel())
    return np.histogram2d(*points, (2, 4), ((-2, 2), (-1, 3)), True, wide(weights).ravel())[0]


def top_positions(x: Array, k: int, axis: int) -> Array:
    return np.take(ref.descending(x, axis), np.arange(k), axis)


def combined(ufunc: np.ufunc, x: Array, indices: Array, values: Array) -> Array:
    result = x.copy()
    for row in result:
        ufunc.at(row, indices, values)
    return result


def combined_in_range(ufunc: np.ufunc, x: Array, indices: Array, values: Array) -> Array:
    kept = (indices >= -x.shape[1]) & (indices < x.shape[1])
    return combined(ufunc, x, indices[kept], values[kept])


def put_along_rows(x: Array, indices: Array, values: Array) -> Array:
    result = x.copy()
    np.put_along_axis(result, indices, values, 1)
    return result


def segment_prod(x: Array, ids: Array) -> Array:
    return np.stack([np.prod(x[ids == k], 0) for k in range(4)])


def closed_spline(y: Array) -> Any:
    return CubicSpline(KNOTS, np.concat([y, y[:1]]) * 1.0, bc_type="periodic")


def on_grid(values: Array, points: Array, **options: Any) -> Any:
    """The second axis of the grid decreases."""
    return interpn([KNOTS, KNOTS[2::-1]], wide(values), wide(points), bounds_error=False, **options)


def sampled(x: Array, coordinates: Array, order: int = 1, **options: Any) -> Any:
    return ndimage.map_coordinates(wide(x), wide(coordinates), order=order, **options)


def recurrence(factors: Array, terms: Array) -> Array:
    """y[i] = factors[i] * y[i + 1] + terms[i], along each row."""
    y = terms * 1.0
    for i in reversed(range(y.shape[1] - 1)):
        y[:, i] += factors[:, i] * y[:, i + 1]
    return y


ROWS = [
    # signals.h. A kernel's NaN or infinity also meets the zeros outside, which NumPy skips.
    Row("convolve", np.convolve, [ROW, Input("m")], scalar=False, edges=False),
    Row(
        "convolve_same",
        lambda a, b: np.convolve(a, b, "same"),
        [Input("4"), ROW],
        scalar=False,
        edges=False,
    ),
    Row("convolve_valid", lambda a, b: np.convolve(a, b, "valid"), [ROW, Input("m")], scalar=False),
    Row(
        "convolve_long",
        lambda a, b: np.convolve(a.ravel(), b.ravel()),
        [Input("78"), Input("57")],
        edges=False,
        units=32,
    ),
    scipy_signal_row(
        "convolve_2d", partial(directly, signal.convolve, "full"), [Input("5n"), Input("m4")]
    ),
    scipy_signal_row(
        "convolve_2d_same", partial(directly, signal.convolve, "same"), [X, Input("46")]
    ),
    Row("correlate", np.correlate, [Input("m"), ROW]),
    Row("correlate_same", lambda a, b: np.correlate(a, b, "same"), [Input("4"), ROW], edges=False),
    scipy_signal_row(
        "correlate_2d_same", partial(directly, signal.correlate, "same"), [Input("8n"), Input("66")]
    ),
    scipy_signal_row(
        "correlate_3d", partial(directly, signal.correlate, "valid"), [Input("222"), CUBE]
    ),
    layer_row("conv", lambda a, b: conv(a, b, [(1, 1), (0, 1)]), [Input("2243"), Input("4232")]),
    layer_row(
        "conv_strided",
        lambda a, b: conv(a, b, [(2, 1)], stride=3, dilation=2),
        [Input("m2n"), Input("423")],
    ),
    layer_row(
        "conv_grouped",
        lambda a, b: conv(a, b, [(2, 2)], spacing=2, groups=2),
        [Input("24n"), Input("423")],
    ),
    Row("gradient", lambda a: np.gradient(a * 1.0), [ROW], scalar=False),
    Row(
        "gradient_spacings",
        lambda a: np.subtract(*np.gradient(a * 1.0, 0.5, 2, edge_order=2)),
        edges=False,
        units=32,
    ),
    Row(
        "gradient_coordinates",
        lambda a: np.gradient(a * 1.0, KNOTS, axis=0, edge_order=2),
        [ITEMS],
        edges=False,
    ),
    Row(
        "gradient_moving",
        lambda a, b: np.gradient(wide(a), knots_from(b), axis=1),
        [X, WIDTHS],
        own_type=True,
        edges=False,
    ),
    Row(
        "cumulative_trapezoid",
        lambda a, b: integrate.cumulative_trapezoid(a * 1.0, b * 1.0, initial=0),
        [X, ROW],
    ),
    Row(
        "cumulative_trapezoid_spacing",
        lambda a: integrate.cumulative_trapezoid(a * 1.0, dx=0.5, axis=0),
    ),
    Row("unwrap", lambda a: np.unwrap(a * 2.0), edges=False),
    Row("unwrap_period", lambda a: np.unwrap(a * 1.0, 1.01, 0, period=0.7), edges=False),
    Row("polyval", np.polyval, [Input("m"), ROW], refuses="b", edges=False),
    Row(
        "polyval_long",
        lambda a, b: np.polyval(a.ravel(), b),
        [Input("57"), Input("n", "unit")],
        refuses="b",
        edges=False,
    ),
    # histograms.h
    Row("histogram", lambda a: np.histogram(wide(a), 7)[0]),
    Row("histogram_edges", lambda a: np.histogram(a * 1.0, 5)[1]),
    Row(
        "histogram_weights",
        lambda a, b: np.histogram(a * 1.0, 4, (-1, 3), weights=summable(b))[0],
        [X, X],
        edges=False,
    ),
    Row("histogram_range", lambda a: np.histogram(a * 1.0, 3, (-1, 2))[0]),
    Row(
        "histogram_density",
        lambda a, b: np.histogram(a * 1.0, KNOTS, density=True, weights=b * 1.0)[0],
        [POSITIVE, POSITIVE],
        edges=False,
    ),
    Row(
        "histogram2d",
        lambda a, b: np.histogram2d(wide(a), wide(b), 3)[0].astype(np.int64),
        [ROW, ROW],
        scalar=False,
    ),
    Row("histogram2d_density", density_2d, [X, X, POSITIVE], edges=False),
    Row(
        "bincount",
        lambda a: np.bincount(a.astype(np.int64) if a.dtype.kind == "u" else a, minlength=4),
        [WIDTHS],
        traces=False,
    ),
    Row("bincount_length", lambda a, b: ref.segment_sum(b, abs(a), 4), [IDS, ROW], scalar=False),
    Row("digitize", np.digitize, [X, SORTED]),
    Row("digitize_decreasing", lambda a, b: np.digitize(a, np.flip(b), right=True), [X, SORTED]),
    # statistics.h
    Row("ptp", lambda a: np.ptp(a, 1)),
    Row("average", np.average, empty=False),
    Row(
        "average_weights",
        lambda a, b: np.average(a, (2, 0), b + 1.0, keepdims=True),
        [CUBE, Input("nm", "unit")],
        skips="i",
        empty=False,
    ),
    Row("cov", np.cov, scalar=False, empty=False),
    Row("cov_vectors", lambda a, b: np.cov(a, b, bias=True), [ROW, ROW], scalar=False, empty=False),
    Row(
        "cov_weights",
        lambda a, b: np.cov(a, rowvar=False, ddof=2, fweights=KNOTS, aweights=wide(b) + 1),
        [ITEMS, WIDTHS],
        empty=False,
        scalar=False,
        edges=False,
    ),
    Row("corrcoef", np.corrcoef, [X, ROW], scalar=False, empty=False, skips="b"),
    Row("cummax", np.maximum.accumulate),
    Row("cummin", lambda a: np.flip(np.minimum.accumulate(np.flip(a, 1), 1), 1)),
    Row("cumlogsumexp", lambda a: np.logaddexp.accumulate(a * 1.0, 1)),
    # nan_reductions.h. The inputs have NaNs in place of their fractions above 1.5.
    Row("nansum", lambda a: np.nansum(with_gaps(a), 1)),
    Row("nanprod", lambda a: np.nanprod(with_gaps(a), 1)),
    Row("nancumsum", lambda a: np.nancumsum(with_gaps(a))),
    Row("nancumprod", lambda a: np.nancumprod(with_gaps(a), 1)),
    Row("nanmean", lambda a: np.nanmean(with_gaps(a), 1, keepdims=True)),
    Row("nanvar", lambda a: np.nanvar(with_gaps(a), 1, ddof=1)),
    Row("nanstd", lambda a: np.nanstd(with_gaps(a))),
    Row("nanmax", lambda a: np.nanmax(with_gaps(a), 1)),
    Row("nanmin", lambda a: np.nanmin(with_gaps(a))),
    Row("nanargmax", lambda a: np.nanargmax(with_gaps(a), 1)),
    Row("nanargmin", lambda a: np.nanargmin(with_gaps(a), keepdims=True)),
    Row("nanmedian", lambda a: np.nanmedian(with_gaps(a) * 1.0, 1), empty=False),
    Row(
        "nanquantile",
        lambda a, b: np.nanquantile(with_gaps(a) * 1.0, abs(b * 1.0), 1),
        [X, Input("2", "unit")],
        empty=False,
        edges=False,
    ),
    Row("nanpercentile", lambda a: np.nanpercentile(with_gaps(a) * 1.0, 37), empty=False),
    # sorting.h. NumPy leaves the order on each side of a partition open, and weir sorts.
    Row("percentile", lambda a: np.percentile(a * 1.0, 37, 1), empty=False, edges=False),
    Row("lexsort", lambda a, b: np.lexsort((a, b)), [X, MASK], scalar=False),
    Row("partition", lambda a: np.partition(a, (2, -2))[..., 2::3]),
    Row(
        "argpartition",
        lambda a: np.take_along_axis(a, np.argpartition(a, 1, 0), 0)[1:2],
        scalar=False,
    ),
    Row("top_k", lambda a: np.take_along_axis(a, top_positions(a, 2, 0), 0)),
    Row("top_k_indices", lambda a: top_positions(a.ravel(), 3, 0), [Input("99")]),
    Row("unique_axis", lambda a: np.unique(a > 0, axis=1), traces=False),
    Row("union1d", np.union1d, [X, ROW], traces=False, edges=False),
    Row("intersect1d", lambda a: np.intersect1d(a[:2], a[1:]), traces=False),
    Row("setdiff1d", lambda a: np.setdiff1d(a[:2], a[1:]), traces=False, edges=False),
    Row("setxor1d", lambda a: np.setxor1d(a[:2], a[1:]), traces=False, edges=False),
    # pad.h
    Row(
        "pad_sides",
        lambda a, b, c: np.pad(a, 1, constant_values=((b, c), (c, c))),
        [X, Input(""), Input("")],
        scalar=False,
    ),
    Row(
        "pad_linear_ramp",
        lambda a, b, c: np.pad(a, (2, 4), "linear_ramp", end_values=(b, c)),
        [X, Input(""), Input("")],
        edges=False,
    ),
    Row("pad_maximum", lambda a: np.pad(a, (1, 2), "maximum")),
    Row("pad_minimum", lambda a: np.pad(a, 2, "minimum", stat_length=(2, 4))),
    Row("pad_mean", lambda a: np.pad(a, 1, "mean")),
    Row("pad_median", lambda a: np.pad(a, 1, "median", stat_length=4), edges=False),
    # indexing.h and segments.h
    Row("update_multiply", partial(combined, np.multiply), [X, INDEX, Input("m5")]),
    Row("update_multiply_drop", partial(combined_in_range, np.multiply), [X, FAR, Input("m5")]),
    Row("update_min", partial(combined, np.minimum), [X, INDEX, Input("m5")]),
    Row("update_max_drop", partial(combined_in_range, np.maximum), [X, FAR, Input("m5")]),
    Row("put_along_axis", put_along_rows, [X, INDEX, Input("m5")]),
    Row("segment_prod", segment_prod, [ITEMS, IDS], scalar=False),
    # interpolate.h
    spline_row(
        "cubic_spline",
        lambda a, b: CubicSpline(KNOTS, a * 1.0, 1)(b * 1.0),
        [X, Input("5", "positive")],
    ),
    spline_row(
        "cubic_spline_knots",
        lambda a, b, c: CubicSpline(knots_from(a), b * 1.0)(wide(c) + 4),
        [WIDTHS, ITEMS, Input("24")],
        own_type=True,
    ),
    spline_row(
        "cubic_spline_natural",
        lambda a, b: CubicSpline(KNOTS, a * 1.0, 0, "natural")(b * 1.0, 2),
        [ROW, POSITIVE],
    ),
    spline_row(
        "cubic_spline_given",
        lambda a, b: CubicSpline(KNOTS, a * 1.0, 0, ((1, b[0]), (2, b[1]))).c,
        [ITEMS, Input("2m")],
        own_type=True,
    ),
    spline_row(
        "cubic_spline_periodic", lambda a, b: closed_spline(a)(b * 4.0, 1), [Input("6m"), ROW]
    ),
    spline_row(
        "cubic_spline_integral",
        lambda a, b: closed_spline(a).integrate(b[0] * 1.0, b[1] * 8.0),
        [Input("6m"), Input("2")],
    ),
    grid_row("interpn", partial(on_grid, fill_value=None), [Input("nm2"), Input("52")]),
    grid_row(
        "interpn_nearest",
        partial(on_grid, method="nearest", fill_value=9),
        [ITEMS, Input("942", "positive")],
        skips="biu",
    ),
    grid_row(
        "interpn_moving",
        lambda a, b, c: interpn([knots_from(a)], wide(b), wide(c) + 3),
        [WIDTHS, ROW, Input("51", "positive")],
        own_type=True,
    ),
    grid_row("map_coordinates", partial(sampled, mode="grid-constant", cval=2), [X, Input("29")]),
    grid_row("map_coordinates_nearest", partial(sampled, mode="nearest"), [X, Input("29")]),
    grid_row("map_coordinates_wrap", partial(sampled, mode="grid-wrap"), [CUBE, Input("39")]),
    grid_row("map_coordinates_mirror", partial(sampled, mode="mirror"), [CUBE, Input("39")]),
    grid_row(
        "map_coordinates_reflect",
        lambda a, b: sampled(a, b * 2.0, order=0, mode="reflect").astype(a.dtype),
        [X, Input("29")],
    ),
    # control.h and loops.h
    Row(
        "switch_",
        lambda a, b: np.stack([(a * 2.0, np.sin(a * 1.0), a * 1.0)[k] for k in b.clip(0, 2)]),
        [X, IDS],
        empty=False,
        scalar=False,
    ),
    Row("associative_scan", recurrence, [Input("mn", "unit"), X], edges=False),
]

# NumPy or SciPy takes complex numbers in these, and weir refuses them.
ROWS = refusing_complex(
    ROWS,
    """
    gradient_moving histogram histogram_edges histogram_weights histogram_range
    histogram_density histogram2d histogram2d_density ptp average_weights cov_weights cummax
    cummin nanmax nanmin nanargmax nanargmin nanmedian lexsort partition argpartition top_k
    top_k_indices unique_axis union1d intersect1d setdiff1d setxor1d pad_maximum
    pad_minimum pad_median update_min update_max_drop
    cubic_spline cubic_spline_knots cubic_spline_natural cubic_spline_given
    cubic_spline_periodic interpn interpn_nearest interpn_moving map_coordinates
    map_coordinates_nearest map_coordinates_wrap map_coordinates_mirror map_coordinates_reflect
    """,
)
