"""The tables that are passed from Python: those of pandas, dask, LSDB, astropy and Arrow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.tables.astropy_tables import as_arrow, astropy_tables
from qso_dask.curves.tables.containers import arrow_tables
from qso_dask.curves.tables.names import key, usual
from qso_dask.curves.tables.sources import as_input_error
from qso_dask.curves.tables.table import Table, from_arrow, rows_in_batch
from qso_dask.errors import InputError

IN_MEMORY = "table"


def memory_tables(source: Any) -> Iterator[Table]:
    """Stretches of `source`. Those of dask and LSDB are computed a partition at a time."""
    with as_input_error():
        if hasattr(source, "colnames"):
            yield from astropy_tables(source, IN_MEMORY)
        elif hasattr(source, "columns") and hasattr(source, "to_delayed"):
            yield from _partitions(source)
        elif hasattr(source, "columns") and hasattr(source, "iloc"):
            yield from _frame_tables(source, _index_names(source.index, source.columns))
        elif hasattr(source, "columns") and hasattr(source, "__arrow_c_stream__"):
            table = pa.table(source)
            batches = table.to_batches(rows_in_batch(table.num_columns))
            yield from arrow_tables(table.schema, batches, IN_MEMORY)
        else:
            raise InputError(
                "A source is a name, a path, a pandas or dask DataFrame, an LSDB catalogue, or an "
                f"astropy or Arrow table, not a {type(source).__name__}"
            )


def _partitions(source: Any) -> Iterator[Table]:
    names = None
    for partition in source.to_delayed():
        frame = partition.compute()
        if names is None:
            # What an unnamed index holds may not show in one partition.
            index = source.index.compute() if None in frame.index.names else frame.index
            names = _index_names(index, frame.columns)
        yield from _frame_tables(frame, names)


def _frame_tables(frame: Any, index_names: dict[int, str]) -> Iterator[Table]:
    step = rows_in_batch(frame.shape[1])
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step]
        levels = [(name, part.index.get_level_values(i)) for i, name in index_names.items()]
        yield from_arrow(((str(n), as_arrow(x)) for n, x in [*levels, *part.items()]), IN_MEMORY)


def _index_names(index: Any, columns: Any) -> dict[int, str]:
    """The levels of an index that count as columns, and their names.

    An unnamed level holds the ids if it alone groups the rows and no column does, or the times if
    it holds dates. Any other is an unused column, which raises a doubt if it may hold ids or bands.
    """
    names = {i: name for i, name in enumerate(index.names) if name and name not in columns}
    if type(index).__name__ == "RangeIndex":
        return names
    keys = {key(str(name)) for name in (*columns, *names.values())}
    levels = {i: index.get_level_values(i) for i, name in enumerate(index.names) if name is None}
    grouping = [i for i, level in levels.items() if _groups_rows(level)]
    for i, level in levels.items():
        if level.dtype.kind in "mM" and keys.isdisjoint(usual().time):
            names[i] = "time"
        elif grouping == [i] and keys.isdisjoint(usual().id):
            names[i] = "id"
        else:
            names[i] = f"_index{i or ''}"
    return names


def _groups_rows(level: Any) -> bool:
    """Whether labels repeat as ids do, unlike the row numbers of frames that were joined."""
    n_labels = level.nunique()
    if level.dtype.kind in "mMb" or not 1 < n_labels <= len(level) / 2:
        return False
    if level.dtype.kind not in "iuf":
        return True
    steps = np.diff(level.to_numpy(float, na_value=np.nan))
    counts_up = (steps == 1).mean() > 0.5 and level.min() == 0
    whole = not (steps % 1 > 0).any()
    return whole and not counts_up and n_labels <= len(level) / MIN_EPOCHS
