"""Times the peers on the benchmark workloads and prints one JSON line for each variant.

Usage: python peer.py [--tiny] [WORKLOAD...]

`plain` is the code that a JAX user writes first. `tuned` is the same job after an expert has
chosen chunks and checkpoints by hand. Inputs come from Threefry keys, so that weir can draw
the same numbers. The peer is JAX, except for `matmul` on the CPU, where it is OpenBLAS through
NumPy. --tiny takes the sizes of weir-bench --tiny, whose times mean nothing.
"""

import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import population as gw
import samplers
from jax import Array, lax, value_and_grad
from jax.scipy.special import logsumexp
from jax.typing import DTypeLike

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call, unused-ignore]
# weir leaves TF32 off.
jax.config.update("jax_default_matmul_precision", "highest")  # type: ignore[no-untyped-call, unused-ignore]

Function: TypeAlias = Callable[..., Any]
Variants: TypeAlias = Iterator[tuple[str, Function, tuple[Any, ...]]]
Pair: TypeAlias = tuple[Array, Array]

f32, f64, bf16 = jnp.float32, jnp.float64, jnp.bfloat16

TINY = "--tiny" in sys.argv[1:]


def size(full: int, tiny: int) -> int:
    return tiny if TINY else full


def uniform(seed: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Uniform on [-1, 1)."""
    return 2 * jax.random.uniform(jax.random.key(seed), shape, dtype) - 1


def population(events_times: int = 1, injections_times: int = 1) -> Variants:
    args = (gw.PUBLISHED, *gw.load(events_times, injections_times))
    yield "value", gw.log_likelihood, args
    yield "grad", value_and_grad(gw.log_likelihood), args


def population_large() -> Variants:
    """1.7 million samples: a catalogue of today's size."""
    yield from population(size(10, 1), size(26, 2))


def population_nuts() -> samplers.Sampler:
    """A short run with short trajectories, since one that converges takes minutes."""
    return samplers.population(warmup=size(40, 1), draws=size(20, 1), max_depth=size(6, 1))


def eight_schools() -> samplers.Sampler:
    return samplers.eight_schools(length=size(1000, 5), converges=not TINY)


def reaction(coupling: float = 0.0) -> Variants:
    """2000 rings of 1000 cells; 11 observed steps of 9 substeps each."""

    def loss(p: Array, x0: Array, forcing: Array, wrap: Function = lambda f: f) -> Any:
        def observe(x: Array, u: Array) -> Pair:
            def substep(x: Array, _: None) -> tuple[Array, None]:
                laplacian = jnp.roll(x, 1, -1) - 2 * x + jnp.roll(x, -1, -1)
                rate = p[0] * laplacian + p[1] * jnp.tanh(p[2] * x + u[0]) - p[3] * x**3 + u[1]
                if coupling:
                    rate -= coupling * x.mean(0)
                return x + 0.05 * rate, None

            x, _ = lax.scan(wrap(substep), x, length=9)
            return x, jnp.mean(x * x)

        return lax.scan(wrap(observe) if coupling else observe, x0, forcing)[1].sum()

    def tuned(p: Array, x0: Array, forcing: Array) -> Any:
        def chunk(x: Array) -> Any:
            return value_and_grad(loss)(p, x, forcing, jax.checkpoint)

        if coupling:
            return chunk(x0)
        return jax.tree.map(lambda a: a.mean(0), lax.map(chunk, x0.reshape(-1, 4, 1000)))

    p = jnp.array([1.0, 0.8, 1.2, 0.5], f32)
    args = (p, uniform(1, (size(2000, 8), 1000), f32), 0.1 * uniform(2, (size(11, 2), 2), f32))
    yield "value", loss, args
    yield "grad tuned", tuned, args
    yield "grad plain", value_and_grad(loss), args


def reaction_coupled() -> Variants:
    """The rings feel their mean at each substep, so they are not independent."""
    yield from reaction(coupling=0.1)


def pairwise() -> Variants:
    """Kernel density of 20,000 points in three dimensions, and its derivative in the bandwidth."""

    def loss(h: Array, queries: Array, points: Array) -> Array:
        distance2 = ((queries[:, None] - points[None]) ** 2).sum(-1)
        return logsumexp(-distance2 / (2 * h * h), axis=1).sum()

    def tuned(h: Array, queries: Array, points: Array) -> Any:
        def chunk(q: Array) -> Any:
            return value_and_grad(loss)(h, q, points)

        return jax.tree.map(jnp.sum, lax.map(chunk, queries.reshape(-1, 20, 3)))

    x = uniform(3, (size(20_000, 100), 3), f32)
    yield "grad tuned", tuned, (f32(0.3), x, x)
    yield "grad plain", value_and_grad(loss), (f32(0.3), x, x)


def garch() -> Variants:
    """100,000 steps with a scalar carry."""

    def log_likelihood(p: Array, y: Array) -> Array:
        def step(carry: tuple[Any, Any], now: Array) -> tuple[tuple[Any, Any], Array]:
            variance, last = carry
            variance = p[1] + p[2] * (last - p[0]) ** 2 + p[3] * variance
            return (variance, now), -0.5 * (jnp.log(variance) + (now - p[0]) ** 2 / variance)

        return lax.scan(step, (1.0, 0.0), y)[1].sum()

    args = (jnp.array([0.0, 0.1, 0.1, 0.8]), uniform(4, (size(100_000, 100),), f64))
    yield "grad", value_and_grad(log_likelihood), args


def lotka() -> Variants:
    """10,000 Runge-Kutta steps of a two-element state."""

    def loss(p: Array, z0: Array) -> Array:
        def rate(z: Array) -> Array:
            return jnp.stack([(p[0] - p[1] * z[1]) * z[0], (p[3] * z[0] - p[2]) * z[1]])

        def step(z: Array, _: None, h: float = 0.002) -> Pair:
            a = rate(z)
            b = rate(z + h / 2 * a)
            c = rate(z + h / 2 * b)
            z = z + h / 6 * (a + 2 * b + 2 * c + rate(z + h * c))
            return z, z[0]

        return lax.scan(step, z0, length=size(10_000, 10))[1].mean()

    yield "grad", value_and_grad(loss), (jnp.array([0.55, 0.028, 0.8, 0.024]), jnp.array([34, 5.9]))


def heat() -> Variants:
    """100 steps of a periodic five-point stencil on 2048 x 2048 cells."""

    def run(x: Array) -> Array:
        def step(x: Array, _: None) -> tuple[Array, None]:
            around = sum(jnp.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1))
            return x + 0.2 * (around - 4 * x), None

        return (lax.scan(step, x, length=100)[0] ** 2).sum()

    yield "value", run, (uniform(5, (size(2048, 4), 2048), f32),)


