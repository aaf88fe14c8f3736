"""Writes what NumPy and SciPy give for each row of the tables in operation_tables, and how NumPy
prints and promotes.

    python tools/make_operation_fixture.py [TABLE...]

Needs NumPy 2.3 or later, SciPy and mpmath. The files are committed, so that the tests do not. Each
holds a pool of floats, one of integers, and lines of words that tests/support/numpy_fixture.cc
reads. In a line, an array is its rank, sizes, type and start in its pool, or -1 for an
exception.
"""

import importlib
import sys
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from operation_row import Array, Input, Row

TABLES = Path(__file__).resolve().parent / "operation_tables"
FIXTURES = TABLES.parent.parent / "tests" / "numpy" / "operations"

# NumPy has no bf16, and the inputs are exact in both it and f16.
TYPES = {"boolean": "?", "i8": "i1", "u8": "u1", "i32": "i4", "u32": "u4", "i64": "i8"}
TYPES |= {
    "u64": "u8",
    "bf16": "f2",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    "c64": "c8",
    "c128": "c16",
}
NAMES = {np.dtype(code): name for name, code in TYPES.items()} | {np.dtype("i2"): "i32"}
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, np.inf, -np.inf]


class Pools:
    """Each distinct run of values, once."""

    def __init__(self) -> None:
        self.floats: list[float] = []
        self.integers: list[int] = []
        self.starts: dict[tuple[bool, bytes], int] = {}

    def words(self, array: Array, name: str | None = None) -> str:
        floating = array.dtype.kind in "fc"
        numbers = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
        wide = numbers.astype(np.float64 if floating else np.int64).ravel()
        pool: list[Any] = self.floats if floating else self.integers
        start = self.starts.setdefault((floating, wide.tobytes()), len(pool))
        if start == len(pool):
            pool.extend(wide.tolist())
        return " ".join(map(str, [array.ndim, *array.shape, name or NAMES[array.dtype], start]))


def takes_each_type(spec: Input) -> bool:
    return spec.values not in ("mask", "index", "far")


