"""The search over a lag, whose likelihood has cusps, and modes wherever one band falls in gaps."""

from itertools import product
from typing import Any

import numpy as np

from qso_dask.inference.axes import UNIT_INTERVAL
from qso_dask.inference.integral import Integral
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.proposal import Proposal
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import temper
from qso_dask.models.families import AsinhUniform, Uniform
from qso_dask.models.likelihood import Likelihood

_CELLS = 320
_OF_PRIOR, _OF_SAMPLES, _OF_SCAN, _OF_WINGS = 0.08, 0.4, 0.32, 0.2
"""The shares of the coordinate that follow each; the wings are the scan's square root."""
_EFFECTIVE = 64.0
_MOVED = 0.1
"""If the evidence moves by this many dex after a scan, it is worth another."""


def scans_lag(priors: dict[str, Any]) -> bool:
    return isinstance(priors.get("lag"), AsinhUniform | Uniform)


class LagIntegrand(Integrand):
    """After a first integral the lag is scanned, and its coordinate is stretched over the peaks.

    The posterior is then close to a standard normal along it, however many modes it has.
    """

    def __init__(self, likelihood: Likelihood, priors: dict[str, Any], effort: float) -> None:
        super().__init__(likelihood, priors)
        self._names = [parameter.name for parameter in self.model.noise]
        self._row, self._cells = self._names.index("lag"), round(_CELLS * min(effort, 8))
        self.axes[self._row] = UNIT_INTERVAL.row
        self._stretch(np.full(self._cells, 1 / self._cells))
        self._start: Proposal | None = None
        self._before = np.inf

    def _stretch(self, shares: Floats) -> None:
        """Each of the cells, of equal prior, gets this share of the coordinate."""
        self._shares, self._ends = shares, np.append(0, shares.cumsum())
        self._log_ratios = -np.log(shares * self._cells)

    def _cell(self, unit: Floats) -> Any:
        return np.searchsorted(self._ends[1:-1], unit)

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        values, log_prior = super().constrain(z)
        cell = self._cell(unit := values[self._row])
        fraction = (cell + (unit - self._ends[cell]) / self._shares[cell]) / self._cells
        values[self._row] = self.priors["lag"].quantile(fraction)
        return values, log_prior + self._log_ratios[cell]

    def explore(self, uniform: Floats) -> tuple[Floats, Floats]:
        return self._start.draw(uniform, 1) if self._start else super().explore(uniform)

    def revise(self, z: Floats, integral: Integral) -> bool:
        if abs(integral.log10_evidence - self._before) < _MOVED:
            return False
        self._before, row = integral.log10_evidence, self._row
        weight = temper(np.log(integral.weight + 1e-300), _EFFECTIVE)[0]
        fitted = Proposal.single(z, weight)
        cell = self._cell(super().constrain(z)[0][row])
        seen = np.convolve(np.bincount(cell, weight, self._cells), [1, 2, 1], "same")
        peaks = np.exp((height := self._scan(fitted.centres[0])) - height.max())
        parts = np.ones(self._cells), seen, peaks, np.sqrt(peaks)
        shares = _OF_PRIOR, _OF_SAMPLES, _OF_SCAN, _OF_WINGS
        self._stretch(
            np.sum([s * own / own.sum() for s, own in zip(shares, parts, strict=True)], 0)
        )
        covariance, centres = fitted.factors @ fitted.factors.mT, fitted.centres.copy()
        covariance[:, row] = covariance[:, :, row] = centres[:, row] = 0
        covariance[:, row, row] = 1
        start = Proposal(np.array([0.7, 0.3]), centres, np.linalg.cholesky(covariance))
        self._start = start.backed_by(Proposal.prior(len(z)))
        return True

    def _scan(self, centre: Floats) -> Floats:
        """The highest ln density in each cell, over a few values of the other parameters.

        At a lag that was missed, the bands would seem less their own, and any smoothing may hold.
        """
        own = self._names.index("own")
        choices = {own: [centre[own], min(centre[own] - 1.5, 0.0)]}
        if "smoothing" in self._names:
            smoothing = self._names.index("smoothing")
            choices[smoothing] = [centre[smoothing], centre[smoothing] - 1.2, 1.2]
        settings = np.array(list(product(*choices.values()))).T
        z = centre[:, None].repeat(settings.shape[1], axis=1)
        z[list(choices)], z[self._row] = settings, 0
        values, log_prior = (x.repeat(self._cells, axis=-1) for x in Integrand.constrain(self, z))
        # Each setting takes another place within the cells.
        places = np.arange(self._cells) + (np.arange(z.shape[1])[:, None] + 0.5) / z.shape[1]
        values[self._row] = self.priors["lag"].quantile(places.ravel() / self._cells)
        density = self.evaluate(values, values[:0], values[:0], log_prior).log_density
        return np.asarray(np.fmax(density, -1e300).reshape(-1, self._cells).max(axis=0))
