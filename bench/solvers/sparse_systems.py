#!/usr/bin/env python3
"""Times the sparse product against SciPy's and Eigen's on one thread, and a Poisson solve with its
gradient at three sizes."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

import numpy as np  # noqa: E402
import scipy.sparse  # noqa: E402
from runner import median_ms, run_program  # noqa: E402

ROUNDS = 3  # Each side keeps its best.


def grid_matrix(side: int, directions: int, corners: bool) -> Any:
    line = scipy.sparse.diags_array([1.0, 2.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = line
    for _ in range(directions - 1):
        matrix = (scipy.sparse.kron if corners else scipy.sparse.kronsum)(matrix, line)
    return matrix


def graph_matrix(size: int) -> Any:
    """Its rows have very different lengths, and their entries lie anywhere."""
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(size), np.minimum(random.zipf(1.7, size), 1000))
    columns = random.integers(size, size=rows.size)
    return scipy.sparse.coo_array((np.ones(rows.size), (rows, columns)), (size, size))


def time_products(executable: Path) -> None:
    matrices = {
        "5 points, 100^2": grid_matrix(100, 2, False),
        "5 points, 1000^2": grid_matrix(1000, 2, False),
        "27 points, 20^3": grid_matrix(20, 3, True),
        "27 points, 64^3": grid_matrix(64, 3, True),
        "graph, 200,000": graph_matrix(200_000),
    }
    print("| matrix             |  weir ms | SciPy ms | Eigen ms | faster peer/weir |")
    print("|---|" + "---:|" * 4)
    for name, given in matrices.items():
        a = scipy.sparse.csr_array(given)
        a.eliminate_zeros()
        a.indptr, a.indices = a.indptr.astype(np.int32), a.indices.astype(np.int32)
        x = np.random.default_rng(1).normal(size=a.shape[0])
        inputs = {"starts": a.indptr, "columns": a.indices, "values": a.data, "x": x}
        rounds = []
        for _ in range(ROUNDS):
            run = run_program(executable, "sparse_product", inputs, threads=1)
            np.testing.assert_allclose(run.outputs[0], a @ x, atol=1e-10)
            eigen = run_program(executable, "eigen", inputs).report
            rounds.append((run.report["warm_ms"], median_ms(partial(a.dot, x)), eigen["warm_ms"]))
        ours, by_scipy, by_eigen = np.min(rounds, 0)
        ratio = min(by_scipy, by_eigen) / ours
        print(f"| {name:18} | {ours:8.3g} | {by_scipy:8.3g} | {by_eigen:8.3g} | {ratio:16.2f} |")


def time_poisson(executable: Path) -> None:
    print("\n|  unknowns |       ms | temporary MiB |\n|" + "---:|" * 3)
    for side in (100, 316, 1000):
        log_k = np.random.default_rng(0).uniform(-0.3, 0.3, (2, side + 1, side + 1))
        report = run_program(executable, "poisson", {"log_k": log_k}).report
        mebibytes = report["temporary_bytes"] / 2**20
        print(f"| {side * side:9,} | {report['warm_ms']:8.4g} | {mebibytes:13.3g} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path, help="weir-bench-solvers")
    program = parser.parse_args().executable
    time_products(program)
    time_poisson(program)
