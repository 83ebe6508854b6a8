"""The distributions that the adaptive estimator draws from."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import STUDENT_SD, cluster, draw_mixture, memberships, moments

_INFLATION = 1.15
_GUARD_SHARE, _GUARD_WIDTH = 1 / 16, 2.2
_BACKING = 0.2
_FIT_SIZE = 2048
_EM_STEPS = 3
_MAX_MERGED, _NEGLIGIBLE = 40, 10.0
_MUCH_WIDER = 2.5
"""As the ln of a ratio of volumes."""
_MEMORY = 2.0
_CLUSTER_WIDTH = 0.17
"""How wide a cluster of few samples is taken to be, next to the whole."""

_Components = tuple[Floats, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture; `factors` are the Cholesky factors of its components' covariances.

    A fitted one ends with a wide guard over all the samples, which finds, and bounds the weights
    of, whatever the other components miss.
    """

    shares: Floats
    centres: Floats
    factors: Floats

    @classmethod
    def prior(cls, dimensions: int) -> Self:
        return cls.around(np.zeros(dimensions))

    @classmethod
    def around(cls, centre: Floats, width: float = 1.0) -> Self:
        return cls(np.ones(1), centre[None].copy(), width * np.eye(len(centre))[None])

    @classmethod
    def merged(cls, proposals: list[tuple[Proposal, float]]) -> Self:
        """The distinct ones among fitted proposals, given with their ln evidences."""
        kept: list[tuple[Proposal, float]] = []
        top = max(evidence for _, evidence in proposals)
        for proposal, evidence in sorted(proposals, key=lambda pair: -pair[1]):
            if evidence >= top - _NEGLIGIBLE and not any(o.contains(proposal) for o, _ in kept):
                kept.append((proposal, math.exp((evidence - top) / 2)))
        kept = kept[:_MAX_MERGED]
        shares = np.concatenate([proposal.shares * share for proposal, share in kept])
        centres = np.concatenate([proposal.centres for proposal, _ in kept])
        return cls(shares / shares.sum(), centres, np.concatenate([p.factors for p, _ in kept]))

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.shares)

    def backed_by(self, other: Proposal) -> Proposal:
        """With a minor share of the points drawn from `other`."""
        shares = np.concatenate((_BACKING * other.shares, (1 - _BACKING) * self.shares))
        parts = (other.centres, self.centres), (other.factors, self.factors)
        return Proposal(shares, *map(np.concatenate, parts))

    def covers(self, point: Floats) -> bool:
        """Whether the point is within one standard deviation of the whole, in every coordinate."""
        variance = (self.factors[-1] ** 2).sum(axis=1) / _GUARD_WIDTH**2
        return bool(((point - self.centres[-1]) ** 2 < variance).all())

    def contains(self, other: Proposal) -> bool:
        """Whether the main component of `other` adds nothing to some component of this one.

        Unlike `covers`, this tells apart thin ridges that lie side by side.
        """
        main, factors = other.shares.argmax(), self.factors[:-1]
        miss = np.linalg.solve(factors, (other.centres[main] - self.centres[:-1])[:, :, None])
        own, its = (
            np.log(np.diagonal(f, 0, -2, -1)).sum(-1) for f in (factors, other.factors[main])
        )
        near = np.square(miss).sum(axis=(1, 2)) < miss.shape[1]
        return bool((near & (own < its + _MUCH_WIDER)).any())

    @classmethod
    def single(cls, z: Floats, weight: Floats) -> Self:
        whole = _whole(z, weight)
        return cls._guarded(whole, whole)

    @classmethod
    def clustered(cls, z: Floats, weight: Floats, seeds: Floats, emphasis: Floats) -> Self:
        """A component for each of the uniform `seeds`; `emphasis` weighs the coordinates."""
        z, weight = _thinned(z, weight)
        whole = _whole(z, weight)
        scale = emphasis / np.sqrt((whole[2][0] ** 2).sum(axis=1))
        narrow = np.repeat(whole[2] * _CLUSTER_WIDTH, len(seeds), axis=0)
        start = moments(z, cluster(z, weight, scale, seeds), narrow, _MEMORY)
        return cls._guarded(_expect_and_maximise(z, weight, start), whole)

    def refitted(self, z: Floats, weight: Floats) -> Self:
        """Each component follows its own samples, so that a small mode is not lost."""
        z, weight = _thinned(z, weight)
        start = self.shares[:-1], self.centres[:-1], self.factors[:-1]
        return self._guarded(_expect_and_maximise(z, weight, start), _whole(z, weight))

    @classmethod
    def _guarded(cls, parts: _Components, whole: _Components) -> Self:
        shares = np.sqrt(parts[0])  # small components need more than their share of samples
        return cls(
            np.append(shares * ((1 - _GUARD_SHARE) / shares.sum()), _GUARD_SHARE),
            np.concatenate((parts[1], whole[1])),
            np.concatenate((parts[2], whole[2] * _GUARD_WIDTH)),
        )

    def draw(self, uniform: Floats, replicates: int) -> tuple[Floats, Floats]:
        """Points and their ln density. Each replicate gives each component its share of points."""
        count = uniform.shape[1] // replicates
        spare = count - len(self.shares)
        counts = [1 + int(share * spare + 0.3) for share in self.shares.tolist()]
        counts[counts.index(max(counts))] += count - sum(counts)
        factors = self.factors * (_INFLATION / STUDENT_SD)
        return draw_mixture(uniform, np.array(counts) * replicates, self.centres, factors)


def _whole(z: Floats, weight: Floats) -> _Components:
    return moments(z, weight[None], np.zeros((1, len(z), len(z))), 0.0)


def _expect_and_maximise(z: Floats, weight: Floats, start: _Components) -> _Components:
    parts = start
    for _ in range(_EM_STEPS):
        parts = moments(z, memberships(z, weight, *parts), start[2], _MEMORY)
    return parts


def _thinned(z: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """At most `_FIT_SIZE` samples, by systematic resampling."""
    if len(weight) <= _FIT_SIZE:
        return z, weight
    copies = np.diff(np.floor(np.cumsum(weight) * _FIT_SIZE + 0.5), prepend=0)
    chosen = np.flatnonzero(copies)
    return z.take(chosen, axis=1), copies[chosen] / _FIT_SIZE
