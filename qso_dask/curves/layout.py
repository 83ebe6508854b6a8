"""Which column of a table is what: from the options, the survey's format, or the usual names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from qso_dask.curves.formats import PLAIN, Format, Photometry, Rule
from qso_dask.curves.names import error_names, key, usual
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.summary import some
from qso_dask.curves.table import Table, parent
from qso_dask.errors import InputError


class NeedsOptionError(InputError):
    """A file is sound, but cannot be read without being told more."""


@dataclass(frozen=True)
class Layout:
    """A table's columns, by role. `band_label` is set if the columns are one band's."""

    format: Format
    id: str | None
    time: str
    value: str
    is_flux: bool
    error: str | None
    zero_point: float | str | None
    band: str | None
    band_label: str | None
    flags: tuple[Rule, ...]
    upper_limit: str | None
    ra: str | None
    dec: str | None

    @property
    def used(self) -> set[str]:
        roles = [self.id, self.time, self.value, self.error, self.zero_point, self.band]
        roles += [self.upper_limit, self.ra, self.dec, *(rule.column for rule in self.flags)]
        return {name for name in roles if isinstance(name, str)}


def recognise(
    table: Table, formats: Mapping[str, Format], options: IngestOptions
) -> tuple[Table, Format]:
    """The table's format, and the table with names for its columns if it had no header."""
    chosen = formats[options.format] if options.format else None
    if options.columns:
        table = table.renamed(options.columns)
    elif (row := table.first_row) is not None:
        fitting = (f for f in formats.values() if f.first_row and f.first_row.fullmatch(row))
        chosen = chosen or next(fitting, None)
        if chosen and chosen.columns:
            table = table.renamed(chosen.columns)
        elif not options.time_column:
            table = table.renamed(_default_names(table, formats, options))
    if chosen is None:
        keys = {key(part) for name in table.columns for part in (name, name.rpartition(".")[2])}
        fitting = (f for f in formats.values() if f.recognise)
        chosen = next((f for f in fitting if keys.issuperset(map(key, f.recognise))), PLAIN)
    return table, chosen


def _default_names(
    table: Table, formats: Mapping[str, Format], options: IngestOptions
) -> list[str]:
    width = len(table.columns)
    if width != 3 - (options.assume_error is not None):
        raise NeedsOptionError(
            f"It has no header with known names; its first row is {table.first_row!r:.80}. Name "
            f"its {width} columns in order, as in --columns id,mjd,mag,mag_err, or give "
            "--time-column."
        )
    if options.unit is None:
        fitting = [name for name, f in formats.items() if f.columns and len(f.columns) == width]
        raise NeedsOptionError(
            "It has no header, so its second column could be magnitude or flux. Give --unit mag "
            f"or --unit flux; or name the survey with --format ({', '.join(fitting)})."
        )
    return ["time", options.unit, "error"][:width]


def lay_out(table: Table, survey: Format, options: IngestOptions) -> Layout:
    label, own = _band_columns(table, survey, options)
    time = _pick(table, options.time_column or own.time, usual().time, "--time-column")
    if time is None:
        raise InputError(f"It has no column of times among {_listed(table)}. Give --time-column.")
    # The other columns come from the same nested table as the times, or from the outer one.
    scalars = [name for name in table.columns if not table.is_list(name)]
    lists = [c for c in table.columns if table.is_list(c) and parent(c) == parent(time)]
    epochs = lists if table.is_list(time) else scalars
    near = [*lists, *(c for c in scalars if not parent(c))] if table.is_list(time) else scalars

    value, is_flux = _value(table, own, survey, options, epochs)
    zero_point = own.zero_point if options.zero_point is None else options.zero_point
    if is_flux and not isinstance(zero_point, float):
        zero_point = _pick(table, zero_point, usual().zero_point, "--zero-point", near)
    return Layout(
        format=survey,
        id=_id(table, survey, options, scalars, nested=table.is_list(time)),
        time=time,
        value=value,
        is_flux=is_flux,
        error=_error(table, value, own, options, near),
        zero_point=zero_point if is_flux else None,
        band=_pick(table, options.band_column or survey.band, usual().band, "--band-column", near),
        band_label=label,
        flags=_flags(table, own, options, near),
        upper_limit=_pick(table, survey.upper_limit, usual().upper_limit, "upper_limit", near),
        ra=_pick(table, survey.ra, usual().ra, "--columns", scalars),
        dec=_pick(table, survey.dec, usual().dec, "--columns", scalars),
    )


def band_name(label: str, survey: Format) -> str:
    """The name that a format gives to a band, such as g for ZTF's zg."""
    alike = [name for name in survey.bands if name.lower() == label.lower()]
    return alike[0] if len(alike) == 1 else survey.band_names.get(label, label)


def several_bands(bands: list[str]) -> NeedsOptionError:
    return NeedsOptionError(f"It has the bands {some(bands)}. Choose one with --band.")


def _listed(table: Table) -> str:
    return some(table.columns, 30)


