"""A stretch of a table as it stands in a file, before its columns have a meaning."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cells
from qso_dask.curves.names import key, unit_in
from qso_dask.curves.rows import Indices
from qso_dask.curves.summary import some
from qso_dask.errors import InputError, did_you_mean

REPEAT_MARK = " (again)"
# Names such as "[HB89] 0123+456" and "(1)" are not lists.
_LIST = re.compile(
    r"""\[\s*(([-+.\d'"]|(nan|null|none|true|false)\b)[^\]]*)?\]|[({][^,)}]*,[^)}]*[)}]""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """Rows from one file, or from several small ones that have the same header.

    A column is scalar or holds a list in each row. Members of a struct are named `parent.member`.
    `first_row` is set if there was no header, and `unread` counts the lines that are not rows.
    """

    columns: dict[str, pa.Array]
    files: list[str]
    file_of_row: Indices
    units: dict[str, str] = field(default_factory=dict)
    first_row: str | None = None
    unread: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return self.file_of_row.size

    def unit(self, name: str) -> str:
        return self.units.get(name) or unit_in(name)

    def is_list(self, name: str) -> bool:
        return _is_list(self.columns[name].type)

    def renamed(self, names: Iterable[str]) -> "Table":
        names = unique_names(names)
        if len(names) != len(self.columns):
            raise InputError(
                f"It has {len(self.columns)} columns, but {len(names)} are named ({some(names)}). "
                "Name them all with --columns."
            )
        return replace(self, columns=dict(zip(names, self.columns.values(), strict=True)))

    def matches(self, name: str, within: Iterable[str] | None = None) -> list[str]:
        """The columns called `name`: exactly, or else but for case, punctuation and parent."""
        columns = list(self.columns if within is None else within)
        wanted = key(name)
        if name in columns and f"{name}{REPEAT_MARK}" not in columns:
            return [name]
        whole = [column for column in columns if key(column) == wanted]
        return whole or [c for c in columns if parent(c) and key(c.rpartition(".")[2]) == wanted]

    def find(
        self, names: Iterable[str], option: str, within: Iterable[str] | None = None
    ) -> str | None:
        """The column with the first of `names` that any has."""
        for name in names:
            found = self.matches(name, within)
            if len(found) > 1:
                raise InputError(f"The columns {some(found)} are alike. Choose with {option}.")
            if found:
                return found[0]
        return None

    def require(self, name: str, option: str, within: Iterable[str] | None = None) -> str:
        """The column that an option or a format names."""
        columns = list(self.columns if within is None else within)
        if found := name if name in columns else self.find([name], option, columns):
            return found
        raise InputError(
            f"It has no column {name!r} for {option}; its columns are {some(columns, 30)}."
            f"{did_you_mean(name, columns)}"
        )


def unique_names(names: Iterable[str]) -> list[str]:
    """
    >>> unique_names(["a", "", "a"])
    ['a', 'column2', 'a (again)']
    """
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"column{number}"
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


def from_arrow(
    columns: Iterable[tuple[str, pa.Array]], file: str, units: dict[str, str] | None = None
) -> Table:
    leaves = [leaf for name, values in columns for leaf in _leaves(name.strip(), values)]
    names = unique_names(name for name, _ in leaves)
    arrays = [values for _, values in leaves]
    file_of_row = np.zeros(len(arrays[0]) if arrays else 0, np.int32)
    return Table(dict(zip(names, arrays, strict=True)), [file], file_of_row, units or {})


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
    """The scalar and list columns within a column, in plain types. Images and maps are left out."""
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
        for leaf, child in _leaves(name, values.flatten()):
            if not _is_list(child.type):
                yield leaf, pa.LargeListArray.from_arrays(offsets, child)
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
