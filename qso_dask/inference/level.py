"""The mean as a coordinate of a sampler, for when it is not integrated in closed form."""

import math

import numpy as np

from qso_dask.kernels.cells import log_line
from qso_dask.kernels.jit import Floats
from qso_dask.models.likelihood import Likelihood

_MARGIN = 1.5
_WIDEST = 1e3
"""In mag. A mean far beyond this would round the magnitudes away, and seem to fit them exactly."""


class Level:
    """The coordinate counts from where the data put the mean, in units of how well they know it.

    A curve much shorter than its time scale hardly knows its mean. In magnitudes the posterior
    would thus be a funnel, which widens with `tau`; in this coordinate it is close to a normal.
    `linear_sd` is that of `Integrand`.
    """

    def __init__(self, likelihood: Likelihood, linear_sd: Floats) -> None:
        self._prior_sd, self._baseline = float(linear_sd[0]), likelihood.curve.baseline
        process, (_, mag, variance) = likelihood.model.process, likelihood.data
        self._as_ou = process.as_ou
        relaxes = process.as_ou(np.ones((len(process.names), 1))) is not None
        if process.is_walk:
            self._centre, known = float(mag[0]), variance[0]
        else:
            self._centre, known = 0.0, mag.var() + variance.min()
            known /= len(mag) if relaxes else 1
        self._variance = float(known + np.square(linear_sd[1:]).sum() / 2)

    def guess(self, noise: Floats) -> tuple[Floats, Floats]:
        """The rough centre and width of the mean's posterior, for each column of `noise`."""
        variance = np.full(noise.shape[1], self._variance)
        if (similar := self._as_ou(noise)) is not None:
            sigma, tau = similar
            with np.errstate(over="ignore", invalid="ignore"):
                variance += np.square(sigma * tau) / (2 * tau + self._baseline)
        variance = np.fmin(_MARGIN**2 * variance, _WIDEST**2)
        trust = 1 / (1 + variance / self._prior_sd**2)
        return self._centre * trust, np.sqrt(variance * trust)

    def __call__(self, z: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The means at `z`, and the ln of their prior density in `z` over a standard normal's."""
        centre, spread = self.guess(noise)
        mean = centre + spread * z
        if math.isinf(self._prior_sd):
            return mean, log_line(spread, 0.5 * math.log(2 * math.pi), 1.0) + 0.5 * z * z
        log_ratio = log_line(spread, -math.log(self._prior_sd), 1.0)
        return mean, log_ratio + 0.5 * (z * z - np.square(mean / self._prior_sd))
