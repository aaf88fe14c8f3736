#!/usr/bin/env python3
"""Checks the suite's forward waves against Devito's, and times the two in turn on the same cores.

Devito compiles C with OpenMP for the machine. Its field has a border of zeros, as in `wave_pad`.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.dont_write_bytecode = True

import numpy as np  # noqa: E402
from simulations import cube, plane  # noqa: E402
from twins import Inputs  # noqa: E402


def devito_wave(inputs: Inputs) -> Callable[[], float]:
    """A function that runs the wave from rest, and gives the same loss as the suite's programs."""
    os.environ |= {"DEVITO_LANGUAGE": "openmp", "DEVITO_LOGGING": "ERROR"}
    import devito

    speed, wavelet = inputs["speed"], inputs["wavelet"]
    grid = devito.Grid(speed.shape, extent=tuple(n - 1 for n in speed.shape))
    k = devito.Function(name="k", grid=grid)
    k.data[:] = (0.3 * speed) ** 2
    u = devito.TimeFunction(name="u", grid=grid, time_order=2, space_order=4)

    def points(name: str) -> devito.SparseTimeFunction:
        cells = inputs[name].T
        return devito.SparseTimeFunction(
            name=name, grid=grid, npoint=len(cells), nt=len(wavelet), coordinates=cells
        )

    sources, receivers = points("sources"), points("receivers")
    sources.data[:] = wavelet[:, None]
    step = devito.Eq(u.forward, 2 * u - u.backward + k * u.laplace)
    operator = devito.Operator(
        [step, sources.inject(u.forward, sources), receivers.interpolate(u.forward)],
        subs=grid.spacing_map,
    )

    def run() -> float:
        u.data_with_halo[:] = 0
        operator.apply(time_m=0, time_M=len(wavelet) - 1, nthreads=len(os.sched_getaffinity(0)))
        return 0.5 * float(np.square(np.asarray(receivers.data), dtype=float).sum())

    return run


def time_devito(inputs: Inputs) -> tuple[float, float]:
    """The median warm call in ms, and the loss."""
    run = devito_wave(inputs)
    loss, times = run(), []
    for _ in range(9):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times), loss


def time_weir(executable: Path, name: str, inputs: Inputs) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, allow_pickle=False, **inputs)
        report = subprocess.check_output([executable, name, given, results, "--seconds", "1"])
        with np.load(results) as file:
            return json.loads(report)["warm_ms"], float(file["0"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the suite's executables")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Program | weir, ms | Devito, ms | Devito's time over weir's |\n|---|---:|---:|---:|")
    for case, draw in ("2d", plane), ("3d", cube):
        inputs = draw(np.random.default_rng(0))
        ours = {"wave_roll": math.inf, "wave_pad": math.inf}
        theirs = math.inf
        for _ in range(options.rounds):
            with ProcessPoolExecutor(1, get_context("fork")) as process:
                ms, wanted = process.submit(time_devito, inputs).result()
            theirs = min(theirs, ms)
            for name, best in ours.items():
                ms, loss = time_weir(options.build / "simulations", name, inputs)
                if not math.isclose(loss, wanted, rel_tol=1e-3):
                    print(f"{name}:{case} gives {loss}, and Devito {wanted}.", file=sys.stderr)
                    return 1
                ours[name] = min(best, ms)
        for name, ms in ours.items():
            print(f"| `{name}:{case}` | {ms:.0f} | {theirs:.0f} | {theirs / ms:.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
