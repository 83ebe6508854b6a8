"""From weighted samples to each parameter's percentiles, and the cautions that go with them."""

import math
from collections.abc import Iterable
from itertools import permutations

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.fit import maximise
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.posterior import Posterior
from qso_dask.inference.ranking import rising_order
from qso_dask.inference.result import STATISTICS, Estimate, Flag, Status
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.quantiles import quantiles
from qso_dask.models.families import HeavyLogNormal, Log10Bell, Normal, NormalAboutMedian, Rayleigh
from qso_dask.models.model import Model
from qso_dask.models.parameters import SF_INF
from qso_dask.models.parts.means import WAVE

_LEVELS = np.array([0.16, 0.5, 0.84])
_AS_STATISTICS = np.array([1, 0, 2])
_BEST_FIT = STATISTICS.index("best_fit")
_TURN = 2 * math.pi
_FAR = 3.0
"""A posterior median beyond this many of its prior's standard deviations is flagged."""
_FAR_AMPLITUDE = 3.44
"""As improbable as `_FAR`, in scales of a Rayleigh distribution."""
_RARE = 0.1
"""A tail with a smaller share counts as outside the prior."""
_BARELY_NARROWER = 0.8
_MARKS, _VALLEY = (np.arange(200) + 0.5) / 200, 0.5
"""A valley is where two of these quantiles are this far apart, in cycles over the baseline."""


def summarise(posterior: Posterior, fit: bool) -> Estimate:
    """The sinusoids, and the best fit, are those of the strongest mode in frequency."""
    integrand, batch, model = posterior.integrand, posterior.integral.batch, posterior.model
    weight, flags = posterior.weight, 0
    in_mode = _strongest_mode(batch.points.frequency, weight, posterior.curve.baseline)

    top = int(np.where(in_mode > 0, batch.log_likelihood, -np.inf).argmax())
    point, height = batch.points.take([top]), float(batch.log_likelihood[top])
    if fit:
        fitted = maximise(integrand, point)
        point, height = fitted.point, fitted.log_likelihood
        flags |= Flag.FIT_AT_BOUND * fitted.at_bound
    best = integrand.likelihood.to_values(point)
    model.sort_components(best)

    values, best = _reported(model, posterior.samples.values()), _reported(model, best)
    table, first_noise = np.empty((len(values), len(STATISTICS))), len(model.mean.parameters)
    others, waves = (
        [*range(model.n_levels), *range(first_noise, len(values))],
        slice(1, first_noise),
    )
    table[:, _BEST_FIT], table[others, :_BEST_FIT] = (
        best[:, 0],
        _percentiles(values[others], weight),
    )
    if model.periodic:
        table[waves, :_BEST_FIT] = _wave_percentiles(values[waves], in_mode / in_mode.sum())
    flags |= _cautions(integrand, table[: len(model.parameters)])
    table, by_band = _by_band(model, posterior.curve, table)
    return Estimate(
        Status.OK if posterior.converged else Status.NOT_CONVERGED,
        table,
        posterior.log10_evidence,
        posterior.log10_evidence_error,
        max_log_likelihood=height,
        mode_probability=min(float(in_mode.sum()), 1.0) if model.periodic else math.nan,
        flags=int(flags),
        by_band=by_band,
    )


def _by_band(model: Model, curve: LightCurve, table: Floats) -> tuple[Floats, dict[str, Floats]]:
    """One row for each stem; and the tables of `mean` and `gain`, NaN where a band has no epoch."""
    if not curve.bands:
        return table, {}
    stems = np.array([parameter.stem for parameter in model.parameters])
    rows = {"mean": table[stems == "mean"], "gain": np.insert(table[stems == "gain"], 0, 1, axis=0)}
    by_band = {stem: np.where(curve.counts[:, None] > 0, own, np.nan) for stem, own in rows.items()}
    return table[np.sort(np.unique(stems, return_index=True)[1])], by_band


def _reported(model: Model, rows: Iterable[Floats]) -> Floats:
    """From those of the model's parameters to those of `Model.reported`."""
    values = dict(zip(model.names, rows, strict=True))
    if len(model.reported) > len(values):
        values[SF_INF.name] = values["sigma"] * np.sqrt(values["tau"])
    return np.array(list(values.values()))


def _strongest_mode(frequency: Floats, weight: Floats, baseline: float) -> Floats:
    """The weights within the most probable stretch of each frequency that no valley divides."""
    if not len(frequency) or not baseline:
        return weight
    candidates, valley = [], _VALLEY / baseline
    for order in permutations(np.sort(frequency, axis=0) if len(frequency) > 1 else frequency):
        inside = weight
        for values in order:
            rising = rising_order(values)
            below = np.cumsum(inside[rising])
            marks = values[rising[np.searchsorted(below, below[-1] * _MARKS)]]
            ends = np.flatnonzero(np.concatenate(([True], np.diff(marks) > valley, [True])))
            longest = np.diff(ends).argmax()
            low, high = marks[ends[longest]] - valley / 2, marks[ends[longest + 1] - 1] + valley / 2
            inside = np.where((low <= values) & (values <= high), inside, 0.0)
        candidates.append(inside)
    return max(candidates, key=np.sum)


def _wave_percentiles(values: Floats, weight: Floats) -> Floats:
    """A phase is unwrapped about its median, so `low` and `high` may lie outside 0 to 2 pi."""
    kept = np.flatnonzero(weight)
    values, weight = values.take(kept, axis=1), weight[kept]
    phases = slice(WAVE.index("phase"), None, len(WAVE))
    phase = values[phases]
    rough = phase.astype(np.float32)  # numpy vectorises only these sines
    centre = np.arctan2((np.sin(rough) * weight).sum(1), (np.cos(rough) * weight).sum(1))[:, None]
    phase -= _TURN * np.round((phase - centre) / _TURN)
    table = _percentiles(values, weight)
    table[phases] -= _TURN * np.floor(table[phases, :1] / _TURN)
    return table


def _percentiles(values: Floats, weight: Floats) -> Floats:
    return quantiles(values, rising_order(values), weight, _LEVELS)[:, _AS_STATISTICS]


def _cautions(integrand: Integrand, table: Floats) -> int:
    curve, flags = integrand.likelihood.curve, 0
    for parameter, (median, low, high, _) in zip(
        integrand.model.parameters, table.tolist(), strict=True
    ):
        prior, outside = integrand.priors[parameter.stem], False
        unconstrained = parameter.is_time_scale and median > curve.baseline
        if isinstance(prior, NormalAboutMedian):
            level = np.ravel(integrand.likelihood.level)[max(parameter.number - 1, 0)]
            outside = abs(median - level) > _FAR * prior.sd
        elif isinstance(prior, Normal):
            outside = abs(median - prior.mean) > _FAR * prior.sd
        elif isinstance(prior, Rayleigh):
            outside = median > _FAR_AMPLITUDE * prior.scale
        elif isinstance(prior, Log10Bell):
            bells = prior.components if isinstance(prior, HeavyLogNormal) else [prior]
            near = [b for b in bells if abs(math.log10(median) - b.log10_mean) <= _FAR * b.log10_sd]
            outside = all(getattr(bell, "share", 1) < _RARE for bell in near)
            width, expected = math.log10(high / low) / 2, (near or bells)[0].log10_sd
            unconstrained |= parameter.is_time_scale and width > _BARELY_NARROWER * expected
        flags |= (
            Flag.POSTERIOR_OUTSIDE_PRIOR * outside | Flag.TIME_SCALE_UNCONSTRAINED * unconstrained
        )
    return flags
