"""The integrand of a model with sinusoids."""

from typing import Any

import numpy as np

from qso_dask.evidence.boxes import Indices
from qso_dask.evidence.frequencies import Frequencies
from qso_dask.evidence.integral import Stream
from qso_dask.evidence.pair_search import PairSearch
from qso_dask.evidence.period_search import PeriodSearch
from qso_dask.evidence.posterior import STANDARD_NORMAL, UNIT_INTERVAL, Axis, Batch, Posterior
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Likelihood


class PeriodicPosterior(Posterior):
    """The coordinates after the noise are quantiles of a searched map of the frequencies.

    Each peak thus takes up as much room as it has mass, and the sampler sees one broad hill. Linear
    coefficients without a closed form follow, in units of their spread in the frequency's box.
    """

    def __init__(
        self, likelihood: Likelihood, priors: dict[str, Any], stream: Stream, effort: float
    ) -> None:
        super().__init__(likelihood, priors)
        self._grid = Frequencies(likelihood.curve, priors["period"], effort)
        self._search = PeriodSearch(self, self._grid, stream, effort)
        self._frequencies = (
            self._search.sampler
            if self.model.mean.count == 1
            else PairSearch(self, self._grid, self._search, effort)
        )
        self._known = np.empty((11, 0))
        self._slots = np.full(self._search.sampler.boxes.table.shape[1], -1)

    def _other_axes(self) -> list[Axis]:
        linear = [] if self.model.linear else [STANDARD_NORMAL] * len(self.linear_sd)
        return [UNIT_INTERVAL] * self.model.mean.count + linear

    def __call__(self, z: Floats) -> Batch:
        values, log_prior = constrain(z, self.axes)
        first, second = len(self.model.noise), len(self.model.noise) + self.model.mean.count
        frequency, log_density, box = self._frequencies(values[first:second])
        log_prior += self._grid.log_prior(frequency.ravel()).reshape(frequency.shape).sum(axis=0)
        log_prior -= log_density
        if self.model.linear:
            return self.evaluate(values[:first], frequency, NO_ROWS, log_prior)
        solved = solve_linear(self._conditional(box), self.linear_sd, values[second:])
        # Under the box's Gaussian likelihood, marginal / likelihood is prior / posterior.
        return self.evaluate(
            values[:first], frequency, solved[2:], log_prior + solved[0] - solved[1]
        )

    def _conditional(self, box: Indices) -> Floats:
        new = np.unique(box[self._slots[box] < 0])
        if len(new):
            boxes = self._search.sampler.boxes.take(new)
            noise = constrain(
                self._search.anchors.take(boxes.tag, axis=1), self.axes[: len(self.model.noise)]
            )[0]
            self._slots[new] = self._known.shape[1] + np.arange(len(new))
            self._known = np.hstack((self._known, self._search.conditional(boxes.centre, noise)))
        return self._known.take(self._slots[box], axis=1)
