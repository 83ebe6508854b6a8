"""The paper's estimator: the mean likelihood over draws from the prior."""

import math

import numpy as np

from qso_dask.inference.integral import DEX, Integral, Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.inference.settings import PRIOR_DRAWS
from qso_dask.kernels.mixture import temper
from qso_dask.models.simulation import draw_noise


def average_over_prior(integrand: Integrand, stream: Stream) -> Integral:
    """The error is the standard error of that mean, which cannot exceed 0.43 dex.

    A flat prior cannot be drawn from. The mean is then drawn from the normal of `Level`, and each
    draw is weighted by the inverse of its density, so that the evidence is that of the flat prior.
    The levels of several bands are integrated in closed form.
    """
    rng, model, sd = np.random.default_rng(stream.key()), integrand.model, integrand.linear_sd
    flat = math.isinf(sd[0])
    linear = rng.standard_normal((len(sd), PRIOR_DRAWS)) * np.where(np.isinf(sd), 1, sd)[:, None]
    noise = draw_noise(model, integrand.priors, rng, PRIOR_DRAWS)
    frequency = np.empty(0)
    if model.periodic:
        grid = Frequencies(integrand.likelihood.curve, integrand.priors["period"])
        frequency = grid.draw(rng, model.mean.count * PRIOR_DRAWS)
    if model.takes_bands:
        linear, flat = linear[:0], False
    rows = noise, frequency.reshape(-1, PRIOR_DRAWS), linear
    batch = integrand.complete(*rows, np.zeros(PRIOR_DRAWS)) if flat else integrand.evaluate(*rows)
    weight, _, effective, log_total = temper(batch.log_density, 0.0)
    error = math.sqrt(max(1 / effective - 1 / PRIOR_DRAWS, 0.0))
    return Integral((log_total - math.log(PRIOR_DRAWS)) * DEX, error * DEX, batch, weight)
