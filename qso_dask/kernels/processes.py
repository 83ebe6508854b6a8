"""From the parameters of a continuous-time process to its step across a gap.

A setup function reads `m` samples at `noise`, whose rows lie `size` apart.
"""

import math

from qso_dask.kernels.codes import POWER_LAW_COMPONENTS, POWER_LAW_RATIO
from qso_dask.kernels.elementary import cos_sin, exp, expm1
from qso_dask.kernels.jit import Lanes, fill, inline, row, scratch

_LOG_RATIO = math.log(POWER_LAW_RATIO)
_ALL_BUT_CRITICAL = 1e-100


@inline
def set_up_sum(count: int, noise: Lanes, size: int, rate: Lanes, power: Lanes, m: int) -> None:
    """The decay rate and the stationary variance of each of `count` OU processes."""
    for k in range(count):
        for j in range(m):
            sigma, tau = noise[j], noise[(1 + k) * size + j]
            row(rate, k)[j] = -1.0 / tau
            row(power, k)[j] = sigma * sigma * tau * (0.5 / count)


@inline
def set_up_power_law(noise: Lanes, size: int, rate: Lanes, power: Lanes, m: int) -> None:
    """As `set_up_sum`. Above a slope of 2 the faster variances are negative.

    The spectrum of the sum stays positive, and the filter's algebra needs no more.
    """
    growth, level, total = scratch(1), scratch(1), scratch(1)
    for j in range(m):
        growth[j] = exp((2.0 - noise[2 * size + j]) * _LOG_RATIO)
        level[j] = total[j] = power[j] = 1.0
        rate[j] = -1.0 / noise[size + j]
    speed = 1.0
    for k in range(1, POWER_LAW_COMPONENTS):
        speed *= POWER_LAW_RATIO
        for j in range(m):
            row(rate, k)[j] = rate[j] * speed
            row(power, k)[j] = level[j] * (growth[j] - 1.0) / speed
            level[j] *= growth[j]
            total[j] += row(power, k)[j]
    for j in range(m):
        total[j] = 0.5 * noise[j] * noise[j] * noise[size + j] / total[j]
    for k in range(POWER_LAW_COMPONENTS):
        for j in range(m):
            row(power, k)[j] *= total[j]


@inline
def relax(gap: float, rate: Lanes, power: Lanes, a: Lanes, q: Lanes, m: int) -> None:
    """One step of an OU process whose stationary variance is `power`."""
    for j in range(m):
        loss = expm1(gap * rate[j])
        a[j] = 1.0 + loss
        q[j] = power[j] * loss * (-2.0 - loss)


# An oscillator has the covariance exp(-g lag) (A cos(k lag) + B sin(k lag) / k), where an
# overdamped one has k^2 < 0. It follows an OU process, whose rate and power take row 0. The next
# rows of `rate` are its slowest decay rate, |k| and k^2, and those of `power` are A and B.


@inline
def set_up_dho(noise: Lanes, size: int, rate: Lanes, power: Lanes, m: int) -> None:
    fill(rate, 0.0, m)
    fill(power, 0.0, m)
    for j in range(m):
        sigma, tau, damping = noise[j], noise[size + j], noise[2 * size + j]
        ratio = noise[3 * size + j]
        natural = 2.0 * damping / tau
        decay, square = damping * natural, natural * natural * (1.0 - damping) * (1.0 + damping)
        k = max(math.sqrt(abs(square)), _ALL_BUT_CRITICAL)
        row(rate, 1)[j] = -natural * natural / (decay + k) if square < 0.0 else -decay
        row(rate, 2)[j], row(rate, 3)[j] = k, square
        fast, slow = ratio * ratio, 4.0 * damping * damping  # in proportion to their variances
        row(power, 1)[j] = 0.5 * sigma * sigma * tau
        row(power, 2)[j] = row(power, 1)[j] * decay * (slow - fast) / (slow + fast)


@inline
def set_up_qpo(noise: Lanes, size: int, rate: Lanes, power: Lanes, m: int) -> None:
    set_up_sum(1, noise, size, rate, power, m)
    for j in range(m):
        rms, k = noise[2 * size + j], 2 * math.pi / noise[4 * size + j]
        row(rate, 1)[j], row(rate, 2)[j], row(rate, 3)[j] = -1.0 / noise[3 * size + j], k, k * k
        row(power, 1)[j], row(power, 2)[j] = rms * rms, 0.0


@inline
def swing(gap: float, rate: Lanes, a: Lanes, overdamps: bool, m: int) -> None:
    """The oscillator's step is the matrix [[a_1, a_2], [a_3, a_1]].

    Overdamped, it is built of decaying exponentials alone, so that no gap can overflow it.
    """
    k, square, even, odd = row(rate, 2), row(rate, 3), row(a, 1), row(a, 2)
    for j in range(m):
        even[j], odd[j] = cos_sin(gap * (0.5 / math.pi) * k[j])
    if overdamps:
        for j in range(m):
            half = 0.5 * expm1(-2.0 * gap * k[j])
            even[j] = 1.0 + half if square[j] < 0.0 else even[j]
            odd[j] = -half if square[j] < 0.0 else odd[j]
    else:
        for j in range(m):
            a[j] = exp(gap * rate[j])
    for j in range(m):
        decay = exp(gap * row(rate, 1)[j])
        even[j] *= decay
        odd[j] *= decay / k[j]
        row(a, 3)[j] = -square[j] * odd[j]
