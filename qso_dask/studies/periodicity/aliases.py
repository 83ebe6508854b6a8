"""Periods that the rhythm of observing can leave in a light curve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_YEAR, _MONTH = 365.25, 29.5306
_RHYTHMS = {
    "year": [_YEAR],
    "year/2": [_YEAR / 2],
    "year/3": [_YEAR / 3],
    # The seasons split the lunar month into these three; the second is the sidereal month.
    "month": [1 / (1 / _MONTH + k / _YEAR) for k in (0, 1, -1)],
    "month/2": [_MONTH / 2],
}
_NEAREST, _FARTHEST = 0.02, 0.25
"""The tolerance in frequency is 1 / baseline, but within these shares of the frequency."""
_NEAR_A_DAY = 0.04
"""In cycles a day. It takes in the sidereal day, and daily aliases of the month and all slower."""


def alias_names(period: NDArray[np.float64], baseline: NDArray[np.float64]) -> NDArray[Any]:
    """The rhythm that each period is near, or an empty string. `day` includes its harmonics.

    >>> alias_names(np.array([1.003, 0.4986, 27.3, 350, 183, 50, np.nan]), np.array(3000.0))
    array(['day', 'day', 'month', 'year', 'year/2', '', ''],
          dtype=StringDType())
    """
    names, frequency = np.full(period.shape, "", np.dtypes.StringDType()), 1 / period
    with np.errstate(divide="ignore"):
        peak_width = 1 / baseline
    for name, rhythms in _RHYTHMS.items():
        for rhythm in rhythms:
            tolerance = np.clip(peak_width, _NEAREST / rhythm, _FARTHEST / rhythm)
            names[np.abs(frequency - 1 / rhythm) <= tolerance] = name
    names[np.abs(frequency - np.rint(frequency).clip(1)) <= _NEAR_A_DAY] = "day"
    return names