def mlp() -> Variants:
    """A 16-192-192-192-1 network over 65,536 rows, with the gradient in its weights."""

    def loss(weights: list[Array], x: Array) -> Array:
        for w in weights[:-1]:
            x = jnp.tanh(x @ w)
        return jnp.mean((x @ weights[-1]) ** 2)

    shapes = [(16, 192), (192, 192), (192, 192), (192, 1)]
    weights = [0.1 * uniform(10 + i, shape, f32) for i, shape in enumerate(shapes)]
    yield "grad", value_and_grad(loss), (weights, uniform(6, (size(65_536, 64), 16), f32))


def convert() -> Variants:
    x = uniform(7, (size(2**27, 2**13),), f32)
    yield "narrow", lambda x: x.astype(bf16), (x,)
    yield "widen and sum", lambda x: (x.astype(f32) ** 2).sum(), (x.astype(bf16),)


def stream() -> Variants:
    """Kernels that do little but move memory."""
    x, y = (uniform(seed, (size(2**27, 2**13),), f32) for seed in (22, 23))
    yield "triad", lambda x, y: 2 * x + y, (x, y)
    yield "sum", lambda x: jnp.abs(x).sum(), (x,)


def normal() -> Variants:
    yield (
        "value",
        lambda key: jax.random.normal(key, (size(2**24, 2**13),), f32),
        (jax.random.key(8),),
    )


