"""From the sampler's unbounded coordinates to parameter values."""

import math

import numpy as np

from qso_dask.kernels.codes import BOUNDED, HEAVY_TAILED, MAX_TAILS
from qso_dask.kernels.elementary import exp, expm1, log
from qso_dask.kernels.jit import Floats, Lanes, at, fill, inline, keep_alive, kernel

# The logistic function of this cubic is within 2e-4 of the normal distribution function (Page
# 1977), so that in every coordinate the prior is all but a standard normal.
_LINEAR, _CUBIC = 1.5976, 0.070566
# Beyond about this coordinate, a heavy-tailed parameter moves at the pace of its prior's tails.
_KNEE = 3.0
# The columns of a table of axes, after the kind, offset, scale and whether it is logarithmic.
_STRETCH, _JOINED, _SHARES = 4, 5, 6
_CENTRES, _WIDTHS = _SHARES + 1 + MAX_TAILS, _SHARES + 2 * (1 + MAX_TAILS)
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


@kernel
def constrain(z: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The values at the columns of `z`, and the ln density in `z` of their prior.

    A row of `axes` is an `Axis`. The value, or its logarithm, is offset + scale x. By kind, x is
    standard normal, or uniform between 0 and 1, or a mixture of the standard normal and of tails.
    Mixtures are in the same component as those before them, back to one that is not `joined`.
    """
    dimensions, size = len(axes), z.shape[1]
    values, log_prior = np.empty((dimensions, size)), np.empty(size)
    total = at(log_prior, 0)
    fill(total, 0.0, size)
    components = np.empty((1 + MAX_TAILS, size))
    for d in range(dimensions):
        source, value = at(z, d * size), at(values, d * size)
        offset, scale = axes[d, 1], axes[d, 2]
        if axes[d, 0] == BOUNDED:
            for j in range(size):
                x = source[j]
                logit = x * (_LINEAR + _CUBIC * x * x)
                odds = exp(-abs(logit))
                larger = 1.0 / (1.0 + odds)
                value[j] = offset + scale * (larger if x > 0 else odds * larger)
                total[j] += log(larger * larger * (_LINEAR + 3 * _CUBIC * x * x)) - abs(logit)
        elif axes[d, 0] == HEAVY_TAILED:
            stretch = axes[d, _STRETCH] - 1.0
            for j in range(size):
                cube = source[j] * source[j] * source[j] * (1 / _KNEE**3)
                ramp = cube * cube / (1.0 + cube * cube)
                value[j] = source[j] * (1.0 + stretch * ramp)
                total[j] += log(1.0 + stretch * ramp * (7.0 - 6.0 * ramp)) - _HALF_LOG_2PI
            _add_to_components(axes, d, value, at(components, 0), size)
            following = d + 1
            while following < dimensions and axes[following, 0] != HEAVY_TAILED:
                following += 1
            if following == dimensions or not axes[following, _JOINED]:
                _add_mixture(at(components, 0), total, size)
            for j in range(size):
                value[j] = offset + scale * value[j]
        else:
            for j in range(size):
                value[j] = offset + scale * source[j]
                total[j] -= 0.5 * source[j] * source[j] + _HALF_LOG_2PI
        if axes[d, 3]:
            for j in range(size):
                value[j] = exp(value[j])
    keep_alive(components)
    return values, log_prior


@kernel
def in_order(z: Floats, start: int, stop: int) -> tuple[Floats, Floats]:
    """Map these rows smoothly to sorted ones (Renyi 1953); also gives the ln Jacobian.

    Sampling only one order of exchangeable parameters leaves no mirror images of a mode to miss.
    The Jacobian counts every order. Independent normals go to very nearly their order statistics.
    """
    size, third = z.shape[1], _LINEAR / (3 * _CUBIC)
    ordered, log_jacobian, hazard = z.copy(), np.zeros(size), np.zeros(size)
    total, below = at(log_jacobian, 0), at(hazard, 0)
    for d in range(start, stop):
        value, share = at(ordered, d * size), 1.0 / (stop - d)
        for j in range(size):
            x = value[j]
            logit = x * (_LINEAR + _CUBIC * x * x)
            odds = exp(-abs(logit))
            rest = odds - 0.5 * odds * odds if odds < 1e-5 else log(1.0 + odds)
            below[j] += share * (max(logit, 0.0) + rest)
            log_below = log(-expm1(-below[j]))
            half = (below[j] + log_below) * (0.5 / _CUBIC)
            root = exp(log(abs(half) + math.sqrt(half * half + third**3)) * (1 / 3))
            y = value[j] = math.copysign(root - third / root, half)
            slopes = (third + x * x) / (third + y * y)
            total[j] += log(slopes) - abs(logit) - 2.0 * rest + below[j] - log_below
    keep_alive(hazard)
    return ordered, log_jacobian


@inline
def _add_to_components(axes: Floats, d: int, x: Lanes, components: Lanes, size: int) -> None:
    """To each row of ln densities, which starts as the ln of its share, add that of `x`."""
    for k in range(1 + MAX_TAILS):
        share, centre, width = axes[d, _SHARES + k], axes[d, _CENTRES + k], axes[d, _WIDTHS + k]
        start = -math.log(width) + (0.0 if axes[d, _JOINED] else math.log(share + 1e-300))
        pace, fresh = 1.0 / width, not axes[d, _JOINED]
        for j in range(size):
            miss = (x[j] - centre) * pace
            before = 0.0 if fresh else components[k * size + j]
            components[k * size + j] = before + start - 0.5 * miss * miss


@inline
def _add_mixture(components: Lanes, total: Lanes, size: int) -> None:
    for j in range(size):
        core, one, other = components[j], components[size + j], components[2 * size + j]
        top = max(core, max(one, other))
        total[j] += top + log(exp(core - top) + exp(one - top) + exp(other - top))
