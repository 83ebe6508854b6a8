"""The Kalman filter of every Gaussian model.

    y_i = m(t_i) + x_i + Normal(0, e_i^2)
    x_i = a_i x_(i-1) + c_i x_(i-2) + z_i + theta z_(i-1),     z_i ~ Normal(0, g_i q_i)

or `x` is a sum of terms, each an OU process or an oscillator.

Each epoch is a few short loops over lanes. A model only chooses which of them run, so one compiled
function serves every combination of mean, process, errors and volatility.
"""

import math

import numpy as np

from qso_dask.kernels import states, terms
from qso_dask.kernels.codes import (
    FIXED_LAG_COEFFICIENT,
    FIXED_LAGS,
    GENERATE,
    JITTER,
    LAST_INNOVATION,
    MAX_SINUSOIDS,
    MAX_STATES,
    NOTHING,
    OU,
    OUTLIERS,
    PRODUCTS,
    SECOND_LAG,
    STILL,
    TERMS,
    WHITE,
    WIENER,
)
from qso_dask.kernels.elementary import cos_sin, exp, expm1, log
from qso_dask.kernels.jit import LANES, Floats, Lanes, at, copy, fill, inline, kernel, row, scratch
from qso_dask.kernels.terms import OSCILLATOR_ROWS

_COLUMNS = 2 + 2 * MAX_SINUSOIDS
_PAIRS = _COLUMNS * (_COLUMNS + 1) // 2
_STATES = _COLUMNS * MAX_STATES
_COVARIANCES = MAX_STATES * (MAX_STATES + 1) // 2
_OSCILLATORS = OSCILLATOR_ROWS * MAX_STATES // 2
EPOCHS_PER_LOG = 8
LEAST_VARIANCE = 1e-30
"""That of rounding a magnitude. Without it, equal magnitudes would have no finite evidence."""
LOG_2PI = math.log(2 * math.pi)


