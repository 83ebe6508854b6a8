"""A small simulated survey whose true models are known."""

import numpy as np
import pandas as pd

from qso_dask.kernels.jit import Floats
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_parameters, simulate_mags

_TRUTH = {
    "ou": 100,
    "wiener": 20,
    "ou_garch": 20,
    "sinusoid_ou": 20,
    "constant_noise": 10,
    "constant_arch": 10,
    "sinusoid_noise": 10,
    "sinusoid": 5,
    "constant": 5,
}

# Mean visits in each autumn from 1998 to 2007: sparse at first, dense during the supernova survey.
_VISITS = (1, 0.5, 1, 3, 4, 3, 3, 14, 14, 16)
_FIRST_NIGHT, _SEASON = 51062, 90


def stripe82_like_cadence(rng: np.random.Generator) -> Floats:
    """The MJDs of about 60 visits over ten autumns, each near the field's transit."""
    seasons = [
        _FIRST_NIGHT
        + round(365.25 * year)
        + np.sort(rng.permutation(_SEASON)[: rng.poisson(visits)])
        for year, visits in enumerate(_VISITS)
    ]
    nights = np.concatenate(seasons)
    transit = 0.4 - ((nights - _FIRST_NIGHT) % 365.25) / 365.25
    return nights + transit + rng.normal(0, 0.04, len(nights))


def simulate_demo() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows and the objects of the demo survey, with parameters from the default priors."""
    rng, priors = np.random.default_rng(82), load_priors()
    truth = rng.permutation(np.repeat(list(_TRUTH), list(_TRUTH.values())))
    ids = [f"sim{k:03d}" for k in range(len(truth))]
    curves = []
    for name in truth:
        time = stripe82_like_cadence(rng)
        values = draw_parameters(MODELS[name], priors, rng, magnitude=20.2)
        mag_err = np.hypot(0.012, 0.02 * 10 ** (0.3 * (values["mean"] - 20)))
        mag_err = mag_err * rng.lognormal(0, 0.3, len(time))
        curves.append((time, simulate_mags(MODELS[name], values, time, mag_err, rng), mag_err))
    # Rounded as a survey's would be, which also hides the last bits that differ between CPUs.
    mjd, mag, mag_err = (np.concatenate(column) for column in zip(*curves, strict=True))
    rows = {
        "id": np.repeat(ids, [len(curve[0]) for curve in curves]),
        "mjd": mjd.round(5),
        "mag": mag.round(3),
        "mag_err": mag_err.round(3),
    }
    redshift = rng.gamma(5, 0.3, len(ids)).round(3)
    return pd.DataFrame(rows), pd.DataFrame({"id": ids, "true_model": truth, "redshift": redshift})
