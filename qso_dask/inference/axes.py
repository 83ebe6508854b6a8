"""Each prior as an axis of the sampler, along which it is close to a standard normal."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.codes import BOUNDED, HEAVY_TAILED, NORMAL
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import AsinhUniform, LogNormal, LogUniform, Normal, Uniform
from qso_dask.models.model import Model
from qso_dask.models.parts import DampedOscillator

_LN10 = math.log(10)
_REACH = {NORMAL: 30.0, BOUNDED: 3.7, HEAVY_TAILED: 100.0}
"""How far from the centre a value is given a coordinate: in that, or in widths of a core."""


class Axis(NamedTuple):
    """A row of the table that `constrain` takes. The fields from `stretch` on are of a mixture."""

    kind: float
    offset: float
    scale: float
    logarithmic: float = False
    stretch: float = 1.0
    """How much faster the value moves with the coordinate in the tails than in the core."""
    joined: float = False
    """Whether it is in the same component as the heavy-tailed axis before it."""
    shares: tuple[float, ...] = (1.0, 0.0, 0.0)
    centres: tuple[float, ...] = (0.0, 0.0, 0.0)
    widths: tuple[float, ...] = (1.0, 1.0, 1.0)
    """These two are in units of `scale`."""

    @property
    def row(self) -> tuple[float, ...]:
        return (*self[:6], *self.shares, *self.centres, *self.widths)


UNIT_INTERVAL = Axis(BOUNDED, offset=0.0, scale=1.0)


def normal_axis(sd: float) -> Axis:
    return Axis(NORMAL, offset=0.0, scale=sd)


def table(axes: Sequence[Axis]) -> Floats:
    return np.array([own.row for own in axes], float).reshape(-1, len(UNIT_INTERVAL.row))


def noise_axes(model: Model, priors: Mapping[str, Any]) -> list[Axis]:
    """One for each of `Model.noise`, from the priors of their names or else of their stems."""
    axes = []
    for part in model.noise_by_part:
        joined = False
        for parameter in part:
            own = _axis(priors.get(parameter.name) or priors[parameter.stem])
            # A resonance is a thin ridge along which tau goes with damping. Keep that straight.
            if isinstance(model.process, DampedOscillator) and parameter.stem == "tau":
                own = own._replace(stretch=1.0)
            axes.append(own._replace(joined=joined) if own.kind == HEAVY_TAILED else own)
            joined |= own.kind == HEAVY_TAILED
    return axes


@lru_cache
def _axis(prior: Any) -> Axis:
    if isinstance(prior, AsinhUniform):  # `LagIntegrand` takes it from there
        return UNIT_INTERVAL
    if isinstance(prior, Normal):
        return Axis(NORMAL, prior.mean, prior.sd)
    if isinstance(prior, Uniform):
        return Axis(BOUNDED, prior.low, prior.high - prior.low)
    if isinstance(prior, LogUniform):
        span = math.log(prior.high / prior.low)
        return Axis(BOUNDED, math.log(prior.low), span, logarithmic=True)
    bell = Axis(NORMAL, prior.log10_mean * _LN10, prior.log10_sd * _LN10, logarithmic=True)
    if isinstance(prior, LogNormal):
        return bell
    centres = [(own.log10_mean - prior.log10_mean) / prior.log10_sd for own in prior.components]
    widths = [own.log10_sd / prior.log10_sd for own in prior.components]
    unused = slice(len(widths), None)
    return bell._replace(
        kind=HEAVY_TAILED,
        stretch=max(map(math.hypot, centres, widths, strict=True)),
        shares=(*prior.shares, *bell.shares[unused]),
        centres=(*centres, *bell.centres[unused]),
        widths=(*widths, *bell.widths[unused]),
    )


def stretched(axes: Floats) -> NDArray[np.bool_]:
    """Which rows of a table of axes speed up in their priors' tails."""
    return axes[:, Axis._fields.index("stretch")] > 1


def coordinate(row: Floats, values: Floats) -> Floats:
    """About the reverse of `constrain` along one axis. A value beyond a bound goes close to it."""
    kind, offset, scale, logarithmic, stretch = row[:5].tolist()
    along = Axis(kind, offset, scale, stretch=stretch)
    return np.interp(np.log(values) if logarithmic else values, *_values_along(along))


@lru_cache
def _values_along(along: Axis) -> tuple[Floats, Floats]:
    """Rising values, and their coordinates."""
    z = np.linspace(-1, 1, 2001) * max(_REACH[int(along.kind)] / along.stretch, 3.7)
    return constrain(z[None], table([along]))[0][0], z
