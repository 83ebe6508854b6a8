"""The ensemble power spectrum, from the structure function, which has no window to correct for.

At a lag L, the mean squared difference is 2 x the integral of P(f) (1 - cos 2 pi f L), plus a
constant for whatever the error bars miss.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from qso_dask.curves.rows import Floats
from qso_dask.models.parts import PowerLaw
from qso_dask.studies.population.structure import Binned

_FEWEST_BINS = 7
_BAND_DEX, _POINTS = 0.7, 200
_SLOPES = 0.5, 3.5
_BINNING = 0.02
"""The relative error of taking a bin at its mean lag."""
_SHRINKING = 0.05
"""Of the correlations between the bins, which are themselves noisy."""


def _whitener(binned: Binned) -> Floats:
    floor = _SHRINKING * binned.covariance.diagonal() + (_BINNING * binned.square) ** 2
    return np.linalg.inv(np.linalg.cholesky((1 - _SHRINKING) * binned.covariance + np.diag(floor)))


def _covariance(slopes: Floats, misses: Floats) -> Floats:
    """Of a fit, raised if it is poor."""
    excess = max(1.0, misses @ misses / (len(misses) - slopes.shape[1]))
    return excess * np.linalg.pinv(slopes.T @ slopes, rcond=1e-14, hermitian=True)


class PowerLawFit(NamedTuple):
    shape: dict[str, float]
    """The parameters of the model `power_law`."""
    error: float
    """Of its slope."""


def band_powers(binned: Binned, shape: dict[str, float]) -> tuple[Floats, Floats, Floats]:
    """The middle frequency of each band, the power there, and its error.

    Each band is a free multiple of the power law of this `shape`, and so is all that is slower.
    The last takes in all that is faster.
    """
    lag = binned.lag
    lowest, highest = 0.25 / lag[-1], 0.25 / lag[0]
    count = np.clip(round(math.log10(highest / lowest) / _BAND_DEX), 1, len(lag) - 4)
    middles = np.geomspace(lowest, highest, 2 * count + 1)[1::2]
    edges = [lowest / 1e3, *np.geomspace(lowest, highest, count + 1)[:-1], highest * 1e3]
    ends = np.exp(
        np.interp(np.arange((count + 1) * _POINTS + 1) / _POINTS, range(count + 2), np.log(edges))
    )
    frequency = np.sqrt(ends[1:] * ends[:-1])
    phase = 2 * math.pi * lag[:, None] * frequency
    # Over many cycles, the spread of the lags within a bin averages the cosine away.
    response = 2 * (1 - np.cos(phase) * np.exp(-((phase / 30) ** 4)))
    parts = response * PowerLaw().power_spectrum(frequency, **shape) * np.diff(ends)
    basis = np.column_stack((parts.reshape(len(lag), -1, _POINTS).sum(axis=2), lag**0))
    whitener = _whitener(binned)
    scale = np.linalg.norm(whitener @ basis, axis=0)
    slopes, target = whitener @ basis / scale, whitener @ binned.square
    found = np.linalg.lstsq(slopes, target)[0]
    error = np.sqrt(_covariance(slopes, slopes @ found - target).diagonal())
    unit = PowerLaw().power_spectrum(middles, **shape) / scale[1:-1]
    return middles, found[1:-1] * unit, error[1:-1] * unit


def fit_power_law(binned: Binned) -> PowerLawFit:
    whitener, level = _whitener(binned), np.abs(binned.square).max()

    def shape(point: Floats) -> dict[str, float]:
        variance, tau = level * math.exp(point[0]), binned.lag[-1] * math.exp(point[1])
        return {"sigma": math.sqrt(variance / tau), "tau": tau, "slope": float(point[2])}

    def misses(point: Floats) -> Floats:
        square = PowerLaw().structure_function(binned.lag, **shape(point)) ** 2 + level * point[3]
        return whitener @ (square - binned.square)

    bounds = [-10, -12, _SLOPES[0], -1], [12, 3, _SLOPES[1], 1]
    tries = [least_squares(misses, [0, start, 2, 0], bounds=bounds) for start in (-4, -1.5, 0)]
    found = min(tries, key=lambda own: own.cost)
    return PowerLawFit(shape(found.x), math.sqrt(_covariance(found.jac, found.fun)[2, 2]))


def describe(data: Binned, copies: Binned) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """A row for each band, and the slopes. Both are empty if the curves span too few lags."""
    if len(data.lag) < _FEWEST_BINS:
        return [], {}
    names = "frequency", "power", "power_error", "predicted", "predicted_error"
    seen, expected = fit_power_law(data), fit_power_law(copies := copies._replace(lag=data.lag))
    columns = *band_powers(data, seen.shape), *band_powers(copies, expected.shape)[1:]
    rows = [dict(zip(names, row, strict=True)) for row in np.transpose(columns).tolist()]
    slopes = {"slope": seen.shape["slope"], "slope_error": seen.error}
    return rows, slopes | {"predicted": expected.shape["slope"], "predicted_error": expected.error}
