"""The rough height of any pair of a grid's cells, at a cost that no epoch adds to."""

import numpy as np

from qso_dask.inference.integrand import Integrand
from qso_dask.inference.ranking import Indices
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.kernels import scan as rows
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.scan import pair_gains
from qso_dask.models.likelihood import NO_ROWS

_NO_NOISE = np.empty((0, 1))


class PairGains:
    """Heights are ln posterior densities of two sinusoids in white noise, less a constant."""

    def __init__(self, integrand: Integrand, grid: Frequencies) -> None:
        self._integrand, self._grid = integrand, grid
        self._likelihood = likelihood = integrand.likelihood
        self._trace = trace = likelihood.trace(_NO_NOISE)
        self.sums, self._differences = np.empty((2, 2, 2 * grid.size - 1))
        """The first is the window function at the sums of two centres."""
        self.singles = np.empty(grid.size)
        """The height of one sinusoid at each centre."""
        for piece in grid.pieces():
            start, stop = piece.start, piece.start + piece.size
            products = piece.scan(likelihood, trace, lambda chunk: chunk)
            marginal = solve_linear(products, integrand.linear_sd[:3], NO_ROWS)[0]
            self.singles[start:stop] = marginal + piece.log_prior_at_centres
            self._last = piece.start, self._table(products, piece.log_prior_at_centres)
            # The squares of the waves give the window at twice their frequency. So the centres give
            # it at every other sum of two centres, and the points midway between them at the rest.
            self.sums[:, 2 * start : 2 * stop : 2] = _double_window(products)
            between = self.sums[:, 2 * start + 1 : 2 * stop : 2]
            midway = piece.scan(likelihood, trace, _double_window, piece.low + grid.step)
            between[:] = midway[:, : between.shape[1]]
            rising = piece.scan(likelihood, trace, _window, start * grid.step)
            self._differences[:, grid.size - 1 :][:, start:stop] = rising
            self._differences[:, grid.size - 1 :: -1][:, start:stop] = rising * [[1], [-1]]

    def across(self, cells: Indices, piece: Frequencies) -> Floats:
        """A row for each of `cells`, paired with each cell of `piece`."""
        if self._last[0] != piece.start:
            products = piece.scan(self._likelihood, self._trace, lambda chunk: chunk)
            self._last = piece.start, self._table(products, piece.log_prior_at_centres)
        starts = np.array([np.full(len(cells), piece.start), np.zeros_like(cells)])
        return self._gains(cells, self._last[1], starts, piece.size)

    def around(self, fixed: Indices, moving: Indices) -> Floats:
        """A row for each of `fixed`, paired with three cells about that of `moving`."""
        starts = (moving - 1).clip(0, self._grid.size - 3)
        seconds = self._at((starts[:, None] + np.arange(3)).ravel())
        return self._gains(fixed, seconds, np.array([starts, 3 * np.arange(len(fixed))]), 3)

    def _gains(self, cells: Indices, seconds: Floats, starts: Indices, count: int) -> Floats:
        windows = self.sums, self._differences
        return pair_gains(self._at(cells), seconds, *windows, cells, starts, count)

    def _at(self, cells: Indices) -> Floats:
        if self._last[1].shape[1] == self._grid.size:
            return self._last[1].take(cells, axis=1)
        frequency = self._grid.at(cells)
        products = self._likelihood.products(np.empty((0, len(cells))), frequency[None])
        return self._table(products, self._grid.log_prior(frequency))

    def _table(self, products: Floats, log_prior: Floats) -> Floats:
        """What `pair_gains` takes of each frequency."""
        mean_sd, wave_sd = self._integrand.linear_sd[:2]
        scale = (products[rows.ONE_ONE, 0] + mean_sd**-2) ** -0.5
        cos, sin, y = (products[k] * scale for k in (rows.COS_ONE, rows.SIN_ONE, rows.Y_ONE))
        singles = [
            products[rows.COS_COS] - cos * cos + wave_sd**-2,
            products[rows.SIN_COS] - sin * cos,
            products[rows.SIN_SIN] - sin * sin + wave_sd**-2,
            products[rows.Y_COS] - y * cos,
            products[rows.Y_SIN] - y * sin,
            cos,
            sin,
            log_prior - 2 * np.log(wave_sd) + np.log(self._grid.step),
        ]
        return np.array(singles)


def _window(products: Floats) -> Floats:
    return 0.5 * products[[rows.COS_ONE, rows.SIN_ONE]]


def _double_window(products: Floats) -> Floats:
    return np.array([(products[rows.COS_COS] - products[rows.SIN_SIN]) / 2, products[rows.SIN_COS]])
