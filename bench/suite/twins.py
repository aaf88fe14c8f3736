"""The JAX side of the suite: how a program is declared, how its inputs are drawn, and its timing.

A twin takes its inputs by name. An int, a str or a tuple is static; an array or a float is traced.
No module may make a JAX array on import, since driver.py forks afterwards.
"""

import math
import statistics
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)  # Saves JAX tens of microseconds a call.

Inputs = dict[str, Any]
Draw = Callable[[Generator], Inputs]
Twin = TypeVar("Twin", bound=Callable[..., Any])
Arrays = tuple[jax.Array, ...]


@dataclass(frozen=True)
class Program:
    name: str  # Its name in the .cc file, and after a colon the case, if it has several.
    draw: Draw
    twin: Callable[..., Any]
    memory_limit: int = 0  # In bytes, for weir only.
    tolerance: float = 0  # For a program that magnifies rounding beyond what its dtype allows.
    counted: bool = True  # False for a case that is there only to check results.
    peer: str = "jax"  # Or "numpy", for a twin that is called as it is.
    whole_complex: bool = False  # Whether weir takes a complex input as one array.

    @property
    def stem(self) -> str:
        return self.name.partition(":")[0]

    def inputs(self) -> Inputs:
        return self.draw(np.random.default_rng(zlib.crc32(self.name.encode())))


class Group(list[Program]):
    def add(self, draw: Draw, name: str = "", **options: Any) -> Callable[[Twin], Twin]:
        """Declares the decorated function to be the twin of the program with its name."""

        def declare(twin: Twin) -> Twin:
            self.append(Program(name or twin.__name__, draw, twin, **options))
            return twin

        return declare


def normal(**shapes: Any) -> Draw:
    """Draws a standard normal array for each list, which is its shape. The rest is passed on."""
    return lambda rng: {
        name: rng.normal(size=shape) if isinstance(shape, list) else shape
        for name, shape in shapes.items()
    }


def weights(rng: Generator, *shape: int) -> np.ndarray:
    """A layer's weights in f32, scaled so that its outputs are as large as its inputs."""
    return rng.standard_normal(shape, np.float32) * np.float32(np.prod(shape[:-1]) ** -0.5)


def complex_normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def for_weir(inputs: Inputs, whole_complex: bool = False) -> dict[str, np.ndarray]:
    """The inputs as harness.h reads them."""
    arrays = {}
    for name, value in inputs.items():
        if isinstance(value, str):
            arrays[name] = np.frombuffer(value.encode(), np.uint8)
        elif np.iscomplexobj(value) and not whole_complex:
            arrays[name + "_re"], arrays[name + "_im"] = value.real, value.imag
        else:
            arrays[name] = np.asarray(value)
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def real_parts(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return [part for a in arrays for part in ([a.real, a.imag] if np.iscomplexobj(a) else [a])]


def run_twin(program: Program, seconds: float) -> tuple[float, float, list[np.ndarray]]:
    """The median warm call in ms, the bytes of JAX's temporaries, and the outputs."""
    inputs, twin = program.inputs(), program.twin
    static = {name: v for name, v in inputs.items() if isinstance(v, (int, str, tuple))}
    names = [name for name in inputs if name not in static]
    arguments = [np.asarray(inputs[name]) for name in names]
    function: Any = lambda *traced: twin(**static, **dict(zip(names, traced, strict=True)))  # noqa: E731
    temporary_bytes = math.inf
    if program.peer == "jax":
        arguments = jax.block_until_ready([jnp.array(argument) for argument in arguments])
        function = jax.jit(function)
        temporary_bytes = function.lower(*arguments).compile().memory_analysis().temp_size_in_bytes

    outputs = [np.array(leaf) for leaf in jax.tree.leaves(function(*arguments))]
    times: list[float] = []
    spent = 0.0
    while spent < seconds or (len(times) < 3 and spent < 1):
        start = time.perf_counter()
        results = function(*arguments)
        # All the results are ready when one is, and this is cheaper than walking a tree.
        if program.peer == "jax":
            (results[0] if isinstance(results, (tuple, list)) else results).block_until_ready()
        del results
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return 1e3 * statistics.median_low(times), temporary_bytes, outputs
