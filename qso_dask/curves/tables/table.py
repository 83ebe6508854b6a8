"""A stretch of a table as it stands in a file, before its columns have a meaning."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.rows import Indices
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.names import key, unit_in
from qso_dask.curves.units import scale_of
from qso_dask.errors import InputError, did_you_mean
from qso_dask.text import some

BATCH_VALUES = 2**21
MAX_COLUMNS = 10_000
REPEAT_MARK = " (again)"
# Names such as "[HB89] 0123+456" and "(1)" are not lists.
_LIST = re.compile(
    r"""\[\s*(([-+.\d'"]|(nan|null|none|true|false)\b)[^\]]*)?\]|[({][^,)}]*,[^)}]*[)}]""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """Rows from one file, or from several small ones that have the same header.

    A column is scalar, or holds a list in each row, or a list of lists. `members` are the columns
    of structs, named `parent.member`. `inner` are those that `unnested` took out of their lists.

    Of text, `first_row` is set if there was no header, `unread` counts the lines that are not rows,
    and `count_line` is the first line below a row that counts the rows after it.
    """

    columns: dict[str, pa.Array]
    files: list[str]
    file_of_row: Indices
    units: dict[str, str] = field(default_factory=dict)
    members: frozenset[str] = frozenset()
    inner: frozenset[str] = frozenset()
    first_row: str | None = None
    unread: Counter[str] = field(default_factory=Counter)
    line_of_row: Indices | None = None
    count_line: int | None = None

    def __len__(self) -> int:
        return self.file_of_row.size

    def unit(self, name: str) -> str:
        """The unit that the file declares for a column, unless only its name tells a scale."""
        declared, named = self.units.get(name, ""), unit_in(name)
        return named if not declared or (scale_of(named) and not scale_of(declared)) else declared

    def is_list(self, name: str) -> bool:
        return _is_list(self.columns[name].type)

    def is_list_of_lists(self, name: str) -> bool:
        return self.is_list(name) and _is_list(self.columns[name].type.value_type)

    def renamed(self, names: Iterable[str]) -> Table:
        names = unique_names(names)
        if len(names) != len(self.columns):
            raise InputError(
                f"It has {len(self.columns)} columns, but {len(names)} are named ({some(names)}). "
                "Name them all with --columns."
            )
        pairs = list(zip(names, self.columns, strict=True))
        return replace(
            self,
            columns={new: self.columns[old] for new, old in pairs},
            units={new: unit_in(new) or self.units.get(old, "") for new, old in pairs},
        )

    def without(self, names: Collection[str]) -> Table:
        return replace(self, columns={n: x for n, x in self.columns.items() if n not in names})

    def unnested(self, name: str) -> Table:
        """With a row for each item of the list `name`; a row without items stays, with nulls."""
        lengths, nest = list_lengths(self.columns[name]), name.partition(".")[0]
        row = np.arange(len(self)).repeat(np.maximum(lengths, 1))
        filled = lengths[row] > 0
        item = pa.array(filled.cumsum() - 1, mask=~filled)
        columns, inner = {}, set(self.inner)
        for column, values in self.columns.items():
            beside = column not in self.members or column.partition(".")[0] == nest
            if not self.is_list(column):
                columns[column] = values.take(row)
            elif beside and np.array_equal(list_lengths(values), lengths):
                columns[column] = values.flatten().take(item)
                inner.add(column)
        rows = self.file_of_row[row]
        return replace(self, columns=columns, file_of_row=rows, inner=frozenset(inner))

    @cached_property
    def _by_key(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The columns under the keys of their whole names, and of their names without a parent."""
        whole: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for name in self.columns:
            whole.setdefault(key(name), []).append(name)
            if parent(name):
                bare.setdefault(key(leaf(name)), []).append(name)
        return whole, bare

    def matches(self, name: str, within: Collection[str] | None = None) -> list[str]:
        """The columns called `name`: exactly, or else but for case, punctuation and parent."""
        within = self.columns if within is None else within
        exact = name in self.columns and f"{name}{REPEAT_MARK}" not in self.columns
        tiers = ([name] if exact else [], *(index.get(key(name), []) for index in self._by_key))
        return next(filter(None, ([c for c in tier if c in within] for tier in tiers)), [])

    def find(
        self, names: Iterable[str], option: str, within: Collection[str] | None = None
    ) -> str | None:
        """The column with the first of `names` that any has.

        The end of a flat name with a dot counts last: beside `magnitude`, `abs.mag` is not `mag`.
        """
        groups = [(name, found) for name in names if (found := self.matches(name, within))]
        for _, found in sorted(groups, key=lambda group: self._is_far(group[0], group[1][0])):
            if len(found) > 1:
                raise InputError(f"The columns {some(found)} are alike. Choose with {option}.")
            return found[0]
        return None

    def _is_far(self, name: str, column: str) -> bool:
        return key(column) != key(name) and column not in self.members and not self.is_list(column)

    def require(self, name: str, option: str, within: Collection[str] | None = None) -> str:
        """The column that an option or a format names."""
        columns = self.columns if within is None else within
        if found := name if name in columns else self.find([name], option, columns):
            return found
        raise InputError(
            f"It has no column {name!r} for {option}; its columns are {some(columns, 30)}."
            f"{did_you_mean(name, columns)}"
        )


def rows_in_batch(values_in_row: float) -> int:
    return max(1, int(BATCH_VALUES / max(1, values_in_row)))


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"It has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save only those "
            "that you need, with one row an epoch or one row an object."
        )


def unique_names(names: Iterable[str]) -> list[str]:
    """
    >>> unique_names(["a", "", "a", "a"])
    ['a', 'column2', 'a (again)', 'a (again, 4)']
    """
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"column{number}"
        if name in result and name + REPEAT_MARK in result:
            name += f" (again, {number})"
        while name in result:
            name += REPEAT_MARK
        result[name] = None
    return list(result)


def parent(name: str) -> str:
    """The struct that a column belongs to, or "".

    >>> parent("sources.mjd"), parent("Mag. err")
    ('sources', '')
    """
    stem, _, last = name.rpartition(".")
    return stem if last.isidentifier() else ""


def leaf(name: str) -> str:
    """A column's name without its parent."""
    return name.rpartition(".")[2] if parent(name) else name


def from_arrow(
    columns: Iterable[tuple[str, pa.Array]], file: str, units: dict[str, str] | None = None
) -> Table:
    outer = [(name.strip(), values) for name, values in columns]
    check_width(len(outer))
    leaves = [part for name, values in outer for part in _leaves(name, values)]
    check_width(len(leaves))
    names = unique_names(name for name, _ in leaves)
    arrays = [values for _, values in leaves]
    return Table(
        columns=dict(zip(names, arrays, strict=True)),
        files=[file],
        file_of_row=np.zeros(len(arrays[0]) if arrays else 0, np.int32),
        units=units or {},
        members=frozenset(names) - {name for name, _ in outer},
    )


def lists_in_text(values: pa.Array) -> pa.Array:
    """Cells such as `[1.5,2.5]` as lists of text; any other column as it is."""
    if not any(_LIST.fullmatch(cell) for cell in values[:50].to_pylist() if cell):
        return values
    inner = pc.utf8_trim(values, "[](){} ")
    if cells.mask(pc.match_substring(inner, "...")).any():
        raise InputError("Its lists were cut short with '...' when it was saved. Save as Parquet.")
    inner = pc.if_else(cells.among(inner, ("", "null")), None, inner)
    return pc.split_pattern_regex(pc.replace_substring_regex(inner, "['\"]", ""), r"\s*,\s*|\s+")


def _is_list(kind: pa.DataType) -> bool:
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(check(kind) for check in checks)


def _leaves(name: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """The scalar and list columns within a column, in plain types. Maps are left out."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(name, values.storage)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(name, values.dictionary_decode())
    elif pa.types.is_struct(kind):
        for member, child in zip(kind, values.flatten(), strict=True):
            yield from _leaves(f"{name}.{member.name}", child)
    elif _is_list(kind):
        offsets = np.append(0, list_lengths(values).cumsum())
        for member, child in _leaves(name, values.flatten()):
            yield member, pa.LargeListArray.from_arrays(offsets, child)
    elif not pa.types.is_nested(kind):
        yield from _scalars(name, values)


def _scalars(name: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if "binary" in str(values.type) or "string" in str(values.type):
        try:
            values = values.cast(pa.string())
        except pa.ArrowInvalid:
            return
        values = lists_in_text(values)
    yield name, values


def list_lengths(values: pa.Array) -> Indices:
    return pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
