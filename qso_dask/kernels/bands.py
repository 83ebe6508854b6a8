"""The Kalman filters of several bands that follow one OU process, x.

A band is q = r + own w. Here w is an OU process of its own, and r follows x with an exponential
response of some width. With u = x + (1 - width / tau) own w, a step across a gap is

    u -> a u,     q -> b q + k u

so that a band has two states. A width of 0 gives q = u. As for an oscillator, the covariance counts
from the stationary one, so a step adds nothing to it.

The rows of `shared` are sigma, tau, own, error_scale and jitter; `gains` and `widths` have a row
for each band. The filters give the products of `kalman_filter`, for a level in each band.
"""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.codes import MAX_FITTED_BANDS
from qso_dask.kernels.elementary import exp, log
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
    row,
    scratch,
)
from qso_dask.kernels.kalman import EPOCHS_PER_LOG, LEAST_VARIANCE, LOG_2PI, accumulate

LEAST_WIDTH = 1e-200

_SQUARE = MAX_FITTED_BANDS**2
_BLOCKS = 2 * MAX_FITTED_BANDS * (MAX_FITTED_BANDS + 1)
_COLUMNS, _STATES = MAX_FITTED_BANDS + 1, 2 * MAX_FITTED_BANDS
_ESTIMATES = _COLUMNS * _STATES
_PRODUCTS = _COLUMNS * (_COLUMNS + 1) // 2


@inline
def response(gap: float, a: float, rate: float, fast: float, ratio: float) -> tuple[float, float]:
    """b and k, for the rates 1 / tau and 1 / width, and their `ratio` fast / (fast - rate)."""
    b, apart = exp(-gap * fast), gap * (fast - rate)
    near = a * gap * fast * (1.0 - apart * (0.5 - apart * (1 / 6 - apart * (1 / 24))))
    return b, near if abs(apart) < 2e-3 else (a - b) * ratio


@inline
def stationary(
    tau: float, own: float, width: float, other: float, same: bool
) -> tuple[float, float]:
    """The covariances of one band's u and q with the q of a band of the `other` width.

    They are in units of the variance of x.
    """
    ours, theirs, apart = tau / (tau + width), tau / (tau + other), own * own if same else 0.0
    shared = (ours * width + theirs * other) / (width + other)
    return theirs + (1.0 - width / tau) * apart, shared + apart


@inline
def _take_logs(i: int, count: int, det: Lanes, log_det: Lanes, m: int) -> None:
    if (i + 1) % EPOCHS_PER_LOG == 0 or i + 1 == count:
        for j in range(m):
            log_det[j] += log(det[j])
            det[j] = 1.0


