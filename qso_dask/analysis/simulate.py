"""One simulated light curve from any model, at any cadence."""

import numpy as np
from numpy.typing import ArrayLike

from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.models.likelihood import checked
from qso_dask.models.model import Model
from qso_dask.models.priors import PriorsSource, load_priors
from qso_dask.models.registry import select_model
from qso_dask.models.simulation import draw_parameters, simulate_mags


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
    model, rng = select_model(model), np.random.default_rng(seed)
    cadence = LightCurve.from_arrays(t, np.zeros(np.shape(t)), mag_err)
    values = draw_parameters(model, load_priors(priors), rng)
    if strays := parameters.keys() - values.keys():
        raise InputError(
            f"The model {model.name} takes {', '.join(values)}, not {', '.join(sorted(strays))}"
        )
    for parameter in model.parameters:
        value = checked(parameter, parameters.get(parameter.name, values[parameter.name]))
        if value.ndim:
            raise InputError(f"{parameter.name} must be one number")
        values[parameter.name] = float(value)
    mag = simulate_mags(model, values, cadence.time, cadence.mag_err, rng)
    if not np.isfinite(mag).all():
        raise InputError(f"{model.name} runs away at these parameters; use fewer epochs")
    return LightCurve.from_arrays(cadence.time, mag, cadence.mag_err), values
