"""Signs that a source would be misread, each answered by one option."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.formats.description import PLAIN
from qso_dask.curves.formats.epochs import Epochs
from qso_dask.curves.formats.layout import Layout, NeedsOptionError
from qso_dask.curves.formats.object_columns import constant_within
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Floats
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.names import key, usual
from qso_dask.curves.tables.table import Table, leaf, parent
from qso_dask.curves.tables.text import MAX_BAD_FRACTION
from qso_dask.curves.units import factor
from qso_dask.errors import InputError
from qso_dask.text import some

MIN_COUNTED_ROWS = 10

_UNNAMED_INDEX = re.compile(r"_*index(_level_)?\d*_*|column1|Unnamed: 0|level_\d")
_NAMES_OBJECTS = re.compile(r"(?i)(?<![a-z])(name|obj|object|target|star|qso|agn)(id)?(?![a-z])")
_NUMBERS_BANDS = re.compile(r"(?i)(?<![a-z])(filter_?(id|code)|band_?id|fid)(?![a-z])")


class SourceDoubts:
    """What shows only over all the files that have an id column, and so can share objects."""

    def __init__(self, options: IngestOptions) -> None:
        self._ids_may_count_rows = options.id_column is None
        self._rows = 0
        self._last_file = ""
        self._bands_in_names: set[str | None] = set()
        self._open_scales: set[frozenset[str]] = set()
        self._open_units: set[str] = set()

    def add(self, table: Table, layout: Layout, open_scales: set[str]) -> None:
        if layout.id is None:
            return
        self._open_scales.add(frozenset(open_scales))
        if "--zero-point" in open_scales and layout.unit:
            self._open_units.add(layout.unit)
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
                "merged. Give one band's file or folder as SOURCE, or name them all in --band."
            )
        if any(factor(a, b) not in (None, 1) for a, b in pairwise(sorted(self._open_units))):
            raise InputError(
                f"The files of {source} may share objects, but give flux in different units "
                f"({some(sorted(self._open_units))}). Save them in one."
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
    """Refuse a table if an unused column may hold flags, bands or ids.

    A survey's own columns are known to be none of those, but its users add the objects' names.
    """
    used, plain = layout.used, layout.format is PLAIN
    for name, values in table.columns.items():
        bare = key(leaf(name))
        if name in used or bare in usual().incidental + usual().time:
            continue
        if not (plain or _NAMES_OBJECTS.search(name)) or table.is_list_of_lists(name):
            continue
        if table.is_list(name):
            if parent(name) != parent(layout.time):
                continue
            values = values.flatten()
        if bare in usual().flag + usual().bad:
            _check_flags(name, values, options)
            continue
        if layout.band is None:
            _check_bands(name, values)
        if layout.id is None and not options.id_from_file and not table.is_list(name):
            _check_ids(name, table)


def check_counted_blocks(table: Table) -> None:
    if table.count_line:
        raise InputError(
            f"It holds several curves, each after a count of its rows (line {table.count_line} is "
            "one), as JAVELIN's files do. Save each curve in a file of its own."
        )


def check_restarts(epochs: Epochs, time: Floats, value: Floats) -> bool:
    """Refuse a text without ids whose times start again just where other lines part its rows.

    Of several files that were parsed together, only say whether one may be so.
    """
    table = epochs.table
    if table.line_of_row is None:
        return False
    measured = np.isfinite(time + value)
    row, time = epochs.row[measured], time[measured]
    line, same_file = table.line_of_row[row], np.diff(table.file_of_row[row]) == 0
    parted, step = np.diff(line) > 1, np.diff(time) * same_file
    back = step < 0 if (step < 0).sum() < (step > 0).sum() else step > 0
    if len(table.files) > 1:
        return bool((back & parted).any())
    if not back.any() or (back & ~parted).any() or parted.sum() > time.size / 3:
        return False
    starts = np.append(0, np.flatnonzero(back) + 1)
    first, last = np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)
    overlaps = (first[1:] < last[:-1]) & (first[:-1] < last[1:])
    if overlaps.any():
        raise NeedsOptionError(
            f"It may hold several curves, as its times start again on line "
            f"{line[starts[1:][overlaps][0]]}, after a break. Save each in a file of its own, or "
            "add a column of ids. Only if they are all one object's, give --id-from-file."
        )
    return False


def check_matches(epochs: Epochs, layout: Layout) -> None:
    """Refuse a cross-match that gives one object the epochs of several sources."""
    if layout.id and layout.match_id:
        pairs = pa.table({"id": epochs[layout.id], "match": epochs[layout.match_id]})
        if len(pairs.group_by(["id", "match"]).aggregate([])) > len(pairs["id"].unique()):
            raise NeedsOptionError(
                f"Some objects have curves from several {layout.match_id}. Give --id-column "
                f"{layout.match_id} to keep those apart, or --id-column {layout.id} to join them."
            )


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
    if _NUMBERS_BANDS.search(name):
        values, pattern = cells.as_text(values), r"^\w{0,2}$"
    if cells.is_text(values) and pc.all(pc.match_substring_regex(values[:100], pattern)).as_py():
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
    distinct = cells.as_text(pc.unique(values))
    if len(distinct) > len(table) / len(table.files) / 2 or _is_no_id(name, distinct, len(table)):
        return
    raise NeedsOptionError(
        f"It has no id column, but {name} may tell objects apart "
        f"({some(distinct[:3].to_pylist())}). If it does, give --id-column {name}; if the file "
        "is one object, give --id-from-file."
    )


def _is_no_id(name: str, distinct: pa.Array, n_rows: int) -> bool:
    """Answers of yes or no, signs, and the row numbers of DataFrames that were joined."""
    labels = set(pc.utf8_lower(distinct).to_pylist())
    if labels <= {"true", "false", "t", "f", "yes", "no"} or labels == {"-1", "1"}:
        return True
    return (
        bool(_UNNAMED_INDEX.fullmatch(name)) and "0" in labels and n_rows < MIN_EPOCHS * len(labels)
    )