@kernel
def filter_pair(
    data: Floats, n_first: int, shared: Floats, gain: Floats, width: Floats, shift: Floats
) -> Floats:
    """Two bands, of which each sample shifts the second in time, and so orders the epochs anew.

    The rows of `data` are time, magnitude and variance. It has the `n_first` epochs of the
    reference, a time of infinity, the other band's epochs, and infinity again. The reference needs
    one state, p, so most of a step fits in one loop.
    """
    size, count = len(shift), data.shape[1] - 2
    result, taken = np.empty((7, size)), np.empty(LANES, np.int64)
    time, mag, variance = at(data, 0), at(data, count + 2), at(data, 2 * count + 4)
    fixed, p, x, products = scratch(12), scratch(6), scratch(9), scratch(6)
    epoch, log_det, det, first = scratch(8), scratch(1), scratch(1), at(taken, 0)
    now, gap, late, y, e2 = epoch, row(epoch, 1), row(epoch, 2), row(epoch, 3), row(epoch, 4)
    a, b, k = row(epoch, 5), row(epoch, 6), row(epoch, 7)
    rate, fast, ratio, g, delay = fixed, row(fixed, 1), row(fixed, 2), row(fixed, 3), row(fixed, 4)
    stretch, floor, v = row(fixed, 5), row(fixed, 6), row(fixed, 7)
    vpp, vpq, vuq, vqq = row(fixed, 8), row(fixed, 9), row(fixed, 10), row(fixed, 11)
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        for j in range(m):
            n = start + j
            tau, own, w = shared[1, n], shared[2, n], max(width[n], LEAST_WIDTH)
            rate[j], fast[j], ratio[j] = 1.0 / tau, 1.0 / w, tau / (tau - w)
            v[j], g[j], delay[j] = 0.5 * shared[0, n] ** 2 * tau, gain[n], shift[n]
            stretch[j], floor[j] = shared[3, n] ** 2, shared[4, n] ** 2 + LEAST_VARIANCE
            with_u, with_q = stationary(tau, own, w, w, True)
            vpp[j], vpq[j] = v[j] * (1.0 + own * own), v[j] * tau / (tau + w)
            vuq[j], vqq[j] = v[j] * with_u, v[j] * with_q
            first[j], now[j] = 0, min(time[0], time[n_first + 1] - shift[n])
        fill(p, 0.0, 6 * LANES)
        fill(x, 0.0, 9 * LANES)
        fill(products, 0.0, 6 * LANES)
        fill(det, 1.0, m)
        fill(log_det, count * LOG_2PI, m)
        for i in range(count):
            for j in range(m):
                one, other = first[j], n_first + 1 + i - first[j]
                early, shifted = time[one], time[other] - delay[j]
                is_late = np.int64(shifted < early or one == n_first)
                is_late &= np.int64(other <= count)
                place, t = one + is_late * (other - one), min(early, shifted)
                gap[j], now[j], late[j], first[j] = t - now[j], t, is_late, one + 1 - is_late
                y[j], e2[j] = mag[place], variance[place]
            for j in range(m):
                a[j] = exp(-gap[j] * rate[j])
                b[j], k[j] = response(gap[j], a[j], rate[j], fast[j], ratio[j])
            for j in range(m):
                aj, bj, kj, second = a[j], b[j], k[j], late[j] != 0.0
                pp, pu, uu = aj * aj * p[j], row(p, 1)[j], row(p, 3)[j]
                pq, mixed = aj * (bj * row(p, 2)[j] + kj * pu), bj * row(p, 4)[j] + kj * uu
                qq = bj * (bj * row(p, 5)[j] + kj * row(p, 4)[j]) + kj * mixed
                pu, uu, uq = aj * aj * pu, aj * aj * uu, aj * mixed
                scale = g[j] if second else 1.0
                cp = scale * (pq + vpq[j] if second else pp + vpp[j])
                cu = scale * (uq + vuq[j] if second else pu + v[j])
                cq = scale * (qq + vqq[j] if second else pq + vpq[j])
                total = max(scale * (cq if second else cp), 0.0) + stretch[j] * e2[j] + floor[j]
                det[j] *= total
                precision = 1.0 / total
                kp, ku, kq = cp * precision, cu * precision, cq * precision
                p[j], row(p, 1)[j], row(p, 2)[j] = pp - kp * cp, pu - kp * cu, pq - kp * cq
                row(p, 3)[j], row(p, 4)[j], row(p, 5)[j] = uu - ku * cu, uq - ku * cq, qq - kq * cq
                step = aj, bj, kj, kp, ku, kq, scale
                r0 = _update(x, j, 1.0 - late[j], second, step)
                r1 = _update(row(x, 3), j, late[j], second, step)
                r2 = _update(row(x, 6), j, y[j], second, step)
                products[j] += r0 * r0 * precision
                row(products, 1)[j] += r1 * r0 * precision
                row(products, 2)[j] += r1 * r1 * precision
                row(products, 3)[j] += r2 * r0 * precision
                row(products, 4)[j] += r2 * r1 * precision
                row(products, 5)[j] += r2 * r2 * precision
            _take_logs(i, count, det, log_det, m)
        copy(at(result, start), log_det, m)
        for n in range(6):
            copy(at(result, (1 + n) * size + start), row(products, n), m)
    keep_alive(taken)
    return result


@inline
def _update(x: Lanes, j: int, value: float, second: bool, step: tuple[float, ...]) -> float:
    """Advance the estimates of p, u and q for one column; gives its prediction error."""
    a, b, k, kp, ku, kq, scale = step
    p, u, q = a * x[j], a * row(x, 1)[j], b * row(x, 2)[j] + k * row(x, 1)[j]
    miss = value - scale * (q if second else p)
    x[j], row(x, 1)[j], row(x, 2)[j] = p + kp * miss, u + ku * miss, q + kq * miss
    return miss


