"""The integrand of a model with sinusoids."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qso_dask.inference.axes import UNIT_INTERVAL, Axis
from qso_dask.inference.integral import Batch, Integral, Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.proposal import Proposal
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.inference.searches.pair_search import PairSearch
from qso_dask.inference.searches.period_search import PeriodSearch
from qso_dask.inference.searches.wave_fits import WaveFits
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.jit import Floats
from qso_dask.models.likelihood import Likelihood

_MARKS = (np.arange(15) + 0.5) / 15


class PeriodicIntegrand(Integrand):
    """The coordinates after the noise are quantiles of a searched map of the frequencies.

    Each peak thus takes up as much room as it has mass, and the sampler sees one broad hill.
    """

    def __init__(
        self, likelihood: Likelihood, priors: dict[str, Any], stream: Stream, effort: float
    ) -> None:
        super().__init__(likelihood, priors)
        self._grid = Frequencies(likelihood.curve, priors["period"], effort)
        self._search = PeriodSearch(self, self._grid, stream, effort)
        self._waves = WaveFits(self, self._search, stream, effort)
        self._frequencies: Callable[[Floats], tuple[Floats, Floats, Any]] = self._search.sampler
        if self.model.mean.count > 1:
            self._frequencies = pairs = PairSearch(self, self._grid, self._search, stream, effort)
            self.doubt = float(pairs.incomplete)

    def revise(self, z: Floats, integral: Integral) -> bool:
        if not (n := len(self.model.noise)):
            return False
        marks = np.searchsorted(integral.weight.cumsum(), _MARKS)
        frequency = integral.batch.points.frequency.take(marks, axis=1)
        revised = self._search.revise(frequency, z[:n].take(marks, axis=1))
        self._frequencies = self._search.sampler
        return revised

    def excess_variance(self, found: Floats) -> float:
        (time, mag, variance), point = self.likelihood.data, self(found[:, None].copy()).points
        angle, (_, even, odd) = 2 * np.pi * point.frequency[0] * time, point.linear
        return float((mag - even * np.cos(angle) - odd * np.sin(angle)).var() - variance.mean())

    @property
    def emphasis(self) -> Floats:
        """Modes differ in frequency and in the waves, hardly in the noise."""
        n, emphasis = len(self.model.noise), super().emphasis
        emphasis[:n], emphasis[n] = 0.2, 3.0
        return emphasis

    def _other_axes(self) -> list[Axis]:
        return [UNIT_INTERVAL] * self.model.mean.count + super()._other_axes()

    def __call__(self, z: Floats) -> Batch:
        values, log_prior = self.constrain(z)
        first, second = len(self.model.noise), len(self.model.noise) + self.model.mean.count
        frequency, log_density, _ = self._frequencies(values[first:second])
        log_prior += self._grid.log_prior(frequency.ravel()).reshape(frequency.shape).sum(axis=0)
        return self.complete(values[:first], frequency, values[second:], log_prior - log_density)

    def explore(self, uniform: Floats) -> tuple[Floats, Floats]:
        """The noise starts near the search's anchors, and linear coefficients near their fits."""
        n, search = len(self.model.noise), self._search
        z, log_density = Proposal.prior(len(self.axes)).draw(uniform, 1)
        box = search.sampler(constrain(z[n : n + 1], self.axes[n : n + 1])[0])[2]
        z[:n] = (
            search.anchors.take(search.sampler.boxes.tag[box], axis=1)
            + z[:n] * search.spread[:, None]
        )
        log_density -= np.log(search.spread).sum()
        if not self.model.linear:
            linear, log_stretch = self._waves.near_fits(box, z[n + 1 :])
            centre, spread = self.level.guess(self.constrain(z[:n])[0])
            z[n + 1] = (linear[0] - centre) / spread
            z[n + 2 :] = linear[1:] / self.linear_sd[1:, None]
            log_density -= log_stretch - np.log(spread) - np.log(self.linear_sd[1:]).sum()
        return z, log_density
