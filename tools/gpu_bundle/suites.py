"""The groups that run cuda_tests, each test in a process of its own."""

import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from harness import TESTS, Group

T = TypeVar("T")

# A test that takes longer is stuck, and must leave time for the others.
TEST_SECONDS = 60

# ctest runs them all on the simulated driver, so a rehearsal takes only a few quick ones.
REHEARSED = "GpuPlacement.*:GpuErrors.*:Shard/Gpu.RunsTheOperationTable/0"

# For each of compute-sanitizer's tools, tests whose kernels have what it looks for.
SANITIZED = {
    "memcheck": "GpuKernels.Reduce*:GpuKernels.Scatter*:GpuKernels.SumAndSort*:"
    "GpuKernels.Multiply*:GpuLoops.RunInEveryScope:GpuTransfers.StreamHost*:GpuErrors.*:"
    "GpuLibraries.*",
    "racecheck": "GpuKernels.ReduceAlong*:GpuKernels.SumAndSort*:GpuLoops.GiveARow*:"
    "GpuLibraries.SortSeveral*",
    "synccheck": "GpuKernels.ReduceAlong*:GpuLoops.RunInEveryScope:GpuLoops.GiveEachLane*",
}


def list_tests(group: Group, pattern: str) -> list[str]:
    outcome = group.run_weir([TESTS, "--gtest_list_tests", f"--gtest_filter={pattern}"])
    names, suite = [], ""
    for line in outcome.out.splitlines():
        word = line.partition("#")[0].strip()
        if line.startswith(" "):
            names.append(suite + word)
        else:
            suite = word
    if group.succeeded("Listing the tests", outcome) and not names:
        group.record("FAILED", f"No test matches {pattern}")
    return names


def in_parallel(group: Group, action: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(group.host.jobs) as pool:
        try:
            list(pool.map(action, items))
        except BaseException:
            group.stop()
            raise


def run_tests(group: Group, graphs: bool) -> None:
    def run(name: str) -> None:
        mode = {"WEIR_CUDA_GRAPHS": str(int(graphs))}
        limit = group.host.time_limit(TEST_SECONDS)
        if group.succeeded(name, group.run_weir([TESTS, f"--gtest_filter={name}"], mode, limit)):
            group.record("ok")

    in_parallel(group, run, list_tests(group, REHEARSED if group.host.rehearsing else "*"))
    group.host.say(f"- {group.verdicts['ok']} tests passed.")


def tests(group: Group) -> None:
    run_tests(group, graphs=True)


def stream_tests(group: Group) -> None:
    run_tests(group, graphs=False)


def find_sanitizer() -> str | None:
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders = [*os.get_exec_path(), *(str(Path(home, "bin")) for home in homes if home)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitizer(group: Group) -> None:
    jobs = []
    for tool, patterns in SANITIZED.items():
        jobs += [(tool, name) for each in patterns.split(":") for name in list_tests(group, each)]
    program = find_sanitizer()
    if group.host.rehearsing or program is None:
        why = "needs a GPU" if group.host.rehearsing else "is not installed"
        group.record("skipped", f"{len(jobs)} runs, as compute-sanitizer {why}")
        return

    def run(job: tuple[str, str]) -> None:
        tool, name = job
        # Without graphs, a report names the launch. weir expects some of the driver's errors.
        options = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        command = [program, *options, TESTS, f"--gtest_filter={name}"]
        outcome = group.run_weir(command, {"WEIR_CUDA_GRAPHS": "0"}, TEST_SECONDS)
        if "Device not supported" in outcome.out + outcome.errors:
            group.record("skipped", f"{tool} of {name}: compute-sanitizer refuses this device")
        elif group.succeeded(f"{tool} of {name}", outcome):
            group.record("ok", f"{tool} of {name}: clean")

    in_parallel(group, run, jobs)
