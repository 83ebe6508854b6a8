"""Looking up the rows that cleaning dropped."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from qso_dask.curves.rows import Reason, block_bounds
from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.text import as_cell

COLUMNS = ("id", "time", "mag", "mag_err", "reason")


def dropped_rows(store: CurveStore, ids: Sequence[str] = ()) -> Iterator[tuple[Any, ...]]:
    """The `COLUMNS` of each dropped row of the curves `ids`, or of all curves; and any band."""
    bounds = [] if ids else block_bounds(store.objects["n_dropped"])
    for name in ids:
        found = np.flatnonzero(store.ids == name)
        if not found.size:
            raise InputError(f"{store.path} has no curve with the id {name!r}")
        bounds.append((int(found[0]), int(found[0]) + 1))
    return (row for start, stop in bounds for row in _between(store, start, stop))


def _between(store: CurveStore, start: int, stop: int) -> Iterator[tuple[Any, ...]]:
    block, ids = store.block("dropped", start, stop), store.ids[start:stop].tolist()
    rows = block.rows[[*COLUMNS[1:], "band"]].tolist()
    for curve, (*numbers, reason, band) in zip(block.curve.tolist(), rows, strict=True):
        named = [as_cell(store.bands.names[band])] if store.bands else []
        yield ids[curve], *numbers, Reason(reason).label, *named
