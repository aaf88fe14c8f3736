#!/usr/bin/env python3
"""Lists the kernels of the workloads and of the suite, as they are planned for an H100.

They are compiled by NVRTC for sm_90, on the simulated driver. Nothing is timed. The exit status is
1 if a kernel spills, or has over a million points and fewer blocks than the multiprocessors.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SUITE = Path(__file__).resolve().parents[2] / "bench/suite"
MULTIPROCESSORS = 132
MANY_POINTS = 1_000_000
COLUMNS = ("name", "blocks", "threads", "points", "bytes", "registers", "spill_bytes")


def simulated_h100(build: Path) -> dict[str, str]:
    libraries = ("WEIR_CUDA_DRIVER", "WEIR_CUBLAS", "WEIR_CUSOLVER", "WEIR_CUFFT")
    return {
        **os.environ,
        **dict.fromkeys(libraries, str(build / "lib/libweir_simulated_cuda.so")),
        "WEIR_NVRTC": str(build / "lib/libweir_simulated_nvrtc.so"),
        "WEIR_DEVICE": "cuda",
        "WEIR_SIMULATED_COMPUTE_CAPABILITY": "90",
        "WEIR_SIMULATED_MULTIPROCESSORS": str(MULTIPROCESSORS),
        "WEIR_SIMULATED_MEMORY_BYTES": str(80 << 30),
    }


def compile_workloads(build: Path, names: list[str], folder: Path) -> Iterator[Path]:
    lists = folder / "workloads"
    lists.mkdir()
    command = [str(build / "bin/weir-compile-workloads"), str(lists), *names]
    subprocess.run(command, env=simulated_h100(build), check=True)
    yield from sorted(lists.iterdir())


def compile_suite(build: Path, names: list[str], folder: Path) -> Iterator[Path]:
    """A program is compiled before it runs, and the limit on instructions then stops it."""
    sys.path.insert(0, str(SUITE))
    import driver

    driver.load_programs(SUITE)
    for name, (group, program) in driver.PROGRAMS.items():
        if not {name, group, program.stem} & set(names or driver.GROUPS):
            continue
        driver.save_inputs(program, folder / "in.npz")
        command = [build / "bin/suite" / group, program.stem, folder / "in.npz", folder / "out.npz"]
        variables = {
            "WEIR_CUDA_KERNELS": str(folder / name),
            "WEIR_SIMULATED_INSTRUCTION_LIMIT": "100",
        }
        done = subprocess.run(
            [*map(str, command), "--seconds", "0", "--memory-limit", str(program.memory_limit)],
            env=simulated_h100(build) | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode == 0:  # It may have only library calls, or be refused by its budget.
            (folder / name).touch()
        elif not (folder / name).exists():
            print(f"{name}: {done.stderr.strip()[:500]}", file=sys.stderr)
        yield folder / name


def print_kernels(listing: Path) -> list[str]:
    """Prints a row for each kernel of a program, and returns what is wrong with them."""
    if not listing.exists():
        return [f"{listing.name} was not compiled."]
    faults = []
    for line in listing.read_text().splitlines():
        for kernel in json.loads(line)["kernels"]:
            cells = [listing.name, *(str(kernel[column]) for column in COLUMNS)]
            print("| " + " | ".join(cells) + " |", flush=True)
            which = f"{listing.name}: {kernel['name']}"
            if kernel["registers"] == 0:
                faults.append(f"{which} is not in NVRTC's log.")
            if kernel["spill_bytes"] > 0:
                faults.append(f"{which} spills {kernel['spill_bytes']} bytes.")
            if kernel["points"] > MANY_POINTS and kernel["blocks"] < MULTIPROCESSORS:
                faults.append(
                    f"{which} has {kernel['blocks']} blocks for {kernel['points']} points."
                )
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--workloads", nargs="*", metavar="NAME", help="only these, or all of them")
    parser.add_argument("--suite", nargs="*", metavar="NAME", help="only these, or its main groups")
    options = parser.parse_args()
    if options.workloads is None and options.suite is None:
        options.workloads = options.suite = []
    print("| program | " + " | ".join(COLUMNS) + " |\n|---|---|" + "---:|" * (len(COLUMNS) - 1))
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        for names, compiled in (
            (options.workloads, compile_workloads),
            (options.suite, compile_suite),
        ):
            if names is not None:
                for listing in compiled(options.build.resolve(), names, Path(folder)):
                    faults += print_kernels(listing)
    print("", *faults or ["No kernel spills, and every large one fills the card."], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
