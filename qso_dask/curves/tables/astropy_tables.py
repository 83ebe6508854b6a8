"""astropy's tables, and the files that it writes, with their units, masks and times."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from qso_dask.curves.tables.names import key
from qso_dask.curves.tables.table import Table, check_width, from_arrow, rows_in_batch
from qso_dask.curves.units import without_unit
from qso_dask.errors import InputError


@dataclass(frozen=True)
class Header:
    """What astropy says of a file's columns. If `encoded`, only astropy can put them together."""

    units: dict[str, str] = field(default_factory=dict)
    encoded: bool = False

    @classmethod
    def from_yaml(cls, lines: list[str]) -> Header:
        from astropy.table.meta import YamlParseError, get_header_from_yaml

        try:
            with quietly():
                header = get_header_from_yaml(lines)
        except YamlParseError:
            raise InputError("The header that astropy wrote in it is not valid YAML.") from None
        columns = [column for column in header["datatype"] if isinstance(column.get("unit"), str)]
        serialized = dict(header.get("meta") or {}).get("__serialized_columns__", {})
        return cls(
            units={str(column["name"]): column["unit"] for column in columns},
            encoded=any(_is_encoded(name, about) for name, about in serialized.items()),
        )


def _is_encoded(name: str, about: dict[str, Any]) -> bool:
    """Whether a column's cells do not speak for themselves. astropy reads far more slowly."""
    from astropy.time import Time

    if "mask" in about or "jd1" in about:
        return True
    if any(_is_encoded(name, part) for part in about.values() if isinstance(part, dict)):
        return True
    if not str(about.get("__class__")).startswith("astropy.time."):
        return False
    form = about.get("format")
    evident = form in ("iso", "isot", "jd") or (form == "mjd" and "mjd" in key(name))
    if about["__class__"].endswith(".Time") and form not in Time.FORMATS:
        return False  # such as lightkurve's days from the start of a mission
    return not (evident and about.get("scale") == "utc")


@contextmanager
def quietly() -> Iterator[None]:
    """astropy warns of each departure from a standard."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read_with_astropy(source: Any, form: str, file: str) -> Iterator[Table]:
    """The rows of `source`, which is in astropy's format `form`."""
    from astropy.table import Table as AstropyTable

    with quietly():
        table = AstropyTable.read(source, format=form)
    return astropy_tables(table, file)


def astropy_tables(table: Any, file: str, units: dict[str, str] | None = None) -> Iterator[Table]:
    """Stretches of an astropy table. `units` are as the file spells them, if astropy may not."""
    from astropy.table import represent_mixins_as_columns

    check_width(len(table.colnames))
    columns, own_units = {}, {}
    for name in table.colnames:
        column = table[name]
        if hasattr(type(column), "jd1"):
            with quietly():
                columns[name], own_units[name] = without_unit(column)
        elif isinstance(column, np.ndarray):
            columns[name] = column
            own_units[name] = (units or {}).get(name) or str(getattr(column, "unit", None) or "")
        else:  # a SkyCoord becomes its ra and dec
            parts = represent_mixins_as_columns(table[[name]]).columns
            columns |= {n: part for n, part in parts.items() if isinstance(part, np.ndarray)}
    step = rows_in_batch(sum(values[:1].size for values in columns.values()))
    for start in range(0, len(table), step):
        arrays = ((n, as_arrow(x[start : start + step])) for n, x in columns.items() if x.ndim < 3)
        yield from_arrow(arrays, file, own_units)


def as_arrow(column: Any) -> pa.Array:
    """A numpy, astropy or pandas column, with nulls where it is masked."""
    if hasattr(column, "to_numpy"):
        if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
            return as_arrow(column.to_numpy())
        return _from_objects(column)
    values = np.asarray(getattr(column, "unmasked", column))
    if values.dtype.kind in "Vc":
        return pa.nulls(len(values))
    hidden = np.broadcast_to(getattr(column, "mask", False), values.shape)
    if values.ndim == 2:
        flat = as_arrow(np.ma.array(values.ravel(), mask=hidden.ravel()))
        return pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    if values.dtype.kind == "O" and len(values) and isinstance(values[0], np.ndarray):
        offsets = np.cumsum([0, *map(len, values)])
        return pa.LargeListArray.from_arrays(offsets, as_arrow(np.ma.concatenate(list(values))))
    if values.dtype.kind in "OT":
        return _from_objects(np.where(hidden, np.array(None), values.astype(object)))
    return pa.array(values.astype(values.dtype.newbyteorder("=")), mask=hidden.copy())


def _from_objects(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return pa.array([None if value is None else str(value) for value in values], pa.string())
