"""The coefficients of the mean, which enter a Gaussian likelihood linearly, in closed form."""

import math

import numpy as np

from qso_dask.kernels.codes import MAX_FITTED_BANDS, MAX_SINUSOIDS
from qso_dask.kernels.elementary import log
from qso_dask.kernels.jit import LANES, Floats, at, copy, fill, kernel, row, scratch

_LINEAR = max(1 + 2 * MAX_SINUSOIDS, MAX_FITTED_BANDS)
_PRODUCTS = (_LINEAR + 1) * (_LINEAR + 2) // 2
_ROUNDING = 1e-14
"""A chi-square below this share of the one before the fit is only rounding error."""
_LEAST_PRECISION = 1e-16
"""Without it, a flat mean under an absurd variance could absorb chi-square through rounding."""


@kernel
def solve_linear(filtered: Floats, prior_sd: Floats, normals: Floats) -> Floats:
    """Integrate the filter's products over independent Normal(0, `prior_sd`^2) coefficients.

    An infinite `prior_sd` stands for a flat prior of density 1.

    Each column of `normals` maps to one draw from the coefficients' conditional posterior; zeros,
    or an array without rows, give its peak. The rows of the result are the ln marginal likelihood,
    the ln likelihood of the draw, and then the draw.
    """
    n, size = len(prior_sd), filtered.shape[1]
    result = np.empty((2 + n, size))
    factor, inverse, draw = scratch(_PRODUCTS), scratch(_LINEAR), scratch(_LINEAR)
    work, det, excess = scratch(1), scratch(1), scratch(1)
    last = n * (n + 1) // 2
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        # Cholesky factor of the products, whose last diagonal entry is left as chi-square.
        fill(det, 1.0, m)
        for k in range(n + 1):
            here = k * (k + 1) // 2
            for i in range(k + 1):
                there = i * (i + 1) // 2
                copy(work, at(filtered, (1 + here + i) * size + start), m)
                for p in range(i):
                    for j in range(m):
                        work[j] -= row(factor, here + p)[j] * row(factor, there + p)[j]
                if i < k:
                    for j in range(m):
                        row(factor, here + i)[j] = work[j] * row(inverse, i)[j]
                elif k < n:
                    spread = prior_sd[k] * prior_sd[k]
                    norm = spread if spread < np.inf else 0.5 / math.pi
                    least = max(1.0 / spread, _LEAST_PRECISION)
                    for j in range(m):
                        pivot = (0.0 if work[j] < 0.0 else work[j]) + least
                        det[j] *= pivot * norm
                        row(inverse, k)[j] = 1.0 / math.sqrt(pivot)
        log_det, marginal = at(filtered, start), at(result, start)
        whole = at(filtered, (1 + last + n) * size + start)
        for j in range(m):
            excess[j] = log_det[j] + max(work[j], _ROUNDING * whole[j])
            marginal[j] = -0.5 * (excess[j] + log(det[j]))

        for k in range(n - 1, -1, -1):
            copy(work, row(factor, last + k), m)
            if len(normals):
                normal = at(normals, k * size + start)
                for j in range(m):
                    work[j] += normal[j]
                    excess[j] += normal[j] * normal[j]
            for i in range(k + 1, n):
                for j in range(m):
                    work[j] -= row(factor, i * (i + 1) // 2 + k)[j] * row(draw, i)[j]
            pull = 1.0 / (prior_sd[k] * prior_sd[k])
            for j in range(m):
                value = row(draw, k)[j] = work[j] * row(inverse, k)[j]
                excess[j] -= value * value * pull
            copy(at(result, (2 + k) * size + start), row(draw, k), m)
        likelihood = at(result, size + start)
        for j in range(m):
            likelihood[j] = -0.5 * excess[j]
    return result
