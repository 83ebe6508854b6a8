"""A table's columns with one value an epoch, whether its rows are epochs or hold lists."""

import numpy as np
import pyarrow as pa

from qso_dask.curves.rows import Indices, Mask
from qso_dask.curves.tables.table import Table, list_lengths


class Epochs:
    """`row` gives each epoch's row of `table`, whose column of times is `time`."""

    def __init__(self, table: Table, time: str) -> None:
        self.table = table
        self._lengths = list_lengths(table.columns[time]) if table.is_list(time) else None
        self.row: Indices = np.arange(len(table))
        if self._lengths is not None:
            self.row = self.row.repeat(self._lengths)
        self._kept: Indices | None = None

    def keep(self, wanted: Mask) -> None:
        if not wanted.all():
            self._kept = np.flatnonzero(wanted) if self._kept is None else self._kept[wanted]
            self.row = self.row[wanted]

    def __getitem__(self, name: str) -> pa.Array:
        values = self.table.columns[name]
        if not self.table.is_list(name):
            return values if self._lengths is None and self._kept is None else values.take(self.row)
        assert self._lengths is not None
        lengths, flat = list_lengths(values), values.flatten()
        if (uneven := lengths != self._lengths).any():
            # A list of another length than the times cannot be paired with them.
            shift = (lengths - self._lengths).cumsum() - (lengths - self._lengths)
            index = np.arange(self._lengths.sum()) + shift.repeat(self._lengths)
            flat = flat.take(pa.array(index, mask=uneven.repeat(self._lengths)))
        return flat if self._kept is None else flat.take(self._kept)