def call() -> Variants:
    """The fixed cost of calling a compiled function."""
    yield "value", lambda x: 2 * x * x, (uniform(9, (10,), f64),)


def eager() -> Variants:
    """The fixed cost of one operation outside jit."""
    x = uniform(9, (10,), f64)
    yield "multiply", lambda x: x * x, (x,)
    yield "scale", lambda x: 2 * x, (x,)
    yield "sum", jnp.sum, (x,)


def mixture() -> Variants:
    """Eight Gaussians with their own widths, on 200,000 points of the plane."""

    def log_likelihood(components: tuple[Array, Array, Array], points: Array) -> Array:
        logits, means, log_widths = components
        z = (points[:, None] - means) / jnp.exp(log_widths)
        each = (-0.5 * z**2 - log_widths).sum(-1) + jax.nn.log_softmax(logits)
        return logsumexp(each, axis=1).sum()

    at = (uniform(30, (8,), f64), uniform(31, (8, 2), f64), 0.5 * uniform(32, (8, 2), f64))
    yield "grad", value_and_grad(log_likelihood), (at, uniform(33, (size(200_000, 100), 2), f64))


def regression() -> Variants:
    """A logistic regression on 32 features, with an intercept for each of 100 groups."""

    def log_likelihood(p: Pair, x: Array, group: Array, y: Array) -> Array:
        logits = x @ p[0] + p[1][group]
        return (y * logits - jnp.logaddexp(0.0, logits)).sum()

    rows = size(200_000, 100)
    p = (uniform(34, (32,), f64), uniform(35, (100,), f64))
    y = (uniform(37, (rows,), f64) > 0).astype(f64)
    x = uniform(36, (rows, 32), f64)
    yield "grad", value_and_grad(log_likelihood), (p, x, jnp.arange(rows) % 100, y)


def particles() -> Variants:
    """50 steps of 256 bodies that attract each other, and the gradient in where they start."""

    def spread(start: Array, wrap: Function = lambda f: f) -> Array:
        def step(state: Pair, _: None) -> tuple[Pair, None]:
            x, v = state
            apart = x[None] - x[:, None]
            r2 = (apart**2).sum(-1, keepdims=True) + 0.01
            v = v + 1e-4 * (apart / (r2 * jnp.sqrt(r2))).sum(1)
            return (x + 0.01 * v, v), None

        (x, _), _ = lax.scan(wrap(step), (start, jnp.zeros_like(start)), length=size(50, 2))
        return jnp.sum(x**2)

    start = uniform(38, (size(256, 8), 3), f64)
    yield "grad tuned", value_and_grad(lambda x: spread(x, jax.checkpoint)), (start,)
    yield "grad plain", value_and_grad(spread), (start,)


def matmul() -> Variants:
    shape = (size(2048, 128),) * 2
    for name, dtype in (("f32", f32), ("f64", f64)):
        yield name, jnp.matmul, (uniform(20, shape, dtype), uniform(21, shape, dtype))


