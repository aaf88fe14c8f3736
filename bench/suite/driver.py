#!/usr/bin/env python3
"""Checks weir's programs against their JAX twins, and times the two in turn.

The last line gives the count, the geometric mean of JAX's time over weir's, and the worst program.
The exit status is 1 if a program is wrong or fails, or if a figure is under the one wanted.
"""

import argparse
import ctypes
import importlib.util
import json
import math
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True

import numpy as np  # noqa: E402
from twins import Program, for_weir, real_parts, run_twin  # noqa: E402

GROUPS = ("arrays", "derivatives", "simulations")
FURTHER_GROUPS = ("fields", "numerics")  # These run only if they are named.
TOLERANCE = {"float32": 1e-4, "float64": 1e-8}  # Of an output's largest element. Others are exact.
REFUSED_RATIO = 0.1
PROGRAMS: dict[str, tuple[str, Program]] = {}  # With its group. A forked process inherits these.


@dataclass
class Row:
    group: str
    program: Program
    weir_ms: float = math.inf
    jax_ms: float = math.inf
    first_ms: float = math.inf
    temporary_bytes: float = math.inf
    jax_temporary_bytes: float = math.inf
    estimated_ms: float = math.inf
    error: float = 0.0
    refused: bool = False
    problem: str = ""

    @property
    def ratio(self) -> float:
        return REFUSED_RATIO if self.refused else self.jax_ms / self.weir_ms

    @property
    def counted(self) -> bool:
        return self.program.counted and not self.problem


def load_programs(source: Path) -> None:
    for group in GROUPS + FURTHER_GROUPS:
        spec = importlib.util.spec_from_file_location(group, source / f"{group}.py")
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        for program in sorted(module.PROGRAMS, key=lambda program: program.name):
            PROGRAMS[program.name] = group, program


def keep_freed_memory() -> None:
    """weir caches freed memory. Let glibc do so for JAX, or each call pays for page faults."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        sizes = {trim_threshold: 1 << 30, top_pad: 64 << 20, mmap_threshold: 32 << 20}
        for parameter, size in sizes.items():
            mallopt(parameter, size)


def twin_process(name: str, seconds: float) -> tuple[float, float, list[np.ndarray]]:
    keep_freed_memory()
    return run_twin(PROGRAMS[name][1], seconds)


def check(row: Row, ours: list[np.ndarray], theirs: list[np.ndarray]) -> None:
    ours, theirs = real_parts(ours), real_parts(theirs)
    found, wanted = ([f"{a.dtype}{list(a.shape)}" for a in side] for side in (ours, theirs))
    if found != wanted:
        row.problem = f"WRONG: gives {' '.join(found)} for {' '.join(wanted)}"
        return
    for i, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        apart = np.abs(got.astype(float) - want).max() / (np.abs(want.astype(float)).max() or 1)
        row.error = max(row.error, float(apart))
        usual = TOLERANCE.get(want.dtype.name, 0)
        if not apart <= (usual and max(usual, row.program.tolerance)):  # A NaN fails too.
            row.problem = f"WRONG: output {i} differs by {apart:.1e}"


def save_inputs(program: Program, file: Path) -> None:
    np.savez(file, allow_pickle=False, **for_weir(program.inputs(), program.whole_complex))


def measure(row: Row, options: argparse.Namespace, folder: Path) -> None:
    """Keeps each side's best round. No process outlives its turn, so neither disturbs the other."""
    program, inputs, outputs = row.program, folder / "in.npz", folder / "out.npz"
    save_inputs(program, inputs)
    command = [options.build.resolve() / row.group, program.stem, inputs, outputs]
    command += ["--seconds", str(options.seconds), "--memory-limit", str(program.memory_limit)]
    if options.plans:
        command += ["--plan", options.plans / f"{program.name.replace(':', '-')}.txt"]
    for _ in range(options.rounds):
        outputs.unlink(missing_ok=True)
        done = subprocess.run(command, capture_output=True, text=True)
        report = {} if done.returncode else json.loads(done.stdout)
        row.refused = "refused" in report
        if done.returncode or (row.refused and not program.memory_limit):
            row.problem = f"FAILED with status {done.returncode}"
            print(done.stderr, file=sys.stderr)
            return
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            twin = process.submit(twin_process, program.name, options.seconds)
            jax_ms, row.jax_temporary_bytes, theirs = twin.result()
        row.jax_ms = min(row.jax_ms, jax_ms)
        if row.refused:
            return
        row.weir_ms = min(row.weir_ms, report["warm_ms"])
        row.first_ms = min(row.first_ms, report["first_ms"])
        row.temporary_bytes = report["temporary_bytes"]
        row.estimated_ms = report["estimated_ms"]
        with np.load(outputs) as file:
            check(row, [file[str(i)] for i in range(len(file))], theirs)
        if row.problem:
            return


