"""Signs that a table from no known survey would be misread, each answered by one option."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cells
from qso_dask.curves.layout import Layout, NeedsOptionError
from qso_dask.curves.names import key, usual
from qso_dask.curves.object_columns import constant_within
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.summary import some
from qso_dask.curves.table import Table, parent
from qso_dask.curves.text import MAX_BAD_FRACTION
from qso_dask.errors import InputError


def check_unused_columns(table: Table, layout: Layout, options: IngestOptions) -> None:
    """Refuse a table in which an unused column may hold flags, bands or ids."""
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
