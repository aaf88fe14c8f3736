"""The twins of problems.h, for NumPy or for jax.numpy, with their parameters, starts and times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any


@dataclass
class Problem:
    rate: Callable[[Any, Array, Array], Array]  # It takes the array library, y and p.
    parameters: np.ndarray
    start: np.ndarray
    times: np.ndarray
    is_stiff: bool = False
    scales: np.ndarray | float = 1.0  # The size of each component.
    batch: int = 0  # The number of systems in the benchmark's batch, if it has one.

    @property
    def name(self) -> str:
        return self.rate.__name__

    def loss(self, ys: Array) -> Array:
        return ((ys / self.scales) ** 2).mean()


def lotka_volterra(xp: Any, y: Array, p: Array) -> Array:
    return xp.stack([p[0] * y[0] - p[1] * y[0] * y[1], p[3] * y[0] * y[1] - p[2] * y[1]])


def lorenz(xp: Any, y: Array, p: Array) -> Array:
    return xp.stack([p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]])


def pleiades(xp: Any, y: Array, p: Array) -> Array:
    apart = y[0][None, :] - y[0][:, None]
    squared = (apart * apart).sum(2) + xp.eye(7)
    return xp.stack([y[1], (apart * (p / (squared * xp.sqrt(squared)))[..., None]).sum(1)])


def neural(xp: Any, y: Array, p: Array) -> Array:
    return xp.tanh(p[0] @ y) @ p[1]


def laplacian(xp: Any, u: Array) -> Array:
    return xp.roll(u, 1, -1) + xp.roll(u, -1, -1) + xp.roll(u, 1, -2) + xp.roll(u, -1, -2) - 4 * u


def fisher(xp: Any, y: Array, p: Array) -> Array:
    return p[0] * laplacian(xp, y) + p[1] * y * (1 - y)


def robertson(xp: Any, y: Array, p: Array) -> Array:
    slow, fast, back = p[0] * y[0], p[1] * y[1] * y[1], p[2] * y[1] * y[2]
    return xp.stack([back - slow, slow - back - fast, fast])


def hires(xp: Any, y: Array, p: Array) -> Array:
    bound = p[2] * y[5] * y[7] - 1.81 * y[6]
    return xp.stack(
        [
            -p[0] * y[0] + 0.43 * y[1] + p[1] * y[2] + p[3],
            p[0] * y[0] - 8.75 * y[1],
            -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4],
            8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3],
            -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6],
            -p[2] * y[5] * y[7] + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6],
            bound,
            -bound,
        ]
    )


def van_der_pol(xp: Any, y: Array, p: Array) -> Array:
    return xp.stack([y[1], p[0] * (1 - y[0] * y[0]) * y[1] - y[0]])


def brusselator(xp: Any, y: Array, p: Array) -> Array:
    u, v = y[0], y[1]
    reaction = u * u * v
    local = xp.stack([p[1] + reaction - (p[0] + 1) * u, p[0] * u - reaction])
    return local + p[2] * u.size * laplacian(xp, y)


def pleiades_start() -> np.ndarray:
    positions = [[3, 3, -1, -3, 2, -2, 2], [3, -3, 2, 0, 0, -4, 4]]
    velocities = [[0, 0, 0, 0, 0, 1.75, -1.5], [0, 0, 0, -1.25, 1, 0, 0]]
    return np.array([positions, velocities]).transpose(0, 2, 1).copy()


def bump(cells: int) -> np.ndarray:
    x = np.linspace(0, 1, cells)
    return np.broadcast_to((x * (1 - x)) ** 1.5, (cells, cells))


PROBLEMS = [
    Problem(
        lotka_volterra, np.array([1.5, 1, 3, 1]), np.ones(2), np.linspace(0, 10, 21), batch=4096
    ),
    Problem(lorenz, np.array([10, 28, 8 / 3]), np.ones(3), np.linspace(0, 5, 11), batch=4096),
    Problem(pleiades, np.arange(1.0, 8), pleiades_start(), np.linspace(0, 3, 7)),
    Problem(
        neural,
        np.random.default_rng(0).normal(size=(2, 64, 8)) / 4,
        np.ones(8),
        np.linspace(0, 10, 11),
    ),
    Problem(fisher, np.array([1.0, 1.0]), 8 * bump(256) * bump(256).T, np.linspace(0, 20, 5)),
    Problem(
        robertson,
        np.array([0.04, 3e7, 1e4]),
        np.array([1.0, 0, 0]),
        np.array([0, *np.logspace(-2, 5, 8)]),
        is_stiff=True,
        scales=np.array([1, 3e-5, 1]),
        batch=1024,
    ),
    Problem(
        hires,
        np.array([1.71, 8.32, 280, 0.0007]),
        np.array([1, 0, 0, 0, 0, 0, 0, 0.0057]),
        np.array([0, 1, 5, 50, 200, 321.8122]),
        is_stiff=True,
        scales=np.array([1, 0.1, 0.02, 0.5, 0.2, 0.7, 0.006, 0.006]),
        batch=256,
    ),
    Problem(
        van_der_pol,
        np.array([1000.0]),
        np.array([2.0, 0]),
        np.linspace(0, 2000, 5),
        is_stiff=True,
        scales=np.array([2, 1e-3]),
        batch=256,
    ),
    Problem(
        brusselator,
        np.array([3.4, 1, 1.0]),
        np.stack([22 * bump(20), 27 * bump(20).T]),
        np.array([0, 0.05, 1.5, 6, 11.5]),
        is_stiff=True,
    ),
]
