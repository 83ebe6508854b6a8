"""First guesses at a sinusoid's coefficients where a volatility leaves them no closed form.

A volatility forgives a few large residuals. So at one frequency several different waves may each
fit some seasons closely, and each is a small mode far from the least-squares fit.
"""

import numpy as np

from qso_dask.inference.integral import Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.ranking import Indices, largest
from qso_dask.inference.searches.period_search import PeriodSearch
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Points

_CLIMBERS = 128
_CLIMB = ((32, 5.0), (12, 2.5), (8, 2.0), (8, 1.5))
"""The trials of each step of the climb, and their reach in standard deviations."""
_WIDTHS = np.array([1.3, 3.0])


class WaveFits:
    def __init__(
        self, integrand: Integrand, search: PeriodSearch, stream: Stream, effort: float
    ) -> None:
        self._likelihood, self._sd = integrand.likelihood, integrand.linear_sd
        self._search, self._stream, self._effort = search, stream, effort

    def near_fits(self, box: Indices, normals: Floats) -> tuple[Floats, Floats]:
        """Map `normals` to linear coefficients; also gives the ln Jacobian.

        Half lie close to the best fit in their box, and half far around the least-squares fit.
        """
        search, sd = self._search, self._sd
        used, index, hits = np.unique(box, return_inverse=True, return_counts=True)
        boxes = search.sampler.boxes.take(used)
        noise = search.noise(boxes.tag)
        plain = search.conditional(boxes.centre, noise, reweigh=False)
        products = np.hstack((search.conditional(boxes.centre, noise), plain))
        top = largest(hits, int(_CLIMBERS * self._effort))
        best, products[:, top] = self._climb(
            *(part.take(top, axis=1) for part in (boxes.centre, noise, plain))
        )

        solved = solve_linear(products, sd, NO_ROWS)
        peak, shift = solved[2:], np.zeros((len(sd), products.shape[1]))
        shift[:, top] = best - peak[:, top]
        # At the peak of a Gaussian, marginal / (likelihood * prior) measures its volume.
        widths = np.where(np.isfinite(sd), sd, (2 * np.pi) ** -0.5)  # as dense as a flat prior
        log_volume = solved[0] - solved[1] - self._log_prior(peak) + np.log(widths).sum()
        half = np.arange(len(box)) * 2 // len(box)
        column, width = index + half * len(used), _WIDTHS[half]
        drawn = solve_linear(products.take(column, axis=1), sd, normals * width)[2:]
        return drawn + shift[:, column], log_volume[column] + len(sd) * np.log(width)

    def _log_prior(self, linear: Floats) -> Floats:
        return -0.5 * ((linear / self._sd[:, None]) ** 2).sum(axis=0)

    def _climb(self, frequency: Floats, noise: Floats, products: Floats) -> tuple[Floats, Floats]:
        """For each column, the best coefficients of a random search, and the products there."""
        sd, size = self._sd, frequency.shape[1]
        best = solve_linear(products, sd, NO_ROWS)[2:]
        for trials, reach in _CLIMB:
            steps = reach * (2 * self._stream.sobol(len(sd), trials * size) - 1)
            steps[:, ::trials] = 0
            linear = solve_linear(np.repeat(products, trials, axis=1), sd, steps)[2:]
            grouped = linear.reshape(len(sd), size, trials)
            # The first trial is the reweighted fit; the others move over to the best so far.
            grouped[:, :, 1:] += best[:, :, None] - grouped[:, :, :1]
            grouped[:, :, 1] = best
            points = Points(
                linear, np.repeat(frequency, trials, axis=1), np.repeat(noise, trials, axis=1)
            )
            height = (self._likelihood(points) + self._log_prior(linear)).reshape(size, trials)
            best = linear.take(height.argmax(axis=1) + trials * np.arange(size), axis=1)
            products = self._likelihood.products(noise, frequency, best)
        return best, products
