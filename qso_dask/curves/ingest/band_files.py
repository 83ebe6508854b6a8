"""A folder or an archive with one file for each band of each object."""

import re
from collections.abc import Sequence
from pathlib import Path

from qso_dask.curves.tables.files import Files, stem

_MARKS = "_-. "


def by_band(path: Path, names: Sequence[str]) -> list[dict[str, str]] | None:
    """For each band, its files, and a name for each that leaves the band out.

    None unless every band is in some file's path.
    """
    found: list[dict[str, str]] = [{} for _ in names]
    longest_first = sorted(range(len(names)), key=lambda k: -len(names[k]))
    for member in Files(path):
        for k in longest_first:
            if (rest := _without(member.name, names[k])) is not None:
                folder, _, file = member.name.rpartition("/")
                ending = file.removeprefix(stem(file))
                found[k][member.name] = f"{folder}/{rest or stem(path.name)}{ending}".lstrip("/")
                break
    return found if all(found) else None


def _without(file: str, band: str) -> str | None:
    """What names the object: all before the band, or else all after it, or else its folder.

    A band of one or two letters must be a word by itself, and in its own case.

    >>> [_without(*own) for own in [("N5548_g_gr.dat", "g"), ("Mrk6Hbeta.txt", "hbeta")]]
    ['N5548', 'Mrk6']
    >>> [_without(file, "r") for file in ("r/a.csv", "a/r.csv", "r_a.csv", "car.csv")]
    ['a', 'a', 'a', None]
    """
    *folders, _ = file.split("/")
    word = re.escape(band)
    joined = rf"|(?<=\d)(?i:{word})$|(?<=[a-z])(?=[A-Z])(?i:{word})$" if band[0].isalpha() else ""
    word = f"(?i:{word})" if len(band) > 2 else word
    pattern = rf"(?<![^\W_]){word}(?![^\W_])" + joined * (len(band) > 2)
    if found := [*re.finditer(pattern, name := stem(file))]:
        sides = name[: found[-1].start()], name[found[-1].end() :], *folders[-1:]
        return next(filter(None, (side.strip(_MARKS) for side in sides)), "")
    return name if any(re.fullmatch(word, folder) for folder in folders) else None
