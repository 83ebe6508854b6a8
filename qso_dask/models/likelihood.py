"""The likelihood of a curve under a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.units import in_unit
from qso_dask.errors import InputError
from qso_dask.kernels.codes import CHI_SQUARE, GENERATE, NOTHING, PRODUCTS, TERMS
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.kalman import kalman_filter
from qso_dask.kernels.two_cases import filter_two_cases
from qso_dask.models.band_filter import BandFilter, numbered
from qso_dask.models.model import Model
from qso_dask.models.parameters import Parameter
from qso_dask.models.parts import JitterAndLaterOutliers
from qso_dask.models.registry import select_model
from qso_dask.options import (
    EpochBands,
    MagErrors,
    Mags,
    OneModel,
    Reference,
    Times,
    Values,
    Wavelengths,
    public,
)

NO_ROWS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Points:
    """Parameter values as the kernels take them, one sample in each column.

    `linear` holds the mean less the curve's median, then each sinusoid's cosine and sine
    coefficients about the middle epoch. `noise` holds those of `Model.noise`.
    """

    linear: Floats
    frequency: Floats
    noise: Floats

    def take(self, columns: ArrayLike) -> Points:
        parts = (self.linear, self.frequency, self.noise)
        return Points(*(np.take(part, columns, axis=1) for part in parts))  # type: ignore[arg-type]


class Innovations(NamedTuple):
    """Of each epoch, given those before it."""

    precision: Floats
    miss: Floats
    """The magnitude less its prediction."""
    volatility: Floats


class Likelihood:
    """One model on one curve. Magnitudes count from `level`, by default their median.

    A `rough` one may be quicker, and is only fit to guide a search.
    """

    def __init__(
        self, model: Model, curve: LightCurve, level: float | None = None, rough: bool = False
    ) -> None:
        self.model, self.curve, self._rough = model, curve, rough
        self.level: Any = curve.median if level is None else level
        time, below = curve.time - curve.time[len(curve) // 2], self.level
        if curve.bands:  # each has its own level
            own = (curve.mag[curve.band == k] for k in range(model.n_levels))
            self.level = np.array([[np.median(mag) if mag.size else 0.0] for mag in own])
            below = self.level[curve.band, 0]
        self.data = (time, curve.mag - below, curve.mag_err**2)
        self._bands = BandFilter(model, curve, self.data) if curve.bands else None
        self._kind = *(model.process.recursion or (TERMS, NOTHING)), len(model.process.names)

    def __call__(self, points: Points) -> Floats:
        """The ln likelihood of each point."""
        if not (process := self.model.process).gaussian:
            mean = points.linear[0] + self.level
            return process.log_likelihood(self.curve, mean, points.noise, self._rough)
        if isinstance(self.model.errors, JitterAndLaterOutliers):
            rows = np.ascontiguousarray(points.noise), np.ascontiguousarray(points.linear[0])
            return filter_two_cases(*self.data, *rows)
        if self._bands:
            log_det, *products = self._bands.products(points.noise)
            factors = np.vstack((-points.linear, np.ones(len(log_det))))
            left, right = np.tril_indices(len(factors))
            terms = factors[left] * factors[right] * products * (1 + (left != right))[:, None]
            return np.asarray(-0.5 * (log_det + terms.sum(axis=0)))
        filtered = self._filter(points.noise, points.frequency, points.linear, NO_ROWS, CHI_SQUARE)
        with np.errstate(invalid="ignore"):  # at absurd values, as a tau of 1e17, both can overflow
            log_likelihood: Floats = -0.5 * (filtered[0] + filtered[1])
        log_likelihood[log_likelihood == np.inf] = np.nan
        return log_likelihood

    def _filter(self, noise: Floats, *rest: Any, data: Any = None) -> Floats:
        """`rest` holds the arguments of `kalman_filter` that follow `noise`."""
        process = self.model.process
        rows, n_oscillators = (noise, 0) if process.recursion else process.coefficients(noise)
        structure = *self._kind, self.model.errors.code, n_oscillators
        time, mag, variance = data or self.data
        return kalman_filter(time, mag, variance, structure, rows, noise, *rest)

    def products(self, noise: Floats, frequency: Floats, linear: Floats = NO_ROWS) -> Floats:
        """The filter's products. Only outliers and a volatility need `linear`."""
        if self._bands:
            return self._bands.products(noise)
        return self._filter(noise, frequency, linear, NO_ROWS, PRODUCTS)

    @property
    def has_one_state(self) -> bool:
        """Whether a `trace` describes the whole filter."""
        return self._kind[1] == NOTHING and self.model.shape == (1, 0)

    def trace(self, noise: Floats) -> Floats:
        """The filter's decay, gain and precision at each epoch, under one column of `noise`.

        Outliers and volatility are left out.
        """
        trace = np.empty((3, len(self.curve)))
        self._filter(noise[: self.model.n_steady], NO_ROWS, NO_ROWS, trace, PRODUCTS)
        return trace

    def innovations(self, point: Points) -> Innovations:
        """Of a Gaussian model at one point."""
        trace = np.empty((5, len(self.curve)))
        self._filter(point.noise, point.frequency, point.linear, trace, CHI_SQUARE)
        return Innovations(*trace[2:])

    def generate(self, point: Points, normals: Floats) -> Floats:
        """Magnitudes at this curve's times and errors, whose prediction errors are `normals`."""
        (time, _, variance), mag = self.data, normals.copy()
        rows = point.noise, point.frequency, point.linear
        self._filter(*rows, NO_ROWS, GENERATE, data=(time, mag, variance))
        return mag + self.level

    def point(self, values: Mapping[str, float]) -> Points:
        """From a value for each of the model's parameters, by name."""
        return self.to_points(np.array([[values[name]] for name in self.model.names], float))

    def to_points(self, values: Floats) -> Points:
        """From a row of `values` for each of the model's parameters."""
        amplitude, period, phase = self.model.mean.waves(values).swapaxes(0, 1)
        frequency = 1 / period
        phase = phase - self._first_phase(frequency)
        n = self.model.n_levels
        linear = np.empty((n + 2 * len(frequency), values.shape[1]))
        linear[:n] = values[:n] - self.level
        linear[n::2], linear[n + 1 :: 2] = amplitude * np.cos(phase), -amplitude * np.sin(phase)
        return Points(linear, frequency, values[len(self.model.mean.parameters) :])

    def to_values(self, points: Points) -> Floats:
        """The reverse of `to_points`."""
        values = np.empty((len(self.model.parameters), points.noise.shape[1]))
        values[: self.model.n_levels] = points.linear[: self.model.n_levels] + self.level
        values[len(self.model.mean.parameters) :] = points.noise
        if self.model.periodic:
            amplitude, period, phase = self.model.mean.waves(values).swapaxes(0, 1)
            even, odd = points.linear[1::2], points.linear[2::2]
            amplitude[:], period[:] = np.sqrt(even * even + odd * odd), 1 / points.frequency
            phase[:] = (self._first_phase(points.frequency) - np.arctan2(odd, even)) % (2 * math.pi)
        return values

    def _first_phase(self, frequency: Floats) -> Floats:
        return 2 * math.pi * self.data[0][0] * frequency


