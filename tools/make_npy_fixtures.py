"""Writes the NumPy files that the tests read.

    python tools/make_npy_fixtures.py

Needs NumPy. The files are committed, so that the tests do not.
"""

import io
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
GRID = np.arange(6.0).reshape(2, 3)
PAIR = {"grid": GRID, "count": np.array(7, np.int64)}


class Unseekable(io.BytesIO):
    """Like a pipe, it makes zipfile put sizes and checksums after the data."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        raise io.UnsupportedOperation


def npy(array: NDArray[Any], version: int = 1) -> bytes:
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version=(version, 0))
    return out.getvalue()


def npz(arrays: dict[str, Any], out: io.BytesIO, *, compressed: bool = False) -> bytes:
    (np.savez_compressed if compressed else np.savez)(out, **arrays)
    return out.getvalue()


def every_type() -> dict[str, Any]:
    """[0, 1, 100, -2] in each type and byte order, and the odd shapes."""
    codes = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    values = np.array([0, 1, 100, -2])
    arrays: dict[str, Any] = {}
    for code in codes:
        arrays[f"little_{code}"] = values.astype(f"<{code}")
        arrays[f"big_{code}"] = values.astype(f">{code}")
    for order, name in (("<", "little"), (">", "big")):
        arrays |= {f"{name}_{c}": np.array([1 - 2j, 0.5j], order + c) for c in ("c8", "c16")}
    arrays["scalar"] = np.float32(2.5)
    arrays["empty"] = np.zeros((2, 0, 3))
    return arrays


def unsupported() -> dict[str, Any]:
    return {
        "grid": GRID,
        "strings": np.array(["GW150914"]),
        "objects": np.array([None], dtype=object),
        "records": np.zeros(1, dtype=[("mass", "f8"), ("spin", "f4")]),
        "dates": np.array(["2015-09-14"], dtype="datetime64[D]"),
    }


def zip64() -> bytes:
    """A small archive with all the records of one past 4 GiB."""
    with mock.patch("zipfile.ZIP64_LIMIT", 0):
        return npz(PAIR, io.BytesIO())


def rezipped() -> bytes:
    """What is left of an archive once it has been unpacked, edited and packed again on macOS."""
    entries = {
        "run/": b"",
        "run/.DS_Store": b"\0\0\0\1Bud1",
        "run/grid.npy": npy(GRID),
        "run/notes.txt": b"The second run.\n",
        "run/count": npy(PAIR["count"]),
        "__MACOSX/": b"",
        "__MACOSX/run/._grid.npy": b"\0\5\x16\7\0\2\0\0Mac OS X",
    }
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        archive.comment = b"A comment may spell PK\5\6 and go on for the length of an end record."
    return out.getvalue()


def main() -> None:
    long = {"ramp": np.arange(300_000, dtype=np.int32) % 7}
    files = {
        "version1.npy": npy(GRID),
        "version2.npy": npy(GRID, 2),
        "version3.npy": npy(GRID, 3),
        "fortran.npy": npy(np.asfortranarray(np.arange(24, dtype=np.int32).reshape(2, 3, 4))),
        "stored.npz": npz(PAIR, io.BytesIO()),
        "deflated.npz": npz(PAIR, io.BytesIO(), compressed=True),
        "streamed.npz": npz(PAIR, Unseekable(), compressed=True),
        "zip64.npz": zip64(),
        "rezipped.npz": rezipped(),
        "long.npz": npz(long, io.BytesIO(), compressed=True),
        "types.npz": npz(every_type(), io.BytesIO(), compressed=True),
        "unsupported.npz": npz(unsupported(), io.BytesIO(), compressed=True),
    }
    FIXTURES.mkdir(exist_ok=True)
    for name, content in files.items():
        (FIXTURES / name).write_bytes(content)


if __name__ == "__main__":
    main()