@kernel
def kalman_filter(
    time: Floats,
    mag: Floats,
    variance: Floats,
    structure: tuple[int, int, int, int, int],
    process: Floats,
    noise: Floats,
    frequency: Floats,
    linear: Floats,
    trace: Floats,
    task: int,
) -> Floats:
    """Filter a curve under many parameter samples, one in each column of the inputs.

    `structure` is the drive, the memory, the number of process parameters, the kind of errors and
    the number of oscillators. The rows of `process` are `Process.coefficients`, or a recursion's
    parameters: the amplitude, tau, and last that of its memory. The rows of `noise` are the
    process's parameters, the two of jitter, the two of outliers, then `arch` and `garch`, each
    where the model has them. Leaving out the rows of outliers or a volatility turns these off. The
    rows of `linear` are the coefficients of the basis 1, cos, sin, cos, sin.

    Row 0 of the result is ln det(2 pi C), for the covariance C. The rest depends on the `task`:

    - CHI_SQUARE: one row.
    - PRODUCTS: the lower triangle of X' inv(C) X, where the columns of X are the basis and then
      `mag`. Only outliers and a volatility need `linear`.
    - GENERATE: `mag` holds standard normal numbers, which the first sample takes as standardised
      prediction errors and turns, in place, into a simulated curve.

    A `trace` of three rows receives the first sample's decay, gain and precision at each epoch.
    Two more receive its prediction error, if the task is CHI_SQUARE, and its volatility g.
    """
    drive, memory, n_process, errors, n_oscillators = structure
    n_noise, size = noise.shape
    jitter = errors & JITTER != 0
    n_steady = n_process + (2 if jitter else 0)
    outliers = errors & OUTLIERS != 0 and n_noise > n_steady
    n_volatility = 0 if outliers else n_noise - n_steady
    n_columns = 2 + 2 * len(frequency) if task == PRODUCTS else 1
    n_products = n_columns * (n_columns + 1) // 2
    n_decaying = len(process) // 2 - 2 * n_oscillators if drive == TERMS else 1
    one_oscillator = n_oscillators == 1 and n_decaying <= 1
    n_states = 3 if one_oscillator else 2 if memory != NOTHING else n_decaying + 2 * n_oscillators
    result = np.empty((1 + n_products, size))

    rate, power = scratch(MAX_STATES), scratch(MAX_STATES)
    a, q, c = scratch(MAX_STATES), scratch(MAX_STATES), scratch(1)
    covariance, gain, precision = scratch(_COVARIANCES), scratch(MAX_STATES), scratch(1)
    state, residual, products = scratch(_STATES), scratch(_COLUMNS), scratch(_PAIRS)
    g, arch, carry, log_det, det = scratch(1), scratch(1), scratch(1), scratch(1), scratch(1)
    e2, stretch, floor = scratch(1), scratch(1), scratch(1)
    fraction, excess, miss = scratch(1), scratch(1), scratch(1)
    oscillators = scratch(_OSCILLATORS)

    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        amplitude, lag = at(process, start), at(process, max(n_process - 1, 0) * size + start)
        fill(power, 0.0, LANES)
        fill(c, FIXED_LAG_COEFFICIENT if memory == FIXED_LAGS else 0.0, LANES)
        copy(a, c, LANES)
        overdamps = False
        if drive == OU:
            for j in range(m):
                rate[j] = -1.0 / amplitude[size + j]
                power[j] = amplitude[j] * amplitude[j] * amplitude[size + j] * 0.5
        elif drive == TERMS:
            for k in range(n_decaying):
                for j in range(m):
                    row(power, k)[j] = amplitude[2 * k * size + j]
                    row(rate, k)[j] = -amplitude[(2 * k + 1) * size + j]
            for k in range(n_oscillators):
                fields = at(process, (2 * n_decaying + 4 * k) * size + start)
                block = row(oscillators, k * OSCILLATOR_ROWS)
                overdamps |= terms.set_up_oscillator(fields, size, block, m)
                fill(row(a, n_decaying + k), 1.0, m)
                fill(row(q, n_decaying + k), 0.0, m)
        elif drive != STILL:
            for j in range(m):
                power[j] = amplitude[j] * amplitude[j]
        copy(q, power, m)
        if memory == LAST_INNOVATION:
            copy(c, lag, m)
        elif memory == SECOND_LAG:
            for j in range(m):
                row(rate, 1)[j] = -1.0 / lag[j]
        if jitter:
            first = at(noise, n_process * size + start)
            for j in range(m):
                stretch[j] = first[j] * first[j]
                floor[j] = first[size + j] * first[size + j] + LEAST_VARIANCE
        if outliers:
            first = at(noise, n_steady * size + start)
            for j in range(m):
                fraction[j] = first[j]
                excess[j] = 0.0 if first[j] == 0.0 else first[size + j] * first[size + j]
        if n_volatility:
            copy(arch, at(noise, n_steady * size + start), m)
            for j in range(m):
                carry[j] = noise[-1, start + j] * (1.0 - arch[j]) if n_volatility == 2 else 0.0
        fill(g, 1.0, LANES)
        fill(det, 1.0, LANES)
        fill(log_det, len(time) * LOG_2PI, LANES)
        fill(covariance, 0.0, n_states * (n_states + 1) // 2 * LANES)
        fill(state, 0.0, n_columns * n_states * LANES)
        fill(products, 0.0, n_products * LANES)

        for i in range(len(time)):
            t, stated = time[i], variance[i]
            if jitter:
                for j in range(m):
                    e2[j] = stretch[j] * stated + floor[j]
            else:
                fill(e2, stated, m)
            gap = t - time[i - 1] if i else 0.0
            for k in range(n_oscillators):
                terms.swing(gap, row(oscillators, k * OSCILLATOR_ROWS), overdamps, m)
            if one_oscillator:
                for j in range(m * n_decaying):
                    a[j] = exp(gap * rate[j])
            elif drive in (OU, TERMS):
                gap = gap if i else np.inf
                for k in range(n_decaying):
                    terms.relax(gap, row(rate, k), row(power, k), row(a, k), row(q, k), m)
            elif drive == WIENER:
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

            if n_states == 1:
                states.gain_single(a, q, g, e2, covariance, gain, precision, det, m)
                for k in range(0 if drive in (STILL, WHITE) else n_columns):
                    states.update_single(a, gain, row(state, k), row(residual, k), m)
            elif one_oscillator:
                states.gain_oscillating(
                    a, power, oscillators, e2, covariance, gain, precision, det, m
                )
                for k in range(n_columns):
                    states.update_oscillating(
                        a, oscillators, gain, row(state, 3 * k), row(residual, k), m
                    )
            elif drive == TERMS:
                states.gain_summed(
                    n_states,
                    n_oscillators,
                    oscillators,
                    a,
                    q,
                    g,
                    e2,
                    covariance,
                    gain,
                    precision,
                    det,
                    m,
                )
                for k in range(n_columns):
                    x = row(state, k * n_states)
                    states.update_summed(
                        n_states, n_oscillators, oscillators, a, gain, x, row(residual, k), m
                    )
            else:
                keeps_x = 0.0 if memory == LAST_INNOVATION else 1.0
                states.gain_lagged(keeps_x, a, c, q, g, e2, covariance, gain, precision, det, m)
                for k in range(n_columns):
                    states.update_lagged(
                        keeps_x, a, c, gain, row(state, 2 * k), row(residual, k), m
                    )

            if task == GENERATE:
                error = mag[i] / math.sqrt(precision[0])
                shift, residual[0] = error - residual[0], error
                mag[i] += shift
                for k in range(n_states):
                    row(state, k)[0] += row(gain, k)[0] * shift
            if len(trace) and start == 0:
                trace[0, i], trace[1, i], trace[2, i] = a[0], gain[0], precision[0]
                if len(trace) > 3:
                    trace[3, i], trace[4, i] = residual[0], g[0]

            if n_volatility or outliers:
                copy(miss, row(residual, n_columns - 1), m)
                for k in range(n_columns - 1):
                    coefficient = at(linear, k * size + start)
                    for j in range(m):
                        miss[j] -= coefficient[j] * row(residual, k)[j]
            if outliers:
                states.allow_for_outlier(
                    n_states, fraction, excess, miss, covariance, gain, precision, log_det, m
                )
                for k in range(n_columns):
                    for n in range(n_states):
                        for j in range(m):
                            row(state, k * n_states + n)[j] += row(gain, n)[j] * row(residual, k)[j]
            accumulate(n_columns, residual, precision, products, m)
            if n_volatility:
                for j in range(m):
                    surprise = arch[j] * miss[j] * miss[j] * precision[j]
                    g[j] = 1.0 - arch[j] - carry[j] + g[j] * (surprise + carry[j])
            if (i + 1) % EPOCHS_PER_LOG == 0 or i + 1 == len(time):
                for j in range(m):
                    log_det[j] += log(det[j])
                    det[j] = 1.0

        copy(at(result, start), log_det, m)
        for k in range(n_products):
            copy(at(result, (1 + k) * size + start), row(products, k), m)
    return result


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
def accumulate(n_columns: int, residual: Lanes, precision: Lanes, products: Lanes, m: int) -> None:
    for k in range(n_columns):
        left = row(residual, k)
        for n in range(k + 1):
            right, total = row(residual, n), row(products, k * (k + 1) // 2 + n)
            for j in range(m):
                total[j] += left[j] * right[j] * precision[j]