def primitives() -> Variants:
    """Single operations that are not element by element."""
    count, places = size(2**22, 2**8), size(1000, 10)
    values = uniform(40, (count,), f64)
    ids = jnp.arange(count) % places
    yield "segment_max", lambda x, ids: jax.ops.segment_max(x, ids, places), (values, ids)
    slope = jax.grad(lambda p, ids, x: (p[ids] * x).sum())
    yield "index grad", slope, (uniform(41, (places,), f64), ids, values)
    yield "cumsum", jnp.cumsum, (values,)
    spread = jnp.arange(count // 4) * 1021 % count
    new = uniform(42, (count // 4,), f64)
    yield "update", lambda x, at, y: x.at[at].set(y), (values, spread, new)
    yield "sort", jnp.sort, (values,)
    yield "sort rows", jnp.sort, (values.reshape(32, -1),)
    n = size(2048, 8)
    a = uniform(43, (n, n), f64)

    def stencil(u: Any) -> Any:
        return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]

    yield "odd length", lambda x: 2 * x, (uniform(44, (count + 1,), f32),)
    yield "sum", jnp.sum, (values,)
    yield "sum columns", lambda x: x.sum(0), (a,)
    yield "transpose", lambda x: x + 2 * x.T, (a,)
    yield "stencil", stencil, (a,)
    yield "cholesky", jnp.linalg.cholesky, (a + a.T + 2 * n * jnp.eye(n),)


WORKLOADS: dict[str, Callable[[], Variants | samplers.Sampler]] = {
    f.__name__: f
    for f in (
        population,
        population_large,
        population_nuts,
        eight_schools,
        reaction,
        reaction_coupled,
        pairwise,
        garch,
        lotka,
        heat,
        mlp,
        convert,
        stream,
        normal,
        call,
        eager,
        matmul,
        mixture,
        regression,
        particles,
        primitives,
    )
}


def seconds(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def time_calls(action: Callable[[], Any], compile_s: float = 0.0) -> dict[str, Any]:
    first_s, result = seconds(action)
    runs = size(int(np.clip(2 / first_s, 3, 2000)), 1)
    leaves = jax.tree.leaves(result)
    return {
        "run_s": statistics.median(seconds(action)[0] for _ in range(runs)),
        "first_call_s": compile_s + first_s,
        "compile_s": compile_s,
        "leading_values": [np.asarray(leaf.ravel()[:9], np.float64).tolist() for leaf in leaves],
    }


def measure_jax(function: Function, args: tuple[Any, ...]) -> dict[str, Any]:
    wait: Function = jax.block_until_ready
    args = wait(jax.device_put(args))
    compile_s, compiled = seconds(lambda: jax.jit(function).lower(*args).compile())
    return {
        "peer": f"JAX {jax.__version__}",
        "temporary_bytes": compiled.memory_analysis().temp_size_in_bytes,
        **time_calls(lambda: wait(compiled(*args)), compile_s),
    }


def measure_eager(function: Function, args: tuple[Any, ...]) -> dict[str, Any]:
    wait: Function = jax.block_until_ready
    times = time_calls(lambda: wait(function(*args)))
    return {"peer": f"JAX {jax.__version__}", "temporary_bytes": None, **times}


def describe_blas() -> str:
    """Names the kernels too: on a processor that it does not know, OpenBLAS takes slow ones."""
    import threadpoolctl  # A GPU host need not have it.

    for library in threadpoolctl.threadpool_info():
        if library["internal_api"] == "openblas" and "numpy" in library["filepath"]:
            return "OpenBLAS {version} ({architecture}, {num_threads} threads)".format(**library)
    return "NumPy's BLAS"


def measure_numpy_matmul(args: tuple[Any, ...]) -> dict[str, Any]:
    arrays = [np.array(arg) for arg in args]
    # weir reuses the memory of the last result, so the peer is spared fresh pages as well.
    out = np.empty_like(arrays[0])
    times = time_calls(lambda: np.matmul(arrays[0], arrays[1], out=out))
    return {"peer": describe_blas(), "temporary_bytes": None, **times}


def measure(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    workload = WORKLOADS[name]()
    if isinstance(workload, samplers.Sampler):
        yield from samplers.measure(workload)
        return
    by_numpy = name == "matmul" and jax.default_backend() == "cpu"
    for variant, function, args in workload:
        if name == "eager":
            yield variant, measure_eager(function, args)
        else:
            yield variant, measure_numpy_matmul(args) if by_numpy else measure_jax(function, args)


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in WORKLOADS]:
        sys.exit(f"No workload '{unknown[0]}'. There are: {', '.join(WORKLOADS)}")
    for name in names or WORKLOADS:
        if name.startswith("population") and not os.environ.get("WEIR_DATA_DIR"):
            print(f"Skipped {name}: WEIR_DATA_DIR is not set.", file=sys.stderr)
            continue
        for variant, figures in measure(name):
            row = {"workload": name, "variant": variant, "device": jax.devices()[0].device_kind}
            figures["resident_bytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            print(json.dumps(row | figures), flush=True)


if __name__ == "__main__":
    main([argument for argument in sys.argv[1:] if argument != "--tiny"])
