"""The peer's side of the NUTS workloads, by NumPyro.

A whole run is one compiled program, without the host's work in MCMC.run, so that it can be timed
apart from its compilation. `plain` runs the chains in turn, and `tuned` under vmap.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import population as gw
from numpyro.infer import NUTS, init_to_value


@dataclass
class Sampler:
    kernel: Callable[[], Any]
    data: tuple[Any, ...]
    chains: int
    warmup: int
    draws: int
    # From the unconstrained draws, the values that are compared with weir's.
    results: Callable[[dict[str, jax.Array]], list[list[float]]]


def eight_schools(length: int, converges: bool) -> Sampler:
    def model(y: jax.Array, sigma: jax.Array) -> None:
        mu = numpyro.sample("mu", dist.Normal(0, 5))
        tau = numpyro.sample("tau", dist.HalfCauchy(5))
        z = numpyro.sample("z", dist.Normal(0, 1).expand(y.shape))
        numpyro.sample("y", dist.Normal(mu + tau * z, sigma), obs=y)

    def means(draws: dict[str, jax.Array]) -> list[list[float]]:
        mu, tau = draws["mu"], jnp.exp(draws["tau"])
        return [[float(mu.mean()), float(tau.mean())]] if converges else []

    data = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]], np.float64)
    return Sampler(lambda: NUTS(model), tuple(data), 2, length, length, means)


def population(warmup: int, draws: int, max_depth: int) -> Sampler:
    def model(*data: Any) -> None:
        p = numpyro.sample("p", dist.Uniform(gw.PRIOR_LOW, gw.PRIOR_HIGH))
        numpyro.factor("likelihood", log_likelihood(p, data))

    def log_likelihood(p: Any, data: tuple[Any, ...]) -> jax.Array:
        events, injections, generated = data
        return gw.log_likelihood(p, events, injections, generated, edge=1.0)

    def kernel() -> Any:
        start = init_to_value(values={"p": gw.PUBLISHED})
        return NUTS(model, dense_mass=True, max_tree_depth=max_depth, init_strategy=start)

    data = gw.load()
    at_start = float(jax.jit(log_likelihood)(gw.PUBLISHED, data))
    return Sampler(kernel, data, 1, warmup, draws, lambda _: [[at_start]])


def run_chains(sampler: Sampler, together: bool) -> Callable[..., Any]:
    def run(keys: jax.Array, data: tuple[Any, ...]) -> Any:
        def chain(key: jax.Array) -> Any:
            kernel = sampler.kernel()

            def iterate(state: Any, _: None) -> tuple[Any, Any]:
                state = kernel.sample(state, data, {})
                return state, (state.z, state.num_steps)

            first = kernel.init(key, sampler.warmup, None, data, {})
            _, (points, steps) = jax.lax.scan(iterate, first, length=sampler.warmup + sampler.draws)
            return {name: x[sampler.warmup :] for name, x in points.items()}, steps.sum()

        return jax.vmap(chain)(keys) if together else jax.lax.map(chain, keys)

    return run


def measure(sampler: Sampler) -> Iterator[tuple[str, dict[str, Any]]]:
    """`run` is the whole, with compilation. `step` is a leapfrog step of a second run."""
    wait: Callable[..., Any] = jax.block_until_ready
    args = wait(jax.device_put((jax.random.split(jax.random.key(0), sampler.chains), sampler.data)))
    for style in ("plain", "tuned") if sampler.chains > 1 else ("plain",):
        run = jax.jit(run_chains(sampler, together=style == "tuned"))
        start = time.perf_counter()
        wait(run(*args))
        again, processor = time.perf_counter(), time.process_time()
        draws, steps = wait(run(*args))
        later_s, busy_s = time.perf_counter() - again, time.process_time() - processor
        count = int(steps.sum())
        row = {
            "peer": f"NumPyro {numpyro.__version__}",
            "steps": count,
            "leading_values": sampler.results(draws),
        }
        yield f"run {style}", row | {"run_s": again - start}
        yield f"step {style}", row | {"run_s": later_s / count, "host_cores": busy_s / later_s}
