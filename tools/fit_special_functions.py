"""Derives the coefficients of the functions in ops/special. Needs mpmath and NumPy.

python tools/fit_special_functions.py > ops/special/coefficients.h
"""

import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import mpmath as mp
from numpy.polynomial import chebyshev

mp.mp.dps = 40
Real = Any
SAMPLES = 64
GAUSS_POINTS = 28


def table(name: str, comment: str, values: Iterable[Real]) -> None:
    numbers = textwrap.fill(", ".join(repr(float(v)) for v in values), 96)
    print(f"\n/// {comment}\ninline constexpr std::array {name} = {{")
    print(textwrap.indent(numbers, "    ") + "};")


def fit(name: str, comment: str, f: Callable[[Real], Real], low: Real, high: Real) -> None:
    """Truncates f's Chebyshev series where its terms fall below f64's precision."""
    angles = [mp.pi * (k + 0.5) / SAMPLES for k in range(SAMPLES)]
    values = [f(low + (high - low) * (1 + mp.cos(angle)) / 2) for angle in angles]
    series = [
        2 * mp.fdot(values, [mp.cos(n * a) for a in angles]) / SAMPLES for n in range(SAMPLES)
    ]
    series[0] /= 2
    scale = max(min(map(abs, values)), max(map(abs, values)) / 16)
    while abs(series[-1]) < scale * 2**-56:
        series.pop()
    assert len(series) < SAMPLES - 8, f"{name} needs a shorter interval"
    powers = [0] * len(series)
    for n, term in enumerate(series):
        for k, c in enumerate(chebyshev.cheb2poly([0] * n + [mp.mpf(1)])):
            powers[k] += term * c
    assert sum(map(abs, powers)) < 4 * max(map(abs, values)), f"the terms of {name} cancel"
    table(name, comment, [low, high, *powers])


def hankel_factor(n: int, w: Real) -> Real:
    x = 1 / mp.sqrt(w)
    return mp.hankel1(n, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * n + 1) * mp.pi / 4 - x)


def y_regular(n: int, w: Real) -> Real:
    x = mp.sqrt(w)
    return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n


def k_regular(n: int, w: Real) -> Real:
    x = mp.sqrt(w)
    return (mp.besselk(n, x) + (-1) ** n * mp.log(x) * mp.besseli(n, x) - n / x) / x**n


def i_scaled(n: int, w: Real) -> Real:
    return mp.besseli(n, 1 / w) * mp.exp(-1 / w) / mp.sqrt(w)


def k_scaled(n: int, w: Real) -> Real:
    x = 1 / w - 2
    return mp.besselk(n, x) * mp.exp(x) * mp.sqrt(x)


def fit_bessel(n: int) -> None:
    def real(w: Real) -> Real:
        return hankel_factor(n, w).real

    def imaginary(w: Real) -> Real:
        return hankel_factor(n, w).imag / mp.sqrt(w)

    def regular(w: Real) -> Real:
        return mp.j1(mp.sqrt(w)) / mp.sqrt(w) if n else (1 - mp.j0(mp.sqrt(w))) / w

    singular = "(J1 log(x) - 1 / x)" if n else "J0 log(x)"
    over_x = ", over x" * n
    fit(f"j{n}_near", ("J1 / x" if n else "(1 - J0) / x^2") + ", in x^2.", regular, 0, 25)
    fit(f"y{n}_near", f"Y{n} - 2 {singular} / pi{over_x}, in x^2.", partial(y_regular, n), 0, 25)
    fit(f"p{n}_far", f"Hankel's P of order {n}, in 1 / x^2.", real, 0, 0.04)
    fit(f"q{n}_far", f"Hankel's Q of order {n}, times x, in 1 / x^2.", imaginary, 0, 0.04)
    fit(f"i{n}_far", f"I{n} exp(-x) sqrt(x), in 1 / x.", partial(i_scaled, n), 0, 0.125)
    regular_k = "K1 - I1 log(x) - 1 / x" if n else "K0 + I0 log(x)"
    fit(f"k{n}_near", f"{regular_k}{over_x}, in x^2.", partial(k_regular, n), 0, 1)
    fit(f"k{n}_far", f"K{n} exp(x) sqrt(x), in 1 / (x + 2).", partial(k_scaled, n), 0, 1 / 3)


def fit_integrals() -> None:
    root = mp.findroot(mp.ei, 0.37)
    table("ei_root", "The zero of Ei, as a sum of two numbers.", [root, root - float(root)])
    fit(
        "ei_near",
        "(Ei - log(x / root)) exp(-x / 2) / (x - root), in x.",
        lambda x: (mp.ei(x) - mp.log(x / root)) * mp.exp(-x / 2) / (x - root),
        0,
        8,
    )
    for name, low, high in ("ei_middle", 1 / 32, 1 / 8), ("ei_far", 0, 1 / 32):
        fit(name, "Ei exp(-x) x, in 1 / x.", lambda w: mp.ei(1 / w) * mp.exp(-1 / w) / w, low, high)
    fit("e1_near", "E1 + log(x), in x.", lambda x: mp.e1(x) + mp.log(x), 0, 1)
    fit(
        "e1_far",
        "E1 exp(x) (x + 4), in 1 / (x + 4).",
        lambda w: mp.e1(1 / w - 4) * mp.exp(1 / w - 4) / w,
        0,
        0.2,
    )
    fit(
        "erfcx_positive",
        "(1 / erfcx - 1) / x, in 1 / (x + 4).",
        lambda w: (mp.exp(-((1 / w - 4) ** 2)) / mp.erfc(1 / w - 4) - 1) / (1 / w - 4),
        0,
        0.25,
    )


def gauss_legendre(n: int) -> None:
    legendre = partial(mp.legendre, n)
    guesses = [mp.cos(mp.pi * (k + 0.75) / (n + 0.5)) for k in range(n // 2)]
    roots = [mp.findroot(legendre, (guess, guess + 1e-6)) for guess in guesses]
    weights = [1 / ((1 - x * x) * mp.diff(legendre, x) ** 2) for x in roots]
    nodes = [(1 - x) / 2 for x in roots]
    table("gauss_nodes", f"The lower half of the {n} Gauss-Legendre nodes on [0, 1].", nodes)
    table("gauss_weights", "The weights of those nodes, and of their mirror images.", weights)


if __name__ == "__main__":
    print(
        "// Written by tools/fit_special_functions.py. A function that is fitted in a variable has"
    )
    print("// the ends of that variable's interval, and then the coefficients of a polynomial in")
    print("// that variable, mapped to [-1, 1].")
    print("#pragma once\n\n#include <array>\n\n// clang-format off\nnamespace weir::ops::special {")
    table("rgamma_series", "The Taylor series of 1 / gamma(1 + x).", mp.taylor(mp.rgamma, 1, 23))
    gauss_legendre(GAUSS_POINTS)
    fit_bessel(0)
    fit_bessel(1)
    fit_integrals()
    print("\n}  // namespace weir::ops::special\n// clang-format on")
