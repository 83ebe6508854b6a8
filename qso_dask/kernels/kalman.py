"""The Kalman filter of every Gaussian model.

    y_i = m(t_i) + x_i + Normal(0, e_i^2)
    x_i = a_i x_(i-1) + c_i x_(i-2) + z_i + theta z_(i-1),     z_i ~ Normal(0, g_i q_i)

Each epoch is a few short loops over lanes. A model only chooses which of them run, so one compiled
function serves every combination of mean, process and volatility.
"""

import math

import numpy as np

from qso_dask.kernels.codes import (
    COMPONENTS,
    FIXED_LAG_COEFFICIENT,
    FIXED_LAGS,
    GENERATE,
    LAST_INNOVATION,
    MAX_COMPONENTS,
    MAX_SINUSOIDS,
    NOTHING,
    OU,
    PRODUCTS,
    SECOND_LAG,
    STILL,
    WHITE,
)
from qso_dask.kernels.elementary import cos_sin, expm1, log
from qso_dask.kernels.jit import LANES, Floats, Lanes, at, copy, fill, inline, kernel, row, scratch

_COLUMNS = 2 + 2 * MAX_SINUSOIDS
_PAIRS = _COLUMNS * (_COLUMNS + 1) // 2
_STATES = _COLUMNS * MAX_COMPONENTS
_COVARIANCES = MAX_COMPONENTS * (MAX_COMPONENTS + 1) // 2
_EPOCHS_PER_LOG = 8
_LOG_2PI = math.log(2 * math.pi)


