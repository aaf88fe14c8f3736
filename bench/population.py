"""The Power-Law + Peak population likelihood in JAX: the definition and the peer."""

import os
from collections.abc import Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp, ndtr
from jax.typing import ArrayLike
from numpy.typing import NDArray

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call, unused-ignore]

Floats = NDArray[np.float64]
Samples = dict[str, jax.Array]

NAMES = ("alpha", "beta", "mmin", "delta_m", "mmax", "lam", "mu", "sigma", "kappa")
PRIOR_LOW = np.array([-4, -2, 2, 0, 30, 0, 20, 1, -6.0])
PRIOR_HIGH = np.array([12, 7, 10, 10, 100, 1, 50, 10, 10.0])
PUBLISHED = np.array([3.4, 1.1, 5.08, 4.8, 86.9, 0.039, 33.7, 3.6, 2.9])

COLUMNS = ("mass_1", "mass_ratio", "redshift", "prior")
MASS_GRID = np.linspace(2.0, 100.0, 1000)
# Smaller densities count as zero; nearer to underflow, JAX's gradient is NaN.
NEGLIGIBLE = 1e-60
Z_MAX = 1.9
Z_GRID = np.linspace(1e-6, Z_MAX, 2500)


def gwtc3() -> Path:
    """The folder that holds posteriors.npz and injections.npz."""
    folder = os.environ.get("WEIR_DATA_DIR")
    if not folder:
        raise FileNotFoundError("Set WEIR_DATA_DIR to the folder that holds gwtc3/.")
    return Path(folder) / "gwtc3"


def log_dvc_dz(z: Floats) -> Floats:
    """Flat cosmology with H0 = 67.74 and Om = 0.3075, in Mpc^3."""

    def hubble(z: Floats) -> Floats:
        return np.sqrt(0.3075 * (1 + z) ** 3 + 0.6925)

    rule = zip(*np.polynomial.legendre.leggauss(16), strict=True)
    distance = z / 2 * sum(w / hubble(z * (x + 1) / 2) for x, w in rule)
    return np.log(4 * np.pi * (299792.458 / 67.74) ** 3 * distance**2 / hubble(z))


def prepare(table: Mapping[str, ArrayLike]) -> Samples:
    """Everything that depends on the data alone, computed once."""
    m1, q, z, prior = (np.asarray(table[k], np.float64) for k in COLUMNS)
    position = (m1 - MASS_GRID[0]) / (MASS_GRID[1] - MASS_GRID[0])
    cell = np.clip(position.astype(np.int32), 0, MASS_GRID.size - 2)
    columns = {
        "m1": m1,
        "m2": m1 * q,
        "log_m1": np.log(m1),
        "log_m2": np.log(m1 * q),
        "log1p_z": np.log1p(z),
        # The 1/4 is the density of uniform, isotropic spins, which `prior` covers.
        "base": np.log(m1) + log_dvc_dz(z) - np.log(4 * prior),
        "valid": (z <= Z_MAX) & (m1 <= MASS_GRID[-1]),
        "cell": cell,
        "fraction": position - cell,
    }
    return {name: jnp.asarray(column) for name, column in columns.items()}


def load(events_times: int = 1, injections_times: int = 1) -> tuple[Samples, Samples, float]:
    """GWTC-3, repeated to make a larger catalogue of the same character."""
    events, injections = np.load(gwtc3() / "posteriors.npz"), np.load(gwtc3() / "injections.npz")
    return (
        prepare({k: np.tile(events[k], (1, events_times)) for k in COLUMNS}),
        prepare({k: np.tile(injections[k], injections_times) for k in COLUMNS}),
        float(injections["total_generated"]) * injections_times,
    )


def log_likelihood(
    params: jax.Array | Floats,
    events: Samples,
    injections: Samples,
    generated: float,
    edge: float = 0.0,
) -> jax.Array:
    """Rate-marginalised. `edge` > 0 rounds the step at mmax off over that many solar masses."""
    alpha, beta, mmin, delta_m, mmax, lam, mu, sigma, kappa = jnp.asarray(params)

    def taper(m: jax.Array | Floats) -> jax.Array:
        t = jnp.clip((m - mmin) / delta_m, 1e-6, 1 - 1e-6)
        return jnp.where(m >= mmin, jax.nn.sigmoid(1 / (1 - t) - 1 / t), 0.0)

    def primary(m: jax.Array | Floats, log_m: jax.Array | Floats) -> jax.Array:
        below = jax.nn.sigmoid((mmax - m) / edge) if edge else m <= mmax
        power = jnp.exp(-alpha * log_m) * (1 - alpha) / (mmax ** (1 - alpha) - mmin ** (1 - alpha))
        area = ndtr((MASS_GRID[-1] - mu) / sigma) - ndtr((mmin - mu) / sigma)
        peak = jnp.exp(-0.5 * ((m - mu) / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma * area)
        density: jax.Array = (1 - lam) * power * below + lam * peak
        return density * taper(m)

    secondary = MASS_GRID**beta * taper(MASS_GRID)
    steps = (secondary[1:] + secondary[:-1]) / 2 * np.diff(MASS_GRID)
    cumulative = jnp.concatenate([jnp.zeros(1), jnp.cumsum(steps)])
    mass_norm = jnp.trapezoid(primary(MASS_GRID, np.log(MASS_GRID)), MASS_GRID)
    volume = jnp.trapezoid(jnp.exp(log_dvc_dz(Z_GRID) + (kappa - 1) * np.log1p(Z_GRID)), Z_GRID)

    def log_weights(s: Samples) -> jax.Array:
        low, high = cumulative[s["cell"]], cumulative[s["cell"] + 1]
        q_norm = low + s["fraction"] * (high - low)
        mass = primary(s["m1"], s["log_m1"]) * taper(s["m2"])
        ok = s["valid"] & (mass > NEGLIGIBLE) & (q_norm > NEGLIGIBLE)
        log_mass = jnp.log(jnp.where(ok, mass, 1.0) / jnp.where(ok, q_norm, 1.0))
        rest = beta * s["log_m2"] + (kappa - 1) * s["log1p_z"] + s["base"]
        return jnp.where(ok, log_mass + rest, -jnp.inf)

    count, samples = events["m1"].shape
    log_norm = jnp.log(mass_norm * volume)
    per_event: jax.Array = logsumexp(log_weights(events), axis=1) - np.log(samples) - log_norm
    log_detected = logsumexp(log_weights(injections)) - jnp.log(generated) - log_norm
    return per_event.sum() - count * log_detected
