"""The paper's Gaussian processes, which are recursions over the observed epochs.

    x_i = a_i x_(i-1) + c_i x_(i-2) + z_i + theta z_(i-1),     z_i ~ Normal(0, g_i q_i)

`x` and `z` are 0 before the first epoch, and `dt_i = t_i - t_(i-1)`. The filter has each compiled.
Only the OU process also has terms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels import codes
from qso_dask.models import parameters as p
from qso_dask.models.parts.process import Process, RedNoise, Steps
from qso_dask.models.parts.terms import Term, Terms


def _one_state(own: float, added: Floats) -> Steps:
    column = np.ones((len(added), 1))
    return Steps(own * column, 0 * column, added[:, None], np.zeros(1, int), np.zeros(1), 1)


class White(Process):
    """a = 0, q = scatter^2."""

    parameters = (p.SCATTER,)
    recursion = codes.WHITE, codes.NOTHING
    takes_volatility = True

    def covariance(self, lag: ArrayLike, **parameters: Any) -> Floats:
        return np.asarray(parameters["scatter"] ** 2 * (np.asarray(lag) == 0))

    def power_spectrum(self, frequency: ArrayLike, **parameters: Any) -> Floats:
        raise InputError("White noise has no power spectrum: its level depends on the cadence")

    def steps(self, gaps: Floats, **parameters: float) -> Steps:
        return _one_state(0, np.full(len(gaps), parameters["scatter"] ** 2))


class Wiener(Process):
    """a = 1, q_i = sigma^2 dt_i, q_1 = 0."""

    parameters = (p.SIGMA,)
    recursion = codes.WIENER, codes.NOTHING
    takes_volatility = is_walk = True

    def power_spectrum(self, frequency: ArrayLike, **parameters: Any) -> Floats:
        return np.asarray(2 * (parameters["sigma"] / (2 * math.pi * np.asarray(frequency))) ** 2)

    def structure_function(self, lag: ArrayLike, **parameters: Any) -> Floats:
        return np.asarray(parameters["sigma"] * np.sqrt(np.abs(lag)))

    def steps(self, gaps: Floats, **parameters: float) -> Steps:
        return _one_state(1, parameters["sigma"] ** 2 * np.append(0, gaps[1:]))


class OrnsteinUhlenbeck(RedNoise):
    """a_i = exp(-dt_i / tau), a_1 = 0, q_i = sigma^2 tau / 2 (1 - a_i^2)."""

    parameters = (p.SIGMA, p.TAU)
    recursion = codes.OU, codes.NOTHING
    takes_volatility = True

    def terms(self, sigma: Any, tau: Any) -> Terms:
        return [Term(a=sigma**2 * tau / 2, c=1 / tau)]


class _Lagged(Process):
    """A recursion that reaches back two epochs."""

    takes_volatility = True

    def terms(self, *parameters: Any, **named: Any) -> Terms:
        raise InputError(
            f"{self.name} is a recursion over the observed epochs, so it has no value between "
            "them, no spectrum and no structure function. `dho` and the `carma_` models have"
        )


class Car2Fixed(_Lagged):
    """a = c = 0.1, q = scatter^2."""

    parameters = (p.SCATTER,)
    recursion = codes.WHITE, codes.FIXED_LAGS


class Car2Equal(_Lagged):
    """As OU, with c_i = exp(-(t_i - t_(i-2)) / tau)."""

    parameters = (p.SIGMA, p.TAU)
    recursion = codes.OU, codes.SECOND_LAG
    can_run_away = True


class Car2(_Lagged):
    """As OU, with c_i = exp(-(t_i - t_(i-2)) / tau_lag2)."""

    parameters = (p.SIGMA, p.TAU, p.TAU_LAG2)
    recursion = codes.OU, codes.SECOND_LAG
    can_run_away = contains_ou = True


class Carma11(_Lagged):
    """As OU, with a free theta."""

    parameters = (p.SIGMA, p.TAU, p.THETA)
    recursion = codes.OU, codes.LAST_INNOVATION
    contains_ou = True
