"""Inputs and twins for numerics.cc. The sorts' twins are NumPy's, and the others are JAX's."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from twins import Arrays, Draw, Group, Inputs, complex_normal, normal

PROGRAMS = Group()
program = PROGRAMS.add


def drawn(name: str, shape: tuple[int, ...], dtype: str) -> Draw:
    def draw(rng: Generator) -> Inputs:
        kind = np.dtype(dtype).kind
        x = complex_normal(rng, *shape) if kind == "c" else rng.normal(size=shape)
        return {
            name: (x * 2.0 ** (8 * np.dtype(dtype).itemsize - 5) if kind == "i" else x).astype(
                dtype
            )
        }

    return draw


def add_cases(
    name: str, argument: str, twin: Callable[..., Any], cases: str, **options: Any
) -> None:
    """A case such as c16_64x1024 is NumPy's code for a type, and a shape."""
    for case in cases.split():
        dtype, sizes = case.split("_")
        draw = drawn(argument, tuple(map(int, sizes.split("x"))), dtype)
        program(draw, f"{name}:{case}", whole_complex=True, **options)(twin)


# ---- Transforms

add_cases(
    "fft",
    "x",
    lambda x: jnp.fft.fft(x),
    "c16_4096 c16_1048576 c16_100003 c16_1000x1000 c16_20000x32 c8_256x4096",
)
add_cases("rfft", "x", lambda x: jnp.fft.rfft(x), "f8_1048576 f8_256x4096 f8_1000x999 f4_4096x256")
add_cases("fftn", "x", lambda x: jnp.fft.fftn(x), "c16_128x128 c16_1024x1024 c8_128x128x128")
add_cases("dct", "x", lambda x: jax.scipy.fft.dct(x), "f8_1024x1024")


@program(normal(x=[96, 96, 96], filter=[96, 96, 49]))
def round_trip(x: Array, filter: Array) -> Array:
    return jnp.fft.irfftn(jnp.fft.rfftn(x) * filter)


@program(normal(rates=[10_000], times=[4096]), memory_limit=16 << 20)
def spectra(rates: Array, times: Array) -> Array:
    phases = jnp.outer(rates, times)
    return jnp.sum(abs(jnp.fft.rfft(phases - jnp.floor(phases))) ** 2, 0)


# ---- Decompositions


def eigh(a: Array) -> Arrays:
    values, vectors = jnp.linalg.eigh(a)
    return values, abs(vectors)


def eig(a: Array) -> Array:
    values, vectors = jnp.linalg.eig(a)
    return jnp.sum(abs(vectors) * abs(values)[..., None, :], -1)


def svd(a: Array) -> Arrays:
    u, s, vh = jnp.linalg.svd(a, full_matrices=False)
    return abs(u), s, abs(vh)


SMALL = "f8_20000x3x3 f8_4000x8x8 f8_1000x16x16"
add_cases("eigh", "a", eigh, f"{SMALL} c16_10000x4x4 f8_200x32x32 f8_100x64x64 f8_40x100x100")
add_cases("eigh", "a", eigh, "f8_32x32 f8_600x600")
add_cases("eigvalsh", "a", lambda a: jnp.linalg.eigvalsh(a), "f8_4000x8x8")
add_cases("eig", "a", eig, "f8_10000x4x4 f8_1000x12x12 f8_300x300")
add_cases("svd", "a", svd, f"{SMALL} f8_200x32x32 f8_32x32 f8_600x500")
add_cases("qr", "a", lambda a: jnp.linalg.qr(a), f"{SMALL} f8_1500x700")
add_cases("lu", "a", lambda a: lax.linalg.lu(a)[0], "f8_20000x4x4 f8_1000x1000")
add_cases("expm", "a", lambda a: jax.scipy.linalg.expm(a), "f8_5000x4x4 f8_300x300")


@program(normal(a=[5000, 100], b=[5000]))
def lstsq(a: Array, b: Array) -> Array:
    return jnp.linalg.lstsq(a, b)[0]


@program(normal(lower=[512, 512], diagonal=[512, 512], upper=[512, 512], b=[512, 512, 1]))
def tridiagonal(lower: Array, diagonal: Array, upper: Array, b: Array) -> Array:
    return lax.linalg.tridiagonal_solve(
        lower.at[:, 0].set(0), 4 + diagonal, upper.at[:, -1].set(0), b
    )


# ---- Sorts. NumPy's default, which is not stable, is its fastest.

SORTED = "f8_1000000 f4_1000000 i8_1000000 f8_10000x100"
add_cases("sort", "x", lambda x: np.sort(x), SORTED, peer="numpy")
add_cases(
    "argsort", "x", lambda x: np.argsort(x), "f8_1000000 i8_1000000 f8_10000x100", peer="numpy"
)


# ---- The example in examples/navier_stokes.h


def wavenumbers(n: int) -> Arrays:
    x, y = jnp.fft.fftfreq(n, 1 / n)[:, None], jnp.fft.rfftfreq(n, 1 / n)
    squared = x * x + y * y
    return x, y, squared, jnp.where(squared > 0, 1 / squared, 0)


def eddies(rng: Generator, n: int = 128) -> Inputs:
    squared = np.fft.fftfreq(n, 1 / n)[:, None] ** 2 + np.fft.rfftfreq(n, 1 / n) ** 2
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(n, n))) * squared * np.exp(-squared / 20))
    return {"start": 3 * field / field.std(), "steps": 1000}


@program(eddies, memory_limit=64 << 20)
def turbulence(start: Array, steps: int, dt: float = 0.005, viscosity: float = 0.001) -> Arrays:
    n = len(start)
    x, y, squared, inverse = wavenumbers(n)
    decay = jnp.exp(-viscosity * dt * squared)
    is_kept = (3 * abs(x) < n) & (3 * y < n)

    def derivative(spectrum: Array, wavenumber: Array) -> Array:
        return jnp.fft.irfft2(1j * wavenumber * spectrum)

    def advection(spectrum: Array) -> Array:
        stream = spectrum * inverse
        u, v = derivative(stream, y), -derivative(stream, x)
        product = u * derivative(spectrum, x) + v * derivative(spectrum, y)
        return jnp.where(is_kept, -jnp.fft.rfft2(product), 0)

    def step(_: Array, now: Array) -> Array:
        first = advection(now)
        second = advection(decay * (now + dt * first))
        return decay * (now + dt / 2 * first) + dt / 2 * second

    def final_energy(vorticity: Array) -> Array:
        end = jnp.fft.irfft2(lax.fori_loop(0, steps, step, jnp.fft.rfft2(vorticity)))
        return jnp.mean(end * jnp.fft.irfft2(jnp.fft.rfft2(end) * inverse)) / 2

    return jax.value_and_grad(final_energy)(start)
