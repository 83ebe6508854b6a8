"""Which column of a table is what: from the options, the survey's format, or the usual names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from qso_dask.curves.formats.description import Format, Photometry, Rule
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.tables.names import error_names, key, usual
from qso_dask.curves.tables.table import Table, leaf, parent
from qso_dask.curves.units import Scale, scale_of
from qso_dask.errors import InputError
from qso_dask.text import some

_LOGARITHM = re.compile(r"(?i)(?<![a-z])(log|lg|ln)(10)?(\b|_|f)")


class NeedsOptionError(InputError):
    """A file is sound, but cannot be read without being told more."""


@dataclass(frozen=True)
class Layout:
    """A table's columns, by role.

    `band_label` is set if the columns are one band's. `match_id` holds the ids of the sources that
    a cross-match found for each object. `sign` is that of a difference given as a magnitude.
    """

    format: Format
    id: str | None
    match_id: str | None
    time: str
    value: str
    scale: Scale
    unit: str
    error: str | None
    error_unit: str
    zero_point: float | str | None
    is_difference: bool
    sign: str | None
    reference_mag: str | None
    reference_valid: tuple[Rule, ...]
    band: str | None
    band_label: str | None
    flags: tuple[Rule, ...]
    masks: tuple[str, ...]
    upper_limit: str | None
    ra: str | None
    dec: str | None

    @property
    def used(self) -> set[str]:
        roles = [self.id, self.time, self.value, self.error, self.zero_point, self.band]
        roles += [self.upper_limit, self.ra, self.dec, *(rule.column for rule in self.flags)]
        return {name for name in (*roles, *self.masks) if isinstance(name, str)}


def time_column(table: Table, named: str | None, options: IngestOptions) -> str:
    """The column of times, which a format may have `named`.

    Lists of times win over a date that an object has, and over lists that lie deeper.
    """
    option, lists = "--time-column", [name for name in table.columns if table.is_list(name)]
    shallow = [name for name in lists if not table.is_list_of_lists(name)]
    if named := options.time_column or named:
        time = table.find([named], option, table.columns.keys() - {*lists} | {*shallow})
        time = named if named in table.columns else time or table.require(named, option)
    else:
        nested = (n for n in (shallow, lists) if any(table.matches(t, n) for t in usual().time))
        within = next(nested, None)
        members = {name for name in table.members if name in table.columns} - {*lists}
        time = table.find(usual().time, option, within and {*within, *members})
    halves = [name for name in table.columns if name.endswith((".jd1", ".jd2"))]
    if len(halves) > 1 and time in (None, *halves):
        raise InputError(
            f"Its times are in two parts, {some(halves)}, without the header in which astropy says "
            "what they are. Read the file that astropy wrote, or save their sum in a column jd."
        )
    if time is None:
        raise InputError(f"It has no column of times among {_listed(table)}. Give {option}.")
    return time


def lay_out(table: Table, survey: Format, options: IngestOptions) -> Layout:
    label, own = _band_columns(table, survey, options)
    time = time_column(table, own.time, options)
    scalars = [name for name in table.columns if not table.is_list(name)]
    epochs, near = _beside(table, time, scalars) if table.is_list(time) else (scalars, scalars)
    own = _with(own, _measure(table, survey, options, epochs))
    value, scale = _value(table, own, survey, options, epochs)
    error = _error(table, value, own, options, near)
    unit, error_unit = _units(table, value, error, scale)
    zero_point = own.zero_point if options.zero_point is None else options.zero_point
    if scale != "mag" and not isinstance(zero_point, float):
        zero_point = _pick(table, zero_point, usual().zero_point, "--zero-point", near)
    name = key(leaf(value))
    difference = name in map(key, survey.difference) or (scale == "flux" and "diff" in name)
    sign, reference_mag = (
        table.find([column], "--format", near) if column and difference else None
        for column in (survey.sign, survey.reference_mag)
    )
    found, match_id = _id(table, survey, options, scalars, nested=table.is_list(time))
    if table.inner and found not in table.inner:  # what the survey says of its ids is not of these
        survey = survey.model_copy(update={"ids_per_band": False, "match_radius": None})
    return Layout(
        format=survey,
        id=found,
        match_id=match_id,
        time=time,
        value=value,
        scale=scale,
        unit=unit,
        error=error,
        error_unit=error_unit,
        zero_point=None if scale == "mag" else zero_point,
        is_difference=difference,
        sign=sign,
        reference_mag=reference_mag,
        reference_valid=_present(table, survey.reference_valid if reference_mag else (), near),
        band=_pick(table, options.band_column or survey.band, usual().band, "--band-column", near),
        band_label=label,
        flags=_flags(table, own, options, near),
        masks=tuple(mask for n in (time, value, error) if (mask := f"{n}.mask") in table.columns),
        upper_limit=_pick(table, survey.upper_limit, usual().upper_limit, "upper_limit", near),
        ra=_pick(table, survey.ra, usual().ra, "--columns", scalars),
        dec=_pick(table, survey.dec, usual().dec, "--columns", scalars),
    )


def _beside(table: Table, time: str, scalars: list[str]) -> tuple[list[str], list[str]]:
    """The lists in one nested table with the times; and those with the columns around them."""

    def nest(name: str) -> str:
        return parent(name) if name in table.members or parent(time) else ""

    lists = [c for c in table.columns if table.is_list(c) and nest(c) == parent(time)]
    lists = [name for name in lists if not table.is_list_of_lists(name)]
    around = [c for c in scalars if not nest(c) or time.startswith(f"{nest(c)}.")]
    return lists, [*lists, *around]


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
) -> tuple[str | None, Format]:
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
    return label, _with(survey, bands[label])


def _with(survey: Format, part: Photometry) -> Format:
    """A format with the columns of one band or measure, and the flags of both."""
    own = part.model_dump(exclude_defaults=True, exclude={"flags"})
    return survey.model_copy(update=own | {"flags": survey.flags + part.flags})


def _measure(table: Table, survey: Format, options: IngestOptions, within: list[str]) -> Photometry:
    """Of a format's measures, the one that an option names, or else the first that is there."""
    named = options.mag_column or options.flux_column
    for measure in survey.measures:
        found = table.matches(measure.mag or measure.flux or "", within)
        if found and (not named or table.matches(named, found)):
            return measure
    return Photometry()


