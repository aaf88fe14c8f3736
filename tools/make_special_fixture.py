"""Writes mpmath's values and derivatives of the special functions, which
tests/ops/special/reference_test.cc reads. Needs NumPy and mpmath, and takes a few minutes.

    python tools/make_special_fixture.py [FUNCTION...]

Each function has one array, with a column for each point. Its rows are the arguments, and then two
rows for the value, for each first derivative and for each second derivative (i, j >= i). The first
of the two is the quantity q, and the second is its sensitivity: the sum of |x dq/dx| over the
arguments x. NaN marks a quantity that is not checked.
"""

import itertools
import math
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

FIXTURE = Path(__file__).resolve().parent.parent / "tests" / "numpy" / "special_functions.npz"
POINTS_WITH_DERIVATIVES = 30
POINTS_WITHOUT = 90
STEP_BITS = 110

Real = Any
Point = Sequence[float]
rng = random.Random()


def decades(low: float, high: float) -> float:
    return float(10 ** rng.uniform(low, high))


def either_sign(x: float) -> float:
    return rng.choice([x, -x])


def positive(reach: float, most: float = 300) -> float:
    """Mostly of a moderate size, and otherwise up to `reach` decades from 1."""
    far = decades(-reach, min(reach, most))
    return rng.choice([far, decades(-2, min(2, most)), rng.uniform(0, 30), rng.uniform(0, 3)])


def shape(reach: float) -> float:
    return rng.choice([positive(reach, 0), decades(-1, 2), decades(1, 6), rng.randint(1, 20)])


def beta_arguments(reach: float) -> Point:
    """Beside a tiny b, the derivative in a negative a is accurate only relative to the value."""
    a, b = either_sign(positive(reach, 2)), positive(reach, 6)
    return a, b + 0.1 if a < 0 else b


def gamma_point(reach: float) -> Point:
    a = shape(reach)
    central = a + rng.choice([2, 30]) * rng.uniform(-1, 1) * math.sqrt(a)
    return a, rng.choice([abs(central), abs(central), a + 1, positive(reach, 2.8)])


def beta_point(reach: float) -> Point:
    a, b = shape(reach), shape(reach)
    spread = rng.choice([2, 30]) * rng.uniform(-1, 1) * math.sqrt(1 / (a + 1) + 1 / (b + 1))
    odds = rng.choice([(a + 1) / (b + 1) * math.exp(spread), decades(-reach, 9)])
    return a, b, odds / (1 + odds)


def bessel_point(reach: float) -> Point:
    v = rng.choice([rng.uniform(0, 3), decades(0, 2.5), rng.randint(0, 8) / 2, decades(-3, 0)])
    x = rng.choice([positive(reach, 2.8), positive(reach, 2.8), (v + 1) * rng.uniform(0.7, 1.3)])
    return rng.choice([v, v, -v]), x


def whole_order_point(reach: float) -> Point:
    v, x = bessel_point(reach)
    return round(abs(v)), x


def density(*point: Real) -> Real:
    if len(point) == 2:
        a, x = point
        return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))
    a, b, x = point
    return x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b)


def tail(upper: bool, *point: Real) -> Real:
    """From the series of positive terms, with enough bits that 1 minus its sum is accurate too."""
    a, x = point[0], point[-1]
    with mp.extraprec(max(0, -mp.mag(density(*point) * x))):
        if len(point) == 2:
            series = mp.hyp1f1(1, a + 1, x, maxterms=10**6, force_series=True)
        elif x > 0.5:
            return tail(not upper, point[1], a, 1 - x)
        else:
            series = (1 - x) * mp.hyp2f1(a + point[1], 1, a + 1, x, maxterms=10**6)
        lower = density(*point) * x / a * series
        return 1 - lower if upper else lower


@dataclass(frozen=True)
class Function:
    """`draw` takes a number of decades. The arguments before `first` are whole numbers."""

    value: Callable[..., Real]
    draw: Callable[[float], Point]
    chosen: Sequence[Point] = ()
    first: int = 0


def tail_function(upper: bool, draw: Callable[[float], Point], *chosen: Point) -> Function:
    def representable(reach: float) -> Point:
        while density(*map(mp.mpf, point := draw(reach))) * point[-1] < 1e-290:
            pass
        return point

    return Function(partial(tail, upper), representable, chosen)


