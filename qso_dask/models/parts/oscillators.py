"""Red noise that can ring."""

import math
from typing import Any

from qso_dask.models import parameters as p
from qso_dask.models.parts.process import RedNoise
from qso_dask.models.parts.terms import Oscillator, Term, Terms


class DampedOscillator(RedNoise):
    """tau r x'' + tau x' + x = w + sigma_ratio r w', where r = tau / (4 damping^2).

    This is the continuous-time CARMA(2,1). The white noise w gives x the variance sigma^2 tau / 2.
    """

    parameters = (p.SIGMA, p.TAU, p.DAMPING, p.SIGMA_RATIO)

    def terms(self, sigma: Any, tau: Any, damping: Any, sigma_ratio: Any) -> Terms:
        fast, slow = sigma_ratio**2, 4 * damping**2  # in proportion to the variances of w' and w
        variance, decay = sigma**2 * tau / 2, slow / (2 * tau)
        slope = variance * decay * (slow - fast) / (slow + fast)
        return [Oscillator(variance, decay, slope, stiffness=slow / tau**2)]


class QuasiPeriodic(RedNoise):
    """OU plus a term of covariance rms^2 exp(-lag / coherence) cos(2 pi lag / period)."""

    parameters = (p.SIGMA, p.TAU, p.RMS, p.COHERENCE, p.QUASI_PERIOD)

    def terms(self, sigma: Any, tau: Any, rms: Any, coherence: Any, period: Any) -> Terms:
        red = Term(a=sigma**2 * tau / 2, c=1 / tau)
        return [red, Term(a=rms**2, c=1 / coherence, d=2 * math.pi / period)]
