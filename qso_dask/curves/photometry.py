"""From a table with a layout to rows of time, magnitude and error."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cells, doubts
from qso_dask.curves.cleaning import cut_rows
from qso_dask.curves.files import stem
from qso_dask.curves.formats import PLAIN
from qso_dask.curves.layout import Layout, NeedsOptionError, band_name
from qso_dask.curves.names import flux_zero_point, key
from qso_dask.curves.object_columns import constant_within, mean_position
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import ROW, Floats, Indices, Mask, Reason, Rows, reject
from qso_dask.curves.table import Table, list_lengths, parent
from qso_dask.curves.text import MALFORMED, MAX_BAD_FRACTION, NOT_DATA
from qso_dask.curves.times import to_days
from qso_dask.errors import InputError

MAG_PER_RELATIVE_FLUX = 2.5 / np.log(10)
NO_BAND = "(blank)"
OTHER_BAND_IDS = "with rows in other bands only"
MISSING_MAG = 90
"""Magnitudes this far from 0 are codes, such as 99.99 and -999."""
MISSING_FLUX = (-99.0, -99.99, -999.0, -9999.0, -99999.0)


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


class _Epochs:
    """A table's columns with one value an epoch, whether its rows are epochs or hold lists."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table = table
        self._lengths = (
            list_lengths(table.columns[layout.time]) if table.is_list(layout.time) else None
        )
        self.row: Indices = np.arange(len(table))
        if self._lengths is not None:
            self.row = self.row.repeat(self._lengths)
        self._kept: Indices | None = None

    def keep(self, wanted: Mask) -> None:
        if not wanted.all():
            self._kept = np.flatnonzero(wanted) if self._kept is None else self._kept[wanted]
            self.row = self.row[wanted]

    def __getitem__(self, name: str) -> pa.Array:
        values = self._table.columns[name]
        if not self._table.is_list(name):
            return values if self._lengths is None and self._kept is None else values.take(self.row)
        assert self._lengths is not None
        lengths, flat = list_lengths(values), values.flatten()
        if (uneven := lengths != self._lengths).any():
            # A list of another length than the times cannot be paired with them.
            shift = (lengths - self._lengths).cumsum() - (lengths - self._lengths)
            index = np.arange(self._lengths.sum()) + shift.repeat(self._lengths)
            flat = flat.take(pa.array(index, mask=uneven.repeat(self._lengths)))
        return flat if self._kept is None else flat.take(self._kept)


def read(table: Table, layout: Layout, options: IngestOptions) -> Reading:
    """Read the chosen band of `table`, and mark the rows that fail a cut on their own."""
    survey, unread = layout.format, table.unread.copy()
    if survey is PLAIN:
        doubts.check_unused_columns(table, layout, options)
    epochs = _Epochs(table, layout)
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
    _fill(reading, epochs, options)
    return reading


def _ids(table: Table, layout: Layout) -> tuple[pa.Array, Indices]:
    """The ids, which may repeat, and for each row of the table the index of its own."""
    if layout.id:
        coded = pc.dictionary_encode(table.columns[layout.id], null_encoding="encode")
        return cells.as_ids(coded.dictionary), coded.indices.to_numpy()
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
    epochs: _Epochs, layout: Layout, options: IngestOptions, unread: Counter[str]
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
        own = name not in taken and not (table.is_list(name) or parent(name) or name[0] == "_")
        if own and layout.format.carry_columns:
            columns[name] = constant_within(values, rows, owner)
    return columns


