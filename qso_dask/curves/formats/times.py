"""Times as float64 days: MJD where the zero point is known."""

import re
from dataclasses import dataclass

import numpy as np

from qso_dask.curves.cleaning import LONE_MAX_EPOCHS
from qso_dask.curves.formats.layout import Layout, NeedsOptionError
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Floats
from qso_dask.curves.tables.names import day_zero_in, key
from qso_dask.curves.units import DAYS, DAYS_IN_WORD, days_in, is_date
from qso_dask.errors import InputError

JD_OF_MJD_ZERO = 2400000.5
FULL_JD = (2.3e6, 2.6e6)
YEARS = (1880, 2100)
LATEST_JD = 2_480_000
"""The year 2077. A survey's zero point that would give later dates has been added already."""


@dataclass(frozen=True)
class Times:
    """`steps` says what was done to the column; `mixed` that only some values are full JD."""

    days: Floats
    system: str
    steps: str
    zero_known: bool
    mixed: bool


def to_days(values: Floats, unit: str, layout: Layout, options: IngestOptions) -> Times:
    """`unit` is the column's own, which may also name a system, as "BJD - 2454833" does."""
    unit = unit or _unit_by_name(layout.time)
    dated = is_date(unit)
    size = 1.0 if dated else DAYS[options.time_unit] if options.time_unit else days_in(unit)
    in_days = size in (None, 1)
    days = values * (size or 1.0)
    finite = days[np.isfinite(days)]
    full = int(((finite > FULL_JD[0]) & (finite < FULL_JD[1])).sum())
    centre, modified, julian = _named_system(layout.time, unit)
    zero, survey_zero = day_zero_in(f"{layout.time} {unit}"), layout.format.time_zero

    offset: float | None
    if dated:
        offset = 0.0
    elif not in_days:
        offset = None
    elif full > finite.size / 2:
        offset = -JD_OF_MJD_ZERO
    elif zero is not None:
        offset = zero if modified else zero - JD_OF_MJD_ZERO
    elif survey_zero and not modified and (finite + survey_zero < LATEST_JD).any():
        offset = survey_zero - JD_OF_MJD_ZERO
    else:
        offset = 0.0 if modified else None
    if in_days:
        _refuse_mixture(finite, full, layout.time)
    if size is None:
        _refuse_other_units(finite, layout.time, may_be_years=offset is None and not julian)

    if offset is not None:
        system = unit if dated else f"{centre}MJD"
    else:
        system = f"{centre}JD less an unstated number" if julian else "days from an unstated zero"
    steps = "" if in_days else f" in {options.time_unit or unit}"
    steps += f" {'+' if offset > 0 else '-'} {abs(offset):.12g}" if offset else ""
    return Times(
        days=days + (offset or 0.0),
        system=options.time_system or layout.format.time_system or system,
        steps=steps,
        zero_known=offset is not None or options.time_system is not None,
        mixed=0 < full < finite.size,
    )


def _unit_by_name(column: str) -> str:
    """
    >>> [_unit_by_name(name) for name in ("time_s", "Hours", "t_ksec", "mjd_h", "time_a", "s")]
    ['s', 'hours', 'ksec', '', '', '']
    """
    *stem, last = re.split(r"[_ /.]", column.strip().lower())
    abbreviated = stem[-1:] in (["t"], ["time"]) and last in ("s", "ms", "ks")
    return last if abbreviated or (len(last) > 3 and DAYS_IN_WORD.get(last, 1) != 1) else ""


def _refuse_mixture(days: Floats, n_full: int, column: str) -> None:
    """A few strays are left to the cut on lone epochs, as are codes such as 0."""
    n_short = int(((days > 100) & (days < FULL_JD[0])).sum())
    if min(n_full, n_short) > max(LONE_MAX_EPOCHS, days.size / 100):
        raise InputError(
            f"{column} holds {n_full:,} full Julian dates and {n_short:,} shorter ones. "
            "Write them all from one zero point."
        )


def _refuse_other_units(days: Floats, column: str, may_be_years: bool) -> None:
    if (days > FULL_JD[1]).sum() > days.size / 2:
        raise NeedsOptionError(
            f"The times in {column}, such as {days.max():.12g}, are too large for days. "
            "Give --time-unit, or write dates as MJD or as 2024-01-31."
        )
    if may_be_years and days.size and YEARS[0] < days.min() and days.max() < YEARS[1]:
        raise NeedsOptionError(
            f"The times in {column}, such as {days.max():.8g}, could be years or days. "
            "Give --time-unit yr or --time-unit d."
        )


def _named_system(name: str, unit: str = "") -> tuple[str, bool, bool]:
    """H or B for the Sun or the barycentre; whether the date is modified; whether it is Julian.

    >>> _named_system("lc.hmjd"), _named_system("time", "BJD - 2454833"), _named_system("t")
    (('H', True, True), ('B', False, True), ('', False, False))
    """
    corrected = re.findall(r"(?<![a-z])(?:[hb]m?|mh)jd", name.rpartition(".")[2].lower())
    text = f"{corrected[0] if corrected else key(name)} {unit.lower()}"
    text = text.replace("modified", "m").replace("juliandate", "jd").replace("mhjd", "hmjd")
    match = re.search(r"(\b[hb])?(m?)jd", text)
    return ((match[1] or "").upper(), bool(match[2]), True) if match else ("", False, False)