def _bands_in_names(table: Table, survey: Format) -> dict[str, Photometry]:
    """Bands from names such as g, mag_g or g_flux, each with an error column to match."""
    named = survey.mag or survey.flux or survey.measures
    if named or any(map(table.matches, usual().mag + usual().flux)):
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
) -> tuple[str, Scale]:
    """The column of values, and what they are: by --unit, else their unit, else their name."""
    value, scale = _value_by_name(table, own, survey, options, within)
    of_survey = (own.mag or own.flux) and survey.label
    if options.unit == "log-flux" or (options.unit and not of_survey):
        return value, options.unit
    declared = scale_of(table.unit(value))
    said = (leaf(value) if value in table.members else value, table.unit(value))
    if declared in (None, "flux") and "mag" not in key(value) and any(map(_LOGARITHM.search, said)):
        raise NeedsOptionError(
            f"{value} seems to be a logarithm. Give --unit log-flux if it is log10 of the flux, "
            "with errors in dex."
        )
    return value, declared or scale


def _value_by_name(
    table: Table, own: Photometry, survey: Format, options: IngestOptions, within: list[str]
) -> tuple[str, Scale]:
    named: tuple[tuple[str | None, Scale], ...] = (
        (options.mag_column, "mag"),
        (options.flux_column, "flux"),
        (own.mag, "mag"),
        (own.flux, "flux"),
    )
    for name, scale in named:
        if name:
            return table.require(name, f"--{scale}-column", within), scale
    if survey.ask:
        raise NeedsOptionError(survey.ask)
    names: dict[Scale, tuple[str, ...]] = {
        "mag": usual().mag,
        "flux": usual().flux,
        "log-flux": usual().log_flux,
    }
    wanted = [*names[options.unit or "mag"], *names["flux"], *names["mag"], *names["log-flux"]]
    if value := table.find(wanted, "--mag-column or --flux-column", within):
        return value, "mag" if {key(value), key(leaf(value))} & {*names["mag"]} else "flux"
    raise NeedsOptionError(
        f"It has no column of magnitudes or fluxes among {_listed(table)}. "
        "Give --mag-column or --flux-column."
    )


def _units(table: Table, value: str, error: str | None, scale: Scale) -> tuple[str, str]:
    """The units of values and errors, unless --unit overrules them."""
    unit, error_unit = table.unit(value), table.unit(error) if error else ""
    declared = scale_of(unit)
    if declared not in (None, scale) and (declared, scale) != ("flux", "log-flux"):
        return "", "" if scale_of(error_unit) == declared else error_unit
    return unit, error_unit


def _error(
    table: Table, value: str, own: Photometry, options: IngestOptions, within: list[str]
) -> str | None:
    if options.assume_error:
        return None
    name = leaf(value)
    is_own = key(name) in (key(own.mag or ""), key(own.flux or "")) or not (own.mag or own.flux)
    named = options.error_column or (own.error if is_own else None)
    spellings = error_names(name) if value in table.members else error_names(value)
    if error := _pick(table, named, (*spellings, *error_names(name)), "--error-column", within):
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
) -> tuple[str | None, str | None]:
    """The column of ids, and in a cross-match that of the sources which were matched to them."""
    option, outer = "--id-column", [name for name in scalars if name not in table.inner]
    if options.id_from_file:
        found = None
    elif table.inner and not options.id_column and (found := table.find(usual().id, option, outer)):
        return found, table.find(usual().id, option, table.inner.intersection(scalars))
    else:
        named, within = options.id_column or survey.id, scalars if nested else None
        if not options.id_column and key(named or "") in usual().id:
            named = table.find([named or ""], option, within)  # one object's table may lack it
        found = _pick(table, named, usual().id, option, within)
    if found is None and nested and len(table) > len(table.files):
        raise NeedsOptionError(
            f"It has one row an object, but no ids among {some(scalars, 30)}. Give {option}."
        )
    return found, None


def _flags(
    table: Table, own: Photometry, options: IngestOptions, within: list[str]
) -> tuple[Rule, ...]:
    rules = [*own.flags, *(Rule(column=name, optional=True) for name in usual().bad)]
    if options.flag_column:
        rules.append(Rule(column=options.flag_column))
    return _present(table, [] if options.keep_flagged else rules, within)


def _present(table: Table, rules: Iterable[Rule], within: list[str]) -> tuple[Rule, ...]:
    """The rules that apply, each with its column as the table spells it."""
    found = [
        rule.model_copy(update={"column": table.require(rule.column, "--flag-column", within)})
        for rule in rules
        if not rule.optional or table.matches(rule.column, within)
    ]
    return tuple({str(rule): rule for rule in found}.values())
