"""A population to simulate: its models, their shares, and where their parameters come from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from qso_dask.curves.bands import Bands
from qso_dask.curves.cadences import Cadence
from qso_dask.curves.rows import Floats, Indices
from qso_dask.errors import InputError, did_you_mean
from qso_dask.models.band_filter import numbered
from qso_dask.models.families import LogUniformInBaseline
from qso_dask.models.likelihood import checked
from qso_dask.models.model import Model
from qso_dask.models.parameters import Parameter
from qso_dask.models.priors import Priors
from qso_dask.models.registry import ModelSpec, select_for, select_models, words
from qso_dask.models.simulation import draw_parameters, simulate_bands, simulate_mags

Shares = ModelSpec | Mapping[Any, float]
"""Models in equal shares; "ou:9,wiener:1"; or a mapping from models or their names to shares."""

Values = Mapping[str, Any]
"""By parameter, or by "model.parameter": a number, or a range as (low, high) or "low:high"."""


def model_shares(spec: Shares, own: Sequence[Model] = ()) -> dict[Model, float]:
    """Each model of a set has the set's share. The `own` models are known by name too.

    >>> {model.name: share for model, share in model_shares("drw:9, wiener").items()}
    {'ou': 9.0, 'wiener': 1.0}
    """
    pairs: list[tuple[Any, Any]] = list(spec.items()) if isinstance(spec, Mapping) else []
    for item in [spec] if isinstance(spec, str | Model) else [] if pairs else spec:
        if isinstance(item, Model):
            pairs.append((item, 1))
        else:
            named = (word.partition(":") for word in words(str(item)))
            pairs += [(name, share if colon else 1) for name, colon, share in named]
    known = {model.name: model for model in own}
    select_models([name for name, _ in pairs], known)
    shares: dict[Model, float] = {}
    for name, given in pairs:
        try:
            share = float(given)
        except TypeError, ValueError:
            share = math.nan
        if not 0 < share < math.inf:
            raise InputError(f"A share must be a positive number, as in ou:9, but is {given!r}")
        shares |= dict.fromkeys(select_models(name, known), share)
    return shares


class Range(NamedTuple):
    low: float
    high: float
    logarithmic: bool

    @classmethod
    def of(cls, parameter: Parameter, given: Any) -> Self:
        """A scale or a period is drawn evenly in its logarithm, unless its range begins at 0."""
        ends = checked(parameter, given.split(":") if isinstance(given, str) else given).ravel()
        if not 1 <= ends.size <= 2 or ends[0] > ends[-1]:
            raise InputError(f"{parameter.name} must be one number or LOW:HIGH, not {given!r}")
        scale = parameter.domain[1] == math.inf and parameter.domain[0] >= 0
        return cls(float(ends[0]), float(ends[-1]), bool(scale and ends[0] > 0))

    def __str__(self) -> str:
        return f"{self.low:g}" if self.low == self.high else f"{self.low:g}:{self.high:g}"

    def draw(self, rng: Generator) -> float:
        if self.low == self.high:
            return self.low
        if self.logarithmic:
            return float(self.low * (self.high / self.low) ** rng.random())
        return rng.uniform(self.low, self.high)


class Simulated(NamedTuple):
    """`mag` is not finite where the model overflowed."""

    time: Floats
    mag: Floats
    mag_err: Floats
    values: dict[str, float]
    band: Any = 0


@dataclass(frozen=True, eq=False)
class Population:
    shares: Mapping[Model, float]
    priors: Mapping[str, Priors]
    ranges: Mapping[str, Mapping[str, Range]]
    """Like `priors`, by the model's name."""

    @classmethod
    def of(
        cls,
        models: Shares,
        priors: Priors | Mapping[str, Priors],
        values: Values,
        bands: Bands | None = None,
    ) -> Self:
        given_shares, values = model_shares(models), numbered(values, bands)
        select_for(list(given_shares), bands)
        shares = {model.for_bands(bands): share for model, share in given_shares.items()}
        names = [model.name for model in shares]
        ranges: dict[str, dict[str, Range]] = {name: {} for name in names}
        known = set()
        for model in shares:
            for parameter in model.parameters:
                own = (parameter.stem, parameter.name)
                keys = [*own, *(f"{model.name}.{key}" for key in own)]
                known.update(keys)
                if given := [key for key in keys if key in values]:
                    ranges[model.name][parameter.name] = Range.of(parameter, values[given[-1]])
        for stray in values.keys() - known:
            taken = dict.fromkeys(p.name for model in shares for p in model.parameters)
            raise InputError(
                f"There is no parameter {stray!r} to set.{did_you_mean(str(stray), known)} "
                f"{'The model takes' if len(shares) == 1 else 'The models take'} {', '.join(taken)}"
            )
        each = dict.fromkeys(names, priors) if isinstance(priors, Priors) else priors
        return cls(shares, each, ranges)

    def assign(self, count: int, rng: Generator) -> Indices:
        """For each curve, its model's place in `shares`, which are met to the nearest curve."""
        shares = np.array(list(self.shares.values()))
        shares /= shares.max()
        quotas = count * shares / shares.sum()
        counts = np.floor(quotas + 1e-6).astype(int)
        counts[np.argsort(counts - quotas, kind="stable")[: count - counts.sum()]] += 1
        return rng.permutation(np.arange(len(counts), dtype=np.int16).repeat(counts))

    def shortest_baseline(self) -> float:
        """A cadence must be longer than this for every period to have a prior."""
        drawn = [model for model in self.shares if "period" not in self.ranges[model.name]]
        periods = [self.priors[model.name].for_model(model).get("period") for model in drawn]
        tied = [prior for prior in periods if isinstance(prior, LogUniformInBaseline)]
        return max([0.0, *(prior.low * prior.min_cycles for prior in tied)])

    def draw(
        self, model: Model, cadence: Cadence, rng: Generator, fit: dict[str, float] | None = None
    ) -> Simulated:
        """The parameters that are not given are those of `fit`, or else drawn from the priors."""
        ranges, time, like = self.ranges[model.name], cadence.time, cadence.like
        if fit is None:
            baseline = math.inf if "period" in ranges else time[-1] - time[0]
            fit = draw_parameters(model, self.priors[model.name], rng, cadence.magnitude, baseline)
            if like is not None:
                for k in np.flatnonzero(like.counts).tolist():
                    fit[model.names[k]] += like.only(k).median - cadence.magnitude
        values = {**fit, **{name: own.draw(rng) for name, own in ranges.items()}}
        if like is not None:
            mag = simulate_bands(model, values, like, rng)
            return Simulated(time, mag, like.mag_err, values, like.band)
        mag_err = cadence.errors(values["mean"])
        with np.errstate(over="ignore", invalid="ignore"):
            mag = simulate_mags(model, values, time, mag_err, rng)
        return Simulated(time, mag, mag_err, values)
