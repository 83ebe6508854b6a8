"""The distributions that the adaptive estimator draws from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import LOGISTIC_SD, draw_mixture, fit_mixture

_INFLATION = 1.1
_GUARD_SHARE, _GUARD_WIDTH = 1 / 16, 2.2
_EM_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture; `factors` are the Cholesky factors of its components' covariances."""

    shares: Floats
    centres: Floats
    factors: Floats

    @classmethod
    def prior(cls, dimensions: int) -> Self:
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    @classmethod
    def fit(cls, z: Floats, weight: Floats, seeds: Floats) -> Self:
        """A component for each of the uniform numbers `seeds`."""
        return cls(*fit_mixture(z, weight, seeds, _EM_ITERATIONS))

    def guarded(self, overall: "Proposal") -> "Proposal":
        """With a wide copy of `overall`, which finds and bounds what the fit has missed."""
        return Proposal(
            np.concatenate((self.shares * (1 - _GUARD_SHARE), overall.shares * _GUARD_SHARE)),
            np.concatenate((self.centres, overall.centres)),
            np.concatenate((self.factors, overall.factors * _GUARD_WIDTH)),
        )

    def draw(self, uniform: Floats, replicates: int) -> tuple[Floats, Floats]:
        """Points and their ln density. Each replicate gives each component its share of points."""
        count = uniform.shape[1] // replicates
        counts = [max(1, round(share * count)) for share in self.shares.tolist()]
        counts[counts.index(max(counts))] += count - sum(counts)
        factors = self.factors * (_INFLATION / LOGISTIC_SD)
        return draw_mixture(uniform, np.array(counts) * replicates, self.centres, factors)
