"""From weighted samples to each parameter's percentiles, and the cautions that go with them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from qso_dask.evidence.fit import maximise
from qso_dask.evidence.integral import Integral, Stream
from qso_dask.evidence.posterior import Posterior
from qso_dask.evidence.result import Flag
from qso_dask.kernels.codes import COMPONENTS
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.quantiles import quantiles
from qso_dask.models.families import LogNormal, NormalAboutMedian, Rayleigh
from qso_dask.models.likelihood import Points

_LEVELS = np.array([0.16, 0.5, 0.84])
_MAX_SAMPLES = 4096
_FAR = 3.0
"""A posterior median beyond this many of its prior's standard deviations is flagged."""
_FAR_AMPLITUDE = 3.44
"""As improbable as `_FAR`, in scales of a Rayleigh distribution."""
_BARELY_NARROWER = 0.8


@dataclass(frozen=True, eq=False)
class Summary:
    parameters: Floats
    max_log_likelihood: float
    mode_probability: float
    flags: int


def summarise(posterior: Posterior, integral: Integral, stream: Stream, fit: bool) -> Summary:
    batch, weight, model = integral.batch, integral.weight, posterior.model
    median = posterior.likelihood.curve.median
    points, flags = batch.points, 0
    top = int(np.where(weight > 0, batch.log_likelihood, -np.inf).argmax())
    best, height = points.take([top]), float(batch.log_likelihood[top])
    if fit:
        fitted = maximise(posterior, best)
        best, height = fitted.point, fitted.log_likelihood
        flags |= Flag.FIT_AT_BOUND * fitted.at_bound

    if batch.filtered is not None:
        normals = ndtri(stream.sobol(len(posterior.linear_sd), len(weight)))
        linear = solve_linear(batch.filtered, posterior.linear_sd, normals)[2:]
        points = Points(linear, points.frequency, points.noise)
    table = np.empty((len(model.parameters), 4))
    values, table[:, 3] = points.to_parameters(median), best.to_parameters(median)[:, 0]
    table[:, [1, 0, 2]] = _percentiles(values, weight)
    flags |= _cautions(posterior, table)
    if model.process.memory == COMPONENTS:
        taus = slice(len(model.mean.parameters) + 1, len(values) - len(model.volatility.parameters))
        table[taus, [1, 0, 2]] = _percentiles(np.sort(values[taus], axis=0), weight)
        table[taus, 3].sort()
    return Summary(table, height, math.nan, int(flags))


def _percentiles(values: Floats, weight: Floats) -> Floats:
    return quantiles(values, values.argsort(axis=1), weight, _LEVELS)


def _cautions(posterior: Posterior, table: Floats) -> int:
    curve, flags = posterior.likelihood.curve, 0
    for parameter, (median, low, high, _) in zip(
        posterior.model.parameters, table.tolist(), strict=True
    ):
        prior, outside = posterior.priors[parameter.stem], False
        unconstrained = parameter.is_time_scale and median > curve.baseline
        if isinstance(prior, NormalAboutMedian):
            outside = abs(median - curve.median) > _FAR * prior.sd
        elif isinstance(prior, Rayleigh):
            outside = median > _FAR_AMPLITUDE * prior.scale
        elif isinstance(prior, LogNormal):
            outside = abs(math.log10(median) - prior.log10_mean) > _FAR * prior.log10_sd
            width = math.log10(high / low) / 2
            unconstrained |= parameter.is_time_scale and width > _BARELY_NARROWER * prior.log10_sd
        flags |= (
            Flag.POSTERIOR_OUTSIDE_PRIOR * outside | Flag.TIME_SCALE_UNCONSTRAINED * unconstrained
        )
    return flags
