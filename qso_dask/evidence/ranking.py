"""Small operations on arrays of ln densities."""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.jit import Floats

Indices = NDArray[np.intp]


def log_sum(values: Floats) -> float:
    top = values.max()
    return float(top + np.log(np.exp(np.maximum(values - top, -100.0)).sum()))


def shares(log_mass: Floats) -> Floats:
    mass = np.exp(np.maximum(log_mass - log_mass.max(initial=-np.inf), -100.0))
    return mass / mass.sum()


def largest(values: Floats | Indices, count: int) -> Indices:
    """Where the `count` largest values are, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def peaks(values: Floats, count: int, allowed: NDArray[np.bool_] | bool = True) -> Indices:
    """Where the `count` highest local maxima are, in no order."""
    padded = np.concatenate(([-np.inf], values, [-np.inf]))
    found = np.flatnonzero((values >= padded[:-2]) & (values > padded[2:]) & allowed)
    return found[largest(values[found], count)]
