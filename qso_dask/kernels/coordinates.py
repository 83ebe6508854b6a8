"""From the sampler's unbounded coordinates to parameter values."""

import math

import numpy as np

from qso_dask.kernels.elementary import exp, log
from qso_dask.kernels.jit import Floats, at, fill, kernel

# The logistic function of this cubic is within 2e-4 of the normal distribution function (Page
# 1977), so that in every coordinate the prior is all but a standard normal.
_LINEAR, _CUBIC = 1.5976, 0.070566
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


@kernel
def constrain(z: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The values at the columns of `z`, and the ln density in `z` of their prior.

    A row of `axes` is (bounded, offset, scale, logarithmic). The value, or its logarithm, is
    offset + scale x, where x is uniform between 0 and 1 if bounded and standard normal if not.
    """
    dimensions, size = len(axes), z.shape[1]
    values, log_prior = np.empty((dimensions, size)), np.empty(size)
    total = at(log_prior, 0)
    fill(total, 0.0, size)
    for d in range(dimensions):
        source, value = at(z, d * size), at(values, d * size)
        offset, scale = axes[d, 1], axes[d, 2]
        if axes[d, 0]:
            for j in range(size):
                x = source[j]
                logit = x * (_LINEAR + _CUBIC * x * x)
                odds = exp(-abs(logit))
                larger = 1.0 / (1.0 + odds)
                value[j] = offset + scale * (larger if x > 0 else odds * larger)
                total[j] += log(larger * larger * (_LINEAR + 3 * _CUBIC * x * x)) - abs(logit)
        else:
            for j in range(size):
                value[j] = offset + scale * source[j]
                total[j] -= 0.5 * source[j] * source[j] + _HALF_LOG_2PI
        if axes[d, 3]:
            for j in range(size):
                value[j] = exp(value[j])
    return values, log_prior
