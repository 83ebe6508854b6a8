"""Elementary functions without calls or branches, so that loops around them vectorise.

Each is a Taylor series on a reduced range, good to about 1e-13.
"""

import math

from qso_dask.kernels.jit import inline, polynomial, reinterpret

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_EXPM1 = tuple(1 / math.factorial(k) for k in range(10, 0, -1))
_ATANH = tuple(2 / k for k in range(15, 0, -2))
_SINE = tuple(
    (-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(8, -1, -1)
)
_COSINE = tuple((-1) ** k * math.pi ** (2 * k) / math.factorial(2 * k) for k in range(9, -1, -1))
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER_BITS = 0x4338000000000000


@inline
def _split_exp(x: float) -> tuple[float, float]:
    """`(s, p)` with exp(x) = s (1 + p). Arguments below -700 count as -700."""
    x = -700.0 if x < -700.0 else x
    shifted = x * (1 / _LN2) + _ROUNDER
    reduced = x - (shifted - _ROUNDER) * _LN2
    scale = reinterpret((reinterpret(shifted) + 1023) << 52)
    return scale, reduced * polynomial(reduced, _EXPM1)


@inline
def expm1(x: float) -> float:
    """exp(x) - 1, for x <= 700."""
    scale, rest = _split_exp(x)
    return scale * rest + (scale - 1.0)


@inline
def exp(x: float) -> float:
    scale, rest = _split_exp(700.0 if x > 700.0 else x)
    return scale * rest + scale


@inline
def log(x: float) -> float:
    """ln(x) for x > 0; NaN for NaN or infinity."""
    bits = reinterpret(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = reinterpret(bits - (exponent << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    power = reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER
    return power * _LN2 + s * polynomial(s * s, _ATANH) + (x - x)


@inline
def cos_sin(turns: float) -> tuple[float, float]:
    """The cosine and sine of 2 pi `turns`."""
    x = turns - ((turns + _ROUNDER) - _ROUNDER)
    sine, cosine = x * polynomial(x * x, _SINE), polynomial(x * x, _COSINE)
    return 1.0 - 2.0 * sine * sine, 2.0 * sine * cosine
