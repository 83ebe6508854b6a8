"""What a model predicts of a curve from its earlier epochs: bands, and standardised residuals."""

from collections.abc import Mapping

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from qso_dask.curves.curve import LightCurve
from qso_dask.kernels.jit import Floats
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import Outliers, StableWalk

SIGMAS = np.arange(-3.0, 4.0)
"""The rows of the bands, as quantiles of a normal distribution."""

_EXACT = 1e-6
"""The error bar, in mag, of an imagined epoch that measures the true magnitude."""


def can_forecast(model: Model) -> bool:
    """False for a model that is only a likelihood."""
    return model.process.gaussian or isinstance(model.process, StableWalk)


def standardised_residuals(model: Model, values: Mapping[str, float], curve: LightCurve) -> Floats:
    """How far each epoch lies from its prediction; standard normal if the model is true.

    Where that prediction is not Gaussian, it is the normal quantile of the epoch's place in it.
    """
    centre, variance = _forecasts(model, values, curve)
    miss, variance = curve.mag - centre, variance + model.errors.variance(values, curve.mag_err**2)
    residuals = miss / np.sqrt(variance)
    if isinstance(model.errors, Outliers):
        share, broad = values["outlier_fraction"], variance + values["outlier_scatter"] ** 2
        tails = log_ndtr(-np.abs(miss) / np.sqrt([variance, broad]))
        beyond = logsumexp(tails, axis=0, b=np.array([[1 - share], [share]]))
        residuals = -np.sign(miss) * ndtri_exp(beyond)
    if isinstance(model.process, StableWalk):
        gap = np.diff(curve.time, prepend=curve.time[0])
        for i in np.flatnonzero(gap):
            residuals[i] = np.interp(
                miss[i], *model.process.step_scores(values, gap[i], variance[i])
            )
    return residuals


def prediction_bands(
    model: Model,
    values: Mapping[str, float],
    curve: LightCurve,
    window: tuple[float, float] | None = None,
    resolution: int = 400,
) -> tuple[Floats, Floats]:
    """Times across `window`, and at each the `SIGMAS` quantiles of the true magnitude.

    Each rests on the epochs before its time, and is what the model expects had the next epoch come
    then. So it also holds for the models that recur over epochs rather than over time.
    """
    start, stop = window or (curve.time[0], curve.time[-1])
    epochs = 1 + np.flatnonzero((curve.time[1:] >= start) & (curve.time[1:] <= stop))
    epochs = epochs[:: max(1, len(epochs) // (4 * resolution))]
    between = _between_epochs(curve.time, max(start, curve.time[0]), stop, resolution)
    earlier = np.searchsorted(curve.time, between, "right")
    imagined = [
        _forecast(model, values, curve, n, t) for n, t in zip(earlier, between, strict=True)
    ]
    observed = np.column_stack(_forecasts(model, values, curve))[epochs]
    centre, variance = np.vstack((observed, *imagined)).T
    time, earlier = np.append(curve.time[epochs], between), np.append(epochs, earlier)

    offsets = np.sqrt(variance) * SIGMAS[:, None]
    if isinstance(model.process, StableWalk):
        gap = time - curve.time[earlier - 1]
        for i in np.flatnonzero(gap):
            steps, scores = model.process.step_scores(values, gap[i], variance[i] + _EXACT**2)
            offsets[:, i] = np.interp(SIGMAS, scores, steps)
    order = np.lexsort((earlier, time))
    return time[order], (centre + offsets)[:, order]


def _between_epochs(time: Floats, start: float, stop: float, resolution: int) -> Floats:
    """An even grid, and more points early in each visible gap, where a band opens fastest."""
    step = (stop - start) / resolution
    opening = time[:-1][np.diff(time) > step]
    early = (opening[:, None] + step * np.array([0, 0.25])).ravel()
    grid = np.setdiff1d(np.linspace(start, stop, resolution + 1), time)
    return np.concatenate((grid[grid >= start], early[(early >= start) & (early <= stop)]))


def _forecast(
    model: Model, values: Mapping[str, float], curve: LightCurve, n_epochs: int, time: float
) -> Floats:
    """The mean and variance at `time`, from the first `n_epochs`."""
    columns = (curve.time, time), (curve.mag, curve.mag[0]), (curve.mag_err, _EXACT)
    extended = LightCurve.unchecked(*(np.append(known[:n_epochs], last) for known, last in columns))
    return np.array([column[-1] for column in _forecasts(model, values, extended)])


def _forecasts(
    model: Model, values: Mapping[str, float], curve: LightCurve
) -> tuple[Floats, Floats]:
    """The mean and variance of each true magnitude, given the epochs before it.

    For a stable walk they leave out the step from the last of those epochs.
    """
    likelihood = Likelihood(model, curve, level=float(curve.mag[0]))
    point = likelihood.point(values)
    if isinstance(model.process, StableWalk):
        mean, variance = model.process.last_levels(curve, np.array([values["mean"]]), point.noise)
        return mean, variance
    precision, miss, _ = likelihood.innovations(point)
    measured = model.errors.variance(values, curve.mag_err**2)
    return curve.mag - miss, (1 / precision - measured).clip(0)
