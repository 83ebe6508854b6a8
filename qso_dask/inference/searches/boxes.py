"""A posterior in one or two frequencies, mapped as boxes that shrink where it matters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qso_dask.inference.ranking import Indices, log_sum
from qso_dask.kernels.cells import bisect, log_line, slack_along
from qso_dask.kernels.jit import Floats

Heights = Callable[[Floats, Indices], Floats]
"""The ln posterior density at columns of frequencies, given each one's tag."""

_PARTS = 4
_OFFSETS = (np.arange(_PARTS) - (_PARTS - 1) / 2) / _PARTS
_MAX_ROUNDS = 60
_SPLITS_PER_ROUND, _MAX_SPLITS = 128, 2**14
_NEGLIGIBLE = -14.0


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes, one in each column of `table`.

    `height` is the ln density at the centre, and `slack` how much it may rise towards the box's
    sides, along each axis. A `tag` passes from a box to its parts.
    """

    table: Floats

    @classmethod
    def build(
        cls,
        centre: Floats,
        width: Floats | float,
        slack: Floats,
        height: Floats,
        tag: Indices | int,
    ) -> Boxes:
        n = len(centre)
        boxes = cls(np.empty((3 * n + 2, len(height))))
        boxes.centre[:], boxes.width[:], boxes.slack[:] = centre, width, slack
        boxes.table[-2], boxes.table[-1] = height, tag
        return boxes

    def _block(self, index: int) -> Floats:
        n = len(self.table) // 3
        return self.table[index * n : (index + 1) * n]

    @property
    def centre(self) -> Floats:
        return self._block(0)

    @property
    def width(self) -> Floats:
        return self._block(1)

    @property
    def slack(self) -> Floats:
        return self._block(2)

    @property
    def height(self) -> Floats:
        return self.table[-2]

    @property
    def tag(self) -> Indices:
        return self.table[-1].astype(np.intp)

    @cached_property
    def log_mass(self) -> Floats:
        """Low rather than high: the centre of a box with much slack speaks for little of it."""
        return self.height + log_line((self.width / (1 + self.slack)).prod(axis=0), 0.0, 1.0)

    @cached_property
    def log_bound(self) -> Floats:
        """The most mass that each box may plausibly hold."""
        return self.log_mass + self.slack.sum(axis=0)

    def take(self, columns: Indices) -> Boxes:
        return Boxes(self.table.take(columns, axis=1))

    def refined(
        self, heights: Heights, tolerance: float, caution: float, rounds: int = _MAX_ROUNDS
    ) -> Boxes:
        """Split boxes until weights drawn from them would have about this relative variance.

        A box is suspected of rising by `caution` times its slack. The boxes come back ordered by
        their first frequency.
        """
        matters = (
            self.log_mass + caution * self.slack.sum(axis=0) > self.log_mass.max() + _NEGLIGIBLE
        )
        boxes = self.take(np.flatnonzero(matters))
        for done in range(rounds):
            roughness = np.minimum(boxes.slack.max(axis=0), 1.0) ** 2 + 1e-300
            log_excess = boxes.log_mass + caution * boxes.slack.sum(axis=0)
            log_excess += log_line(roughness, 0.0, 1.0) - log_sum(boxes.log_mass)
            excess = np.exp(np.minimum(log_excess, 0.0))
            if excess.sum() < tolerance:
                break
            ranked = np.argsort(-log_excess)
            remaining = excess.sum() - np.cumsum(excess[ranked])
            count = min(
                int(_SPLITS_PER_ROUND * 1.25**done),
                _MAX_SPLITS,
                1 + np.count_nonzero(remaining > tolerance / 3),
            )
            parts = boxes.take(ranked[:count])._split(heights)
            boxes = Boxes(np.concatenate((boxes.table[:, ranked[count:]], parts.table), axis=1))
        table = np.concatenate((self.table.compress(~matters, axis=1), boxes.table), axis=1)
        return Boxes(table.take(np.argsort(table[0], kind="stable"), axis=1))

    def highest(self, resolution: float) -> Boxes:
        """Where the boxes of each tag tile one axis: a tiling that takes the highest at each place.

        Edges closer than `resolution` count as one.
        """
        left = self.centre[0] - self.width[0] / 2
        edges = np.sort(np.append(left, (left + self.width[0]).max()))
        edges = edges[np.diff(edges, prepend=-np.inf) > resolution]
        centre, tag = (edges[1:] + edges[:-1]) / 2, self.tag
        tilings = [np.flatnonzero(tag == own) for own in range(tag.max() + 1)]
        under = np.array([own[np.searchsorted(left[own[1:]], centre)] for own in tilings])
        density = self.log_bound - np.log(self.width[0])
        boxes = self.take(under[density[under].argmax(axis=0), np.arange(len(centre))])
        boxes.centre[0], boxes.width[0] = centre, np.diff(edges)
        return boxes

    def _split(self, heights: Heights) -> Boxes:
        """Each box in parts, along the axis of most slack."""
        parts = Boxes(np.repeat(self.table, _PARTS, axis=1))
        along = np.repeat(self.slack.argmax(axis=0), _PARTS), np.arange(parts.table.shape[1])
        parts.centre[along] += (parts.width[along].reshape(-1, _PARTS) * _OFFSETS).ravel()
        parts.width[along] /= _PARTS
        parts.height[:] = heights(parts.centre, parts.tag)
        seen = slack_along(parts.height.reshape(-1, _PARTS)).ravel()
        parts.slack[along] = np.maximum(seen, parts.slack[along] / _PARTS**2)
        return parts


class BoxSampler:
    """Maps the unit cube onto boxes, each of which gets its `share` of the first coordinate."""

    def __init__(self, boxes: Boxes, share: Floats) -> None:
        self.boxes, self._share, self._ends = boxes, share, np.cumsum(share)

    def __call__(self, uniform: Floats) -> tuple[Floats, Floats, Indices]:
        """Frequencies, their ln density, and their boxes."""
        box = bisect(self._ends[:-1], uniform[0])
        within = uniform - 0.5
        within[0] = (0.5 + (uniform[0] - self._ends[box]) / self._share[box]).clip(-0.5, 0.5)
        width = self.boxes.width.take(box, axis=1)
        log_density = log_line(self._share[box] / width.prod(axis=0), 0.0, 1.0)
        return self.boxes.centre.take(box, axis=1) + within * width, log_density, box

    def density(self, frequency: Floats) -> Floats:
        """For boxes that tile a single axis."""
        width = self.boxes.width[0]
        box = np.searchsorted((self.boxes.centre[0] + width / 2)[:-1], frequency)
        return self._share[box] / width[box]
