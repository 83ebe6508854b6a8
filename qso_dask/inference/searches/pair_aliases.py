"""The aliases of the best pairs of frequencies, where the epochs are close to a regular grid."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qso_dask.inference.ranking import largest
from qso_dask.inference.searches.boxes import Boxes
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.kernels.cells import crests, local_maxima
from qso_dask.kernels.jit import Floats

_STRONG, _FEWEST_SHIFTS = 0.9, 3
"""The window's amplitude from which a shift gives an alias; and how many such make a grid."""
_PARTIAL, _TRACEABLE = 0.4, 60
"""The amplitude from which it gives half an alias; and how many of each a search can follow."""
_MODES, _DEPTH = 6, 11.0
_MOST_ALIASES, _MOST_PAIRS = 500, 2000


def window_peaks(grid: Frequencies, window: Floats) -> Floats:
    """The frequencies at which many epochs have about the same phase, and the amplitudes there.

    `window` is `PairGains.sums`. The first frequency is 0.
    """
    scale, found = 2 / (grid.curve.mag_err**-2).sum(), [np.array([[0.0], [1.0]])]
    for piece in grid.pieces():
        first = max(2 * piece.start - 1, 0)
        power = np.square(scale * window[:, first : 2 * (piece.start + piece.size) + 1]).sum(axis=0)
        cells = local_maxima(power)
        cells = cells[(power[cells] > _PARTIAL**2) & (cells > 0) & (cells < len(power) - 1)]
        place, top = crests(np.log(power + 1e-300), cells)
        found.append(np.array([2 * grid.low + grid.step * (1 + first + place), np.exp(top / 2)]))
    return np.hstack(found)


def too_many_aliases(peaks: Floats, effort: float) -> bool:
    """Whether they shade into partial ones, as those of short bursts do, and defy a search."""
    strong = np.count_nonzero(peaks[1] > _STRONG)
    return bool(min(strong, peaks.shape[1] - strong) > _TRACEABLE * effort)


def on_a_ridge(grid: Frequencies, peaks: Floats, boxes: Boxes) -> bool:
    """Whether the best two sinusoids are aliases of each other, where a narrow ridge can rise."""
    first, second = boxes.centre[:, boxes.height.argmax()]
    shifts = peaks[0, peaks[1] > _STRONG][1:]
    return bool(_is_near(np.abs([first - second, first + second]), shifts, 2 * grid.step).any())


def alias_pairs(
    grid: Frequencies,
    peaks: Floats,
    boxes: Boxes,
    heights: Callable[[Floats], Floats],
    effort: float,
) -> Floats:
    """Columns of two frequencies that fit about as well as the highest of `boxes`.

    `peaks` are the `window_peaks`, and `heights` gives the ln posterior density of pairs.
    """
    found, shifts = [np.empty((2, 0))], peaks[0, peaks[1] > _STRONG]
    if len(shifts) <= _FEWEST_SHIFTS:
        return found[0]
    top = boxes.height.max()
    waiting = boxes.take(np.flatnonzero(boxes.height > top - 2 * _DEPTH))
    for _ in range(int(_MODES * effort)):
        if not waiting.height.size:
            break
        mode = waiting.centre[:, waiting.height.argmax()]
        aliases = [_aliases(grid, shifts, frequency) for frequency in mode]
        found.append(pairs := _best_pairs(mode, aliases, heights, int(_MOST_PAIRS * effort)))
        height = heights(pairs)
        top = max(top, height.max())
        found[-1] = pairs[:, height > top - _DEPTH]
        near = [[_is_near(row, own, 2 * grid.step) for own in aliases] for row in waiting.centre]
        waiting = waiting.take(np.flatnonzero(~(near[0][0] & near[1][1] | near[0][1] & near[1][0])))
    return np.hstack(found)


def _aliases(grid: Frequencies, shifts: Floats, frequency: float) -> Floats:
    """Rising, and within the grid."""
    aliases = np.unique(np.abs(np.concatenate((shifts - frequency, shifts + frequency))))
    return aliases[(aliases >= grid.low) & (aliases <= grid.low + grid.size * grid.step)]


def _best_pairs(
    mode: Floats, aliases: list[Floats], heights: Callable[[Floats], Floats], count: int
) -> Floats:
    """The pairs are ranked by what each alias alone does to the height of `mode`."""
    gains, kept = [], []
    for k, own in enumerate(aliases):
        pairs = mode[:, None].repeat(len(own), axis=1)
        pairs[k] = own
        best = largest(height := heights(pairs), _MOST_ALIASES)
        gains.append(height[best])
        kept.append(own[best])
    first, second = np.divmod(largest(np.add.outer(*gains).ravel(), count), len(kept[1]))
    return np.array([kept[0][first], kept[1][second]])


def _is_near(values: Floats, rising: Floats, distance: float) -> NDArray[np.bool_]:
    return np.searchsorted(rising, values + distance) > np.searchsorted(rising, values - distance)