def _fill(reading: Reading, epochs: _Epochs, options: IngestOptions) -> None:
    rows, table, layout = reading.rows, reading.table, reading.layout
    survey = layout.format
    names = [layout.time, layout.value, *([layout.error] if layout.error else [])]
    columns, unit = [epochs[name] for name in names], table.unit(layout.time)
    if (dates := cells.as_mjd(columns[0])) is not None:
        columns[0], unit = dates, "MJD (UTC)"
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
    error = numbers[2].values if layout.error else np.full(rows.size, options.assume_error)
    rows["time"], rows["mag"], rows["mag_err"] = times.days, value, error

    limit = numbers[1].limit | (
        cells.is_set(epochs[layout.upper_limit]) if layout.upper_limit else False
    )
    reject(rows, limit, Reason.UPPER_LIMIT)
    for parsed in numbers:
        reject(rows, parsed.unreadable | parsed.limit, Reason.UNREADABLE_VALUE)
    codes = survey.missing + (MISSING_FLUX if layout.is_flux else ())
    missing = np.isin(value, codes) | np.isin(error, codes) | ~np.isfinite(value)
    if not layout.is_flux:
        missing |= np.abs(value) >= MISSING_MAG
    reject(rows, missing, Reason.MISSING_VALUE)
    for rule in layout.flags:
        reject(rows, rule.broken(epochs[rule.column]), Reason.QUALITY_FLAG)
    if layout.is_flux:
        _flux_to_mag(reading, epochs, options)
    else:
        reading.read_as.append(f"mag = {layout.value}")
    cut_rows(rows, options, survey.time_range)

    reading.read_as.append(f"error = {layout.error or f'{options.assume_error} mag, assumed'}")
    if layout.band:
        reading.read_as.append(f"band = {layout.band}")
    if layout.flags:
        reading.read_as.append(f"flagged where {' or '.join(map(str, layout.flags))}")


def _flux_to_mag(reading: Reading, epochs: _Epochs, options: IngestOptions) -> None:
    rows, table, layout = reading.rows, reading.table, reading.layout
    stated = layout.zero_point
    if stated is None:
        stated = flux_zero_point(table.unit(layout.value))
    zero_point = cells.as_numbers(epochs[stated]) if isinstance(stated, str) else stated
    with np.errstate(all="ignore"):
        reference, origin = _reference(zero_point, table, epochs, layout, options)
        reject(rows, np.broadcast_to(np.isnan(reference), rows.shape), Reason.NO_REFERENCE_FLUX)
        flux = rows["mag"] + reference
        reject(rows, flux == 0, Reason.ZERO_FLUX)
        reject(rows, flux < 0, Reason.NEGATIVE_FLUX)
        flux[~(flux > 0)] = np.nan
        rows["mag"] = (0.0 if zero_point is None else zero_point) - 2.5 * np.log10(flux)
        if layout.error:
            rows["mag_err"] *= MAG_PER_RELATIVE_FLUX / flux
    scale = "arbitrary zero point 0" if stated is None else f"zero point {stated}"
    reading.read_as.append(f"flux = {layout.value}{origin}, {scale}")
    if stated is None:
        reading.open_scales.add("--zero-point")


def _reference(
    zero_point: Floats | float | None,
    table: Table,
    epochs: _Epochs,
    layout: Layout,
    options: IngestOptions,
) -> tuple[Floats | float, str]:
    """The flux to add to make the values total flux, and where it is from."""
    survey, name = layout.format, key(layout.value.rpartition(".")[2])
    if options.reference_flux is not None:
        if options.reference_flux and isinstance(layout.zero_point, str):
            raise NeedsOptionError("Its flux unit changes by row, so give --reference-mag instead.")
        return options.reference_flux, f" + {options.reference_flux:g}"
    if options.reference_mag is not None:
        if zero_point is None:
            raise NeedsOptionError(
                "Its flux unit is unknown, so --reference-mag needs --zero-point."
            )
        origin = f" + that of magnitude {options.reference_mag:g}"
        return np.power(10, 0.4 * (zero_point - options.reference_mag)), origin
    if "diff" not in name and name not in map(key, survey.difference):
        return 0.0, ""
    if survey.reference_mag and zero_point is not None and table.matches(survey.reference_mag):
        mag = cells.as_numbers(epochs[table.require(survey.reference_mag, "reference_mag")])
        valid = np.abs(mag) < MISSING_MAG
        for rule in survey.reference_valid:
            valid &= ~rule.broken(epochs[table.require(rule.column, "reference_valid")])
        owners = table.file_of_row[epochs.row]
        if np.isin(owners, owners[valid]).all():
            flux = np.where(valid, 10 ** (0.4 * (zero_point - mag)), np.nan)
            return flux, f" + that of {survey.reference_mag}"
    raise NeedsOptionError(
        f"{layout.value} is difference flux, and it has no reference source to add. Give the "
        "object's brightness in the reference image with --reference-mag or --reference-flux."
    )
