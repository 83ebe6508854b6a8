"""Column names: how they are compared, and which are usual."""

import re
from functools import cache, lru_cache
from pathlib import Path

from qso_dask.curves import units
from qso_dask.yaml_file import Strict, load_yaml

Names = tuple[str, ...]

_BRACKETS = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]")
_FINK_PREFIX = re.compile(r"^[a-z]:(?=\w)")
_DAY_ZERO = re.compile(r"(?<=jd)\s*[-\u2212]\s*(\d+(?:\.\d*)?)", re.IGNORECASE)


class UsualNames(Strict):
    """names.yaml, whose comments describe the fields."""

    id: Names
    time: Names
    mag: Names
    flux: Names
    log_flux: Names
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


@cache
def usual() -> UsualNames:
    return load_yaml(Path(__file__).with_name("names.yaml"), UsualNames, "list of names")


@lru_cache(maxsize=2**14)
def key(name: str) -> str:
    """A name without case, punctuation, unit, zero point or the prefix that Fink gives it.

    >>> key("Mag. Err (mag)"), key("HJD - 2450000"), key("flux_mJy"), key("i:magpsf")
    ('magerr', 'hjd', 'flux', 'magpsf')
    """
    bare = _DAY_ZERO.sub("", _BRACKETS.sub("", _FINK_PREFIX.sub("", name))).strip()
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
    is_time = len(last) > 1 and last.lower() in units.TIME_WORDS
    is_brightness = units.spelled(last) in (*units.ZERO_POINTS, "mmag")
    return last if stem and (is_time or is_brightness) else ""


def is_redshift(name: str) -> bool:
    """Whether a column can only be a redshift, which z need not be."""
    return key(name) != "z" and key(name) in usual().redshift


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
