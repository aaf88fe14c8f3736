"""Samples GWTC-3 with weir-population, and prints the posterior beside the reference.

The data are under $WEIR_DATA_DIR/gwtc3. The exit status is 1 if the two disagree.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77

# The 90% interval of the rate at z = 0.2, from arXiv:2111.03634.
PUBLISHED_RATE = (17.9, 44.0)

Table = dict[str, dict[str, float]]


def read_table(path: Path) -> Table:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    header, *rows = csv.reader(lines)
    return {row[0]: dict(zip(header[1:], map(float, row[1:]), strict=True)) for row in rows}


def agrees(found: Table, reference: Table, *, short: bool) -> bool:
    """A short chain is only held to lie within the bulk of the posterior."""
    print("| | weir | Reference | Shift, sd | Ratio of sds | R-hat |\n|---|---|---|---:|---:|---:|")
    good = PUBLISHED_RATE[0] < found["rate_z02"]["mean"] < PUBLISHED_RATE[1]
    for name, theirs in reference.items():
        ours = found[name]
        shift = (ours["mean"] - theirs["mean"]) / theirs["sd"]
        ratio = ours["sd"] / theirs["sd"]
        print(
            f"| {name} | {ours['mean']:.3g} ± {ours['sd']:.2g} "
            f"| {theirs['mean']:.3g} ± {theirs['sd']:.2g} "
            f"| {shift:+.2f} | {ratio:.2f} | {ours['rhat']:.3f} |"
        )
        close = abs(shift) < 0.15 and abs(ratio - 1) < 0.15 and ours["rhat"] < 1.01
        good &= abs(shift) < 1 if short else close
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="weir-population")
    parser.add_argument("--short", action="store_true", help="2 x (150 + 100) iterations")
    parser.add_argument(
        "--out", type=Path, help="a folder to keep the run in, or to resume it from"
    )
    arguments = parser.parse_args()
    if not os.environ.get("WEIR_DATA_DIR"):
        print("Set WEIR_DATA_DIR to the folder that holds gwtc3/.")
        return SKIPPED
    data = Path(os.environ["WEIR_DATA_DIR"]) / "gwtc3"
    lengths = "--warmup=150 --draws=100 --max-depth=5" if arguments.short else "--draws=3000"
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        files = [f"--events={data}/posteriors.npz", f"--injections={data}/injections.npz"]
        command = [arguments.program, "sample", *files, f"--out={out}", "--resume"]
        subprocess.run([*command, *lengths.split()], check=True)
        found = read_table(out / "summary.csv")
    return int(
        not agrees(found, read_table(data / "posterior.reference.csv"), short=arguments.short)
    )


if __name__ == "__main__":
    sys.exit(main())