def _pick(
    table: Table,
    named: str | None,
    names: tuple[str, ...],
    option: str,
    within: list[str] | None = None,
) -> str | None:
    return table.require(named, option, within) if named else table.find(names, option, within)


def _band_columns(
    table: Table, survey: Format, options: IngestOptions
) -> tuple[str | None, Photometry]:
    """Where bands have columns of their own, the chosen band and those."""
    if options.mag_column or options.flux_column:
        wanted = key(options.mag_column or options.flux_column or "")
        bands = {b: p for b, p in survey.bands.items() if wanted == key(p.mag or p.flux or "")}
        bands = bands or (survey.bands if options.band else {})
    else:
        bands = survey.bands or _bands_in_names(table, survey)
    if not bands:
        return None, survey
    if options.band is None and len(bands) > 1:
        raise several_bands(list(bands))
    label = band_name(options.band, Format(bands=bands)) if options.band else next(iter(bands))
    if label not in bands:
        raise NeedsOptionError(f"It has no band {label}, only {some(bands)}. Give another --band.")
    own = bands[label].model_dump(exclude_defaults=True, exclude={"flags"})
    return label, survey.model_copy(update=own | {"flags": survey.flags + bands[label].flags})


def _bands_in_names(table: Table, survey: Format) -> dict[str, Photometry]:
    """Bands from names such as g, mag_g or g_flux, each with an error column to match."""
    if survey.mag or survey.flux or any(map(table.matches, usual().mag + usual().flux)):
        return {}
    labels = "|".join(usual().band_labels)
    pattern = re.compile(rf"(?i)(?:(mag|flux)[_ ]?)?({labels})(?:[_ ]?(mag|flux))?")
    bands: dict[str, Photometry] = {}
    for name in table.columns:
        match = pattern.fullmatch(name)
        if match and (error := table.find(error_names(name), "--error-column")):
            label, kind = match[2], (match[1] or match[3] or "mag").lower()
            own_times = [
                n for t in usual().time if "jd" in t or t == "time" for n in (t + label, label + t)
            ]
            columns = {kind: name, "error": error, "time": table.find(own_times, "--time-column")}
            if kind == "mag" or label not in bands:
                bands[label] = Photometry.model_validate(columns)
    # On its own, z with an error is more likely a redshift.
    return {} if [part.mag for part in bands.values()] == ["z"] else bands


def _value(
    table: Table, own: Photometry, survey: Format, options: IngestOptions, within: list[str]
) -> tuple[str, bool]:
    named = (
        (options.mag_column, False),
        (options.flux_column, True),
        (own.mag, False),
        (own.flux, True),
    )
    for name, is_flux in named:
        if name:
            option = "--flux-column" if is_flux else "--mag-column"
            return table.require(name, option, within), is_flux
    if survey.ask:
        raise NeedsOptionError(survey.ask)
    mag = table.find(usual().mag, "--mag-column", within)
    flux = table.find(usual().flux, "--flux-column", within)
    if value := (flux or mag) if options.unit == "flux" else (mag or flux):
        return value, options.unit == "flux" if options.unit else value == flux
    raise NeedsOptionError(
        f"It has no column of magnitudes or fluxes among {_listed(table)}. "
        "Give --mag-column or --flux-column."
    )


def _error(
    table: Table, value: str, own: Photometry, options: IngestOptions, within: list[str]
) -> str | None:
    if options.assume_error:
        return None
    leaf = value.removeprefix(f"{parent(value)}.")
    is_own = key(leaf) in (key(own.mag or ""), key(own.flux or "")) or not (own.mag or own.flux)
    named = options.error_column or (own.error if is_own else None)
    if error := _pick(table, named, tuple(error_names(leaf)), "--error-column", within):
        return error
    error = table.find(usual().error, "--error-column", within)
    rivals = [c for c in within if c != value and key(c) in usual().mag + usual().flux]
    if error and (not rivals or within.index(error) == within.index(value) + 1):
        return error
    raise NeedsOptionError(
        f"It has no column of errors for {value} among {_listed(table)}. Give --error-column, "
        "or one error for every epoch with --assume-error MAG."
    )


def _id(
    table: Table, survey: Format, options: IngestOptions, scalars: list[str], nested: bool
) -> str | None:
    if options.id_from_file:
        found = None
    else:
        named, within = options.id_column or survey.id, scalars if nested else None
        found = _pick(table, named, usual().id, "--id-column", within)
    if found is None and nested and len(table) > len(table.files):
        raise NeedsOptionError(
            f"It has one row an object, but no ids among {some(scalars, 30)}. Give --id-column."
        )
    return found


def _flags(
    table: Table, own: Photometry, options: IngestOptions, within: list[str]
) -> tuple[Rule, ...]:
    rules = [*own.flags, *(Rule(column=name, optional=True) for name in usual().bad)]
    if options.flag_column:
        rules.append(Rule(column=options.flag_column))
    found = [
        rule.model_copy(update={"column": table.require(rule.column, "--flag-column", within)})
        for rule in ([] if options.keep_flagged else rules)
        if not rule.optional or table.matches(rule.column, within)
    ]
    return tuple({str(rule): rule for rule in found}.values())
