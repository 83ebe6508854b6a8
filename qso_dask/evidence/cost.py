"""How long a task takes, roughly: enough to size partitions and to weigh progress."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.evidence.settings import EstimatorSettings
from qso_dask.models.model import Model


def seconds(
    model: Model, n_epochs: ArrayLike, baseline: ArrayLike, settings: EstimatorSettings
) -> NDArray[np.float64]:
    """Seconds on one core, for each curve."""
    n_epochs = np.asarray(n_epochs, dtype=np.float64)
    typical = 2e-4 * (1 + len(model.noise)) * (1 if model.linear else 2)
    if settings.estimator == "prior":
        typical = 1.5e-3 * (2 + len(model.noise))
    elif model.periodic:
        typical = 2e-3 * model.mean.count**2 + 2 * typical
        typical = typical * (0.5 + 0.5 * np.asarray(baseline) / 3000)
    effort = settings.effort if settings.estimator == "adaptive" else 1
    return np.where(n_epochs < MIN_EPOCHS, 1e-5, typical * effort * (0.3 + 0.7 * n_epochs / 60))
