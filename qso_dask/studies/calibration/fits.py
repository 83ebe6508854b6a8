"""Priors learned from maximum-likelihood fits to a sample of curves (the paper's section 2.3)."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from qso_dask.curves.cleaning import MAD_TO_SIGMA
from qso_dask.curves.curve import LightCurve
from qso_dask.inference.estimate import estimate
from qso_dask.inference.result import STATISTICS
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import LogNormal, Prior, Rayleigh
from qso_dask.models.model import Model
from qso_dask.models.priors import OU_STEMS, Priors
from qso_dask.models.registry import select_models
from qso_dask.studies.calibration.extension_priors import learn_extensions

_MIN_FITS = 10
_LOG10_SD = (0.1, 1.0)
_UNFELT = 0.05
"""Variability below this share of the error bars cannot be measured."""
_RAYLEIGH_MEDIAN = math.sqrt(2 * math.log(2))
_GENERAL = {
    "scatter": "constant_noise",
    "sigma": "ou",
    "tau": "ou",
    "tau_lag2": "car2",
    "gamma": "cauchy",
    "amplitude": "sinusoid_ou",
}
"""Whose prior goes under `parameters`, and so serves the models that have none of their own."""
PASSES = 2


def calibrated_priors(
    curves: Sequence[LightCurve],
    start: Priors,
    seed: int,
    advance: Callable[[], None] = lambda: None,
) -> Priors:
    """`start` begins the fits, and keeps every prior that is not learned.

    Only medians and median deviations are used, and scales that run away are left out, so
    degenerate fits neither collapse a prior nor blow it up. `advance` is called after each curve,
    in each of `PASSES`.
    """
    models = [model for model in select_models("paper") if _learned_stems(model)]
    rough = EstimatorSettings(target_error=0.3, seed=seed)
    fits: dict[Model, list[Floats]] = {model: [] for model in models}
    for curve in curves:
        for model in models:
            with suppress(ArithmeticError):
                result = estimate(curve, model, start, rough, fit=True)
                best = result.parameters[:, STATISTICS.index("best_fit")]
                fits[model].append(np.where(_degenerate(model, best, curve), np.nan, best))
        advance()

    learned: dict[str, dict[str, Prior]] = {}
    for model in models:
        table = np.array(fits[model]).reshape(-1, len(model.parameters))
        learned[model.name] = {}
        for stem in _learned_stems(model):
            values = table[:, [parameter.stem == stem for parameter in model.parameters]]
            if np.isfinite(values).sum() >= _MIN_FITS:
                learned[model.name][stem] = _prior_of(stem, values[np.isfinite(values)])

    general = dict(start.parameters)
    for stem, name in _GENERAL.items():
        general[stem] = learned[name].pop(stem, general[stem])
    own = {name: {**start.models.get(name, {}), **priors} for name, priors in learned.items()}
    own |= {name: priors for name, priors in start.models.items() if name not in own}
    fitted = Priors(parameters=general, models={name: mine for name, mine in own.items() if mine})
    return learn_extensions(curves, fitted, seed, advance)


def _learned_stems(model: Model) -> list[str]:
    shared = OU_STEMS if model.process.contains_ou and model.name != "ou" else ()
    stems = dict.fromkeys(parameter.stem for parameter in model.parameters)
    return [stem for stem in stems if stem in _GENERAL and stem not in shared]


def _degenerate(model: Model, best: Floats, curve: LightCurve) -> list[bool]:
    """Which of the fitted scales have run off to where the data no longer feel them."""
    gaps = np.diff(curve.time)
    shortest = gaps[gaps > 0].min(initial=np.inf)
    floor = _UNFELT * float(np.median(curve.mag_err))
    unfelt = {
        "scatter": (floor, np.inf),
        "gamma": (floor * _UNFELT**2, np.inf),
        "sigma": (floor / math.sqrt(max(curve.baseline, 1e-9)), np.inf),
        "tau": (shortest / 5, 100 * curve.baseline),
        "tau_lag2": (shortest / 5, 100 * curve.baseline),
    }
    limits = [unfelt.get(parameter.stem, (-np.inf, np.inf)) for parameter in model.parameters]
    lost = {
        p.stem: not low < x < high
        for p, x, (low, high) in zip(model.parameters, best, limits, strict=True)
    }
    if lost.get("tau") or lost.get("sigma"):  # the two then trade off freely
        lost["tau"] = lost["sigma"] = True
    return [lost[parameter.stem] for parameter in model.parameters]


def _prior_of(stem: str, values: Floats) -> Prior:
    if stem == "amplitude":
        return Rayleigh(scale=_rounded(max(np.median(values) / _RAYLEIGH_MEDIAN, 1e-6)))
    logs = np.log10(values)
    centre = np.median(logs)
    spread = np.clip(MAD_TO_SIGMA * np.median(np.abs(logs - centre)), *_LOG10_SD)
    return LogNormal(log10_mean=round(float(centre), 2), log10_sd=round(float(spread), 2))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
