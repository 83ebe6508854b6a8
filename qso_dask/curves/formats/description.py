"""The description of a survey's files, as written in formats.yaml or a user's catalogue."""

import re
from itertools import chain
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field, PositiveFloat

from qso_dask.curves.rows import Mask
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.files import stem
from qso_dask.curves.tables.names import Names
from qso_dask.yaml_file import Strict

_COMPARE = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Rule(Strict):
    """What a column holds in a good row: a `good` value, a number in a range, none of some `bits`,
    or else 0. A range includes its `min` and `max`, but not its `above` and `below`.
    """

    column: str
    good: Names | None = None
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None
    bits: Annotated[int, Field(gt=0, lt=2**53)] | None = None
    optional: bool = False

    @property
    def _bounds(self) -> list[tuple[str, float]]:
        """The comparisons that a bad value passes."""
        bounds = {"<": self.min, "<=": self.above, ">": self.max, ">=": self.below}
        return [(sign, limit) for sign, limit in bounds.items() if limit is not None]

    def broken(self, values: pa.Array) -> Mask:
        """Which values break the rule. An empty cell breaks only a `good` list."""
        if self.good is not None:
            return ~cells.among(cells.as_text(values), self.good)
        if not (self.bits or self._bounds):
            return cells.is_set(values)
        numbers = cells.as_numbers(values)
        if self.bits:
            return np.nan_to_num(numbers).clip(-(2**53), 2**53).astype(np.int64) & self.bits != 0
        return np.logical_or.reduce([_COMPARE[sign](numbers, x) for sign, x in self._bounds])

    def __str__(self) -> str:
        if self.good is not None:
            return f"{self.column} is not {' or '.join(self.good)}"
        if self.bits:
            return f"{self.column} has a bit of {self.bits}"
        limits = [f"{self.column} {sign} {limit:.10g}" for sign, limit in self._bounds]
        return " or ".join(limits) or f"{self.column} is set"


class Photometry(Strict):
    """The columns of one band or measure. Those not named are looked for under usual names."""

    time: str | None = None
    mag: str | None = None
    flux: str | None = None
    error: str | None = None
    zero_point: float | str | None = None
    flags: tuple[Rule, ...] = ()


class About(Strict):
    description: str
    units: str | None = None


class ObjectTable(Strict):
    """A table with one row an object."""

    id: str | None = None
    columns: Names | None = None
    redshift: str | None = None
    missing: tuple[float, ...] = ()
    about: dict[str, About] = Field(default_factory=dict)


class Format(Photometry):
    """docs/catalog.md describes each key."""

    label: str | None = None
    recognise: tuple[str | Names, ...] = ()
    unless: Names = ()
    columns: Names | None = None
    first_row: re.Pattern[str] | None = None
    ask: str | None = None
    measures: tuple[Photometry, ...] = ()

    id: str | None = None
    id_pattern: re.Pattern[str] | None = None
    ra: str | None = None
    dec: str | None = None
    match_radius: PositiveFloat | None = None
    carry_columns: bool = True
    objects: ObjectTable = ObjectTable()

    band: str | None = None
    band_names: dict[str, str] = Field(default_factory=dict)
    bands: dict[str, Photometry] = Field(default_factory=dict)
    ids_per_band: bool = False

    time_zero: float | None = None
    time_system: str | None = None
    time_range: tuple[float, float] | None = None
    one_row_a_time: bool = False

    missing: tuple[float, ...] = ()
    upper_limit: str | None = None
    difference: Names = ()
    sign: str | None = None
    reference_mag: str | None = None
    reference_valid: tuple[Rule, ...] = ()
    max_negative: Annotated[float, Field(ge=0, le=1)] = 0.2

    def id_in(self, file: str) -> str | None:
        """The id in the name of a file, if the name follows `id_pattern`."""
        match = self.id_pattern.fullmatch(stem(file)) if self.id_pattern else None
        return match[match.lastindex or 0] if match else None

    @property
    def marks(self) -> list[Names]:
        """For each entry of `recognise`, the names of which a table must have one."""
        return [(names,) if isinstance(names, str) else names for names in self.recognise]

    def column_names(self) -> set[str]:
        """Every column that this format mentions by way of telling its files."""
        named = {self.id, self.band, self.objects.id, *chain(*self.marks)}
        for part in (self, *self.bands.values(), *self.measures):
            named |= {part.time, part.mag, part.flux, part.error}
        return {name for name in named if name}


PLAIN = Format()
"""A table from no known survey."""
