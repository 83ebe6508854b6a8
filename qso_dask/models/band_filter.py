"""A curve of several bands, arranged for the kernels; and its values by band."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels.band_smoother import smooth_bands
from qso_dask.kernels.bands import filter_bands, filter_pair
from qso_dask.models.model import Model
from qso_dask.models.parts import SharedDriver
from qso_dask.models.parts.bands import BY_BAND
from qso_dask.text import some

_SHARED = ("sigma", "tau", "own", "error_scale", "jitter")


class BandFilter:
    """`model` is for the bands of `curve`, and `data` its time, magnitudes and variances."""

    def __init__(self, model: Model, curve: LightCurve, data: Any) -> None:
        assert isinstance(model.process, SharedDriver)
        assert curve.bands
        self.process, self.bands, self.band = model.process, curve.bands, curve.band
        self._data, self._names = np.array(data), [parameter.name for parameter in model.noise]
        self._shares, self._counts = self.process.shares(curve.bands), curve.counts
        self._shared = [self._names.index(name) for name in _SHARED]
        self._gains = [k for k, own in enumerate(model.noise) if own.stem == "gain"]

    def products(self, noise: Floats) -> Floats:
        """As `Likelihood.products`, with a level for each band."""
        size, values = noise.shape[1], dict(zip(self._names, noise, strict=True))
        shift, width = (own + np.zeros(size) for own in self.process.response(values, self.bands))
        if not (backward := width < 0).any():
            return self._filter(self._forward, noise, width, shift)
        ahead = self._filter(self._forward, noise[:, ~backward], width[~backward], shift[~backward])
        result = np.empty((len(ahead), size))
        result[:, ~backward], own = ahead, (noise[:, backward], -width[backward], -shift[backward])
        result[:, backward] = self._filter(self._backward, *own)
        return result

    def smoothed(self, values: Mapping[str, float], others: Floats) -> Floats:
        """Over (mean or variance, band, time): the true magnitude at `others`, less its level."""
        time, mag, variance = self._data
        count, variance = len(self._shares), values["error_scale"] ** 2 * variance
        blank = np.zeros((3, count * len(others)))
        blank[0], blank[2] = np.tile(others, count), np.inf
        data = np.hstack(([time, mag, variance + values["jitter"] ** 2], blank))
        band = np.append(self.band, np.arange(count, dtype=np.uint8).repeat(len(others)))
        return self._pass(values, data, band, False)[:, len(time) :].reshape(2, count, -1)

    def generate(self, values: Mapping[str, float], normals: Floats) -> Floats:
        """Magnitudes less their levels, whose standardised prediction errors are `normals`."""
        time, _, variance = self._data
        variance = values["error_scale"] ** 2 * variance + values["jitter"] ** 2
        return self._pass(values, np.array([time, normals, variance]), self.band, True)[0]

    def _pass(self, values: Mapping[str, float], data: Floats, band: Any, draw: bool) -> Floats:
        noise = np.array([values[name] for name in self._names], float)
        shift, width = self.process.response(values, self.bands)
        data[0] = (data[0] - shift * (band == 1)) * (-1 if width < 0 else 1)
        order, result = np.argsort(data[0], kind="stable"), np.empty((2, len(band)))
        own = noise[self._shared], np.append(1.0, noise[self._gains]), abs(width) * self._shares
        result[:, order] = smooth_bands(data.take(order, axis=1), band[order], *own, draw)
        return result

    def _filter(self, arranged: Any, noise: Floats, width: Floats, shift: Floats) -> Floats:
        shared, gains = noise.take(self._shared, axis=0), noise.take(self._gains, axis=0)
        if len(self._shares) == 2:
            return filter_pair(arranged, int(self._counts[0]), shared, gains[0], width, shift)
        gains = np.vstack((np.ones(len(width)), gains))
        return filter_bands(arranged[0], arranged[1], shared, gains, np.outer(self._shares, width))

    @cached_property
    def _forward(self) -> Any:
        return self._arranged(self._data, self.band)

    @cached_property
    def _backward(self) -> Any:
        return self._arranged(self._data[:, ::-1] * [[-1], [1], [1]], self.band[::-1])

    def _arranged(self, data: Floats, band: Any) -> Any:
        if len(self._shares) > 2:
            return np.ascontiguousarray(data), band.copy()
        end = np.full((3, 1), np.inf)
        return np.ascontiguousarray(np.hstack((data[:, band == 0], end, data[:, band == 1], end)))


def numbered(given: Mapping[str, Any], bands: Bands | None) -> dict[str, Any]:
    """A user's values, with each mapping from bands to values spread over numbered parameters."""
    found = dict(given)
    for stem in (stem for stem in BY_BAND if bands and stem in given):
        assert bands
        wanted, own = bands.names[stem == "gain" :], found.pop(stem)
        own = {str(name): x for name, x in own.items()} if isinstance(own, Mapping) else own
        own = own if isinstance(own, dict) else dict.fromkeys(wanted, own)
        if stem == "gain" and np.all(own.get(bands.names[0]) == 1):
            del own[bands.names[0]]
        if own.keys() != set(wanted):
            raise InputError(f"{stem} needs a value for each of {some(wanted)}, not {some(own)}")
        found |= {f"{stem}_{bands.names.index(name) + 1}": own[name] for name in wanted}
    return found
