"""Percentiles of weighted samples."""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.jit import Floats, kernel, reinterpret


@kernel
def sort_keys(values: Floats, mask: int) -> NDArray[np.int64]:
    """Integers in the order of `values`, but with their columns in the bits of `mask`."""
    keys = np.empty(values.shape, np.int64)
    for row in range(len(values)):
        for j in range(values.shape[1]):
            bits = reinterpret(values[row, j])
            keys[row, j] = (bits ^ (bits >> 63) & (2**63 - 1)) & ~mask | j
    return keys


@kernel
def quantiles(values: Floats, order: NDArray[np.intp], weight: Floats, levels: Floats) -> Floats:
    """For each row of `values`, which `order` sorts, the quantiles at the rising `levels`.

    `weight` is normalised, and each sample's weight is centred on its value.
    """
    result = np.empty((len(values), len(levels)))
    for row in range(len(values)):
        level, total, last_rank, last_value = 0, 0.0, 0.0, np.nan
        for index in order[row]:
            if weight[index] > 0.0:
                rank, value = total + 0.5 * weight[index], values[row, index]
                while level < len(levels) and levels[level] <= rank:
                    behind = (rank - levels[level]) / (rank - last_rank)
                    result[row, level] = value - behind * (value - last_value) if total else value
                    level += 1
                total, last_rank, last_value = total + weight[index], rank, value
        for rest in range(level, len(levels)):
            result[row, rest] = last_value
    return result
