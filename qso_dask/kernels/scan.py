"""Likelihoods on regular grids of frequency, where most of the work can be shared."""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.elementary import cos_sin, log
from qso_dask.kernels.jit import (
    LANES,
    Floats,
    Lanes,
    at,
    copy,
    fill,
    inline,
    keep_alive,
    kernel,
    reinterpret,
    row,
    scratch,
)

# The rows of the filter's result for one sinusoid: ln det, then products of 1, cos, sin and y.
LOG_DET, ONE_ONE, COS_ONE, COS_COS, SIN_ONE, SIN_COS, SIN_SIN, Y_ONE, Y_COS, Y_SIN, Y_Y = range(11)
_VARYING = (COS_ONE, COS_COS, SIN_ONE, SIN_COS, SIN_SIN, Y_COS, Y_SIN)
_TOGETHER = 6


@kernel
def scan(time: Floats, mag: Floats, trace: Floats, first: float, step: float, size: int) -> Floats:
    """What `kalman_filter` gives at the frequencies first + j step, under one traced noise.

    The gains come from the `trace`, and the waves from one rotation of a small table.
    """
    n = len(time)
    padded = -(-n // _TOGETHER) * _TOGETHER
    result, table = np.empty((11, size)), np.zeros((padded, 2, LANES))
    # Everything is in units of an epoch's prediction error, and the padding weighs nothing.
    epochs = np.zeros((7, padded))
    root, carry, gain = at(epochs, 0), at(epochs, padded), at(epochs, 2 * padded)
    one, y = at(epochs, 3 * padded), at(epochs, 4 * padded)
    base_cos, base_sin = at(epochs, 5 * padded), at(epochs, 6 * padded)
    log_det = one_one = y_one = y_y = one_ahead = y_ahead = 0.0
    remembers = False
    for i in range(n):
        root[i] = math.sqrt(trace[2, i])
        if i + 1 < n:
            carry[i] = trace[0, i + 1] * math.sqrt(trace[2, i + 1]) / root[i]
            gain[i] = carry[i] * trace[1, i]
            remembers |= gain[i] != 0.0
        one[i], y[i] = root[i] - one_ahead, root[i] * mag[i] - y_ahead
        one_ahead = carry[i] * one_ahead + gain[i] * one[i]
        y_ahead = carry[i] * y_ahead + gain[i] * y[i]
        log_det += log(2 * np.pi / trace[2, i])
        one_one, y_one, y_y = one_one + one[i] * one[i], y_one + y[i] * one[i], y_y + y[i] * y[i]
        turn, turns = at(table, 2 * LANES * i), step * time[i]
        for j in range(LANES):
            turn[j], turn[LANES + j] = cos_sin(np.int32(j) * turns)
    for index, value in ((LOG_DET, log_det), (ONE_ONE, one_one), (Y_ONE, y_one), (Y_Y, y_y)):
        fill(at(result, index * size), value, size)

    sums = scratch(9)
    for start in range(0, size, LANES):
        for i in range(n):
            cosine, sine = cos_sin((first + start * step) * time[i])
            base_cos[i], base_sin[i] = root[i] * cosine, root[i] * sine
        fill(sums, 0.0, 9 * LANES)
        for i in range(0, padded, _TOGETHER):
            if remembers:
                _add_epochs(True, at(table, 2 * LANES * i), at(epochs, i), padded, sums)
            else:
                _add_epochs(False, at(table, 2 * LANES * i), at(epochs, i), padded, sums)
        for k in range(7):
            copy(at(result, _VARYING[k] * size + start), row(sums, k), min(LANES, size - start))
    keep_alive((epochs, table))
    return result


@inline
def _add_epochs(remembers: bool, turn: Lanes, epochs: Lanes, stride: int, sums: Lanes) -> None:
    """`_TOGETHER` epochs in one pass, so that the sums and predictions stay in registers."""
    for j in range(LANES):
        c_one, c_c, s_one, s_c = sums[j], row(sums, 1)[j], row(sums, 2)[j], row(sums, 3)[j]
        s_s, c_y, s_y = row(sums, 4)[j], row(sums, 5)[j], row(sums, 6)[j]
        c_ahead, s_ahead = row(sums, 7)[j], row(sums, 8)[j]
        for i in range(_TOGETHER):
            carry, gain = epochs[stride + i], epochs[2 * stride + i]
            one, y = epochs[3 * stride + i], epochs[4 * stride + i]
            cosine, sine = epochs[5 * stride + i], epochs[6 * stride + i]
            even, odd = row(turn, 2 * i)[j], row(turn, 2 * i + 1)[j]
            c, s = cosine * even - sine * odd, sine * even + cosine * odd
            if remembers:
                c, s = c - c_ahead, s - s_ahead
                c_ahead, s_ahead = carry * c_ahead + gain * c, carry * s_ahead + gain * s
            c_one, c_c, s_one, s_c = c_one + c * one, c_c + c * c, s_one + s * one, s_c + s * c
            s_s, c_y, s_y = s_s + s * s, c_y + c * y, s_y + s * y
        sums[j], row(sums, 1)[j], row(sums, 2)[j], row(sums, 3)[j] = c_one, c_c, s_one, s_c
        row(sums, 4)[j], row(sums, 5)[j], row(sums, 6)[j] = s_s, c_y, s_y
        row(sums, 7)[j], row(sums, 8)[j] = c_ahead, s_ahead


@kernel
def pair_gains(
    firsts: Floats,
    seconds: Floats,
    sums: Floats,
    differences: Floats,
    rows: NDArray[np.intp],
    starts: NDArray[np.intp],
    count: int,
) -> Floats:
    """For white noise, the ln marginal likelihood of two sinusoids, less a constant.

    Row `r` of the result pairs the grid frequency `rows[r]` with `count` more, from `starts[0, r]`
    on. The products of two waves follow from the window function, sum(w exp(2 pi i f t)) / 2, whose
    real and imaginary parts are given at the `sums` and the `differences` (from the most negative
    up) of two grid frequencies. So a pair costs the same however many epochs there are.

    With the mean integrated out, a column of `firsts` or `seconds` has a frequency's posterior
    precision (cos cos, sin cos, sin sin), its products with the data (2), those with the whitened
    mean (2), and a term to add, such as the ln prior. Row `r` takes column `r` of `firsts`, and
    those of `seconds` from `starts[1, r]` on.
    """
    size, imaginary = seconds.shape[1], sums.shape[1]
    result, out, det = np.empty((len(rows), count)), scratch(1), scratch(1)
    first = np.empty((len(rows), 6))
    for r in range(len(rows)):
        # Whiten the first sinusoid with the inverse Cholesky factor of its precision.
        w11 = first[r, 0] = 1.0 / math.sqrt(firsts[0, r])
        lower = first[r, 1] = firsts[1, r] * w11
        w22 = first[r, 2] = 1.0 / math.sqrt(firsts[2, r] - lower * lower)
        b1 = first[r, 3] = firsts[3, r] * w11
        b2 = first[r, 4] = (firsts[4, r] - lower * b1) * w22
        first[r, 5] = 0.5 * (b1 * b1 + b2 * b2) + log(w11 * w22) + firsts[7, r]
    for done in range(0, count, LANES):  # outermost, so that the rows share `seconds` in the cache
        for r in range(len(rows)):
            k, w11, lower, w22 = rows[r], first[r, 0], first[r, 1], first[r, 2]
            b1, b2, alone = first[r, 3], first[r, 4], first[r, 5]
            mean_cos, mean_sin = firsts[5, r], firsts[6, r]
            m, start = min(LANES, count - done), starts[0, r] + done
            own = at(seconds, starts[1, r] + done)
            plus, minus = at(sums, k + start), at(differences, imaginary // 2 - k + start)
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