def inverse(upper: bool, forward: Function) -> Function:
    """Newton's method starts from the point that the probability was made from."""
    roots: list[Real] = [0]

    def draw(reach: float) -> Point:
        while True:
            point = forward.draw(reach)
            at = list(map(mp.mpf, point))
            roots[0] = x = at[-1]
            p = float(forward.value(*at))
            # Rounding p must not move the root far.
            if 1e-300 < p < 1 and p < 1e9 * density(*at) * min(x, abs(1 - x) or 1):
                return (*point[:-1], p)

    def value(*point: Real) -> Real:
        while True:
            at = (*point[:-1], roots[0])
            step = (forward.value(*at) - point[-1]) / density(*at) * (-1 if upper else 1)
            roots[0] -= step
            if abs(step) < roots[0] * mp.sqrt(mp.eps):
                return roots[0]

    return Function(value, draw)


def bessel_i(v: Real, x: Real) -> Real:
    """mpmath may not converge at a negative whole order."""
    return mp.besseli(abs(v) if mp.isint(v) else v, x)


def spherical(f: Callable[..., Real]) -> Function:
    return Function(lambda n, x: f(n + 0.5, x) * mp.sqrt(mp.pi / 2 / x), whole_order_point, first=1)


def unary(f: Callable[[Real], Real], *chosen: float, signed: bool, most: float = 300) -> Function:
    def draw(reach: float) -> Point:
        x = positive(reach, most)
        return (either_sign(x) if signed else x,)

    return Function(f, draw, [(x,) for x in chosen])


def carlson(f: Callable[..., Real], count: int, signed: bool = False) -> Function:
    def draw(reach: float) -> Point:
        *others, last = (positive(min(reach, 40 / count)) for _ in range(count))
        return *others, either_sign(last) if signed else last

    return Function(f, draw, [(1,) * count, (2,) * (count - 1) + (3,)])


def principal_rj(x: Real, y: Real, z: Real, p: Real) -> Real:
    """For p < 0, the real part of Carlson's duplication at a p just off the real axis."""
    return mp.re(mp.elliprj(x, y, z, p if p > 0 else mp.mpc(p, p * mp.eps), integration=0))


