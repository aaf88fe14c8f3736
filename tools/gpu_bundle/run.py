#!/usr/bin/env python3
"""Checks weir on this host's first GPU, and times it beside JAX.

The environment is checked first in any case. WEIR_DATA_DIR names the folder that holds gwtc3/,
and is by default the data that were packed with this script.
The status is 1 if anything failed or did not finish. A missed aim is only reported.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import benchmarks
import probes
import suites
from harness import BENCH, HERE, SIMULATED, Group, Host, library_path

REHEARSAL = (
    "**SIMULATED: this is a rehearsal of the script. weir ran on a simulated driver and JAX on the "
    "CPU, at tiny sizes. No GPU took part, and no time or size here says anything about one.**"
)


class Job(NamedTuple):
    run: Callable[[Group], None]
    weight: int  # Each may take its share of the time that is left.
    about: str


# The groups run in this order, so that a run which is cut short has the most telling results.
JOBS = {
    "environment": Job(probes.environment, 30, "the GPU, the driver and NVIDIA's libraries"),
    "probes": Job(probes.probes, 60, "the driver's rules and costs, beside the simulated driver"),
    "tests": Job(suites.tests, 130, "the backend's tests, with graphs"),
    "aims": Job(benchmarks.aims, 240, "the workloads for which weir has aims, beside JAX"),
    "kernels": Job(benchmarks.kernels, 130, "a profile, and single kernels against a copy's speed"),
    "suite": Job(benchmarks.suite, 500, "the suite's programs, beside JAX; not run by default"),
    "stream-tests": Job(suites.stream_tests, 50, "the tests without graphs; not run by default"),
    "sanitizer": Job(suites.sanitizer, 60, "tests under compute-sanitizer; not run by default"),
    "benchmarks": Job(benchmarks.benchmarks, 400, "the other workloads; not run by default"),
}
NOT_BY_DEFAULT = ("suite", "stream-tests", "sanitizer", "benchmarks")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="groups:\n" + "\n".join(f"  {name:14}{job.about}" for name, job in JOBS.items()),
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a group, a workload, or all")
    parser.add_argument("--out", type=Path, default=Path("weir-gpu-results"), metavar="FOLDER")
    parser.add_argument(
        "--archive", type=Path, metavar="FILE", help="also keep the results in this one .tar.gz"
    )
    # Compiling takes most of a test's time.
    parser.add_argument(
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="tests at once, each with a context in the GPU's memory; by default one for each core",
    )
    parser.add_argument("--limit", type=float, default=570, help="seconds in all; by default 570")
    parser.add_argument("--rehearse", action="store_true", help="use the simulated driver")
    args = parser.parse_intermixed_args()
    if not 0 < args.limit < 1e6:
        parser.error("--limit must be a positive number of seconds")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    if args.archive and (args.archive.is_dir() or not args.archive.parent.is_dir()):
        parser.error("--archive must name a file in a folder that exists")
    data = os.environ.get("WEIR_DATA_DIR")
    if data and not Path(data, "gwtc3").is_dir():
        parser.error(f"WEIR_DATA_DIR is {data}, which holds no gwtc3/")
    return args


def choose(names: list[str], variables: dict[str, str]) -> dict[str, Job]:
    names = names or [name for name in JOBS if name not in NOT_BY_DEFAULT]
    jobs = {n: job for n, job in JOBS.items() if n == "environment" or n in names or "all" in names}
    if workloads := [name for name in names if name not in (*JOBS, "all")]:
        libraries = {"LD_LIBRARY_PATH": f"{variables['LD_LIBRARY_PATH']}:{HERE}/lib/fallback"}
        known = subprocess.check_output([BENCH, "--list"], env=libraries, text=True).split()
        if unknown := [name for name in workloads if name not in known]:
            sys.exit(f"No group or workload '{unknown[0]}'. There are: {' '.join([*JOBS, *known])}")
        run = partial(benchmarks.compare_workloads, workloads=workloads)
        jobs["workloads"] = Job(run, 50 * len(workloads), "")
    return jobs


def run_group(group: Group, job: Job) -> None:
    try:
        job.run(group)
    except Exception as error:  # The other groups are still worth the time on the GPU.
        group.record("FAILED", f"this script: {error!r}")
    finally:
        group.stop()


def pack_results(host: Host, groups: Iterable[str], archive: Path | None) -> None:
    """Replaces the archive in one step, so that a run that is killed leaves a whole one."""
    if archive is None:
        return
    unfinished = archive.with_name(f"{archive.name}.part")
    with tarfile.open(unfinished, "w:gz") as packed:
        for file in (host.summary, *map(host.log_of, groups)):
            packed.add(file, f"weir-gpu-results/{file.name}")
    unfinished.replace(archive)


def run_jobs(host: Host, jobs: dict[str, Job], limit: float, archive: Path | None) -> bool:
    deadline = time.monotonic() + limit
    weights = sum(job.weight for job in jobs.values())
    results = dict.fromkeys(jobs, ("NOT RUN", "", ""))
    started = []
    for name, job in jobs.items():
        start = time.monotonic()
        group = Group(host, name, (deadline - start) * job.weight / weights)
        started.append(name)
        weights -= job.weight
        host.heading(name)
        run_group(group, job)
        result = "FAILED" if not group.passed() else "passed" if group.verdicts["ok"] else "skipped"
        counts = ", ".join(f"{count} {verdict}" for verdict, count in group.verdicts.items())
        results[name] = (result, counts, f"{time.monotonic() - start:.0f}")
        pack_results(host, started, archive)
        if name == "environment" and not group.passed():
            break
    host.heading("Summary")
    host.table(("Group", "Result", "Checks", "Seconds"), [(n, *r) for n, r in results.items()])
    passed = all(result in ("passed", "skipped") for result, _, _ in results.values())
    host.say(f"\n{'Passed' if passed else 'FAILED'}. Each command's output is in {host.out}.")
    if host.rehearsing:
        host.say(f"\n{REHEARSAL}")
    pack_results(host, started, archive)
    return passed


def main() -> int:
    args = parse()
    if not os.environ.get("WEIR_DATA_DIR") and (HERE / "data").is_dir():
        os.environ["WEIR_DATA_DIR"] = str(HERE / "data")
    with tempfile.TemporaryDirectory(prefix="weir-modules-") as cache:
        variables = {
            "LD_LIBRARY_PATH": library_path(),
            "WEIR_DEVICE": "cuda",
            "WEIR_CACHE_DIR": cache,
            "WEIR_TEST_OPERATIONS": str(HERE / "operations"),
        }
        jobs = choose(args.names, variables)
        if args.rehearse:
            variables |= SIMULATED
        host = Host(args.out, args.rehearse, variables, args.jobs)
        host.out.mkdir(parents=True, exist_ok=True)
        host.summary.write_text("")
        version = (HERE / "VERSION").read_text().strip()
        host.say(f"# weir {version}, {time.strftime('%Y-%m-%d %H:%M %Z')}")
        if host.rehearsing:
            host.say(f"\n{REHEARSAL}")
        return 0 if run_jobs(host, jobs, args.limit, args.archive) else 1


if __name__ == "__main__":
    sys.exit(main())
