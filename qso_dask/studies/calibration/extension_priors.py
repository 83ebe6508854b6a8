"""Priors of what the modern models add to `ou`, learned from the curves that show it.

Most curves barely constrain these parameters, so maximum-likelihood fits run off to their bounds.
Priors that best explained the whole sample would instead shrink each model to `ou`.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.integral import DEX
from qso_dask.inference.posterior import find_posterior
from qso_dask.inference.settings import rough_settings
from qso_dask.models.families import LogNormal
from qso_dask.models.priors import Priors
from qso_dask.models.registry import MODELS

_LEARNED = {
    "jitter": "ou_jitter",
    "outlier_scatter": "ou_outliers",
    "damping": "dho",
    "sigma_ratio": "dho",
    "rms": "ou_qpo",
}
_LOG10_SD = (0.4, 1.0)
"""The floor leaves room for the rare curves that these models are meant to find."""


def learn_extensions(
    curves: Sequence[LightCurve], start: Priors, seed: int, advance: Callable[[], None]
) -> Priors:
    """Each prior takes the mean and variance, in log10, of the curves' posteriors pooled.

    A curve counts by how much likelier than `ou` it makes the model, from 0 at even odds to 1.
    The prior in `start` counts as one curve more.
    """
    sums = {}
    for stem, name in _LEARNED.items():
        prior = start.for_model(MODELS[name])[stem]
        sums[stem] = np.array([1, prior.log10_mean, prior.log10_mean**2 + prior.log10_sd**2])
    for curve in curves:
        with suppress(ArithmeticError):
            names = {"ou", *_LEARNED.values()}
            found = {
                name: find_posterior(curve, MODELS[name], start, rough_settings(seed))
                for name in names
            }
            for stem, name in _LEARNED.items():
                own = found[name]
                lead = math.tanh((own.log10_evidence - found["ou"].log10_evidence) / DEX / 2)
                logs = np.log10(own[stem])
                sums[stem] += max(lead, 0) * (np.vander(logs, 3, increasing=True).T @ own.weight)
        advance()
    learned = {}
    for stem, (count, first, second) in sums.items():
        spread = np.clip(math.sqrt(second / count - (first / count) ** 2), *_LOG10_SD)
        learned[stem] = LogNormal(log10_mean=round(first / count, 2), log10_sd=round(spread, 2))
    return Priors(parameters=start.parameters | learned, models=start.models)
