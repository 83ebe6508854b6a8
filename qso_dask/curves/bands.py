"""Photometric bands: their names, their order and their wavelengths."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.units import in_unit
from qso_dask.errors import InputError
from qso_dask.text import some

MAX_BANDS = 64

WAVELENGTHS = {
    **{"u": 3551.0, "g": 4686.0, "r": 6166.0, "i": 7480.0, "z": 8932.0, "y": 9710.0},
    **{"U": 3650.0, "B": 4450.0, "V": 5510.0, "R": 6580.0, "I": 8060.0},
    **{"J": 12350.0, "H": 16620.0, "K": 21590.0, "Ks": 21590.0, "W1": 33530.0, "W2": 46030.0},
    **{"c": 5330.0, "o": 6790.0, "BP": 5110.0, "G": 6218.0, "RP": 7769.0},
    **{"zg": 4747.0, "zr": 6366.0, "zi": 7829.0, "FUV": 1528.0, "NUV": 2271.0},
}
"""Effective wavelengths in Angstrom. The letters ugriz have those of SDSS."""
_OF_SURVEYS = {
    "ZTF": {"g": 4747.0, "r": 6366.0, "i": 7829.0},
    "Rubin": {"u": 3671.0, "g": 4827.0, "r": 6223.0, "i": 7546.0, "z": 8691.0, "y": 9712.0},
}
_LEAST_WAVELENGTH = 100
"""A band that is named by a larger number is at that many Angstrom."""


def band_names(text: str | None) -> list[str]:
    """
    >>> band_names("g, r"), band_names(None)
    (['g', 'r'], [])
    """
    return [name.strip() for name in text.split(",")] if text else []


def checked_wavelengths(given: Any) -> dict[str, float]:
    """From a mapping or from text such as "g=4686,r=6166"."""
    if isinstance(given, str):
        given = {name.strip(): x for name, _, x in (own.partition("=") for own in given.split(","))}
    try:
        found = {str(name): float(in_unit(name, x, "AA")) for name, x in dict(given).items()}
    except TypeError, ValueError:
        found = {"": math.nan}
    if not all(0 < own < math.inf for own in found.values()):
        raise InputError("--wavelengths must give Angstrom for each band, as in g=4686,r=6166")
    return found


class Bands(NamedTuple):
    """The first is the reference. A wavelength that is not known is 0."""

    names: tuple[str, ...]
    wavelengths: tuple[float, ...]

    @classmethod
    def of(cls, names: Sequence[str], given: Mapping[str, float] | None, survey: str = "") -> Self:
        """`survey` is a format's label."""
        if len(set(names)) < len(names) or not all(names) or len(names) > MAX_BANDS:
            raise InputError(f"Name each band once, and at most {MAX_BANDS}, not {some(names)}")
        known = {n: float(n) for n in names if n.isdecimal() and int(n) > _LEAST_WAVELENGTH}
        for word, own in _OF_SURVEYS.items():
            known |= own if word in survey else {}
        known = WAVELENGTHS | known | dict(given or {})
        return cls(tuple(names), tuple(known.get(name, 0.0) for name in names))

    @classmethod
    def in_attributes(cls, attributes: Mapping[str, Any]) -> Self | None:
        """Those of a store or of results; None for one band."""
        names = band_names(attributes["band"]) if "wavelengths" in attributes else []
        return cls(tuple(names), tuple(map(float, attributes["wavelengths"]))) if names else None

    @classmethod
    def of_epochs(
        cls, labels: Any, wavelengths: Any, reference: Any
    ) -> tuple[Self, NDArray[np.uint8]]:
        """From blue to red, but for any `reference`; and the place of each epoch's among them."""
        found, places = np.unique(np.asarray(labels).astype(str), return_inverse=True)
        given = None if wavelengths is None else checked_wavelengths(wavelengths)
        names, lengths = cls.of(found.tolist(), given)
        if reference is not None and str(reference) not in names:
            raise InputError(f"The reference {reference!r} is not among the bands {some(names)}")
        if reference is None and len(names) > 1 and not all(lengths):
            raise InputError(
                f"It is not known which of {some(names)} is bluest; give --reference or "
                "--wavelengths"
            )
        order = sorted(range(len(names)), key=lambda k: (names[k] != str(reference), lengths[k]))
        bands = cls(tuple(names[k] for k in order), tuple(lengths[k] for k in order))
        return bands, np.argsort(order).astype(np.uint8)[places]

    @property
    def attributes(self) -> dict[str, Any]:
        return {"band": ",".join(self.names), "wavelengths": list(self.wavelengths)}

    def only(self, places: Sequence[int]) -> Self:
        return type(self)(*(tuple(own[k] for k in places) for own in self))  # type: ignore[arg-type]