@kernel
def kalman_filter(
    time: Floats,
    mag: Floats,
    variance: Floats,
    structure: tuple[int, int, int],
    noise: Floats,
    frequency: Floats,
    linear: Floats,
    trace: Floats,
    task: int,
) -> Floats:
    """Filter a curve under many parameter samples, one in each column of the inputs.

    `structure` is the drive, the memory and the number of process parameters. The rows of `noise`
    are those parameters (the amplitude first, then time scales; the memory's parameter is the
    last), then `arch` and `garch` where the model has them. The rows of `linear` are the
    coefficients of the basis 1, cos, sin, cos, sin.

    Row 0 of the result is ln det(2 pi C), for the covariance C. The rest depends on the `task`:

    - CHI_SQUARE: one row.
    - PRODUCTS: the lower triangle of X' inv(C) X, where the columns of X are the basis and then
      `mag`. Only a volatility needs `linear`.
    - GENERATE: `mag` holds standard normal numbers, which the first sample takes as standardised
      prediction errors and turns, in place, into a simulated curve.

    A `trace` of three rows receives the first sample's decay, gain and precision at each epoch.
    A fourth row receives its prediction error, if the task is CHI_SQUARE.
    """
    drive, memory, n_process = structure
    n_noise, size = noise.shape
    n_volatility = n_noise - n_process
    n_columns = 2 + 2 * len(frequency) if task == PRODUCTS else 1
    n_products = n_columns * (n_columns + 1) // 2
    n_components = n_process - 1 if memory == COMPONENTS else 1
    result = np.empty((1 + n_products, size))

    rate, power = scratch(MAX_COMPONENTS), scratch(MAX_COMPONENTS)
    a, q, c = scratch(MAX_COMPONENTS), scratch(MAX_COMPONENTS), scratch(1)
    covariance, gain, precision = scratch(_COVARIANCES), scratch(MAX_COMPONENTS), scratch(1)
    state, residual, products = scratch(_STATES), scratch(_COLUMNS), scratch(_PAIRS)
    g, arch, carry, log_det, det = scratch(1), scratch(1), scratch(1), scratch(1), scratch(1)

    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        amplitude, lag = at(noise, start), at(noise, max(n_process - 1, 0) * size + start)
        fill(power, 0.0, LANES)
        fill(c, FIXED_LAG_COEFFICIENT if memory == FIXED_LAGS else 0.0, LANES)
        copy(a, c, LANES)
        if drive == OU:
            for k in range(n_components):
                tau = at(noise, (1 + k) * size + start)
                for j in range(m):
                    row(rate, k)[j] = -1.0 / tau[j]
                    row(power, k)[j] = amplitude[j] * amplitude[j] * tau[j] * (0.5 / n_components)
        elif drive != STILL:
            for j in range(m):
                power[j] = amplitude[j] * amplitude[j]
        copy(q, power, m)
        if memory == LAST_INNOVATION:
            copy(c, lag, m)
        elif memory == SECOND_LAG:
            for j in range(m):
                row(rate, 1)[j] = -1.0 / lag[j]
        if n_volatility:
            copy(arch, at(noise, n_process * size + start), m)
            for j in range(m):
                carry[j] = noise[-1, start + j] * (1.0 - arch[j]) if n_volatility == 2 else 0.0
        fill(g, 1.0, LANES)
        fill(det, 1.0, LANES)
        fill(log_det, len(time) * _LOG_2PI, LANES)
        fill(covariance, 0.0, max(3, n_components * (n_components + 1) // 2) * LANES)
        n_states = max(2, n_components)
        fill(state, 0.0, n_columns * n_states * LANES)
        fill(products, 0.0, n_products * LANES)

        for i in range(len(time)):
            t, e2 = time[i], variance[i]
            if drive == OU:
                gap = t - time[i - 1] if i else np.inf
                for k in range(n_components):
                    _relax(gap, row(rate, k), row(power, k), row(a, k), row(q, k), m)
            elif drive != WHITE:
                gap = t - time[i - 1] if i else 0.0
                for j in range(m):
                    a[j], q[j] = 1.0, power[j] * gap
            if memory == SECOND_LAG and i >= 2:
                gap = t - time[i - 2]
                for j in range(m):
                    c[j] = 1.0 + expm1(gap * row(rate, 1)[j])

            if task == PRODUCTS:
                _basis(t, mag[i], frequency, start, residual, m)
            else:
                _subtract_mean(t, mag[i], frequency, linear, start, residual, m)

            if memory == NOTHING:
                _gain_single(a, q, g, e2, covariance, gain, precision, det, m)
                for k in range(n_columns):
                    _update_single(a, gain, row(state, k), row(residual, k), m)
            elif memory == COMPONENTS:
                _gain_summed(n_states, a, q, g, e2, covariance, gain, precision, det, m)
                for k in range(n_columns):
                    _update_summed(n_states, a, gain, row(state, k * n_states), row(residual, k), m)
            else:
                keeps_x = 0.0 if memory == LAST_INNOVATION else 1.0
                _gain_lagged(keeps_x, a, c, q, g, e2, covariance, gain, precision, det, m)
                for k in range(n_columns):
                    _update_lagged(keeps_x, a, c, gain, row(state, 2 * k), row(residual, k), m)

            if task == GENERATE:
                error = mag[i] / math.sqrt(precision[0])
                shift, residual[0] = error - residual[0], error
                mag[i] += shift
                for k in range(1 if memory == NOTHING else n_states):
                    row(state, k)[0] += row(gain, k)[0] * shift

            _accumulate(n_columns, residual, precision, products, m)
            if n_volatility:
                miss = row(residual, n_columns - 1)
                for k in range(n_columns - 1):
                    coefficient = at(linear, k * size + start)
                    for j in range(m):
                        miss[j] -= coefficient[j] * row(residual, k)[j]
                for j in range(m):
                    surprise = arch[j] * miss[j] * miss[j] * precision[j]
                    g[j] = 1.0 - arch[j] - carry[j] + g[j] * (surprise + carry[j])
            if (i + 1) % _EPOCHS_PER_LOG == 0 or i + 1 == len(time):
                for j in range(m):
                    log_det[j] += log(det[j])
                    det[j] = 1.0
            if len(trace) and start == 0:
                trace[0, i], trace[1, i], trace[2, i] = a[0], gain[0], precision[0]
                if len(trace) > 3:
                    trace[3, i] = residual[0]

        copy(at(result, start), log_det, m)
        for k in range(n_products):
            copy(at(result, (1 + k) * size + start), row(products, k), m)
    return result


@inline
def _relax(gap: float, rate: Lanes, power: Lanes, a: Lanes, q: Lanes, m: int) -> None:
    """One step of an OU process whose stationary variance is `power`."""
    for j in range(m):
        loss = expm1(gap * rate[j])
        a[j] = 1.0 + loss
        q[j] = power[j] * loss * (-2.0 - loss)


@inline
def _basis(t: float, y: float, frequency: Floats, start: int, out: Lanes, m: int) -> None:
    fill(out, 1.0, m)
    for k in range(len(frequency)):
        f, wave = at(frequency, k * frequency.shape[1] + start), row(out, 1 + 2 * k)
        for j in range(m):
            wave[j], wave[LANES + j] = cos_sin(f[j] * t)
    fill(row(out, 1 + 2 * len(frequency)), y, m)


@inline
def _subtract_mean(
    t: float, y: float, frequency: Floats, linear: Floats, start: int, out: Lanes, m: int
) -> None:
    size = linear.shape[1]
    mean = at(linear, start)
    for j in range(m):
        out[j] = y - mean[j]
    for k in range(len(frequency)):
        f = at(frequency, k * size + start)
        even, odd = at(linear, (1 + 2 * k) * size + start), at(linear, (2 + 2 * k) * size + start)
        for j in range(m):
            cosine, sine = cos_sin(f[j] * t)
            out[j] -= even[j] * cosine + odd[j] * sine


@inline
def _accumulate(n_columns: int, residual: Lanes, precision: Lanes, products: Lanes, m: int) -> None:
    for k in range(n_columns):
        left = row(residual, k)
        for n in range(k + 1):
            right, total = row(residual, n), row(products, k * (k + 1) // 2 + n)
            for j in range(m):
                total[j] += left[j] * right[j] * precision[j]


# Each shape of state has two steps. `_gain_*` advances the covariance `p` through an epoch, and
# `_update_*` advances the estimate `x` for one column, replacing its value by its prediction error.


@inline
def _gain_single(
    a: Lanes,
    q: Lanes,
    g: Lanes,
    e2: float,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    for j in range(m):
        predicted = a[j] * a[j] * p[j] + g[j] * q[j]
        det[j] *= predicted + e2
        precision[j] = 1.0 / (predicted + e2)
        gain[j] = predicted * precision[j]
        p[j] = gain[j] * e2


@inline
def _update_single(a: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int) -> None:
    for j in range(m):
        predicted = a[j] * x[j]
        value[j] -= predicted
        x[j] = predicted + gain[j] * value[j]


@inline
def _gain_lagged(
    keeps_x: float,
    a: Lanes,
    c: Lanes,
    q: Lanes,
    g: Lanes,
    e2: float,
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
        det[j] *= v11 + e2
        precision[j] = 1.0 / (v11 + e2)
        k1, k2 = v11 * precision[j], v12 * precision[j]
        gain[j], gain[LANES + j] = k1, k2
        p[j], p[LANES + j] = k1 * e2, k2 * e2
        # For z_i this is v22 - k2 v12 too, in a form that does not cancel.
        p[2 * LANES + j] = p11 - k2 * v12 if keeps_x else k2 * (carried + e2)


@inline
def _update_lagged(
    keeps_x: float, a: Lanes, c: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int
) -> None:
    for j in range(m):
        predicted = a[j] * x[j] + c[j] * x[LANES + j]
        value[j] -= predicted
        x[LANES + j] = keeps_x * x[j] + gain[LANES + j] * value[j]
        x[j] = predicted + gain[j] * value[j]


@inline
def _gain_summed(
    n_states: int,
    a: Lanes,
    q: Lanes,
    g: Lanes,
    e2: float,
    p: Lanes,
    gain: Lanes,
    precision: Lanes,
    det: Lanes,
    m: int,
) -> None:
    """The observation is the sum of the states. `p` is a lower triangle."""
    cross, total = scratch(MAX_COMPONENTS), scratch(1)
    for k in range(n_states):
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
    fill(total, e2, m)
    for k in range(n_states):
        for j in range(m):
            total[j] += row(cross, k)[j]
    for j in range(m):
        total[j] = max(total[j], e2)  # which only rounding, at absurd variances, can undercut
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
def _update_summed(n_states: int, a: Lanes, gain: Lanes, x: Lanes, value: Lanes, m: int) -> None:
    for k in range(n_states):
        for j in range(m):
            row(x, k)[j] *= row(a, k)[j]
            value[j] -= row(x, k)[j]
    for k in range(n_states):
        for j in range(m):
            row(x, k)[j] += row(gain, k)[j] * value[j]
