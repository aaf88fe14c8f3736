#!/usr/bin/env python3
"""Times odeint against Diffrax at equal achieved error.

Each side runs at the loosest tolerance, in steps of half a decade, that brings its result within
the target of a reference. The reference is weir's result at a much tighter tolerance. Diffrax must
reach it too, so each side checks the other. Diffrax uses Tsit5 or Kvaerno5, and its default
adjoint.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

import diffrax  # noqa: E402
import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from problems import PROBLEMS, Problem  # noqa: E402
from runner import SECONDS, median_ms, run_program  # noqa: E402

jax.config.update("jax_enable_x64", True)

TARGET = {"value": 1e-6, "gradient": 1e-4}  # Of the result's largest element.
LOOSEST, TIGHTEST, REFERENCE = 1e-3, 1e-10, 1e-11
MAX_STEPS = 16384
TOO_SLOW = {"brusselator:gradient"}  # Diffrax takes minutes for each trial of a tolerance.


@dataclass
class Case:
    problem: Problem
    kind: str
    is_batch: bool

    @property
    def name(self) -> str:
        return f"{self.problem.name}:{self.kind}" + ":batch" * self.is_batch

    def parameters(self) -> np.ndarray:
        usual = self.problem.parameters
        spread = np.random.default_rng(0).uniform(0.98, 1.02, (self.problem.batch, usual.size))
        return usual * spread if self.is_batch else usual

    def atol(self, rtol: Any) -> Any:
        return rtol * float(np.min(self.problem.scales)) / 10

    def error(self, found: np.ndarray, reference: np.ndarray) -> float:
        """That of the median system of a batch. A gradient is taken in the logarithms."""
        units = 1 / self.problem.scales if self.kind == "value" else self.parameters()
        systems = self.problem.batch if self.is_batch else 1
        apart, size = (
            np.abs(x * units).reshape(systems, -1).max(1) for x in (found - reference, reference)
        )
        return float(np.median(apart / size))


def weir_side(
    executable: Path, case: Case, rtol: float, seconds: float
) -> tuple[float, np.ndarray]:
    problem = case.problem
    inputs = {
        "problem": problem.name,
        "is_stiff": int(problem.is_stiff),
        "is_gradient": int(case.kind == "gradient"),
        "is_batch": int(case.is_batch),
        "rtol": rtol,
        "atol": case.atol(rtol),
        "max_steps": MAX_STEPS,
        "parameters": case.parameters(),
        "start": problem.start,
        "times": problem.times,
        "scales": problem.scales,
    }
    run = run_program(executable, "ode", inputs, seconds)
    return run.report["warm_ms"], run.outputs[0]


def diffrax_side(case: Case) -> Callable[[float], np.ndarray]:
    problem = case.problem

    def solution(p: Any, rtol: Any) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, args: problem.rate(jnp, y, args)),
            diffrax.Kvaerno5() if problem.is_stiff else diffrax.Tsit5(),
            problem.times[0],
            problem.times[-1],
            None,
            jnp.asarray(problem.start),
            p,
            saveat=diffrax.SaveAt(ts=problem.times),
            stepsize_controller=diffrax.PIDController(rtol=rtol, atol=case.atol(rtol)),
            max_steps=MAX_STEPS,
            throw=False,
        ).ys

    gradient = jax.grad(lambda p, rtol: problem.loss(solution(p, rtol)))
    one = gradient if case.kind == "gradient" else solution
    function = jax.jit(jax.vmap(one, (0, None)) if case.is_batch else one)
    parameters = jnp.asarray(case.parameters())
    return lambda rtol: np.asarray(function(parameters, rtol))


def loosest(error_at: Callable[[float], float], target: float) -> tuple[float, float]:
    """The tolerance and its error. If none reaches the target, the tightest."""
    step = math.sqrt(10)
    rtol, error = target, error_at(target)
    if error <= target:
        while rtol * step < 1.01 * LOOSEST and (looser := error_at(rtol * step)) <= target:
            rtol, error = rtol * step, looser
    while not error <= target and rtol > 1.01 * TIGHTEST:
        rtol /= step
        error = error_at(rtol)
    return rtol, error


def compare(executable: Path, case: Case) -> float | None:
    """Prints a row, and gives Diffrax's time over weir's if both have reached the target."""
    target = TARGET[case.kind]
    reference = weir_side(executable, case, REFERENCE, 0)[1]
    theirs = diffrax_side(case)
    our_rtol, our_error = loosest(
        lambda rtol: case.error(weir_side(executable, case, rtol, 0)[1], reference), target
    )
    their_rtol, their_error = loosest(lambda rtol: case.error(theirs(rtol), reference), target)
    our_ms = weir_side(executable, case, our_rtol, SECONDS)[0]
    their_ms = median_ms(lambda: theirs(their_rtol))
    ratio = their_ms / our_ms if our_error <= target and their_error <= target else None
    print(
        f"| {case.name:30} | {our_ms:9.4g} | {our_rtol:.0e} | {our_error:.0e} "
        f"| {their_ms:10.4g} | {their_rtol:.0e} | {their_error:.0e} "
        f"| {'not reached' if ratio is None else format(ratio, '.3g'):>12} |",
        flush=True,
    )
    jax.clear_caches()
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path, help="weir-bench-solvers")
    parser.add_argument("names", nargs="*", help="problems, or cases such as hires:gradient:batch")
    options = parser.parse_args()
    cases = [
        Case(problem, kind, is_batch)
        for problem in PROBLEMS
        for is_batch in ([False, True] if problem.batch else [False])
        for kind in TARGET
        if f"{problem.name}:{kind}" not in TOO_SLOW
    ]
    if options.names:
        cases = [case for case in cases if {case.name, case.problem.name} & set(options.names)]
    if not cases:
        parser.error("no problem has any of those names")
    print(
        f"| {'case':30} |   weir ms |  rtol | error | Diffrax ms |  rtol | error | Diffrax/weir |"
    )
    print("|---|" + "---:|" * 7)
    found: dict[str, float | None] = {}
    for case in cases:
        # A batch would take hours to miss the target that its single system has missed.
        if found.get(case.name.removesuffix(":batch"), 1) is not None:
            found[case.name] = compare(options.executable, case)
    ratios = [ratio for ratio in found.values() if ratio is not None]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\n{len(ratios)} cases: geometric mean {mean:.3g}, least {min(ratios):.3g}")


if __name__ == "__main__":
    main()
