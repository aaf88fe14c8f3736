"""The groups that ask weir-cuda-probe: what is installed, and how the driver behaves.

Run as a program while the bundle is packed, this records the simulated driver's answers, so that
they take none of the time on the GPU.
"""

import json
import math
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from harness import HERE, PROBE, SIMULATED, Group, Host, Outcome, library_path

# A probe that takes longer is stuck, and must leave time for the others.
PROBE_SECONDS = 15
# The simulated driver ends a process so if it has broken a rule, as some probes do on purpose.
BROKE_A_RULE = 86
# For each probe, what the simulated driver answers to each question about a rule.
SIMULATED_RULES = HERE / "simulated-rules.json"
# Variables that start so may change what is loaded, or what it computes.
NOTED_VARIABLES = ("WEIR_", "CUBLAS_", "CUSOLVER", "CUFFT_", "CUDA_VISIBLE", "NVIDIA_TF32", "XLA_")


def answers(outcome: Outcome, kind: str) -> dict[str, str]:
    lines = (line.split("\t") for line in outcome.out.splitlines())
    return {cells[1]: cells[2] for cells in lines if len(cells) == 3 and cells[0] == kind}


def find_library(group: Group, search: str, variable: str, soname: str) -> Outcome:
    """Where weir's own search fails, tries pip's folders, and tells weir of the one that loads."""
    outcome = group.run_weir([PROBE, search])
    if outcome.status == 0 or variable in os.environ or variable in group.host.variables:
        return outcome
    for folder in sys.path:
        for file in sorted(Path(folder).glob(f"nvidia/*/lib/{soname}")):
            found = group.run_weir([PROBE, search], {variable: str(file)})
            if found.status == 0:
                group.host.variables[variable] = str(file)
                return found
    return outcome


def environment(group: Group) -> None:
    host = group.host
    system = f"{platform.machine()}, {' '.join(platform.libc_ver())}, {os.cpu_count()} cores"
    group.record("ok", f"Host: {system}, Python {platform.python_version()}")
    if group.run_weir([PROBE, "--list"]).status != 0:
        host.variables["LD_LIBRARY_PATH"] += f":{HERE}/lib/fallback"
    for name, value in sorted(os.environ.items()):
        if name.startswith(NOTED_VARIABLES):
            group.record("note", f"{name} is set to {value}")
    if not host.rehearsing and shutil.which("nvidia-smi"):
        query = "--query-gpu=name,driver_version,memory.total,memory.used"
        for line in group.run(["nvidia-smi", query, "--format=csv,noheader"], {}).out.splitlines():
            group.record("ok", f"nvidia-smi: {line}")

    outcomes = {
        "The driver": group.run_weir([PROBE, "driver"]),
        "NVRTC": find_library(group, "nvrtc", "WEIR_NVRTC", "libnvrtc.so.13"),
        "cuBLAS": find_library(group, "cublas", "WEIR_CUBLAS", "libcublas.so.13"),
        "cuSOLVER": find_library(group, "cusolver", "WEIR_CUSOLVER", "libcusolver.so.12"),
        "cuFFT": find_library(group, "cufft", "WEIR_CUFFT", "libcufft.so.12"),
    }
    if all(outcome.status == 0 for outcome in outcomes.values()):
        outcomes["Opening the GPU"] = group.run_weir([PROBE, "device"])
    for what, outcome in outcomes.items():
        for question, answer in answers(outcome, "fact").items():
            stands_in = "/stubs/" in answer or "simulated" in answer.lower()
            if stands_in and not host.rehearsing:
                group.record("FAILED", f"{question}: {answer}, which is a stub or simulated")
            else:
                group.record("ok", f"{question}: {answer}")
        group.succeeded(what, outcome)


def ask(group: Group, name: str) -> Outcome:
    simulated = group.host.rehearsing
    outcome = group.run_weir([PROBE, name], most=group.host.time_limit(PROBE_SECONDS))
    # A probe's own failure is hidden behind that status, but for its message.
    if simulated and outcome.status == BROKE_A_RULE and "weir-cuda-probe:" not in outcome.errors:
        outcome.status = 0
    group.succeeded(f"{name}{' on the simulated driver' if simulated else ''}", outcome)
    return outcome


def probes(group: Group) -> None:
    for name, rules in json.loads(SIMULATED_RULES.read_text()).items():
        found = ask(group, name)
        for question, answer in answers(found, "need").items():
            if answer == "yes":
                group.record("ok")
            else:
                group.record("FAILED", f"weir needs this, and it is not so: {question}")
        for question, answer in answers(found, "rule").items():
            if rules.get(question) == answer:
                group.record("ok")
            else:
                group.record("note", f"{question}: {answer}, and simulated, {rules.get(question)}")
        for question, answer in answers(found, "fact").items():
            group.host.say(f"- {question}: {answer}")


def copy_bandwidth(group: Group) -> float | None:
    """In bytes a second, read and written."""
    outcome = ask(group, "bandwidth")
    figures = list(answers(outcome, "fact").values())
    return 1e9 * float(figures[0].split()[0]) if figures else None


def record_simulated_rules() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        variables = {"LD_LIBRARY_PATH": library_path(), "WEIR_CACHE_DIR": folder, **SIMULATED}
        group = Group(Host(Path(folder), True, variables), "probes", math.inf)
        listing = group.run_weir([PROBE, "--list"], most=PROBE_SECONDS)
        group.succeeded("Listing the probes", listing)
        rules = {name: answers(ask(group, name), "rule") for name in listing.out.split()}
    SIMULATED_RULES.write_text(json.dumps(rules, indent=1))
    return group.passed()


if __name__ == "__main__":
    sys.exit(0 if record_simulated_rules() else 1)
