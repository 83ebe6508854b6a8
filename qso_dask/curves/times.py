"""Times as float64 days: MJD where the zero point is known."""

import re
from dataclasses import dataclass

import numpy as np

from qso_dask.curves.layout import Layout, NeedsOptionError
from qso_dask.curves.names import day_zero_in, key, usual
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Floats

JD_OF_MJD_ZERO = 2400000.5
FULL_JD = (2.3e6, 2.6e6)
LATEST_JD = 2_480_000
"""The year 2077. A survey's zero point that would give later dates has been added already."""
DAYS = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "d": 1.0, "yr": 365.25}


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
    stated = [name for name, words in usual().time_units.items() if unit.lower() in words]
    time_unit = options.time_unit or (stated[0] if stated else None)
    days = values * DAYS[time_unit or "d"]
    finite = days[np.isfinite(days)]
    if time_unit is None and (finite > FULL_JD[1]).sum() > finite.size / 2:
        raise NeedsOptionError(
            f"The times in {layout.time}, such as {finite.max():.12g}, are too large for days. "
            "Give --time-unit."
        )
    full = int(((finite > FULL_JD[0]) & (finite < FULL_JD[1])).sum())
    centre, modified, named = _named_system(f"{key(layout.time)} {unit.lower()}")
    zero = day_zero_in(f"{layout.time} {unit}")
    survey_zero = layout.format.time_zero
    offset: float | None
    if time_unit not in (None, "d"):
        offset = None
    elif full > finite.size / 2:
        offset = -JD_OF_MJD_ZERO
    elif zero is not None:
        offset = zero if modified else zero - JD_OF_MJD_ZERO
    elif survey_zero and not modified and (finite + survey_zero < LATEST_JD).any():
        offset = survey_zero - JD_OF_MJD_ZERO
    else:
        offset = 0.0 if modified else None

    if offset is not None:
        system = unit if re.fullmatch(r"MJD \(\w+\)", unit) else f"{centre}MJD"
    else:
        system = f"{centre}JD less an unstated number" if named else "days from an unstated zero"
    steps = f" in {time_unit}" if time_unit not in (None, "d") else ""
    steps += f" {'+' if offset > 0 else '-'} {abs(offset):.12g}" if offset else ""
    zero_known = offset is not None or options.time_system is not None
    system = options.time_system or layout.format.time_system or system
    return Times(days + (offset or 0.0), system, steps, zero_known, 0 < full < finite.size)


def _named_system(text: str) -> tuple[str, bool, bool]:
    """H or B for the Sun or the barycentre; whether the date is modified; whether it is Julian.

    >>> _named_system("hmjd"), _named_system("time bjd - 2454833"), _named_system("t")
    (('H', True, True), ('B', False, True), ('', False, False))
    """
    text = text.replace("modified", "m").replace("juliandate", "jd").replace("mhjd", "hmjd")
    match = re.search(r"(\b[hb])?(m?)jd", text)
    return ((match[1] or "").upper(), bool(match[2]), True) if match else ("", False, False)
