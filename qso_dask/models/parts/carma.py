"""Continuous-time CARMA(p, q): white noise through the filter B(s) / A(s), of orders q and p."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qso_dask.errors import InputError
from qso_dask.models import parameters
from qso_dask.models.families import LogNormal
from qso_dask.models.parameters import DAYS, RATIOS, Parameter
from qso_dask.models.parts.process import RedNoise
from qso_dask.models.parts.terms import Oscillator, Term, Terms

MAX_ORDER = 5

_NEAR_CRITICAL = 1e-5
"""Two equal roots are moved this far apart, which changes the covariance by its square."""

_AR_TIME = Parameter("ar_time", "day", "1 / natural angular frequency of a pole", fit_range=DAYS)
_AR_DAMPING = Parameter("ar_damping", "1", "damping ratio of a pair of poles", fit_range=RATIOS)
_MA_TIME = Parameter("ma_time", "day", "1 / natural angular frequency of a zero", fit_range=DAYS)
_MA_DAMPING = Parameter("ma_damping", "1", "damping ratio of a pair of zeros", fit_range=RATIOS)


class _Factor(NamedTuple):
    """1 + linear s + square s^2. One of the first order has None for `square`."""

    linear: Any
    square: Any = None

    def at(self, s: Any) -> Any:
        return 1 + s * (self.linear if self.square is None else self.linear + self.square * s)


@dataclass(unsafe_hash=True)
class Carma(RedNoise):
    """A continuous-time CARMA(p, q) process of variance sigma^2 tau / 2, for 0 <= q < p <= 5.

    Both polynomials are products of factors, so that every value of the parameters is stable:

    - A starts with 1 + tau s if p is odd, and else with 1 + tau s + (tau s / (2 damping))^2.
    - B starts with 1 + ma_time s if q is odd.
    - Each further factor is 1 + 2 damping time s + (time s)^2, with a numbered `ar_time` and
      `ar_damping` in A, and `ma_time` and `ma_damping` in B.
    """

    p: int
    q: int
    priors = {
        "ar_time": LogNormal(log10_mean=1.0, log10_sd=1.2),
        "ar_damping": LogNormal(log10_mean=0.0, log10_sd=0.6),
        "ma_time": LogNormal(log10_mean=1.0, log10_sd=1.2),
        "ma_damping": LogNormal(log10_mean=0.0, log10_sd=0.6),
    }

    def __post_init__(self) -> None:
        if not 0 <= self.q < self.p <= MAX_ORDER:
            raise InputError(f"CARMA needs 0 <= q < p <= {MAX_ORDER}, not p={self.p}, q={self.q}")
        own = [parameters.SIGMA, parameters.TAU, *[parameters.DAMPING] * (1 - self.p % 2)]
        own += [x.numbered(k) for k in self._pairs(self.p - 1) for x in (_AR_TIME, _AR_DAMPING)]
        own += [_MA_TIME] * (self.q % 2)
        own += [x.numbered(k) for k in self._pairs(self.q) for x in (_MA_TIME, _MA_DAMPING)]
        self.parameters = tuple(own)

    @staticmethod
    def _pairs(order: int) -> range:
        return range(1, order // 2 + 1)

    def terms(self, sigma: Any, tau: Any, **shape: Any) -> Terms:
        def pair(side: str, k: int) -> _Factor:
            time = shape[f"{side}_time_{k}"]
            return _Factor(2 * shape[f"{side}_damping_{k}"] * time, time**2)

        poles = [_Factor(tau, None if self.p % 2 else (tau / (2 * shape["damping"])) ** 2)]
        poles += [pair("ar", k) for k in self._pairs(self.p - 1)]
        zeros = [_Factor(shape["ma_time"])] if self.q % 2 else []
        zeros += [pair("ma", k) for k in self._pairs(self.q)]
        parts = [_partial_fraction(pole, poles, zeros) for pole in poles]
        scale = sigma**2 * tau / (2 * sum(part.a for part in parts))
        return [
            Term(scale * part.a, part.c)
            if isinstance(part, Term)
            else part._replace(a=scale * part.a, slope=scale * part.slope)
            for part in parts
        ]


def _partial_fraction(
    pole: _Factor, poles: list[_Factor], zeros: list[_Factor]
) -> Term | Oscillator:
    """The part of the spectrum B(s) B(-s) / (A(s) A(-s)) whose denominator is `pole`."""

    def rest(s: Any) -> Any:
        above = math.prod(zero.at(s) * zero.at(-s) for zero in zeros)
        others = (other.at(s) * other.at(-s) for other in poles if other is not pole)
        return above / (pole.at(-s) * math.prod(others))

    if pole.square is None:
        return Term(a=rest(-1 / pole.linear) / pole.linear, c=1 / pole.linear)
    decay, stiffness = pole.linear / (2 * pole.square), 1 / pole.square
    apart = np.sqrt(decay**2 - stiffness + 0j)
    fast = -decay - np.where(abs(apart) < _NEAR_CRITICAL * decay, _NEAR_CRITICAL * decay, apart)
    slow = stiffness / fast
    one, other = stiffness * rest(slow), stiffness * rest(fast)
    return Oscillator(
        np.real((one - other) / (slow - fast)), decay, np.real(one + other) / 2, stiffness
    )
