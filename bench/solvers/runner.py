"""Runs a program of programs.cc, and times a peer in the same way."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SECONDS = 0.3


@dataclass
class Run:
    report: dict[str, float]
    outputs: list[np.ndarray]


def run_program(
    executable: Path, name: str, inputs: dict[str, Any], seconds: float = SECONDS, threads: int = 0
) -> Run:
    arrays: dict[str, Any] = {
        key: np.frombuffer(value.encode(), np.uint8) if isinstance(value, str) else value
        for key, value in inputs.items()
    }
    environment = {**os.environ, **({"WEIR_NUM_THREADS": str(threads)} if threads else {})}
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, **arrays)
        command = [str(executable), name, str(given), str(found), "--seconds", str(seconds)]
        report = json.loads(subprocess.check_output(command, env=environment))
        if not found.exists():
            return Run(report, [])
        with np.load(found) as file:
            return Run(report, [file[str(k)] for k in range(len(file))])


def median_ms(call: Callable[[], object]) -> float:
    """Times warm calls as the suite's harness does."""
    times: list[float] = []
    while sum(times) < SECONDS or (len(times) < 3 and sum(times) < 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median_low(times)
