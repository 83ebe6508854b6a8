"""From weighted nulls to p-values, and from those to false-discovery rates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FAR_NULLS = 10


class PValues(NamedTuple):
    value: Floats
    error: Floats
    """The standard error from the finite number of nulls."""
    family: NDArray[np.intp]
    """Which gave the largest value."""


@dataclass(frozen=True, eq=False)
class Tails:
    """The nulls of one pool."""

    heights: Floats
    """Their log10 Bayes factors, with a column for each family of noise."""
    weight: Floats
    typical: NDArray[np.bool_]
    """False for those of curves that were singled out, which say little of the resolution."""

    @property
    def resolution(self) -> float:
        """The p-value that ten nulls of the far tail add up to, in the worst-resolved family."""
        kept = self.typical | (self.typical.sum() < 2 * _FAR_NULLS)
        far = np.argsort(self.heights[kept], axis=0)[-_FAR_NULLS:]
        usual = np.median(self.weight[kept][far], axis=0).max() / self.weight.sum()
        return min(1.0, _FAR_NULLS * float(usual))

    def p_values(self, observed: Floats) -> PValues:
        """The largest, over the families, of the weighted share of nulls at or above each value.

        >>> Tails(np.array([[0.0, 1], [1, 3]]), np.array([3.0, 1]), np.ones(2, bool)).shares(2.0)
        (array([0.  , 0.25]), array([0.        , 0.26516504]))
        """
        shares, errors = self.shares(observed)
        family, each = shares.argmax(axis=0), np.arange(len(observed))
        value = np.maximum(shares[family, each], self.resolution).clip(max=1.0)
        return PValues(value, errors[family, each], family)

    def shares(self, observed: Floats | float) -> tuple[Floats, Floats]:
        """For each family in a row, the share and its standard error."""
        weight, shares, errors = self.weight / self.weight.sum(), [], []
        for heights in self.heights.T:
            falling = np.argsort(-heights, kind="stable")
            above = np.searchsorted(-heights[falling], -observed, "right")
            sums, squares = (np.append(0, np.cumsum(weight[falling] ** k)) for k in (1, 2))
            share, inside = sums[above], squares[above]
            shares.append(share)
            errors.append(np.sqrt(inside * (1 - share) ** 2 + (squares[-1] - inside) * share**2))
        return np.array(shares), np.array(errors)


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
