"""One simulated light curve from any model, at any cadence."""

import numpy as np
from numpy.typing import ArrayLike

from qso_dask.curves.cadences import Cadence
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.models.model import Model
from qso_dask.models.population import Population
from qso_dask.models.priors import PriorsSource, load_priors
from qso_dask.models.registry import select_model


def simulate_curve(
    model: str | Model,
    t: ArrayLike,
    mag_err: ArrayLike,
    *,
    seed: int | np.random.Generator = 0,
    priors: PriorsSource = None,
    **parameters: float,
) -> tuple[LightCurve, dict[str, float]]:
    """A curve in order of time, and its parameters. Those not given are drawn from the priors.

    >>> curve, truth = simulate_curve("ou", np.arange(0, 3000, 30), 0.02, tau=300)
    >>> len(curve), list(truth), truth["tau"]
    (100, ['mean', 'sigma', 'tau'], 300.0)
    """
    model, seen = select_model(model), LightCurve.from_arrays(t, np.zeros(np.shape(t)), mag_err)
    population = Population.of(model, load_priors(priors), parameters)
    cadence = Cadence.fixed(seen.time, seen.mag_err, magnitude=20.0)
    time, mag, error, values = population.draw(model, cadence, np.random.default_rng(seed))
    if not np.isfinite(mag).all():
        raise InputError(f"{model.name} runs away at these parameters; use fewer epochs")
    return LightCurve.from_arrays(time, mag, error), values
