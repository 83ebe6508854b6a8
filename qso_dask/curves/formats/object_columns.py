"""Columns of a table of epochs that turn out to have one value for each object."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.rows import Floats, Indices
from qso_dask.curves.tables import cells

POSITION = ("ra", "dec")
_FIRST_LOOK = 256


def first_rows(owner: Indices) -> Indices:
    """For each number from 0 up, where it first stands in `owner`; -1 if it does not."""
    first = np.full(int(owner.max()) + 1 if owner.size else 0, -1)
    first[owner[::-1]] = np.arange(owner.size)[::-1]
    return first


def take(values: pa.Array, index: Indices) -> pa.Array:
    """`values[index]`, with null where the index is negative."""
    return values.take(pa.array(index, mask=index < 0))


def constant_within(values: pa.Array, rows: Indices, owner: Indices) -> pa.Array | None:
    """Each owner's value in `values[rows]`, or None if any owner has two."""
    if pa.types.is_null(values.type):
        return None
    if rows.size > _FIRST_LOOK:  # most columns vary at once
        start = slice(_FIRST_LOOK)
        if (
            constant_within(values, rows[start], np.unique(owner[start], return_inverse=True)[1])
            is None
        ):
            return None
    values = values.take(rows)
    own = take(values, first_rows(owner))
    expected = own.take(owner)
    blank = pc.and_(*(pc.is_null(x, nan_is_null=True) for x in (values, expected)))
    return own if (cells.mask(pc.equal(values, expected)) | cells.mask(blank)).all() else None


def mean_position(ra: Floats, dec: Floats, owner: Indices) -> tuple[pa.Array, pa.Array]:
    """Each owner's mean position in degrees, right across RA = 0, and exact if it never moves."""
    size = int(owner.max()) + 1
    known = np.isfinite(ra + dec)
    ra, dec, owner = ra[known], dec[known], owner[known]
    count = np.bincount(owner, minlength=size)
    means = []
    for angle in (ra, dec):
        least = np.full(size, np.inf)
        np.minimum.at(least, owner, angle)
        excess = angle - least[owner]
        excess = np.bincount(owner, excess - 360 * (excess > 180), size) / np.maximum(count, 1)
        means.append(np.where(count > 0, least + excess.round(8), np.nan))
    return pa.array(means[0] % 360), pa.array(means[1])


class ObjectColumns:
    """Gathers such columns from many tables. One that varies within any object is given up."""

    def __init__(self) -> None:
        self._parts: dict[str, list[tuple[Indices, pa.Array]]] = {}
        self.varying: dict[str, None] = {}

    def add(self, objects: Indices, columns: dict[str, pa.Array | None]) -> None:
        for name, values in columns.items():
            if values is None or name in self.varying:
                self._give_up(name)
            else:
                self._parts.setdefault(name, []).append((objects, values))

    def compact(self) -> None:
        """Reduce what has been added to one value an object."""
        for name, parts in list(self._parts.items()):
            owner = np.concatenate([objects for objects, _ in parts])
            arrays = [values for _, values in parts]
            if len({values.type for values in arrays}) > 1:
                arrays = [values.cast(pa.string()) for values in arrays]
            values, first = pa.concat_arrays(arrays), first_rows(owner)
            if (
                name in POSITION
                or constant_within(values, np.arange(owner.size), owner) is not None
            ):
                self._parts[name] = [(np.flatnonzero(first >= 0), values.take(first[first >= 0]))]
            else:
                self._give_up(name)

    def of(self, objects: Indices, only: tuple[str, ...] = ()) -> dict[str, pa.Array]:
        """The compacted columns, or `only` some, for these objects."""
        columns = {}
        for name, [(known, values)] in self._parts.items():
            if known.size and (name in only or not only):
                index = np.searchsorted(known, objects).clip(max=known.size - 1)
                columns[name] = take(values, np.where(known[index] == objects, index, -1))
        return columns

    def _give_up(self, name: str) -> None:
        self._parts.pop(name, None)
        self.varying[name] = None
