"""What the store records about each cleaned curve: its extent, and a check of its error bars."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.rows import Block, Floats

MIN_NIGHTS = 10
CLOSE_DAYS = 2.5
MIN_CLOSE_PAIRS = 5
TOLERATED_ERROR_RATIO = 1.5

COLUMNS = {
    "n_epochs": {"description": "Epochs used"},
    "n_nights": {"description": "Nights with an epoch that is used"},
    "baseline": {"description": "Time from the first epoch used to the last", "units": "d"},
    "n_dropped": {"description": "Rows dropped by cleaning"},
    "n_close_pairs": {"description": f"Pairs of successive epochs within {CLOSE_DAYS} days"},
    "error_ratio": {
        "description": "Scatter of close epochs over that which their error bars predict; "
        f"NaN under {MIN_CLOSE_PAIRS} pairs"
    },
    "error_bars_fail": {
        "description": f"Whether error_ratio is off by over a factor {TOLERATED_ERROR_RATIO}, "
        "and by over three standard errors"
    },
}


def measure(kept: Block, dropped: Block) -> dict[str, NDArray[Any]]:
    """The `COLUMNS` of a block's curves."""
    n_pairs, ratio = _error_ratio(kept)
    return {
        "n_epochs": kept.counts.astype(np.int32),
        "n_nights": kept.sum(kept.step(np.floor(night_clock(kept))) != 0).astype(np.int32),
        "baseline": _baseline(kept),
        "n_dropped": dropped.counts.astype(np.int32),
        "n_close_pairs": n_pairs.astype(np.int32),
        "error_ratio": ratio,
        "error_bars_fail": _fails(ratio, n_pairs),
    }


def night_clock(block: Block) -> Floats:
    """Days since the noon before each curve's first epoch.

    Noon is half a day from the curve's mean time of day, so no site or zero point is assumed.
    """
    time = block.rows["time"]
    elapsed = time - time[block.starts[block.curve]]
    angle = (2 * np.pi * (elapsed - np.floor(elapsed))).astype(np.float32)
    midnight = np.arctan2(block.sum(np.sin(angle)), block.sum(np.cos(angle))) / (2 * np.pi)
    return elapsed + ((0.5 - midnight) % 1)[block.curve]


def _baseline(block: Block) -> Floats:
    time, filled = block.rows["time"], block.counts > 0
    baseline = np.zeros(block.n_curves)
    baseline[filled] = time[block.stops[filled] - 1] - time[block.starts[filled]]
    return baseline


def _error_ratio(block: Block) -> tuple[Floats, Floats]:
    """From the mean absolute difference, which one outlier sways less than it does the rms."""
    if block.rows["band"].any():
        order = np.lexsort((block.rows["band"], block.curve))
        block = Block(block.rows[order], block.curve, block.n_curves)
    error, band = block.rows["mag_err"], block.rows["band"]
    close = (block.step(block.rows["time"]) <= CLOSE_DAYS) & (band == np.roll(band, 1))
    deviation = np.abs(block.step(block.rows["mag"])) / np.hypot(error, np.roll(error, 1))
    n_pairs = block.sum(close)
    mean = block.sum(np.where(close, deviation, 0)) / np.maximum(n_pairs, 1)
    return n_pairs, np.where(n_pairs >= MIN_CLOSE_PAIRS, mean * np.sqrt(np.pi / 2), np.nan)


def _fails(ratio: Floats, n_pairs: Floats) -> NDArray[np.bool_]:
    # The scatter of ln(ratio) for Gaussian noise, where successive pairs share an epoch.
    standard_error = 0.91 / np.sqrt(np.maximum(n_pairs, 1))
    factor = np.maximum(TOLERATED_ERROR_RATIO, np.exp(3 * standard_error))
    return (ratio > factor) | (ratio < 1 / factor)
