"""Writes mpmath's log densities and log tails for the distributions of numbers in weir::stats.

    python tools/make_distribution_function_fixture.py

The file is committed, so that the tests do not need mpmath. Each line is a family's name and then
its parameters, a value x, and the logarithms of the density at x, of P(X <= x) and of P(X > x). The
first line of each family is an ordinary point, which the tests also use for gradients and draws.
"""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import mpmath as mp
from mpmath import exp, inf, log, loggamma, mpf, pi, sqrt

ROOT = Path(__file__).resolve().parent.parent
FIXTURE = ROOT / "tests" / "fixtures" / "distribution_functions.txt"
mp.mp.dps = 80

# The density, the lower tail and the upper tail. Only the smaller tail needs to be accurate.
Triple = tuple[Any, Any, Any]
Family = Callable[..., Triple]


def positive_series(ratio: Callable[[int], Any]) -> Any:
    total, term, n = mpf(1), mpf(1), 0
    while term > total * mp.eps:
        term *= ratio(n)
        total += term
        n += 1
    return total


def gamma_tails(a: Any, x: Any) -> tuple[Any, Any]:
    if x > a:
        upper = mp.gammainc(a, x, regularized=True)
        return 1 - upper, upper
    lower = exp(a * log(x) - x - loggamma(a + 1)) * positive_series(lambda n: x / (a + 1 + n))
    return lower, 1 - lower


def beta_tails(a: Any, b: Any, odds: Any) -> tuple[Any, Any]:
    """The tails at x = odds / (1 + odds). The series converges slowly for an x near 1."""
    if odds > 1000 or (odds >= 0.001 and odds > (a + 1) / (b + 1)):
        return beta_tails(b, a, 1 / odds)[::-1]
    with mp.workdps(80 if odds * b < a else 600):
        x, y = odds / (1 + odds), 1 / (1 + odds)
        kernel = exp(a * log(x) + b * log(y) + loggamma(a + b) - loggamma(a + 1) - loggamma(b))
        lower = kernel * positive_series(lambda n: (a + b + n) * x / (a + 1 + n))
        return lower, 1 - lower


def normal(x: Any, loc: Any, scale: Any) -> Triple:
    z = (x - loc) / scale
    return mp.npdf(z) / scale, mp.erfc(-z / sqrt(2)) / 2, mp.erfc(z / sqrt(2)) / 2


def cauchy(x: Any, loc: Any, scale: Any) -> Triple:
    z = (x - loc) / scale
    return 1 / (pi * scale * (1 + z * z)), mp.atan2(1, -z) / pi, mp.atan2(1, z) / pi


def laplace(x: Any, loc: Any, scale: Any) -> Triple:
    tail = exp(-abs(x - loc) / scale) / 2
    return (tail / scale, tail, 1 - tail) if x < loc else (tail / scale, 1 - tail, tail)


def student_t(x: Any, df: Any, loc: Any, scale: Any) -> Triple:
    z = (x - loc) / scale
    density = (1 + z * z / df) ** (-(df + 1) / 2) / (scale * sqrt(df) * mp.beta(df / 2, 0.5))
    tail = beta_tails(df / 2, mpf(0.5), df / z**2)[0] / 2 if z != 0 else mpf(0.5)
    return (density, tail, 1 - tail) if z < 0 else (density, 1 - tail, tail)


def half_normal(x: Any, scale: Any) -> Triple:
    z = x / scale
    return 2 * mp.npdf(z) / scale, mp.erf(z / sqrt(2)), mp.erfc(z / sqrt(2))


def half_cauchy(x: Any, scale: Any) -> Triple:
    return 2 * cauchy(x, 0, scale)[0], 2 * mp.atan(x / scale) / pi, 2 * mp.atan(scale / x) / pi


def log_normal(x: Any, loc: Any, scale: Any) -> Triple:
    density, lower, upper = normal(log(x), loc, scale)
    return density / x, lower, upper


