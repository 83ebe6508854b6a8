"""The grid of frequencies that covers a period prior, and that prior's density."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.cost import MAX_CYCLES, checked_cycles
from qso_dask.kernels.cells import crests, local_maxima, log_line
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.scan import LOG_DET, Y_Y, scan
from qso_dask.models.families import Bounded, Periodogram
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.registry import MODELS

OVERSAMPLING = 4
"""Grid cells in 1 / baseline, the width of a peak."""
_MIN_CELLS, _MAX_CELLS = 256, 3.4 * MAX_CYCLES
_CHUNK, _PIECE = 2048, 2**18
_WAVE_ALONE = np.array([1e-9, 1e4, 1e4])


class Frequencies:
    """Equal cells from 1 / `prior.high` to 1 / `prior.low`, or one of the `pieces` of those."""

    def __init__(self, curve: LightCurve, prior: Bounded, effort: float = 1.0) -> None:
        self.curve, self.prior, self.low = curve, prior, 1 / prior.high
        span = 1 / prior.low - self.low
        cells = max(OVERSAMPLING * checked_cycles(prior, curve.baseline), _MIN_CELLS) * effort
        self.size = math.ceil(min(cells, _MAX_CELLS))
        self.step = span / self.size
        self.start = 0
        """The place of its first cell in the whole grid."""
        self._whole: Frequencies | None = None

    def pieces(self) -> Iterator[Frequencies]:
        """Parts of about equal size, each small enough for a few dozen arrays over its cells."""
        if self.size <= _PIECE:
            yield self
            return
        edges = np.linspace(0, self.size, 1 - self.size // -_PIECE).astype(int).tolist()
        for start, stop in pairwise(edges):
            piece = Frequencies(self.curve, self.prior)
            piece.low, piece.step = self.low + start * self.step, self.step
            piece.start, piece.size, piece._whole = start, stop - start, self
            yield piece

    def at(self, cells: NDArray[Any]) -> Floats:
        return self.low + self.step * (cells + 0.5)

    @cached_property
    def centres(self) -> Floats:
        return self.at(np.arange(self.size))

    def scan(
        self,
        likelihood: Likelihood,
        trace: Floats,
        reduce: Callable[[Floats], Floats],
        first: float | None = None,
    ) -> Floats:
        """`reduce` of the filter's result at every centre, under the traced noise.

        With `first`, the centres are shifted so as to start there.
        """
        first = self.low + self.step / 2 if first is None else first
        time, mag, _ = likelihood.data
        chunks = (
            scan(
                time,
                mag,
                trace,
                first + start * self.step,
                self.step,
                min(_CHUNK, self.size - start),
            )
            for start in range(0, self.size, _CHUNK)
        )
        return np.concatenate([reduce(chunk) for chunk in chunks], axis=-1)

    def peaks(self, height: Floats) -> tuple[Floats, Floats]:
        """The frequency and height of each peak of a scan, interpolated between the centres.

        A strong peak is far narrower than a cell, so that of equal aliases the centres would favour
        whichever happens to lie on one.
        """
        place, top = crests(height, local_maxima(height))
        return self.at(place), top

    def log_prior(self, frequency: Floats) -> Floats:
        """The ln prior density in frequency, at a flat array of them."""
        density = self.log_envelope(frequency)
        if isinstance(self.prior, Periodogram):
            filtered = self._unweighted.products(np.empty((0, len(frequency))), frequency[None])
            density += np.log(_power(filtered) / self._mean_power)
        return density

    @cached_property
    def log_prior_at_centres(self) -> Floats:
        density = self.log_envelope(self.centres)
        if isinstance(self.prior, Periodogram):
            density += np.log(self._periodogram / self._mean_power)
        return density

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        """Draws from the prior; a periodogram is taken as constant within each cell."""
        if not isinstance(self.prior, Periodogram):
            return 1 / self.prior.draw(rng, size)
        cells = rng.choice(self.size, size, p=self._periodogram / self._periodogram.sum())
        return self.low + self.step * (cells + rng.random(size))

    def log_envelope(self, frequency: Floats) -> Floats:
        """`log_prior`, without the power of a periodogram."""
        return log_line(frequency, *self.prior.log_density_in_frequency)

    @cached_property
    def _unweighted(self) -> Likelihood:
        time, mag = self.curve.time, self.curve.mag
        unit = LightCurve.unchecked(time, mag, np.ones(len(time)))
        return Likelihood(MODELS["sinusoid"], unit, level=float(mag.mean()))

    @cached_property
    def _mean_power(self) -> float:
        if self._whole:
            return self._whole._mean_power
        return sum(float(piece._periodogram.sum()) for piece in self.pieces()) / self.size

    @cached_property
    def _periodogram(self) -> Floats:
        return self.scan(self._unweighted, self._unweighted.trace(np.empty((0, 1))), _power)


def _power(filtered: Floats) -> Floats:
    """The classical Lomb-Scargle power: half the sum of squares that a sinusoid explains."""
    best = solve_linear(filtered, _WAVE_ALONE, NO_ROWS)[1]
    return np.maximum(best + 0.5 * (filtered[LOG_DET] + filtered[Y_Y]), 1e-30)
