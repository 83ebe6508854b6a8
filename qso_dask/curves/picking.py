"""Reading some of a store's curves, wherever in it they lie."""

from collections.abc import Iterator

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Indices, block_bounds
from qso_dask.curves.store import CurveStore


def curves_at(store: CurveStore, rows: Indices) -> Iterator[list[LightCurve]]:
    """The curves at `rows`, which never decrease, a block of the store at a time; checked."""
    for bounds in block_bounds(store.objects["n_epochs"]):
        if (own := rows[slice(*np.searchsorted(rows, bounds))]).size:
            yield store.pick(own)
