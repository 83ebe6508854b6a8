"""The mean and variance of a Gaussian process at each time, given the epochs on both sides."""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.jit import Floats, inline, kernel


@kernel
def smooth(
    value: Floats,
    variance: Floats,
    own: Floats,
    cross: Floats,
    added: Floats,
    partner: NDArray[np.int64],
    stationary: Floats,
    n_observed: int,
) -> Floats:
    """A Kalman filter, and then the backward pass of de Jong (1989), which inverts no matrix.

    `variance` is infinite at a time without a measurement. The arguments after it are `Steps`.

    The rows of the result are the mean and the variance; then, for each measurement, its distance
    from what all the others predict, and the variance of that distance.
    """
    size, n = own.shape
    result, links = np.empty((4, size)), np.zeros((size, n))
    vector, matrix, work = np.zeros((n, 1)), np.zeros((n, n)), np.empty((n, n))
    for i in range(size):
        _step(own[i], cross[i], partner, vector, matrix, work)
        mean = spread = 0.0
        for k in range(n):
            matrix[k, k] += added[i, k]
            links[i, k] = stationary[k]
            for h in range(n_observed):
                links[i, k] += matrix[k, h]
            if k < n_observed:
                mean, spread = mean + vector[k, 0], spread + links[i, k]
        precision, miss = 1.0 / (max(spread, 0.0) + variance[i]), value[i] - mean
        for k in range(n):
            vector[k, 0] += links[i, k] * precision * miss
            for h in range(n):
                matrix[k, h] -= links[i, k] * links[i, h] * precision
        result[0, i], result[1, i], result[2, i], result[3, i] = mean, spread, miss, precision

    # Now `vector` and `matrix` are the gradient and curvature that the later epochs give a state.
    vector, matrix, pulled, back = np.zeros((n, 1)), np.zeros((n, n)), np.empty(n), np.empty(n)
    for i in range(size - 1, -1, -1):
        spread, miss, precision = result[1, i], result[2, i], result[3, i]
        shift = known = 0.0
        for k in range(n):
            pulled[k] = 0.0
            for h in range(n):
                pulled[k] += matrix[k, h] * links[i, h]
            shift, known = shift + links[i, k] * vector[k, 0], known + links[i, k] * pulled[k]
        gradient, curvature = precision * (miss - shift), precision * (1.0 + precision * known)
        kept = variance[i] * precision if precision > 0.0 else 1.0
        result[0, i] += shift + spread * gradient
        result[1, i] = kept * (spread - kept * known)
        result[2, i], result[3, i] = gradient / curvature, 1.0 / curvature
        for k in range(n_observed):
            vector[k, 0] += gradient
            for h in range(n):
                matrix[k, h] += curvature * (h < n_observed) - precision * pulled[h]
                matrix[h, k] -= precision * pulled[h]
        for k in range(n):
            back[k] = cross[i, partner[k]]
        _step(own[i], back, partner, vector, matrix, work)
    return result


@inline
def _step(
    own: Floats, cross: Floats, partner: NDArray[np.int64], x: Floats, p: Floats, work: Floats
) -> None:
    """Replace x by F x and p by F p F', where F has `own` on its diagonal and `cross` beside it."""
    n = len(own)
    for k in range(n):
        work[k, 0] = own[k] * x[k, 0] + cross[k] * x[partner[k], 0]
    for k in range(n):
        x[k, 0] = work[k, 0]
    for k in range(n):
        for h in range(n):
            work[k, h] = own[k] * p[k, h] + cross[k] * p[partner[k], h]
    for k in range(n):
        for h in range(n):
            p[k, h] = own[h] * work[k, h] + cross[h] * work[k, partner[h]]
