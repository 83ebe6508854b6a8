"""Parquet, FITS and VOTable files, DataFrames and astropy tables, as stretches of `Table`."""

import warnings
from collections.abc import Iterator, Set
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from qso_dask.curves.names import key
from qso_dask.curves.summary import some
from qso_dask.curves.table import Table, from_arrow
from qso_dask.errors import InputError

BATCH_VALUES = 2**21
MAX_VOTABLE_BYTES = 500_000_000
IN_MEMORY = "table"


def parquet_tables(stream: BinaryIO, file: str) -> Iterator[Table]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False) as parquet:
        metadata = parquet.metadata
        values = sum(
            max(column.num_values, column.total_uncompressed_size // 16)
            for group in map(metadata.row_group, range(metadata.num_row_groups))
            for column in map(group.column, range(group.num_columns))
        )
        rows = max(1, BATCH_VALUES * metadata.num_rows // max(values, 1))
        for batch in parquet.iter_batches(rows, use_threads=False):
            yield from_arrow(zip(batch.schema.names, batch.columns, strict=True), file)


def fits_tables(
    stream: BinaryIO, file: str, choice: str | None, known: Set[str]
) -> Iterator[Table]:
    from astropy.io import fits
    from astropy.table import Table as AstropyTable

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*truncated")
        hdus = fits.open(stream, memmap=True, character_as_bytes=True, lazy_load_hdus=False)
    with hdus:
        found = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        hdu = found[_choose([(h.name, h.columns.names) for h in found], choice, known)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            table = AstropyTable.read(hdu, unit_parse_strict="silent", mask_invalid=False)
        units = {column.name: column.unit for column in hdu.columns if column.unit}
        yield from _astropy_tables(table, file, units)


def votable_tables(
    stream: BinaryIO, file: str, choice: str | None, known: Set[str]
) -> Iterator[Table]:
    from astropy.io import votable

    if stream.seek(0, 2) > MAX_VOTABLE_BYTES:
        raise InputError(
            f"A VOTable is read whole, so may have at most {MAX_VOTABLE_BYTES:,} bytes. "
            "Save it as Parquet, FITS or CSV."
        )
    stream.seek(0)
    if b"<STREAM" in (content := stream.read()) and _has_linked_data(content):
        raise InputError("Its rows are kept at another address. Save it with the rows inside.")
    stream.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = list(votable.parse(stream, verify="ignore").iter_tables())
        names = [(t.name or t.ID, [field.name for field in t.fields]) for t in found]
        table = found[_choose(names, choice, known)].to_table(use_names_over_ids=True)
    yield from _astropy_tables(table, file, {})


def memory_tables(source: Any) -> Iterator[Table]:
    """A pandas DataFrame, an astropy Table or an Arrow table."""
    if hasattr(source, "colnames"):
        yield from _astropy_tables(source, IN_MEMORY, {})
    elif isinstance(source, pa.Table):
        for batch in source.to_batches(max(1, BATCH_VALUES // max(1, source.num_columns))):
            yield from_arrow(zip(batch.schema.names, batch.columns, strict=True), IN_MEMORY)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        named = [name for name in source.index.names if name and name not in source.columns]
        step = max(1, BATCH_VALUES // max(1, source.shape[1]))
        for start in range(0, len(source), step):
            part = source.iloc[start : start + step]
            columns = [
                *((name, part.index.get_level_values(name)) for name in named),
                *part.items(),
            ]
            yield from_arrow(((str(name), _from_series(x)) for name, x in columns), IN_MEMORY)
    else:
        raise InputError(
            "A source is a name, a path, a pandas DataFrame or an astropy Table, "
            f"not a {type(source).__name__}"
        )


def _has_linked_data(content: bytes) -> bool:
    """astropy would fetch whatever address a STREAM element names."""
    return any(b"href" in tag[: tag.find(b">")] for tag in content.split(b"<STREAM")[1:])


def _choose(tables: list[tuple[str, list[str]]], choice: str | None, known: Set[str]) -> int:
    """The index of the table chosen by name or number, or of the only one with known columns."""
    if not tables:
        raise InputError("It holds no table.")
    labels = [f"{i} ({name})" if name else str(i) for i, (name, _) in enumerate(tables, 1)]
    if choice is None:
        scores = [min(3, len(set(map(key, columns)) & known)) for _, columns in tables]
        found = [i for i, score in enumerate(scores) if score == max(scores)]
    else:
        found = [i for i, (n, _) in enumerate(tables) if key(choice) in (key(n or ""), str(i + 1))]
    if len(found) != 1:
        raise InputError(f"It holds the tables {some(labels)}. Choose one with --table.")
    return found[0]


def _astropy_tables(table: Any, file: str, units: dict[str, str]) -> Iterator[Table]:
    from astropy.time import Time

    names = table.colnames
    units = {n: str(unit) for n in names if (unit := getattr(table[n], "unit", None))} | units
    times = [name for name in names if isinstance(table[name], Time)]
    units |= {name: f"MJD ({table[name].scale.upper()})" for name in times}
    columns = {n: table[n].mjd if n in times else table[n] for n in names}
    columns = {name: values for name, values in columns.items() if isinstance(values, np.ndarray)}
    width = sum(values[:1].size for values in columns.values())
    step = max(1, BATCH_VALUES // max(1, width))
    for start in range(0, len(table), step):
        arrays = (
            (n, _from_numpy(x[start : start + step])) for n, x in columns.items() if x.ndim < 3
        )
        yield from_arrow(arrays, file, units)


def _from_numpy(column: Any) -> pa.Array:
    values = np.asarray(getattr(column, "unmasked", column))
    hidden = np.broadcast_to(getattr(column, "mask", False), values.shape)
    if values.ndim == 2:
        flat = _from_numpy(np.ma.array(values.ravel(), mask=hidden.ravel()))
        return pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    if values.dtype.kind == "O" and len(values) and isinstance(values[0], np.ndarray):
        offsets = np.cumsum([0, *map(len, values)])
        return pa.LargeListArray.from_arrays(offsets, _from_numpy(np.ma.concatenate(list(values))))
    if values.dtype.kind in "OT":
        return _from_series(np.where(hidden, np.array(None), values.astype(object)))
    if values.dtype.kind in "Vc":
        return pa.nulls(len(values))
    return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=hidden.copy())


def _from_series(values: Any) -> pa.Array:
    if isinstance(values.dtype, np.dtype) and not values.dtype.isnative:
        return _from_numpy(values.to_numpy())
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
