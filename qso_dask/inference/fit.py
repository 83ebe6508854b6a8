"""Maximum-likelihood fits, by Nelder-Mead from the best sample."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qso_dask.inference.integrand import Integrand
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.simplex import simplex_step
from qso_dask.models.families import AsinhUniform, Bounded, Log10Bell
from qso_dask.models.likelihood import NO_ROWS, Points
from qso_dask.models.parameters import Parameter

_TOLERANCE = 1e-5
_MAX_STEPS = 3000
_MAX_RESTARTS = 6
_FAR = 20.0
"""A parameter without a range of its own stays within so many widths of its prior."""
_FLAT = 1e-3
"""A bound whose ln likelihood is this close to the maximum fits as well."""
_UNBOUNDED_SD = 1e3
"""The width, in mag, of a prior that leaves the linear coefficients free yet solvable."""


@dataclass(frozen=True, eq=False)
class Fit:
    point: Points
    log_likelihood: float
    at_bound: bool


def _scale_range(parameter: Parameter, prior: Any) -> tuple[float, float] | None:
    """Where a fit may roam, if the parameter is a scale."""
    if parameter.fit_range or not isinstance(prior, Log10Bell):
        return parameter.fit_range
    reach = _FAR * prior.log10_sd
    return 10 ** (prior.log10_mean - reach), 10 ** (prior.log10_mean + reach)


def _span(prior: Any) -> tuple[float, float]:
    if isinstance(prior, AsinhUniform):
        assert prior.high
        return -prior.high, prior.high
    if isinstance(prior, Bounded):
        return prior.low, prior.high
    return prior.mean - _FAR * prior.sd, prior.mean + _FAR * prior.sd


class _Surface:
    """The likelihood over the noise parameters (scales by their logarithm) and the frequencies.

    The linear coefficients follow as further coordinates, unless their best values have a closed
    form.
    """

    def __init__(self, integrand: Integrand) -> None:
        self.likelihood, model = integrand.likelihood, integrand.model
        priors = [integrand.priors[parameter.stem] for parameter in model.noise]
        scales = list(map(_scale_range, model.noise, priors, strict=True))
        self.is_scale = np.array([own is not None for own in scales], bool)[:, None]
        self.ends = len(model.noise), len(model.noise) + model.mean.count
        self.free = np.full(len(integrand.linear_sd), _UNBOUNDED_SD)
        ranges = [
            tuple(map(math.log, scale)) if scale else _span(prior)
            for scale, prior in zip(scales, priors, strict=True)
        ]
        self.steps = [
            0.3 if scale else 0.1 * min(1, (high - low) / 2)
            for scale, (low, high) in zip(scales, ranges, strict=True)
        ]
        if model.periodic:
            period = integrand.priors["period"]
            ranges += [(1 / period.high, 1 / period.low)] * model.mean.count
        if not model.linear:
            ranges += [(-_UNBOUNDED_SD, _UNBOUNDED_SD)] * len(self.free)
        self.limits = np.array(ranges).reshape(-1, 2).T.copy()

    def coordinates(self, points: Points) -> Floats:
        noise = np.log(points.noise, out=points.noise.copy(), where=self.is_scale)
        x = np.concatenate((noise, points.frequency, points.linear))[: self.limits.shape[1]]
        return x.clip(self.limits[0, :, None], self.limits[1, :, None])

    def __call__(self, x: Floats) -> tuple[Floats, Points]:
        first, second = self.ends
        noise = np.exp(x[:first], out=x[:first].copy(), where=self.is_scale)
        frequency = x[first:second]
        if len(x) > second:
            points = Points(x[second:], frequency, noise)
            return self.likelihood(points), points
        solved = solve_linear(self.likelihood.products(noise, frequency), self.free, NO_ROWS)
        return solved[1], Points(solved[2:], frequency, noise)


def maximise(integrand: Integrand, start: Points) -> Fit:
    """The maximum nearest to the single point `start`. Periods stay within their prior's range."""
    surface = _Surface(integrand)
    x = surface.coordinates(start)
    n, (first, second) = len(x), surface.ends
    steps = np.full(n, 0.02)
    steps[:first] = surface.steps
    steps[first:second] = 0.02 / max(integrand.likelihood.curve.baseline, 1e-3)
    at_bound = False
    for _ in range(_MAX_RESTARTS if n else 0):
        x = _climb(surface, x, steps)
        # A simplex can collapse short of the top, or stall on a plateau that leads to a bound.
        probes = np.repeat(x, 1 + 4 * n, axis=1)
        for d in range(n):
            near = x[d, 0] + 0.1 * steps[d] * np.array([-1, 1])
            probes[d, 1 + 4 * d : 5 + 4 * d] = (
                *surface.limits[:, d],
                *near.clip(*surface.limits[:, d]),
            )
        heights = np.nan_to_num(surface(probes)[0], nan=-np.inf)
        at_bound = bool(heights[1:].reshape(n, 4)[:, :2].max() > heights[0] - _FLAT)
        if heights.max() < heights[0] + 10 * _TOLERANCE:
            break
        x = probes[:, [heights.argmax()]].copy()
    heights, point = surface(x)
    return Fit(point, float(heights[0]), at_bound)


def _climb(surface: _Surface, x: Floats, steps: Floats) -> Floats:
    n = len(x)
    inward = np.where(x[:, 0] + steps > surface.limits[1], -steps, steps)
    simplex = (x + np.eye(n, n + 1, 1) * inward[:, None]).clip(*surface.limits[:, :, None])
    heights, trials = np.full(n + 1, np.nan), simplex
    for _ in range(_MAX_STEPS):
        trials = simplex_step(
            simplex, heights, trials, surface(trials)[0], surface.limits, _TOLERANCE
        )
        if not trials.size:
            break
    return simplex[:, [np.nanargmax(heights)]].copy()
