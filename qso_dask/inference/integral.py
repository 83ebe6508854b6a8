"""What an estimator finds, and the random numbers that it may use."""

import math
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.jit import Floats
from qso_dask.kernels.sobol import sobol
from qso_dask.models.likelihood import Points

DEX = 1 / math.log(10)


@dataclass(frozen=True, eq=False)
class Batch:
    """The integrand at some points.

    Where the linear coefficients were integrated out, `points.linear` is their most probable
    value and `filtered` holds what is needed to draw them.
    """

    log_density: Floats
    log_likelihood: Floats
    points: Points
    filtered: Floats | None = None


@dataclass(frozen=True, eq=False)
class Integral:
    """An evidence and its error, in dex, with the posterior as samples of normalised weight."""

    log10_evidence: float
    error: float
    batch: Batch
    weight: Floats

    def resample(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Samples of equal weight: systematic, but in an order that no replicate can share."""
        order = rng.permutation(len(self.weight))
        marks = (np.arange(count) + rng.random()) / count
        return order[np.searchsorted(self.weight[order].cumsum()[:-1], marks)]


class Stream:
    """Random numbers that depend on nothing but the arguments given here."""

    def __init__(self, seed: int, model: str, curve_digest: int) -> None:
        text = f"{seed} {model} {curve_digest}".encode()
        self._key = int.from_bytes(blake2b(text, digest_size=7).digest(), "little")

    def key(self) -> int:
        self._key += 1
        return self._key

    def sobol(self, dimensions: int, size: int, replicates: int = 1) -> Floats:
        return sobol(self.key(), dimensions, size // replicates, replicates)

    def uniform(self, size: int) -> Floats:
        """Independent uniform numbers."""
        return self.sobol(1, size, size)[0]
