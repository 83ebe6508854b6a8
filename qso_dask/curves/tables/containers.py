"""Parquet, FITS and VOTable files, as stretches of `Table`."""

import io
import warnings
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from qso_dask.curves.tables.astropy_tables import Header, astropy_tables, quietly, read_with_astropy
from qso_dask.curves.tables.names import key
from qso_dask.curves.tables.table import Table, check_width, from_arrow, rows_in_batch
from qso_dask.errors import InputError
from qso_dask.text import some

MAX_VOTABLE_BYTES = 500_000_000
SAMPLE_ROWS = 128


def parquet_tables(stream: BinaryIO, file: str) -> Iterator[Table]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False) as parquet:
        metadata = parquet.metadata
        check_width(metadata.num_columns)
        # The sizes of single columns are not asked for: where damaged, they abort the process.
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        row_bytes = size / max(metadata.num_rows, 1)
        for sample in islice(parquet.iter_batches(SAMPLE_ROWS, use_threads=False), 1):
            row_bytes = max(row_bytes, sample.nbytes / max(len(sample), 1))
        rows = rows_in_batch(max(row_bytes / 8, metadata.num_columns))
        batches = parquet.iter_batches(rows, use_threads=False)
        yield from arrow_tables(parquet.schema_arrow, batches, file)


def arrow_tables(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: str
) -> Iterator[Table]:
    import pyarrow.parquet as pq

    header = _header(schema)
    for batch in batches:
        if header.encoded:  # astropy reads only whole files, so each batch is made one
            copy = io.BytesIO()
            pq.write_table(pa.Table.from_batches([batch], schema), copy, compression="none")
            yield from read_with_astropy(copy, "parquet", file)
        else:
            yield from_arrow(zip(schema.names, batch.columns, strict=True), file, header.units)


def _header(schema: pa.Schema) -> Header:
    """From astropy's metadata, that of the VOParquet convention, or else each column's own."""
    metadata = schema.metadata or {}
    if written := metadata.get(b"table_meta_yaml"):
        return Header.from_yaml(written.decode().split("\n"))
    if written := metadata.get(b"IVOA.VOTable-Parquet.content"):
        fields = ElementTree.fromstring(written).iterfind(".//{*}FIELD")
        return Header({field.get("name", ""): field.get("unit", "") for field in fields})
    return Header({c.name: c.metadata.get(b"unit", b"").decode() for c in schema if c.metadata})


def fits_tables(
    stream: BinaryIO, file: str, choice: str | None, known: Set[str]
) -> Iterator[Table]:
    from astropy.io import fits
    from astropy.table import Table as AstropyTable

    with quietly():
        warnings.filterwarnings("error", ".*truncated")
        hdus = fits.open(stream, memmap=True, character_as_bytes=True, lazy_load_hdus=False)
    with hdus:
        with quietly():
            found = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
            hdu = found[_choose([(h.name, h.columns.names) for h in found], choice, known)]
            table = AstropyTable.read(hdu, unit_parse_strict="silent", mask_invalid=False)
            _restore_times(table, hdu)
        units = {column.name: column.unit for column in hdu.columns if column.unit}
        yield from astropy_tables(table, file, units)


def _restore_times(table: Any, hdu: Any) -> None:
    """astropy saves a `Time` as pairs of numbers whose sum is the Julian date.

    Its `astropy_native` would restore them, but fails on masked times, and takes any other column
    named TIME for Julian dates too, which Kepler's is not.
    """
    from astropy.time import Time

    for column in hdu.columns if hdu.header.get("JDREF") == 0 else ():
        scale = (column.coord_type or "").lower()
        if scale in Time.SCALES and table[column.name].shape[1:][-1:] == (2,):
            parts = np.ma.masked_invalid(np.asarray(table[column.name], float))
            table[column.name] = Time(parts[..., 0], parts[..., 1], format="jd", scale=scale)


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
    with quietly():
        found = list(votable.parse(stream, verify="ignore").iter_tables())
        names = [(t.name or t.ID, [field.name for field in t.fields]) for t in found]
        table = found[_choose(names, choice, known)].to_table(use_names_over_ids=True)
    yield from astropy_tables(table, file)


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
