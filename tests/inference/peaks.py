"""The highest peak of a red-noise periodogram by dense algebra, for checking importance weights."""

import numpy as np

from qso_dask.models.families import LogUniform, Rayleigh
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import simulate_mags
from qso_dask.studies.periodicity.p_values import Tail
from qso_dask.studies.periodicity.tilt import Tilt

OU = {"mean": 0.0, "sigma": 0.01, "tau": 300.0, "error_scale": 1.2, "jitter": 0.01}
SEARCH = {"period": LogUniform(low=40, high=1000), "amplitude": Rayleigh(scale=0.17)}


class Peaks:
    """The share of a curve's whitened power that the best sinusoid explains, under `OU`."""

    def __init__(self, cadence):
        time, error, n = cadence.time, cadence.mag_err, len(cadence)
        lag = np.abs(time - time[:, None])
        covariance = OU["sigma"] ** 2 * OU["tau"] / 2 * np.exp(-lag / OU["tau"])
        covariance += np.diag((OU["error_scale"] * error) ** 2 + OU["jitter"] ** 2)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        angle = 2 * np.pi * np.arange(1e-3, 1 / 40, 0.3 / cadence.baseline)[:, None] * time
        waves = np.stack((np.ones_like(angle), np.cos(angle), np.sin(angle)), axis=-1)
        self.planes = np.linalg.qr(whiten @ waves)[0][..., 1:].transpose(2, 0, 1).astype("f4")
        self.noises = {"ou_jitter": OU, "dho": OU | {"damping": 1.5, "sigma_ratio": 0.7}}
        self.colours = [
            whiten
            @ np.array([simulate_mags(MODELS[name], v, time, error, None, z) for z in np.eye(n)]).T
            for name, v in self.noises.items()
        ]
        self.tilt, self.n = Tilt(cadence, MODELS["ou_jitter"], OU, SEARCH), n

    def heights(self, normals):
        """A row for each noise, from a column of normals for each curve."""
        whites = [(colour @ normals).astype("f4") for colour in self.colours]
        return np.array([((self.planes @ y) ** 2).sum(0).max(0) / (y * y).sum(0) for y in whites])

    def direct(self, rng, size):
        return self.heights(rng.standard_normal((self.n, size)))

    def sampled(self, rng, size, reach):
        draws = [self.tilt.draw(rng, (k + 0.5) / size, 0.3, reach) for k in range(size)]
        normals, weight = (np.array(part) for part in zip(*draws, strict=True))
        return [Tail(row, weight, np.ones(size, bool)) for row in self.heights(normals.T)]
