"""How long a task takes, roughly: enough to size partitions and to weigh progress."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.evidence.plan import USUAL_EPOCHS, plan_for
from qso_dask.evidence.settings import PRIOR_DRAWS, EstimatorSettings
from qso_dask.kernels.codes import COMPONENTS, OSCILLATOR
from qso_dask.models.model import Model
from qso_dask.models.parts import StableWalk

_TYPICAL_EPOCHS, _TYPICAL_BASELINE = 60, 3000
_TASK, _SCAN, _POINT = 2e-4, 3e-3, 1e-7
_DEARER = {COMPONENTS: 2.5, OSCILLATOR: 4.0}


def seconds(
    model: Model, n_epochs: ArrayLike, baseline: ArrayLike, settings: EstimatorSettings
) -> NDArray[np.float64]:
    """Seconds on one core, for each curve."""
    n_epochs = np.asarray(n_epochs, dtype=np.float64)
    if isinstance(model.process, StableWalk):
        point = 12 * _POINT * len(model.noise)
    else:
        point = _POINT * len(model.parameters) * _DEARER.get(model.process.memory, 1)
    if settings.estimator == "prior":
        typical = np.asarray(PRIOR_DRAWS * point)
    else:
        plan = plan_for(model, settings.effort)
        climbs = 1 + plan.restarts * (n_epochs > USUAL_EPOCHS) * (len(model.noise) > 1)
        scans = (0, 1, 7)[model.mean.count] * np.asarray(baseline) / _TYPICAL_BASELINE
        points = plan.exploration + 2 * plan.round * climbs + 1.5 * plan.measurement
        typical = points * point + scans * _SCAN * settings.effort
    scaled = _TASK + typical * (0.3 + 0.7 * n_epochs / _TYPICAL_EPOCHS)
    return np.where(n_epochs < MIN_EPOCHS, 1e-5, scaled)