def weibull(x: Any, shape: Any, scale: Any) -> Triple:
    hazard = (x / scale) ** shape
    return shape * hazard / x * exp(-hazard), -mp.expm1(-hazard), exp(-hazard)


def gamma(x: Any, shape: Any, rate: Any) -> Triple:
    density = exp(shape * log(rate * x) - rate * x - loggamma(shape)) / x
    return density, *gamma_tails(shape, rate * x)


def inverse_gamma(x: Any, shape: Any, scale: Any) -> Triple:
    density, lower, upper = gamma(1 / x, shape, scale)
    return density / x**2, upper, lower


def uniform(x: Any, low: Any, high: Any) -> Triple:
    return 1 / (high - low), (x - low) / (high - low), (high - x) / (high - low)


def beta(x: Any, a: Any, b: Any) -> Triple:
    return x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b), *beta_tails(a, b, x / (1 - x))


def power_law(x: Any, index: Any, low: Any, high: Any) -> Triple:
    def mass(a: Any, b: Any) -> Any:
        return log(b / a) if index == -1 else (b ** (index + 1) - a ** (index + 1)) / (index + 1)

    total = mass(low, high)
    return x**index / total, mass(low, x) / total, mass(x, high) / total


def von_mises(x: Any, loc: Any, concentration: Any) -> Triple:
    def mass(a: Any, b: Any) -> Any:
        """Integrates with nodes that crowd towards the ends and the mode."""
        peaks = [a, b] + [loc + 2 * pi * k for k in range(-2, 3) if a < loc + 2 * pi * k < b]
        cuts = {p + s * mpf(4) ** -e for p in peaks for s in (-1, 1) for e in range(10)}
        top = max(mp.cos(p - loc) for p in peaks)
        with mp.workdps(35):
            points = sorted({c for c in cuts if a < c < b} | set(peaks))
            part = mp.quad(lambda t: exp(concentration * (mp.cos(t - loc) - top)), points)
        return part * exp(concentration * top)

    total, end = 2 * pi * mp.besseli(0, concentration), mpf(float(pi))
    density = exp(concentration * mp.cos(x - loc))
    return density / total, mass(-end, x) / total, mass(x, end) / total


def poisson(k: Any, mean: Any) -> Triple:
    return exp(k * log(mean) - mean - loggamma(k + 1)), *gamma_tails(k + 1, mean)[::-1]


def binomial_of_odds(k: Any, n: Any, odds: Any) -> Triple:
    return mp.binomial(n, k) * odds**k / (1 + odds) ** n, *beta_tails(n - k, k + 1, 1 / odds)


def negative_binomial(k: Any, mean: Any, r: Any) -> Triple:
    ways = loggamma(k + r) - loggamma(r) - loggamma(k + 1)
    mass = exp(ways - r * mp.log1p(mean / r) - k * mp.log1p(r / mean))
    return mass, *beta_tails(r, k + 1, r / mean)


def categorical(k: Any, *weights: Any) -> Triple:
    i, total = int(k), sum(weights)
    return weights[i] / total, sum(weights[: i + 1]) / total, sum(weights[i + 1 :]) / total


def ordered_logistic(k: Any, predictor: Any, *cutpoints: Any) -> Triple:
    with mp.workdps(1000):
        below = [0, *(1 / (1 + exp(predictor - c)) for c in cutpoints), 1]
        return categorical(k, *(b - a for a, b in pairwise(below)))


def mixture(x: Any, weight: Any, loc: Any, scale: Any) -> Triple:
    pairs = zip(normal(x, loc, scale), laplace(x, 0, 1), strict=True)
    density, lower, upper = (weight * a + (1 - weight) * b for a, b in pairs)
    return density, lower, upper


