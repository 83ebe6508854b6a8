"""One pass there and back through the epochs of several bands, at one set of parameters."""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.bands import LEAST_WIDTH, response, stationary
from qso_dask.kernels.elementary import exp
from qso_dask.kernels.jit import Floats, inline, kernel


@kernel
def smooth_bands(
    data: Floats, band: NDArray[np.uint8], shared: Floats, gains: Floats, widths: Floats, draw: bool
) -> Floats:
    """The mean and variance of the true magnitude at each epoch, given them all.

    The arguments are those of `filter_bands`, for one sample, but the variances are final; one of
    infinity marks a time without data. To `draw`, the magnitudes are standardised prediction errors
    instead, and row 0 becomes a simulated curve.
    """
    count, size, tau = data.shape[1], 2 * len(gains), shared[1]
    widths, power = np.maximum(widths, LEAST_WIDTH), 0.5 * shared[0] ** 2 * tau
    result, cross, steps = (
        np.empty((2, count)),
        np.empty((count, size)),
        np.empty((count, size + 1)),
    )
    state, matrix, pulls = np.zeros(size), np.zeros((size, size)), np.empty((2, count))
    for i in range(count):
        gap, seen, step = data[0, i] - data[0, max(i - 1, 0)], np.intp(band[i]), steps[i]
        step[size] = exp(-gap / tau)
        for c, w in enumerate(widths):
            step[2 * c], step[2 * c + 1] = response(
                gap, step[size], 1 / tau, 1 / w, tau / (tau - w)
            )
        _move(step, state, matrix, False)
        for c, w in enumerate(widths):
            u, q = stationary(tau, shared[2], w, widths[seen], c == seen)
            cross[i, 2 * c] = gains[seen] * (matrix[2 * c, 2 * seen + 1] + power * u)
            cross[i, 2 * c + 1] = gains[seen] * (matrix[2 * c + 1, 2 * seen + 1] + power * q)
        result[0, i] = gains[seen] * state[2 * seen + 1]
        result[1, i] = max(gains[seen] * cross[i, 2 * seen + 1], 0.0)
        total = result[1, i] + data[2, i]
        miss = data[1, i] * math.sqrt(total) if draw else data[1, i] - result[0, i]
        result[0, i] += miss if draw else 0.0
        pulls[0, i], pulls[1, i] = miss / total, 1.0 / total
        for c in range(size):
            state[c] += cross[i, c] * pulls[0, i]
            for d in range(size):
                matrix[c, d] -= cross[i, c] * cross[i, d] * pulls[1, i]
    # Back again, with the adjoint state of Bryson and Frazier.
    state[:], matrix[:], along = 0.0, 0.0, np.empty(size)
    for i in range(-1 if draw else count - 1, -1, -1):
        place, gain, precision = 2 * np.intp(band[i]) + 1, gains[band[i]], pulls[1, i]
        later, spread = 0.0, 0.0
        for c in range(size):
            along[c] = 0.0
            for d in range(size):
                along[c] += matrix[c, d] * cross[i, d]
            later, spread = later + cross[i, c] * state[c], spread + cross[i, c] * along[c]
        before, kept = result[1, i], 1.0 - result[1, i] * precision
        result[0, i] += before * pulls[0, i] + kept * later
        result[1, i] = kept * (before - kept * spread)
        state[place] += gain * (pulls[0, i] - precision * later)
        for c in range(size):
            matrix[place, c] -= gain * precision * along[c]
            matrix[c, place] -= gain * precision * along[c]
        matrix[place, place] += gain * gain * precision * (1.0 + precision * spread)
        _move(steps[i], state, matrix, True)
    return result


@inline
def _move(step: Floats, state: Floats, matrix: Floats, back: bool) -> None:
    """`step` holds b and k of each band, and then a. Going `back` takes its transpose."""
    _move_vector(step, state, back)
    for c in range(len(state)):
        _move_vector(step, matrix[c], back)
    for c in range(len(state)):
        _move_vector(step, matrix[:, c], back)


@inline
def _move_vector(step: Floats, vector: Floats, back: bool) -> None:
    for c in range(0, len(vector), 2):
        u, q, a, b, k = vector[c], vector[c + 1], step[-1], step[c], step[c + 1]
        vector[c], vector[c + 1] = (a * u + k * q, b * q) if back else (a * u, b * q + k * u)
