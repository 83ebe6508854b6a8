"""The likelihood of a curve under a model."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.kalman import kalman_filter
from qso_dask.models.model import Model
from qso_dask.models.parameters import Parameter
from qso_dask.models.registry import select_model

NO_ROWS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Points:
    """Parameter values as the kernels take them, one sample in each column.

    `linear` holds the mean less the curve's median, then each sinusoid's cosine and sine
    coefficients. `noise` holds the parameters of the process and the volatility.
    """

    linear: Floats
    frequency: Floats
    noise: Floats

    @classmethod
    def from_parameters(cls, model: Model, median: float, values: Floats) -> Self:
        """From a row of `values` for each of `model.parameters`."""
        end = len(model.mean.parameters)
        amplitude, period, phase = values[1:end:3], values[2:end:3], values[3:end:3]
        linear = np.empty((1 + 2 * model.mean.count, values.shape[1]))
        linear[0] = values[0] - median
        linear[1::2], linear[2::2] = amplitude * np.cos(phase), -amplitude * np.sin(phase)
        return cls(linear, 1 / period, values[end:])

    def take(self, columns: ArrayLike) -> "Points":
        frequency = self.frequency.take(columns, axis=1) if len(self.frequency) else NO_ROWS
        return Points(
            self.linear.take(columns, axis=1), frequency, self.noise.take(columns, axis=1)
        )

    def to_parameters(self, median: float) -> Floats:
        end = 1 + 3 * len(self.frequency)
        values = np.empty((end + len(self.noise), self.noise.shape[1]))
        values[0], values[end:] = self.linear[0] + median, self.noise
        if len(self.frequency):
            even, odd = self.linear[1::2], self.linear[2::2]
            values[1:end:3] = np.sqrt(even * even + odd * odd)
            values[2:end:3] = 1 / self.frequency
            values[3:end:3] = np.arctan2(odd, -even) + math.pi
        return values


class Likelihood:
    """One model on one curve."""

    def __init__(self, model: Model, curve: LightCurve) -> None:
        self.model, self.curve = model, curve
        self.data = (curve.time - curve.time[0], curve.mag - curve.median, curve.mag_err**2)
        self._structure = model.process.structure

    def __call__(self, points: Points) -> Floats:
        """The ln likelihood of each point."""
        filtered = self.filter(points.noise, points.frequency, points.linear)
        return -0.5 * (filtered[0] + filtered[1])

    def filter(
        self, noise: Floats, frequency: Floats, linear: Floats = NO_ROWS, trace: Floats = NO_ROWS
    ) -> Floats:
        """See `kalman_filter`."""
        return kalman_filter(*self.data, self._structure, noise, frequency, linear, trace, False)


def log_likelihood(
    model: str | Model, t: ArrayLike, mag: ArrayLike, mag_err: ArrayLike, **parameters: ArrayLike
) -> np.ndarray[Any, np.dtype[np.float64]]:
    """The natural logarithm of a curve's likelihood. The parameters broadcast against each other.

    >>> t, mag, mag_err = [0, 3, 40], [20.0, 20.1, 19.8], [0.02, 0.03, 0.02]
    >>> log_likelihood("ou", t, mag, mag_err, mean=20, sigma=[0.01, 0.03], tau=300).round(3)
    array([-7.456,  0.177])
    """
    model = select_model(model)
    curve = LightCurve.from_arrays(t, mag, mag_err)
    names = [parameter.name for parameter in model.parameters]
    if set(parameters) != set(names):
        raise InputError(
            f"The model {model.name} takes {', '.join(names)}, "
            f"but was given {', '.join(parameters) or 'no parameter'}"
        )
    columns = [_checked(parameter, parameters[parameter.name]) for parameter in model.parameters]
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns))
    except ValueError:
        shapes = ", ".join(f"{n} {column.shape}" for n, column in zip(names, columns, strict=True))
        raise InputError(f"The parameters' shapes do not broadcast: {shapes}") from None
    values = np.empty((len(names), *shape))
    for k, column in enumerate(columns):
        values[k] = column
    points = Points.from_parameters(model, curve.median, values.reshape(len(names), -1))
    return Likelihood(model, curve)(points).reshape(shape)


def _checked(parameter: Parameter, given: ArrayLike) -> Floats:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{parameter.name} must hold numbers, not {given!r}") from None
    low, high = parameter.domain
    for value in (values.min(), values.max()) if values.size else ():
        if not (math.isfinite(value) and low <= value <= high):
            raise InputError(
                f"{parameter.name} must be finite, from {low:g} to {high:g}, not {value}"
            )
        if value == 0 and parameter.is_time_scale:
            raise InputError(f"{parameter.name} must be above 0")
    return values
