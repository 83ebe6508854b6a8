"""One simulated light curve from any model, at any cadence."""

from typing import Annotated, Any

import numpy as np

from qso_dask.curves.cadences import Cadence
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import select_model
from qso_dask.models.simulated import Population
from qso_dask.options import (
    EpochBands,
    MagErrors,
    OneModel,
    Reference,
    Times,
    Wavelengths,
    keyword,
    public,
)


@public
def simulate_curve(
    model: OneModel,
    t: Times,
    mag_err: MagErrors,
    *,
    seed: Annotated[
        int | np.random.Generator, keyword("The seed of the random numbers.", "int or Generator")
    ] = 0,
    priors: Annotated[
        Any, keyword("Those to draw from, if not stripe82.", "str, path or Priors")
    ] = None,
    band: EpochBands = None,
    wavelengths: Wavelengths = None,
    reference: Reference = None,
    **parameters: Annotated[Any, keyword("Values by name. The others are drawn from the priors.")],
) -> tuple[LightCurve, dict[str, float]]:
    """One simulated light curve.

    Returns
    -------
    LightCurve, dict
        The curve in order of time, and its parameters.

    Examples
    --------
    >>> curve, truth = simulate_curve("ou", np.arange(0, 3000, 30), 0.02, tau=300)
    >>> len(curve), list(truth), truth["tau"]
    (100, ['mean', 'sigma', 'tau'], 300.0)
    """
    seen = LightCurve(t, np.full(np.shape(t), 20.0), mag_err, band, wavelengths, reference)
    model = select_model(model)
    population = Population.of(model, load_priors(priors, models=[model]), parameters, seen.bands)
    found = population.draw(
        model.for_bands(seen.bands), Cadence.of(seen), np.random.default_rng(seed)
    )
    if not np.isfinite(found.mag).all():
        raise InputError(f"{model.name} runs away at these parameters; use fewer epochs")
    if not seen.bands:
        return LightCurve(*found[:3]), found.values
    names, lengths = (
        np.array(seen.bands.names),
        {n: x for n, x in zip(*seen.bands, strict=True) if x},
    )
    return LightCurve(*found[:3], names[seen.band], lengths, names[0]), found.values
