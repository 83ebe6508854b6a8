"""Reading some of a store's curves, wherever in it they lie."""

from collections.abc import Iterator

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Indices, block_bounds
from qso_dask.curves.store import FIELDS, CurveStore


def curves_at(store: CurveStore, rows: Indices) -> Iterator[list[LightCurve]]:
    """The curves at `rows`, which never decrease, a block of the store at a time; checked."""
    for bounds in block_bounds(store.objects["n_epochs"]):
        if not (own := rows[slice(*np.searchsorted(rows, bounds))]).size:
            continue
        block = store.block("epochs", int(own[0]), int(own[-1]) + 1)
        arrays = [block.rows[name].copy() for name in FIELDS["epochs"]]
        once, places = np.unique(own, return_inverse=True)
        ends = (end[once - own[0]].tolist() for end in (block.starts, block.stops))
        curves = [LightCurve(*(x[epochs] for x in arrays)) for epochs in map(slice, *ends)]
        store.check([curve.digest for curve in curves], once)
        yield [curves[place] for place in places.tolist()]
