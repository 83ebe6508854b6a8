"""What samples of a model's parameters say of a curve at other times, and of its spectrum."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from scipy.special import expit

from qso_dask.curves.curve import MAX_EPOCHS, LightCurve
from qso_dask.curves.units import in_unit
from qso_dask.errors import InputError
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.smoother import smooth
from qso_dask.models.band_filter import BandFilter
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import Outliers
from qso_dask.options import keyword

if TYPE_CHECKING:
    import xarray as xr

At = Annotated[Any, keyword("The times to predict at, in any order, as for `t`.", "array_like")]
Frequency = Annotated[
    Any, keyword("In 1 / day; by default, the range that the curve samples.", "array_like")
]
Lag = Annotated[
    Any, keyword("In days; by default, the range that the curve samples.", "array_like")
]
Samples = Mapping[str, Floats]
"""Equally weighted, by the name of the parameter."""

LEVELS = {"median": 0.5, "low": 0.16, "high": 0.84}

_GRID, _BLOCK = 200, 1000
_SWEEPS, _SETTLED = 60, 1e-3
"""The search for outliers ends after so many sweeps, or when no chance moves by more than this."""


def predict(model: Model, curve: LightCurve, samples: Samples, at: Any) -> xr.Dataset:
    import xarray as xr

    times = _checked("at", in_unit("at", at, "day", dates=True))
    smoothed = partial(_bands_at, curve, times) if curve.bands else _Timeline(curve, times).smoothed
    over: dict[str, Any] = {"band": np.array(curve.bands.names, object)} if curve.bands else {}
    mean, scatter, variance = np.zeros((3, *map(len, over.values()), len(times)))
    for count, row in enumerate(zip(*samples.values(), strict=True), 1):
        own, own_variance = smoothed(model, dict(zip(samples, row, strict=True)))
        step = own - mean
        mean += step / count
        scatter += step * (own - mean)
        variance += own_variance
    spread = np.sqrt((variance + scatter) / count)
    variables = {
        "mag": ([*over, "time"], mean, {"long_name": "mean of the true magnitude", "units": "mag"}),
        "mag_sd": (
            [*over, "time"],
            spread,
            {"long_name": "its standard deviation", "units": "mag"},
        ),
    }
    over["time"] = "time", times, {"units": "day"}
    return xr.Dataset(variables, over, {"model": model.name})


def _bands_at(curve: LightCurve, times: Floats, model: Model, values: Mapping[str, float]) -> Any:
    """The mean and variance of the true magnitude over (band, time); NaN without any epoch."""
    levels = np.array([values[name] for name in model.names[: model.n_levels]])
    data = curve.time, curve.mag - levels[curve.band], curve.mag_err**2
    mean, variance = BandFilter(model, curve, data).smoothed(values, times)
    return mean + np.where(curve.counts, levels, np.nan)[:, None], variance.clip(0)


def power_spectrum(model: Model, curve: LightCurve, samples: Samples, frequency: Any) -> xr.Dataset:
    given = 1 / _lags(curve)[::-1] if frequency is None else frequency
    values = _checked("frequency", in_unit("frequency", given, "1 / d"), least=0)
    own = {name: samples[name] for name in model.process.names}
    about = {"long_name": "one-sided power spectrum of the process", "units": "mag2 day"}
    grid = "frequency", values, {"units": "day-1"}
    return _band(model, "power", about, grid, lambda f: model.process.power_spectrum(f, **own))


def structure_function(model: Model, curve: LightCurve, samples: Samples, lag: Any) -> xr.Dataset:
    values = _checked("lag", in_unit("lag", _lags(curve) if lag is None else lag, "day"), least=0)
    own = {name: samples[name] for name in model.process.names}
    waves = model.mean.waves(np.array([samples[name] for name in model.names]))

    def rms(lags: Floats) -> Floats:
        square = model.process.structure_function(lags, **own) ** 2
        for amplitude, period, _ in waves:
            square = square + amplitude**2 * (1 - np.cos(2 * math.pi * lags / period))
        return np.sqrt(square)

    about = {"long_name": "rms difference between true magnitudes", "units": "mag"}
    return _band(model, "structure_function", about, ("lag", values, {"units": "day"}), rms)


def _band(
    model: Model,
    name: str,
    about: dict[str, str],
    grid: tuple[str, Floats, dict[str, str]],
    function: Callable[[Floats], Floats],
) -> xr.Dataset:
    import xarray as xr

    dimension, values, _ = grid
    blocks = np.array_split(values[:, None], 1 + len(values) // _BLOCK)
    levels = np.hstack([np.quantile(function(own), [*LEVELS.values()], axis=1) for own in blocks])
    variables = {name: ((dimension, "statistic"), levels.T, about)}
    coordinates = {dimension: grid, "statistic": np.array([*LEVELS], object)}
    return xr.Dataset(variables, coordinates, {"model": model.name})


def _lags(curve: LightCurve) -> Floats:
    """From the usual gap between epochs to the baseline."""
    gaps = np.diff(np.unique(curve.time))
    if not gaps.size:
        raise InputError("The epochs span no time, so give the lags or frequencies")
    return np.geomspace(np.median(gaps), curve.baseline, _GRID)


def _checked(name: str, values: Floats, least: float = -math.inf) -> Floats:
    values = np.atleast_1d(values)
    if values.ndim != 1 or len(values) > MAX_EPOCHS:
        raise InputError(
            f"{name} must be a list of at most {MAX_EPOCHS:,} values, not of shape {values.shape}"
        )
    if (bad := ~(np.isfinite(values) & (values >= least))).any():
        rule = "finite" + " and not negative" * (least == 0)
        raise InputError(f"{name} must be {rule}, but is {values[bad][0]} at index {bad.argmax()}")
    return values


class _Timeline:
    """A curve's epochs and some other times, together in order."""

    def __init__(self, curve: LightCurve, others: Floats) -> None:
        self.curve, self.others = curve, others
        both = np.concatenate((curve.time, others))
        order = np.argsort(both, kind="stable")
        self.time, places = both[order], np.argsort(order)
        self.of_epochs, self.of_others = places[: len(curve)], places[len(curve) :]
        is_epoch = order < len(curve)
        self.next_epoch: Any = np.cumsum(is_epoch) - is_epoch

    def smoothed(self, model: Model, values: Mapping[str, float]) -> tuple[Floats, Floats]:
        """The mean and variance of the true magnitude at the other times."""
        curve, process = self.curve, model.process
        own, first = {name: values[name] for name in process.names}, curve.time[0]
        # A walk's mean is its level at the first epoch, from which it also leads back in time.
        time = np.maximum(self.time, first) if process.is_walk else self.time
        steps = process.steps(np.diff(time, prepend=-np.inf), **own)
        if model.volatility.parameters:
            steps.added[:] *= self._volatility(model, values)[self.next_epoch, None]
        level = model.mean.at(self.time - first, values)
        value, variance = np.zeros(len(time)), np.full(len(time), np.inf)
        value[self.of_epochs] = curve.mag - level[self.of_epochs]
        usual = variance[self.of_epochs] = model.errors.variance(values, curve.mag_err**2)

        def smoothed_under(measured: Floats) -> Floats:
            variance[self.of_epochs] = measured
            return smooth(value, variance, *steps)

        if isinstance(model.errors, Outliers) and values["outlier_fraction"]:
            usual = self._allowing_for_outliers(smoothed_under, usual, values)
        mean, spread = smoothed_under(usual)[:2, self.of_others]
        if process.is_walk:
            spread += process.structure_function((first - self.others).clip(0), **own) ** 2
        return mean + level[self.of_others], spread.clip(0)

    def _volatility(self, model: Model, values: Mapping[str, float]) -> Floats:
        """Over the gap before each epoch, and then after the last."""
        columns = self.curve.time, self.curve.mag, self.curve.mag_err
        longer = Likelihood(model, LightCurve.unchecked(*(np.append(x, x[-1]) for x in columns)))
        return longer.innovations(longer.point(values)).volatility

    def _allowing_for_outliers(
        self, smoothed_under: Callable[[Floats], Floats], usual: Floats, values: Mapping[str, float]
    ) -> Floats:
        """For each epoch, the variance with which it pulls as its two cases do on average.

        Each is judged against all the others, and in turn changes how they are judged. Alternate
        epochs take turns, or an outlier and its neighbour would keep trading places.
        """
        fraction, excess = (
            min(values["outlier_fraction"], 1 - 1e-12),
            values["outlier_scatter"] ** 2,
        )
        odds, measured = math.log(fraction / (1 - fraction)), usual + fraction * excess
        before = np.full(len(usual), np.inf)
        for sweep in range(_SWEEPS):
            miss, total = smoothed_under(measured)[2:, self.of_epochs]
            others = (total - measured).clip(0)
            narrow, broad = others + usual, others + usual + excess
            chance = expit(
                odds + 0.5 * (np.log(narrow / broad) + miss**2 * (1 / narrow - 1 / broad))
            )
            pull = (1 - chance) / narrow + chance / broad
            measured[sweep % 2 :: 2] = (usual + chance * excess / (broad * pull))[sweep % 2 :: 2]
            if sweep > 1 and np.abs(chance - before).max() < _SETTLED:
                break
            before = chance
        return measured
