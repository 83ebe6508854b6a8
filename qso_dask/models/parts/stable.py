"""Random walks whose steps follow a stable law."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels.codes import STEP_DAYS
from qso_dask.models import parameters as p
from qso_dask.models.parts.process import Process
from qso_dask.models.parts.terms import Terms

_NO_TRACE = np.empty((0, 0))
_UNKNOWN = 1e30
"""An error bar with which a first epoch says nothing about the level of a walk."""
_SPAN = np.linspace(-24, 24, 4801)
"""The asinh of the steps, in widths of their law, at which a density is integrated."""
_FARTHEST = 7.0
"""The largest normal quantile that is given."""


class StableWalk(Process):
    """Independent steps from a stable law (S1) of scale gamma (dt_i / 100 days)^(1 / alpha)."""

    parameters: tuple[p.Parameter, ...] = (p.GAMMA, p.ALPHA, p.BETA)
    gaussian, is_walk = False, True

    def terms(self, *parameters: Any, **named: Any) -> Terms:
        raise InputError(
            "A stable walk has infinite variance, and so no standard deviation, spectrum or "
            "structure function. `wiener` is its Gaussian limit"
        )

    def log_likelihood(self, curve: LightCurve, mean: Floats, noise: Floats, rough: bool) -> Floats:
        return _filter(curve, mean, noise, _NO_TRACE, rough)

    def last_levels(self, curve: LightCurve, mean: Floats, noise: Floats) -> Floats:
        """For each epoch, the mean and variance of the true magnitude at the epoch before it."""
        trace = np.zeros((2, len(curve)))
        trace[0, 0] = mean[0]
        _filter(curve, mean, noise, trace, rough=False)
        return trace

    def simulate(self, time: Floats, rng: np.random.Generator, **parameters: float) -> Floats:
        alpha, beta, scale = _law(parameters, np.diff(time, prepend=time[0]))
        if (alpha, beta) == (1, 0):
            return np.cumsum(scale * rng.standard_cauchy(len(time)))
        from scipy.stats import levy_stable  # slow to import, and needed nowhere else

        steps = scale * levy_stable.rvs(alpha, beta, size=len(time), random_state=rng)
        if alpha == 1:
            steps += beta * 2 / math.pi * scale * np.log(np.where(scale > 0, scale, 1))
        return np.cumsum(steps)

    def step_scores(
        self, values: Mapping[str, float], gap: float, variance: float
    ) -> tuple[Floats, Floats]:
        """Rising values of a step over `gap` plus noise of `variance`, and their normal quantiles.

        The density is the walk's own likelihood of two epochs, over a range of first levels.
        """
        from scipy.special import ndtr, ndtri

        alpha, beta, scale = _law(values, gap)
        skew = 2 / math.pi * math.log(scale) if alpha == 1 else math.tan(math.pi * alpha / 2)
        steps = beta * scale * skew + (scale + math.sqrt(variance)) * np.sinh(_SPAN)
        errors = np.array([_UNKNOWN, math.sqrt(variance)])
        pair = LightCurve.unchecked(np.array([0, gap]), np.zeros(2), errors)
        noise = np.array([np.full(len(steps), values[name]) for name in self.names])
        log_density = self.log_likelihood(pair, -steps, noise, rough=False)
        mass = np.exp(log_density - log_density.max()) * np.cosh(_SPAN)
        below = (mass.cumsum() - mass / 2) / mass.sum()
        return steps, ndtri(below.clip(ndtr(-_FARTHEST), ndtr(_FARTHEST)))


class SymmetricStableWalk(StableWalk):
    """beta = 0."""

    parameters = (p.GAMMA, p.ALPHA)


class CauchyWalk(StableWalk):
    """alpha = 1, beta = 0."""

    parameters = (p.GAMMA,)


def _law(values: Mapping[str, float], gap: Any) -> tuple[float, float, Any]:
    """The alpha, beta and scale of a step over `gap`."""
    alpha, beta = values.get("alpha", 1.0), values.get("beta", 0.0)
    return alpha, beta, values["gamma"] * (gap / STEP_DAYS) ** (1 / alpha)


def _filter(curve: LightCurve, mean: Floats, noise: Floats, trace: Floats, rough: bool) -> Floats:
    from qso_dask.kernels.stable import stable_filter  # it loads the compiler
    from qso_dask.kernels.stable_table import stable_table

    data = curve.time, curve.mag, curve.mag_err**2
    return stable_filter(*data, mean, noise, stable_table(), trace, rough)
