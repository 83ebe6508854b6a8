"""A small simulated survey whose true models are known."""

import numpy as np
import pandas as pd

from qso_dask.curves.cadences import stripe82_like
from qso_dask.models import truth
from qso_dask.models.families import NormalAboutMedian
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import TRUE_MODEL
from qso_dask.models.simulated import Population

_CURVES = {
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
_MAGNITUDES = NormalAboutMedian(sd=0.235)


def simulate_demo() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows and the objects of the demo survey, with parameters from the priors `demo`."""
    priors = load_priors("demo")
    priors = Priors(parameters=priors.parameters | {"mean": _MAGNITUDES}, models=priors.models)
    rng, count = np.random.default_rng(82), sum(_CURVES.values())
    population, cadences = Population.of(_CURVES, priors, {}), stripe82_like(rng)
    models = [list(population.shares)[place] for place in population.assign(count, rng)]
    time, mag, mag_err, values, _ = zip(
        *(population.draw(model, next(cadences), rng) for model in models), strict=True
    )
    ids = [truth.curve_id(number, count) for number in range(count)]
    # Rounded as a survey's would be, which also hides the last bits that differ between CPUs.
    rows = {
        "id": np.repeat(ids, list(map(len, time))),
        "mjd": np.concatenate(time).round(5),
        "mag": np.concatenate(mag).round(3),
        "mag_err": np.concatenate(mag_err).round(3),
    }
    objects = {
        "id": ids,
        TRUE_MODEL: [model.name for model in models],
        "redshift": rng.gamma(5, 0.3, count).round(3),
    }
    columns = truth.parameter_columns(population.shares)
    parameters = truth.parameter_values(columns, list(zip(models, values, strict=True)))
    return pd.DataFrame(rows), pd.DataFrame(objects | parameters)
