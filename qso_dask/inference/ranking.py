"""Small operations on arrays of ln densities."""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.cells import local_maxima
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import temper
from qso_dask.kernels.quantiles import sort_keys

Indices = NDArray[np.intp]


def log_sum(values: Floats) -> float:
    return temper(values, 0.0)[3]


def shares(log_mass: Floats) -> Floats:
    """Normalised, and none quite 0."""
    return temper(log_mass, 0.0)[0] + 1e-50


def largest(values: Floats | Indices, count: int) -> Indices:
    """Where the `count` largest values are, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def peaks(values: Floats, count: int, allowed: NDArray[np.bool_] | None = None) -> Indices:
    """Where the `count` highest local maxima are, in no order."""
    found = local_maxima(values)
    if allowed is not None:
        found = found[allowed[found]]
    return found[largest(values[found], count)]


def rising_order(values: Floats) -> Indices:
    """`argsort` along the last axis, in a third of its time, but blind to the last few bits.

    Each value carries its place in those bits, through a plain sort.

    >>> rising_order(np.array([3.0, -np.inf, -2.0, 0.0, -2.5, np.inf])).tolist()
    [1, 4, 2, 3, 0, 5]
    """
    mask = (1 << values.shape[-1].bit_length()) - 1
    keys = sort_keys(np.ascontiguousarray(values).reshape(-1, values.shape[-1]), mask)
    keys.sort()
    keys &= mask
    return keys.reshape(values.shape)