@public
def log_likelihood(
    model: OneModel,
    t: Times,
    mag: Mags,
    mag_err: MagErrors,
    *,
    band: EpochBands = None,
    wavelengths: Wavelengths = None,
    reference: Reference = None,
    **parameters: Values,
) -> Floats:
    """The natural logarithm of a curve's likelihood.

    Returns
    -------
    ndarray
        Of the shape to which the parameters broadcast.

    Examples
    --------
    >>> t, mag, mag_err = [0, 3, 40], [20.0, 20.1, 19.8], [0.02, 0.03, 0.02]
    >>> log_likelihood("ou", t, mag, mag_err, mean=20, sigma=[0.01, 0.03], tau=300).round(3)
    array([-4.962,  0.311])
    """
    curve = LightCurve(t, mag, mag_err, band, wavelengths, reference)
    model = select_model(model, curve).for_bands(curve.bands)
    names, columns = (
        model.names,
        list(all_checked(model, numbered(parameters, curve.bands)).values()),
    )
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns))
    except ValueError:
        shapes = ", ".join(f"{n} {column.shape}" for n, column in zip(names, columns, strict=True))
        raise InputError(f"The parameters' shapes do not broadcast: {shapes}") from None
    values = np.empty((len(names), *shape))
    for k, column in enumerate(columns):
        values[k] = column
    likelihood = Likelihood(model, curve)
    return likelihood(likelihood.to_points(values.reshape(len(names), -1))).reshape(shape)


def all_checked(model: Model, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """A user's values of all the model's parameters, in their order."""
    if set(given) != set(model.names):
        raise InputError(
            f"The model {model.name} takes {', '.join(model.names)}, "
            f"but was given {', '.join(given) or 'no parameter'}"
        )
    return {p.name: checked(p, given[p.name]) for p in model.parameters}


def checked(parameter: Parameter, given: ArrayLike) -> Floats:
    """A user's values of `parameter` in its own unit, refused outside its domain."""
    values = in_unit(parameter.name, given, parameter.units)
    low, high = parameter.domain
    for value in (values.min(), values.max()) if values.size else ():
        if not (math.isfinite(value) and low <= value <= high):
            raise InputError(
                f"{parameter.name} must be finite, from {low:g} to {high:g}, not {value}"
            )
        if value == 0 and parameter.positive:
            raise InputError(f"{parameter.name} must be above 0")
    return values
