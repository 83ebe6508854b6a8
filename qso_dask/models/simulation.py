"""Light curves drawn from the models."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.kernels import codes
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import NormalAboutMedian, Rayleigh
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import Errors, Outliers, StableWalk
from qso_dask.models.priors import Priors


def draw_parameters(
    model: Model,
    priors: Priors,
    rng: np.random.Generator,
    magnitude: float = 20.0,
    baseline: float = math.inf,
) -> dict[str, float]:
    """One draw from the priors, with `magnitude` in place of a curve's median."""
    chosen, values = priors.for_model(model, baseline), {}
    for parameter in model.parameters:
        prior = chosen[parameter.stem]
        if isinstance(prior, NormalAboutMedian):
            values[parameter.name] = rng.normal(magnitude, prior.sd)
        elif isinstance(prior, Rayleigh):
            values[parameter.name] = rng.rayleigh(prior.scale)
        else:
            values[parameter.name] = float(prior.draw(rng, 1)[0])
    return values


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
    if isinstance(model.process, StableWalk):
        return values["mean"] + _stable_walk(values, time, rng) + rng.normal(0, mag_err)
    if isinstance(model.errors, Outliers):
        bad = rng.random(len(time)) < values["outlier_fraction"]
        mag_err = np.hypot(mag_err, bad * values["outlier_scatter"])
        model = replace(model, errors=Errors())
    normals = rng.standard_normal(len(time)) if normals is None else normals
    column = np.array([[values[parameter.name]] for parameter in model.parameters], dtype=float)
    likelihood = Likelihood(model, LightCurve(time, np.zeros(len(time)), mag_err), level=0.0)
    return likelihood.generate(likelihood.to_points(column), normals)


def _stable_walk(values: Mapping[str, float], time: Floats, rng: np.random.Generator) -> Floats:
    alpha, beta = values.get("alpha", 1.0), values.get("beta", 0.0)
    scale = values["gamma"] * (np.diff(time, prepend=time[0]) / codes.STEP_DAYS) ** (1 / alpha)
    if (alpha, beta) == (1, 0):
        return (scale * rng.standard_cauchy(len(time))).cumsum()
    from scipy.stats import levy_stable  # slow to import, and needed nowhere else

    steps = scale * levy_stable.rvs(alpha, beta, size=len(time), random_state=rng)
    if alpha == 1:
        steps += beta * 2 / math.pi * scale * np.log(np.where(scale > 0, scale, 1))
    return steps.cumsum()
