#!/usr/bin/env python3
"""Samples posteriordb's models with weir and with stanli, each by its defaults.

The score is the least bulk effective sample size of any quantity, for each second from the model's
source to its draws. weir's time covers tracing and planning, but not the C++ compiler. The
gradients for each effective draw, warm-up included, are also counted for nutpie, on stanli's
density.
"""

import argparse
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import arviz
import numpy as np
import nutpie
import stanli
from nutpie.compiled_pyfunc import from_pyfunc

SOURCES = Path(__file__).parent
NAMES = sorted(path.stem for path in SOURCES.glob("*.stan"))

# The example of weir starts here too. From a random start, a chain may find the wrong period.
STARTS = {"lynx_hare": {"theta": [0.6, 0.03, 0.8, 0.03], "z_init": [30, 5], "sigma": [0.5, 0.5]}}


@dataclass
class Run:
    seconds: float
    gradients: float
    effective: float


def least_effective(draws: np.ndarray) -> float:
    """The draws have the axes [chain, draw, quantity]."""
    return min(float(arviz.ess(draws[..., k])) for k in range(draws.shape[-1]))


def by_weir(programs: Path, name: str, data: Path, seed: int) -> Run:
    program = programs / f"weir-{name.replace('_', '-')}"
    command = [str(program), "--data", str(data), "--seed", str(seed)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    figures = re.findall(r"took (\S+) s and (\S+) gradients, for at least (\S+) ", printed)[0]
    return Run(*map(float, figures))


def stan_model(name: str, data: Path) -> tuple[Any, np.ndarray | None]:
    model = stanli.Model(stan_file=str(SOURCES / f"{name}.stan"), data=str(data))
    return model, model.unconstrain(STARTS[name]) if name in STARTS else None


def by_stanli(name: str, data: Path, seed: int) -> Run:
    started = time.perf_counter()
    model, start = stan_model(name, data)
    fit = model.sample(seed=seed, inits=start, refresh=0)
    return Run(time.perf_counter() - started, np.nan, least_effective(fit.draws()))


def by_nutpie(name: str, data: Path, is_low_rank: bool) -> Run:
    """It calls back into Python, so it runs one chain and is not timed."""
    model, start = stan_model(name, data)
    size, calls = model.n_unconstrained, 0

    points: SimpleQueue[np.ndarray | None] = SimpleQueue()
    answers: SimpleQueue[tuple[float, np.ndarray]] = SimpleQueue()

    def density(x: np.ndarray) -> tuple[float, np.ndarray]:
        points.put(x)
        return answers.get()

    def first_point(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-2, 2, size) if start is None else start

    def make_recorder(*seeds: int) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        return lambda x: {"x": x}

    compiled = from_pyfunc(
        size,
        lambda: density,
        make_recorder,
        [np.dtype(float)],
        [(size,)],
        ["x"],
        make_initial_point_fn=first_point,
    )
    # stanli's density works only on the thread that loaded it, so this thread serves nutpie's.
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            nutpie.sample,
            compiled,
            chains=1,
            tune=1000,
            seed=1,
            progress_bar=False,
            low_rank_modified_mass_matrix=is_low_rank,
        )
        run.add_done_callback(lambda _: points.put(None))
        while (point := points.get()) is not None:
            calls += 1
            try:
                answers.put(model.log_prob_grad(point))
            except RuntimeError:
                answers.put((-np.inf, np.zeros(size)))
    return Run(np.nan, calls, least_effective(run.result().posterior["x"].to_numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of weir's examples")
    parser.add_argument("data", type=Path, help="the folder of posteriordb's data")
    parser.add_argument("names", nargs="*", help=", ".join(NAMES))
    parser.add_argument("--seeds", type=int, default=3, help="each figure is a median over these")
    parser.add_argument("--no-nutpie", action="store_true", help="leave out its slow runs")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names).difference(NAMES):
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")

    print(
        "| model | weir, s | effective draws | stanli, s | effective draws | times as fast "
        "| gradients a draw: weir | nutpie | nutpie, low rank |\n|---|" + "---:|" * 8
    )
    ratios = []
    for name in options.names or NAMES:
        data = options.data / f"{name}.data.json"
        pairs = [
            (by_weir(options.programs, name, data, seed), by_stanli(name, data, seed))
            for seed in range(1, options.seeds + 1)
        ]
        rows = [
            (a.seconds, a.effective, b.seconds, b.effective, a.gradients / a.effective)
            for a, b in pairs
        ]
        ours, our_draws, theirs, their_draws, cost = np.median(rows, 0)
        ratios.append((our_draws / ours) / (their_draws / theirs))
        others = [] if options.no_nutpie else [by_nutpie(name, data, low) for low in (False, True)]
        costs = [f"{run.gradients / run.effective:.0f}" for run in others] or ["-", "-"]
        print(
            f"| {name} | {ours:.3g} | {our_draws:.0f} | {theirs:.3g} | {their_draws:.0f} "
            f"| {ratios[-1]:.3g} | {cost:.0f} | {' | '.join(costs)} |",
            flush=True,
        )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.3g}, least {min(ratios):.3g}")


if __name__ == "__main__":
    main()
