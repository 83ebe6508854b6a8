"""Importance sampling of noise that looks periodic.

A simulated curve is a function of n standard normals, its prediction errors. At one frequency the
whitened cosine and sine span a plane, which holds a share s of those normals' sum of squares. Then

    excess = -(n - 2) / 2 * ln(1 - s)

is exactly exponential, and a false period is a rare, large excess at some frequency. So choose a
frequency of the grid, and draw its excess uniformly instead. One scan over the grid gives the
density of doing so, and with it the exact weight, whichever model the normals are then fed to.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.kernels import scan
from qso_dask.kernels.jit import Floats
from qso_dask.models.forecasts import standardised_residuals
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.model import Model
from qso_dask.models.simulation import simulate_mags

_LEAST_EXCESS = 2.0
_BY_PRIOR = 0.3
"""This share of the frequencies follows the prior; the rest, where false periods arise."""
_FLAT = 1e-8
"""A plane this thin, as at exactly one cycle a day, has no second direction to speak of."""


class Tilt:
    """For the times and errors of `cadence`, under the noise `values` of `model`.

    `priors` are those of the sinusoid that is searched for.
    """

    def __init__(
        self,
        cadence: LightCurve,
        model: Model,
        values: Mapping[str, float],
        priors: Mapping[str, Any],
    ) -> None:
        self._cadence, self._model, self._values = cadence, model, {**values, "mean": 0.0}
        self._grid = Frequencies(cadence, priors["period"])
        noise = np.array([[values[parameter.name]] for parameter in model.noise])
        self._trace = self._likelihood(cadence.mag).trace(noise)
        cos_cos, sin_cos, sin_sin, whole = self._scan(cadence.mag, _plane)
        area, spread = cos_cos * sin_sin - sin_cos**2, priors["amplitude"].scale ** 2
        self._cells = np.flatnonzero(area > _FLAT * whole**2)
        prior = np.exp(self._grid.log_prior_at_centres[self._cells])
        occam = (1 + spread * (cos_cos + sin_sin) + spread**2 * area)[self._cells] ** -0.5
        likely = prior * occam
        self._shares = _BY_PRIOR * prior / prior.sum() + (1 - _BY_PRIOR) * likely / likely.sum()

    def draw(
        self, rng: np.random.Generator, place: float, plain: float, reach: float
    ) -> tuple[Floats, float]:
        """Normals, and their weight, which is at most 1 / `plain`.

        `place` must be uniform between 0 and 1. Below `plain` it gives ordinary normals, and above
        it an excess that rises to `reach`.
        """
        normals, span = rng.standard_normal(len(self._cadence)), reach - _LEAST_EXCESS
        if not self._cells.size:
            return normals, 1.0
        if place >= plain:
            frequency = self._grid.centres[rng.choice(self._cells, p=self._shares)]
            excess = _LEAST_EXCESS + span * (place - plain) / (1 - plain)
            normals = self._turned(normals, frequency, excess)
        cadence = self._cadence
        mag = simulate_mags(self._model, self._values, cadence.time, cadence.mag_err, rng, normals)
        share = self._scan(mag, _share)[self._cells].clip(0, 1 - 1e-15)
        excesses = -(len(normals) - 2) / 2 * np.log1p(-share)
        within = (excesses >= _LEAST_EXCESS) & (excesses <= reach)
        density = (self._shares[within] * np.exp(excesses[within])).sum() / span
        return normals, 1 / (plain + (1 - plain) * float(density))

    def _turned(self, normals: Floats, frequency: float, excess: float) -> Floats:
        """With the same length, and the same directions within the plane and outside it."""
        time = self._cadence.time
        angle = 2 * np.pi * frequency * (time - time[0])
        basis: list[Floats] = []
        for column in (np.ones(len(time)), np.cos(angle), np.sin(angle)):
            white = standardised_residuals(self._model, self._values, self._curve(column))
            basis.append(_unit(white - _projection(white, basis)))
        inside = _projection(normals, basis[1:])
        rest = np.exp(-2 * excess / (len(time) - 2))
        direction = np.sqrt(1 - rest) * _unit(inside) + np.sqrt(rest) * _unit(normals - inside)
        return direction * np.sqrt(np.square(normals).sum())

    def _curve(self, mag: Floats) -> LightCurve:
        return LightCurve.unchecked(self._cadence.time, mag, self._cadence.mag_err)

    def _likelihood(self, mag: Floats) -> Likelihood:
        return Likelihood(self._model, self._curve(mag), level=0.0)

    def _scan(self, mag: Floats, reduce: Any) -> Floats:
        return self._grid.scan(self._likelihood(mag), self._trace, reduce)


def _plane(products: Floats) -> Floats:
    """The products of the cosine and the sine apart from the mean, and their whole power."""
    cos, sin, one = products[scan.COS_ONE], products[scan.SIN_ONE], products[scan.ONE_ONE]
    return np.array(
        [
            products[scan.COS_COS] - cos * cos / one,
            products[scan.SIN_COS] - sin * cos / one,
            products[scan.SIN_SIN] - sin * sin / one,
            products[scan.COS_COS] + products[scan.SIN_SIN],
        ]
    )


def _share(products: Floats) -> Floats:
    cos_cos, sin_cos, sin_sin, _ = _plane(products)
    mean = products[scan.Y_ONE] / products[scan.ONE_ONE]
    cos = products[scan.Y_COS] - mean * products[scan.COS_ONE]
    sin = products[scan.Y_SIN] - mean * products[scan.SIN_ONE]
    explained = sin_sin * cos * cos - 2 * sin_cos * cos * sin + cos_cos * sin * sin
    with np.errstate(divide="ignore", invalid="ignore"):  # only in cells that are left out
        return explained / ((cos_cos * sin_sin - sin_cos**2) * products[scan.Y_Y])


def _projection(vector: Floats, basis: list[Floats]) -> Floats:
    return sum(((vector * axis).sum() * axis for axis in basis), np.zeros(len(vector)))


def _unit(vector: Floats) -> Floats:
    return vector / np.sqrt(np.square(vector).sum())
