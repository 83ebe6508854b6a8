"""Likelihoods on regular grids of frequency, where most of the work can be shared."""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.elementary import cos_sin, log, reinterpret
from qso_dask.kernels.jit import (
    LANES,
    Floats,
    at,
    copy,
    fill,
    inline,
    keep_alive,
    kernel,
    row,
    scratch,
)

# The rows of the filter's result for one sinusoid: ln det, then products of 1, cos, sin and y.
LOG_DET, ONE_ONE, COS_ONE, COS_COS, SIN_ONE, SIN_COS, SIN_SIN, Y_ONE, Y_COS, Y_SIN, Y_Y = range(11)
_VARYING = (COS_ONE, COS_COS, SIN_ONE, SIN_COS, SIN_SIN, Y_COS, Y_SIN)


@kernel
def scan(time: Floats, mag: Floats, trace: Floats, first: float, step: float, size: int) -> Floats:
    """What `kalman_filter` gives at the frequencies first + j step, under one traced noise.

    The gains come from the `trace`, and the waves from one rotation of a small table.
    """
    n = len(time)
    decay, gain, precision = trace[0], trace[1], trace[2]
    result, fixed, table = np.empty((11, size)), np.empty((4, n)), np.empty((n, 2, LANES))
    sums, state = scratch(7), scratch(2)
    log_det = one_one = y_one = y_y = one_state = y_state = 0.0
    for i in range(n):
        one, y = 1.0 - decay[i] * one_state, mag[i] - decay[i] * y_state
        one_state, y_state = 1.0 - one + gain[i] * one, mag[i] - y + gain[i] * y
        fixed[0, i], fixed[1, i] = one * precision[i], y * precision[i]
        log_det += log(2 * np.pi / precision[i])
        one_one, y_one, y_y = (
            one_one + one * fixed[0, i],
            y_one + y * fixed[0, i],
            y_y + y * fixed[1, i],
        )
        turn, turns = at(table, 2 * LANES * i), step * time[i]
        for j in range(LANES):
            turn[j], turn[LANES + j] = cos_sin(np.int32(j) * turns)
    for index, value in ((LOG_DET, log_det), (ONE_ONE, one_one), (Y_ONE, y_one), (Y_Y, y_y)):
        fill(at(result, index * size), value, size)

    base_cos, base_sin = at(fixed, 2 * n), at(fixed, 3 * n)
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        for i in range(n):
            base_cos[i], base_sin[i] = cos_sin((first + start * step) * time[i])
        fill(sums, 0.0, 7 * LANES)
        fill(state, 0.0, 2 * LANES)
        for i in range(n):
            turn, c0, s0 = at(table, 2 * LANES * i), base_cos[i], base_sin[i]
            a, keep, weight, one, y = (
                decay[i],
                gain[i] - 1.0,
                precision[i],
                fixed[0, i],
                fixed[1, i],
            )
            for j in range(m):
                cosine = c0 * turn[j] - s0 * turn[LANES + j]
                sine = s0 * turn[j] + c0 * turn[LANES + j]
                c, s = cosine - a * state[j], sine - a * state[LANES + j]
                state[j], state[LANES + j] = cosine + keep * c, sine + keep * s
                sums[j] += c * one
                row(sums, 1)[j] += c * weight * c
                row(sums, 2)[j] += s * one
                row(sums, 3)[j] += c * weight * s
                row(sums, 4)[j] += s * weight * s
                row(sums, 5)[j] += c * y
                row(sums, 6)[j] += s * y
        for k in range(7):
            copy(at(result, _VARYING[k] * size + start), row(sums, k), m)
    keep_alive((fixed, table))
    return result


@kernel
def pair_gains(
    singles: Floats,
    sums: Floats,
    differences: Floats,
    rows: NDArray[np.intp],
    starts: NDArray[np.intp],
    count: int,
) -> Floats:
    """For white noise, the ln marginal likelihood of two sinusoids, less a constant.

    Row `r` of the result pairs the grid frequency `rows[r]` with `count` more from `starts[r]` on.
    The products of two waves follow from the window function, sum(w exp(2 pi i f t)) / 2, whose
    real and imaginary parts are given at the `sums` and the `differences` (from the most negative
    up) of two grid frequencies. So a pair costs the same however many epochs there are.

    With the mean integrated out, `singles` has for each frequency the posterior precision (cos cos,
    sin cos, sin sin), the products with the data (2), those with the whitened mean (2), and a term
    to add, such as the ln prior.
    """
    size = singles.shape[1]
    result, out, det = np.empty((len(rows), count)), scratch(1), scratch(1)
    for r in range(len(rows)):
        k = rows[r]
        # Whiten the first sinusoid with the inverse Cholesky factor of its precision.
        w11 = singles[0, k] ** -0.5
        lower = singles[1, k] * w11
        w22 = (singles[2, k] - lower * lower) ** -0.5
        b1 = singles[3, k] * w11
        b2 = (singles[4, k] - lower * b1) * w22
        mean_cos, mean_sin = singles[5, k], singles[6, k]
        alone = 0.5 * (b1 * b1 + b2 * b2) + log(w11 * w22) + singles[7, k]
        for done in range(0, count, LANES):
            m, start = min(LANES, count - done), starts[r] + done
            own = at(singles, start)
            plus, minus = at(sums, k + start), at(differences, size - 1 - k + start)
            imaginary = 2 * size - 1
            for j in range(m):
                other_cos, other_sin = own[5 * size + j], own[6 * size + j]
                cos_cos = minus[j] + plus[j] - mean_cos * other_cos
                sin_sin = minus[j] - plus[j] - mean_sin * other_sin
                cos_sin_ = plus[imaginary + j] + minus[imaginary + j] - mean_cos * other_sin
                sin_cos = plus[imaginary + j] - minus[imaginary + j] - mean_sin * other_cos
                u11, u12 = cos_cos * w11, cos_sin_ * w11
                u21, u22 = (sin_cos - lower * u11) * w22, (sin_sin - lower * u12) * w22
                a11 = own[j] - u11 * u11 - u21 * u21
                a12 = own[size + j] - u11 * u12 - u21 * u22
                a22 = own[2 * size + j] - u12 * u12 - u22 * u22
                c1 = own[3 * size + j] - u11 * b1 - u21 * b2
                c2 = own[4 * size + j] - u12 * b1 - u22 * b2
                det[j] = a11 * a22 - a12 * a12
                gain = (a22 * c1 * c1 + a11 * c2 * c2 - 2.0 * a12 * c1 * c2) / det[j]
                out[j] = alone + 0.5 * gain + own[7 * size + j]
            target = at(result, r * count + done)
            for j in range(m):
                target[j] = out[j] - 0.5 * _rough_log(det[j]) if det[j] > 0.0 else -np.inf
    return result


@inline
def _rough_log(x: float) -> float:
    """ln(x) to 0.03, from the leading bits of x."""
    return np.int32(reinterpret(x) >> 32) * (math.log(2) / 2**20) - 1022.957 * math.log(2)
