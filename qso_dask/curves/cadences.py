"""When, and how well, a simulated object is observed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.random import Generator

from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.picking import curves_at
from qso_dask.curves.rows import Floats, Indices
from qso_dask.curves.store import CurveStore

TYPICAL_MAGNITUDE = 20.2

# Mean visits in each autumn from 1998 to 2007: sparse at first, dense during the supernova survey.
_VISITS = (1, 0.5, 1, 3, 4, 3, 3, 14, 14, 16)
_FIRST_NIGHT, _SEASON = 51062, 90


@dataclass(frozen=True, eq=False)
class Cadence:
    time: Floats
    errors: Callable[[float], Floats]
    """The error bars, given the object's mean magnitude."""
    magnitude: float = TYPICAL_MAGNITUDE
    """The centre of the prior on that mean."""
    like: LightCurve | None = None
    """Of several bands: a curve at these times, which gives each epoch's band and their levels."""

    @classmethod
    def fixed(cls, time: Floats, error: Floats, magnitude: float = TYPICAL_MAGNITUDE) -> Cadence:
        return cls(time, lambda _: error, magnitude)

    @classmethod
    def of(cls, curve: LightCurve) -> Cadence:
        return cls(
            curve.time, lambda _: curve.mag_err, curve.median, curve if curve.bands else None
        )


def stripe82_like_times(rng: Generator) -> Floats:
    """The MJDs of about 60 visits over ten autumns, each near the field's transit."""
    seasons = [
        _FIRST_NIGHT
        + round(365.25 * year)
        + np.sort(rng.permutation(_SEASON)[: rng.poisson(visits)])
        for year, visits in enumerate(_VISITS)
    ]
    nights = np.concatenate(seasons)
    transit = 0.4 - ((nights - _FIRST_NIGHT) % 365.25) / 365.25
    return nights + transit + rng.normal(0, 0.04, len(nights))


def stripe82_like(rng: Generator) -> Iterator[Cadence]:
    """The errors grow towards faint objects, and vary from night to night."""

    def cadence(time: Floats) -> Cadence:
        def errors(mean: float) -> Floats:
            # Held at that of the survey's limit, which a given mean may lie far beyond.
            typical = np.hypot(0.012, 0.02 * 10 ** (0.3 * (min(mean, 25) - 20)))
            return typical * rng.lognormal(0, 0.3, len(time))

        return Cadence(time, errors)

    while True:
        yield cadence(stripe82_like_times(rng))


def plain(
    rng: Generator, epochs: int, baseline: float, error: float, even: bool
) -> Iterator[Cadence]:
    """From day 0 to day `baseline`, with the epochs between at even or random times."""
    errors = np.full(epochs, error)
    while True:
        time = np.linspace(0, baseline, epochs)
        if not even:
            time[1:-1] = np.sort(rng.uniform(0, baseline, epochs - 2))
        yield Cadence.fixed(time, errors)


def observed(store: CurveStore, rows: Indices) -> Iterator[Cadence]:
    """The times, errors and median magnitudes of the store's `rows`, which never decrease."""
    for curve in chain.from_iterable(curves_at(store, rows)):
        yield Cadence.of(curve)


def in_bands(cadence: Cadence, bands: Bands) -> Cadence:
    """With every visit made in each band."""
    time, count = cadence.time.repeat(len(bands.names)), len(bands.names)
    error = np.transpose([cadence.errors(cadence.magnitude) for _ in range(count)]).ravel()
    band = np.tile(np.arange(count, dtype=np.uint8), len(cadence.time))
    return Cadence.of(
        LightCurve.unchecked(time, 0 * time + cadence.magnitude, error, band, bands=bands)
    )
