"""The filter's step through one epoch, for each shape of state.

`gain_*` advances the covariance `p`, a lower triangle, given the measurement variance `e2`.
`update_*` advances the estimate `x` for one column, and replaces its value by its prediction error.
"""

import math

from qso_dask.kernels.codes import MAX_STATES
from qso_dask.kernels.elementary import exp, log
from qso_dask.kernels.jit import LANES, Lanes, copy, inline, row, scratch
from qso_dask.kernels.terms import BACK, EVEN, ODD, OSCILLATOR_ROWS, A, B, turn


@inline
def gain_single(
    a: Lanes,
    q: Lanes,
    g: Lanes,
    e2: Lanes,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    for j in range(m):
        predicted = a[j] * a[j] * p[j] + g[j] * q[j]
        det[j] *= predicted + e2[j]
        precision[j] = 1.0 / (predicted + e2[j])
        gain[j] = predicted * precision[j]
        p[j] = gain[j] * e2[j]


@inline
def update_single(a: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int) -> None:
    for j in range(m):
        predicted = a[j] * x[j]
        value[j] -= predicted
        x[j] = predicted + gain[j] * value[j]


@inline
def gain_lagged(
    keeps_x: float,
    a: Lanes,
    c: Lanes,
    q: Lanes,
    g: Lanes,
    e2: Lanes,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    """The second state is x_(i-1) if `keeps_x` is 1, and z_i if it is 0."""
    for j in range(m):
        p11, p12, p22 = p[j], p[LANES + j], p[2 * LANES + j]
        innovation = g[j] * q[j]
        with_x = a[j] * p11 + c[j] * p12
        carried = max(a[j] * with_x + c[j] * (a[j] * p12 + c[j] * p22), 0.0)
        v11 = carried + innovation
        v12 = keeps_x * with_x + (1.0 - keeps_x) * innovation
        det[j] *= v11 + e2[j]
        precision[j] = 1.0 / (v11 + e2[j])
        k1, k2 = v11 * precision[j], v12 * precision[j]
        gain[j], gain[LANES + j] = k1, k2
        p[j], p[LANES + j] = k1 * e2[j], k2 * e2[j]
        # For z_i this is v22 - k2 v12 too, in a form that does not cancel.
        p[2 * LANES + j] = p11 - k2 * v12 if keeps_x else k2 * (carried + e2[j])


@inline
def update_lagged(
    keeps_x: float, a: Lanes, c: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int
) -> None:
    for j in range(m):
        predicted = a[j] * x[j] + c[j] * x[LANES + j]
        value[j] -= predicted
        x[LANES + j] = keeps_x * x[j] + gain[LANES + j] * value[j]
        x[j] = predicted + gain[j] * value[j]


@inline
def gain_summed(
    n_states: int,
    n_oscillators: int,
    oscillators: Lanes,
    a: Lanes,
    q: Lanes,
    g: Lanes,
    e2: Lanes,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    """The states are the OU processes, each oscillator's first, and then each one's second.

    The observation is the sum of all but those last. An oscillator's part of `p` counts from its
    stationary covariance, so that a step adds nothing to it; its `a` is 1 and its `q` is 0.
    """
    cross, total, n_observed = scratch(MAX_STATES), scratch(1), n_states - n_oscillators
    for k in range(n_oscillators):
        block = row(oscillators, k * OSCILLATOR_ROWS)
        _turn_covariance(block, n_observed - n_oscillators + k, n_observed + k, n_states, p, m)
    for k in range(n_observed):
        own, diagonal = row(cross, k), row(p, k * (k + 3) // 2)
        for j in range(m):
            own[j] = diagonal[j] = diagonal[j] * row(a, k)[j] * row(a, k)[j] + g[j] * row(q, k)[j]
        for n in range(k):
            pair = row(p, k * (k + 1) // 2 + n)
            for j in range(m):
                pair[j] *= row(a, k)[j] * row(a, n)[j]
                own[j] += pair[j]
            for j in range(m):
                row(cross, n)[j] += pair[j]
    for k in range(n_oscillators):
        block, second = row(oscillators, k * OSCILLATOR_ROWS), n_observed + k
        copy(row(cross, second), row(block, B), m)
        for n in range(n_observed):
            pair = _entry(p, second, n)
            for j in range(m):
                pair[j] *= row(a, n)[j]
                row(cross, second)[j] += pair[j]
        for j in range(m):
            row(cross, second - n_oscillators)[j] += row(block, A)[j]
    copy(total, e2, m)
    for k in range(n_observed):
        for j in range(m):
            total[j] += row(cross, k)[j]
    for j in range(m):
        total[j] = max(total[j], e2[j])  # which only rounding, at absurd variances, can undercut
        det[j] *= total[j]
        precision[j] = 1.0 / total[j]
    for k in range(n_states):
        for j in range(m):
            row(gain, k)[j] = row(cross, k)[j] * precision[j]
        for n in range(k + 1):
            pair = row(p, k * (k + 1) // 2 + n)
            for j in range(m):
                pair[j] -= row(gain, k)[j] * row(cross, n)[j]


@inline
def _entry(p: Lanes, k: int, n: int) -> Lanes:
    return row(p, max(k, n) * (max(k, n) + 1) // 2 + min(k, n))


@inline
def _turn_covariance(block: Lanes, one: int, other: int, n_states: int, p: Lanes, m: int) -> None:
    for n in range(n_states):
        if n != one and n != other:
            turn(block, _entry(p, one, n), _entry(p, other, n), m)
    p11, p21, p22, p12 = (
        _entry(p, one, one),
        _entry(p, other, one),
        _entry(p, other, other),
        scratch(1),
    )
    copy(p12, p21, m)
    for side in range(2):
        turn(block, p11, p21 if side else p12, m)
        turn(block, p12 if side else p21, p22, m)


@inline
def update_summed(
    n_states: int,
    n_oscillators: int,
    oscillators: Lanes,
    a: Lanes,
    gain: Lanes,
    x: Lanes,
    value: Lanes,
    m: int,
) -> None:
    n_observed = n_states - n_oscillators
    for k in range(n_oscillators):
        second = n_observed + k
        turn(
            row(oscillators, k * OSCILLATOR_ROWS), row(x, second - n_oscillators), row(x, second), m
        )
    for k in range(n_observed):
        for j in range(m):
            row(x, k)[j] *= row(a, k)[j]
            value[j] -= row(x, k)[j]
    for k in range(n_states):
        for j in range(m):
            row(x, k)[j] += row(gain, k)[j] * value[j]


@inline
def gain_oscillating(
    a: Lanes,
    power: Lanes,
    block: Lanes,
    e2: Lanes,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    """`gain_summed` for one OU process and one oscillator, in a single loop.

    Here all of `p` counts from the stationary covariance.
    """
    p00, p10, p11, p20, p21, p22 = p, row(p, 1), row(p, 2), row(p, 3), row(p, 4), row(p, 5)
    for j in range(m):
        a0, even, odd, back = a[j], row(block, EVEN)[j], row(block, ODD)[j], row(block, BACK)[j]
        u1, u2 = even * p11[j] + odd * p21[j], even * p21[j] + odd * p22[j]
        w1, w2 = back * p11[j] + even * p21[j], back * p21[j] + even * p22[j]
        v00 = a0 * a0 * p00[j]
        v10, v20 = a0 * (even * p10[j] + odd * p20[j]), a0 * (back * p10[j] + even * p20[j])
        v11, v21, v22 = u1 * even + u2 * odd, w1 * even + w2 * odd, w1 * back + w2 * even
        c0, c1 = power[j] + v00 + v10, row(block, A)[j] + v10 + v11
        c2 = row(block, B)[j] + v20 + v21
        total = max(c0 + c1, 0.0) + e2[j]
        det[j] *= total
        precision[j] = 1.0 / total
        k0, k1, k2 = c0 * precision[j], c1 * precision[j], c2 * precision[j]
        gain[j], row(gain, 1)[j], row(gain, 2)[j] = k0, k1, k2
        p00[j], p10[j], p11[j] = v00 - k0 * c0, v10 - k1 * c0, v11 - k1 * c1
        p20[j], p21[j], p22[j] = v20 - k2 * c0, v21 - k2 * c1, v22 - k2 * c2


@inline
def update_oscillating(a: Lanes, block: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int) -> None:
    for j in range(m):
        u, v = row(x, 1)[j], row(x, 2)[j]
        x0, x1 = a[j] * x[j], row(block, EVEN)[j] * u + row(block, ODD)[j] * v
        value[j] -= x0 + x1
        x[j], row(x, 1)[j] = x0 + gain[j] * value[j], x1 + row(gain, 1)[j] * value[j]
        row(x, 2)[j] = (
            row(block, BACK)[j] * u + row(block, EVEN)[j] * v + row(gain, 2)[j] * value[j]
        )


@inline
def allow_for_outlier(
    n_states: int,
    fraction: Lanes,
    excess: Lanes,
    miss: Lanes,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    log_det: Lanes,
    m: int,
) -> None:
    """Correct a finished step for the chance that its epoch had a further variance, `excess`.

    The state takes the mean and covariance of the two cases' mixture. `precision` becomes their
    mean, `log_det` takes up the rest of their density, and `gain` becomes the change in gain.
    """
    trust, spread = scratch(1), scratch(1)
    for j in range(m):
        variance = 1.0 / precision[j]
        ratio = variance / (variance + excess[j])
        evidence = miss[j] * miss[j] * precision[j] * (1.0 - ratio)
        usual, broad = (1.0 - fraction[j]) * exp(-0.5 * evidence), fraction[j] * math.sqrt(ratio)
        ordinary = usual / (usual + broad)
        log_det[j] -= 2.0 * log(usual + broad) + ordinary * evidence
        trust[j] = (ordinary - 1.0) * (1.0 - ratio)
        spread[j] = -variance * trust[j] * (1.0 + ordinary * evidence)
        precision[j] *= ordinary + (1.0 - ordinary) * ratio  # 1 + trust, which would cancel
    for k in range(n_states):
        for n in range(k + 1):
            pair = row(p, k * (k + 1) // 2 + n)
            for j in range(m):
                pair[j] += row(gain, k)[j] * row(gain, n)[j] * spread[j]
    for k in range(n_states):
        for j in range(m):
            row(gain, k)[j] *= trust[j]
