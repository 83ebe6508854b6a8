"""From weighted nulls to p-values, and from those to false-discovery rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qso_dask.studies.periodicity.design import (
    FAMILIES,
    NOISES,
    RINGING,
    Floats,
    Trials,
    membership,
)

_FAR_NULLS = 10


class PValues(NamedTuple):
    value: Floats
    error: Floats
    """The standard error from the finite number of nulls."""
    family: NDArray[np.intp]
    """Which gave the largest value."""


@dataclass(frozen=True, eq=False)
class Tail:
    """The nulls of one family of noise."""

    height: Floats
    """Their log10 Bayes factors."""
    weight: Floats
    typical: NDArray[np.bool_]
    """False for those that were singled out, which say little of the resolution."""

    @property
    def resolution(self) -> float:
        """The p-value that ten nulls of the far tail add up to."""
        kept = self.typical | (self.typical.sum() < 2 * _FAR_NULLS)
        far = np.argsort(self.height[kept])[-_FAR_NULLS:]
        return min(1.0, _FAR_NULLS * float(np.median(self.weight[kept][far]) / self.weight.sum()))

    def share(self, observed: Floats | float) -> tuple[Floats, Floats]:
        """The weighted share of nulls at or above each value, and its standard error.

        >>> Tail(np.array([1.0, 3]), np.array([3.0, 1]), np.ones(2, bool)).share(np.array([1, 2]))
        (array([1.  , 0.25]), array([0.        , 0.26516504]))
        """
        falling = np.argsort(-self.height, kind="stable")
        weight = self.weight[falling] / self.weight.sum()
        above = np.searchsorted(-self.height[falling], -observed, "right")
        sums, squares = (np.append(0, np.cumsum(weight**k)) for k in (1, 2))
        share, inside = sums[above], squares[above]
        return share, np.sqrt(inside * (1 - share) ** 2 + (squares[-1] - inside) * share**2)


@dataclass(frozen=True, eq=False)
class Tails:
    """The nulls of one pool, with a tail for each of the `FAMILIES`."""

    families: Sequence[Tail]

    @property
    def resolution(self) -> float:
        return max(tail.resolution for tail in self.families)

    def p_values(self, observed: Floats) -> PValues:
        """The largest share over the families, but no less than the resolution.

        Each share has one standard error added: few weighted nulls more often fall short than not.
        """
        shares, errors = np.stack([tail.share(observed) for tail in self.families], axis=1)
        family, each = (shares + errors).argmax(axis=0), np.arange(len(observed))
        value = np.maximum((shares + errors)[family, each], self.resolution).clip(max=1.0)
        return PValues(value, errors[family, each], family)


def pool_tails(
    sizes: Sequence[int], trials: Sequence[Trials], nulls: Sequence[Floats]
) -> list[Tails | None]:
    """From each pool's number of curves, trials and outputs; None where half of those failed."""
    good = [~np.isnan(outputs[:, 0]) for outputs in nulls]
    odds = np.concatenate([outputs[kept, 1] for outputs, kept in zip(nulls, good, strict=True)])
    masses = [own["mass"][kept] for own, kept in zip(trials, good, strict=True)]
    counts = np.concatenate([n * m / m.sum() for n, m in zip(sizes, masses, strict=True)])
    ringing = np.split(membership(odds, counts, sum(sizes)), np.cumsum([*map(len, masses)]))
    return [
        _tails(trials[k][kept], nulls[k][kept], ringing[k]) if kept.mean() >= 0.5 else None
        for k, kept in enumerate(good)
    ]


def _tails(trials: Trials, nulls: Floats, ringing: Floats) -> Tails:
    weight, typical = nulls[:, 0] * trials["mass"], ~trials["suspect"]
    heights = dict(zip(NOISES, nulls[:, 2:].T, strict=True))
    tails = {name: Tail(heights[name], weight, typical) for name in FAMILIES}
    tails["dho"] = Tail(
        np.append(heights["dho"], heights[RINGING]),
        np.append(weight * (1 - ringing), weight * ringing),
        np.append(typical & (ringing < 0.5), typical & (ringing >= 0.5)),
    )
    return Tails(list(tails.values()))


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's false-discovery rates. A NaN stays, and is not counted as a test.

    >>> q_values(np.array([0.04, np.nan, 0.001, 0.03, 0.5])).round(3)
    array([0.053,   nan, 0.004, 0.053, 0.5  ])
    """
    rising = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    rates = p[rising] * len(rising) / np.arange(1, len(rising) + 1)
    q = np.full(len(p), np.nan)
    q[rising] = np.minimum.accumulate(rates[::-1])[::-1]
    return q
