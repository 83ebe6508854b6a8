"""The weights of a mixture of models, from each curve's evidences; and their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq

from qso_dask.curves.rows import Floats

_DROP = 1.92
"""Of the ln likelihood, at the ends of a 95% interval."""
_LEAST = 1e-6
_BARRIERS = 1.0, 0.1, 0.01, 0.001
"""Each model is given this many curves of its own, fewer each time, to keep its weight above 0."""


class Mixture:
    """Its likelihood is the product, over the curves, of the weighted sum of their evidences.

    That is concave in the weights, so each search here has a single answer.
    """

    def __init__(self, log_evidence: Floats) -> None:
        """`log_evidence` is natural, and over (curve, model)."""
        self._odds = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
        self.weights, self._top = self._best(np.ones((1, log_evidence.shape[1])), np.ones(1))

    def chances(self) -> Floats:
        """Of each model on each curve."""
        joint = self._odds * self.weights
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def interval(self, members: Any, held: Sequence[Any] = ()) -> tuple[float, float]:
        """The 95% profile-likelihood interval of the summed weight of a mask of models.

        The sums over the masks `held` keep their best values.
        """
        groups = np.array([members, ~np.any([members, *held], axis=0), *held], float)
        best, rest, *others = groups @ self.weights

        def height(share: float) -> float:
            totals = np.clip([share, best + rest - share, *others], _LEAST, 1)
            return self._best(groups, totals)[1] - self._top + _DROP

        low, high = (
            end if height(end) >= 0 else brentq(height, end, best, xtol=1e-5)
            for end in (0.0, best + rest)
        )
        return low, high

    def _best(self, groups: Floats, totals: Floats) -> tuple[Floats, float]:
        """The weights with these sums over the `groups` of models, and their ln likelihood.

        Damped Newton steps on such a sum of logarithms cannot fail, as a general optimiser can.
        """
        weights, size = (totals / groups.sum(axis=1)) @ groups, groups.shape[1]
        system = np.zeros((size + len(groups),) * 2)
        for barrier in _BARRIERS:
            for _ in range(200):
                chances = self._odds * weights / (self._odds @ weights)[:, None]
                gradient = chances.sum(axis=0) + barrier
                system[:size, :size] = chances.T @ chances + barrier * np.eye(size)
                system[size:, :size] = groups * weights / totals[:, None]
                system[:size, size:] = system[size:, :size].T
                step = np.linalg.solve(system, np.append(gradient, 0 * totals))[:size]
                longest = max(np.abs(chances @ step).max(), -step.min())
                weights = weights * (1 + step / (1 + longest))
                if step @ system[:size, :size] @ step < 1e-4:
                    break
        return weights, float(np.log(self._odds @ weights).sum())
