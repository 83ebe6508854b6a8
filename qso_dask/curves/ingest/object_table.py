"""Tables with one row an object, and the per-object columns that reach the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qso_dask.curves.formats.description import About, ObjectTable, Rule
from qso_dask.curves.formats.object_columns import POSITION, constant_within, first_rows, take
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Indices
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.names import is_redshift, key, unit_in, usual
from qso_dask.curves.tables.table import Table
from qso_dask.curves.tables.text import MALFORMED
from qso_dask.errors import InputError
from qso_dask.text import some

MAX_OBJECT_COLUMNS = 2000
"""Each is an array of its own in the store and in the results."""

_ABOUT = {
    "redshift": About(description="Redshift"),
    "ra": About(description="Right ascension", units="deg"),
    "dec": About(description="Declination", units="deg"),
    "merged_ids": About(description="The ids that were merged into this curve"),
    "merge_offset": About(description="Largest offset between merged ids, as read", units="mag"),
}


@dataclass(frozen=True)
class Objects:
    """A table with one row an object; `name` is for messages."""

    name: str
    ids: pa.Array
    columns: dict[str, pa.Array]
    units: dict[str, str]

    @classmethod
    def of(cls, name: str, tables: list[Table], spec: ObjectTable, id_column: str | None) -> Self:
        if not tables or not len(tables[0]):
            raise InputError("It holds no rows.")
        if malformed := sum(table.unread[MALFORMED] for table in tables):
            raise InputError(f"{malformed:,} of its rows have the wrong number of values.")
        if tables[0].first_row is not None:
            if not spec.columns:
                raise InputError("It has no header that names an id. Give --objects-id-column.")
            tables = [table.renamed(spec.columns) for table in tables]
        first, option = tables[0], "--objects-id-column"
        if id_column:
            found: str | None = first.require(id_column, option)
        else:
            found = first.find([*([spec.id] if spec.id else []), *usual().id], option)
        if found is None:
            raise InputError(f"It has no ids among {some(first.columns, 30)}. Give {option}.")
        names = [column for column in first.columns if not first.is_list(column)]
        columns = {n: pa.concat_arrays([table.columns[n] for table in tables]) for n in names}
        return cls(name, cells.as_ids(columns.pop(found)), columns, first.units)

    def passing(self, rules: tuple[Rule, ...]) -> pa.Array:
        """The ids of the rows that have a value for each rule, and keep it."""
        table = Table(self.columns, [self.name], np.zeros(len(self.ids), np.int32))
        good = np.ones(len(self.ids), bool)
        for rule in rules:
            values = self.columns[table.require(rule.column, "select")]
            empty = cells.among(pc.utf8_lower(cells.as_text(values)), cells.EMPTY)
            good &= ~rule.broken(values) & ~empty
        return self.ids.filter(good).unique()

    def rows_of(self, ids: pa.Array, curve_of: Indices) -> Indices:
        """For each curve, the row of its first id that has one, or -1."""
        row = pc.index_in(ids, self.ids.cast(ids.type)).fill_null(-1).to_numpy()
        joined = (row >= 0) & (curve_of >= 0)
        if not joined.any():
            raise InputError(
                f"No id in {self.name} ({some(self.ids[:3].to_pylist())}, ...) is that of a curve "
                f"({some(ids[:3].to_pylist())}, ...). Ids must be written alike in both; "
                "--objects-id-column chooses another column."
            )
        self._refuse_conflicts(self.ids.take(row[joined]))
        rows = np.full(int(curve_of.max()) + 1, len(self.ids))
        np.minimum.at(rows, curve_of[joined], row[joined])
        return np.where(rows < len(self.ids), rows, -1)

    def _refuse_conflicts(self, used: pa.Array) -> None:
        rows = np.flatnonzero(cells.mask(pc.is_in(self.ids, used)))
        if rows.size == len(used):
            return
        owner = pc.dictionary_encode(self.ids.take(rows)).indices.to_numpy()
        for name, values in self.columns.items():
            if len(values) > values.null_count and constant_within(values, rows, owner) is None:
                repeated = self.ids.take(np.delete(rows, first_rows(owner))).unique()
                raise InputError(
                    f"{self.name} has several rows for the ids {some(repeated.to_pylist(), 5)}, "
                    f"which differ in {name}. Keep one row an object."
                )

    def at(self, rows: Indices) -> dict[str, pa.Array]:
        return {name: take(values, rows) for name, values in self.columns.items()}


def for_store(
    columns: dict[str, pa.Array], units: dict[str, str], spec: ObjectTable, options: IngestOptions
) -> Iterator[tuple[str, NDArray[Any], dict[str, Any]]]:
    """Each column's name in the store, its values, and its attributes."""
    if len(columns) > MAX_OBJECT_COLUMNS:
        raise InputError(
            f"The source has {len(columns):,} columns with one value an object, and a store holds "
            f"at most {MAX_OBJECT_COLUMNS:,}. Save it with only those that you need."
        )
    redshift = _redshift_column(columns, spec, options)
    for name, raw in columns.items():
        if not any(cells.as_text(raw).unique()[:2].to_pylist()):
            continue
        values = cells.as_object_column(raw)
        if name == redshift and values.dtype.kind not in "iuf":
            values = cells.as_numbers(raw)
        if values.dtype.kind in "iuf":
            if name == redshift:
                values = np.where(values < 0, np.nan, values)
            if name not in POSITION and (missing := np.isin(values, spec.missing)).any():
                values = np.where(missing, np.nan, values)
        stored = "redshift" if name == redshift else name
        stored = "source_redshift" if stored == "redshift" and name != redshift else stored
        about = spec.about.get(name) or (
            _ABOUT.get(stored) if stored not in POSITION or values.dtype.kind == "f" else None
        )
        about = about or About(
            description=f"The source's column {name}",
            units=units.get(name) or unit_in(name) or None,
        )
        yield stored, values, about.model_dump(exclude_none=True)


def _redshift_column(
    columns: dict[str, pa.Array], spec: ObjectTable, options: IngestOptions
) -> str | None:
    table = Table(columns, [], np.zeros(0, np.int32))
    if options.redshift_column:
        try:
            return table.require(options.redshift_column, "--redshift-column")
        except InputError:
            raise InputError(
                f"--redshift-column {options.redshift_column} is not among the columns that have "
                f"one value an object: {some(columns, 30) or 'there are none'}."
            ) from None
    # Beside other SDSS bands, z is a magnitude.
    z_is_band = len({key(name) for name in columns} & set("ugri")) > 1
    names = [name for name in usual().redshift if name != "z" or not z_is_band]
    # So it may be after a dot, as in mag.z.
    within = [name for name in columns if not name.lower().endswith(".z") or is_redshift(name)]
    own = [spec.redshift] if spec.redshift else []
    return table.find([*own, *names], "--redshift-column", within)
