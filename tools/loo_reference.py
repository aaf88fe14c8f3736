"""Prints ArviZ's PSIS-LOO of synthetic log-likelihoods, for tests/stats/loo_test.cc.

Usage: python tools/loo_reference.py, with the packages of tests/stats/requirements.txt
"""

from typing import Any

import arviz
import numpy as np
from scipy.special import ndtri

DATA = np.array([0.1, -0.7, 1.5, 3.0, -6.0, 9.0])


def log_likelihoods(draws: int, scale: float) -> Any:
    """Normal densities of DATA, whose mean runs through a normal quasi-random sequence."""
    u = (np.arange(1, 2 * draws + 1) * 0.6180339887498949) % 1
    mean = 0.4 * ndtri(u).reshape(2, draws, 1)
    return -0.5 * ((DATA - mean) / scale) ** 2 - np.log(scale)


def run(draws: int, scale: float) -> Any:
    return arviz.from_dict(log_likelihood={"y": log_likelihoods(draws, scale)})


for draws, efficiency in [(1000, 1.0), (1000, 0.5), (40, 1.0)]:
    loo = arviz.loo(run(draws, 1.0), pointwise=True, reff=efficiency)
    shapes = ", ".join(f"{k:.10f}" for k in loo.pareto_k.values)
    print(f"{{{draws}, {efficiency}, {loo.elpd_loo:.10f}, {loo.se:.10f}, {loo.p_loo:.10f},")
    print(f" {{{shapes}}}}},")

results = {
    str(scale): arviz.loo(run(1000, scale), pointwise=True, reff=1.0) for scale in (1.0, 4.0)
}
print(arviz.compare(results)[["elpd_diff", "dse"]].to_string(float_format="%.10f"))
