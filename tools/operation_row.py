"""What a row of a table in operation_tables says, and the inputs that many rows share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import NDArray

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
SQUARES = Input("2mm")
ITEMS = Input("nm")
IDS = Input("n", "index")


@dataclass(frozen=True)
class Row:
    """One operation. Where `function` raises an exception, weir must throw one."""

    name: str
    function: Callable[..., Any]
    inputs: Sequence[Input] = (X,)
    refuses: str = ""  # NumPy's kinds of type, out of "biufc", that only weir refuses.
    skips: str = ""  # The kinds that NumPy is no reference for.
    own_type: bool = False  # A float result has NumPy's type, not the inputs' or else f64.
    empty: bool = True  # Whether to try it with m = 0, and with n = 0.
    scalar: bool = True  # The same, with inputs that have no axes.
    edges: bool = True  # The same, with zeros, infinities and NaN.
    slopes: bool = True  # Whether its derivatives are those of its values.
    units: int = 8  # The error that is allowed, in units of the type's precision.
    traces: bool = True  # If not, it must throw a TraceError under jit.


def refusing_complex(rows: list[Row], names: str) -> list[Row]:
    listed = names.split()
    return [replace(row, refuses=row.refuses + "c") if row.name in listed else row for row in rows]