@kernel
def filter_bands(
    data: Floats, band: NDArray[np.uint8], shared: Floats, gains: Floats, widths: Floats
) -> Floats:
    """Any bands, with the rows of `data`, time, magnitude and variance, in order of time."""
    (n_bands, size), count = gains.shape, data.shape[1]
    n_products = (n_bands + 1) * (n_bands + 2) // 2
    result = np.empty((1 + n_products, size))
    with_u, with_q, p = scratch(_SQUARE), scratch(_SQUARE), scratch(_BLOCKS)
    fast, ratio = scratch(MAX_FITTED_BANDS), scratch(MAX_FITTED_BANDS)
    b, k, cross = scratch(MAX_FITTED_BANDS), scratch(MAX_FITTED_BANDS), scratch(_STATES)
    x, residual, products = scratch(_ESTIMATES), scratch(_COLUMNS), scratch(_PRODUCTS)
    rate, a, scale, precision, pull = scratch(1), scratch(1), scratch(1), scratch(1), scratch(1)
    stretch, floor, log_det, det = scratch(1), scratch(1), scratch(1), scratch(1)
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        for j in range(m):
            n = start + j
            tau, v = shared[1, n], 0.5 * shared[0, n] ** 2 * shared[1, n]
            rate[j], stretch[j] = 1.0 / tau, shared[3, n] ** 2
            floor[j] = shared[4, n] ** 2 + LEAST_VARIANCE
            for c in range(n_bands):
                w = max(widths[c, n], LEAST_WIDTH)
                row(fast, c)[j], row(ratio, c)[j] = 1.0 / w, tau / (tau - w)
                for d in range(n_bands):
                    u, q = stationary(tau, shared[2, n], w, max(widths[d, n], LEAST_WIDTH), c == d)
                    row(with_u, c * n_bands + d)[j], row(with_q, c * n_bands + d)[j] = v * u, v * q
        fill(p, 0.0, 2 * n_bands * (n_bands + 1) * LANES)
        fill(x, 0.0, 2 * n_bands * (n_bands + 1) * LANES)
        fill(products, 0.0, n_products * LANES)
        fill(det, 1.0, m)
        fill(log_det, count * LOG_2PI, m)
        for i in range(count):
            gap, seen = data[0, i] - data[0, max(i - 1, 0)], np.intp(band[i])
            copy(scale, at(gains, seen * size + start), m)
            for j in range(m):
                a[j] = exp(-gap * rate[j])
            for c in range(n_bands):
                for j in range(m):
                    pair = response(gap, a[j], rate[j], row(fast, c)[j], row(ratio, c)[j])
                    row(b, c)[j], row(k, c)[j] = pair
                for d in range(c + 1):
                    _advance(_block(p, c, d), a, row(b, c), row(k, c), row(b, d), row(k, d), m)
            for c in range(n_bands):
                block, pair_of = _block(p, max(c, seen), min(c, seen)), c * n_bands + seen
                of_u, own = row(block, 1 if c >= seen else 2), row(cross, 2 * c)
                for j in range(m):
                    own[j] = scale[j] * (of_u[j] + row(with_u, pair_of)[j])
                    row(own, 1)[j] = scale[j] * (row(block, 3)[j] + row(with_q, pair_of)[j])
            for j in range(m):
                total = max(scale[j] * row(cross, 2 * seen + 1)[j], 0.0)
                total += stretch[j] * data[2, i] + floor[j]
                det[j] *= total
                precision[j] = 1.0 / total
            for c in range(n_bands):
                for d in range(c + 1):
                    _correct(_block(p, c, d), row(cross, 2 * c), row(cross, 2 * d), precision, m)
            for n in range(n_bands + 1):
                value = data[1, i] if n == n_bands else 1.0 if n == seen else 0.0
                own, miss = row(x, 2 * n_bands * n), row(residual, n)
                for j in range(m):
                    q = row(b, seen)[j] * row(own, 2 * seen + 1)[j]
                    miss[j] = value - scale[j] * (q + row(k, seen)[j] * row(own, 2 * seen)[j])
                    pull[j] = miss[j] * precision[j]
                for c in range(n_bands):
                    state, along = row(own, 2 * c), row(cross, 2 * c)
                    for j in range(m):
                        q = row(b, c)[j] * row(state, 1)[j] + row(k, c)[j] * state[j]
                        state[j] = a[j] * state[j] + along[j] * pull[j]
                        row(state, 1)[j] = q + row(along, 1)[j] * pull[j]
            accumulate(n_bands + 1, residual, precision, products, m)
            _take_logs(i, count, det, log_det, m)
        copy(at(result, start), log_det, m)
        for n in range(n_products):
            copy(at(result, (1 + n) * size + start), row(products, n), m)
    return result


@inline
def _block(p: Lanes, c: int, d: int) -> Lanes:
    """The rows uu, uq, qu and qq of the covariance of the band `c` with an earlier one."""
    return row(p, 2 * c * (c + 1) + 4 * d)


@inline
def _advance(
    p: Lanes, a: Lanes, b: Lanes, k: Lanes, their_b: Lanes, their_k: Lanes, m: int
) -> None:
    for j in range(m):
        uu, uq = p[j], row(p, 1)[j]
        qu, qq = b[j] * row(p, 2)[j] + k[j] * uu, b[j] * row(p, 3)[j] + k[j] * uq
        p[j], row(p, 1)[j] = a[j] * a[j] * uu, a[j] * (their_b[j] * uq + their_k[j] * uu)
        row(p, 2)[j], row(p, 3)[j] = a[j] * qu, their_b[j] * qq + their_k[j] * qu


@inline
def _correct(p: Lanes, ours: Lanes, theirs: Lanes, precision: Lanes, m: int) -> None:
    for j in range(m):
        u, q = ours[j] * precision[j], row(ours, 1)[j] * precision[j]
        their_u, their_q = theirs[j], row(theirs, 1)[j]
        p[j] -= u * their_u
        row(p, 1)[j] -= u * their_q
        row(p, 2)[j] -= q * their_u
        row(p, 3)[j] -= q * their_q
