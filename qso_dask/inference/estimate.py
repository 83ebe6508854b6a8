"""One task: the evidence and the summarised parameters of one model on one curve."""

from collections.abc import Iterable

import numpy as np

from qso_dask.curves.curve import MIN_EPOCHS, LightCurve
from qso_dask.inference.posterior import find_posterior
from qso_dask.inference.result import Estimate, Status
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.inference.summary import summarise
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import MODELS


def estimate(
    curve: LightCurve,
    model: Model,
    priors: Priors,
    settings: EstimatorSettings,
    fit: bool = False,
    effort: float = 1,
) -> Estimate:
    """With `fit`, `best_fit` is the maximum-likelihood fit rather than the best sample."""
    if not curve.can_be_fitted:
        return Estimate.missing(Status.TOO_FEW_EPOCHS, len(model.reported))
    try:
        return summarise(find_posterior(curve, model, priors, settings, effort), fit)
    except FloatingPointError:
        return Estimate.missing(Status.FAILED, len(model.reported))


def warm_up(models: Iterable[Model]) -> None:
    """Compile the kernels that these models need, or load them from the cache."""
    time = np.arange(MIN_EPOCHS) ** 1.5
    rough = EstimatorSettings(target_error=1)
    for model in models:
        if not model.process.is_built_in:  # its priors may be known only to the run
            model = MODELS["sinusoid_ou_jitter" if model.periodic else "dho_robust"]
        for count in range(2, min(model.process.most_bands, 3) + 1) or [1]:
            band = np.array([*"gri"])[np.arange(len(time)) % count]
            curve = LightCurve(time, 0.1 * np.sin(time), 0.1, band)
            estimate(curve, model, load_priors(), rough, fit=model.linear)
