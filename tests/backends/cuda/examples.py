"""Runs each example on the GPU and on the CPU, and compares the numbers that they print.

Usage: examples.py FOLDER, the folder of the programs.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NUMBER = r"-?\d+\.?\d*(?:e[+-]?\d+)?"


def run(device, program, arguments):
    command = [Path(sys.argv[1]).resolve() / f"weir-{program}", *arguments.split()]
    environment = {**os.environ, "WEIR_DEVICE": device}
    done = subprocess.run(command, env=environment, check=False, capture_output=True, text=True)
    # Two iterations are too few to recover the wave speeds, and the program says so.
    if done.returncode != (1 if "not recovered" in done.stderr else 0):
        sys.exit(f"{command} failed on {device}: {done.stderr}")
    return done.stdout


def printed(program, arguments, pattern):
    """The numbers in what the pattern matches."""
    return lambda device: re.findall(
        NUMBER, " ".join(re.findall(pattern, run(device, program, arguments)))
    )


def sampled(program, arguments=""):
    """The first draws. Later ones part ways, as rounding errors grow."""

    def numbers(device):
        out = Path(f"{program}-{device}")
        run(device, program, f"{arguments} --chains 2 --warmup 3 --draws 2 --out {out}")
        rows = [row for row in (out / "chain_2.csv").read_text().splitlines() if row[0] != "#"]
        return ",".join(rows[1:]).split(",")

    return numbers


def likelihood(device):
    run(
        device, "population", f"simulate --out {device} --detections 6 --samples 30 --generated 900"
    )
    files = f"--events {device}/events.npz --injections {device}/injections.npz"
    at = "--at=3.4,1.1,5.08,4.8,86.9,0.039,33.7,3.6,2.9"
    found = json.loads(run(device, "population", f"evaluate {files} {at} --repeat 1 --json"))
    return [found["log_likelihood"], found["variance"], *found["gradient"]]


CHECKS = {
    "population evaluate": likelihood,
    "population sample": sampled(
        "population", "sample --events cpu/events.npz --injections cpu/injections.npz --max-depth 2"
    ),
    "reaction": printed("reaction", "--rings 3 1GiB 100KiB", r"Loss .*\]"),
    "wave": printed("wave", "--cells 32 --iterations 2 --budget 256KiB", r"misfit .*|field is \S+"),
    "navier-stokes": printed("navier-stokes", "--cells 16 --steps 3", r"falls from .*|predicts .*"),
    "seismic": printed("seismic", "--cells 16 --iterations 1", r"predicts .*|misfit is \S+"),
    "topology": printed("topology", "--height 4 --iterations 2", r"compliance .*|predicts .*"),
    "convert": printed("convert", "--log2-size 18 --budget 1MiB", r"The sum is \d+"),
    **{
        name: sampled(name)
        for name in ("eight-schools", "garch", "gp-regression", "hmm", "lynx-hare")
    },
}


def main():
    failures = 0
    for name, numbers in CHECKS.items():
        expected, found = ([float(x) for x in numbers(device)] for device in ("cpu", "cuda"))
        pairs = zip(expected, found, strict=True)
        agrees = expected and all(math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-9) for a, b in pairs)
        print(
            name,
            f"agrees in {len(found)} numbers" if agrees else f"FAILED: {found} {expected}",
            flush=True,
        )
        failures += not agrees
    return failures


if __name__ == "__main__":
    sys.argv[1] = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(main())
