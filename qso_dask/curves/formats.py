"""The description of a survey's files, as written in formats.yaml or a user's catalogue."""

import re
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field, PositiveFloat

from qso_dask.curves import cells
from qso_dask.curves.files import stem
from qso_dask.curves.names import Names
from qso_dask.curves.rows import Mask
from qso_dask.yaml_file import Strict


class Rule(Strict):
    """What a column holds in a good row: a `good` value, a number in a range, or else 0."""

    column: str
    good: Names | None = None
    min: float | None = None
    max: float | None = None
    optional: bool = False

    def broken(self, values: pa.Array) -> Mask:
        """Which values break the rule. An empty cell breaks only a `good` list."""
        if self.good is not None:
            return ~cells.among(cells.as_text(values), self.good)
        if self.min is None and self.max is None:
            return cells.is_set(values)
        numbers = cells.as_numbers(values)
        low = -np.inf if self.min is None else self.min
        high = np.inf if self.max is None else self.max
        return (numbers < low) | (numbers > high)

    def __str__(self) -> str:
        if self.good is not None:
            return f"{self.column} is not {' or '.join(self.good)}"
        bounds = (("<", self.min), (">", self.max))
        limits = [f"{self.column} {sign} {x:.10g}" for sign, x in bounds if x is not None]
        return " or ".join(limits) or f"{self.column} is set"


class Photometry(Strict):
    """The columns of one band. Those not named are looked for under their usual names."""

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
    recognise: Names = ()
    columns: Names | None = None
    first_row: re.Pattern[str] | None = None
    ask: str | None = None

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
    reference_mag: str | None = None
    reference_valid: tuple[Rule, ...] = ()
    max_negative: Annotated[float, Field(ge=0, le=1)] = 0.2

    def id_in(self, file: str) -> str | None:
        """The id in the name of a file, if the name follows `id_pattern`."""
        match = self.id_pattern.fullmatch(stem(file)) if self.id_pattern else None
        return match[match.lastindex or 0] if match else None

    def column_names(self) -> set[str]:
        """Every column that this format mentions by way of telling its files."""
        named = {self.id, self.band, self.objects.id, *self.recognise}
        for part in (self, *self.bands.values()):
            named |= {part.time, part.mag, part.flux, part.error}
        return {name for name in named if name}


PLAIN = Format()
"""A table from no known survey."""
