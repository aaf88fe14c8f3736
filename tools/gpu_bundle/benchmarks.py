"""The groups that time weir beside JAX, and hold the times against weir's aims."""

import json
import os
import sys
from collections.abc import Iterator

from compare import disagreements, styles_of
from harness import BENCH, HERE, Group, Outcome, Verdict
from probes import copy_bandwidth
from tables import Row, figure

LEAST_SHARE_OF_COPY = 0.85
MOST_HOST_CORES = 0.05
LEAST_SPEED_UP = 2

# These read each argument once, write each result once, and do little else.
MEMORY_BOUND = ("stream", "convert")
# The workloads that are to beat JAX, in the variants that a user waits for.
# The most important come first, in case the time runs out.
RACED = {
    "population_large": ("value", "grad"),
    "population_nuts": ("step",),
    "reaction": ("value", "grad"),
    "eight_schools": ("run", "step"),
}
AIMED = (*RACED, *MEMORY_BOUND)

# The group `kernels` profiles the first, and times the second.
PROFILED = "population_large"
PRIMITIVES = "primitives"

# The suite has no tiny sizes, so a rehearsal takes a program that is small as it stands.
REHEARSED_FROM_SUITE = "ode:check"

JAX_MODES = {
    "graphs off": "--xla_gpu_enable_command_buffer=",
    "graphs and loops on": "--xla_gpu_enable_command_buffer=+WHILE,+CONDITIONAL "
    "--xla_gpu_graph_min_graph_size=1",
}
COLUMNS = (
    "Workload",
    "weir, ms",
    *(f"JAX with {mode}, ms" for mode in JAX_MODES),
    "Times as fast as the faster",
)


def rows_of(outcome: Outcome) -> list[Row]:
    lines = outcome.out.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]


def patience(group: Group) -> float:
    """A process that is stuck must leave time for the workloads after it."""
    return group.seconds_left() / 2


def time_weir(group: Group, arguments: list[str]) -> list[Row]:
    # With no cache on disk, a first call compiles as JAX's does.
    outcome = group.run_weir([BENCH, *arguments], {"WEIR_CACHE_LIMIT": "0"}, patience(group))
    group.succeeded(f"weir on {arguments[-1]}", outcome)
    if "graph was refused" in outcome.errors:
        group.record("FAILED", f"{arguments[-1]}: {outcome.errors.strip()}")
    return rows_of(outcome)


def jax_variables(group: Group, mode: str) -> dict[str, str]:
    return {
        "JAX_PLATFORMS": "cpu" if group.host.rehearsing else "cuda",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {JAX_MODES[mode]}".strip(),
    }


def time_jax(group: Group, arguments: list[str], mode: str) -> list[Row]:
    command = [sys.executable, str(HERE / "peer.py"), *arguments]
    outcome = group.run(command, jax_variables(group, mode), patience(group))
    group.succeeded(f"JAX on {arguments[-1]}, with {mode}", outcome)
    return rows_of(outcome)


def share_of_copy(row: Row, copy: float) -> float:
    """The rate at which arguments and results pass, over that of a copy on the device."""
    return float(row["operand_bytes"] / row["queued_s"] / copy)


def aims_of(row: Row, speed_up: float | None, copy: float | None) -> Iterator[tuple[str, bool]]:
    """What was found, beside its aim, and whether that is met."""
    if row["workload"] in MEMORY_BOUND and copy is not None:
        share = share_of_copy(row, copy)
        text = f"{share:.0%} of copy bandwidth, for an aim of {LEAST_SHARE_OF_COPY:.0%}"
        yield text, share >= LEAST_SHARE_OF_COPY
    if (cores := row.get("host_cores")) is not None:
        text = f"{cores:.1%} of a host core, for an aim of under {MOST_HOST_CORES:.0%}"
        yield text, cores < MOST_HOST_CORES
    if row["variant"] in RACED.get(row["workload"], ()) and speed_up is not None:
        text = f"{figure(speed_up)} times JAX's speed, for an aim of {LEAST_SPEED_UP}"
        yield text, speed_up >= LEAST_SPEED_UP


