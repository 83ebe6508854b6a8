"""How long a task takes, to a factor of 3; and the largest scan that it may make."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.errors import InputError
from qso_dask.inference.plan import USUAL_EPOCHS, is_unfamiliar, plan_for
from qso_dask.inference.settings import PRIOR_DRAWS, EstimatorSettings
from qso_dask.models.families import Bounded
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors

_TYPICAL_EPOCHS = 60
_TASK, _POINT, _CYCLE, _PAIRED_CYCLE = 2e-4, 1e-7, 2.5e-7, 4e-6
"""Seconds at the typical number of epochs. A point is for each parameter."""
_SUM, _ONE_OSCILLATOR = 2.5, 1.5
"""The cost of a point of these, over that of a single state."""
_SCOUTED = 3
"""A search for further modes takes about so many rounds' worth of points for each restart."""

MAX_CYCLES = 2_000_000
"""The most cycles of the shortest period that a baseline may hold. It keeps a task under 1 GiB."""


def checked_cycles(prior: Bounded, baseline: float) -> float:
    """How many more cycles the baseline holds of the shortest period than of the longest."""
    if (cycles := (1 / prior.low - 1 / prior.high) * baseline) > MAX_CYCLES:
        raise InputError(
            f"A baseline of {baseline:.4g} days holds over {MAX_CYCLES:,} cycles of the shortest "
            f"period, {prior.low:g} days. Are the times in days? If so, narrow --period-range"
        )
    return cycles


def seconds(
    model: Model,
    n_epochs: ArrayLike,
    baseline: ArrayLike,
    settings: EstimatorSettings,
    priors: Priors,
) -> NDArray[np.float64]:
    """Seconds on one core, for each curve."""
    n_epochs = np.asarray(n_epochs, dtype=np.float64)
    length = n_epochs / _TYPICAL_EPOCHS
    if not model.process.gaussian:
        point = 4 * _POINT * max(1, len(model.noise))
    elif model.takes_bands:
        point = _POINT * (30 if "lag" in model.names else 10)
    else:
        n_terms, n_oscillators = model.shape
        dearer = _ONE_OSCILLATOR if n_oscillators == 1 and n_terms < 3 else _SUM
        point = _POINT * len(model.parameters) * (1 if model.shape == (1, 0) else dearer)
    if settings.estimator == "prior":
        total = PRIOR_DRAWS * point * (0.3 + 0.7 * length)
    else:
        plan = plan_for(model, settings.effort)
        restarted = (n_epochs > USUAL_EPOCHS) * (len(model.noise) > 1) | is_unfamiliar(model)
        scouts = _SCOUTED * plan.restarts * restarted
        points = plan.exploration + plan.round * (2 + scouts) + 1.5 * plan.measurement
        total = points * point * (0.3 + 0.7 * length)
        if period := priors.scanned_periods(model):
            each = _PAIRED_CYCLE if model.mean.count == 2 else _CYCLE * (0.7 + 0.3 * length)
            cycles = np.minimum(np.asarray(baseline) / period.low, MAX_CYCLES)
            total = total + cycles * each * settings.effort
    return np.where(n_epochs < MIN_EPOCHS, 1e-5, _TASK + total)
