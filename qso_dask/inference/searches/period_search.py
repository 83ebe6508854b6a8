"""Where one sinusoid's frequency may lie.

The whole grid is scanned under a few values of the noise parameters, the anchors. The first is the
noise without any sinusoid. A real signal leaves less noise, so whenever a leading peak would gain
from other values, these become another anchor. Each scan is refined by itself: under less noise a
peak is narrower, and can hide between the centres of cells at which another anchor is higher. The
result shapes only the proposal, which covers every frequency of the prior.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from qso_dask.inference.adaptive import find_modes
from qso_dask.inference.integral import Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.plan import plan_for
from qso_dask.inference.ranking import Indices, largest, log_sum, shares
from qso_dask.inference.searches.boxes import Boxes, BoxSampler
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.inference.starts import short_time_scales
from qso_dask.kernels.cells import log_line, merge_faint, slack_along
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import Sinusoids

_MAX_ANCHORS = 6
_CANDIDATES, _TRIALS, _LADDER = 6, 32, 6
_WORTHY_GAIN, _WORTHY_SHARE = 1.5, 0.02
"""A new anchor must raise a peak by this ln density, and to this share of the evidence."""
_REWEIGHTED_CELLS, _REWEIGHTINGS = 400, 3
_SLOW_CYCLES = 16
"""Sinusoids with fewer cycles in the baseline can follow red noise, so they keep every cell."""
_SHARP = 0.1
"""A box that is this share of a cell, or less, is part of a peak."""
_FAINT = -12.0
"""Runs of cells that are this far below the top, in ln density, become one box."""
_MOST_CELLS = 150_000
"""Of a larger grid, all but so many count as faint."""
_TOLERANCE = 0.05
_FINEST = 1e-8
"""The share of a cell below which two edges differ by rounding alone."""
_FILTERED_CELLS = 4096


class PeriodSearch:
    """`sampler` draws frequencies. The tag of each of its boxes is the box's best anchor.

    `anchors` are in the posterior's coordinates, and `spread` covers the noise about them.
    """

    def __init__(
        self, integrand: Integrand, grid: Frequencies, stream: Stream, effort: float
    ) -> None:
        self._integrand, self._grid, self._effort = integrand, grid, effort
        self._likelihood, self._linear_sd = integrand.likelihood, integrand.linear_sd[:3]
        alone, self.spread = self._noise_alone(stream)
        self.anchors, self._peaks = alone[:, :0], np.empty((2, 0))
        self._cells: list[Floats] = []
        self._top = self._total = -np.inf
        """The highest ln density, and the highest ln sum of the densities, of the scans so far."""
        for anchor in alone.T:
            self._add(anchor[:, None].copy())
        while len(alone) and self.anchors.shape[1] < _MAX_ANCHORS * effort**0.5:
            if (better := self._better_noise(stream)) is None:
                break
            self._add(better)
        self.sampler = self._map()

    def revise(self, frequency: Floats, z: Floats) -> bool:
        """Scan again, and say so, if these posterior draws fit far better than any anchor does."""
        own = self._heights(frequency, z)
        gain = np.sort(own - self._under_anchors(frequency[0]).max(axis=0))
        if gain[len(gain) // 2] < _WORTHY_GAIN:
            return False
        self._add(z[:, [own.argmax()]].copy())
        self.sampler = self._map()
        return True

    def _add(self, anchor: Floats) -> None:
        """Scan under one more anchor, and note the frequency and height of its best peaks."""
        tag, total = self.anchors.shape[1], -np.inf
        for piece in self._grid.pieces():
            height = self._scan(anchor, piece)
            self._top, total = max(self._top, height.max()), np.logaddexp(total, log_sum(height))
            self._cells.append(self._boxes(piece, height, tag).table)
            if len(anchor):
                self._peaks = self._leading(np.hstack((self._peaks, piece.peaks(height))))
        self.anchors, self._total = np.hstack((self.anchors, anchor)), max(self._total, total)

    def _leading(self, peaks: Floats) -> Floats:
        """The highest, and those that would be but for the prior."""
        (frequency, top), count = peaks, int(_CANDIDATES * self._effort)
        plain = top - self._grid.log_envelope(frequency)
        return peaks.take(np.union1d(largest(top, count), largest(plain, count)), axis=1)

    def noise(self, tag: Indices) -> Floats:
        """The noise parameters of these anchors."""
        return self._integrand.constrain(self.anchors.take(tag, axis=1))[0]

    def conditional(self, frequency: Floats, noise: Floats, reweigh: bool = True) -> Floats:
        """The filter's products, for a Gaussian that describes the linear coefficients.

        Outliers and a volatility weigh epochs by their residuals, so `reweigh` iterates the two.
        """
        model = self._integrand.model
        products = self._likelihood.products(noise[: model.n_steady], frequency)
        for _ in range(_REWEIGHTINGS if reweigh and not model.linear else 0):
            linear = solve_linear(products, self._linear_sd, NO_ROWS)[2:]
            products = self._likelihood.products(noise, frequency, linear)
        return products

    @property
    def _slow(self) -> float:
        return self._grid.low + _SLOW_CYCLES / max(self._grid.curve.baseline, 1e-9)

    def _boxes(self, grid: Frequencies, height: Floats, tag: int) -> Boxes:
        """A scan of one piece, with each run of faint cells as one box."""
        slack, faint = slack_along(height[None])[0], self._top + _FAINT
        if (spare := grid.size - _MOST_CELLS * grid.size // self._grid.size) > 0:
            faint = max(faint, np.partition(height + 2 * slack, spare)[spare])
        kept = grid.centres < self._slow
        if not self._integrand.model.linear:  # these heights are rough
            kept[largest(height + slack, int(_REWEIGHTED_CELLS * self._effort))] = True
        starts, (level, slack) = merge_faint(height, slack, kept, faint)
        cells: Floats = np.concatenate((starts[1:], [grid.size])) - starts.astype(float)
        centre, width = grid.low + (starts + cells / 2) * grid.step, cells * grid.step
        return Boxes.build(centre[None], width, slack, level, tag)

    def _map(self) -> BoxSampler:
        grid, linear = self._grid, self._integrand.model.linear
        boxes = Boxes(np.hstack(self._cells)).refined(
            self._box_heights, _TOLERANCE / self._effort if linear else 1.0, caution=2.0
        )
        if self.anchors.shape[1] > 1:
            boxes = boxes.highest(_FINEST * grid.step)

        centre, width = boxes.centre[0], boxes.width[0]
        edges = np.append(centre - width / 2, centre[-1] + width[-1] / 2)
        prior = log_line(width, 0.0, 1.0) + grid.log_envelope(np.sqrt(edges[1:] * edges[:-1]))
        gain = boxes.log_bound - prior
        # The tempered shares bound the weights where the anchors misjudge a peak.
        if linear:
            share = (
                0.9 * shares(prior + gain)
                + 0.08 * shares(prior + 0.6 * gain)
                + 0.02 * shares(prior)
            )
        else:
            # Slow sinusoids have modes that no scan sees. A smooth map leaves those undistorted.
            share = (
                0.3 * shares(prior + gain)
                + 0.4 * shares(prior + 0.25 * gain)
                + 0.05 * shares(prior + np.log(centre))
            )
            low = (centre < self._slow) & (width > _SHARP * grid.step)
            share[low] = (0.25 + share[low].sum()) * shares(np.log(width / centre)[low])
        return BoxSampler(boxes, share / share.sum())

    def _marginal(self, products: Floats) -> Floats:
        return solve_linear(products, self._linear_sd, NO_ROWS)[0]

    def _heights(self, frequency: Floats, z: Floats) -> Floats:
        noise, log_prior = self._integrand.constrain(z)
        log_prior += self._grid.log_prior(frequency[0])
        return np.fmax(self._marginal(self.conditional(frequency, noise)) + log_prior, -1e100)

    def _box_heights(self, frequency: Floats, tag: Indices) -> Floats:
        return self._heights(frequency, self.anchors.take(tag, axis=1))

    def _under_anchors(self, frequency: Floats) -> Floats:
        """The heights over (anchor, frequency)."""
        tags = np.arange(self.anchors.shape[1])
        each = self._box_heights(np.tile(frequency, (1, len(tags))), tags.repeat(len(frequency)))
        return each.reshape(len(tags), -1)

    def _noise_alone(self, stream: Stream) -> tuple[Floats, Floats]:
        n = len(self._integrand.model.noise)
        if not n:
            return np.empty((0, 1)), np.empty(0)
        model = _without_sinusoids(self._integrand.model)
        integrand = Integrand(Likelihood(model, self._likelihood.curve), self._integrand.priors)
        modes = find_modes(integrand, stream, plan_for(model)._replace(restarts=0))
        modes.sort(key=lambda mode: -mode.log_evidence)
        # The last component of a proposal is the wide one.
        spread = 0.7 * np.sqrt((modes[0].proposal.factors[-1, :n] ** 2).sum(axis=1))
        return np.column_stack([mode.proposal.centres[-1, :n] for mode in modes[:2]]), spread

    def _scan(self, anchor: Floats, grid: Frequencies) -> Floats:
        model = self._integrand.model
        noise, log_prior = self._integrand.constrain(anchor)
        if self._likelihood.has_one_state:
            marginal = grid.scan(self._likelihood, self._likelihood.trace(noise), self._marginal)
        else:  # a trace describes only one state
            parts = np.array_split(grid.centres[None], 1 + grid.size // _FILTERED_CELLS, axis=1)
            products = (self.conditional(f, noise.repeat(f.size, 1), reweigh=False) for f in parts)
            marginal = np.concatenate([self._marginal(part) for part in products])
        height = marginal + grid.log_prior_at_centres + log_prior
        if not model.linear:  # the scan is blind to outliers and volatility: redo its best cells
            count = int(_REWEIGHTED_CELLS * self._effort**1.5)
            cells = np.union1d(largest(height, count), largest(marginal, count // 2))
            # Their peaks can be far narrower than a cell, and show at neither centre.
            crest, top = grid.peaks(height)
            crest = crest[largest(top, count // 8)]
            frequency = np.append(grid.centres[cells], crest)
            exact = self._heights(frequency[None], anchor.repeat(len(frequency), axis=1))
            height[cells] = exact[: len(cells)]
            holding = ((crest - grid.low) / grid.step).astype(np.intp).clip(0, grid.size - 1)
            height[holding] = np.maximum(height[holding], exact[len(cells) :])
        return height

    def _better_noise(self, stream: Stream) -> Floats | None:
        """The noise parameters from which a leading peak gains most, if that matters."""
        frequency = self._peaks[0]
        tag = self._under_anchors(frequency).argmax(axis=0)
        # Moves reach 1.5 prior widths, but the amplitude may fall by 4.5. The first stays put.
        moves = 3 * stream.sobol(len(self._integrand.model.noise), _TRIALS) - 1.5
        moves[0] = 0.3 - 4.8 * (moves[0] / 3 + 0.5) ** 2
        moves[:, 0] = 0
        moves[:, -_LADDER:] = 0
        z = self.anchors[:, tag, None] + moves[:, None]
        for k, ladder in short_time_scales(self._integrand, _LADDER).items():
            z[k, :, -_LADDER:] = ladder
        z = z.reshape(len(moves), -1)
        trials = self._heights(np.repeat(frequency, _TRIALS)[None], z).reshape(-1, _TRIALS)
        best, enough = trials.max(axis=1), self._total + np.log(_WORTHY_SHARE / self._effort)
        worthy = (best > trials[:, 0] + _WORTHY_GAIN) & (best > enough)
        if not worthy.any():
            return None
        winner = np.where(worthy, best, -np.inf).argmax()
        return z[:, [winner * _TRIALS + trials[winner].argmax()]].copy()


@lru_cache
def _without_sinusoids(model: Model) -> Model:
    return replace(model, mean=Sinusoids(0), priors={})
