"""Prints gwpopulation's likelihoods of GWTC-3 for tests/examples/population_parts_test.cc.

Usage: WEIR_DATA_DIR=... python tools/gwpopulation_reference.py
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from bilby.hyper.model import Model
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.models import mass, redshift, spin
from gwpopulation.utils import truncnorm
from gwpopulation.vt import ResamplingVT
from pandas import DataFrame
from scipy.integrate import tanhsinh

Columns = dict[str, Any]
NAMES = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2", "prior")

LIMITS = {"beta": 1.1, "mmin": 5.08, "delta_m": 4.8, "mmax": 86.9}
PEAK = {"lam": 0.039, "mpp": 33.7, "sigpp": 3.6}
PEAKS = {"lam": 0.4, "lam_1": 0.9, "mpp_1": 10, "sigpp_1": 1.5, "mpp_2": 33.7, "sigpp_2": 3.6}
BROKEN = {"alpha_1": 1.6, "alpha_2": 5.6, "break_fraction": 0.43}
TILTS = {"xi_spin": 0.7, "sigma_spin": 0.9}
CHI_EFF = {"mu_chi_eff": 0.06, "sigma_chi_eff": 0.12}
# gwpopulation's joint normal divides by 1 - rho in place of 1 - rho^2. Wider widths undo that.
CORRELATION = 0.4
WIDENING = np.sqrt(1 + CORRELATION)
HEIGHTS = [0, 0.3, -0.5, 1.2, -0.4, 0.9, -0.7, 0]
SPLINE = {f"fmass{k}": height for k, height in enumerate(HEIGHTS)} | {
    f"mass{k}": knot for k, knot in enumerate(np.geomspace(2, 100, len(HEIGHTS)))
}


def piecewise(f: Callable[..., Any], breaks: list[Any], *arguments: Any) -> Any:
    ends = np.sort(np.broadcast_arrays(*breaks), axis=0)
    pieces = tanhsinh(f, ends[:-1], ends[1:], args=arguments, rtol=1e-10, maxlevel=6).integral
    return np.where(ends[1:] - ends[:-1] > 1e-14, pieces, 0).sum(axis=0)


def one_larger(x: Any, y: Any, offset: Any, slope: Any) -> Any:
    """One spin has the planar component x, and the other has less than y."""

    def integrand(u: Any, x: Any, y: Any, offset: Any, slope: Any) -> Any:
        v2 = np.clip((offset - slope * u) ** 2, 1e-300, 1)
        return x / (x**2 + u**2) * np.log(np.minimum(v2 + y**2, 1) / v2) / 8

    most, kink = np.sqrt(np.maximum(1 - x**2, 0)), np.sqrt(np.maximum(1 - y**2, 0))
    breaks = [np.clip((offset - v) / slope, -most, most) for v in (-1, -kink, 0, kink, 1)]
    return piecewise(integrand, [*breaks, 0 * x], x, y, offset, slope)


def in_effective_spins(data: Columns, with_chi_p: bool) -> Columns:
    """The prior is converted with the density that isotropic spins give the effective spins."""
    q, a_1, a_2, c_1, c_2 = (data[name] for name in ("mass_ratio", *NAMES[3:7]))
    total, weight = a_1 * c_1 + q * a_2 * c_2, q * (3 + 4 * q) / (4 + 3 * q)
    chi_p = np.maximum(a_1 * np.sqrt(1 - c_1**2), weight * a_2 * np.sqrt(1 - c_2**2))
    if with_chi_p:
        density = one_larger(chi_p, chi_p / weight, total / q, 1 / q) / q
        density += one_larger(chi_p / weight, chi_p, total, q) / weight
    else:

        def integrand(v: Any, total: Any, q: Any) -> Any:
            return np.log(v**2 + 1e-300) * np.log(np.clip((total - q * v) ** 2, 1e-300, 1)) / 16

        breaks = [np.clip((total - u) / q, -1, 1) for u in (-1, 0, 1)]
        density = piecewise(integrand, [*breaks, 0 * q], total, q)
    prior = 4 * data["prior"] * (1 + q) * density
    return data | {"chi_eff": total / (1 + q), "chi_p": chi_p, "prior": prior}


def gaussian_spins(
    dataset: Columns, mu_chi: float, sigma_chi: float, xi_spin: float, sigma_spin: float
) -> Any:
    first, second = (truncnorm(dataset[a], mu_chi, sigma_chi, 1, 0) for a in ("a_1", "a_2"))
    tilts = spin.iid_spin_orientation_gaussian_isotropic(dataset, xi_spin, sigma_spin)
    return first * second * tilts


def uniform_spins(dataset: Columns) -> Any:
    return np.full_like(dataset["a_1"], 0.25)


MASSES: dict[str, tuple[Callable[[], Any], Columns]] = {
    "power_law": (mass.SinglePeakSmoothedMassDistribution, PEAK | {"alpha": 3.4, "lam": 0}),
    "power_law_peak": (mass.SinglePeakSmoothedMassDistribution, PEAK | {"alpha": 3.4}),
    "power_law_two_peaks": (mass.MultiPeakSmoothedMassDistribution, PEAKS | {"alpha": 3.4}),
    "broken_power_law": (mass.BrokenPowerLawSmoothedMassDistribution, BROKEN),
    "broken_power_law_peak": (mass.BrokenPowerLawPeakSmoothedMassDistribution, BROKEN | PEAK),
    "spline": (lambda: mass.InterpolatedPowerlaw(nodes=len(HEIGHTS)), SPLINE | {"alpha": 3.4}),
}
REDSHIFTS: dict[str, tuple[Any, Columns]] = {
    "power_law": (redshift.PowerLawRedshift, {"lamb": 2.9}),
    "madau_dickinson": (
        redshift.MadauDickinsonRedshift,
        {"gamma": 2.7, "kappa": 5.6, "z_peak": 1.9},
    ),
}
SPINS: dict[str, tuple[Any, Columns]] = {
    "uniform": (uniform_spins, {}),
    "default": (spin.iid_spin, TILTS | {"amax": 1, "alpha_chi": 1.6, "beta_chi": 4.1}),
    "gaussian": (gaussian_spins, TILTS | {"mu_chi": 0.2, "sigma_chi": 0.25}),
    "chi_eff": (spin.gaussian_chi_eff, CHI_EFF),
    "effective": (
        spin.GaussianChiEffChiP(),
        {"mu_chi_eff": 0.06, "sigma_chi_eff": 0.12 * WIDENING, "spin_covariance": CORRELATION}
        | {"mu_chi_p": 0.3, "sigma_chi_p": 0.15 * WIDENING},
    ),
}
CASES = (
    ("power_law_peak", "power_law", "default"),
    ("power_law", "madau_dickinson", "uniform"),
    ("power_law_two_peaks", "power_law", "gaussian"),
    ("broken_power_law", "madau_dickinson", "chi_eff"),
    ("broken_power_law_peak", "power_law", "effective"),
    ("spline", "power_law", "default"),
)


def main() -> None:
    folder = Path(os.environ["WEIR_DATA_DIR"]) / "gwtc3"
    files = [np.load(folder / name) for name in ("posteriors.npz", "injections.npz")]
    for masses, rates, spins in CASES:
        events, found = ({name: file[name].astype(float) for name in NAMES} for file in files)
        if spins in ("chi_eff", "effective"):
            events, found = (in_effective_spins(x, spins == "effective") for x in (events, found))
        count = len(events["prior"])
        models = [
            Model([MASSES[masses][0](), REDSHIFTS[rates][0](z_max=1.9), SPINS[spins][0]])
            for _ in files
        ]
        found["total_generated"] = float(files[1]["total_generated"])
        selection = ResamplingVT(models[1], found, count, enforce_convergence=False)
        tables = [DataFrame({name: x[i] for name, x in events.items()}) for i in range(count)]
        likelihood = HyperparameterLikelihood(tables, models[0], selection_function=selection)
        point = LIMITS | MASSES[masses][1] | REDSHIFTS[rates][1] | SPINS[spins][1]
        value, variance = likelihood.ln_likelihood_and_variance(dict(point))
        xi, _ = selection.detection_efficiency(dict(point))
        print(f'{{"{masses}", "{rates}", "{spins}", {value:.9f}, {variance:.9f}, {xi:.9e}}},')


if __name__ == "__main__":
    main()