def functions() -> Iterator[tuple[str, Function]]:
    yield "gamma", unary(mp.gamma, 1, 1.5, 23.5, 24, 171.5, -0.5, -170.5, signed=True, most=2.3)
    yield "rgamma", unary(mp.rgamma, 0, -1, -30, 1, 0.5, 170, signed=True, most=2.3)
    yield "beta", Function(mp.beta, beta_arguments)
    gamma_ties = [(1e6, 1e6), (1, 1e-9), (3, 4), (1e-9, 0.5), (0.49, 0.56), (0.5, 1.49)]
    beta_ties = [(1e6, 1e6, 0.5), (1, 1, 0.25), (2, 3, 0.9), (1e-9, 2, 0.01), (1e9, 0.5, 1 - 1e-9)]
    for upper in False, True:
        for name, f in (
            ("gammainc", tail_function(upper, gamma_point, *gamma_ties)),
            ("betainc", tail_function(upper, beta_point, *beta_ties)),
        ):
            yield name + "c" * upper, f
            yield name + "c" * upper + "inv", inverse(upper, f)

    orders = [(0, 1), (1, 2), (-1, 3), (0.5, 25), (-2.5, 0.1), (100, 100), (3, 1e4)]
    ordinary = {"j": mp.besselj, "y": mp.bessely, "i": bessel_i, "k": mp.besselk}
    scaled = {
        "i": lambda v, x: bessel_i(v, x) * mp.exp(-abs(x)),
        "k": lambda v, x: mp.besselk(v, x) * mp.exp(x),
    }
    for suffix, family in ("", ordinary), ("e", scaled):
        for kind, g in family.items():
            yield f"{kind}v{suffix}", Function(g, bessel_point, orders)
            for n in 0, 1:
                most = 300 if suffix else 2.8 if kind in "ik" else 12
                ties = 1, 2, 5, 8, 24.9, 25.1
                yield (
                    f"{kind}{n}{suffix}",
                    unary(partial(g, n), *ties, signed=kind in "ji", most=most),
                )
    yield "spherical_jn", spherical(mp.besselj)
    yield "spherical_yn", spherical(mp.bessely)

    yield "zeta", unary(mp.zeta, 0, -0.25, -0.26, -2, 1 + 1e-9, -201, signed=True, most=2.3)
    yield "hurwitz_zeta", Function(mp.zeta, lambda r: (1 + positive(9, 1), positive(min(r, 9), 2)))
    yield "expi", unary(mp.ei, 0.3725074107813666, 8, 32, 715, signed=True, most=2.8)
    yield "exp1", unary(mp.e1, 1, signed=False, most=2.8)
    yield "expn", Function(mp.expint, whole_order_point, [(12, 0.99), (13, 1e-3), (1, 1)], first=1)
    yield "erfcx", unary(lambda x: mp.exp(x * x) * mp.erfc(x), 0, 6.9, 7.1, signed=True, most=9)
    yield "sinc", unary(mp.sincpi, 0, 0.5, 3, signed=True, most=9)

    def parameter(reach: float) -> float:
        return rng.choice([1 - max(positive(reach), 1e-15), rng.random(), decades(-9, 0)])

    yield "ellipk", Function(mp.ellipk, lambda r: (parameter(r),), [(0,)])
    yield "ellipe", Function(mp.ellipe, lambda r: (parameter(r),), [(0,)])
    yield "ellipkm1", unary(lambda p: mp.pi / 2 / mp.agm(1, mp.sqrt(p)), 1, signed=False)
    angles = [(math.pi / 2, 0.5), (3 * math.pi / 2, 0.99), (1, 0), (0, 0.5)]
    for name, g in ("ellipkinc", mp.ellipf), ("ellipeinc", mp.ellipe):
        yield name, Function(g, lambda r: (either_sign(positive(6)), parameter(r / 5)), angles)
    yield "elliprc", carlson(lambda x, y: mp.re(mp.elliprc(x, y, pv=True)), 2, signed=True)
    yield "elliprd", carlson(mp.elliprd, 3)
    yield "elliprf", carlson(mp.elliprf, 3)
    yield "elliprg", carlson(mp.elliprg, 3)
    yield "elliprj", carlson(principal_rj, 4, signed=True)


def column(f: Function, point: Point, order: int) -> list[float]:
    """Derivatives up to `order`, as forward differences with steps far below f64's precision."""
    steps = [mp.ldexp(abs(x) or 1, -STEP_BITS) for x in point]
    free = range(f.first, len(point))

    @cache
    def derivative(axes: tuple[int, ...], moves: tuple[int, ...] = ()) -> Real:
        if not axes:
            return f.value(*(x + moves.count(k) * steps[k] for k, x in enumerate(point)))
        there = derivative(axes[1:], tuple(sorted((*moves, axes[0]))))
        return (there - derivative(axes[1:], moves)) / steps[axes[0]]

    rows = list(map(float, point))
    # A function that is smooth at 0 or infinity changes very little at an extreme argument.
    extreme = max(abs(math.log2(abs(x) or 1)) for x in point) if order else 0
    with mp.workprec(int((order + 1) * (STEP_BITS + extreme)) + 80):
        for n in range(3):
            for axes in itertools.combinations_with_replacement(range(len(point)), n):
                if n > order or not set(axes) <= set(free):
                    rows += [math.nan, math.nan]
                    continue
                # An argument of 0 counts as a tiny one, which covers the error of the differences.
                changes = ((point[k] or 2**-50) * derivative((k, *axes), ()) for k in free)
                sensitivity = sum(map(abs, changes))
                rows += [float(derivative(axes, ())), float(mp.fadd(sensitivity, 0, prec=4))]
    return rows


if __name__ == "__main__":
    mp.mp.prec = 200
    arrays = dict(np.load(FIXTURE)) if sys.argv[1:] else {}
    for name, function in functions():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        rng.seed(name)
        columns = [column(function, point, 2) for point in function.chosen]
        columns += [column(function, function.draw(9), 2) for _ in range(POINTS_WITH_DERIVATIVES)]
        columns += [column(function, function.draw(300), 0) for _ in range(POINTS_WITHOUT)]
        arrays[name] = np.ascontiguousarray(np.transpose(columns))
        np.savez_compressed(FIXTURE, **arrays)
        print(name, flush=True)
