"""The Matern 3/2 process."""

import math
from typing import Any

from qso_dask.models.families import LogNormal
from qso_dask.models.parameters import DAYS, MAGNITUDES, Parameter
from qso_dask.models.parts.process import Process
from qso_dask.models.parts.terms import Oscillator, Terms


class Matern32(Process):
    """The covariance std^2 (1 + x) exp(-x), where x = sqrt(3) |lag| / rho.

    It is exactly a critically damped oscillator, so it needs no approximation.
    """

    parameters = (
        Parameter("std", "mag", "standard deviation of the process", fit_range=MAGNITUDES),
        Parameter("rho", "day", "correlation time, in the observer's frame", fit_range=DAYS),
    )
    priors = {
        "std": LogNormal(log10_mean=-1.0, log10_sd=0.7),
        "rho": LogNormal(log10_mean=2.0, log10_sd=1.0),
    }
    can_ring = False

    def terms(self, std: Any, rho: Any) -> Terms:
        rate = math.sqrt(3) / rho
        return [Oscillator(a=std**2, c=rate, slope=std**2 * rate, stiffness=rate**2)]