def judge(group: Group, row: Row, peers: list[list[Row]], copy: float | None) -> list[str]:
    """Records whether the values agree and the aims are met, and returns a row of the table."""
    name = f"{row['workload']} {row['variant']}"
    rivals = [[r for r in rows if r["variant"] in styles_of(row["variant"])] for rows in peers]
    faults = list(disagreements(name, [row], [[r] for rows in rivals for r in rows]))
    if faults:
        group.record("FAILED", faults[0])
    elif any(rivals):
        group.record("ok")
    times = [min((r["run_s"] for r in rows), default=None) for rows in rivals]
    speed_up = min((time / row["run_s"] for time in times if time is not None), default=None)
    for text, met in aims_of(row, speed_up, copy):
        verdict = "Not judged" if group.host.rehearsing else "Met" if met else "MISSED"
        group.record("ok" if met or group.host.rehearsing else "note", f"{verdict}: {name}, {text}")
    cells = ["-" if time is None else figure(1e3 * time) for time in (row["run_s"], *times)]
    return [name, *cells, "-" if speed_up is None else figure(speed_up)]


def has_its_data(group: Group, workload: str) -> bool:
    """Missing data fail a run on a GPU, since a workload that was asked for is not timed."""
    if not workload.startswith("population") or os.environ.get("WEIR_DATA_DIR"):
        return True
    verdict: Verdict = "skipped" if group.host.rehearsing else "UNFINISHED"
    group.record(verdict, f"{workload}: the bundle has no data, and WEIR_DATA_DIR is not set")
    return False


def arguments_for(group: Group, workload: str) -> list[str]:
    return ["--tiny", workload] if group.host.rehearsing else [workload]


def compare_workloads(group: Group, workloads: list[str]) -> None:
    """All of weir is timed before any of JAX, whose compiling may use up the time."""
    copy = copy_bandwidth(group) if set(workloads) & {*MEMORY_BOUND, PRIMITIVES} else None
    if copy is not None:
        group.host.say(f"- A copy reads and writes {figure(copy / 1e9)} GB/s.")
    timed: dict[str, list[Row]] = {}
    for workload in workloads:
        if has_its_data(group, workload):
            timed[workload] = time_weir(group, arguments_for(group, workload))
            for row in timed[workload]:
                text = f"- {workload} {row['variant']}: weir takes {figure(1e3 * row['run_s'])} ms"
                if workload == PRIMITIVES and copy is not None:
                    text += f", at {share_of_copy(row, copy):.0%} of copy bandwidth"
                group.host.say(f"{text}.")
    table = []
    for workload, rows in timed.items():
        if rows:
            peers = [time_jax(group, arguments_for(group, workload), mode) for mode in JAX_MODES]
            table += [judge(group, row, peers, copy) for row in rows]
    if table:
        group.host.say("")
        group.host.table(COLUMNS, table)


def kernels(group: Group) -> None:
    if has_its_data(group, PROFILED):
        command = [BENCH, "--profile", *arguments_for(group, PROFILED)]
        outcome = group.run_weir(command, most=patience(group))
        if group.succeeded(f"The profile of {PROFILED}", outcome):
            group.record("ok")
            group.host.say(f"```\n{outcome.out.strip()}\n```\n")
    compare_workloads(group, [PRIMITIVES])


def aims(group: Group) -> None:
    compare_workloads(group, list(AIMED))


def suite(group: Group) -> None:
    """The driver prints each program's row as it ends, so a run that is cut short keeps those."""
    command = [
        sys.executable,
        str(HERE / "suite/driver.py"),
        str(HERE / "bin"),
        str(HERE / "suite"),
    ]
    command += ["--rounds", "1"]
    if group.host.rehearsing:
        command += ["--seconds", "0", REHEARSED_FROM_SUITE]
    outcome = group.run_weir(command, jax_variables(group, "graphs and loops on"))
    group.host.say(outcome.out.strip())
    if group.succeeded("The suite", outcome):
        group.record("ok")


def benchmarks(group: Group) -> None:
    listing = group.run_weir([BENCH, "--list"])
    group.succeeded("Listing the workloads", listing)
    others = [name for name in listing.out.split() if name not in (*AIMED, PRIMITIVES)]
    compare_workloads(group, others)
