"""Light curves drawn from the models."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.kernels.jit import Floats
from qso_dask.models.band_filter import BandFilter
from qso_dask.models.families import Flat, HeavyLogNormal, NormalAboutMedian, Rayleigh
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import Errors, Outliers
from qso_dask.models.priors import Priors

_TRIAL_DRAWS = 5


def draw_parameters(
    model: Model,
    priors: Priors,
    rng: np.random.Generator,
    magnitude: float = 20.0,
    baseline: float = math.inf,
) -> dict[str, float]:
    """One draw from the priors, with `magnitude` in place of a curve's median.

    A flat prior cannot be drawn from, and `magnitude` itself stands in: no evidence depends on it.
    """
    chosen, values = priors.for_model(model, baseline), {}
    for parameter in model.mean.parameters:
        prior = chosen[parameter.stem]
        if isinstance(prior, Flat):
            values[parameter.name] = magnitude
        elif isinstance(prior, NormalAboutMedian):
            values[parameter.name] = rng.normal(magnitude, prior.sd)
        elif isinstance(prior, Rayleigh):
            values[parameter.name] = rng.rayleigh(prior.scale)
        else:
            values[parameter.name] = float(prior.draw(rng, 1)[0])
    noise = draw_noise(model, chosen, rng, 1)[:, 0].tolist()
    return values | {parameter.name: x for parameter, x in zip(model.noise, noise, strict=True)}


def draw_noise(
    model: Model, priors: Mapping[str, Any], rng: np.random.Generator, size: int
) -> Floats:
    """A row of draws for each of `Model.noise`, from the priors of their stems."""
    rows = []
    for part in model.noise_by_part:
        component = None
        for prior in (priors[parameter.stem] for parameter in part):
            if not isinstance(prior, HeavyLogNormal):
                rows.append(prior.draw(rng, size))
                continue
            if component is None:
                component = np.searchsorted(np.cumsum(prior.shares[:-1]), rng.random(size))
            rows.append(prior.draw_within(rng, component))
    return np.array(rows, float).reshape(-1, size)


def simulate_mags(
    model: Model,
    values: Mapping[str, float],
    time: Floats,
    mag_err: Floats,
    rng: np.random.Generator,
    normals: Floats | None = None,
) -> Floats:
    """Observed magnitudes at the rising `time`, measurement errors included.

    `normals`, if given, are the standardised prediction errors of a Gaussian model, or of one with
    outliers once `rng` has chosen their epochs.
    """
    if not model.process.gaussian:
        own = {name: values[name] for name in model.process.names}
        return values["mean"] + model.process.simulate(time, rng, **own) + rng.normal(0, mag_err)
    if isinstance(model.errors, Outliers):
        bad = rng.random(len(time)) < values["outlier_fraction"]
        usual = np.sqrt(model.errors.variance(values, mag_err**2))
        mag_err = np.hypot(usual, bad * values["outlier_scatter"])
        model = _with_stated_errors(model)
    normals = rng.standard_normal(len(time)) if normals is None else normals
    curve = LightCurve.unchecked(time, np.zeros(len(time)), mag_err)
    likelihood = Likelihood(model, curve, level=0.0)
    return likelihood.generate(likelihood.point(values), normals)


def simulate_bands(
    model: Model, values: Mapping[str, float], like: LightCurve, rng: np.random.Generator
) -> Floats:
    """As `simulate_mags`, at the epochs, errors and bands of a curve."""
    levels = np.array([values[name] for name in model.names[: model.n_levels]])
    own = BandFilter(model, like, (like.time, like.mag, like.mag_err**2))
    return levels[like.band] + own.generate(values, rng.standard_normal(len(like)))


@lru_cache
def _with_stated_errors(model: Model) -> Model:
    return replace(model, errors=Errors(), priors={})


def fingerprint(model: Model, priors: Priors) -> list[str]:
    """The likelihoods of a fixed curve at fixed draws from the priors, which a change would alter.

    A user's code has no version to go by. This also meets its errors before a run starts.
    """
    rng, time = np.random.default_rng(0), 55_000 + np.arange(24) ** 2.5
    likelihood = Likelihood(model, LightCurve(time, 20 + 0.1 * np.sin(time), 0.03))
    draws = [draw_parameters(model, priors, rng, baseline=1e9) for _ in range(_TRIAL_DRAWS)]
    points = likelihood.to_points(np.array([[own[name] for own in draws] for name in model.names]))
    return [f"{value:.6g}" for value in likelihood(points)]
