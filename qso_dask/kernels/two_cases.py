"""An OU process with outliers, by a filter that judges each epoch only once it has seen the next.

After a gap, one epoch cannot show whether it is an outlier or the source has moved. Merging the
two cases at once takes it for a move, and so for a short time scale.
"""

import math

import numpy as np

from qso_dask.kernels.elementary import exp, expm1, log
from qso_dask.kernels.jit import LANES, Floats, at, copy, fill, inline, kernel, row, scratch
from qso_dask.kernels.kalman import LEAST_VARIANCE, LOG_2PI


@kernel
def filter_two_cases(
    time: Floats, mag: Floats, variance: Floats, noise: Floats, mean: Floats
) -> Floats:
    """The ln likelihood of each column of `noise`, whose rows are the parameters of `ou_robust`."""
    size = len(mean)
    result, fixed, state, total = np.empty(size), scratch(7), scratch(6), scratch(1)
    rate, power, stretch, floor = fixed, row(fixed, 1), row(fixed, 2), row(fixed, 3)
    fraction, excess, level = row(fixed, 4), row(fixed, 5), row(fixed, 6)
    # The weight, mean and variance if the last epoch was a usual one; and if it was an outlier.
    w0, x0, p0, w1, x1, p1 = (
        state,
        row(state, 1),
        row(state, 2),
        row(state, 3),
        row(state, 4),
        row(state, 5),
    )
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        for j in range(m):
            n = start + j
            rate[j], power[j] = -1.0 / noise[1, n], 0.5 * noise[0, n] ** 2 * noise[1, n]
            stretch[j], floor[j] = noise[2, n] ** 2, noise[3, n] ** 2 + LEAST_VARIANCE
            fraction[j], excess[j], level[j] = noise[4, n], noise[5, n] ** 2, mean[n]
        fill(state, 0.0, 6 * LANES)
        fill(w0, 1.0, m)
        fill(total, -0.5 * len(time) * LOG_2PI, m)
        for i in range(len(time)):
            gap, value, stated = time[i] - time[i - 1] if i else np.inf, mag[i], variance[i]
            for j in range(m):
                change = expm1(gap * rate[j])
                a, q = 1.0 + change, -power[j] * change * (2.0 + change)
                y, usual = value - level[j], stretch[j] * stated + floor[j]
                one = w0[j], y - a * x0[j], a * a * p0[j] + q
                other = w1[j], y - a * x1[j], a * a * p1[j] + q
                wide = usual + excess[j]
                least = min(one[1] ** 2 / (one[2] + wide), other[1] ** 2 / (other[2] + wide))
                plain, x0[j], p0[j] = _merged(one, other, y, usual, least)
                wild, x1[j], p1[j] = _merged(one, other, y, wide, least)
                plain, wild = plain * (1.0 - fraction[j]), wild * fraction[j]
                total[j] += log(plain + wild) - 0.5 * least
                w0[j], w1[j] = plain * (1.0 / (plain + wild)), wild * (1.0 / (plain + wild))
        copy(at(result, start), total, m)
    return result


@inline
def _merged(
    one: tuple[float, ...], other: tuple[float, ...], y: float, error: float, least: float
) -> tuple[float, float, float]:
    """Update two (weight, miss, variance) by a measurement of the variance `error`, and merge them.

    The weight that comes out lacks the factor exp(-least / 2).
    """
    first, second = 1.0 / math.sqrt(one[2] + error), 1.0 / math.sqrt(other[2] + error)
    ours = one[0] * first * exp(0.5 * (least - (one[1] * first) ** 2)) + 1e-300
    theirs = other[0] * second * exp(0.5 * (least - (other[1] * second) ** 2))
    share, kept, left = ours / (ours + theirs), error * first * first, error * second * second
    apart = kept * one[1] - left * other[1]
    spread = (
        share * (kept * one[2] + (1.0 - share) * apart * apart) + (1.0 - share) * left * other[2]
    )
    return ours + theirs, y - left * other[1] - share * apart, spread
