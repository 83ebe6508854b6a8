"""Everything a user can say about how a source is read and cleaned."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from qso_dask.curves.bands import checked_wavelengths
from qso_dask.curves.units import Scale
from qso_dask.errors import InputError
from qso_dask.options import Option
from qso_dask.yaml_file import Strict, validate


class Cuts(Strict):
    """The cleaning steps. None turns a step off."""

    max_error: Annotated[
        PositiveFloat | None,
        Option("Drop epochs with a larger error (default 1).", "MAG", kind=float),
    ] = 1.0
    max_deviation: Annotated[
        PositiveFloat | None,
        Option("Drop epochs this far from the median (5; more if loud).", "MAG", kind=float),
    ] = 5.0
    max_gap: Annotated[
        PositiveFloat | None,
        Option("Drop a lone epoch N baselines from the rest (default 10).", "N", kind=float),
    ] = 10.0
    time_range: Annotated[
        tuple[float, float] | None,
        Option(
            "Keep only these times, in the store's time system.",
            "FIRST,LAST",
            kind=str,
            takes="tuple of float",
        ),
    ] = None
    keep_flagged: Annotated[bool, Option("Keep rows that have a quality flag.")] = False
    keep_repeats: Annotated[bool, Option("Keep rows that repeat another exactly.")] = False
    clip: Annotated[
        PositiveFloat | None,
        Option(
            "Drop epochs this far from their neighbours (5 for several bands).", "SIGMA", kind=float
        ),
    ] = None
    error_scale: Annotated[
        PositiveFloat, Option("Multiply the errors by this.", "FACTOR", kind=float)
    ] = 1.0
    bin: Annotated[
        PositiveFloat | None,
        Option("Average the epochs in bins of this width.", "DAYS", kind=float),
    ] = None
    error_floor: Annotated[
        NonNegativeFloat, Option("Raise smaller errors to this.", "MAG", kind=float)
    ] = 0.0
    merge: Annotated[bool, Option("Make one curve of the ids at one sky position.")] = False
    align: Annotated[bool, Option("With --merge, subtract the offsets between those ids.")] = False

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        if self.time_range and self.time_range[0] >= self.time_range[1]:
            raise ValueError("time_range must give the earlier time first")
        if self.align and not self.merge:
            raise ValueError("--align needs --merge")
        return self


class IngestOptions(Cuts):
    """The reading options of `ingest`, `run` and `calibrate`; docs/input.md describes each."""

    band: Annotated[
        str | None,
        Option(
            "The band to read, where there are several; or some, the reference first.",
            "BAND[,BAND...]",
            takes="str or list",
        ),
    ] = None
    wavelengths: Annotated[
        dict[str, float] | None,
        Option(
            "Those of the bands in Angstrom, if not known.", "g=4686,...", kind=str, takes="dict"
        ),
    ] = None
    ids: Annotated[
        Path | tuple[str, ...] | None,
        Option(
            "Only the objects in this file, one id a line.", "FILE", kind=Path, takes="path or list"
        ),
    ] = None
    limit: Annotated[
        PositiveInt | None, Option("Only the first N objects, in order of id.", "N", kind=int)
    ] = None
    catalog: Annotated[
        Path | None, Option("A catalogue file with your own sources and formats.", "FILE")
    ] = None
    data_dir: Annotated[
        Path | None, Option("Where a catalogue entry's files are, or are downloaded to.", "DIR")
    ] = None
    objects: Annotated[
        Path | None, Option("A table with one row an object, to join by id.", "FILE")
    ] = None
    objects_id_column: Annotated[str | None, Option("The id column of that table.", "NAME")] = None
    redshift_column: Annotated[
        str | None, Option("The per-object column that holds the redshift.", "NAME")
    ] = None

    format: Annotated[
        str | None, Option("The survey's format, where it is not recognised; or plain.", "NAME")
    ] = None
    table: Annotated[
        str | None, Option("Which table of a FITS or VOTable file, by name or number.", "NAME")
    ] = None
    columns: Annotated[
        tuple[str, ...] | None,
        Option(
            "Names for all columns, as for a file without a header.",
            "A,B,...",
            kind=str,
            takes="list of str",
        ),
    ] = None
    id_column: Annotated[str | None, Option("The column of object ids.", "NAME")] = None
    id_from_file: Annotated[bool, Option("Each file is one object, named after the file.")] = False
    time_column: Annotated[str | None, Option("The column of times.", "NAME")] = None
    mag_column: Annotated[str | None, Option("The column of magnitudes.", "NAME")] = None
    flux_column: Annotated[str | None, Option("The column of fluxes.", "NAME")] = None
    error_column: Annotated[str | None, Option("The column of their errors.", "NAME")] = None
    band_column: Annotated[str | None, Option("The column of bands.", "NAME")] = None
    flag_column: Annotated[
        str | None, Option("Drop the rows in which this column is not 0.", "NAME")
    ] = None

    unit: Annotated[
        Scale | None,
        Option("What the values are, where the file does not say.", "mag|flux|log-flux", kind=str),
    ] = None
    time_unit: Annotated[
        Literal["s", "min", "h", "d", "yr"] | None,
        Option("The unit of the times, if not days.", "s|min|h|d|yr", kind=str),
    ] = None
    time_system: Annotated[
        str | None, Option("The time system to record, such as 'HJD - 2450000'.", "TEXT")
    ] = None
    zero_point: Annotated[
        float | None, Option("The magnitude of a flux of 1.", "MAG", kind=float)
    ] = None
    reference_mag: Annotated[
        float | None, Option("The magnitude to add to difference flux.", "MAG", kind=float)
    ] = None
    reference_flux: Annotated[
        NonNegativeFloat | None,
        Option("The flux to add to difference flux; 0 if it is total.", "FLUX", kind=float),
    ] = None
    assume_error: Annotated[
        PositiveFloat | None,
        Option("The error of every epoch, where the file has none.", "MAG", kind=float),
    ] = None
    split: Annotated[bool, Option("Keep the ids at one sky position as separate curves.")] = False
    match_radius: Annotated[
        PositiveFloat | None, Option("How close ids at one sky position are.", "ARCSEC", kind=float)
    ] = None

    @field_validator("columns", "time_range", mode="before")
    @classmethod
    def _split_text(cls, value: Any) -> Any:
        return (
            [part.strip() for part in re.split("[,:]", value)] if isinstance(value, str) else value
        )

    @field_validator("band", mode="before")
    @classmethod
    def _band_as_text(cls, band: Any) -> Any:
        return ",".join(map(str, band)) if _is_collection(band) else band

    @field_validator("wavelengths", mode="before")
    @classmethod
    def _wavelengths(cls, given: Any) -> Any:
        return None if given is None else checked_wavelengths(given)

    @field_validator("ids", mode="before")
    @classmethod
    def _ids_as_text(cls, ids: Any) -> Any:
        return [str(name) for name in ids] if _is_collection(ids) else ids

    @model_validator(mode="after")
    def _check_exclusive(self) -> Self:
        for pair in (
            ("merge", "split"),
            ("mag_column", "flux_column"),
            ("id_column", "id_from_file"),
            ("reference_mag", "reference_flux"),
            ("error_column", "assume_error"),
        ):
            if set(pair) <= self.given.keys():
                raise ValueError(f"give {flag(pair[0])} or {flag(pair[1])}, not both")
        return self

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def cuts(self) -> dict[str, Any]:
        """The cleaning steps, as JSON values."""
        return self.model_dump(mode="json", include=set(Cuts.model_fields))


Reading = Annotated[
    Any, Option("Those of `ingest`, such as `band` and `limit`.", group=IngestOptions)
]


def reading(given: Mapping[str, Any]) -> IngestOptions:
    """Check options, and name any at fault as they were given."""
    try:
        return validate(given, IngestOptions, "In the options")
    except InputError as error:
        typed = re.sub(r"(?<=[:;] )(\w+)[.\w]*(?=: )", lambda match: flag(match[1]), error.args[0])
        raise InputError(typed.replace("Field required", "give two numbers, FIRST,LAST")) from None


def flag(option: str) -> str:
    """An option as it is spelled on the command line.

    >>> flag("time_range")
    '--time-range'
    """
    return "--" + option.replace("_", "-")


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str)
