"""Signs that a source would be misread, each answered by one option."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cells
from qso_dask.curves.formats import PLAIN
from qso_dask.curves.layout import Layout, NeedsOptionError
from qso_dask.curves.names import key, usual
from qso_dask.curves.object_columns import constant_within
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.summary import some
from qso_dask.curves.table import Table, parent
from qso_dask.curves.text import MAX_BAD_FRACTION
from qso_dask.errors import InputError

MIN_COUNTED_ROWS = 10


class SourceDoubts:
    """What shows only over all the files that have an id column, and so can share objects."""

    def __init__(self, options: IngestOptions) -> None:
        self._ids_may_count_rows = options.id_column is None
        self._rows = 0
        self._last_file = ""
        self._bands_in_names: set[str | None] = set()
        self._open_scales: set[frozenset[str]] = set()

    def add(self, table: Table, layout: Layout, open_scales: set[str]) -> None:
        if layout.id is None:
            return
        self._open_scales.add(frozenset(open_scales))
        banded = layout.band or layout.band_label
        self._bands_in_names |= {None} if banded else set(map(_band_in_name, table.files))
        if self._ids_may_count_rows:
            whole_files = table.files[0] != self._last_file
            self._ids_may_count_rows = whole_files and _one_row_an_id(table, layout.id, layout)
        self._rows, self._last_file = self._rows + len(table), table.files[-1]

    def check(self, source: str) -> None:
        if self._ids_may_count_rows and self._rows >= MIN_COUNTED_ROWS:
            raise InputError(
                f"In {source}, no id is on two rows of a file, so the ids may just number the "
                "rows. Give --id-column, or --id-from-file if each file is one object."
            )
        if len(self._bands_in_names) > 1 and None not in self._bands_in_names:
            bands = some(sorted(map(str, self._bands_in_names)))
            raise InputError(
                f"The files of {source} seem to be named after bands ({bands}), which must not be "
                "merged. Give one band's file or folder as SOURCE."
            )
        if len(self._open_scales) > 1:
            doubtful = frozenset.union(*self._open_scales) - frozenset.intersection(
                *self._open_scales
            )
            raise InputError(
                f"Only some files of {source} state the zero of their times or fluxes, so their "
                f"rows may not be on one scale. If they are, give {' and '.join(sorted(doubtful))}."
            )


def _one_row_an_id(table: Table, column: str, layout: Layout) -> bool:
    """Unless each file is one exposure, or one row, that means that the column is a counter."""
    if layout.format is not PLAIN or table.is_list(layout.time):
        return False
    cells_of = {"file": table.file_of_row, "id": table.columns[column]}
    rows = pa.table(cells_of | {"time": table.columns[layout.time]})
    n_ids, n_times = (len(rows.group_by(["file", name]).aggregate([])) for name in ("id", "time"))
    return n_ids == len(table) and n_times > len(table.files)


def _band_in_name(file: str) -> str | None:
    """
    >>> _band_in_name("lc_g.csv"), _band_in_name("r/part-1.csv"), _band_in_name("part-1.csv")
    ('g', 'r', None)
    """
    words = re.split(r"[\W_]+", file)
    return next((word for word in reversed(words) if word in usual().band_labels), None)


def check_unused_columns(table: Table, layout: Layout, options: IngestOptions) -> None:
    """Refuse a table from no known survey if an unused column may hold flags, bands or ids."""
    for name, values in table.columns.items():
        leaf = key(name.removeprefix(f"{parent(name)}."))
        if name in layout.used or leaf in usual().incidental + usual().time:
            continue
        if table.is_list(name):
            if parent(name) != parent(layout.time):
                continue
            values = values.flatten()
        if leaf in usual().flag + usual().bad:
            _check_flags(name, values, options)
            continue
        if layout.band is None and cells.is_text(values):
            _check_bands(name, values)
        if layout.id is None and not options.id_from_file and not table.is_list(name):
            _check_ids(name, table)


def check_nameless(count: int, total: int, layout: Layout) -> None:
    if count > max(1, MAX_BAD_FRACTION * total):
        raise InputError(
            f"{count:,} of {total:,} rows have nothing in the id column {layout.id}. Fill it in, "
            "or give --id-column, or --id-from-file if the file is one object."
        )


def _check_flags(name: str, values: pa.Array, options: IngestOptions) -> None:
    flagged = cells.is_set(values)
    if not (options.keep_flagged or options.flag_column) and 0 < flagged.sum() < flagged.size:
        raise NeedsOptionError(
            f"Its column {name} marks some rows. Give --flag-column {name} to drop those in "
            "which it is not 0, or --keep-flagged to use them all."
        )


def _check_bands(name: str, values: pa.Array) -> None:
    # A band may carry the name of its system, as in sdss_g or ztfr.
    pattern = rf"^((?i:sdss|ztf|lsst|ps1|des)[_ :-]*)?({'|'.join(usual().band_labels)})?$"
    if pc.all(pc.match_substring_regex(values[:100], pattern)).as_py():
        labels = [label for label in pc.unique(values).to_pylist() if label]
        if len(labels) > 1 and pc.all(pc.match_substring_regex(labels, pattern)).as_py():
            raise NeedsOptionError(
                f"Its column {name} seems to hold bands ({some(labels)}). "
                f"Give --band-column {name} and --band."
            )


def _check_ids(name: str, table: Table) -> None:
    """Ids are never blank or short decimals, and each is on several rows."""
    values = table.columns[name]
    if values.null_count or pa.types.is_boolean(values.type):
        return
    if cells.mask(
        pc.match_substring_regex(cells.as_text(values[:100]), r"^-?\d*[.,]\d+([eE].*)?$|^$")
    ).any():
        return
    if constant_within(values, np.arange(len(table)), table.file_of_row) is not None:
        return
    distinct = pc.unique(values)
    if len(distinct) <= len(table) / len(table.files) / 2:
        raise NeedsOptionError(
            f"It has no id column, but {name} may tell objects apart "
            f"({some(cells.as_text(distinct[:3]).to_pylist())}). Give --id-column {name}, or "
            "--id-from-file if the file is one object."
        )