def show(value: float) -> str:
    return "-" if math.isinf(value) else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def line(name: str, *cells: str) -> str:
    return f"| {name:26} | " + " | ".join(f"{cell:>10}" for cell in cells) + " |"


def table_line(row: Row) -> str:
    return line(
        row.program.name,
        "refused" if row.refused else show(row.weir_ms),
        show(row.jax_ms),
        show(row.ratio) if row.counted else "-",
        show(row.first_ms),
        show(row.estimated_ms),
        show(row.temporary_bytes / 1024),
        show(row.jax_temporary_bytes / 1024),
        row.problem or ("-" if row.refused else f"{row.error:.0e}"),
    )


def summarise(label: str, rows: list[Row]) -> tuple[float, float]:
    """Prints and gives the geometric mean and the least of the ratios, or NaNs without any."""
    counted = [row for row in rows if row.counted]
    text, mean, least = f"{label}: {len(counted)} programs", math.nan, math.nan
    if counted:
        worst = min(counted, key=lambda row: row.ratio)
        mean, least = statistics.geometric_mean(row.ratio for row in counted), worst.ratio
        text += f", geometric mean of JAX/weir {mean:.3f}, worst {worst.program.name} {least:.3f}"
        near = sum(0.5 <= row.estimated_ms / row.weir_ms <= 2 for row in counted)
        text += f", {near} estimated within a factor of two"
    if bad := [row.program.name for row in rows if row.problem]:
        text += f"; wrong or failed: {' '.join(bad)}"
    print(text)
    return mean, least


def parse() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the executables")
    parser.add_argument("source", type=Path, help="the folder with the twins")
    parser.add_argument("names", nargs="*", help="groups, programs or program:case")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--want-mean", type=float, help="the least geometric mean that passes")
    parser.add_argument("--want-least", type=float, help="the least single ratio that passes")
    parser.add_argument("--seconds", type=float, default=0.3, help="of warm calls in each turn")
    parser.add_argument("--plans", type=Path, help="a folder to write weir's plans to")
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if missing := [group for group in GROUPS if not (options.source / f"{group}.py").is_file()]:
        parser.error(f"there is no {missing[0]}.py in {options.source}")

    load_programs(options.source)
    keys = {name: {name, group, program.stem} for name, (group, program) in PROGRAMS.items()}
    chosen = set(options.names or GROUPS)
    if unknown := chosen.difference(*keys.values()):
        parser.error(f"there is no group or program named {', '.join(sorted(unknown))}")
    rows = [Row(*PROGRAMS[name]) for name in PROGRAMS if keys[name] & chosen]
    if missing := [row.group for row in rows if not (options.build / row.group).is_file()]:
        parser.error(f"there is no executable {missing[0]} in {options.build}")
    return options, rows


def main() -> int:
    options, rows = parse()
    if options.plans:
        options.plans.mkdir(parents=True, exist_ok=True)
    headings = (
        "weir ms",
        "JAX ms",
        "JAX/weir",
        "first ms",
        "estimate",
        "temp KiB",
        "JAX KiB",
        "error",
    )
    print(line("program", *headings))
    print(line("-" * 26, *["-" * 9 + ":"] * len(headings)), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for row in rows:
            measure(row, options, Path(folder))
            print(table_line(row), flush=True)
    print()
    groups = list(dict.fromkeys(row.group for row in rows))
    if len(groups) > 1:
        for group in groups:
            summarise(group, [row for row in rows if row.group == group])
    figures = summarise(" ".join(options.names) or "all", rows)
    wanted = options.want_mean, options.want_least
    short = any(
        want is not None and not got >= want for got, want in zip(figures, wanted, strict=True)
    )
    return int(short or any(row.problem for row in rows))


if __name__ == "__main__":
    sys.exit(main())