def truncated(base: Family, step: int = 0) -> Family:
    """The last two parameters are the bounds. `step` is 1 for a discrete family."""

    def family(x: Any, *parameters: Any) -> Triple:
        *own, low, high = parameters

        def tails(at: Any) -> tuple[Any, ...]:
            return (0, 1) if at == -inf else (1, 0) if at == inf else base(at, *own)[1:]

        def mass(a: Any, b: Any) -> Any:
            start, end = tails(a), tails(b)
            return end[0] - start[0] if start[0] < 0.5 else start[1] - end[1]

        total = mass(low - step, high)
        return base(x, *own)[0] / total, mass(low - step, x) / total, mass(x, high) / total

    return family


# For each family, its function and then sets of parameters with their values.
CASES: dict[str, tuple[Family, dict[tuple[Any, ...], list[float]]]] = {
    "normal": (normal, {(1, 2): [0.3, 1, -30, 90, -1e4, 1e9]}),
    "cauchy": (cauchy, {(1, 2): [0.3, 1, 7, -1e200, 1e200]}),
    "laplace": (laplace, {(1, 2): [0.3, 4, -300, 1e9]}),
    "student_t": (
        student_t,
        {
            (3.5, 1, 2): [0.3, 1, 1.001, 1.02, 50, -1e40, 1e200],
            (0.1, 0, 1): [-2, 1e250],
            (1e12, 0, 1): [-1, 8, -30],
            (400, 0, 1): [-35, 1e3],
        },
    ),
    "half_normal": (half_normal, {(2,): [0.7, 1e-200, 9, 1e3]}),
    "half_cauchy": (half_cauchy, {(2,): [0.7, 1e-200, 9, 1e200]}),
    "log_normal": (log_normal, {(1, 0.5): [2, 1e-200, 30, 1e200]}),
    "exponential": (lambda x, rate: weibull(x, 1, 1 / rate), {(2,): [0.2, 1e-200, 3, 1e9]}),
    "weibull": (
        weibull,
        {(1.5, 2): [1.2, 1e-250, 1e-5, 9, 1e5], (0.2, 3): [1e-9, 1e9], (1e6, 7): [7.00001]},
    ),
    "gamma": (
        gamma,
        {
            (2.5, 2): [0.9, 1e-250, 1e-30, 9, 110, 130, 1e9],
            (0.01, 1): [1e-200, 1e-3, 300],
            (300, 1): [20, 60, 290, 900],
            (1e5, 1): [93000, 93500, 100100, 107000],
        },
    ),
    "inverse_gamma": (
        inverse_gamma,
        {(2.5, 2): [0.9, 1e-5, 0.05, 1e200], (1e5, 1e5): [0.9, 1.001, 1.1]},
    ),
    "uniform": (uniform, {(0, 3): [1, 1e-200, 2.999]}),
    "beta": (
        beta,
        {
            (2.5, 4): [0.3, 1e-250, 0.9, 1 - 2**-30],
            (0.1, 0.2): [1e-200, 0.5],
            (3000, 5000): [0.1, 0.26, 0.38, 0.5, 0.9],
            (3, 1e9): [1e-12, 1e-8, 4e-7],
        },
    ),
    "truncated_normal": (
        truncated(normal),
        {
            (1, 2, -1, 4): [0.3, -1 + 2**-20, 3.9],
            (0, 1, 0, inf): [1e-30, 50],
            (0, 1, 40, 41): [40.001, 40.9],
            (0, 1, -inf, -3): [-60, -3.01],
        },
    ),
    "power_law": (
        power_law,
        {
            (-2.3, 5, 80): [9, 5.001, 79],
            (-1, 1, 9): [2, 8],
            (-3, 1, inf): [1e100],
            (2, 0, 1): [1e-200],
        },
    ),
    "von_mises": (
        von_mises,
        {
            (0.5, 2): [-0.3, 0.5, -3.14, 3],
            (0, 0): [1],
            (0, 20): [0, -0.1, 2],
            (3, 50): [-3, 0, 2.9],
            (-7, 1e4): [-2, -0.7, 2.5],
        },
    ),
    "mixture": (mixture, {(0.3, 6, 2): [1.5, -900, 5, 30, 1e4]}),
    "truncated(gamma)": (
        truncated(gamma),
        {
            (2.5, 2, 0.5, 3): [1.1, 0.5 + 2**-30, 2.9],
            (2.5, 2, 500, inf): [500.1, 600],
            (30, 1, -inf, 1e-9): [1e-10, 0.99e-9],
            (2.5, 2, 1, 1 + 2**-20): [1 + 2**-22],
        },
    ),
    "truncated(cauchy)": (
        truncated(cauchy),
        {(1, 2, -1, 4): [0.3], (1, 2, 0, inf): [1e-40, 1e-6, 1e40], (1, 2, -inf, inf): [5]},
    ),
    "bernoulli": (lambda k, p: categorical(k, 1 - p, p), {(0.3,): [0], (1e-200,): [0]}),
    "bernoulli_logit": (lambda k, x: categorical(k, 1, exp(x)), {(0.3,): [0], (900,): [0]}),
    "binomial": (
        lambda k, n, p: binomial_of_odds(k, n, p / (1 - p)),
        {
            (20, 0.3): [5, 0, 19],
            (1e5, 0.25): [0, 22000, 25000, 28000, 99999],
            (1e15, 1e-14): [2, 10, 250],
        },
    ),
    "binomial_logit": (
        lambda k, n, x: binomial_of_odds(k, n, exp(x)),
        {(20, -0.5): [5, 19], (20, 900): [3], (20, -50): [3]},
    ),
    "poisson": (
        poisson,
        {(4.5,): [3, 0, 30, 500], (1e5,): [0, 93000, 100000, 107000], (1e-200,): [0, 2]},
    ),
    "poisson_log": (lambda k, x: poisson(k, exp(x)), {(1.5,): [3, 100], (-900,): [0, 2]}),
    "negative_binomial": (
        negative_binomial,
        {
            (4.5, 2.5): [3, 0, 30, 5000],
            (4.5, 1e15): [0, 3, 150],
            (4.5, 1e-3): [0, 1, 1e4],
            (1e5, 1e4): [7e4, 1e5, 1.3e5],
            (1e12, 3): [0, 1e6, 1e12, 1e14],
        },
    ),
    "negative_binomial_log": (
        lambda k, x, r: negative_binomial(k, exp(x), r),
        {(1.5, 2.5): [3, 0, 5000], (-900, 2): [0, 2], (900, 2): [0, 2]},
    ),
    "categorical": (categorical, {(1, 3, 2): [1, 0], (1, 1, 1e-200): [1]}),
    "categorical_logit": (
        lambda k, *logits: categorical(k, *map(exp, logits)),
        {(0.5, 1, -0.2): [1, 0], (-900, 0, -2000): [0, 1]},
    ),
    "ordered_logistic": (
        ordered_logistic,
        {(0.5, -1, 0.2, 2): [1, 0, 2], (900, -1, 0.2, 2): [0, 1], (-900, -1, 0.2, 2): [1, 2]},
    ),
    "truncated(poisson)": (
        truncated(poisson, 1),
        {(4.5, 2, 9): [3, 2, 8], (4.5, 400, inf): [400, 403], (1e-9, 1, inf): [1, 2]},
    ),
}


def line(name: str, family: Family, parameters: tuple[Any, ...], x: float) -> str:
    density, lower, upper = family(mpf(x), *map(mpf, parameters))
    tails = (log(lower), mp.log1p(-lower)) if lower < 0.5 else (mp.log1p(-upper), log(upper))
    return " ".join([name, *(repr(float(v)) for v in (*parameters, x, log(density), *tails))])


def main() -> None:
    lines = [
        line(name, family, parameters, x)
        for name, (family, points) in CASES.items()
        for parameters, values in points.items()
        for x in values
    ]
    FIXTURE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
