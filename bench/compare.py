"""Times weir and its peer in turn, checks that they agree, and prints a Markdown table."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]
Runs: TypeAlias = dict[str, list[Row]]  # For each variant, a row from each round.

# Differences are measured against the largest leading value of the same result, since an element
# that is a sum may have cancelled. In f32 the peer is the less accurate side: it adds in f32, and
# weir in f64 except within matrix products. The tolerance has to allow for the peer's error.
F64_TOLERANCE = 1e-8
F32_TOLERANCE = 1e-4
# The samplers draw different numbers, so their posterior means differ by Monte Carlo error.
MONTE_CARLO_TOLERANCE = 0.15
TOLERANCES = {
    "reaction value": F32_TOLERANCE,
    "reaction grad": F32_TOLERANCE,
    "reaction_coupled value": F32_TOLERANCE,
    "reaction_coupled grad": F32_TOLERANCE,
    "heat value": F32_TOLERANCE,
    "pairwise grad": F32_TOLERANCE,
    "mlp grad": F32_TOLERANCE,
    "convert narrow": 0.0,
    "convert widen and sum": F32_TOLERANCE,
    "stream triad": F32_TOLERANCE,
    "stream sum": F32_TOLERANCE,
    "normal value": F32_TOLERANCE,
    "matmul f32": F32_TOLERANCE,
    "eight_schools run": MONTE_CARLO_TOLERANCE,
    "eight_schools step": MONTE_CARLO_TOLERANCE,
}

COLUMNS = (
    "Workload",
    "weir, ms",
    "Peer, ms",
    "Times as fast",
    "weir's temporaries, MiB",
    "Peer's, MiB",
    "weir's first call, ms",
    "Peer's, ms",
)


def output_of(command: list[str], environment: dict[str, str] | None = None) -> list[str]:
    result = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed with status {result.returncode}.")
    return result.stdout.splitlines()


def peer_environment(threads: int) -> dict[str, str]:
    """OpenBLAS gets as many threads as weir, and its own choice of kernels."""
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in pinned}
    return environment | {"OPENBLAS_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu"}


def run_in_turn(program: str, workload: str, rounds: int) -> tuple[Runs, Runs]:
    """Alternating makes a machine's slow spells fall on both sides."""
    ours: Runs = defaultdict(list)
    theirs: Runs = defaultdict(list)
    peer = [sys.executable, str(Path(__file__).with_name("peer.py")), workload]
    on_cpu = {**os.environ, "WEIR_DEVICE": "cpu"}
    for done in range(rounds):
        print(f"{workload}: round {done + 1} of {rounds}", file=sys.stderr)
        rows = [json.loads(line) for line in output_of([program, workload], on_cpu)]
        for row in rows:
            ours[row["variant"]].append(row)
        for row in map(json.loads, output_of(peer, peer_environment(rows[0]["threads"]))):
            theirs[row["variant"]].append(row)
    return ours, theirs


def difference(ours: Row, theirs: Row) -> float:
    """The largest relative difference. It is infinite for other shapes, or values not finite."""
    left, right = ours["leading_values"], theirs["leading_values"]
    if list(map(len, left)) != list(map(len, right)):
        return math.inf
    worst = 0.0
    for a, b in zip(left, right, strict=True):
        if not all(value is not None and math.isfinite(value) for value in a + b):
            return math.inf
        scale = max(map(abs, b)) or 1.0
        worst = max(worst, *(abs(x - y) / scale for x, y in zip(a, b, strict=True)))
    return worst


def disagreements(name: str, ours: list[Row], rivals: list[list[Row]]) -> Iterator[str]:
    tolerance = TOLERANCES.get(name, F64_TOLERANCE)
    for theirs in rivals:
        a, b = max(zip(ours, theirs, strict=True), key=lambda pair: difference(*pair))
        if difference(a, b) > tolerance:
            yield (
                f"{name} differs by {difference(a, b):.1e}, and {tolerance:.0e} is allowed.\n"
                f"  weir: {a['leading_values']}\n  peer: {b['leading_values']}"
            )


def median(rows: list[Row], field: str = "run_s") -> float:
    return float(statistics.median(row[field] for row in rows))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def mebibytes(row: Row) -> str:
    return "-" if row.get("temporary_bytes") is None else figure(row["temporary_bytes"] / 2**20)


def first_call(rows: list[Row]) -> str:
    return figure(1e3 * median(rows, "first_call_s")) if "first_call_s" in rows[0] else "-"


def styles_of(variant: str) -> tuple[str, ...]:
    """The peer's variants that do the job of one of weir's."""
    return variant, f"{variant} plain", f"{variant} tuned"


def table_row(name: str, ours: list[Row], theirs: list[Row]) -> tuple[str, ...]:
    style = theirs[0]["variant"].removeprefix(ours[0]["variant"]).strip()
    return (
        name,
        figure(1e3 * median(ours)),
        figure(1e3 * median(theirs)) + (f" ({style})" if style else ""),
        figure(median(theirs) / median(ours)),
        mebibytes(ours[0]),
        mebibytes(theirs[0]),
        first_call(ours),
        first_call(theirs),
    )


def choose(program: str, names: list[str]) -> list[str]:
    known = output_of([program, "--list"])
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"No workload '{unknown[0]}'. There are: {', '.join(known)}")
    names = names or known
    skipped = [name for name in names if name.startswith("population")]
    if os.environ.get("WEIR_DATA_DIR") or not skipped:
        return names
    advice = "Set WEIR_DATA_DIR to the folder that holds gwtc3/."
    print(f"Skipped {', '.join(skipped)}. {advice}", file=sys.stderr)
    return [name for name in names if name not in skipped]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="by default, all that weir-bench has")
    parser.add_argument("--weir", default="build/bin/weir-bench", help="the path of weir-bench")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    table: list[tuple[str, ...]] = [COLUMNS, ("---",) + ("---:",) * (len(COLUMNS) - 1)]
    faults: list[str] = []
    contenders: set[str] = set()
    for workload in choose(args.weir, args.workloads):
        ours, theirs = run_in_turn(args.weir, workload, args.rounds)
        for variant, rows in ours.items():
            name = f"{workload} {variant}"
            rivals = [theirs[style] for style in styles_of(variant) if style in theirs]
            faults += disagreements(name, rows, rivals)
            table.append(table_row(name, rows, min(rivals, key=median)))
            contenders |= {f"weir ({rows[0]['threads']} threads)", rivals[0][0]["peer"]}

    if contenders:
        for cells in table:
            print(f"| {' | '.join(cells)} |")
        print(f"\nRounds: {args.rounds}. Medians for {', '.join(sorted(contenders))}.")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
