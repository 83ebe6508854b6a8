"""The step of each kind of term across a gap."""

import math

from qso_dask.kernels.elementary import cos_sin, exp, expm1
from qso_dask.kernels.jit import Lanes, copy, inline, row

# An oscillator has the covariance exp(-c lag) (A cos(k lag) + B sin(k lag) / k), where an
# overdamped one has k^2 < 0. These are the rows of its block of scratch memory. RATE is less its
# slowest rate of decay, and its step is the matrix [[EVEN, ODD], [BACK, EVEN]].
A, B, RATE, K, K_SQUARED, EVEN, ODD, BACK = range(OSCILLATOR_ROWS := 8)

_ALL_BUT_CRITICAL = 1e-100


@inline
def relax(gap: float, rate: Lanes, power: Lanes, a: Lanes, q: Lanes, m: int) -> None:
    """One step of an OU process whose stationary variance is `power`."""
    for j in range(m):
        loss = expm1(gap * rate[j])
        a[j] = 1.0 + loss
        q[j] = power[j] * loss * (-2.0 - loss)


@inline
def set_up_oscillator(fields: Lanes, size: int, block: Lanes, m: int) -> bool:
    """From the fields of `Oscillator`, in rows `size` apart. Says whether any is overdamped."""
    overdamped = 0
    for j in range(m):
        decay, stiffness = fields[size + j], fields[3 * size + j]
        square = stiffness - decay * decay
        k = max(math.sqrt(abs(square)), _ALL_BUT_CRITICAL)
        row(block, RATE)[j] = -stiffness / (decay + k) if square < 0.0 else -decay
        row(block, K)[j], row(block, K_SQUARED)[j] = k, square
        row(block, B)[j] = fields[2 * size + j]
        overdamped += square < 0.0
    copy(row(block, A), fields, m)
    return overdamped > 0


@inline
def swing(gap: float, block: Lanes, overdamps: bool, m: int) -> None:
    """Overdamped, the step is built of decaying exponentials alone, so that no gap overflows it."""
    k, square, even, odd = row(block, K), row(block, K_SQUARED), row(block, EVEN), row(block, ODD)
    for j in range(m):
        even[j], odd[j] = cos_sin(gap * (0.5 / math.pi) * k[j])
    if overdamps:
        for j in range(m):
            half = 0.5 * expm1(-2.0 * gap * k[j])
            even[j] = 1.0 + half if square[j] < 0.0 else even[j]
            odd[j] = -half if square[j] < 0.0 else odd[j]
    for j in range(m):
        decay = exp(gap * row(block, RATE)[j])
        even[j] *= decay
        odd[j] *= decay / k[j]
        row(block, BACK)[j] = -square[j] * odd[j]


@inline
def turn(block: Lanes, first: Lanes, second: Lanes, m: int) -> None:
    """Apply an oscillator's step to a pair of values."""
    for j in range(m):
        u, v, even = first[j], second[j], row(block, EVEN)[j]
        first[j] = even * u + row(block, ODD)[j] * v
        second[j] = row(block, BACK)[j] * u + even * v
