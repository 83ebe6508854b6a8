"""The deterministic part of a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels import codes
from qso_dask.models import parameters as p
from qso_dask.models.parameters import Parameter

WAVE = ("amplitude", "period", "phase")


@dataclass(frozen=True)
class Sinusoids:
    """m(t) = mean + the sum of `count` terms amplitude cos(2 pi (t - t_1) / period + phase)."""

    count: int

    def __post_init__(self) -> None:
        if not 0 <= self.count <= codes.MAX_SINUSOIDS:
            raise InputError(f"A mean has 0 to {codes.MAX_SINUSOIDS} sinusoids, not {self.count}")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        numbers = [0] if self.count == 1 else range(1, self.count + 1)
        return (p.MEAN, *(p.PARAMETERS[stem].numbered(k) for k in numbers for stem in WAVE))

    def waves(self, values: Floats) -> Floats:
        """A view over (sinusoid, `WAVE`, sample) of rows that begin with the `parameters`."""
        return values[1 : 1 + len(WAVE) * self.count].reshape(
            self.count, len(WAVE), values.shape[1]
        )

    def at(self, time: Floats, values: Mapping[str, float]) -> Floats:
        """m(t), where `time` counts from the first epoch."""
        waves = self.waves(np.array([[values[parameter.name]] for parameter in self.parameters]))
        each = (size * np.cos(2 * np.pi * time / period + phase) for size, period, phase in waves)
        return sum(each, np.full(len(time), float(values["mean"])))


@dataclass(frozen=True)
class Levels(Sinusoids):
    """A constant for each of so many bands, numbered from 1."""

    bands: int = 1

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(p.MEAN.numbered(k + 1) for k in range(self.bands))
