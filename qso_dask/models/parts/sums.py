"""Sums of OU processes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qso_dask.errors import InputError
from qso_dask.models import parameters as p
from qso_dask.models.parts.process import RedNoise
from qso_dask.models.parts.terms import Term, Terms

MAX_COMPONENTS = 9
POWER_LAW_COMPONENTS, POWER_LAW_RATIO = 7, 5.0
_RATES = POWER_LAW_RATIO ** np.arange(POWER_LAW_COMPONENTS)


@dataclass(unsafe_hash=True)
class OrnsteinUhlenbeckSum(RedNoise):
    """The sum of `count` independent OU processes, each driven with variance sigma^2 / count."""

    count: int
    takes_volatility = True

    def __post_init__(self) -> None:
        if not 2 <= self.count <= MAX_COMPONENTS:
            raise InputError(f"A sum has 2 to {MAX_COMPONENTS} processes, not {self.count}")
        self.parameters = (p.SIGMA, *(p.TAU.numbered(k + 1) for k in range(self.count)))
        self.exchangeable = slice(1, 1 + self.count)

    def terms(self, sigma: Any, **taus: Any) -> Terms:
        drive = sigma**2 / (2 * self.count)
        return [Term(a=drive * tau, c=1 / tau) for tau in taus.values()]


class PowerLaw(RedNoise):
    """A spectrum that is flat below 1 / (2 pi tau), and falls as frequency^-slope above.

    It is a sum of seven OU processes of time scale tau / 5^k, for k = 0 to 6. The driving variances
    of those up to k add up in proportion to 5^(k (2 - slope)). The whole has the variance
    sigma^2 tau / 2. Above a slope of 2 the faster variances are negative, but the spectrum of the
    sum stays positive, and the filter needs no more.
    """

    parameters = (p.SIGMA, p.TAU, p.SLOPE)

    def terms(self, sigma: Any, tau: Any, slope: Any) -> Terms:
        fall = np.exp((1 - slope) * math.log(POWER_LAW_RATIO))
        shares = [1.0, fall - 1 / POWER_LAW_RATIO]
        while len(shares) < POWER_LAW_COMPONENTS:
            shares.append(shares[-1] * fall)
        unit = sigma**2 * tau / (2 * sum(shares))
        rates = np.multiply.outer(_RATES, 1 / tau)
        return [Term(unit * share, rate) for share, rate in zip(shares, rates, strict=True)]
