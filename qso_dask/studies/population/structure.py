"""The ensemble structure function of the data, beside that of copies from the fitted population."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from qso_dask.curves.cleaning import spikes
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import ROW, Block, Floats, Indices, block_bounds
from qso_dask.curves.store import CurveStore
from qso_dask.kernels.ensemble import pair_sums
from qso_dask.models.priors import OU_STEMS
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import simulate_mags
from qso_dask.studies.population.draws import COPIES
from qso_dask.studies.population.relations import Fit

CURVES, SPIKE_SIGMAS = 3000, 5.0
"""The size of the sample at the usual effort, and the clipping of data and copies alike."""

_MOST_EPOCHS = 1_000_000
_EDGES = 10 ** np.arange(-3, 5.01, 0.25)
"""Of the bins of lag, in days."""
_FEWEST_CURVES, _LEAST_COVER = 8, 0.1
"""A bin of lag counts if so many curves, and this share of them, have pairs in it."""
_GROUPS = 3
_POOR = 2.5
"""An epoch whose error is over so many times its curve's median would only add noise."""


class Binned(NamedTuple):
    """The mean squared difference, less that of the error bars, in the bins of lag that count."""

    lag: Floats
    square: Floats
    covariance: Floats
    """From the scatter between the curves."""
    n_curves: Indices


class Ensemble:
    """Sums over pairs of epochs, for a sample of curves and for copies at their cadences."""

    def __init__(
        self, fit: Fit, curves: CurveStore, shuffled: Indices, seed: int, effort: float
    ) -> None:
        design = fit.draws.design
        places = shuffled[~np.isnan(fit.effective[shuffled])][: round(CURVES * effort)]
        sizes = curves.objects["n_epochs"][design.rows]
        room = np.searchsorted(sizes[places].cumsum(), _MOST_EPOCHS * effort)
        self.places = places = np.sort(places[: max(room, 10 * _FEWEST_CURVES)])
        rng, model, parts = np.random.default_rng(seed), fit.draws.model, []
        values = _copied_parameters(fit, places, rng)
        if design.bands:  # the reference alone is an OU process
            names, model = model.names, MODELS["ou_jitter"]
            values[..., names.index("sigma")] *= np.hypot(1, values[..., names.index("own")])
            values = values[..., [0, *map(names.index, model.names[1:])]]
        for start, stop in block_bounds(sizes[places]):
            own, stretch = (
                curves.pick(design.rows[places[start:stop]]),
                design.stretch[places[start:stop]],
            )
            own = [curve.only(0) for curve in own]
            mags = [[curve.mag for curve in own]]
            for table in values[start:stop].swapaxes(0, 1).tolist():
                named = (dict(zip(model.names, row, strict=True)) for row in table)
                pairs = zip(own, named, strict=True)
                mags.append([simulate_mags(model, x, c.time, c.mag_err, rng) for c, x in pairs])
            parts.append([_sums(own, np.concatenate(mag), stretch) for mag in mags])
        self._sums = np.concatenate(parts, axis=1)

    def binned(self, chosen: Any = slice(None)) -> tuple[Binned, Binned]:
        """Of the data of some of the curves, and of their copies.

        The copies' covariance is that of the data about them, if the population is right.
        """
        sums = self._sums[:, chosen]
        present = (sums[..., 0] > 0).all(axis=0)
        enough = present.sum(axis=0) >= max(_FEWEST_CURVES, _LEAST_COVER * len(present))
        sums, present = sums[:, :, enough], present[:, enough]
        # Each curve counts alike in each bin that it reaches, however many pairs it has there.
        each = np.where(present[..., None], sums[..., 1:] / sums[..., :1].clip(1), 0)
        count = present.sum(axis=0)

        def average(own: Floats, factor: float) -> Binned:
            lag, square = (own.sum(axis=(0, 1)) / (len(own) * count[:, None])).T
            misses = np.vstack((own[..., 1] - square) * present / count)
            return Binned(lag, square, factor * misses.T @ misses / len(own), count)

        return average(each[:1], 1.0), average(each[1:], 1 + 1 / COPIES)

    def rows(self, columns: dict[str, Floats]) -> Iterator[dict[str, Any]]:
        """For all the curves, and for each third of each column, given over the design's curves."""
        groups: list[tuple[str, float, float, Any]] = [("", np.nan, np.nan, slice(None))]
        for name, values in columns.items():
            own = values[self.places]
            if np.isnan(own).all():
                continue
            ends = np.nanquantile(own, np.linspace(0, 1, _GROUPS + 1))
            group = np.where(np.isnan(own), -1, np.searchsorted(ends[1:-1], own))
            groups += [(name, *pair, group == k) for k, pair in enumerate(pairwise(ends))]
        for name, low, high, chosen in groups:
            data, copies = self.binned(chosen)
            table = {"lag": data.lag, "curves": data.n_curves}
            for stem, binned in (("sf", data), ("predicted", copies)):
                error = np.sqrt(binned.covariance.diagonal())
                for end, step in (("", 0), ("_low", -1), ("_high", 1)):
                    table[stem + end] = np.sqrt((binned.square + step * error).clip(0))
            about = {"column": name, "from": float(low), "to": float(high)}
            for k in range(len(data.lag)):
                yield about | {key: column[k].item() for key, column in table.items()}


def _copied_parameters(fit: Fit, places: Indices, rng: np.random.Generator) -> Floats:
    """Sigma and tau are new draws from the population; the others are from each one's posterior."""
    draws = fit.draws
    values = np.empty((len(places), COPIES, len(draws.model.names)))
    for block in draws:
        _, ours, theirs = np.intersect1d(places, block.places, return_indices=True)
        values[ours] = block.copies[theirs]
    bell = fit.expected(places)[0]
    scatter = np.linalg.cholesky(bell.covariance) @ rng.standard_normal((len(places), 2, COPIES))
    logs = (bell.centre - draws.shift(places))[:, None] + scatter.swapaxes(1, 2)
    values[..., [draws.model.names.index(stem) for stem in OU_STEMS]] = 10**logs
    return values


def _sums(curves: list[LightCurve], mag: Floats, stretch: Floats) -> Floats:
    rows, sizes = np.zeros(len(mag), ROW), [len(curve) for curve in curves]
    rows["time"] = np.concatenate([curve.time for curve in curves]) / stretch.repeat(sizes)
    rows["mag"], rows["mag_err"] = mag, np.concatenate([curve.mag_err for curve in curves])
    block = Block(rows, np.arange(len(sizes), dtype=np.uint16).repeat(sizes), len(sizes))
    block = block.where(rows["mag_err"] <= _POOR * block.median(rows["mag_err"]))
    kept = block.where(~spikes(block, SPIKE_SIGMAS, error_scale=1.0))
    time, mag, error = (kept.rows[name].copy() for name in ("time", "mag", "mag_err"))
    return pair_sums(time, mag, error**2, kept.stops.astype(np.int64), _EDGES)
