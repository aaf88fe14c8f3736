"""Writes what SciPy gives for the distributions of weir::stats.

    python tools/make_distribution_fixture.py

Needs SciPy 1.17 or later. The file is committed, so that the tests do not. Each line is a family's
name and then arrays, each as its rank, sizes and elements. They are the parameters, values to
evaluate, the log densities there, typical values, and the distribution function at those. For
vectors, the last is replaced by the mean and the variance of each element.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy import inf
from scipy import special, stats

FIXTURE = Path(__file__).resolve().parent.parent / "tests" / "numpy" / "distributions.txt"
QUANTILES = [0.01, 0.1, 0.3, 0.45, 0.7, 0.9, 0.99]
COVARIANCE = np.array([[2.0, 0.75, -0.5], [0.75, 1.0, 0.25], [-0.5, 0.25, 1.5]])


def power_law(index: float, low: float, high: float) -> Any:
    if low == 0:
        return stats.powerlaw(index + 1, scale=high)
    if high == inf:
        return stats.pareto(-index - 1, scale=low)
    if index == -1:
        return stats.loguniform(low, high)
    return stats.truncpareto(-index - 1, high / low, scale=low)


def truncated_normal(loc: float, scale: float, low: float, high: float) -> Any:
    return stats.truncnorm((low - loc) / scale, (high - loc) / scale, loc, scale)


def categorical(weights: list[float]) -> Any:
    return stats.rv_discrete(values=(range(len(weights)), np.divide(weights, sum(weights))))()


# The parameters are exact in f32, so that one reference serves both types.
NUMBERS: dict[str, tuple[Callable[..., Any], list[tuple[Any, ...]]]] = {
    "normal": (stats.norm, [(1.5, 0.25)]),
    "cauchy": (stats.cauchy, [(-1, 2.5)]),
    "student_t": (stats.t, [(0.5, 1, 2), (4, -1, 0.5), (49, 0, 1), (51, 0, 1), (2**30, 0, 1)]),
    "half_normal": (lambda scale: stats.halfnorm(0, scale), [(2.5,)]),
    "half_cauchy": (lambda scale: stats.halfcauchy(0, scale), [(5,)]),
    "exponential": (lambda rate: stats.expon(0, 1 / rate), [(0.75,)]),
    "gamma": (lambda a, rate: stats.gamma(a, 0, 1 / rate), [(0.75, 2), (1, 3), (400, 0.25)]),
    "log_normal": (lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc)), [(0.5, 0.75)]),
    "uniform": (lambda low, high: stats.uniform(low, high - low), [(-1, 2.5)]),
    "beta": (stats.beta, [(0.75, 0.875), (1, 1), (2, 5), (300, 700)]),
    "truncated_normal": (
        truncated_normal,
        [(1, 2, -1, 4), (1, 2, 0, inf), (1, 2, -inf, -3), (0, 1, -inf, inf), (0, 1, 40, 41)],
    ),
    "power_law": (
        power_law,
        [(index, 0.5, 128) for index in (-2.25, -1 - 2**-5, -1, -1 + 2**-6, 0, 3)]
        + [(0.5, 0, 4), (-2.5, 2, inf)],
    ),
    "bernoulli": (stats.bernoulli, [(0.25,), (0,), (1,)]),
    "bernoulli_logit": (lambda logit: stats.bernoulli(special.expit(logit)), [(1.5,), (-50,)]),
    "binomial": (stats.binom, [(1, 0.5), (12, 0.25), (2**20, 0.125), (0, 0.5), (7, 0), (7, 1)]),
    "binomial_logit": (lambda n, x: stats.binom(n, special.expit(x)), [(30, 1.25), (9, -2)]),
    "poisson": (stats.poisson, [(3.5,), (2000,), (0,)]),
    "poisson_log": (lambda log_mean: stats.poisson(np.exp(log_mean)), [(1.25,), (-30,)]),
    "categorical": (categorical, [([1, 4, 3],), ([0.5, 0, 0.25, 0.25],)]),
    "categorical_logit": (lambda x: categorical(list(np.exp(x))), [([0.5, -1, 2, -inf],)]),
}


def line(name: str, *arrays: Any) -> str:
    words = [name]
    for x in (np.asarray(array, np.float64) for array in arrays):
        words += map(repr, [x.ndim, *x.shape, *x.ravel().tolist()])
    return " ".join(words)


def rounded(x: Any) -> Any:
    return np.asarray(x, np.float32).astype(np.float64)


def numbers(name: str, parameters: tuple[Any, ...], frozen: Any) -> str:
    typical = np.unique(rounded(frozen.ppf(QUANTILES)))
    low, high = frozen.support()
    extremes = [low, high, low - 1, high + 1, low + 2**-20, high - 2**-20, -1e4, 1e4, 1e12, 0.5]
    x = np.unique(rounded([*typical, *extremes]))
    x = x[np.isfinite(x)]
    log_prob = frozen.logpmf(x) if hasattr(frozen.dist, "pmf") else frozen.logpdf(x)
    return line(name, *parameters, x, log_prob, typical, frozen.cdf(typical))


def vectors() -> Iterator[str]:
    x = np.array([[0.25, 0.25, 0.5], [2**-20, 0.5 - 2**-20, 0.5], [0.5, 0, 0.5]])
    for concentration in ([0.75, 2, 5], [1, 1, 1]):
        d = stats.dirichlet(concentration)
        yield line("dirichlet", concentration, x, d.logpdf(x.T), x[:1], [d.mean(), d.var()])
    x = np.array([[0.5, -1, 2], [0, 0, 0], [100, -200, 50]])
    mean = [1, -2, 0.5]
    factor = np.tril(COVARIANCE)
    for name, matrix, covariance in (
        ("multivariate_normal", COVARIANCE, COVARIANCE),
        ("multivariate_normal_cholesky", COVARIANCE, factor @ factor.T),
    ):
        log_prob = stats.multivariate_normal(mean, covariance).logpdf(x)
        yield line(name, mean, matrix, x, log_prob, x[:2], [mean, np.diag(covariance)])


def mixture() -> str:
    weights, loc, index = np.array([3.0, 1.0]), 30, -2.25
    parts = [stats.norm(loc, 4), power_law(index, 5, 80)]
    chances = weights / weights.sum()
    typical = np.array([3, 6, 12, 28, 33, 60, 90])
    x = np.array([*typical, 5, 80, -1e4])
    log_prob = special.logsumexp([p.logpdf(x) for p in parts], 0, chances[:, None])
    cdf = chances @ [p.cdf(typical) for p in parts]
    return line("mixture", weights, loc, index, x, log_prob, typical, cdf)


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)
    lines = [
        numbers(name, parameters, family(*parameters))
        for name, (family, cases) in NUMBERS.items()
        for parameters in cases
    ]
    FIXTURE.write_text("\n".join([*lines, *vectors(), mixture(), ""]))


if __name__ == "__main__":
    main()
