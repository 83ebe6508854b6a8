"""Several bands that follow one OU process, each with a gain and some variability of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qso_dask.curves.bands import Bands
from qso_dask.curves.rows import Floats
from qso_dask.kernels import codes
from qso_dask.models import parameters as p
from qso_dask.models.families import AsinhUniform, LogNormal
from qso_dask.models.parameters import DAYS, RATIOS, Parameter
from qso_dask.models.parts.process import RedNoise
from qso_dask.text import some

BY_BAND = ("mean", "gain")
"""The parameters that have a value for each band."""

OWN = Parameter("own", "1", "a band's own variability, over the shared", fit_range=RATIOS)
GAIN = Parameter("gain", "1", "amplitude over that of the reference band", fit_range=RATIOS)
LAG = Parameter(
    "lag", "day", "centroid of the delay behind the reference, in the observer's frame", p.ANY
)
SMOOTHING = Parameter("smoothing", "day", "width of the exponential response", fit_range=DAYS)


@dataclass(unsafe_hash=True)
class SharedDriver(RedNoise):
    """Band b is gain_b (x + own w_b), for independent OU processes x and w_b of one sigma and tau.

    The reference has a gain of 1. A `count` of 0 leaves the number of bands open, and any other
    numbers the gains by their bands. The subclasses delay x in the bands after the reference.
    """

    count: int = 0
    priors = {
        "own": LogNormal(log10_mean=-0.8, log10_sd=0.5),
        "gain": LogNormal(log10_mean=0.0, log10_sd=0.4),
        "lag": AsinhUniform(),
        "smoothing": LogNormal(log10_mean=0.5, log10_sd=0.8),
    }
    recursion = codes.OU, codes.NOTHING
    most_bands = codes.MAX_FITTED_BANDS
    delays: ClassVar[tuple[Parameter, ...]] = ()

    def __post_init__(self) -> None:
        gains = [GAIN.numbered(k + 1) for k in range(1, self.count)] if self.count else [GAIN]
        self.parameters = (p.SIGMA, p.TAU, OWN, *gains, *self.delays)

    def objection(self, bands: Bands) -> str:
        """Why it cannot describe these bands, if it cannot."""
        count = len(bands.names)
        return f"takes {self.most_bands} bands at most, not {count}" * (count > self.most_bands)

    def response(self, values: Mapping[str, Any], bands: Bands) -> tuple[Any, Any]:
        """The shift of the second band, and the width of the last one's exponential response.

        A negative width responds to the future.
        """
        return 0.0, 0.0

    def shares(self, bands: Bands) -> Floats:
        """Each band's width over that of `response`."""
        return np.sign(np.arange(self.count, dtype=float))


class Disc(SharedDriver):
    """Each response is an exponential, whose width grows as wavelength^(4/3), up to `lag`."""

    delays = (LAG,)

    def objection(self, bands: Bands) -> str:
        names, lengths = bands
        if unknown := [name for name, own in zip(names, lengths, strict=True) if not own]:
            return f"needs --wavelengths for {some(unknown)}"
        if min(lengths[1:]) <= lengths[0]:
            return f"needs the bluest band as the reference, not {names[0]}"
        return super().objection(bands)

    def response(self, values: Mapping[str, Any], bands: Bands) -> tuple[Any, Any]:
        return 0.0, values["lag"]

    def shares(self, bands: Bands) -> Floats:
        radii = np.array(bands.wavelengths) ** (4 / 3)
        return np.asarray((radii - radii[0]) / (radii.max() - radii[0]))[: self.count]


class ShiftedCopy(SharedDriver):
    """The second band has x(t - lag)."""

    delays: ClassVar[tuple[Parameter, ...]] = (LAG,)
    most_bands = 2

    def response(self, values: Mapping[str, Any], bands: Bands) -> tuple[Any, Any]:
        return values["lag"], 0.0


class Echo(ShiftedCopy):
    """The second band's response is an exponential of width `smoothing`, and of centroid `lag`."""

    delays = (LAG, SMOOTHING)

    def response(self, values: Mapping[str, Any], bands: Bands) -> tuple[Any, Any]:
        return values["lag"] - values["smoothing"], values["smoothing"]
