"""Rows of photometry on their way to the store, and why some are dropped."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.void]
Mask = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]
Progress = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its size, or 0 if that is unknown."""


class Reason(IntEnum):
    """Why a row was dropped. The numbers are part of the store's format."""

    KEPT = 0
    UPPER_LIMIT = 1
    UNREADABLE_VALUE = 2
    MISSING_VALUE = 3
    QUALITY_FLAG = 4
    NO_REFERENCE_FLUX = 5
    ZERO_FLUX = 6
    NEGATIVE_FLUX = 7
    OUTSIDE_TIME_RANGE = 8
    ERROR_NOT_POSITIVE = 9
    ERROR_TOO_LARGE = 10
    REPEATED_ROW = 11
    LONE_EPOCH = 12
    FAR_FROM_MEDIAN = 13
    CLIPPED = 14
    DIFFERENCE_FLUX = 15

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


ROW = np.dtype(
    [
        ("time", "f8"),
        ("mag", "f8"),
        ("mag_err", "f8"),
        ("object", "u4"),
        ("reason", "u1"),
        ("band", "u1"),
    ],
    align=True,
)
"""`object` numbers the id that the row was read under, and `band` its band among several."""

BLOCK_ROWS = 2**19
MAX_BLOCK_CURVES = 2**15


def block_bounds(sizes: NDArray[Any]) -> list[tuple[int, int]]:
    """Divide curves that have `sizes` rows into blocks of about `BLOCK_ROWS` rows."""
    load = np.maximum(sizes, BLOCK_ROWS / MAX_BLOCK_CURVES)
    starts = np.unique((load.cumsum() - load) // BLOCK_ROWS, return_index=True)[1]
    return list(pairwise([*starts.tolist(), sizes.size]))


def reject(rows: Rows, where: Mask, reason: Reason) -> None:
    """Mark `rows` as dropped. A row keeps the first reason that it is given."""
    rows["reason"][where & (rows["reason"] == Reason.KEPT)] = reason


@dataclass(frozen=True, eq=False)
class Block:
    """The rows of up to `MAX_BLOCK_CURVES` curves, with reductions over each curve.

    `curve` numbers each row's curve from 0 to `n_curves`, and never decreases.
    """

    rows: Rows
    curve: NDArray[np.uint16]
    n_curves: int

    @classmethod
    def ordered(cls, rows: Rows, curve: Indices, n_curves: int) -> Self:
        """Order rows by curve, time, magnitude and error, whatever order they came in."""
        curve = curve.astype(np.uint16)
        order = _order_within(curve, rows["time"])
        rows, curve = rows.take(order), curve[order]
        time = rows["time"]
        tie = ~(time[1:] > time[:-1]) & (curve[1:] == curve[:-1])
        tied = np.flatnonzero(np.append(tie, False) | np.append(False, tie))
        keys = [rows[name][tied] for name in ("band", "reason", "mag_err", "mag", "time")]
        rows[tied] = rows[tied[np.lexsort((*keys, curve[tied]))]]
        return cls(rows, curve, n_curves)

    def where(self, keep: Mask) -> Block:
        return Block(self.rows.compress(keep), self.curve[keep], self.n_curves)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.curve, minlength=self.n_curves)

    @cached_property
    def stops(self) -> Indices:
        return np.cumsum(self.counts)

    @property
    def starts(self) -> Indices:
        return self.stops - self.counts

    def step(self, values: NDArray[Any]) -> Floats:
        """Each row's value less the one before it; NaN for the first row of a curve."""
        steps = np.diff(values, prepend=np.nan)
        steps[self.starts[self.counts > 0]] = np.nan
        return steps

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.curve, values, minlength=self.n_curves)

    def median(self, values: Floats) -> Floats:
        """For each row, the median of `values` over its curve."""
        ordered = values[_order_within(self.curve, values)]
        start, count = self.starts[self.curve], self.counts[self.curve]
        return (ordered[start + (count - 1) // 2] + ordered[start + count // 2]) / 2


def _order_within(curve: Indices, values: Floats) -> Indices:
    """Several times faster than `lexsort`, as 16-bit keys get a radix sort."""
    order = np.argsort(values)
    return order[np.argsort(curve[order], kind="stable")]
