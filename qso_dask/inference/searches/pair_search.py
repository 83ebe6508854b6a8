"""Where the frequencies of two sinusoids may lie.

A row of the grid holds one frequency fixed and scans the other. The first rows are those of the
best single sinusoids. Each later batch takes the frequencies that made the best partners so far.
At regular times the best pairs have more aliases than rows can find, and those are added directly.
"""

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.integral import Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.ranking import Indices, largest, log_sum, peaks, shares
from qso_dask.inference.searches.boxes import Boxes, BoxSampler
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.inference.searches.pair_aliases import (
    alias_pairs,
    on_a_ridge,
    too_many_aliases,
    window_peaks,
)
from qso_dask.inference.searches.pair_gains import PairGains
from qso_dask.inference.searches.period_search import PeriodSearch
from qso_dask.kernels.cells import slack_along
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.registry import MODELS

_FIRST_PEAKS, _FIRST_CELLS = 64, 24
_LATER_BATCHES, _BATCH = 8, 16
_MAX_BOXES = 4000
_DEPTH = 11.0
_BACKGROUND, _THICK_BACKGROUND = 0.04, 0.2
_TOLERANCE = 0.4
_RIDGE_ROUNDS, _SURPRISE = 22, 0.7


class PairSearch:
    """Boxes for the promising pairs of cells, and a thin background for all the others.

    The background draws one frequency as a single sinusoid would, and the other from the prior.
    Where too many pairs are promising, it is thicker, and draws the other as a single sinusoid
    would from what the first leaves.
    """

    def __init__(
        self,
        integrand: Integrand,
        grid: Frequencies,
        single: PeriodSearch,
        stream: Stream,
        effort: float,
    ) -> None:
        self._integrand, self._grid, self._single = integrand, grid, single.sampler
        gains = PairGains(integrand, grid)
        pairs = self._promising(gains, effort)
        crowded = pairs.shape[1] >= int(_MAX_BOXES * effort**2)
        # At the centre of a cell on the diagonal the two sinusoids are one, which fits far worse.
        beside = np.unique(pairs[:, pairs[1] - pairs[0] == 1])
        self._keys = np.union1d(self._key(pairs), self._key(np.array([beside, beside])))
        pairs = np.array(np.divmod(self._keys, grid.size + 1))
        self._partner = self._second_search(stream, effort) if crowded else None
        self._background = _THICK_BACKGROUND if crowded else _BACKGROUND
        boxes = self._cells(gains, pairs).refined(self._heights, _TOLERANCE / effort, caution=1.0)
        window = window_peaks(grid, gains.sums)
        self.incomplete = crowded and too_many_aliases(window, effort)
        aliases = alias_pairs(grid, window, boxes, self._plain_heights, effort)
        if (pairs := self._cells_around(aliases)).size:
            self._keys = np.union1d(self._keys, self._key(pairs))
            boxes = Boxes(np.hstack((boxes.table, self._cells(gains, pairs).table)))
            boxes = boxes.refined(self._heights, _TOLERANCE / effort, caution=1.0)
        if aliases.size and on_a_ridge(grid, window, boxes):
            boxes = self._along_ridges(boxes, effort)
        self._sampler = BoxSampler(boxes, shares(boxes.log_bound))
        self._copies = np.log1p(boxes.tag)

    def __call__(self, uniform: Floats) -> tuple[Floats, Floats, Indices]:
        """Frequencies, and their ln density: infinite where a background point hits a box."""
        edge, grid = 1 - self._background, self._grid
        frequency, log_density, box = self._sampler(np.minimum(uniform / [[edge], [1]], 1.0))
        log_density += np.log(edge) - self._copies[box]
        rest = np.flatnonzero(uniform[0] > edge)
        first = self._single((uniform[:1, rest] - edge) / self._background)[0][0]
        if self._partner:
            pair = np.array([first, self._partner(uniform[1:, rest])[0][0]])
            other = self._partner.density(pair)
        else:
            pair = np.array([first, 1 / grid.prior.quantile(uniform[1, rest])])
            other = np.exp(grid.log_prior(pair.ravel())).reshape(2, -1)
        frequency[:, rest] = pair
        density = 0.5 * self._background * (self._single.density(pair) * other[::-1]).sum(axis=0)
        keys = self._key(((pair - grid.low) / grid.step).astype(np.intp))
        boxed = self._keys[np.searchsorted(self._keys[:-1], keys)] == keys
        log_density[rest] = np.where(boxed, np.inf, np.log(density))
        return frequency, log_density, box

    def _along_ridges(self, boxes: Boxes, effort: float) -> Boxes:
        """Split more warily, since slack understates a ridge. If that finds much, more may hide."""
        wary = boxes.refined(self._heights, _TOLERANCE / effort, caution=3.0, rounds=_RIDGE_ROUNDS)
        wary = wary.refined(self._heights, _TOLERANCE / effort, caution=1.0)
        self.incomplete |= log_sum(wary.log_mass) - log_sum(boxes.log_mass) > _SURPRISE * effort
        return wary

    def _second_search(self, stream: Stream, effort: float) -> BoxSampler:
        """For one sinusoid, in the curve less the best one."""
        integrand, boxes = self._integrand, self._single.boxes
        frequency, curve = boxes.centre[:, [boxes.height.argmax()]].copy(), self._grid.curve
        products = integrand.likelihood.products(np.empty((0, 1)), frequency)
        even, odd = solve_linear(products, integrand.linear_sd[:3], NO_ROWS)[3:]
        angle = 2 * np.pi * frequency[0] * integrand.likelihood.data[0]
        mag = curve.mag - even * np.cos(angle) - odd * np.sin(angle)
        rest = LightCurve.unchecked(curve.time, mag, curve.mag_err)
        single = Integrand(Likelihood(MODELS["sinusoid"], rest), integrand.priors)
        return PeriodSearch(single, self._grid, stream, effort).sampler

    def _key(self, pairs: Indices) -> Indices:
        return pairs.min(axis=0) * (self._grid.size + 1) + pairs.max(axis=0)

    def _cells(self, gains: PairGains, pairs: Indices) -> Boxes:
        """A box off the diagonal stands for its mirror image too, and has the tag 1."""
        near = (np.maximum(gains.around(*order), -1e100) for order in (pairs[::-1], pairs))
        slack = np.array([slack_along(heights)[:, 1] for heights in near])
        mirrored, centres = (pairs[0] != pairs[1]).astype(np.intp), self._grid.at(pairs)
        slack *= 2 - mirrored  # a centre on the diagonal says less of its cell
        # The prior can rise steeply across the first cell.
        rise = np.ptp(self._grid.log_envelope(self._grid.at(np.array([-0.5, 0]))))
        slack += rise * (pairs == 0)
        height = self._heights(centres, mirrored)
        return Boxes.build(centres, self._grid.step, slack, height, mirrored)

    def _cells_around(self, frequency: Floats) -> Indices:
        """The pairs of cells that are not yet boxes, of the four nearest to each of these pairs."""
        grid, corners = self._grid, np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[:, None]
        below = np.floor((frequency - grid.low) / grid.step - 0.5).astype(np.intp)
        pairs = (below[:, :, None] + corners).reshape(2, -1).clip(0, grid.size - 1)
        return np.array(np.divmod(np.setdiff1d(self._key(pairs), self._keys), grid.size + 1))

    def _heights(self, frequency: Floats, mirrored: Indices) -> Floats:
        return self._plain_heights(frequency) + np.log1p(mirrored)

    def _plain_heights(self, frequency: Floats) -> Floats:
        log_prior = self._grid.log_prior(frequency.ravel()).reshape(2, -1).sum(axis=0)
        noise = np.empty((0, frequency.shape[1]))
        return self._integrand.evaluate(noise, frequency, NO_ROWS, log_prior).log_density

    def _promising(self, gains: PairGains, effort: float) -> Indices:
        """The pairs of cells, each once, whose height is within reach of the best."""
        grid = self._grid
        # A peak between the centres of cells loses up to about this share of its height.
        loss = 2 * (grid.step * grid.curve.baseline) ** 2
        partner, most = gains.singles, int(_MAX_BOXES * effort**2)
        first = np.union1d(
            peaks(partner, int(_FIRST_PEAKS * effort)), largest(partner, _FIRST_CELLS)
        )
        queue = np.array_split(first, -(-len(first) // _BATCH))
        partner[:], order = -np.inf, np.full(grid.size, grid.size, np.int32)
        found, best, later, scanned = np.empty((3, 0)), -np.inf, _LATER_BATCHES * effort, 0
        while queue:
            batch = queue.pop()
            order[batch], scanned = scanned + np.arange(len(batch)), scanned + len(batch)
            for piece in grid.pieces():
                heights, own = gains.across(batch, piece), partner[piece.start :][: piece.size]
                column = heights.max(axis=0)
                own[:], best = np.maximum(own, column), max(best, column.max())
                floor = best - _DEPTH - loss * max(best, 0.0)
                columns = np.flatnonzero(column > floor)
                heights, columns = heights.take(columns, axis=1), piece.start + columns
                new = np.flatnonzero((heights > floor) & (order[batch, None] <= order[columns]))
                row, index = np.divmod(new[largest(heights.take(new), most)], len(columns))
                found = np.hstack((found, [batch[row], columns[index], heights[row, index]]))
                found = found.take(largest(found[2], most), axis=1)
            if not queue and later > 0:
                waiting = np.flatnonzero((partner > floor) & (order == grid.size))
                waiting = waiting[largest(partner[waiting], _BATCH // 2)]
                leads = peaks(partner, _BATCH - len(waiting), order == grid.size)
                queue = [np.union1d(waiting, leads)] if len(waiting) + len(leads) else []
                later -= 1
        return np.sort(found[:2].compress(found[2] > floor, axis=1), axis=0).astype(np.intp)