def draw(row: Row, dtype: np.dtype[Any], variant: str) -> list[Array]:
    """The inputs, which depend only on their descriptions, so that rows share them."""
    rng = np.random.default_rng(zlib.crc32(repr(list(row.inputs)).encode()))
    sizes = {"m": 0 if variant == "no_rows" else 3, "n": 0 if variant == "no_columns" else 7}
    unused = (rng.permutation(np.arange(17, 256, 2)) / 128).tolist()
    inputs = []
    for spec in row.inputs:
        shape = [] if variant == "scalar" else [int(sizes.get(c, c)) for c in spec.axes]
        signed = spec.values != "positive" and dtype.kind in "ifc"
        x: Array
        if spec.values == "mask" or (takes_each_type(spec) and dtype.kind == "b"):
            x = np.asarray(rng.random(shape) < 0.6)
        elif not takes_each_type(spec):
            reach = 14 if spec.values == "far" else 7
            x = np.asarray(rng.integers(-reach, reach, shape))
        elif dtype.kind in "fc":
            x = np.reshape([unused.pop() for _ in range(int(np.prod(shape)))], shape)
            x = x * (rng.choice([-1, 1], shape) if signed else 1) / (1 + (spec.values == "unit"))
            if dtype.kind == "c":
                x = x + 1j * (2 * rng.integers(-64, 64, shape) + 1) / 128
        else:
            reach = 1 if spec.values == "unit" else 5
            x = np.asarray(rng.integers(-reach if signed else 0, reach + 1, shape))
        x = np.array(x, dtype if takes_each_type(spec) else None)
        if spec.values == "sorted" and x.ndim:
            x.sort()
        elif variant == "edges" and takes_each_type(spec) and x.ndim:
            # The last row stays as it is, so that a reduction has a finite result too.
            places = rng.permutation(x.size * 2 // 3)[: len(EDGES)]
            x.flat[places] = rng.permutation(EDGES)[: len(places)]
        inputs.append(np.repeat(x[:1], len(x), 0) if variant == "broadcast" and x.ndim else x)
    return inputs


def result_words(row: Row, inputs: list[Array], name: str, pools: Pools) -> str:
    kind = np.dtype(TYPES[name]).kind
    try:
        result = np.asarray(row.function(*inputs))
    except (IndexError, TypeError, ValueError):
        return "-1"
    if kind in row.refuses:
        return "-1"
    if result.dtype.kind not in "fc" or row.own_type:
        return pools.words(result)
    pairs = zip(inputs, row.inputs, strict=True)
    double = np.complex128 if kind == "c" else np.float64
    wide = [x.astype(double) if takes_each_type(spec) else x for x, spec in pairs]
    is_single = name in ("bf16", "f16", "f32", "c64")
    if result.dtype.kind == "c":
        name = "c64" if is_single else "c128"
    elif kind != "f":
        name = "f32" if is_single else "f64"
    return pools.words(np.asarray(row.function(*wide)), name)


def cases(row: Row, pools: Pools) -> Iterator[str]:
    """Every type on the plain inputs, and the widest real type that works on the others."""

    def case(variant: str, name: str) -> str:
        inputs = draw(row, np.dtype(TYPES[name]), variant)
        pairs = zip(inputs, row.inputs, strict=True)
        given = [pools.words(x, name if takes_each_type(spec) else None) for x, spec in pairs]
        result = result_words(row, inputs, name, pools)
        return f"{row.name} {variant} {name} {len(inputs)} {' '.join(given)} {result}"

    plain = {
        n: case("plain", n) for n, code in TYPES.items() if np.dtype(code).kind not in row.skips
    }
    widest = [n for n, line in plain.items() if not line.endswith(" -1") and n[0] != "c"][-1]
    yield f"row {row.name} {widest} {row.slopes:d} {row.traces:d} {row.units}"
    yield from plain.values()
    yield case("broadcast", widest)
    if row.empty:
        yield from (case("no_rows", widest), case("no_columns", widest))
    if row.scalar:
        yield case("scalar", widest)
    if row.edges and widest == "f64":
        yield from (case("edges", "f64"), case("edges", "f32"))


def printed(pools: Pools) -> Iterator[str]:
    rng = np.random.default_rng(0)
    numbers = [0.0, -0.0, 1, 1 / 3, 2**-6, 1e-4, 9e-5, 999, 1234.5, 1e6, 1e8, 1e15, 1e16, 1e-310]
    arrays: list[Array] = [np.array(x) for x in [*numbers, *EDGES[:3], True, -7]]
    arrays += [np.array([1.5, x]) for x in [*numbers, *EDGES[:3], -1e100, 0.999999999]]
    arrays += [np.array(EDGES[:3]), np.array([1e-5, np.nan, -np.inf]), np.zeros((2, 0))]
    arrays += [
        np.eye(2) > 0,
        np.ones(2, bool),
        np.arange(1001) % 10,
        np.array([2**64 - 1, 0], "u8"),
    ]
    arrays += [np.arange(-50, 70, dtype="i1").reshape(2, 3, 20), np.arange(8.0).reshape(2, 1, 2, 2)]
    arrays += [rng.normal(size=(2, 9)) * 10.0 ** rng.integers(-k, k + 1, 9) for k in (0, 1, 3, 20)]
    arrays += [np.array(z) for z in (1.5 - 2j, 3j, 0j, complex(-0.0, np.nan), complex(1e20, 1e-7))]
    arrays += [np.array([1.5 - 2j, z]) for z in (10.25j, 1e-9 + 300j, complex(np.nan, np.inf))]
    arrays += [x.astype(code) for x in arrays if x.dtype.kind == "f" for code in ("f4", "f2")]
    for x in arrays:
        yield f"str {pools.words(x)} " + str(x).replace("\n", "|")
    for x in [*arrays, np.arange(125).reshape(5, 5, 5)]:
        text = np.array2string(x, 30, 3, True, ", ", threshold=17, edgeitems=2)
        yield f"array2string {pools.words(x)} " + text.replace("\n", "|")


def types() -> Iterator[str]:
    for dtype, name in ((np.dtype(code), name) for name, code in TYPES.items() if name != "bf16"):
        for other in (np.dtype(code) for name, code in TYPES.items() if name != "bf16"):
            promoted = NAMES[np.result_type(dtype, other)]
            yield f"promotion {name} {NAMES[other]} {promoted} {np.can_cast(dtype, other):d}"
        if dtype.kind == "f":
            f = np.finfo(dtype)
            limits = np.array([f.bits, f.eps, f.max, f.min, f.tiny, f.smallest_subnormal], "f8")
            yield f"finfo {name} {' '.join(map(repr, limits.tolist()))}"
        elif dtype.kind in "iu":
            i = np.iinfo(dtype)
            yield f"iinfo {name} {i.bits} {i.max} {i.min}"


def write_fixture(table: str) -> None:
    pools = Pools()
    rows = importlib.import_module(f"operation_tables.{table}").ROWS
    lines = [line for row in rows for line in cases(row, pools)]
    if table == "basic":
        lines += [*printed(pools), *types()]
    np.savez_compressed(
        FIXTURES / f"{table}.npz",
        lines=np.frombuffer("\n".join(["", *lines, ""]).encode(), np.uint8),
        floats=np.array(pools.floats, np.float64),
        integers=np.array(pools.integers, np.int64),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    for name in sys.argv[1:] or [path.stem for path in TABLES.glob("*.py")]:
        write_fixture(name)
