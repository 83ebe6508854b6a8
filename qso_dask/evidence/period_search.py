"""Where one sinusoid's frequency may lie.

The whole grid is scanned under a few values of the noise parameters, the anchors. The first is the
noise without any sinusoid. A real signal leaves less noise, so whenever a leading peak would gain
from other values, these become another anchor. The result only shapes the proposal: an oversight
here costs samples, and shows in the error.
"""

from dataclasses import replace

import numpy as np

from qso_dask.evidence.adaptive import adapt
from qso_dask.evidence.boxes import (
    Boxes,
    BoxSampler,
    Indices,
    largest,
    log_sum,
    peaks,
    shares,
    slack_along,
)
from qso_dask.evidence.frequencies import Frequencies
from qso_dask.evidence.integral import Stream
from qso_dask.evidence.posterior import Posterior
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.parts import Sinusoids

_MAX_ANCHORS = 5
_CANDIDATES, _TRIALS = 6, 32
_WORTH_AN_ANCHOR = 0.02
"""The share of the evidence that a peak must stand to gain, or at least `_GAIN` in ln density."""
_GAIN = 1.5
_REWEIGHTED_CELLS = 600
_REWEIGHTINGS = 3


class PeriodSearch:
    """`sampler` covers the prior's whole range. The tag of a box is its best anchor."""

    def __init__(
        self, posterior: Posterior, grid: Frequencies, stream: Stream, effort: float
    ) -> None:
        self._posterior, self._grid, self._effort = posterior, grid, effort
        self._likelihood, self._linear_sd = posterior.likelihood, posterior.linear_sd[:3]
        self._axes = posterior.axes[: len(posterior.model.noise)]
        self.anchors = self._noise_alone(stream)
        height = self._scan(self.anchors)
        tag = np.zeros(grid.size, np.intp)
        while len(self._axes) and self.anchors.shape[1] < _MAX_ANCHORS * effort**0.5:
            anchor = self._better_noise(height, tag, stream)
            if anchor is None:
                break
            other = self._scan(anchor)
            tag[other > height] = self.anchors.shape[1]
            height, self.anchors = np.maximum(height, other), np.hstack((self.anchors, anchor))
        self.cells = height
        boxes = Boxes.build(grid.centres[None], grid.step, slack_along(height), height, tag)
        boxes = boxes.refined(self._box_heights, 0.05 / effort)
        # Tempered and prior shares bound the weights where the anchors misjudge a peak.
        log_width = np.log(boxes.width[0])
        cell = ((boxes.centre[0] - grid.low) / grid.step).astype(np.intp)
        prior = grid.log_prior_at_centres[cell] + log_width
        log_mass = boxes.log_bound
        share = (
            0.9 * shares(log_mass)
            + 0.08 * shares(0.6 * log_mass + 0.4 * prior)
            + 0.02 * shares(prior)
        )
        self.sampler = BoxSampler(boxes, share)

    def conditional(self, frequency: Floats, noise: Floats) -> Floats:
        """The filter's products, for the Gaussian that best describes the linear coefficients.

        Under volatility the weights depend on the residuals, so the two are iterated.
        """
        model = self._posterior.model
        filtered = self._likelihood.products(noise[: len(model.process.parameters)], frequency)
        for _ in range(0 if model.linear else _REWEIGHTINGS):
            linear = solve_linear(filtered, self._linear_sd, NO_ROWS)[2:]
            filtered = self._likelihood.products(noise, frequency, linear)
        return filtered

    def _marginal(self, filtered: Floats) -> Floats:
        return solve_linear(filtered, self._linear_sd, NO_ROWS)[0]

    def _heights(self, frequency: Floats, z: Floats) -> Floats:
        noise, log_prior = constrain(z, self._axes)
        log_prior += self._grid.log_prior(frequency[0])
        return np.nan_to_num(
            self._marginal(self.conditional(frequency, noise)) + log_prior, nan=-1e100
        )

    def _box_heights(self, frequency: Floats, tag: Indices) -> Floats:
        return self._heights(frequency, self.anchors.take(tag, axis=1))

    def _noise_alone(self, stream: Stream) -> Floats:
        if not len(self._axes):
            return np.empty((0, 1))
        model = replace(self._posterior.model, mean=Sinusoids(0))
        posterior = Posterior(Likelihood(model, self._likelihood.curve), self._posterior.priors)
        return adapt(posterior, stream, 1.0).centres[0, : len(self._axes), None].copy()

    def _scan(self, anchor: Floats) -> Floats:
        grid, model = self._grid, self._posterior.model
        noise, log_prior = constrain(anchor, self._axes)
        trace = self._likelihood.trace(noise[: len(model.process.parameters)])
        marginal = grid.scan(self._likelihood, trace, self._marginal)
        height = marginal + grid.log_prior_at_centres + log_prior
        if not model.linear:  # the scan is blind to volatility, so redo its promising cells
            count = int(_REWEIGHTED_CELLS * self._effort**2)
            cells = np.union1d(largest(height, count), largest(marginal, count // 2))
            cells = np.union1d(cells, largest(grid.log_prior_at_centres, count // 2))
            z = np.repeat(anchor, len(cells), axis=1)
            height[cells] = self._heights(grid.centres[None, cells], z)
        return height

    def _better_noise(self, height: Floats, tag: Indices, stream: Stream) -> Floats | None:
        """The noise parameters from which a leading peak gains most, if that matters."""
        grid, count = self._grid, int(_CANDIDATES * self._effort)
        cells = np.union1d(peaks(height, count), peaks(height - grid.log_prior_at_centres, count))
        # Within its cell, move each candidate to the top of the parabola through its neighbours.
        left, right = (
            height[(cells + side).clip(0, grid.size - 1)] - height[cells] for side in (-1, 1)
        )
        shift = (0.5 * (left - right) / np.minimum(left + right, -1e-9)).clip(-0.5, 0.5)
        frequency = np.repeat(grid.centres[cells] + grid.step * shift, _TRIALS)
        moves = 2 * stream.sobol(len(self._axes), _TRIALS) - 1
        moves[0] = 3 * (0.5 * moves[0] + 0.5) ** 2 * -1.6 + 0.3  # mostly towards less noise
        moves[1:] *= 1.5
        moves[:, 0] = 0
        z = (self.anchors[:, tag[cells], None] + moves[:, None]).reshape(len(moves), -1)
        trials = self._heights(frequency[None], z).reshape(-1, _TRIALS)
        best = trials.max(axis=1)
        worth = (best > trials[:, 0] + _GAIN) & (
            best > log_sum(height) + np.log(_WORTH_AN_ANCHOR / self._effort)
        )
        if not worth.any():
            return None
        winner = np.where(worth, best, -np.inf).argmax()
        return z[:, [winner * _TRIALS + trials[winner].argmax()]].copy()
