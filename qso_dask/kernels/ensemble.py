"""Sums over many curves: their draws under a population, and their structure functions."""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.elementary import exp
from qso_dask.kernels.jit import Floats, at, fill, keep_alive, kernel
from qso_dask.kernels.mixture import dot


@kernel
def weigh_draws(
    draws: Floats, log_interim: Floats, heights: Floats, centres: Floats, precisions: Floats
) -> tuple[Floats, Floats, Floats]:
    """Weigh draws, over (curve, parameter, draw), by a mixture of normals over an interim density.

    The mixture's arrays start with (curve, component); `heights` are its ln densities at the
    centres. Gives each curve's ln mean weight, its normalised weights, and for each component the
    weighted sums of the products of (1, draw - centre). Only the first two parameters can be
    correlated, so the products of any others with one another are left at 0.
    """
    n_curves, dimensions, size = draws.shape
    count, rows = heights.shape[1], dimensions + 1
    log_mean, weights = np.empty(n_curves), np.zeros((n_curves, size))
    moments = np.zeros((n_curves, count, rows, rows))
    offsets, density = np.ones((count, rows, size)), np.empty((count + 1, size))
    work = at(density, count * size)
    for i in range(n_curves):
        interim, weight = at(log_interim, i * size), at(weights, i * size)
        fill(work, -np.inf, size)
        for c in range(count):
            own, height = at(density, c * size), heights[i, c]
            for j in range(size):
                own[j] = height - interim[j]
            for d in range(dimensions):
                x, centre = at(draws, (i * dimensions + d) * size), centres[i, c, d]
                offset = at(offsets, (c * rows + d + 1) * size)
                for j in range(size):
                    offset[j] = x[j] - centre
                for e in range(d + 1):
                    other = at(offsets, (c * rows + e + 1) * size)
                    factor = precisions[i, c, d, e] * (0.5 if e == d else 1.0)
                    for j in range(size if factor else 0):
                        own[j] -= factor * offset[j] * other[j]
            for j in range(size):
                work[j] = max(work[j], own[j])
        top = -np.inf
        for j in range(size):
            top = max(top, work[j])
        for c in range(count):
            own = at(density, c * size)
            for j in range(size):
                own[j] = exp(max(own[j] - top, -300.0))
                weight[j] += own[j]
        total = dot(weight, at(offsets, 0), size)
        log_mean[i] = top + math.log(total / size)
        for j in range(size):
            weight[j] *= 1.0 / total
        for c in range(count):
            own = at(density, c * size)
            moments[i, c, 0, 0] = dot(own, at(offsets, 0), size) / total
            for d in range(1, rows):
                offset = at(offsets, (c * rows + d) * size)
                for j in range(size):
                    work[j] = own[j] * offset[j]
                for e in range(d + 1):
                    if e in (0, d) or d == 2:
                        value = dot(work, at(offsets, (c * rows + e) * size), size) / total
                        moments[i, c, d, e] = moments[i, c, e, d] = value
    keep_alive((offsets, density))
    return log_mean, weights, moments


@kernel
def pair_sums(
    time: Floats, mag: Floats, variance: Floats, stops: NDArray[np.int64], edges: Floats
) -> Floats:
    """Over (curve, bin of lag): the pairs of epochs, and their summed lags and squared differences.

    The last leave out the errors' variances. The curves lie end to end, and end at `stops`.
    """
    sums, start = np.zeros((len(stops), len(edges), 3)), 0
    for n, stop in enumerate(stops):
        # Running sums make the work linear in the epochs.
        running = np.zeros((stop - start + 1, 3))
        for i in range(start, stop):
            y, before = mag[i] - mag[start], running[i - start]
            running[i - start + 1, 0] = before[0] + time[i] - time[start]
            running[i - start + 1, 1] = before[1] + y
            running[i - start + 1, 2] = before[2] + y * y - variance[i]
        for k, edge in enumerate(edges):
            first = start
            for i in range(start, stop):
                while time[i] - time[first] >= edge:
                    first += 1
                high, low, y, pairs = i - start, first - start, mag[i] - mag[start], i - first
                sums[n, k, 0] += pairs
                sums[n, k, 1] += (
                    pairs * (time[i] - time[start]) - running[high, 0] + running[low, 0]
                )
                sums[n, k, 2] += pairs * (y * y - variance[i]) + running[high, 2] - running[low, 2]
                sums[n, k, 2] -= 2 * y * (running[high, 1] - running[low, 1])
        start = stop
    for n in range(len(stops)):
        for k in range(len(edges) - 1):
            for q in range(3):
                sums[n, k, q] = sums[n, k + 1, q] - sums[n, k, q]
    return sums[:, :-1]
