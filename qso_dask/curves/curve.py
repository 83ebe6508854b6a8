"""One light curve."""

from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves import units
from qso_dask.curves.bands import Bands
from qso_dask.errors import InputError
from qso_dask.text import counted

MIN_EPOCHS = 10
"""Shorter curves get the status `too_few_epochs` in place of an evidence."""
MIN_BAND_EPOCHS = 3

MAX_EPOCHS = 1_000_000


class LightCurve:
    """One object's epochs, ordered by time, then magnitude, then error.

    No epoch is dropped: a bad or masked one is an error.

    Parameters
    ----------
    t, mag, mag_err : array_like
        The epochs, in any order. Plain numbers are days and magnitudes; dates, durations, `Time`
        and astropy units are converted. `mag_err` may be one number.
    band : array_like, optional
        The name of each epoch's band, for the models of several bands.
    wavelengths : dict, optional
        In Angstrom, for bands that are not known by their names.
    reference : str, optional
        The band that the others follow; by default the bluest.

    Attributes
    ----------
    time : ndarray
        In days.
    mag : ndarray
        In magnitudes.
    mag_err : ndarray
        The errors of those.
    bands : tuple or None
        The `names` and `wavelengths` of its bands, the reference first; None for one band.
    band : ndarray
        With `bands`, the place of each epoch's among them.

    Examples
    --------
    >>> LightCurve([40, 0, 3], [19.8, 20.0, 20.1], 0.02)
    <LightCurve: 3 epochs over 40 days, median 20.00 mag>
    """

    time: NDArray[np.float64]
    mag: NDArray[np.float64]
    mag_err: NDArray[np.float64]
    bands: Bands | None = None
    band: NDArray[np.uint8]

    def __init__(
        self,
        t: ArrayLike,
        mag: ArrayLike,
        mag_err: ArrayLike,
        band: ArrayLike | None = None,
        wavelengths: Any = None,
        reference: str | None = None,
    ) -> None:
        t, (y, e) = units.in_unit("t", t, "day", dates=True), units.magnitudes(mag, mag_err)
        for name, column in (("t", t), ("mag", y), ("mag_err", e)):
            _refuse_missing(name, column)
        if e.ndim == 0:
            e = np.full(t.shape, e)
        if t.ndim != 1 or not t.shape == y.shape == e.shape:
            raise InputError(
                "t, mag and mag_err must be one-dimensional and of one length, "
                f"but have shapes {t.shape}, {y.shape} and {e.shape}"
            )
        if not 0 < t.size <= MAX_EPOCHS:
            raise InputError(f"A curve needs 1 to {MAX_EPOCHS:,} epochs, but has {t.size:,}")
        if e.min() <= 0:
            raise InputError(f"mag_err must be positive, but is {e.min()} at index {e.argmin()}")
        bands, places = None, np.zeros(t.size, np.uint8)
        if band is not None:
            if np.shape(band) != t.shape:
                raise InputError(f"band must name that of each of the {t.size:,} epochs")
            bands, places = Bands.of_epochs(band, wavelengths, reference)
        elif wavelengths is not None or reference is not None:
            raise InputError("wavelengths and reference need band, with the band of each epoch")
        order = np.lexsort((places, e, y, t))
        self.time, self.mag, self.mag_err = t[order], y[order], e[order]
        if bands and len(bands.names) > 1:
            self.bands, self.band = bands, places[order]

    @classmethod
    def unchecked(
        cls,
        time: NDArray[np.float64],
        mag: NDArray[np.float64],
        mag_err: NDArray[np.float64],
        band: Any = None,
        *,
        bands: Bands | None = None,
    ) -> Self:
        """From contiguous float64 arrays that are already in order."""
        curve = cls.__new__(cls)
        curve.time, curve.mag, curve.mag_err = time, mag, mag_err
        if bands:
            curve.bands, curve.band = bands, band
        return curve

    def only(self, *places: int) -> LightCurve:
        """The epochs of the bands at these places; the first becomes the reference."""
        if not self.bands:
            return self
        kept, renumbered = np.isin(self.band, places), np.zeros(len(self.bands.names), np.uint8)
        renumbered[list(places)] = range(len(places))
        columns = self.time[kept], self.mag[kept], self.mag_err[kept], renumbered[self.band[kept]]
        return self.unchecked(*columns, bands=self.bands.only(places) if len(places) > 1 else None)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """Of the epochs in each band."""
        if not self.bands:
            return np.array([len(self)])
        return np.bincount(self.band, minlength=len(self.bands.names))

    @property
    def can_be_fitted(self) -> bool:
        """Whether it has enough epochs; and of several bands, the reference and one more."""
        if len(self) < MIN_EPOCHS or not self.bands:
            return len(self) >= MIN_EPOCHS
        return bool(min(self.counts[0], self.counts[1:].max()) >= MIN_BAND_EPOCHS)

    def __repr__(self) -> str:
        level = f", median {self.median:.2f} mag" if len(self) else ""
        level = f", bands {', '.join(self.bands.names)}" if self.bands else level
        return f"<LightCurve: {counted(len(self), 'epoch')} over {self.baseline:,.4g} days{level}>"

    def __len__(self) -> int:
        return self.time.size

    @property
    def baseline(self) -> float:
        """Days from the first epoch to the last."""
        return float(self.time[-1] - self.time[0]) if len(self) else 0.0

    @cached_property
    def median(self) -> float:
        """The median magnitude."""
        rising = np.sort(self.mag)  # np.median would take a tenth of the cheapest models' time
        return float(rising[(len(self) - 1) // 2] + rising[len(self) // 2]) / 2

    @cached_property
    def digest(self) -> int:
        """A 64-bit hash of the data."""
        data = np.concatenate((self.time, self.mag, self.mag_err)).astype("<f8").tobytes()
        data += self.band.tobytes() if self.bands else b""
        return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")


def _refuse_missing(name: str, column: NDArray[np.float64]) -> None:
    bad = ~np.isfinite(column)
    if bad.any():
        raise InputError(
            f"{name} has {bad.sum()} masked or non-finite values, the first at index "
            f"{bad.argmax()}; drop those epochs"
        )
