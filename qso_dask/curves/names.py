"""Column names: how they are compared, and which are usual."""

import re
from functools import cache, lru_cache
from pathlib import Path

from qso_dask.yaml_file import Strict, load_yaml

Names = tuple[str, ...]

_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_DAY_ZERO = re.compile(r"(?<=jd)\s*[-\u2212]\s*(\d+(?:\.\d*)?)", re.IGNORECASE)


class UsualNames(Strict):
    """names.yaml, whose comments describe the fields."""

    id: Names
    time: Names
    mag: Names
    flux: Names
    error_marks: Names
    error: Names
    band: Names
    band_labels: Names
    zero_point: Names
    bad: Names
    upper_limit: Names
    flag: Names
    ra: Names
    dec: Names
    redshift: Names
    incidental: Names
    flux_units: dict[str, float]
    time_units: dict[str, Names]


@cache
def usual() -> UsualNames:
    return load_yaml(Path(__file__).with_name("names.yaml"), UsualNames, "list of names")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without case, punctuation, unit or zero point.

    >>> key("Mag. Err (mag)"), key("HJD - 2450000"), key("flux_mJy")
    ('magerr', 'hjd', 'flux')
    """
    bare = _DAY_ZERO.sub("", _BRACKETS.sub("", name)).strip()
    if not _BRACKETS.search(name) and (unit := unit_in(name)):
        bare = bare.removesuffix(unit)
    return re.sub(r"[\W_]+", "", bare.lower())


def unit_in(name: str) -> str:
    """The unit that a column's name states, if any.

    >>> unit_in("flux(mJy)"), unit_in("time_days"), unit_in("mag_d")
    ('mJy', 'days', '')
    """
    if bracketed := _BRACKETS.search(name):
        return bracketed[1].strip()
    *stem, last = re.split(r"[_ /]", name.strip())
    spelled_out = len(last) > 1 and any(last.lower() in n for n in usual().time_units.values())
    return last if stem and (spelled_out or flux_zero_point(last) is not None) else ""


def flux_zero_point(unit: str) -> float | None:
    """The magnitude of a flux of 1 `unit`, if the unit is known. MJy is read as mJy."""
    return {name.lower(): zero for name, zero in usual().flux_units.items()}.get(unit.lower())


def day_zero_in(text: str) -> float | None:
    """The number that a name or unit says was subtracted from the date.

    >>> day_zero_in("BJD - 2454833"), day_zero_in("mjd")
    (2454833.0, None)
    """
    match = _DAY_ZERO.search(text)
    return float(match[1]) if match else None


def error_names(value: str) -> list[str]:
    """The keys that the error of the column `value` may have.

    >>> {"maggerr", "emagg", "magerrg", "errg"} <= set(error_names("mag_g"))
    True
    """
    name = key(value)
    stems = [name, *(usual().mag if name in usual().mag else ())]
    kind = "flux" if "flux" in name else "mag"
    names = []
    for mark in usual().error_marks:
        names += [spelling for stem in stems for spelling in (stem + mark, mark + stem)]
        if kind in name and name not in usual().mag + usual().flux:
            names += [name.replace(kind, kind + mark), name.replace(kind, mark)]
    return [*names, "ferr"] if name == "flux" else names
