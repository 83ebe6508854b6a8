"""The ensemble power spectrum, from the structure function, which has no window to correct for.

At a lag L, the mean squared difference is 2 x the integral of P(f) (1 - cos 2 pi f L), plus a
constant for whatever the error bars miss.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import sici

from qso_dask.curves.rows import Floats
from qso_dask.models.parts import PowerLaw
from qso_dask.studies.population.structure import Binned

_FEWEST_BINS = 7
_BAND_DEX = 0.7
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


def band_powers(binned: Binned) -> tuple[Floats, Floats, Floats]:
    """The middle frequency of each band, the power there, and its error.

    Within a band the power falls as frequency^-2. What lies beyond the outer ones is fitted too.
    """
    lag = binned.lag
    lowest, highest = 0.25 / lag[-1], 0.25 / lag[0]
    count = np.clip(round(math.log10(highest / lowest) / _BAND_DEX), 1, len(lag) - 4)
    edges, omega = np.geomspace(lowest, highest, count + 1), 2 * math.pi * lag[:, None]
    above = (1 - np.cos(omega * edges)) / edges + omega * (math.pi / 2 - sici(omega * edges)[0])
    middles = np.sqrt(edges[1:] * edges[:-1])
    slower = omega[:, 0] * math.pi / 2 - above[:, 0]
    basis = np.column_stack((-2 * np.diff(above) * middles**2, slower, np.ones(len(lag))))
    whitener = _whitener(binned)
    scale = np.linalg.norm(whitener @ basis, axis=0)
    slopes, target = whitener @ basis / scale, whitener @ binned.square
    found = np.linalg.lstsq(slopes, target)[0]
    error = np.sqrt(_covariance(slopes, slopes @ found - target).diagonal())
    return middles, (found / scale)[:count], (error / scale)[:count]


def slope(binned: Binned) -> tuple[float, float]:
    """That of a power law above its bend, as in the model `power_law`; and its error."""
    whitener, level = _whitener(binned), np.abs(binned.square).max()

    def misses(point: Floats) -> Floats:
        variance, tau = level * math.exp(point[0]), binned.lag[-1] * math.exp(point[1])
        shape = {"sigma": math.sqrt(variance / tau), "tau": tau, "slope": point[2]}
        square = PowerLaw().structure_function(binned.lag, **shape) ** 2 + level * point[3]
        return whitener @ (square - binned.square)

    bounds = [-10, -12, _SLOPES[0], -1], [12, 3, _SLOPES[1], 1]
    tries = [least_squares(misses, [0, start, 2, 0], bounds=bounds) for start in (-4, -1.5, 0)]
    found = min(tries, key=lambda own: own.cost)
    return float(found.x[2]), math.sqrt(_covariance(found.jac, found.fun)[2, 2])


def describe(data: Binned, copies: Binned) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """A row for each band, and the slopes. Both are empty if the curves span too few lags."""
    if len(data.lag) < _FEWEST_BINS:
        return [], {}
    names = "frequency", "power", "power_error", "predicted", "predicted_error"
    columns = *band_powers(data), *band_powers(copies._replace(lag=data.lag))[1:]
    rows = [dict(zip(names, row, strict=True)) for row in np.transpose(columns).tolist()]
    keys = "slope", "slope_error", "predicted", "predicted_error"
    return rows, dict(zip(keys, (*slope(data), *slope(copies)), strict=True))
