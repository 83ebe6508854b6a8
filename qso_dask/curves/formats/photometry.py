"""From a table with a layout to rows of time, magnitude and error."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.cleaning import cut_rows
from qso_dask.curves.formats import brightness, doubts
from qso_dask.curves.formats.epochs import Epochs
from qso_dask.curves.formats.layout import Layout, NeedsOptionError, band_name
from qso_dask.curves.formats.object_columns import constant_within, mean_position
from qso_dask.curves.formats.times import to_days
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import ROW, Indices, Mask, Reason, Rows, reject
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.files import stem
from qso_dask.curves.tables.names import is_redshift, unit_in
from qso_dask.curves.tables.table import Table
from qso_dask.curves.tables.text import MALFORMED, MAX_BAD_FRACTION, NOT_DATA
from qso_dask.errors import InputError

NO_BAND = "(blank)"
OTHER_BAND_IDS = "with rows in other bands only"


@dataclass
class Reading:
    """What one table held. `rows["object"]` indexes `ids`, and `columns` has a value for each id.

    `open_scales` holds the options that would settle an unknown zero of time or of magnitude.
    `irregular` says that something was judged from the table as a whole, so that files which
    were read together should be read apart.
    """

    table: Table
    layout: Layout
    ids: pa.Array
    file_of_id: list[tuple[str, str]]
    rows: Rows
    columns: dict[str, pa.Array | None]
    bands: list[str]
    time_system: str
    read_as: list[str]
    unread: Counter[str] = field(default_factory=Counter)
    open_scales: set[str] = field(default_factory=set)
    irregular: bool = False


def read(table: Table, layout: Layout, options: IngestOptions) -> Reading:
    """Read the chosen band of `table`, and mark the rows that fail a cut on their own."""
    survey, unread = layout.format, table.unread.copy()
    doubts.check_unused_columns(table, layout, options)
    epochs = Epochs(table, layout.time)
    ids, owner = _ids(table, layout)
    present = _has_data(table, layout)
    unread[NOT_DATA] += int((~present).sum())
    nameless = present & cells.among(ids, [""])[owner]
    unread["without an id"] += (count := int(nameless[epochs.row].sum()))
    doubts.check_nameless(count, epochs.row.size, layout)
    present &= ~nameless
    epochs.keep(present[epochs.row])
    if (
        len(table.files) > 1
        and not np.bincount(table.file_of_row[present], minlength=len(table.files)).all()
    ):
        raise InputError("It holds no rows.")
    bands = _keep_band(epochs, layout, options, unread)
    if options.band or len(bands) < 2:
        doubts.check_matches(epochs, layout)
    if survey.ids_per_band:
        present = np.bincount(epochs.row, minlength=len(table)) > 0

    listed = np.bincount(owner[present], minlength=len(ids)) > 0
    unread[OTHER_BAND_IDS] += int((~listed).sum()) if survey.ids_per_band else 0
    owner = (listed.cumsum() - 1)[owner]
    rows = np.zeros(epochs.row.size, ROW)
    rows["object"] = owner[epochs.row]
    reading = Reading(
        table=table,
        layout=layout,
        ids=ids.filter(listed),
        file_of_id=[] if layout.id else _file_of_id(ids, table),
        rows=rows,
        columns=_object_columns(table, layout, np.flatnonzero(present), owner[present]),
        bands=bands,
        time_system="",
        read_as=[f"id = {layout.id or 'name of the file'}"],
        unread=+unread,
        irregular=MALFORMED in table.unread,
    )
    with np.errstate(all="ignore"):  # what is not finite is dropped
        _fill(reading, epochs, options)
    return reading


def _ids(table: Table, layout: Layout) -> tuple[pa.Array, Indices]:
    """The ids, which may repeat, and for each row of the table the index of its own."""
    if layout.id:
        coded = pc.dictionary_encode(table.columns[layout.id], null_encoding="encode")
        try:
            return cells.as_ids(coded.dictionary), coded.indices.to_numpy()
        except InputError as error:
            raise NeedsOptionError(
                f"{error} If each file is one object, give --id-from-file."
            ) from None
    names = [layout.format.id_in(file) or stem(file) for file in table.files]
    return pa.array(names, pa.string()), table.file_of_row


def _file_of_id(ids: pa.Array, table: Table) -> list[tuple[str, str]]:
    return list(zip(ids.to_pylist(), table.files, strict=True))


def _has_data(table: Table, layout: Layout) -> Mask:
    """False for rows of text, such as a footnote, whose time and value are both blank."""
    columns = [table.columns[layout.time], table.columns[layout.value]]
    if not all(map(cells.is_text, columns)):
        return np.ones(len(table), bool)
    return np.logical_or.reduce([cells.mask(pc.not_equal(column, "")) for column in columns])


def _keep_band(
    epochs: Epochs, layout: Layout, options: IngestOptions, unread: Counter[str]
) -> list[str]:
    """Leave out other bands than the chosen one, if one is chosen; return all that there are."""
    if layout.band is None:
        return [layout.band_label] if layout.band_label else []
    coded = pc.dictionary_encode(epochs[layout.band], null_encoding="encode")
    labels = [band_name(b, layout.format) for b in cells.as_text(coded.dictionary).to_pylist()]
    labels = [label or NO_BAND for label in labels]
    if options.band:
        chosen, index = band_name(options.band, layout.format), coded.indices.to_numpy()
        for label, count in zip(labels, np.bincount(index).tolist(), strict=True):
            unread[f"in band {label}"] += count if label != chosen else 0
        epochs.keep(np.array([label == chosen for label in labels], bool)[index])
    return labels


def _object_columns(
    table: Table, layout: Layout, rows: Indices, owner: Indices
) -> dict[str, pa.Array | None]:
    """The position, and each unused column: its value for each id, or None if that varies."""
    columns: dict[str, pa.Array | None] = {}
    if layout.ra and layout.dec:
        ra, dec = (cells.as_numbers(table.columns[name])[rows] for name in (layout.ra, layout.dec))
        if np.isfinite(ra + dec).any():
            columns = dict(zip(("ra", "dec"), mean_position(ra, dec, owner), strict=True))
    taken = layout.used if columns else layout.used - {layout.ra, layout.dec}
    for name, values in table.columns.items():
        # A partition in which a column is empty throughout may not know its type, or its values.
        own = not (name in taken or table.is_list(name) or pa.types.is_null(values.type))
        if own and name[0] != "_" and (layout.format.carry_columns or is_redshift(name)):
            columns[name] = constant_within(values, rows, owner)
    return columns


def _fill(reading: Reading, epochs: Epochs, options: IngestOptions) -> None:
    rows, table, layout = reading.rows, reading.table, reading.layout
    survey = layout.format
    names = [layout.time, layout.value, *([layout.error] if layout.error else [])]
    columns, unit = [epochs[name] for name in names], table.unit(layout.time)
    columns[0], unit = cells.as_days(columns[0]) or (columns[0], unit)
    numbers = cells.read_numbers(columns)
    for name, column, parsed in zip(names, columns, numbers, strict=True):
        if (count := parsed.unreadable.sum()) > max(1, MAX_BAD_FRACTION * rows.size):
            example = column[int(parsed.unreadable.argmax())].as_py()
            raise InputError(f"{count:,} values of {name} are not numbers, such as {example!r}.")

    times = to_days(numbers[0].values, unit, layout, options)
    reading.time_system = times.system
    if not times.zero_known:
        reading.open_scales.add("--time-system")
    reading.irregular |= times.mixed or not all(parsed.plain for parsed in numbers)
    reading.read_as.append(f"time = {layout.time}{times.steps}")
    value = numbers[1].values
    error = numbers[2].values if layout.error else np.zeros(rows.size)
    rows["time"], rows["mag"], rows["mag_err"] = times.days, value, error
    if not (layout.id or layout.band):
        doubts.check_counted_blocks(table)
        if not options.id_from_file:
            reading.irregular |= doubts.check_restarts(epochs, times.days, value)

    limit = numbers[1].limit | (
        cells.is_set(epochs[layout.upper_limit]) if layout.upper_limit else False
    )
    reject(rows, limit, Reason.UPPER_LIMIT)
    for parsed in numbers:
        reject(rows, parsed.unreadable | parsed.limit, Reason.UNREADABLE_VALUE)
    reject(rows, brightness.is_missing(value, error, layout), Reason.MISSING_VALUE)
    for name in layout.masks:
        reject(rows, cells.is_set(epochs[name]), Reason.MISSING_VALUE)
    for rule in layout.flags:
        reject(rows, rule.broken(epochs[rule.column]), Reason.QUALITY_FLAG)
    reading.read_as.append(brightness.to_magnitudes(rows, epochs, layout, options))
    if layout.scale != "mag" and brightness.zero_point_of(layout) is None:
        reading.open_scales.add("--zero-point")
    cut_rows(rows, options, survey.time_range)

    if layout.error:
        other_unit = layout.error_unit not in ("", layout.unit) and not unit_in(layout.error)
        reading.read_as.append(f"error = {layout.error}" + f" in {layout.error_unit}" * other_unit)
    else:
        reading.read_as.append(f"error = {options.assume_error} mag, assumed")
    if layout.band:
        reading.read_as.append(f"band = {layout.band}")
    if layout.flags:
        reading.read_as.append(f"flagged where {' or '.join(map(str, layout.flags))}")
