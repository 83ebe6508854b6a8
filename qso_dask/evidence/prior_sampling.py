"""The paper's estimator: the mean likelihood over draws from the prior."""

import math

import numpy as np

from qso_dask.evidence.frequencies import Frequencies
from qso_dask.evidence.integral import DEX, Integral, Stream
from qso_dask.evidence.posterior import Posterior
from qso_dask.evidence.settings import PRIOR_DRAWS
from qso_dask.kernels.mixture import temper


def average_over_prior(posterior: Posterior, stream: Stream) -> Integral:
    """The error is the standard error of that mean, which cannot exceed 0.43 dex."""
    rng, model = np.random.default_rng(stream.key()), posterior.model
    linear = (
        rng.standard_normal((len(posterior.linear_sd), PRIOR_DRAWS)) * posterior.linear_sd[:, None]
    )
    noise = np.array([posterior.priors[p.stem].draw(rng, PRIOR_DRAWS) for p in model.noise])
    frequency = np.empty(0)
    if model.periodic:
        grid = Frequencies(posterior.likelihood.curve, posterior.priors["period"])
        frequency = grid.draw(rng, model.mean.count * PRIOR_DRAWS)
    batch = posterior.evaluate(
        noise.reshape(-1, PRIOR_DRAWS), frequency.reshape(-1, PRIOR_DRAWS), linear
    )
    weight, _, effective, log_total = temper(batch.log_density, 0.0)
    error = math.sqrt(max(1 / effective - 1 / PRIOR_DRAWS, 0.0))
    return Integral((log_total - math.log(PRIOR_DRAWS)) * DEX, error * DEX, batch, weight)
