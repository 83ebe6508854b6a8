"""The coarse cuts of Andrae et al. 2013, and the optional clipping, binning and error changes."""

from collections.abc import Callable

import numpy as np

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.options import Cuts
from qso_dask.curves.quality import night_clock
from qso_dask.curves.rows import Block, Floats, Indices, Mask, Reason, Rows, reject

DECADE_DAYS = 3652.5
MAX_DAYS = 1e100
"""A larger time counts as infinite, as sums of such would be."""
LONE_MAX_EPOCHS = 3
CLIP_NEIGHBOURS = 3
MIN_NEGATIVE_ROWS = 5
MAD_TO_SIGMA = 1.4826
LOUD_SCATTER, SLOW_STEP = 0.5, 0.2
"""A robust scatter in mag; and a mean step between epochs, as a share of `max_deviation`."""


def cut_rows(rows: Rows, cuts: Cuts, survey_range: tuple[float, float] | None = None) -> None:
    """Apply the cuts that look at one row at a time."""
    time, error = rows["time"], rows["mag_err"]
    finite = (np.abs(time) < MAX_DAYS) & np.isfinite(rows["mag"]) & np.isfinite(error)
    reject(rows, ~finite, Reason.MISSING_VALUE)
    for first, last in filter(None, (survey_range, cuts.time_range)):
        reject(rows, (time < first) | (time > last), Reason.OUTSIDE_TIME_RANGE)
    reject(rows, error <= 0, Reason.ERROR_NOT_POSITIVE)
    if cuts.max_error:
        reject(rows, error > cuts.max_error, Reason.ERROR_TOO_LARGE)


def cut_difference_flux(block: Block, max_negative: float) -> Mask:
    """Drop the curves with too many negative fluxes to be total flux, and say which they are."""
    reason = block.rows["reason"]
    negative = block.sum(reason == Reason.NEGATIVE_FLUX)
    suspect = (negative >= MIN_NEGATIVE_ROWS) & (negative > max_negative * block.counts)
    reject(block.rows, suspect[block.curve], Reason.DIFFERENCE_FLUX)
    return suspect


def cut_curves(block: Block, cuts: Cuts, one_row_a_time: bool = False) -> None:
    """Apply the cuts that compare a row with the rest of its curve."""
    max_gap, max_deviation = cuts.max_gap, cuts.max_deviation
    if not cuts.keep_repeats:
        _cut(block, Reason.REPEATED_ROW, lambda kept: _repeated(kept, one_row_a_time))
    if max_gap and not cuts.time_range:
        _cut(block, Reason.LONE_EPOCH, lambda kept: _lone(kept, max_gap))
    if max_deviation:
        _cut(block, Reason.FAR_FROM_MEDIAN, lambda kept: _far(kept, max_deviation))


def finish(block: Block, cuts: Cuts) -> tuple[Block, Block]:
    """Clip, scale errors, bin and floor errors, in that order: the epochs and the dropped rows."""
    if sigmas := cuts.clip:
        _cut(block, Reason.CLIPPED, lambda kept: spikes(kept, sigmas, cuts.error_scale))
    good = block.rows["reason"] == Reason.KEPT
    kept = block.where(good)
    kept.rows["mag_err"] *= cuts.error_scale
    if cuts.bin:
        kept = _binned(kept, cuts.bin)
    kept.rows["mag_err"] = np.maximum(kept.rows["mag_err"], cuts.error_floor)
    return kept, block.where(~good)


def _cut(block: Block, reason: Reason, rule: Callable[[Block], Mask]) -> None:
    good = block.rows["reason"] == Reason.KEPT
    if good.any():
        bad = rule(block if good.all() else block.where(good))
        block.rows["reason"][np.flatnonzero(good)[bad]] = reason


def _repeated(block: Block, one_row_a_time: bool) -> Mask:
    names = ("time",) if one_row_a_time else ("time", "mag", "mag_err")
    return np.logical_and.reduce([block.step(block.rows[name]) == 0 for name in names])


def _far(block: Block, limit: float) -> Mask:
    """The limit grows for a loud, slow curve, whose tau would be cut short with its peaks."""
    mag = block.rows["mag"]
    deviation = np.abs(mag - block.median(mag))
    if (far := deviation > limit).any():
        scatter = MAD_TO_SIGMA * block.median(deviation)
        steps = block.sum(np.fmin(np.abs(block.step(mag)), limit))[block.curve]
        slow = steps < SLOW_STEP * limit * block.counts[block.curve]
        far &= ~slow | (deviation > limit * scatter / LOUD_SCATTER)
    return far


def _lone(block: Block, baselines: float) -> Mask:
    """A first or last day with few epochs, further from the rest than `baselines` of theirs.

    Surveys have gaps of years, so a gap under a decade never counts. Beyond a century a fifth of
    `baselines` will do, so that an MJD of 0 is lone even beside a long curve.
    """
    time, curve = block.rows["time"], block.curve
    start, last = block.starts.clip(max=time.size - 1), block.stops - 1
    early, late = time < time[start][curve] + 1, time > time[last][curve] - 1
    n_early, n_late = block.sum(early).astype(int), block.sum(late).astype(int)
    first_inner = time.take(start + n_early, mode="clip")
    last_inner = time.take(last - n_late, mode="clip")
    enough = block.counts - n_early - n_late >= MIN_EPOCHS - 2

    def apart(n_epochs: Indices, gap: Floats, span: Floats) -> Mask:
        far = gap > np.maximum(baselines * span, DECADE_DAYS)
        far |= gap > np.maximum(baselines / 5 * span, 10 * DECADE_DAYS)
        return enough & (n_epochs <= LONE_MAX_EPOCHS) & far

    before, after = first_inner - time[start], time[last] - last_inner
    inner = last_inner - first_inner
    both = apart(n_early, before, inner) & apart(n_late, after, inner)
    lone_start = both | apart(n_early, before, inner + after)
    lone_end = both | apart(n_late, after, inner + before)
    return (early & lone_start[curve]) | (late & lone_end[curve])


def spikes(block: Block, sigmas: float, error_scale: float) -> Mask:
    """Epochs far from the median of their neighbours, so that slow variability is spared."""
    mag, width = block.rows["mag"], 2 * CLIP_NEIGHBOURS
    row = np.arange(mag.size)
    start, stop = block.starts[block.curve], block.stops[block.curve]
    first = np.maximum(np.minimum(row - CLIP_NEIGHBOURS, stop - width - 1), start)
    neighbours = first[:, None] + np.arange(width)
    neighbours += neighbours >= row[:, None]
    residual = np.abs(mag - np.median(mag.take(neighbours, mode="clip"), axis=1))
    scatter = np.maximum(MAD_TO_SIGMA * block.median(residual), error_scale * block.rows["mag_err"])
    return (stop - start > width) & (residual > sigmas * scatter)


def _binned(block: Block, days: float) -> Block:
    """Inverse-variance means. Bins of whole days begin at noon, so they split no night."""
    opens = block.step(np.floor(night_clock(block) / days)) != 0
    bins = np.cumsum(opens) - 1
    binned = block.where(opens)
    weight = np.maximum(block.rows["mag_err"], 1e-100) ** -2.0  # the floor prevents overflow
    total = np.bincount(bins, weight)
    for name in ("time", "mag"):
        excess = block.rows[name] - binned.rows[name][bins]
        binned.rows[name] += np.bincount(bins, weight * excess) / total
    binned.rows["mag_err"] = total**-0.5
    return binned
