#!/usr/bin/env python3
"""Writes tests/fixtures/stiff_problems.npz: SciPy's Radau on the stiff problems of the benchmark.

The gradients are central differences of those solutions, with respect to the logarithms of the
parameters. It needs NumPy and SciPy.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

ROOT = Path(__file__).resolve().parents[1]
sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "bench" / "solvers"))

from problems import PROBLEMS, Problem  # noqa: E402


def solved(problem: Problem, parameters: np.ndarray) -> np.ndarray:
    shape = problem.start.shape

    def rate(_: float, y: np.ndarray) -> np.ndarray:
        return np.ravel(problem.rate(np, y.reshape(shape), parameters))

    size = problem.start.size
    probe = np.random.default_rng(0).uniform(1, 2, size)
    columns = [rate(0, probe + unit) != rate(0, probe) for unit in np.eye(size)]
    found = solve_ivp(
        rate,
        problem.times[[0, -1]],
        problem.start.ravel(),
        method="Radau",
        t_eval=problem.times,
        rtol=1e-10,
        atol=1e-13 * np.broadcast_to(problem.scales, shape).ravel(),
        jac_sparsity=np.array(columns).T if size > 100 else None,
    )
    assert found.success, found.message
    return np.asarray(found.y.T.reshape(-1, *shape))


def main() -> None:
    arrays: dict[str, Any] = {}
    for problem in (problem for problem in PROBLEMS if problem.is_stiff):
        p, step = problem.parameters, 1e-4

        def loss_at(factors: np.ndarray, problem: Problem = problem) -> float:
            return float(problem.loss(solved(problem, problem.parameters * np.exp(factors))))

        slopes = [(loss_at(step * e) - loss_at(-step * e)) / (2 * step) for e in np.eye(p.size)]
        fields = {"parameters": p, "times": problem.times, "scales": np.asarray(problem.scales)}
        fields |= {"solution": solved(problem, p), "slopes": np.array(slopes)}
        arrays |= {f"{problem.name}/{key}": value for key, value in fields.items()}
    np.savez_compressed(ROOT / "tests/fixtures/stiff_problems.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
